"""Search requests, and which may be routed. All that is not listed here runs whole."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from classmark.retrieval.query.syntax import Query
from classmark.retrieval.route import RunsWhole

DEFAULT_COUNT = 10_000  # where a total stops
_BODY_KEYS = frozenset({
    "query", "post_filter", "aggs", "aggregations", "from", "size", "sort", "track_total_hits",
    "track_scores", "highlight", "collapse", "rescore", "suggest", "min_score", "timeout", "explain",
    "search_after", "pit", "version", "seq_no_primary_term", "stats", "indices_boost", "_source", "fields",
    "stored_fields", "docvalue_fields", "script_fields", "include_named_queries_score",
})  # fmt: skip
_QUERY_STRING_OPTIONS = {
    "q": "query",
    "df": "default_field",
    "default_operator": "default_operator",
    "analyzer": "analyzer",
    "analyze_wildcard": "analyze_wildcard",
    "lenient": "lenient",
}
_PARAMS = frozenset({
    "from", "size", "sort", "track_total_hits", "track_scores", "timeout", "explain", "version",
    "seq_no_primary_term", "stats", "_source", "_source_includes", "_source_excludes", "stored_fields",
    "docvalue_fields", "routing", "preference", "search_type", "request_cache",
    "allow_partial_search_results", "allow_no_indices", "ignore_unavailable", "ignore_throttled",
    "expand_wildcards", "batched_reduce_size", "max_concurrent_shard_requests", "max_concurrent_searches",
    "pre_filter_shard_size", "ccs_minimize_roundtrips", "cancel_after_time_interval", "phase_took",
    "typed_keys", "include_named_queries_score", "suggest_field", "suggest_mode", "suggest_size",
    "suggest_text", "pretty", "human", "error_trace", "filter_path", "index", *_QUERY_STRING_OPTIONS,
})  # fmt: skip
_BY_SCORE = ("_score", "_score:desc", {"_score": "desc"}, {"_score": {"order": "desc"}})


COUNTING = ("aggs", "aggregations", "track_total_hits")
_FETCHING = frozenset({
    "_source", "_source_includes", "_source_excludes", "fields", "stored_fields", "docvalue_fields",
    "script_fields", "highlight", "explain", "suggest", "suggest_field", "suggest_mode", "suggest_size",
    "suggest_text",
})  # fmt: skip
# The first three move into the body. We apply the others ourselves, to the answer as a whole.
_TAKEN_FROM_URL = ("from", "size", "track_total_hits", "filter_path", "pretty")
raw_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_READS_SCORES = re.compile(rb"top_hits|top_metrics|sampler|script|_score")


Response = Mapping[str, Any]
"""Its `hits` and `_shards` are values, and `hits.hits` is a list. All else, and each hit, may be raw JSON."""


class Request(NamedTuple):
    body: dict[str, Any]
    params: dict[str, str]


@dataclass(frozen=True)
class Search:
    """A search ranked by its query, with the URL's parameters and the body read as the cluster reads them."""

    query: Query
    post_filter: Query | None
    aggregations: Any
    start: int
    size: int
    counted_to: int | None
    """How far it wants hits counted: 0 for no total, and None for an exact one."""
    collapsed_on: str | None
    lists_groups: bool
    """It asks what each collapsed group holds."""
    is_cursor: bool
    """It has a sort or a point in time, so its next page may come by `search_after`."""
    is_rescored: bool
    cut_by_score: bool
    explains: bool
    absorbed: frozenset[str]
    """URL parameters that `query` stands for."""

    @property
    def counts(self) -> bool:
        return bool(self.aggregations) or self.counted_to is None

    @property
    def counts_by_score(self) -> bool:
        """Whether its facets or total may depend on scores. A stored script could read them too."""
        return self.cut_by_score or bool(_READS_SCORES.search(msgspec.json.encode(self.aggregations)))

    def check_routable(self, drops_nothing: bool, route_facets: bool) -> None:
        """Raises `RunsWhole` if routing could hide a hit, or change a score or a count."""
        if self.is_cursor:
            raise RunsWhole("it has a sort or a point in time, and so may be the start of a cursor")
        if self.is_rescored:
            raise RunsWhole("it has a rescore of its own")
        if self.lists_groups and not (route_facets or drops_nothing):
            raise RunsWhole("it lists what its collapsed groups hold")

    def request(self, body: Mapping[str, Any], params: Mapping[str, str]) -> Request:
        """The same search, with its query, page and total in the body. The body's values may be raw JSON."""
        own = {**body, "from": self.start, "size": self.size}
        if self.absorbed:
            own["query"] = self.query
        if "track_total_hits" in params:
            own["track_total_hits"] = self.counted_to is None or self.counted_to or False
        moved = self.absorbed.union(_TAKEN_FROM_URL)
        return Request(own, {name: value for name, value in params.items() if name not in moved})


def value_of(member: Any) -> Any:
    """A gateway leaves the members of a body or a response as raw JSON, to keep their very bytes."""
    return msgspec.json.decode(member) if isinstance(member, msgspec.Raw) else member


def members_of(member: Any) -> dict[str, Any]:
    return raw_members(member) if isinstance(member, msgspec.Raw) else dict(member)


def is_complete(response: Response) -> bool:
    return not (response["_shards"].get("failed") or value_of(response.get("timed_out")))


def without(members: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if name not in names}


def without_fetch(request: Request) -> Request:
    """The request for the same hits and counts, with no more of a hit than its id."""
    body, params = (without(part, _FETCHING) for part in request)
    return Request(body | {"_source": False}, params)


def read_search(body: Mapping[str, Any], params: Mapping[str, str]) -> Search:
    """Raises `RunsWhole` for a search that must run whole."""
    if unknown := (body.keys() - _BODY_KEYS) or (params.keys() - _PARAMS):
        raise RunsWhole(f"searches with {min(unknown)} are not routed")
    if not (size := _number(params.get("size", body.get("size", 10)), "size")):
        raise RunsWhole("it asks for no hits")
    sorts = body.get("sort", []), _sort_parameter(params)
    if not all(map(_sorted_by_score, sorts)):
        raise RunsWhole("it is sorted by a field")
    query, absorbed = query_in_url(params)
    if query is None:
        if "query" not in body or not params.keys().isdisjoint(_QUERY_STRING_OPTIONS):
            raise RunsWhole("it has no query")
        query = body["query"]
    for key in ("from", "size", "track_total_hits"):
        if key in params and key in body:  # what the URL overrides, the cluster must still get to refuse
            _total_wanted(body[key]) if key == "track_total_hits" else _number(body[key], key)
    facets = [body[key] for key in ("aggs", "aggregations") if key in body]
    if len(facets) > 1 or not all(isinstance(one, Mapping) for one in facets):
        raise RunsWhole("its aggregations are not understood")
    collapse = body["collapse"] if isinstance(body.get("collapse"), Mapping) else {}
    return Search(
        query=query,
        post_filter=body.get("post_filter"),
        aggregations=facets[0] if facets else None,
        start=_number(params.get("from", body.get("from", 0)), "from"),
        size=size,
        counted_to=_total_wanted(params.get("track_total_hits", body.get("track_total_hits", DEFAULT_COUNT))),
        collapsed_on=collapse.get("field"),
        lists_groups="inner_hits" in collapse,
        is_cursor=any(sorts) or "pit" in body or "search_after" in body,
        is_rescored="rescore" in body,
        cut_by_score="min_score" in body,
        explains=str(params.get("explain", body.get("explain", False))).lower() != "false",
        absorbed=absorbed,
    )


def query_in_url(params: Mapping[str, str]) -> tuple[Query | None, frozenset[str]]:
    """The query that `?q=` stands for, if any, and the parameters that go into it."""
    if "q" not in params:
        return None, frozenset()
    asked = [name for name in params if name in _QUERY_STRING_OPTIONS]
    return {"query_string": {_QUERY_STRING_OPTIONS[name]: params[name] for name in asked}}, frozenset(asked)


def _sort_parameter(params: Mapping[str, str]) -> list[str]:
    return params["sort"].split(",") if "sort" in params else []


def _sorted_by_score(sort: Any) -> bool:
    """Later keys only break ties."""
    return sort == [] or (sort[0] if isinstance(sort, list) else sort) in _BY_SCORE


def _total_wanted(asked: Any) -> int | None:
    text = str(asked).lower() if isinstance(asked, bool) else str(asked)
    if text in ("true", "", str(2**31 - 1)):
        return None
    if text in ("false", "-1"):
        return 0
    if not (limit := _number(text, "track_total_hits")):
        raise RunsWhole("it counts to nought")
    return limit


def _number(asked: Any, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", str(asked)):
        raise RunsWhole(f"its {name} is not understood")
    return int(asked)
