"""The cluster's `filter_path`: what it hides of a reply, and the reply so filtered."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache
from itertools import accumulate
from typing import Any

import msgspec

_Path = tuple[str, ...]
_Rests = frozenset[_Path]  # what is left to match of each path, at some place in the reply
_ITEM_KEYS = [
    ("items", action, key)
    for action in ("index", "create", "update", "delete")
    for key in ("status", "error")
]


def hides_outcomes(filter_path: str) -> bool:
    """Whether a reply so filtered may lack an item's status or error. Shippers' usual filters keep both."""
    included, excluded = _parse(filter_path)
    if any(fnmatchcase("items", path[0]) for path in excluded):
        return True
    return bool(included) and not all(_covers(included, keys) for keys in _ITEM_KEYS)


def filter_reply(content: bytes, filter_path: str) -> bytes:
    included, excluded = _parse(filter_path)
    step, kept = cache(_step), msgspec.Raw(content)
    for paths, keep in ((excluded, False), (included, True)):
        if paths:
            kept = _filtered(kept, paths, keep, step) or msgspec.Raw(b"{}")
    return bytes(kept)


def _paths(filter_path: str) -> _Rests:
    return frozenset(tuple(path.strip().split(".")) for path in filter_path.split(","))


def _parse(filter_path: str) -> tuple[_Rests, _Rests]:
    """The paths to include, and those to exclude."""
    paths = _paths(filter_path) - {("",)}
    negated = {path for path in paths if path[0].startswith("-")}
    return paths - negated, frozenset((path[0][1:], *path[1:]) for path in negated)


def _filtered(
    value: msgspec.Raw, rests: _Rests, keep: bool, step: Callable[[_Rests, str], _Rests]
) -> msgspec.Raw | None:
    """The value with only, or without, what the paths match. What that empties is dropped."""
    if () in rests:
        return value if keep else None
    opening = bytes(memoryview(value)[:1])
    kept: Any
    if not rests or opening not in b"{[":
        return None if keep else value
    if opening == b"[":
        items = msgspec.json.decode(value, type=list[msgspec.Raw])
        kept = [part for item in items if (part := _filtered(item, rests, keep, step))]
    else:
        members = msgspec.json.decode(value, type=dict[str, msgspec.Raw]).items()
        kept = {key: part for key, one in members if (part := _filtered(one, step(rests, key), keep, step))}
    return msgspec.Raw(msgspec.json.encode(kept)) if kept else None


def _covers(rests: _Rests, keys: _Path) -> bool:
    return any(() in inside for inside in accumulate(keys, _step, initial=rests))


def _step(rests: _Rests, key: str) -> _Rests:
    """The rests inside the member `key`. As in Elasticsearch, `**` is any number of keys, none too."""
    inside = set()
    for rest in filter(None, rests):
        while rest[0] == "**" and len(rest) > 1:
            inside.add(rest)
            rest = rest[1:]
        if fnmatchcase(key, rest[0]):
            inside.add(rest[1:])
    return frozenset(inside)
