"""What a query says about where its answers lie: its words, its filters, and what else it rewards."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from classmark.retrieval.query.syntax import MAX_NESTING, Query, restate
from classmark.retrieval.route import RunsWhole

_CONDITIONS = frozenset(
    [
        "term",
        "terms",
        "terms_set",
        "ids",
        "range",
        "exists",
        "prefix",
        "wildcard",
        "regexp",
        "fuzzy",
        "constant_score",
        "nested",
        "geo_distance",
        "geo_bounding_box",
        "geo_polygon",
        "geo_shape",
    ]
)
_VECTORS = frozenset(
    {"knn", "neural", "neural_sparse", "sparse_vector", "text_expansion", "semantic", "hybrid"}
)


@dataclass
class QueryEvidence:
    texts: dict[str, None] = field(default_factory=dict)
    """Each once and in order, since the same words are often asked of several fields."""
    fields: dict[str, float] = field(default_factory=dict)
    """The fields in which those texts are looked for, with their boosts."""
    filters: list[Query] = field(default_factory=list)
    """Conditions that every answer meets."""
    rewards: list[Query] = field(default_factory=list)
    """Conditions that can lift a document of any class."""
    fuzzy: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    def favours(self, title: str | None, texts: Sequence[str]) -> bool:
        """Whether the title counts for more than the text."""
        boosts = [
            max((boost for name, boost in self.fields.items() if _covers(name, path)), default=0.0)
            for path in (title or "", *texts)
        ]
        return title is not None and boosts[0] > max(boosts[1:], default=0.0)


def read_evidence(query: Any, text_fields: Sequence[str]) -> QueryEvidence:
    """Raises `RunsWhole` unless the query ranks by the relevance of words in the classified fields."""
    reader = _ClauseReader(text_fields)
    try:
        reader.read(query, required=True, depth=0)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise RunsWhole("its query is malformed") from None
    if not reader.found.texts:
        raise RunsWhole("it is not ranked by words in the classified fields")
    return reader.found


class _ClauseReader:
    def __init__(self, text_fields: Sequence[str]) -> None:
        self.text_fields = text_fields
        self.found = QueryEvidence()

    def read(self, query: Query, required: bool, depth: int) -> None:
        """Take in a scoring clause. It is `required` if every answer has to match it."""
        if depth > MAX_NESTING:
            raise RunsWhole("its query is nested too deeply")
        ((kind, options),) = query.items()
        if kind == "bool":
            self._bool(options, required, depth + 1)
        elif kind == "dis_max":
            for clause in listed(options["queries"]):
                self.read(clause, required and len(listed(options["queries"])) == 1, depth + 1)
        elif kind == "function_score":
            self._function_score(options, required, depth + 1)
        elif kind in ("query_string", "simple_query_string"):
            self.read(restate(kind, options), required, depth + 1)
        elif kind in ("match", "match_phrase"):
            ((name, asked),) = options.items()
            self._words(query, asked if isinstance(asked, dict) else {"query": asked}, [name], required)
        elif kind in ("multi_match", "combined_fields") and "prefix" not in options.get("type", ""):
            self._words(query, options, listed(options.get("fields") or "*"), required)
        elif kind == "more_like_this":
            self._words(query, {"query": _liked(options)}, listed(options.get("fields") or "*"), required)
        elif kind in _CONDITIONS:
            self._condition(query, required)
        elif kind not in ("match_all", "rank_feature", "distance_feature"):
            raise RunsWhole(f"{kind} queries are not routed")

    def _bool(self, options: Query, required: bool, depth: int) -> None:
        must, should = listed(options.get("must", [])), listed(options.get("should", []))
        filters = listed(options.get("filter", []))
        alone = len(should) == 1 and not must and not filters
        if negated := listed(options.get("must_not", [])):
            filters = [*filters, {"bool": {"must_not": negated}}]
        for clause in must:
            self.read(clause, required, depth)
        for clause in should:
            self.read(clause, required and alone, depth)
        if filters and not required:
            raise RunsWhole("a filter applies to only a part of its query")
        for clause in filters:
            self._condition(clause, required)

    def _function_score(self, options: Query, required: bool, depth: int) -> None:
        functions = [options, *options.get("functions", [])]
        if options.get("boost_mode") == "replace" or any(
            "random_score" in function or "script_score" in function for function in functions
        ):
            raise RunsWhole("a function, not relevance, ranks it")
        self.read(options.get("query", {"match_all": {}}), required, depth)
        for function in functions:
            if "filter" in function:
                self._condition(function["filter"], required=False)

    def _words(self, query: Query, options: Query, fields: list[str], required: bool) -> None:
        names = {name: float(boost or 1) for name, _, boost in (named.partition("^") for named in fields)}
        if not any(_covers(name, text_field) for name in names for text_field in self.text_fields):
            self._condition(query, required)
            return
        self.found.texts[str(options["query"])] = None
        for name, boost in names.items():
            boosted = boost * float(options.get("boost", 1))
            self.found.fields[name] = max(boosted, self.found.fields.get(name, 0.0))
        self.found.fuzzy |= options.get("fuzziness", 0) not in (0, "0")

    def _condition(self, query: Query, required: bool) -> None:
        if _holds_vectors(query):
            raise RunsWhole("it is a vector search")
        (self.found.filters if required else self.found.rewards).append(query)


def listed(clauses: Any) -> list[Any]:
    return clauses if isinstance(clauses, list) else [clauses]


@lru_cache(maxsize=256)
def _covers(pattern: str, text_field: str) -> bool:
    """Whether a searched field is this classified field, one of its sub-fields, or a pattern for either."""
    return pattern.startswith(text_field + ".") or fnmatchcase(text_field, pattern.removesuffix(".*"))


def _liked(options: Query) -> str:
    texts = []
    for like in listed(options["like"]):
        if isinstance(like, dict) and "doc" not in like:
            raise RunsWhole("it names the documents it likes, and does not give their text")
        texts += [like] if isinstance(like, str) else [v for v in like["doc"].values() if isinstance(v, str)]
    return "\n".join(texts)


def _holds_vectors(query: Any) -> bool:
    waiting = [query]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict):
            if not _VECTORS.isdisjoint(part):
                return True
            waiting += part.values()
        elif isinstance(part, list):
            waiting += part
    return False
