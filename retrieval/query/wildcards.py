"""Naming the fields that a wildcard would reach if ours were not there, in a list or a query string. Pure.

Its terms without a field go to the query's `fields`. So a wildcard before a colon is dropped and its cover
put there, unless other terms need that place: then each term is spelt out for each field.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from string import ascii_letters, ascii_lowercase, digits
from typing import Any, NamedTuple, Self

from classmark.mappings.document.layout import FIELD, PROPERTIES, QUIET_FIELD
from classmark.retrieval.query.syntax import QUERY_STRING

EVERY = "*"
_OUR_PREFIXES = (f"{FIELD}.", f"{QUIET_FIELD}.")
_METADATA = ("_id", "_index", "_routing")
_NO_FIELD = f"{QUIET_FIELD}.none"  # an empty list would mean the default fields
# How the name of a field that was mapped a moment ago is likely to start.
_LIKELY_STARTS = (*ascii_letters, *digits, "@", *(FIELD[0] + letter for letter in ascii_lowercase))

_COMPARISON = re.compile(r"([<>])(=?)([^*?~]+)")
_SPECIAL = re.compile(r"[^\w.]")


def leaves(properties: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each field's path, with the path that holds its values, which for an alias is another."""
    for name, mapped in properties.items():
        if "properties" not in mapped:
            yield prefix + name, mapped["path"] if mapped.get("type") == "alias" else prefix + name
        yield from leaves(mapped.get("properties") or mapped.get("fields") or {}, f"{prefix}{name}.")


_OURS = tuple(path for path, _ in leaves(PROPERTIES))


@lru_cache(maxsize=1024)
def strays(pattern: str) -> bool:
    """Whether a name is a wildcard that reaches our fields without asking for them."""
    return EVERY in pattern and FIELD not in pattern and any(_matches(pattern, path) for path in _OURS)


@dataclass(frozen=True)
class IndexFields:
    paths: frozenset[tuple[str, str]]
    """As `leaves` gives them."""
    defaults: tuple[str, ...] = (EVERY,)
    """Its `index.query.default_field`."""

    def including(self, names: Sequence[str]) -> Self:
        return replace(self, paths=self.paths | {(name, name) for name in names}) if names else self

    def reached(self, pattern: str) -> dict[str, str]:
        """The user's fields that a wildcard reaches. `*` alone passes over those with an underscore first."""
        skipped = (*_OUR_PREFIXES, "_") if pattern == EVERY else _OUR_PREFIXES
        return {
            path: held
            for path, held in sorted({*self.paths, *zip(_METADATA, _METADATA, strict=True)})
            if _matches(pattern, path) and not held.startswith(skipped)
        }

    def cover(self, pattern: str) -> list[str]:
        """Names that reach each of those once and no other field, with room for new ones under `*`."""
        return self._cover_of_every if pattern == EVERY else self.prefixes(pattern)

    def highlightable(self, pattern: str) -> list[str]:
        """A highlighter's `*` does read the user's fields that start with an underscore."""
        own = [path for path, _ in sorted(self.paths) if pattern == EVERY and path.startswith("_")]
        names = [*self.cover(pattern), *(path + EVERY for path in own if not path.startswith(_OUR_PREFIXES))]
        return [name for name in names if name not in _METADATA and not strays(name)]

    def weighted(self, fields: Sequence[str]) -> list[str]:
        """A query's `fields`, with boosts. The cluster multiplies those of a field that it meets twice."""
        if list(fields) == [EVERY]:
            return self.cover(EVERY)
        asked = {name: float(boost or 1) for name, _, boost in (one.partition("^") for one in fields)}
        weights: dict[str, float] = {}
        for pattern, boost in asked.items():
            names = self.cover(pattern) if strays(pattern) else [pattern]
            if strays(pattern) and boost != 1:
                names = [*names, *_doubled(self.reached(pattern)).values()]
            for name in names:
                weights[name] = weights.get(name, 1) * boost
        return [name if weight == 1 else f"{name}^{weight}" for name, weight in weights.items()]

    @cached_property
    def _cover_of_every(self) -> list[str]:
        return self.prefixes(EVERY, _LIKELY_STARTS)

    def prefixes(self, pattern: str, guesses: Sequence[str] = ()) -> list[str]:
        """Whole names only where need be, since a wildcard skips the types that cannot be searched."""
        reached = self.reached(pattern)
        wanted = reached.keys() - _doubled(reached).keys()
        unwanted = {*_OURS, *(path for path, _ in self.paths)} - wanted
        taken = {path[:end] for path in unwanted for end in range(1, len(path) + 1)}
        names = {_shortest(path, taken) for path in wanted}
        names |= {start + EVERY for start in guesses if start not in taken}
        return sorted(names) or [_NO_FIELD]


def _doubled(reached: Mapping[str, str]) -> dict[str, str]:
    """Aliases that one wildcard merges with their fields, and that two would score apart."""
    return {path: held for path, held in reached.items() if path != held and held in reached}


def _shortest(path: str, taken: set[str]) -> str:
    if path.startswith("_"):  # a prefix could reach the cluster's own fields
        return path
    starts = (path[:end] for end in range(1, len(path) + 1))
    return next((start + EVERY for start in starts if start not in taken), path)


def _matches(pattern: str, path: str) -> bool:
    """Only `*` is special to the cluster."""
    return fnmatchcase(path, re.sub(r"[?\[]", r"[\g<0>]", pattern))


class _Token(NamedTuple):
    kind: str | None
    text: str
    scope: str | None
    """The field or wildcard that applies to it, if the text names one."""
    enclosing: str | None
    """The one that would apply if it had none of its own."""


def may_stray(text: str) -> bool:
    return EVERY in text and ":" in text and any(strays(one.scope or "") for one in _terms(_tokens(text)))


def restated(text: str, defaults: Sequence[str], is_one_field: bool, fields: IndexFields) -> dict[str, Any]:
    """The options of the query that must change.

    `is_one_field` says that the cluster takes the defaults as a name, as it does with `default_field`.
    """
    tokens = list(_tokens(text))
    implied = defaults[0] if is_one_field else None
    terms = [one for one in _terms(tokens) if (one.scope or implied, one.text) != (EVERY, EVERY)]
    astray = [one.scope for one in terms if one.scope and strays(one.scope)]
    if any(one.scope is None for one in terms):
        chosen, listed = implied, defaults
    else:
        chosen, listed = next(iter(astray), None), astray[:1]
    moves = any(strays(name.partition("^")[0]) for name in listed)
    if not (moves or astray):
        return {}

    changes: dict[str, Any] = {"fields": fields.weighted(listed)} if moves else {}
    pieces = []
    for place, (kind, piece, scope, enclosing) in enumerate(tokens):
        name = scope or implied
        if kind == "field" and strays(scope or ""):
            piece = ""
        elif kind == "term" and (name, piece) == (EVERY, EVERY):
            piece = "*:*"
        elif kind == "term" and name and strays(name):
            if name != chosen or (enclosing and not strays(enclosing)):
                piece = _spelt_out(piece, name, fields)
                changes["lenient"] = True  # before a colon, only `*` skips the types that cannot be searched
            elif tokens[place - 1].kind == "field":
                piece = f"({_as_range(piece)})"  # or it would join the words next to it
            elif _stands_alone(tokens, place):
                piece = _as_range(piece)
        pieces.append(piece)
    return changes if "".join(pieces) == text else changes | {"query": "".join(pieces)}


def _tokens(text: str) -> Iterator[_Token]:
    groups: list[str | None] = [None]
    named = None
    for found in QUERY_STRING.finditer(text):
        kind = found.lastgroup
        if kind == "field":
            named = re.sub(r"\\(.)", r"\1", found["field"])
        yield _Token(kind, found[0], named or groups[-1], groups[-1])
        if kind == "open":
            groups.append(named or groups[-1])
        elif kind == "close" and len(groups) > 1:
            groups.pop()
        if kind not in ("field", "space"):
            named = None


def _terms(tokens: Iterator[_Token] | list[_Token]) -> Iterator[_Token]:
    return (token for token in tokens if token.kind == "term")


def _stands_alone(tokens: list[_Token], place: int) -> bool:
    """Words in a row are read as one text."""
    return all(
        one.kind != "term" for one in tokens[max(place - 2, 0) : place] + tokens[place + 1 : place + 3]
    )


def _as_range(term: str) -> str:
    """`>5` is a range only after a field's name."""
    if not (found := _COMPARISON.fullmatch(term)):
        return term
    sign, closed, value = found.groups()
    if sign == ">":
        return f"{'[' if closed else '{'}{value} TO *]"
    return f"[* TO {value}{']' if closed else '}'}"


def _spelt_out(term: str, pattern: str, fields: IndexFields) -> str:
    names = [_SPECIAL.sub(r"\\\g<0>", name) for name in fields.prefixes(pattern)]
    return "(" + " OR ".join(f"{name}:{term}" for name in names) + ")"
