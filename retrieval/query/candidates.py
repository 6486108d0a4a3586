"""A cheaper query that finds the candidates for a query's best hits, and matches nothing that it does not."""

from typing import Any

from classmark.retrieval.query.query_types import listed
from classmark.retrieval.query.syntax import Query

_ANY_WORD = ("best_fields", "most_fields", "cross_fields")


def with_keywords(query: Query, text: str, keywords: str) -> Query | None:
    """The query with `keywords` in place of its `text`, and without the bonuses that the text can earn.

    None unless any one word of the text is enough for a match. The query must have been read without fault.
    """
    ((kind, options),) = query.items()
    if kind == "match":
        ((name, asked),) = options.items()
        words = _words(asked if isinstance(asked, dict) else {"query": asked}, text, keywords)
        return words and {kind: {name: words}}
    if kind in ("multi_match", "combined_fields"):
        words = _words(options, text, keywords)
        return words and {kind: words}
    if kind == "dis_max":
        reduced = _each(options["queries"], text, keywords)
        return {kind: options | {"queries": reduced}} if reduced else None
    if kind == "function_score" and "query" in options and "min_score" not in options:
        inner = with_keywords(options["query"], text, keywords)
        return inner and {kind: options | {"query": inner}}
    return _bool(options, text, keywords) if kind == "bool" else None


def _words(options: Query, text: str, keywords: str) -> Query | None:
    takes_any = str(options.get("operator", "or")).lower() == "or" and "minimum_should_match" not in options
    is_plain = options.get("type", "best_fields") in _ANY_WORD and "cutoff_frequency" not in options
    return options | {"query": keywords} if takes_any and is_plain and options["query"] == text else None


def _bool(options: Query, text: str, keywords: str) -> Query | None:
    if str(options.get("minimum_should_match", 1)) not in ("0", "1"):
        return None
    must, should = listed(options.get("must", [])), _each(options.get("should", []), text, keywords)
    reduced = [with_keywords(clause, text, keywords) or clause for clause in must]
    if not should and (reduced == must or "minimum_should_match" in options):
        return None
    return {"bool": options | {"must": reduced, "should": should}}


def _each(clauses: Any, text: str, keywords: str) -> list[Query]:
    return [reduced for clause in listed(clauses) if (reduced := with_keywords(clause, text, keywords))]
