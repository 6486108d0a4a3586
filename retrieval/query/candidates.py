"""Cheaper forms of a query, for finding candidates and for counting. They match nothing that it does not."""

from dataclasses import dataclass
from typing import Any

from classmark.retrieval.query.query_types import listed
from classmark.retrieval.query.syntax import Query

_ANY_WORD = ("best_fields", "most_fields", "cross_fields")
_THRESHOLDS = ("minimum_should_match", "cutoff_frequency")


def for_counting(query: Query) -> Query:
    """The same matches, with other scores. The cluster counts one flat list of terms twice as quickly."""
    ((kind, options),) = query.items()
    if kind == "multi_match" and options.get("type", "best_fields") == "best_fields":
        return {
            kind: {key: it for key, it in options.items() if key != "tie_breaker"} | {"type": "most_fields"}
        }
    if kind == "function_score" and "query" in options and "min_score" not in options:
        return {kind: options | {"query": for_counting(options["query"])}}
    if kind == "bool":
        scoring = options.keys() & {"must", "should"}
        return {kind: options | {occur: list(map(for_counting, listed(options[occur]))) for occur in scoring}}
    return query


@dataclass(frozen=True)
class Reduction:
    """Puts `keywords` in place of a query's `text`, and drops the bonuses that the text can earn."""

    text: str
    keywords: str
    idle_field: str | None = None
    """Is not searched where others are."""

    def of(self, query: Query) -> Query | None:
        """None unless any one word of the text is enough for a match. The query must be well formed."""
        ((kind, options),) = query.items()
        if kind == "match":
            ((name, asked),) = options.items()
            words = self._words(asked if isinstance(asked, dict) else {"query": asked})
            return words and {kind: {name: words}}
        if kind in ("multi_match", "combined_fields"):
            words = self._words(options)
            if words and (
                fields := [one for one in listed(words.get("fields", [])) if one != self.idle_field]
            ):
                words["fields"] = fields
            return words and {kind: words}
        if kind == "dis_max":
            reduced = self._each(options["queries"])
            return {kind: options | {"queries": reduced}} if reduced else None
        if kind == "function_score" and "query" in options and "min_score" not in options:
            inner = self.of(options["query"])
            return inner and {kind: options | {"query": inner}}
        return self._bool(options) if kind == "bool" else None

    def _words(self, options: Query) -> Query | None:
        takes_any = str(options.get("operator", "or")).lower() == "or" and options.keys().isdisjoint(
            _THRESHOLDS
        )
        is_reducible = takes_any and options.get("type", "best_fields") in _ANY_WORD
        return options | {"query": self.keywords} if is_reducible and options["query"] == self.text else None

    def _bool(self, options: Query) -> Query | None:
        if str(options.get("minimum_should_match", 1)) not in ("0", "1"):
            return None
        must, should = listed(options.get("must", [])), self._each(options.get("should", []))
        reduced = [self.of(clause) for clause in must]
        if not should and (not any(reduced) or "minimum_should_match" in options):
            return None
        required = [cheaper or clause for cheaper, clause in zip(reduced, must, strict=True)]
        return {"bool": options | {"must": required, "should": should}}

    def _each(self, clauses: Any) -> list[Query]:
        return [reduced for clause in listed(clauses) if (reduced := self.of(clause))]
