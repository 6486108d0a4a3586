"""Routed searches from Python, on an opensearch-py client and with no gateway."""

import json
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from opensearchpy import OpenSearch, RequestError, TransportError

from classmark.engine.errors import ClassmarkError
from classmark.mappings.binding.binding import not_attached
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.cluster.connection import Caller, cluster_errors
from classmark.mappings.cluster.filter_path import filter_reply
from classmark.mappings.document.sources import SourceFields
from classmark.retrieval.audit.auditor import Auditor
from classmark.retrieval.boost.booster import Booster
from classmark.retrieval.cells.explanation import RouteExplanation, trace
from classmark.retrieval.executor import Body, Executor
from classmark.retrieval.query.requests import Request, without_fetch
from classmark.retrieval.query.templates import text_search
from classmark.retrieval.query_classes import TOP_CLASSES, QueryClasses, calibrated_targets
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Inquiry, Target
from classmark.retrieval.routing.pages import WRAPPING_MAY_CAUSE, after_first_page, by_id, first_page, run
from classmark.retrieval.routing.plan import KEY, Plan
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.routing.state import Mode, check_mode

_FAILED = "The search runs whole, as routing failed"


class Searcher:
    """Safe for threads, and worth keeping: it holds the routing tables.

    With `keep`, it routes as if calibrated for that share of the top 10, proven or not.
    A `planner` shares its tables with other searchers; searches still go through `client`. Unless `audits` is
    false, a few searches are run again on a thread, to prove their shapes and keep the verdicts true.
    """

    def __init__(
        self,
        client: OpenSearch,
        *,
        keep: float | None = None,
        planner: Planner | None = None,
        audits: bool = True,
    ) -> None:
        if keep is not None and not 0 < keep < 1:
            raise ClassmarkError(f"keep is a share of the top 10, between 0 and 1. It was {keep}.")
        self._client, self._keep = client, keep
        self._planner = planner or Planner(Catalog(client))
        auditor = Auditor(self._planner) if audits and keep is None else None
        # An identity of its own, since a shared planner keeps counts for each caller.
        self._executor = Executor(self._planner, Caller.of(client, object()), auditor)

    def search(
        self, index: str, body: Body | str, *, mode: str | None = None, params: Body | None = None
    ) -> dict[str, Any]:
        """The response to a search body, or to plain words. It has the key "classmark" if routed."""
        body = self.body(index, body) if isinstance(body, str) else body
        spelt = {name: _spelt(value) for name, value in (params or {}).items()}
        with cluster_errors(self._client):
            inquiry, plan = self._planned(index, body, spelt, mode)
            routed = inquiry and plan and self._routed(inquiry, plan)
            response = routed or self._send(index, body, spelt)
        if inquiry:
            self._executor.audit(inquiry, plan)
        return response

    def rewrite(self, index: str, body: Body, *, mode: str | None = None) -> dict[str, Any]:
        """One body, restricted to classes, to send as you like. Its total then counts the route alone.

        It asks the cluster whether the route fills a first page. A later page is the plain ranking without
        that page's hits.
        """
        _, plan = self._planned(index, body, {}, mode, classes_only=True)
        with cluster_errors(self._client):
            routed = self._as_one_body(index, body, plan) if plan else dict(body)
        changed = self._off_our_fields(index, routed, {})
        return changed[0] if changed else routed

    def route(self, index: str, query: str, *, top: int = TOP_CLASSES) -> dict[str, Any]:
        """What a query is about: its `top` likeliest classes. It runs no search."""
        with cluster_errors(self._client):
            targets = calibrated_targets(index, self._attached(index))
            # A client that may read the routing table has all that is in it.
            views = ((target, target.state.documents) for target in targets)
            return QueryClasses(self._planner, views, top).of(query)

    def explain(
        self, index: str, text: str, *, mode: str | None = None, body: Body | None = None
    ) -> RouteExplanation:
        """The route of plain words, or of a `body` that asks for them.

        Over several indices, the steps are those of the largest.
        """
        largest = max(self._attached(index), key=lambda target: target.state.documents)
        explanation = RouteExplanation((), ())
        with suppress(RunsWhole):
            explanation = trace(largest.router(), text)
        try:
            inquiry = self._executor.read(index, body or self.body(index, text), {}, _mode(mode))
            plan = self._executor.plan(inquiry, self._keep)
        except RunsWhole as reason:
            return replace(explanation, reason=str(reason))
        return replace(explanation, classes=tuple(plan.classes), share=plan.share, pinned=plan.pinned)

    def body(
        self, index: str, text: str, code: str | None = None, size: int = 10, facets: int = 0
    ) -> dict[str, Any]:
        """The search for plain words in the attached fields."""
        paths = dict.fromkeys(
            path for one in self._attached(index) for path in one.binding.fields.title_and_text
        )
        return text_search(SourceFields(None, tuple(paths)), text, code, size, facets)

    def _attached(self, index: str) -> list[Target]:
        if targets := self._planner.tables.targets(self._planner.catalog.indices(index)):
            return targets
        with cluster_errors(self._client):
            self._client.indices.get_mapping(index=index)  # a missing index has a message of its own
        raise not_attached(index)

    def _planned(
        self, index: str, body: Body, params: dict[str, str], mode: str | None, classes_only: bool = False
    ) -> tuple[Inquiry | None, Plan | None]:
        inquiry, known_mode = None, _mode(mode)
        try:
            inquiry = self._executor.read(index, body, params, known_mode)
            return inquiry, self._executor.plan(inquiry, self._keep, classes_only)
        except RunsWhole:
            return inquiry, None
        except Exception as fault:
            warnings.warn(f"{_FAILED}: {fault}", stacklevel=3)
            return None, None

    def _routed(self, inquiry: Inquiry, plan: Plan) -> dict[str, Any] | None:
        try:
            steps = self._executor.steps(inquiry, plan)
            answer = run({0: steps}, partial(self._send_routed, inquiry.expression)).get(0)
        except TransportError:
            raise
        except Exception as fault:
            warnings.warn(f"{_FAILED}: {fault}", stacklevel=3)
            return None
        if answer and "filter_path" in inquiry.params:
            shown = filter_reply(json.dumps(answer).encode(), inquiry.params["filter_path"])
            return {**json.loads(shown), KEY: answer[KEY]}
        return answer

    def _as_one_body(self, index: str, body: Body, plan: Plan) -> dict[str, Any]:
        search = plan.search
        if plan.booster:
            return self._with_gains(index, body, plan.booster)
        if plan.pinned or plan.mode in ("boost", "shadow"):
            return plan.narrowed(body)
        if (search.counts and not plan.counted) or 0 < search.start < search.size:
            return dict(body)
        # A short first page would pass for the last. Counting tells, unless the page is one of groups.
        needs_hits = search.start or search.collapsed_on
        probe, params = first_page(plan, without_fetch(search.request(body, {})), search.size)
        (first,) = self._send_routed(
            index, {0: Request(probe if needs_hits else probe | {"size": 0}, params)}
        )
        if (
            not first
            or (len(first["hits"]["hits"]) if needs_hits else first["hits"]["total"]["value"]) < search.size
        ):
            return dict(body)
        return after_first_page(plan, body, first) if search.start else plan.narrowed(body)

    def _with_gains(self, index: str, body: Body, booster: Booster) -> dict[str, Any]:
        (best,) = self._send_routed(index, {0: booster.probe(booster.search.request(body, {}))})
        if not (hits := best["hits"]["hits"] if best else []):
            return dict(body)
        _, gains = booster.weighed(hits)
        each = [
            {"filter": by_id([hit])[0], "weight": gain}
            for hit, gain in zip(hits, gains.tolist(), strict=False)
        ]
        return {**body, "query": {"function_score": {"query": body["query"], "functions": each}}}

    def _send_routed(self, index: str, requests: dict[int, Request]) -> list[Body | None]:
        try:
            return [self._send(index, *request) for request in requests.values()]
        except TransportError as error:
            if error.status_code not in WRAPPING_MAY_CAUSE:
                raise
            return [None]

    def _send(self, index: str, body: Body, params: Mapping[str, str]) -> dict[str, Any]:
        if changed := self._off_our_fields(index, body, params):
            with suppress(RequestError):  # the error should be about the caller's own search
                return dict(self._client.search(index=index, body=changed[0], params=changed[1]))
        return dict(self._client.search(index=index, body=body, params=dict(params)))

    def _off_our_fields(
        self, index: str, body: Body, params: Mapping[str, str]
    ) -> tuple[dict[str, Any], dict[str, str]] | None:
        try:
            return self._executor.off_our_fields(index, body, params)
        except ClassmarkError as fault:
            warnings.warn(f"A query that names no field may match class codes: {fault}", stacklevel=4)
            return None


def search(
    client: OpenSearch, index: str, body: Body | str, *, mode: str | None = None, params: Body | None = None
) -> dict[str, Any]:
    """Search with a body or with plain words, routed as a gateway would. See `Searcher.search`."""
    return _searcher(client).search(index, body, mode=mode, params=params)


def rewrite(client: OpenSearch, index: str, body: Body, *, mode: str | None = None) -> dict[str, Any]:
    """The body with its query restricted to its route, and kept off our fields. See `Searcher.rewrite`."""
    return _searcher(client).rewrite(index, body, mode=mode)


def route(client: OpenSearch, index: str, query: str, *, top: int = TOP_CLASSES) -> dict[str, Any]:
    """The likeliest classes of a query, with their probabilities. See `Searcher.route`."""
    return _searcher(client).route(index, query, top=top)


def _searcher(client: OpenSearch) -> Searcher:
    """Kept on the client, so that the tables last as long as it does. A copy of a client gets its own."""
    searcher: Searcher | None = vars(client).get("_classmark_searcher")
    if searcher is None or searcher._client is not client:
        searcher = vars(client)["_classmark_searcher"] = Searcher(client)
    return searcher


def _mode(mode: str | None) -> Mode | None:
    return None if mode is None else check_mode(mode)


def _spelt(value: object) -> str:
    """A parameter as it stands in a URL."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
