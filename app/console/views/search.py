"""The Search view: one query run plain and routed."""

import time
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Annotated, Literal

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, code_counts
from classmark.console.cards import card_with_words
from classmark.console.views.overview import routing_of
from classmark.engine.text.tokeniser import split_words
from classmark.http.context import current
from classmark.retrieval.cells.explanation import RouteExplanation
from classmark.retrieval.cells.policy import TOP
from classmark.retrieval.routing.plan import KEY
from classmark.retrieval.searcher import Searcher

FACETS = 30
TIMED_RUNS = 15
_COMMON = 0.1  # of all documents
# Replicas break ties differently, which would look like results lost to routing.
_PARAMS = {"preference": "classmark-console", "allow_partial_search_results": False}


class SearchForm(ViewRequest):
    query: Annotated[str, Meta(max_length=10_000)] = ""
    code: str | None = None
    mode: Literal["filter", "boost"] | None = None  # or the index's own
    keep: float | None = None


def compare(access: IndexAccess, asked: SearchForm) -> Reply:
    """With no words there is nothing to route, and only the plain side is given."""
    searcher, routing = _searcher(access, asked), routing_of(access)
    # Facets have a search of their own, since they count every class, whichever one is chosen.
    counted = access.search(searcher.body(access.index, asked.query, size=0, facets=FACETS))
    body = _body(searcher, access, asked)
    explain = partial(searcher.explain, access.index, asked.query, mode=asked.mode)
    explanation = explain(body=body)
    if not access.may_see_keywords():
        explanation = replace(explanation, steps=())
    hashes = _worth_marking(asked.query, explanation, routing["documents"])

    def run(mode: str | None) -> Reply:
        response = searcher.search(access.index, body, mode=mode, params=_PARAMS)
        cards = [card_with_words(hit, access.fields_of(hit), hashes) for hit in response["hits"]["hits"]]
        return {"cards": cards, "total": response["hits"]["total"], "route": response.get(KEY)}

    found = {
        "routing": routing,
        "facets": code_counts(counted),
        "in_any_class": counted["hits"]["total"],
        "plain": run("off"),
    }
    if not asked.query.strip():
        return found
    # A chosen class bends the route towards itself, but does not change what the words are about.
    unbent = explain() if asked.code else explanation
    likeliest = [*unbent.classes, *(code for code, _ in unbent.posterior), None][0]
    return found | {"routed": run(asked.mode), "explanation": explanation, "likeliest": likeliest}


def time_query(access: IndexAccess, asked: SearchForm) -> Reply:
    """Median milliseconds of the very searches that are shown, routing included. One run is mostly noise."""
    searcher = _searcher(access, asked)
    body, params = _body(searcher, access, asked), _PARAMS | {"request_cache": False}
    sides = [("plain", "off"), ("routed", asked.mode)]
    times: dict[str, list[float]] = {side: [] for side, _ in sides}
    for _ in range(TIMED_RUNS):
        sides.reverse()  # the first finds colder caches
        for side, mode in sides:
            started = time.perf_counter()
            searcher.search(access.index, body, mode=mode, params=params)
            times[side].append(1000 * (time.perf_counter() - started))
    return {"runs": TIMED_RUNS, **{side: median(some) for side, some in times.items()}}


def _body(searcher: Searcher, access: IndexAccess, asked: SearchForm) -> Reply:
    return searcher.body(access.index, asked.query, asked.code, TOP) | {"_source": access.paths}


def _searcher(access: IndexAccess, asked: SearchForm) -> Searcher:
    return Searcher(access.client, keep=asked.keep, planner=current()[0].planner, audits=False)


def _worth_marking(query: str, explanation: RouteExplanation, documents: int) -> set[int]:
    """The query's words, less the likes of "the" if it has others."""
    words = split_words(query)
    common = {step.keyword for step in explanation.steps if step.documents > _COMMON * documents}
    return {word.hash for word in words if word.text not in common} or {word.hash for word in words}


CALLS: Calls = {"search": (SearchForm, compare), "time": (SearchForm, time_query)}
