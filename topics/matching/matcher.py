"""Runs a compiled graph over batches of documents."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import handle_on
from classmark.engine.result import Result
from classmark.engine.taxonomy import Taxonomy
from classmark.engine.text.vocabulary import read_vocabulary
from classmark.topics.columns import Columns
from classmark.topics.language.expressions import ClassTest
from classmark.topics.language.spelling import Forms
from classmark.topics.matching.evaluator import Scratch, evaluate
from classmark.topics.matching.graph import Graph, wire
from classmark.topics.matching.strength import strengths
from classmark.topics.matching.terms import Hits, build_trie, find_terms

_CHUNK = 2048  # documents whose words are held at once


@dataclass(frozen=True)
class Matches:
    """Document d meets `outputs[starts[d]:starts[d + 1]]`, in ascending order."""

    starts: NDArray[np.int64]
    outputs: NDArray[np.int32]
    strengths: NDArray[np.float64] | None = None  # beside `outputs`, if they were weighed

    def only(self, wanted: NDArray[np.bool_]) -> "Matches":
        kept = wanted[self.outputs]
        weighed = None if self.strengths is None else self.strengths[kept]
        return Matches(np.append(0, np.cumsum(kept))[self.starts], self.outputs[kept], weighed)

    def named(self, names: NDArray[np.object_]) -> list[list[str]]:
        found, starts = names[self.outputs].tolist(), self.starts.tolist()
        return list(map(found.__getitem__, map(slice, starts, starts[1:])))


class Matcher:
    """Safe to share between threads: each call borrows working memory of its own."""

    def __init__(self, graph: Graph, fields: Sequence[str], tests: Sequence[ClassTest], forms: Forms) -> None:
        if not fields or (len(fields), len(tests)) != (len(graph.field_roots), len(graph.test_nodes)):
            raise ValueError("the rules' fields or class tests do not fit their graph")
        self.fields, self._tests, self._forms = tuple(fields), tuple(tests), forms
        self._nodes = len(graph.kinds)
        self._graph, self._trie = handle_on(graph), handle_on(build_trie(graph))
        self._dependents = handle_on(wire(self._graph))
        self._spare: list[Scratch] = []
        self._tests_of: dict[str, list[int]] = {}
        for index, test in enumerate(tests):
            self._tests_of.setdefault(test.code, []).append(index)
        self._least_confidences = np.array([test.confidence for test in tests])

    def match(self, columns: Columns, learned: Result | None = None, *, weigh: bool = False) -> Matches:
        """`learned` is what the learned classes make of the same documents, for rules that test them."""
        count = len(columns["text"])
        empty = [None] * count
        segments = list(chain.from_iterable(zip(*(columns.get(f, empty) for f in self.fields), strict=True)))
        starts, outputs = [np.zeros(1, np.int64)], [np.empty(0, np.int32)]
        weighed = [np.empty(0)]
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = handle_on(Scratch.of(self._nodes))
        for first in range(0, count, _CHUNK):
            end = min(first + _CHUNK, count)
            hits, segment_starts = self.find(segments[first * len(self.fields) : end * len(self.fields)])
            passed = self._passed(learned, range(first, end))
            ends, met = evaluate(self._graph, self._dependents, scratch, hits, segment_starts, passed)
            starts.append(starts[-1][-1] + ends[1:])
            outputs.append(met)
            if weigh:
                weighed.append(strengths(self._graph, hits, segment_starts, ends, met))
        self._spare.append(scratch)
        return Matches(
            np.concatenate(starts), np.concatenate(outputs), np.concatenate(weighed) if weigh else None
        )

    def find(self, segments: Sequence[object]) -> tuple[Hits, NDArray[np.int64]]:
        """The terms in some documents, given field after field, and the first word of each field."""
        words = read_vocabulary(segments)
        return find_terms(self._trie, words, self._forms.keys(words)), words.starts

    def _passed(self, learned: Result | None, rows: range) -> NDArray[np.bool_]:
        passed = np.zeros((len(rows), len(self._tests)), np.bool_)
        if learned is not None and self._tests:
            decisions = learned.decisions[rows.start : rows.stop]
            for primary in set(decisions["primary"].tolist()):
                in_class = np.flatnonzero(decisions["primary"] == primary)
                passed[in_class[:, None], self._tests_about(learned.taxonomy, primary)] = True
            passed &= decisions["confidence"][:, None] >= self._least_confidences
        return passed

    def _tests_about(self, taxonomy: Taxonomy, primary: int) -> NDArray[np.intp]:
        tests = (self._tests_of.get(code, ()) for code in taxonomy.lineages[primary])
        return np.fromiter(chain.from_iterable(tests), np.intp)
