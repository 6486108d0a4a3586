"""The keyword table: from a keyword's hash to its row, in one cache line.

A table is a plain array, so that it is saved, mapped and passed to kernels as it is. Buckets have four
slots; a slot holds 40 bits of the hash above the row plus one, and zero when empty.
"""

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, zeros
from classmark.engine.compiled import allocating, inline, kernel, whole
from classmark.engine.errors import ClassmarkError
from classmark.engine.intrinsics import match_four

KeywordTable = NDArray[np.uint64]

MOST_KEYWORDS = (1 << 24) - 2
U = np.uint64
_ROW_BITS = U(24)


@inline
def bucket_of(table: KeywordTable, key: np.uint64) -> np.uint64:
    return ((key >> U(32)) * U(len(table) >> 2)) >> U(32) << U(2)


@inline
def find(table: KeywordTable, key: np.uint64) -> int:
    """The row of `key`, or -1."""
    return find_from(table, bucket_of(table, key), key)


@inline
def find_from(table: KeywordTable, bucket: np.uint64, key: np.uint64) -> int:
    """Nearly always one pass, with no branch that is hard to predict."""
    while True:
        found = match_four(table, bucket, key, _ROW_BITS)
        # One test, where two would be two branches: the key is here, or the last slot is empty.
        if found + (table[bucket + U(3)] == U(0)):
            return whole(found - 1)
        bucket = bucket + U(4) if bucket + U(4) < U(len(table)) else U(0)


@inline
def insert(table: KeywordTable, key: np.uint64, row: int) -> None:
    """Add a key that is not there, to a table with room for it."""
    slot = bucket_of(table, key)
    while table[slot] != U(0):
        slot = slot + U(1) if slot + U(1) < U(len(table)) else U(0)
    table[slot] = (key << _ROW_BITS) | U(row + 1)


@allocating
def filled_table(keys: NDArray[np.uint64], room: int) -> KeywordTable:
    """`build_table` for kernels, with `room` for that many keys in all."""
    table = zeros(4 * (room * 2 // 3 + 2), np.uint64)
    for row in range(len(keys)):
        insert(table, keys[row], row)
    return table


def build_table(keys: NDArray[np.uint64]) -> KeywordTable:
    """A table in which distinct `keys[row]` finds `row`. Keys that come first are found quickest."""
    if len(keys) > MOST_KEYWORDS:
        raise ClassmarkError(f"{len(keys):,} keywords are over the limit of {MOST_KEYWORDS:,}. Use fewer.")
    return filled_table(keys, len(keys))


@kernel
def find_rows(table: KeywordTable, keys: NDArray[np.uint64]) -> NDArray[np.int32]:
    rows = empty(len(keys), np.int32)
    for index in range(len(keys)):
        rows[index] = find(table, keys[index])
    return rows


def check_table(table: KeywordTable, rows: int) -> None:
    """Raise ValueError unless every search of a stored table ends, and ends under `rows`."""
    if table.dtype != np.uint64 or table.ndim != 1 or len(table) % 4 or table[3::4].all():
        raise ValueError("the keyword table has the wrong shape")
    if (table & U(MOST_KEYWORDS + 1)).max() > rows:
        raise ValueError("the keyword table points past its rows")
