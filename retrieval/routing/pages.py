"""The requests behind a planned search, and the answer that is made of their responses. Pure.

Only a first page is narrowed. A later page is the plain ranking without that page's hits, so what routing
missed comes next. Totals and facets come from the whole index.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import Any

from classmark.retrieval.cells.policy import FLOOR
from classmark.retrieval.query.candidates import for_counting
from classmark.retrieval.query.requests import (
    COUNTING,
    Request,
    Response,
    is_complete,
    value_of,
    without,
    without_fetch,
)
from classmark.retrieval.query.syntax import Query
from classmark.retrieval.routing.plan import KEY, Plan, filtered

Steps = Generator[Request, Response, dict[str, Any] | None]
"""Yields each request of one search, and is sent its response. Returns the answer, or None to run whole."""
Send = Callable[[dict[int, Request]], Iterable[Response | None]]
"""Gives each request's response, or None after a status that our wrapping may have caused."""

WRAPPING_MAY_CAUSE = (400, 500)
"""After these statuses a routed search runs whole, and gets its own error if it has one."""


def run(searches: Mapping[int, Steps], send: Send) -> dict[int, dict[str, Any]]:
    """The answers of the numbered searches, less those that must run whole."""
    answers = {}
    waiting = {number: next(steps) for number, steps in searches.items()}
    while waiting:
        responses, waiting = list(zip(waiting, send(waiting), strict=True)), {}
        for number, response in responses:
            try:
                if response is not None and "error" not in response:
                    waiting[number] = searches[number].send(response)
            except StopIteration as end:
                if end.value is not None:
                    answers[number] = end.value
    return answers


def steps_of(plan: Plan, body: Mapping[str, Any], params: Mapping[str, str]) -> Steps:
    asked = plan.search.request(body, params)
    answer: dict[str, Any] | None
    if plan.booster:
        answer = yield from plan.booster.steps(asked)
    elif plan.mode in ("boost", "shadow"):
        answer = dict((yield Request(plan.narrowed(asked.body), asked.params)))
    else:
        answer = yield from (_pinned if plan.pinned else _paged)(plan, asked)
    return answer and answer | {KEY: plan.report()}


def after_first_page(plan: Plan, body: Mapping[str, Any], first: Response) -> dict[str, Any]:
    """The body for the part of a later page that follows the `first` page."""
    search = plan.search
    shown = _shown([value_of(hit) for hit in first["hits"]["hits"]], search.collapsed_on)
    return {
        **body,
        "query": {"bool": {"must": body["query"], "must_not": shown}},
        "from": max(search.start - search.size, 0),
        "size": min(search.start, search.size),
    }


def first_page(plan: Plan, asked: Request, counted_to: int = FLOOR) -> Request:
    """The narrowed request. For a later page it fetches no more than tells its hits apart."""
    body, params = without_fetch(asked) if plan.search.start else asked
    return Request(
        plan.narrowed(without(body, COUNTING)) | {"from": 0, "track_total_hits": counted_to}, params
    )


def by_id(hits: Sequence[Mapping[str, Any]]) -> list[Query]:
    """Queries that together match these hits and no other documents."""
    ids: dict[str, list[str]] = {}
    for hit in hits:
        ids.setdefault(hit["_index"], []).append(hit["_id"])
    return [
        {"bool": {"filter": [{"term": {"_index": index}}, {"ids": {"values": values}}]}}
        for index, values in ids.items()
    ]


def _pinned(plan: Plan, asked: Request) -> Steps:
    """A pin that finds nothing is passed over, so it counts to one at least."""
    wants_total = plan.search.counted_to != 0
    body = plan.narrowed(asked.body) | ({} if wants_total else {"track_total_hits": 1})
    response = yield Request(body, asked.params)
    if not response["hits"]["total"]["value"]:
        return None
    return {**response, "hits": response["hits"] if wants_total else without(response["hits"], ["total"])}


def _paged(plan: Plan, asked: Request) -> Steps:
    search, limit = plan.search, plan.search.counted_to
    uncounted = without(asked.body, COUNTING) | {"track_total_hits": False}
    if not plan.narrows:
        shown = parts = [(yield Request(uncounted, asked.params))]
    else:
        first = yield first_page(plan, asked, FLOOR if search.counts else max(limit or 0, FLOOR))
        if not _is_full(plan, first):
            return None
        shown = [] if search.start else [first]
        if 0 < search.start < search.size:
            overlap = {"from": search.start, "size": search.size - search.start}
            shown.append((yield Request(plan.narrowed(uncounted) | overlap, asked.params)))
        if search.start:
            shown.append((yield Request(after_first_page(plan, uncounted, first), asked.params)))
        parts = [first, *shown] if search.start else shown
    counts = yield from _counted(plan, asked, parts[0])

    total = (counts or parts[:1])[-1]["hits"].get("total")
    if total and (plan.counted or (limit and _exceeds(total, limit))):
        total = {"value": min(total["value"], limit or total["value"]), "relation": "gte"}
    scores = [score for part in parts if (score := value_of(part["hits"].get("max_score"))) is not None]
    hits = {
        "max_score": max(scores, default=None),
        "hits": [it for one in shown for it in one["hits"]["hits"]],
    }
    worst = min(parts + counts, key=is_complete)
    return {
        **shown[-1],
        **{key: worst[key] for key in ("timed_out", "_shards") if key in worst},
        "took": sum(value_of(part["took"]) for part in parts + counts),
        "hits": hits if limit == 0 else {"total": total, **hits},
        **{key: part[key] for part in counts for key in part.keys() & {"aggregations"}},
    }


def _counted(plan: Plan, asked: Request, first: Response) -> Generator[Request, Response, list[Response]]:
    """Searches for no hits, until one has the facets and the total.

    A part of the matches will do if it reaches the limit at which the total stops.
    """
    limit, counts = plan.search.counted_to, list[Response]()
    body, params = without_fetch(asked)
    body = without(body, ["collapse"]) | {"from": 0, "size": 0}
    if plan.search.counts and not plan.search.counts_by_score:
        body["query"] = for_counting(plan.search.query)
    if plan.counted:
        body["query"] = filtered(body["query"], plan.counted)
    if not plan.search.counts:
        if not limit or (plan.matches_no_more and _exceeds(first["hits"]["total"], limit)):
            return counts
        if plan.matches_no_more and plan.keywords and plan.keywords.counter:
            counts.append((yield Request(body | {"query": plan.keywords.counter}, params)))
            if _exceeds(counts[0]["hits"]["total"], limit):
                return counts
    return [*counts, (yield Request(body, params))]


def _is_full(plan: Plan, first: Response) -> bool:
    """A short page would pass for the last one. A candidate that the query does not match has no score."""
    found = first["hits"]
    if not is_complete(first) or found["total"]["value"] < FLOOR or len(found["hits"]) < plan.search.size:
        return False
    return not plan.rescores or bool(value_of(found["hits"][-1])["_score"])


def _exceeds(total: Mapping[str, Any], limit: int) -> bool:
    return bool(total["value"] + (total["relation"] == "gte") > limit)


def _shown(hits: Sequence[Mapping[str, Any]], collapsed_on: str | None) -> list[Query]:
    if collapsed_on is None:
        return by_id(hits)
    groups = [(hit.get("fields", {}).get(collapsed_on) or [None])[0] for hit in hits]
    named: Query = {"terms": {collapsed_on: [group for group in groups if group is not None]}}
    return [named, {"bool": {"must_not": {"exists": {"field": collapsed_on}}}}] if None in groups else [named]
