"""Runs one search whole and in other ways, for an audit or for `calibrate`, and sets them side by side."""

import math
import random
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from classmark.mappings.document.layout import ORDINAL
from classmark.retrieval.cells.policy import TOP
from classmark.retrieval.query.query_types import listed
from classmark.retrieval.query.requests import Request, Response
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Inquiry
from classmark.retrieval.routing.pages import run, steps_of
from classmark.retrieval.routing.plan import Plan
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.verdicts.evidence import Comparison
from classmark.retrieval.verdicts.options import CLASSES, Option

Ask = Callable[[Request], Response | None]
"""None after a status that our wrapping may have caused. It raises for any other refusal."""

_OUR_SECONDS = 0.0005  # for a gateway to read a search and pass it on, which a plan must earn back
# Replicas break ties differently, and a cache would make whichever came second seem quicker.
_ALIKE = {"preference": "classmark-audit", "request_cache": "false"}


class _Hit(NamedTuple):
    index_name: str
    id: str
    score: float
    ordinal: int | None


def compare(
    planner: Planner,
    inquiry: Inquiry,
    options: Sequence[Option],
    ask: Ask,
    unfair: Collection[str] = (),
    planning: float = 0.0,
) -> Comparison | None:
    """None if the plain search shows nothing. Documents with an `unfair` id do not count as hits.

    `planning` is how long the live search took to plan. It may have filled caches that we now find full.
    """
    search = replace(inquiry.search, start=0, size=max(inquiry.search.size, TOP + min(len(unfair), 3)))
    inquiry = replace(inquiry, search=search)
    body, params = search.request(inquiry.body, inquiry.params)
    body["docvalue_fields"] = [*listed(body.get("docvalue_fields", [])), ORDINAL]
    body.pop("stored_fields", None)  # it can hide the ids
    params = {name: value for name, value in params.items() if name != "stored_fields"} | _ALIKE
    for target in inquiry.calibrated:
        target.router()  # loading it is no part of a search

    def answer(option: Option | None) -> Response | None:
        if option is None:
            return ask(Request(body, params))
        plan = _plan(planner, inquiry, option)
        searches = {0: steps_of(plan, body, params)} if plan else {}
        return run(searches, lambda sent: [ask(sent[0])]).get(0)

    tops, seconds = {}, {}
    for way in random.sample([None, *options], len(options) + 1):
        started = time.perf_counter()
        response = answer(way)
        seconds[way] = time.perf_counter() - started
        tops[way] = None if response is None else _top(response, unfair)
    if not (plain := tops[None]):
        return None

    kept, shares, speeds = {}, {}, {}
    for option in options:
        top = tops[option]
        speeds[option] = seconds[None] / (
            seconds[option] + max(planning, _OUR_SECONDS) + (seconds[None] if top is None else 0)
        )
        found = [top is None or any(_is_same(hit, other) for other in top) for hit in plain]
        if option.kind != "classes":
            kept[option] = sum(found) / len(plain)
            continue
        if all(hit.ordinal is None for hit in plain):  # this caller may not see them, and so has no route
            continue
        # The ordinals of the plain hits tell what every other width would have kept.
        plans = {one: _plan(planner, inquiry, one) for one in CLASSES}
        tried = _on_route(plans[option], plain)
        for one, plan in plans.items():
            on_route = _on_route(plan, plain)
            if plan and top is not None:  # what the ordinals did not foretell holds at any width
                on_route = [
                    is_on if was == was_on else was
                    for is_on, was_on, was in zip(on_route, tried, found, strict=True)
                ]
            is_whole = plan is None or (top is None and one <= option)
            kept[one] = 1.0 if is_whole else sum(on_route) / len(plain)
            shares[one] = plan.share if plan and not is_whole else 1.0
    return Comparison(kept, shares, speeds)


def _plan(planner: Planner, inquiry: Inquiry, option: Option) -> Plan | None:
    try:
        return planner.plan(inquiry, option)
    except RunsWhole:
        return None


def _top(response: Response, unfair: Collection[str]) -> list[_Hit]:
    """None of them if some shard did not answer."""
    hits = [] if response["_shards"].get("failed") or response.get("timed_out") else response["hits"]["hits"]
    return [
        _Hit(hit["_index"], hit["_id"], hit["_score"] or 0, hit.get("fields", {}).get(ORDINAL, [None])[0])
        for hit in hits
        if hit["_id"] not in unfair
    ][:TOP]


def _is_same(hit: _Hit, other: _Hit) -> bool:
    return hit[:2] == other[:2] and math.isclose(hit.score, other.score, rel_tol=1e-4)


def _on_route(plan: Plan | None, hits: Sequence[_Hit]) -> list[bool]:
    return [plan is None or plan.reaches(hit.index_name, hit.ordinal) for hit in hits]
