"""A planned search: what to send in place of the request, and what to make of the response. Pure.

The query itself is wrapped and never edited, so scores stay the same.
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

    @property
    def skips(self) -> bool:
        """Lucene leaps over excluded runs, but only while they are bare ranges."""
        return self.route.excludes and self.exception is None

    def excluded(self) -> list[Query]:
        ranges = [within(span, self.is_sorted) for span in self.route.skipped]
        if self.index is None:
            return ranges
        # Each shard resolves the test of `_index` before it searches, which leaves the bare range or nothing.
        return [{"bool": {"filter": [{"term": {"_index": self.index}}, one]}} for one in ranges]

    def included(self) -> Query:
        edges = [_LOWEST, *(edge for span in self.route.skipped for edge in span), _HIGHEST]
        spans = zip(edges[::2], edges[1::2], strict=True)
        wanted = [*(within(span, self.is_sorted) for span in spans), _NO_ORDINAL]
        if self.exception:
            wanted.append(self.exception)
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
    if excluded := [clause for one in restrictions if one.skips for clause in one.excluded()]:
        wrapper["must_not"] = excluded
    if included := [one.included() for one in restrictions if not one.skips]:
        wrapper["filter"] = included
    return {"bool": wrapper}


def boosted(query: Any, restrictions: Sequence[Restriction]) -> Query:
    """All the query's hits, with those off the routes scored lower."""
    off_route = {"bool": {"should": [clause for one in restrictions for clause in one.excluded()]}}
    return {"boosting": {"positive": query, "negative": off_route, "negative_boost": OFF_ROUTE_BOOST}}


@dataclass(frozen=True)
class Plan:
    search: Search
    mode: Mode
    restrictions: tuple[Restriction, ...]
    share: float
    floor: int
    pinned: bool

    @cached_property
    def classes(self) -> list[str]:
        return list(dict.fromkeys([code for one in self.restrictions for code in one.route.classes]))

    def query(self, body: Mapping[str, Any]) -> Query:
        """The body's values may be any that encode as JSON, so that a gateway can keep their very bytes."""
        query = self.search.query if self.search.absorbed else body["query"]
        if self.mode == "shadow":
            return query
        return (boosted if self.mode == "boost" else filtered)(query, self.restrictions)

    def request(
        self, body: Mapping[str, Any], params: Mapping[str, str]
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """The body and URL parameters to send. They always ask for as much of a total as the floor needs."""
        sent = {**body, "query": self.query(body)}
        kept = {name: value for name, value in params.items() if name not in self.search.absorbed}
        if self._counts_further:
            sent["track_total_hits"] = self.floor
            kept.pop("track_total_hits", None)
        if self.counts_groups:
            sent.pop("aggregations", None)
            sent["aggs"] = {KEY: {"cardinality": {"field": self.search.collapsed_on}}}
        if self.mode == "filter" and self.search.hides_total:
            kept["filter_path"] += ",hits.total"
        return sent, kept

    def settle(self, response: Mapping[str, Any]) -> dict[str, Any] | None:
        """The response for the caller, or None if the search must run again whole."""
        settled = {**response, KEY: self.report()}
        if self.mode != "filter":
            return settled
        hits = dict(response.get("hits", {}))
        found = hits.get("total", {}).get("value", 0)
        if found < self.floor or response.get("_shards", {}).get("failed"):
            return None
        if self.counts_groups:
            (groups,) = msgspec.json.decode(msgspec.json.encode(settled.pop("aggregations"))).values()
            if groups["value"] < self.floor:
                return None
        hits["total"] = {
            "value": self.search.counted_to if self._counts_further else found,
            "relation": "gte",
        }
        if self.search.hides_total or self.search.counted_to == 0:
            del hits["total"]
        settled["hits"] = hits
        return settled if hits else {name: value for name, value in settled.items() if name != "hits"}

    def report(self) -> dict[str, Any]:
        report = {"mode": self.mode, "classes": self.classes, "share": round(self.share, 4)}
        return report | {"pinned": True} if self.pinned else report

    @property
    def counts_groups(self) -> bool:
        """A total counts documents, and many of those may collapse into too few hits."""
        return self.mode == "filter" and self.search.collapsed_on is not None

    @property
    def _counts_further(self) -> bool:
        counted_to = self.search.counted_to
        return self.mode == "filter" and counted_to is not None and counted_to < self.floor
