"""The routing matrix: for each keyword, how much each cell of the index stands out in its best matches.

A cell is a run of ordinals inside one class. A keyword's vector is sparse, and holds logarithms.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import zeros
from classmark.engine.compiled import kernel
from classmark.engine.distance import Vector
from classmark.engine.text.keyword_table import KeywordTable, find

TITLE_SALT = np.uint64(0x9E3779B97F4A7C15)  # makes a word's keyword for titles alone
LIFT_STEP = 1 / 16
FEATURES = 13  # a table of format 1 has weights for the first nine
_FEW, _RARE = 3, 50  # documents
_DECISIVE = 0.4  # of a query's rarity
F = np.float32


class Cells(NamedTuple):
    """Cell i has the ordinals from `edges[i]` up to `edges[i + 1]`.

    The first and last classes have a cell. Another that had no documents may lie in the cell before it.
    """

    edges: NDArray[np.int64]
    ranks: NDArray[np.int32]  # of its class
    shares: Vector  # of the documents counted


class RoutingMatrix(NamedTuple):
    """Keyword k is in `frequencies[k]` documents, and has `lifts[starts[k]:starts[k + 1]]` in `places`.

    One that the index's analyzer drops is in none.
    """

    table: KeywordTable
    starts: NDArray[np.int64]
    places: NDArray[np.uint16]  # wider where cells are more
    lifts: NDArray[np.uint8]
    frequencies: NDArray[np.int32]


class Reading(NamedTuple):
    features: NDArray[np.float32]  # (FEATURES, cells), which calibrated weights turn into a posterior
    needed: NDArray[np.bool_]  # cells where a rare keyword can decide the ranking alone
    known: NDArray[np.bool_]  # for each word
    matches: int  # no more counted documents than this hold any of the words
    commonest: float  # the share of them that holds the commonest word


def read_query(
    matrix: RoutingMatrix, cells: Cells, documents: int, words: NDArray[np.uint64], is_capped: bool
) -> Reading:
    """If `is_capped`, the best cell counts as no better than the next.

    A title or a text of the index's own would otherwise lead to its document's cell and to few others.
    """
    # Plain tuples, because numba takes far longer to recognise named ones.
    return Reading(*_read(*matrix, cells.shares, documents, words, is_capped))


@kernel
def _read(
    table: KeywordTable,
    starts: NDArray[np.int64],
    places: NDArray[np.uint16],
    lifts: NDArray[np.uint8],
    frequencies: NDArray[np.int32],
    shares: Vector,
    documents: int,
    words: NDArray[np.uint64],
    is_capped: bool,
) -> tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.bool_], int, float]:
    rows = np.array([find(table, word) for word in words], np.int64)
    title_rows = np.array([find(table, word ^ TITLE_SALT) for word in words], np.int64)
    known = np.array([row for row in rows if row >= 0 and frequencies[row]], np.int64)
    rarities = np.log1p(documents / (frequencies[known] + 0.5))
    rarity = max(rarities.sum(), 1.0)

    features = np.empty((FEATURES, len(shares)), np.float32)
    in_texts, repeats = _distinct(known)
    in_titles, as_often = _distinct(title_rows[title_rows >= 0])
    # The rare words that a long query repeats are its subject, which its best hits repeat too.
    stress = repeats**1.5 * np.log1p(documents / (frequencies[in_texts] + 0.5))
    for first, keywords, weights in (0, in_texts, repeats), (4, in_titles, as_often), (9, in_texts, stress):
        sums = _add_vectors(starts, places, lifts, keywords, weights, len(shares), is_capped)
        _describe(sums, shares, rarity, features[first : first + 4])
    for cell in range(len(shares)):
        features[8, cell] = np.log(shares[cell] + F(1e-7))

    needed = zeros(len(shares), np.bool_)
    for number, row in enumerate(known):
        if frequencies[row] <= (_RARE if rarities[number] >= _DECISIVE * rarity else _FEW):
            needed[places[starts[row] : starts[row + 1]]] = True
    commonest = frequencies[known].max() / documents if len(known) else 0.0
    return features, needed, rows >= 0, frequencies[known].sum(), commonest


@kernel
def _distinct(rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each keyword once, and how often it was there."""
    rows, repeats, count = np.sort(rows), zeros(len(rows), np.float64), 0
    for row in rows:
        count += count == 0 or rows[count - 1] != row
        rows[count - 1] = row
        repeats[count - 1] += 1
    return rows[:count], repeats[:count]


@kernel
def _add_vectors(
    starts: NDArray[np.int64],
    places: NDArray[np.uint16],
    lifts: NDArray[np.uint8],
    rows: NDArray[np.int64],
    weights: NDArray[np.float64],
    cells: int,
    is_capped: bool,
) -> Vector:
    sums = zeros(cells, np.float32)
    for number, row in enumerate(rows):
        weight = F(weights[number] * LIFT_STEP)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            sums[places[entry]] += weight * F(lifts[entry])
    if is_capped:
        best = sums.argmax()
        sums[best] = 0
        sums[best] = sums.max()
    return sums


@kernel
def _describe(sums: Vector, shares: Vector, rarity: float, features: NDArray[np.float32]) -> None:
    """The sums on several scales, since no one temperature suits both sharp and vague queries."""
    above = sums - (sums * shares).sum()
    spread = F(np.sqrt((above * above * shares).sum()) + 1e-3)
    length, best = F(rarity**0.75), F(above.max() + 1e-3)
    for cell in range(len(sums)):
        deviation = above[cell] / spread
        features[0, cell] = above[cell] / length
        features[1, cell] = above[cell] / best
        features[2, cell] = deviation
        features[3, cell] = deviation * min(abs(deviation), F(8))
