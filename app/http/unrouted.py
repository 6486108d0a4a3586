"""Remembers which searches have just run whole, so that the likes of them pass on without being parsed.

Parsing a search doubles the time that a gateway adds, and most searches are too quick to gain from routing.
"""

import re
from collections.abc import Hashable
from typing import NamedTuple

import msgspec

from classmark.engine.errors import ClassmarkError
from classmark.http.messages import Call
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.indices import Index
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Inquiry, length_of

_TEXT = re.compile(rb'"query" ?: ?("(?:[^"\\]++|\\.)*+")')
_LARGEST = 16_384  # bytes
_MOST = 1000


class Likeness(NamedTuple):
    key: Hashable
    """The same for requests that differ only in their words, and not in the length that they count as."""
    text: str


def likeness_of(call: Call) -> Likeness | None:
    """None where the words might be more than words, as in a query string."""
    if len(call.body) > _LARGEST or "content-encoding" in call.headers or b"query_string" in call.body:
        return None
    parts = _TEXT.split(call.body)
    if len(texts := set(parts[1::2])) != 1:
        return None
    try:
        text = msgspec.json.decode(texts.pop(), type=str)
    except ValueError:
        return None
    return Likeness((call.path, call.query, length_of(text), *parts[::2]), text)


class Unrouted:
    """An entry lasts as long as the look-up of its indices does, which is a second. Safe for threads."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[str, tuple[Index, ...]]] = {}

    def holds(self, likeness: Likeness | None, catalog: Catalog) -> bool:
        known = likeness and self._known.get(likeness.key)
        try:
            return bool(known and catalog.indices(known[0]) is known[1])
        except ClassmarkError:
            return False

    def add(self, likeness: Likeness | None, inquiry: Inquiry) -> None:
        try:
            if likeness is None or likeness.text != inquiry.query.text:
                return
        except RunsWhole:
            return
        if len(self._known) >= _MOST:
            self._known.clear()
        self._known[likeness.key] = inquiry.expression, inquiry.indices
