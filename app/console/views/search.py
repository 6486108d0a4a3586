"""The Search view: one query run plain and routed."""

from dataclasses import replace
from statistics import median
from typing import Annotated, Literal

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, code_counts
from classmark.console.cards import card_with_words
from classmark.engine.progress import unwatched
from classmark.engine.text.tokeniser import split_words
from classmark.evaluation.retrieval.searching import QueryRunner
from classmark.http.context import current
from classmark.retrieval.cells.explanation import RouteExplanation
from classmark.retrieval.cells.policy import TOP
from classmark.retrieval.routing.plan import KEY
from classmark.retrieval.routing.state import RoutingState
from classmark.retrieval.searcher import Searcher

FACETS = 30
TIMED_RUNS = 15
_COMMON = 0.1  # of all documents
# Replicas break ties differently, which would look like results lost to routing.
_PARAMS = {"preference": "classmark-console", "allow_partial_search_results": False}


class SearchForm(ViewRequest):
    query: Annotated[str, Meta(max_length=10_000)] = ""
    code: str | None = None
    mode: Literal["filter", "boost"] = "filter"
    keep: float | None = None


def compare(access: IndexAccess, asked: SearchForm) -> Reply:
    """With no words there is nothing to route, and only the plain side is given."""
    searcher = _searcher(access, asked)
    # Facets have a search of their own, since they count every class, whichever one is chosen.
    counted = access.search(searcher.body(access.index, asked.query, size=0, facets=FACETS))
    body = searcher.body(access.index, asked.query, asked.code, TOP) | {"_source": access.paths}
    explanation = searcher.explain(access.index, asked.query, mode=asked.mode, body=body)
    if not access.may_see_keywords():
        explanation = replace(explanation, steps=())
    hashes = _worth_marking(asked.query, explanation, RoutingState.of(access.binding).documents)

    def run(mode: str) -> Reply:
        response = searcher.search(access.index, body, mode=mode, params=_PARAMS)
        cards = [card_with_words(hit, access.binding.fields, hashes) for hit in response["hits"]["hits"]]
        return {"cards": cards, "total": response["hits"]["total"], "route": response.get(KEY)}

    found = {"facets": code_counts(counted), "plain": run("off")}
    return found | {"routed": run(asked.mode), "explanation": explanation} if asked.query.strip() else found


def time_query(access: IndexAccess, asked: SearchForm) -> Reply:
    """Median milliseconds over the whole index, routing included. One run alone is mostly noise."""
    repeated = {str(run): asked.query for run in range(TIMED_RUNS)}
    runner = QueryRunner(_searcher(access, asked), access.index, repeated, unwatched)
    times = runner.milliseconds(TOP, ("plain", asked.mode))
    return {"runs": TIMED_RUNS, "plain": median(times["plain"]), "routed": median(times[asked.mode])}


def _searcher(access: IndexAccess, asked: SearchForm) -> Searcher:
    return Searcher(access.client, keep=asked.keep, planner=current()[0].planner, audits=False)


def _worth_marking(query: str, explanation: RouteExplanation, documents: int) -> set[int]:
    """The query's words, less the likes of "the" if it has others."""
    words = split_words(query)
    common = {step.keyword for step in explanation.steps if step.documents > _COMMON * documents}
    return {word.hash for word in words if word.text not in common} or {word.hash for word in words}


CALLS: Calls = {"search": (SearchForm, compare), "time": (SearchForm, time_query)}
