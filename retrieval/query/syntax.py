"""The two query-string languages, restated as `bool` queries so that one reader finds all evidence.

The restatement is only read, never sent in place of the user's query. It has to tell words from negated
words and from conditions such as `year:2019`; how the cluster would score it does not matter.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from classmark.retrieval.route import RunsWhole

Query = dict[str, Any]
MAX_NESTING = 20
LONGEST_QUERY = 50_000  # characters

_PHRASE = r'"(?:[^"\\]|\\.)*+"'
_WORD = r'(?:[^\s()\[\]{}"^:/!~\\]|\\.)++'
_APART = r'(?![^\s()\[{"!])'
QUERY_STRING = re.compile(
    rf"(?P<space>\s+)|(?P<both>AND|&&){_APART}|(?P<either>OR|\|\|){_APART}"
    rf"|(?P<negate>NOT{_APART}|[-!](?=\S))|(?P<require>\+(?=\S))|[-+!]|\^[\d.]+"
    rf"|(?P<open>\()|(?P<close>\))|(?P<field>{_WORD})\s*+:"
    rf"|(?P<term>(?:{_PHRASE}|/(?:[^/\\]|\\.)*+/|[\[{{][^\]}}]*+[\]}}]|{_WORD})(?:~[\d.]*)?)|(?P<stray>.)",
    re.DOTALL,
)
"""The tokens of Lucene's query language."""
_SIMPLE = re.compile(
    r"\s+|(?P<both>\+)|(?P<either>\|)|(?P<negate>-(?=\S))|(?P<open>\()|(?P<close>\))"
    rf"|(?P<term>{_PHRASE}(?:~\d*)?|(?:[^\s()+|\"\\]|\\.)++)|.",
    re.DOTALL,
)
_EXPANDS = {
    "query_string": re.compile(r"(?<!\\)[*~]|(?<!\\)\?(?!$)|^[<>/\[{]"),
    "simple_query_string": re.compile(r"(?<!\\)(\*$|~\d*$)"),
}


@dataclass
class _Clause:
    query: Query
    occur: str


@dataclass
class _Group:
    """The clauses between a pair of brackets, and the operators waiting for the next one."""

    fields: list[str]
    default: str
    clauses: list[_Clause] = field(default_factory=list)
    joined: str | None = None
    marked: str | None = None
    named: list[str] | None = None

    def join(self, occur: str) -> None:
        self.joined = occur
        if self.clauses and self.clauses[-1].occur == self.default:
            self.clauses[-1].occur = occur

    def add(self, query: Query) -> None:
        self.clauses.append(_Clause(query, self.marked or self.joined or self.default))
        self.joined = self.marked = self.named = None

    def query(self) -> Query:
        occurs: dict[str, list[Query]] = {}
        for clause in self.clauses:
            occurs.setdefault(clause.occur, []).append(clause.query)
        return {"bool": occurs}


def restate(kind: str, options: Mapping[str, Any]) -> Query:
    """A `query_string` or `simple_query_string` query as a `bool` of words and opaque conditions."""
    if len(options["query"]) > LONGEST_QUERY:
        raise RunsWhole("its query string is very long")
    default = "must" if str(options.get("default_operator")).lower() == "and" else "should"
    groups = [_Group(options.get("fields") or [options.get("default_field", "*")], default)]
    for token, text in _tokens(kind, options["query"]):
        group = groups[-1]
        fields = group.named or group.fields
        if token in ("both", "either"):
            group.join("must" if token == "both" else "should")
        elif token in ("negate", "require"):
            group.marked = "must" if token == "require" else "must_not"
        elif token == "field":
            group.named = [text.replace("\\", "")]
        elif token == "open" and len(groups) < MAX_NESTING:
            groups.append(_Group(fields, default))
        elif token == "close" and len(groups) > 1:
            groups[-2].add(group.query())
            groups.pop()
        elif token == "term":
            group.add(_leaf(kind, text, fields))
        else:
            raise RunsWhole("its query string is not understood")
    if len(groups) > 1:
        raise RunsWhole("its query string leaves a bracket open")
    return groups[0].query()


def _tokens(kind: str, text: str) -> Iterator[tuple[str, str]]:
    for found in (QUERY_STRING if kind == "query_string" else _SIMPLE).finditer(text):
        if (token := found.lastgroup) and token != "space":
            yield token, found[token]


def _leaf(kind: str, text: str, fields: list[str]) -> Query:
    if fields == ["_exists_"]:
        return {"exists": {"field": text}}
    if text.startswith('"'):
        text = text[1 : text.rindex('"')]
    elif _EXPANDS[kind].search(text):
        return {"constant_score": {"filter": {kind: {"query": text, "fields": fields, "lenient": True}}}}
    words = {"query": text.replace("\\", " "), "fields": fields, "lenient": True}
    return {"multi_match": words | {"type": "phrase"}}
