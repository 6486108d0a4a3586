"""Proves search shapes ahead of traffic: the plain ones, and those that the user gave."""

import random
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from opensearchpy import OpenSearch, RequestError

from classmark.engine.errors import ClassmarkError
from classmark.engine.progress import Progress
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.cluster.connection import Caller, details_of, reason_of
from classmark.mappings.document.sources import SourceFields
from classmark.retrieval.audit.comparison import compare
from classmark.retrieval.audit.judge import evidence_on
from classmark.retrieval.executor import Executor
from classmark.retrieval.query.query_types import read_evidence
from classmark.retrieval.query.requests import read_search
from classmark.retrieval.query.templates import Template, filled, text_search
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Inquiry, Target
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.routing.policy import PAYING_SHARE, Length
from classmark.retrieval.routing.router import Router
from classmark.retrieval.verdicts.evidence import FEWEST, MOST, Evidence, Moments
from classmark.retrieval.verdicts.options import CLASSES
from classmark.retrieval.verdicts.store import Shapes

MOST_SEARCHES = 40
_MOST_FIELDS = 4
_TIMED = 8  # searches that give a shape its speed, where that decides nothing
_AMPLE_SECONDS = 15  # after which a shape that is proven at some length is not narrowed further
# A shape that would take longer to prove at some length is left to its traffic.
_MOST_SECONDS, _MOST_SECONDS_IF_LOGGED = 45, 300
_COSTS = ("aggs", "aggregations", "track_total_hits", "size", "from")


class HeldOut(NamedTuple):
    """A query, with a router that never counted the documents that it was drawn from."""

    text: str
    router: Router
    sources: frozenset[str]


def check_search(client: OpenSearch, index: str, fields: SourceFields, search: Template, name: str) -> None:
    """Raise now for a search that would fail, or that would never be routed."""
    body = filled(search, "word")
    try:
        client.search(index=index, body=body)
        asked = read_search(body, {})
        read_evidence(asked.query, fields.title_and_text)
        if asked.is_cursor:
            raise RunsWhole("it has a sort or a point in time, and so may be the start of a cursor")
    except RequestError as error:
        raise ClassmarkError(
            f"The cluster refuses {name}: {reason_of(details_of(error))}. Correct it."
        ) from None
    except RunsWhole as reason:
        raise ClassmarkError(
            f"Searches like {name} always run whole, because {reason}. Leave it out."
        ) from None


def prove_shapes(
    client: OpenSearch,
    target: Target,
    queries: Mapping[Length, Sequence[HeldOut]],
    searches: Sequence[Template],
    track: Progress,
) -> Shapes:
    prover, fields = _Prover(client, target), target.binding.fields
    everywhere = text_search(fields, "{{query}}")
    in_one = {
        path: {"query": {"match": {path: "{{query}}"}}} for path in fields.title_and_text[:_MOST_FIELDS]
    }
    # The routes were fitted to the first two, on thousands of queries.
    work: list[tuple[Template, bool | None]] = [(everywhere, False)]
    work += [(body, True if path == fields.title and fields.text else None) for path, body in in_one.items()]
    for search in searches:  # what it keeps is measured without its facets, which are slow
        work += [({key: value for key, value in search.items() if key not in _COSTS}, None), (search, None)]
    by_length = {
        length: list(queries.get(length, ())) for length in (Length.SHORT, Length.MEDIUM, Length.LONG)
    }
    by_length[Length.SHORT] += queries.get(Length.VAGUE, ())
    for some in by_length.values():
        random.Random(0).shuffle(some)
    for (template, in_titles), length in track(
        [(one, length) for one in work for length in by_length], "Proving"
    ):
        prover.prove(template, length, by_length[length], in_titles)
    return prover.shapes


class _Prover:
    def __init__(self, client: OpenSearch, target: Target) -> None:
        self._planner, self._target = Planner(Catalog(client)), target
        self._executor = Executor(self._planner, Caller.of(client))
        self.shapes: Shapes = {}

    def prove(
        self, template: Template, length: Length, queries: Sequence[HeldOut], in_titles: bool | None
    ) -> None:
        """`in_titles` names the policy that was fitted to this very shape, if one was."""
        state, started = self._target.state, time.monotonic()
        allowed = _MOST_SECONDS if all(one.sources for one in queries) else _MOST_SECONDS_IF_LOGGED
        evidence = options = None
        for inquiry, query in self._inquiries(template, length, queries):
            if evidence is None or options is None:
                if inquiry.shape.id in self.shapes:
                    return
                evidence, options = (
                    evidence_on(self._planner, inquiry, self.shapes),
                    self._planner.options(inquiry),
                )
                if in_titles is not None:
                    _take_fit(evidence, query.router, length, in_titles, state.keep)
            seconds = time.monotonic() - started
            wanted = evidence.contenders("auto", state.keep, options)
            route, seen = (
                evidence.route_to_try(state.keep),
                evidence.kept.get(CLASSES[0].name, Moments()).count,
            )
            # More searches leave less doubt, and so prove a narrower route.
            may_narrow = (
                bool(evidence.width) and seconds < _AMPLE_SECONDS and evidence.compared == seen < MOST
            )
            if route not in wanted and (
                evidence.compared < _TIMED or may_narrow or evidence.contenders("filter", state.keep, options)
            ):
                wanted.append(route)
            # The first searches are the slowest, since no option has dropped out yet.
            if not wanted or seconds > allowed * min(0.1 + evidence.compared / FEWEST, 2):
                break
            ask = partial(self._executor.ask, inquiry.expression)
            if comparison := compare(self._planner, inquiry, wanted, ask, query.sources):
                evidence = evidence.after([comparison], state.mode, state.keep, options)
        if evidence and options is not None and evidence.compared:
            self.shapes[evidence.status.id] = evidence.concluded(state.mode, state.keep, options)

    def _inquiries(
        self, template: Template, length: Length, queries: Sequence[HeldOut]
    ) -> Iterable[tuple[Inquiry, HeldOut]]:
        """Those of one shape. A query string's own operators can make another."""
        name, shape = self._target.index.name, None
        for query in queries:
            body = filled(template, query.text)
            target = replace(self._target, router=partial(_given, query.router))
            with suppress(RunsWhole):
                if shape is None:
                    shape = self._inquiry(filled(template, "word " * _WORDS[length]), target, name).shape
                if (inquiry := self._inquiry(body, target, name)).shape == shape:
                    yield inquiry, query

    def _inquiry(self, body: Template, target: Target, name: str) -> Inquiry:
        return Inquiry(
            name, body, {}, read_search(body, {}), "auto", self._executor.asker, (target,), (target.index,)
        )


_WORDS = {Length.SHORT: 2, Length.MEDIUM: 10, Length.LONG: 30}


def _given(router: Router) -> Router:
    return router


def _take_fit(evidence: Evidence, router: Router, length: Length, in_titles: bool, keep: float) -> None:
    policy = router.policies.get(length.key(in_titles))
    if (point := policy and policy.point(keep)) and point.share < PAYING_SHARE:
        evidence.width = 0
        evidence.kept = {CLASSES[0].name: Moments(FEWEST, point.kept, 0.01)}
        evidence.shares = {CLASSES[0].name: Moments(FEWEST, point.share, 0.01)}
