"""A planned search, and the body that is sent for it. Pure.

Hits are always scored by the caller's own query, which is wrapped and never edited.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from classmark.mappings.document.layout import INDEXED_ORDINAL, ORDINAL
from classmark.retrieval.query.query_types import QueryEvidence
from classmark.retrieval.query.requests import Search
from classmark.retrieval.query.syntax import Query
from classmark.retrieval.route import Route, Span
from classmark.retrieval.routing.state import Mode

OFF_ROUTE_BOOST = 0.9
RESCORED = 100  # candidates, on each shard
_MOST_REPORTED = 200  # classes; a thesaurus may have thousands on a route
_LOWEST, _HIGHEST = -(2**53), 2**53
_NO_ORDINAL: Query = {"bool": {"must_not": {"exists": {"field": ORDINAL}}}}

KEY = "classmark"


@dataclass(frozen=True)
class Restriction:
    """A route through one index, which is named only when the search reads others too."""

    route: Route
    index: str | None
    is_sorted: bool
    exception: Query | None = None
    """Matches of this are searched, on the route or off it."""

    def excluded(self) -> list[Query]:
        ranges = [within(span, self.is_sorted) for span in self.route.skipped]
        if self.index is None:
            return ranges
        # Each shard resolves the test of `_index` before it searches, which leaves the bare range or nothing.
        return [{"bool": {"filter": [{"term": {"_index": self.index}}, one]}} for one in ranges]

    def skips_over(self, index: str, ordinal: int | None) -> bool:
        is_ours = ordinal is not None and self.index in (None, index)
        return is_ours and any(start <= (ordinal or 0) < end for start, end in self.route.skipped)

    def included(self) -> Query:
        edges = [_LOWEST, *(edge for span in self.route.skipped for edge in span), _HIGHEST]
        spans = zip(edges[::2], edges[1::2], strict=True)
        wanted = [*(within(span, self.is_sorted) for span in spans), _NO_ORDINAL]
        if self.index is not None:
            wanted.append({"bool": {"must_not": {"term": {"_index": self.index}}}})
        return {"bool": {"should": wanted}}


def within(span: Span, is_sorted: bool) -> Query:
    return {"range": {ORDINAL if is_sorted else INDEXED_ORDINAL: {"gte": span[0], "lt": span[1]}}}


def out_of_vocabulary_query(route: Route, evidence: QueryEvidence) -> Query | None:
    """Matches the words of a query that the routing matrix knows nothing of."""
    if not route.out_of_vocabulary:
        return None
    words = {"query": " ".join(route.out_of_vocabulary), "fields": list(evidence.fields), "lenient": True}
    return {"multi_match": words | ({"fuzziness": "AUTO"} if evidence.fuzzy else {})}


def filtered(query: Any, restrictions: Sequence[Restriction]) -> Query:
    """The query's hits on the routes. `query` may be any value that encodes as JSON."""
    wrapper = {"must": query}
    if excluded := [clause for one in restrictions if one.route.excludes for clause in one.excluded()]:
        wrapper["must_not"] = excluded
    if included := [one.included() for one in restrictions if not one.route.excludes]:
        wrapper["filter"] = included
    if not (exceptions := [one.exception for one in restrictions if one.exception]):
        return {"bool": wrapper}
    # Lucene leaps over excluded runs only while they are bare ranges, so exceptions are a second branch.
    anywhere = {"must": query, "filter": {"bool": {"should": exceptions}}}
    return {"dis_max": {"queries": [{"bool": wrapper}, {"bool": anywhere}]}}


def boosted(query: Any, restrictions: Sequence[Restriction]) -> Query:
    """All the query's hits, with those off the routes scored lower."""
    off_route = {"bool": {"should": [clause for one in restrictions for clause in one.excluded()]}}
    return {"boosting": {"positive": query, "negative": off_route, "negative_boost": OFF_ROUTE_BOOST}}


@dataclass(frozen=True)
class Keywords:
    count: int
    query: Query
    """Finds the candidates."""
    ranks: bool
    """Whether it also ranks them, so that only the best are scored by the whole query."""
    counter: Query | None = None
    """Matches a large part of what the whole query does, and is far quicker to count."""


@dataclass(frozen=True)
class Plan:
    search: Search
    mode: Mode
    restrictions: tuple[Restriction, ...] = ()
    share: float = 1.0
    keywords: Keywords | None = None
    pinned: bool = False
    counted: tuple[Restriction, ...] = ()
    """The route that its facets and total describe, under `--route-facets`."""
    matches_no_more: bool = True
    """Whether all that it matches is sure to match the plain search."""
    seconds: float = 0.0
    """How long it took to make."""

    @cached_property
    def classes(self) -> list[str]:
        return list(
            dict.fromkeys([code for one in self.restrictions or self.counted for code in one.route.classes])
        )

    @property
    def narrows(self) -> bool:
        return bool(self.restrictions or self.keywords)

    @property
    def rescores(self) -> bool:
        return self.keywords is not None and self.keywords.ranks

    def reaches(self, index: str, ordinal: int | None) -> bool:
        return not any(one.skips_over(index, ordinal) for one in self.restrictions)

    def narrowed(self, body: Mapping[str, Any]) -> dict[str, Any]:
        """The body's values may be raw JSON, so that a gateway can keep their very bytes."""
        query, changes = body["query"], dict[str, Any]()
        adds_words = self.keywords or any(one.exception for one in self.restrictions)
        if adds_words and isinstance(highlight := value_of(body.get("highlight")), dict):
            changes["highlight"] = {"highlight_query": query, **highlight}
        if self.keywords:
            if self.keywords.ranks:
                whole = {"rescore_query": query, "query_weight": 0}
                changes["rescore"] = {"window_size": max(RESCORED, self.search.size), "query": whole}
                query = self.keywords.query
            else:
                query = {"bool": {"must": query, "filter": self.keywords.query}}
        if self.restrictions and self.mode != "shadow":
            query = (boosted if self.mode == "boost" else filtered)(query, self.restrictions)
        return {**body, "query": query, **changes}

    def report(self) -> dict[str, Any]:
        report = {"mode": self.mode, "classes": self.classes[:_MOST_REPORTED], "share": round(self.share, 4)}
        if len(self.classes) > _MOST_REPORTED:
            report["more_classes"] = len(self.classes) - _MOST_REPORTED
        if self.keywords:
            report["keywords"] = self.keywords.count
        return report | {"pinned": True} if self.pinned else report


def value_of(member: Any) -> Any:
    return msgspec.json.decode(member) if isinstance(member, msgspec.Raw) else member
