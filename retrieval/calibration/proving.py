"""Proves search shapes ahead of traffic: the plain ones, and those that the user gave."""

import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from opensearchpy import OpenSearch, RequestError

from classmark.engine.errors import ClassmarkError
from classmark.engine.progress import Progress
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.cluster.connection import Caller, details_of, reason_of
from classmark.mappings.document.sources import SourceFields
from classmark.retrieval.audit.comparison import compare
from classmark.retrieval.audit.judge import evidence_on
from classmark.retrieval.cells.policy import PAYING_SHARE, Length, Policy
from classmark.retrieval.cells.router import Router
from classmark.retrieval.executor import Executor
from classmark.retrieval.query.query_types import read_evidence
from classmark.retrieval.query.requests import read_search
from classmark.retrieval.query.templates import PLACEHOLDER, Template, filled, text_search
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Inquiry, Target
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.verdicts.evidence import FEWEST, MOST, Evidence, Moments
from classmark.retrieval.verdicts.options import CLASSES, SPLIT, Option
from classmark.retrieval.verdicts.store import Shapes

MOST_SEARCHES = 40
_MOST_FIELDS = 4
_TIMED = 8  # searches that give a shape its speed, where that decides nothing
_LARGE_INDEX = 20_000  # documents. In a smaller one, a narrower route is not worth more searches
_AMPLE_SECONDS = 15  # after which a shape that is proven at some length is not narrowed further
# A shape that would take longer to prove at some length is left to its traffic. Few sites have long queries.
_MOST_SECONDS, _MOST_SECONDS_ON_A_GUESS = 600, 45
_WORDS = {Length.SHORT: 2, Length.MEDIUM: 10, Length.LONG: 30}  # of an example


class HeldOut(NamedTuple):
    """A query, with a router that never counted the documents that it was drawn from."""

    text: str
    router: Router
    sources: frozenset[str]


def check_search(client: OpenSearch, index: str, search: Template, name: str) -> None:
    try:
        client.search(index=index, body=filled(search, "word"))
    except RequestError as error:
        reason = reason_of(details_of(error))
        raise ClassmarkError(f"The cluster refuses {name}: {reason}. Correct it.") from None


def why_never_routed(search: Template, fields: SourceFields, route_facets: bool) -> str | None:
    try:
        asked = read_search(filled(search, "word"), {})
        read_evidence(asked.query, fields.title_and_text)
        asked.check_routable(False, route_facets)
    except RunsWhole as reason:
        return str(reason)
    return None


def prove_shapes(
    client: OpenSearch,
    target: Target,
    queries: Mapping[Length, Sequence[HeldOut]],
    searches: Sequence[Template],
    track: Progress,
) -> Shapes:
    prover, fields = _Prover(client, target), target.binding.fields
    templates: list[Template] = [text_search(fields, PLACEHOLDER)]
    templates += [{"query": {"match": {path: PLACEHOLDER}}} for path in fields.title_and_text[:_MOST_FIELDS]]
    # Routes were fitted to these on thousands of queries. Each has whether its policy is the one for titles.
    fitted = {0: False, 1: True} if fields.title and fields.text else {0: False}
    by_length = {length: list(queries.get(length, ())) for length in _WORDS}
    by_length[Length.SHORT] += queries.get(Length.VAGUE, ())
    for some in by_length.values():
        random.Random(0).shuffle(some)
    for (number, template), length in track(
        list(product(enumerate([*templates, *searches]), _WORDS)), "Proving"
    ):
        policy = length.key(fitted[number]) if number in fitted else None
        with suppress(RunsWhole):
            prover.prove(template, length, by_length[length], policy)
    return prover.shapes


class _Prover:
    def __init__(self, client: OpenSearch, target: Target) -> None:
        self._planner, self._target = Planner(Catalog(client)), target
        self._executor = Executor(self._planner, Caller.of(client))
        self._mode, self._keep = target.state.mode, target.state.keep
        self.shapes: Shapes = {}

    def prove(
        self, template: Template, length: Length, queries: Sequence[HeldOut], policy: str | None
    ) -> None:
        """`policy` names the one that was fitted to this very shape, if one was."""
        example = self._inquiry(
            template, HeldOut("word " * _WORDS[length], self._target.router(), frozenset())
        )
        example.check_routable()
        is_made_up = 2 * sum(bool(one.sources) for one in queries) > len(queries)
        for subject in example.for_hits, example:
            judged = self.shapes.get(example.for_hits.shape.id)
            if subject.shape.id in self.shapes or (
                judged and judged.verdict(self._mode if self._mode == "filter" else "auto")
            ):
                continue
            evidence, options = (
                evidence_on(self._planner, subject, self.shapes),
                self._planner.options(subject),
            )
            if policy:
                _take_fit(evidence, self._target.router().policies.get(policy), self._keep)
            if (evidence := self._gathered(evidence, subject, options, template, queries)).compared:
                concluded = evidence.concluded(self._mode, self._keep, options, is_made_up)
                self.shapes[subject.shape.id] = concluded

    def _gathered(
        self,
        evidence: Evidence,
        subject: Inquiry,
        options: list[Option],
        template: Template,
        queries: Sequence[HeldOut],
    ) -> Evidence:
        is_guess = subject.shape.length == Length.LONG and all(one.sources for one in queries)
        is_plain = (
            subject.shape.is_plain(self._target.binding.fields.title_and_text) and not subject.search.counts
        )
        allowed = _MOST_SECONDS_ON_A_GUESS if is_guess and not is_plain else _MOST_SECONDS
        ask, started = partial(self._executor.ask, subject.expression), time.monotonic()
        is_large = self._target.state.documents >= _LARGE_INDEX
        for query in queries:
            seconds = time.monotonic() - started
            wanted = self._worth_trying(evidence, options, has_time=is_large and seconds < _AMPLE_SECONDS)
            # The first searches are the slowest, since no option has dropped out yet.
            if not wanted or seconds > allowed * min(0.25 + evidence.compared / FEWEST, 2):
                break
            with suppress(RunsWhole):  # a refusal is no evidence
                inquiry = self._inquiry(template, query)
                inquiry = inquiry if subject.search.counts else inquiry.for_hits
                is_alike = inquiry.shape == subject.shape  # a query string's operators can make another
                if comparison := is_alike and compare(self._planner, inquiry, wanted, ask, query.sources):
                    evidence = evidence.after([comparison], self._mode, self._keep, options)
        return evidence

    def _worth_trying(self, evidence: Evidence, options: list[Option], has_time: bool) -> list[Option]:
        wanted = [
            one for mode in ("auto", "filter") for one in evidence.contenders(mode, self._keep, options)
        ]
        # More searches leave less doubt, and so prove a narrower route.
        may_narrow = has_time and evidence.width and evidence.compared < MOST
        if SPLIT not in options and (may_narrow or evidence.compared < _TIMED):
            wanted.append(evidence.route_to_try(self._keep))
        return list(dict.fromkeys(wanted))

    def _inquiry(self, template: Template, query: HeldOut) -> Inquiry:
        body, index = filled(template, query.text), self._target.index
        target = replace(self._target, router=lambda: query.router)
        search = read_search(body, {})
        return Inquiry(index.name, body, {}, search, "auto", self._executor.asker, (target,), (index,))


def _take_fit(evidence: Evidence, policy: Policy | None, keep: float) -> None:
    if (point := policy and policy.point(keep)) and point.share < PAYING_SHARE:
        evidence.width = 0
        evidence.kept = {CLASSES[0].name: Moments(FEWEST, point.kept, 0.01)}
        evidence.shares = {CLASSES[0].name: Moments(FEWEST, point.share, 0.01)}
