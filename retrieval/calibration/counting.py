"""Counts the routing matrix from a stream of classified documents."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from classmark.engine.arrays import zeros
from classmark.engine.compiled import kernel
from classmark.engine.text.keyword_table import build_table, find_rows
from classmark.engine.text.vocabulary import read_vocabulary
from classmark.mappings.document.ordinal import MODEL_SPAN, Ranked, class_span, first_ordinal
from classmark.retrieval.calibration.analysis import Analysis
from classmark.retrieval.cells.matrix import LIFT_STEP, TITLE_SALT, Cells, RoutingMatrix

CHARACTERS_READ = 20_000  # of each document
MOST_KEYWORDS = 2_000_000
CELLS = 1024
_SMALLEST_CELL = 16
_CONTRAST = 8  # how far a keyword's own cells outweigh the background


class Document(NamedTuple):
    id: str
    ordinal: int
    title: str
    text: str


class CellTally(NamedTuple):
    """What some documents of one cell add to each of their keywords."""

    keys: NDArray[np.uint64]
    places: NDArray[np.uint16]
    weights: NDArray[np.int32]
    frequencies: NDArray[np.int32]


class CellCutter:
    """Deals documents, which come in order of ordinal, into cells of about equal size."""

    def __init__(self, model: Ranked, documents: int) -> None:
        self._first, self._span, self._classes = first_ordinal(model), class_span(model), len(model.classes)
        self._size = max(documents // CELLS, _SMALLEST_CELL)
        self._edges, self._ranks, self._sizes = [self._first], [0], [0]
        self._last = self._first

    def cell_of(self, document: Document) -> int:
        if document.ordinal != self._last:
            self._last = document.ordinal
            self._reach((document.ordinal - self._first) // self._span)
            if self._sizes[-1] >= self._size:
                self._open(document.ordinal, self._ranks[-1])
        self._sizes[-1] += 1
        return len(self._sizes) - 1

    def finish(self) -> Cells:
        self._reach(self._classes - 1)
        shares = np.array(self._sizes) / max(sum(self._sizes), 1)
        edges = np.array([*self._edges, self._first + MODEL_SPAN])
        return Cells(edges, np.array(self._ranks, np.int32), shares.astype(np.float32))

    def _reach(self, rank: int) -> None:
        if (rank := min(rank, self._classes - 1)) > self._ranks[-1]:
            self._open(self._first + rank * self._span, rank)

    def _open(self, edge: int, rank: int) -> None:
        self._edges.append(edge)
        self._ranks.append(rank)
        self._sizes.append(0)


@dataclass(frozen=True)
class UsualLengths:
    """The usual number of words in a document and in a title, against which BM25 judges a match."""

    whole: float
    title: float

    @classmethod
    def of(cls, sample: Sequence[Document]) -> Self:
        words = (len(read_vocabulary(texts, CHARACTERS_READ).numbers) for texts in _views(sample))
        return cls(*(max(count / max(len(sample), 1), 1) for count in words))

    def tally(self, documents: Sequence[Document], cell: int) -> list[CellTally]:
        tallies = []
        for texts, usual, salt in zip(
            _views(documents), (self.whole, self.title), (np.uint64(0), TITLE_SALT), strict=True
        ):
            words = read_vocabulary(texts, CHARACTERS_READ)
            places = np.full(len(words.hashes), cell, _cell_type(cell))
            weighed = _weigh(words.numbers, words.starts, len(words.hashes), usual)
            tallies.append(CellTally(words.hashes ^ salt, places, *weighed))
        return tallies


def _cell_type(cell: int) -> type[Any]:
    return np.uint16 if cell < 2**16 else np.uint32


def _views(documents: Sequence[Document]) -> tuple[list[str], list[str]]:
    return [f"{one.title}\n{one.text}" for one in documents], [one.title for one in documents]


@kernel
def _weigh(
    numbers: NDArray[np.int32], starts: NDArray[np.int64], words: int, usual_length: float
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Sum a high power of BM25's term score: a soft maximum, which unlike a maximum can be subtracted."""
    weights, frequencies = zeros(words, np.int32), zeros(words, np.int32)
    repeats = zeros(words, np.int32)
    for document in range(len(starts) - 1):
        held = numbers[starts[document] : starts[document + 1]]
        damping = 1.2 * (0.25 + 0.75 * len(held) / usual_length)
        for word in held:
            repeats[word] += 1
        for word in held:
            if repeats[word]:
                weights[word] += 1 + int(1024 * (repeats[word] / (repeats[word] + damping)) ** 6)
                frequencies[word] += 1
                repeats[word] = 0
    return weights, frequencies


class CellCounts:
    """Tallies added up, from which matrices are made with or without some of the documents."""

    def __init__(self, tallies: Sequence[CellTally], cells: Cells, analysis: Analysis | None = None) -> None:
        self._cells = cells
        whole = _joined(tallies)
        keys, rows = np.unique(whole.keys, return_inverse=True)
        commonest = keys[np.argsort(-np.bincount(rows, whole.frequencies), kind="stable")[:MOST_KEYWORDS]]
        asked = analysis.query_keys() if analysis else commonest[:0]
        self._keys = np.concatenate([commonest, np.setdiff1d(asked, commonest)])
        self._table = build_table(self._keys)
        self._weights, self._frequencies = self._added(whole)
        self._matches = analysis and analysis.matches(self._table, len(self._keys), asked)

    def matrix(self, left_out: Sequence[CellTally] = ()) -> RoutingMatrix:
        weights, frequencies = self._weights, self._frequencies
        if left_out:
            their_weights, their_frequencies = self._added(_joined(left_out))
            weights, frequencies = weights - their_weights, frequencies - their_frequencies
        known = frequencies > 0
        if self._matches:
            found, dropped = self._matches
            weights, frequencies = found @ weights, np.minimum(found @ frequencies, frequencies.max())
            known = (frequencies > 0) | dropped
        weights, frequencies = weights[np.flatnonzero(known)], frequencies[known]
        totals = np.repeat(np.asarray(weights.sum(axis=1), np.float32), np.diff(weights.indptr))
        lifts = np.log1p(
            _CONTRAST * weights.data.astype(np.float32) / totals / self._cells.shares[weights.indices]
        )
        steps = np.minimum(np.rint(lifts / LIFT_STEP), 255).astype(np.uint8)
        starts, places = weights.indptr.astype(np.int64), weights.indices.astype(_cell_type(weights.shape[1]))
        return RoutingMatrix(
            build_table(self._keys[known]), starts, places, steps, frequencies.astype(np.int32)
        )

    def _added(self, tally: CellTally) -> tuple[sparse.csr_array, NDArray[np.int32]]:
        rows = find_rows(self._table, tally.keys)
        kept, shape = rows >= 0, (len(self._keys), len(self._cells.shares))
        weights = sparse.csr_array((tally.weights[kept], (rows[kept], tally.places[kept])), shape)
        return weights, np.bincount(rows[kept], tally.frequencies[kept], shape[0]).astype(np.int32)


def _joined(tallies: Iterable[CellTally]) -> CellTally:
    return CellTally(*map(np.concatenate, zip(*tallies, strict=True)))
