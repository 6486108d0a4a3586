"""A calibrated router: a text in, a route out. It is immutable, and stored like a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from classmark.engine import modelfile
from classmark.engine.distance import Vector
from classmark.engine.errors import ClassmarkError
from classmark.engine.text.keyword_table import build_table, find_rows
from classmark.engine.text.markup import plain_text
from classmark.engine.text.tokeniser import hash_words, split_words
from classmark.retrieval.cells.matrix import FEATURES, Cells, Reading, RoutingMatrix, read_query
from classmark.retrieval.cells.policy import (
    FLOOR,
    SHORT_WORDS,
    WIDEST_ROUTE,
    Chosen,
    Length,
    Point,
    Policy,
    choose,
    limits,
    outline,
    posteriors,
    run_cost,
)
from classmark.retrieval.query.syntax import LONGEST_QUERY
from classmark.retrieval.route import Route, RunsWhole

FORMAT = 2
_MOST_UNKNOWN = 24
_STEM, _ENDING = 4, 4  # characters, at least and at most
_NARROWEST_CONDITION = 0.03  # of the posterior


@dataclass(frozen=True)
class Circumstances:
    """What bears on a route beside its words. Arrays have a value for each class."""

    keep: float
    favours_title: bool = False
    must_pay: bool = True
    conditions: Sequence[Vector] = ()
    """For each kind of answer, the share of a class that qualifies. With none, all documents do."""
    outgrown: Chosen | None = None
    """Classes that have changed too much since they were counted to be left out."""
    caution: float = 1.0
    """Under 1, it widens the route."""
    changed: float = 0.0
    """Documents written since the count, as a share of those there were."""


@dataclass(frozen=True)
class Router:
    classes: tuple[str, ...]
    documents: int
    """How many classified documents the index had."""
    counted: int
    """How many of them the matrix was counted from."""
    is_sorted: bool
    cells: Cells
    matrix: RoutingMatrix
    policies: dict[str, Policy] = field(default_factory=dict)

    def route(self, text: str, circumstances: Circumstances) -> Route:
        """Raises `RunsWhole` if the search should not be restricted."""
        if len(text) > LONGEST_QUERY:
            raise RunsWhole(f"its text is over {LONGEST_QUERY:,} characters")
        reading = self.read(text)
        policy = self.policy(reading, circumstances.favours_title)
        if reading.matches < FLOOR:
            raise RunsWhole("few documents hold its words" if reading.matches else "it has no known keyword")
        in_cells, in_classes, magnitude = posteriors(reading.features, policy.vector, self.cells.ranks)
        if magnitude < policy.floor:
            raise RunsWhole(f"its magnitude, {magnitude:.3f}, is under the floor of {policy.floor:.3f}")
        chosen = self._choose(in_cells, reading, policy, circumstances)
        turns, ranks, share = outline(chosen, *self.cells, in_classes)
        if not 0 < share <= WIDEST_ROUTE:
            raise RunsWhole("its answers may lie anywhere in the index")
        edges, searched = turns.tolist(), ranks.tolist()
        if circumstances.outgrown is not None:  # some of these had no documents to count
            searched = list(dict.fromkeys(searched + np.flatnonzero(circumstances.outgrown).tolist()))
        return Route(
            skipped=tuple(zip(edges[::2], edges[1::2], strict=True)),
            classes=tuple([self.classes[rank] for rank in searched]),
            share=share,
            excludes=policy.excludes,
            out_of_vocabulary=_out_of_vocabulary(text, reading),
        )

    def class_probabilities(self, text: str, fewest: int) -> Vector:
        """For the document that a query describes. They are all 0 if it has no word that tells."""
        reading = self.read_subject(text[:LONGEST_QUERY], fewest)
        if not reading.matches or not self.policies:
            return np.zeros(len(self.classes), np.float32)
        policy = self.policies.get(Length.of(reading)) or next(iter(self.policies.values()))
        return posteriors(reading.features, policy.class_vector, self.cells.ranks)[1] * (self.class_sizes > 0)

    def read_subject(self, text: str, fewest: int = 1) -> Reading:
        """Of the words that at least `fewest` documents hold, less the stop words that most do."""
        words = hash_words((text,)).hashes
        if (rows := find_rows(self.matrix.table, words)).min(initial=0) < 0:
            rows = find_rows(self.matrix.table, words := self._nearest_known(text, words, rows))
        held = self.matrix.frequencies[rows]
        words = words[(rows >= 0) & (held >= fewest) & (held <= self.counted / 2)]
        if len(words) > SHORT_WORDS and len(distinct := np.unique(words)) <= SHORT_WORDS:
            words = distinct  # to say a few words again tells no more
        return read_query(self.matrix, self.cells, self.counted, words, is_capped=False)

    def read(self, text: str) -> Reading:
        return self.read_words(hash_words((text,)).hashes)

    def read_words(self, words: NDArray[np.uint64]) -> Reading:
        reading = read_query(self.matrix, self.cells, self.counted, words, is_capped=len(words) > SHORT_WORDS)
        if Length.of(reading) is Length.LONG:  # among so many words, no one word decides
            reading.needed.fill(False)
        return reading

    def policy(self, reading: Reading, favours_title: bool) -> Policy:
        length = Length.of(reading)
        if policy := self.policies.get(length.key(favours_title)):
            return policy
        raise RunsWhole(f"too few {length} queries could be drawn to calibrate them")

    @cached_property
    def class_sizes(self) -> Vector:
        return (np.bincount(self.cells.ranks, self.cells.shares) * self.documents).astype(np.float32)

    def _nearest_known(
        self, text: str, words: NDArray[np.uint64], rows: NDArray[np.int32]
    ) -> NDArray[np.uint64]:
        """An analyzer would find "orbit" for "orbiting", which calibration may never have seen."""
        spelt, words = split_words(plain_text(text)), words.copy()
        for place in np.flatnonzero(rows < 0)[:_MOST_UNKNOWN].tolist():
            word = spelt[place].text
            stems = hash_words(
                word[:end] for end in range(len(word) - 1, max(len(word) - _ENDING, _STEM) - 1, -1)
            ).hashes
            for stem in stems[find_rows(self.matrix.table, stems) >= 0][:1]:
                words[place] = stem
        return words

    def _choose(self, in_cells: Vector, reading: Reading, policy: Policy, given: Circumstances) -> Chosen:
        price = policy.price(given.keep, given.must_pay) / (1 + 2 * given.changed)
        needed = reading.needed
        if given.outgrown is not None:
            needed = needed | np.logical_or.reduceat(given.outgrown, self.cells.ranks)
        cost, (dearest, least_mass) = (
            run_cost(reading, self.counted, self.is_sorted, given.favours_title),
            limits(given.keep),
        )
        for narrowed, mass in [self._narrow(in_cells, one) for one in given.conditions] or [(in_cells, 1.0)]:
            # The less a condition leaves, the deeper its answers rank, and the more they stray.
            caution = mass**1.2 * given.caution
            prices = np.array([price * caution])
            (needed,) = choose(
                narrowed, self.cells.shares, needed, prices, cost, dearest * caution, least_mass
            )
        return needed

    def _narrow(self, in_cells: Vector, qualifying: Vector) -> tuple[Vector, float]:
        narrowed = in_cells * qualifying[self.cells.ranks]
        if (mass := float(narrowed.sum())) < _NARROWEST_CONDITION:
            raise RunsWhole("its conditions lead away from the classes of its words")
        return narrowed / np.float32(mass), mass

    def to_bytes(self) -> bytes:
        names = ("classes", "documents", "counted", "is_sorted", "policies")
        values = {name: getattr(self, name) for name in names}
        return modelfile.encode(
            {
                "router": modelfile.Section({"format": FORMAT, **msgspec.to_builtins(values)}),
                "cells": modelfile.Section(arrays=self.cells._asdict()),
                "matrix": modelfile.Section(arrays=self.matrix._asdict()),
            }
        )

    @classmethod
    def from_bytes(cls, encoded: bytes) -> Self:
        sections = modelfile.decode(encoded, "The routing table")
        values = sections["router"].values
        if values["format"] > FORMAT:
            raise ClassmarkError("A newer classmark calibrated this index. Upgrade this one.")
        # Writable copies, since numba would compile every kernel again for read-only arrays.
        cells, matrix = (
            {k: v.copy() for k, v in sections[name].arrays.items()} for name in ("cells", "matrix")
        )
        policies = msgspec.convert(values["policies"], dict[str, Policy])
        counts = values["documents"], values["counted"], values["is_sorted"]
        return cls(tuple(values["classes"]), *counts, Cells(**cells), RoutingMatrix(**matrix), policies)


def likeliest(probabilities: Vector, count: int) -> list[int]:
    """The ranks of so many classes, in order, less those that have no chance."""
    ranks = np.argpartition(-probabilities, min(count, len(probabilities)) - 1)[:count]
    ranks = ranks[probabilities[ranks] > 0]
    return list(ranks[np.lexsort((ranks, -probabilities[ranks]))].tolist())


def _out_of_vocabulary(text: str, reading: Reading) -> tuple[str, ...]:
    """Unknown words may be new, misspelt or in another field. A few in a long query decide nothing."""
    known = reading.known
    unknown = len(known) - np.count_nonzero(known)
    if not unknown or (Length.of(reading) is Length.LONG and unknown < 0.1 * len(known)):
        return ()
    if unknown > _MOST_UNKNOWN:
        raise RunsWhole("many of its words are unknown")
    plain = plain_text(text)
    words = zip(split_words(plain), known, strict=True)
    return tuple(plain[word.start : word.end] for word, is_known in words if not is_known)


def tiny_router() -> Router:
    """Of one word and two cells, with which to compile the kernels of routing."""
    cells = Cells(np.arange(3), np.arange(2, dtype=np.int32), np.full(2, 0.5, np.float32))
    entries = np.arange(2), np.zeros(1, np.uint16), np.full(1, 255, np.uint8), np.full(1, FLOOR, np.int32)
    matrix = RoutingMatrix(build_table(hash_words(["known"]).hashes), *entries)
    policy = Policy([1.0] * FEATURES, 0.0, [Point(1.0, 1.0, 1.0, 0.5)])
    return Router(("a", "b"), FLOOR, FLOOR, True, cells, matrix, {Length.VAGUE: policy})
