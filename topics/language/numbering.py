"""Numbers texts in the order in which they are first met.

A dict would do, but each look-up in one follows three pointers, and in a large rule file each of those misses
the processor's cache. Here a text is known by its hash, as words are, and a batch is fetched at once.
"""

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import inline, kernel
from classmark.engine.intrinsics import prefetch, text_at
from classmark.engine.text.tokens import character_at, mix

U = np.uint64


class Numbering:
    def __init__(self) -> None:
        self.count = 0  # also the highest number, as they start from 1
        self._table = np.zeros(2, U)  # a hash and then its number, which is 0 in a free slot

    def numbers(self, texts: list[str]) -> NDArray[np.intp]:
        while len(self._table) < 4 * (self.count + len(texts)):  # so half of the slots stay free
            self._table, old = np.zeros(2 * len(self._table), U), self._table
            _move(old, self._table)
        batch, found = tuple(texts), np.empty(len(texts), np.intp)
        self.count = _number(id(batch), found, self._table, self.count)
        return found


@inline
def _home(table: NDArray[U], hashed: U) -> U:
    return hashed & U(len(table) - 2)


@inline
def _slot(table: NDArray[U], hashed: U) -> U:
    """Where this hash is, or belongs."""
    slot = _home(table, hashed)
    while table[slot + U(1)] and table[slot] != hashed:
        slot = _home(table, slot + U(2))
    return slot


@kernel
def _number(batch: int, found: NDArray[np.intp], table: NDArray[U], count: int) -> int:
    for index in range(len(found)):
        text = text_at(batch, index)
        hashed = U(text[1])
        for position in range(text[1]):
            hashed = mix(hashed, U(character_at(text, position)) << U(32))
        found[index] = hashed
        prefetch(table, _home(table, hashed))
    for index in range(len(found)):
        hashed = U(found[index])
        slot = _slot(table, hashed)
        if not table[slot + U(1)]:
            count += 1
            table[slot], table[slot + U(1)] = hashed, count
        found[index] = table[slot + U(1)]
    return count


@kernel
def _move(old: NDArray[U], table: NDArray[U]) -> None:
    for place in range(0, len(old), 2):
        if old[place + 1]:
            slot = _slot(table, old[place])
            table[slot], table[slot + U(1)] = old[place], old[place + 1]
