"""A search's shape: the request with its text and filter values blanked, less what cannot matter."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from classmark.mappings.binding.definition import EVERY_FIELD
from classmark.retrieval.query.query_types import QueryEvidence
from classmark.retrieval.query.requests import Search

BLANK = "?"
LARGE_PAGE = 100
_RANKING_KEYS = ("post_filter", "collapse", "indices_boost")
_OCCURRENCES = ("must", "should", "filter", "must_not")
# Any other value may be a caller's own, and is blanked.
_OPTIONS = frozenset({
    "field", "fields", "default_field", "path", "type", "operator", "default_operator", "flags", "analyzer",
    "quote_analyzer", "quote_field_suffix", "fuzziness", "prefix_length", "max_expansions", "slop",
    "phrase_slop", "minimum_should_match", "auto_generate_synonyms_phrase_query", "tie_breaker", "boost",
    "weight", "factor", "modifier", "score_mode", "boost_mode", "max_boost", "scale", "offset", "decay",
    "pivot", "exponent", "scaling_factor", "min_term_freq", "min_doc_freq", "max_query_terms", "size",
    "calendar_interval", "fixed_interval", "indices_boost",
})  # fmt: skip
_KEYED_BY_FIELD = frozenset(
    {"match", "match_phrase", "term", "terms", "prefix", "wildcard", "regexp", "fuzzy"}
)
_IDLE = ("lenient", "zero_terms_query")
_READ_DEFAULTS = ("query_string", "simple_query_string", "multi_match", "combined_fields", "more_like_this")
# An outline is made of these alone, so that it can hold nothing that a caller wrote.
_LANDMARKS = (
    *("match", *_READ_DEFAULTS, "match_phrase", "dis_max", "function_score", "rank_feature", "nested"),
    *("should", "filter", "must_not", "fuzziness", "operator", "minimum_should_match", *_RANKING_KEYS),
)
_NAMES = re.compile(r'"([^"\\.^]*)[^"]*"')


@dataclass(frozen=True)
class Shape:
    ranking: bytes
    """All that decides which hits come first."""
    is_large: bool
    """It asks for a page of over `LARGE_PAGE` hits."""
    counts: tuple[Any, ...]
    """The facets and the exact total that it asks for, if any."""
    length: str

    @cached_property
    def id(self) -> str:
        encoded = msgspec.json.encode([self.ranking, self.is_large, self.counts, self.length], order="sorted")
        return hashlib.blake2b(encoded, digest_size=6).hexdigest()

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """Names among which are the top-level fields that it reads. A caller may have written them."""
        names = set(_NAMES.findall(self.ranking.decode()))
        names_none = "fields" not in names and not names.isdisjoint(_READ_DEFAULTS)
        reads_all = names_none or any(EVERY_FIELD in name for name in names)
        return (EVERY_FIELD,) if reads_all else tuple(sorted(names))

    def outline(self, attached: Sequence[str]) -> str:
        """Such as "multi_match, collapse, facets in title, text"."""
        parts = [name for name in _LANDMARKS if f'"{name}":'.encode() in self.ranking]
        parts += ["phrase"] * (b'"type":"phrase"' in self.ranking) + ["boosts"] * (b"^" in self.ranking)
        parts += ["large page"] * self.is_large + [name for name, _ in self.counts]
        read = [path for path in attached if re.search(f'"{re.escape(path)}["^.]', self.ranking.decode())]
        return ", ".join(parts) + (f" in {', '.join(read)}" if read else "")

    def is_plain(self, attached: Sequence[str]) -> bool:
        """Whether it ranks by a bare `match` or `multi_match` on the attached fields."""
        query, *rest = msgspec.json.decode(self.ranking)
        ((kind, options),) = query.items()
        if kind == "multi_match" and options.keys() == {"query", "fields"}:
            return not any(rest) and set(options["fields"]) <= set(attached)
        return not any(rest) and any(query == {"match": {path: {"query": BLANK}}} for path in attached)


def shape_of(
    search: Search, evidence: QueryEvidence, body: Mapping[str, Any], params: Mapping[str, str], length: str
) -> Shape:
    others = {key: body[key] for key in (*_RANKING_KEYS, "min_score") if key in body}
    is_dfs = params.get("search_type") == "dfs_query_then_fetch"
    # A query string's conditions are in its text.
    conditions = [
        name for name, some in (("filters", evidence.filters), ("rewards", evidence.rewards)) if some
    ]
    ranking = [_blanked(search.query), _blanked(others), is_dfs, conditions]
    counts = ("facets", _blanked(search.aggregations or {})), ("exact total", search.counted_to is None)
    asked = tuple(one for one in counts if one[1])
    return Shape(msgspec.json.encode(ranking, order="sorted"), search.size > LARGE_PAGE, asked, length)


def _blanked(value: Any, key: str = "") -> Any:
    if key in _OCCURRENCES and isinstance(value, dict):
        value = [value]
    if key in _OPTIONS and (key == "indices_boost" or not isinstance(value, dict)):
        return sorted(value, key=str) if isinstance(value, list) else value
    if isinstance(value, list):  # three values of one filter make the same shape as two, in whatever order
        distinct = {msgspec.json.encode(_blanked(one), order="sorted") for one in value}
        return [msgspec.Raw(one) for one in sorted(distinct)]
    if not isinstance(value, dict) or key in ("params", "like", "unlike"):
        return BLANK
    if key in _KEYED_BY_FIELD and "field" not in value:  # with "field", it is an aggregation
        own = "query" if key.startswith("match") else "value"
        spelt = {name: one if isinstance(one, dict) else {own: BLANK} for name, one in value.items()}
        return {name: value[name] if name == "boost" else _blanked(one) for name, one in spelt.items()}
    blanked = {
        name: _blanked(one, name)
        for name, one in value.items()
        if name not in _IDLE and (name, one) != ("type", "best_fields")
    }
    words = blanked.get("multi_match")
    if isinstance(words, dict) and words.keys() == {"query", "fields"} and _is_one_name(words["fields"]):
        return {"match": {words["fields"][0]: {"query": BLANK}}}
    return blanked


def _is_one_name(fields: Any) -> bool:
    return isinstance(fields, list) and len(fields) == 1 and set(fields[0]).isdisjoint("*^")
