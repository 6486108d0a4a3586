"""A fitted model, which classifies batches and explains one text a word at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from classmark.engine.arrays import empty, handle_on, zeros
from classmark.engine.classifier import ClassKeywords, Explanation, Step, rank_densely
from classmark.engine.compiled import kernel, specialised
from classmark.engine.distance import direction, entropy, magnitude
from classmark.engine.fitted.deciding import HAS_MARKUP, decide
from classmark.engine.fitted.features import REACH
from classmark.engine.fitted.ranking import chances, mean_logs
from classmark.engine.fitted.reading import (
    Floats,
    Reader,
    ReadSoFar,
    Scales,
    add_keys,
    count_keys,
    count_unknown,
    forget,
    padded,
    settle,
    unknown_words_matter,
    working_memory,
)
from classmark.engine.fitted.vectors import Vectors, check_vectors
from classmark.engine.intrinsics import text_at
from classmark.engine.modelfile import Section
from classmark.engine.result import DECISION, NO_CLASS, Decisions, Ranking
from classmark.engine.taxonomy import Taxonomy
from classmark.engine.text.keyword_table import find
from classmark.engine.text.markup import plain_text, plain_texts
from classmark.engine.text.tokeniser import Word, split_words
from classmark.engine.text.tokens import PAGE_BYTES, read_page

U = np.uint64

_EXPLAINED_CLASSES = 5
_REST_SHOWN = "(none of these)"
_RECORD = DECISION.itemsize
_NO_POSTERIORS = np.empty((0, 0), np.float32)


@kernel
def _trace(reader: Reader, fields: int, sizes: tuple[int, int], rows: NDArray[np.float64]) -> None:
    """Fill a row for each of the first `sizes` words of title and text."""
    hashes, edges = empty(PAGE_BYTES // 2, np.uint64), empty(PAGE_BYTES, np.uint32)
    classes = reader.class_count
    old, gain = zeros(classes, np.float32), zeros(classes, np.float32)
    tally, step, square = ReadSoFar(0, 0, 0.0, False), 0, 1.0
    for index in range(2):
        field, position, before = text_at(fields, index), 0, (0, U(0), False)
        while before[0] < sizes[index] and position < field[1]:
            words, position = read_page(field, position, reader.letters, reader.page, edges, hashes)
            missed = 0
            for word in range(words):
                missed += find(reader.table, hashes[word]) < 0
            borrow = unknown_words_matter(missed, words)
            for word in range(min(words, sizes[index] - before[0])):
                reader.keys[0], reader.edges[0], reader.edges[1] = (
                    hashes[word],
                    edges[2 * word],
                    edges[2 * word + 1],
                )
                keys, before = add_keys(reader, 1, field, index == 0, before)
                tally, missed = count_keys(reader, 1, keys, tally)
                tally = count_unknown(reader, 1, missed, tally, borrow)
                square = settle(reader, tally).total
                mean = 0.0
                for place in range(classes):
                    gain[place], old[place] = reader.sums[place] - old[place], reader.sums[place]
                    mean += gain[place] / classes
                rows[step, 0] = direction(gain)
                rows[step, 1] = gain[direction(gain)] - mean
                rows[step, 2], rows[step, 3] = magnitude(reader.posterior), direction(reader.posterior)
                rows[step, 4] = entropy(reader.posterior)
                step += 1
    for earlier in range(step):
        rows[earlier, 1] /= np.sqrt(square)
    forget(reader, tally)


def trace(
    reader: Reader, fields: tuple[str, str], words: tuple[list[Word], list[Word]], classes: tuple[str, ...]
) -> tuple[Step, ...]:
    """A step for each of the `words` of title and text that says something."""
    rows = np.zeros((len(words[0]) + len(words[1]), 5))
    _trace(reader, id(fields), (len(words[0]), len(words[1])), rows)
    placed = [(name, word) for name, some in zip(("title", "text"), words, strict=True) for word in some]
    steps, before = [], float(np.log2(len(classes)))
    for (name, word), (supports, strength, size, towards, after) in zip(placed, rows.tolist(), strict=True):
        if strength > 0:
            distance = size, classes[int(towards)], before - after, after
            steps.append(
                Step(word.text, name, word.start, word.end, classes[int(supports)], strength, *distance)
            )
            before = after
    return tuple(steps)


def _frozen(array: Any) -> Any:
    """Flat and read-only, as a mapped file's arrays are, so that one compiled kernel serves both."""
    view = array.reshape(-1)
    view.flags.writeable = False
    return view


@dataclass(frozen=True, eq=False)
class Fitted:
    method: ClassVar[str] = "fitted"

    taxonomy: Taxonomy
    vectors: Vectors
    bias: Floats
    thresholds: Floats
    scales: Scales
    listed: list[list[list[tuple[str, float]]]]  # by class: keywords for, keywords against
    further: tuple[float, ...] = ()  # see `ranking.chances`
    # Readers not in use. A call takes one, so there are only ever as many as calls at once.
    _idle: list[Reader] = field(default_factory=list, init=False, repr=False)

    @property
    def _has_rest(self) -> bool:
        """Whether the arrays have one more class than the taxonomy, for the texts that are in none."""
        return len(self.bias) > len(self.taxonomy.classes)

    def _take_reader(self) -> Reader:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_reader()

    def _new_reader(self) -> Reader:
        codes = self.taxonomy.codes
        place = {code: index for index, code in enumerate(codes)}
        lineages = enumerate(self.taxonomy.lineages[: len(self.taxonomy.classes)])
        ancestry = [(index, place[code]) for index, lineage in lineages for code in lineage[:-1]]
        bias = padded(self.bias, -np.inf)
        arrays = {**self.vectors._asdict(), "bias": bias, "thresholds": padded(self.thresholds, np.inf)}
        reader = Reader(
            **{name: _frozen(array) for name, array in arrays.items()},
            class_count=len(self.bias),
            rest=len(self.bias) - 1 if self._has_rest else NO_CLASS,
            width=self.vectors.values.shape[1],
            ancestry=np.array(ancestry, np.int16).reshape(-1, 2),
            scales=self.scales,
            **working_memory(len(self.vectors.values), len(bias), len(codes)),  # type: ignore[arg-type]
        )
        return handle_on(reader)

    @cached_property
    def _kernel(self) -> Callable[[Reader, int, int, bool, Decisions, Floats], int]:
        self._idle.append(reader := self._take_reader())
        return specialised(decide, reader, 0, 0, False, np.zeros(0, DECISION), _NO_POSTERIORS)

    def decide(
        self,
        texts: Sequence[object],
        titles: Sequence[object] | None,
        posteriors: Floats = _NO_POSTERIORS,
        is_plain: bool = False,
    ) -> Decisions:
        """`posteriors`, if given, gets a row for each text with a known keyword."""
        texts, titles = tuple(texts), () if titles is None else tuple(titles)
        assert not titles or len(titles) == len(texts)
        decisions = ndarray(len(texts), DECISION, bytearray(len(texts) * _RECORD))  # np.zeros is slower
        run, reader = self._kernel, self._take_reader()
        marked = run(reader, id(texts), id(titles) if titles else 0, is_plain, decisions, posteriors)
        self._idle.append(reader)
        if marked:
            self._decide_marked(texts, titles, decisions, posteriors)
        return decisions

    def _decide_marked(
        self, texts: Sequence[object], titles: Sequence[object], decisions: Decisions, posteriors: Floats
    ) -> None:
        rows = np.flatnonzero(decisions["read"] == HAS_MARKUP).tolist()
        texts, titles = (it and plain_texts(map(it.__getitem__, rows), REACH) for it in (texts, titles))
        theirs = posteriors[rows] if len(posteriors) else posteriors
        decisions[rows] = self.decide(texts, titles, theirs, is_plain=True)
        if len(posteriors):
            posteriors[rows] = theirs

    def posteriors(self, texts: Sequence[object], titles: Sequence[object] | None) -> Floats:
        """(texts, classes); a row of zeros for a text with no known keyword."""
        rows = np.zeros((len(texts), len(self.taxonomy.classes)), np.float32)
        self.decide(texts, titles, rows)
        return rows

    def rank(
        self, texts: Sequence[object], titles: Sequence[object] | None, top: int
    ) -> tuple[Decisions, Ranking]:
        means = np.zeros(len(texts), np.float32)

        def decide_some(rows: slice, posteriors: Floats) -> tuple[Decisions, Floats]:
            decided = self.decide(texts[rows], None if titles is None else titles[rows], posteriors)
            if self.further:
                means[rows] = mean_logs(posteriors)
            return decided, posteriors

        decisions, (classes, ranked) = rank_densely(decide_some, len(texts), len(self.taxonomy.classes), top)
        return decisions, Ranking(classes, chances(ranked, means, decisions["confidence"], self.further))

    def explain(self, text: str, title: str) -> Explanation:
        title, text = plain_text(title, REACH), plain_text(text, REACH)
        posteriors = np.zeros((2, len(self.bias)), np.float32)
        of_title, read = self.decide(["", text], [title, title], posteriors, is_plain=True)["read"].tolist()
        words = split_words(title[:of_title]), split_words(text[: read - of_title])
        reader = self._take_reader()
        steps = trace(reader, (title, text), words, (*self.taxonomy.classes, _REST_SHOWN)[: len(self.bias)])
        self._idle.append(reader)
        posterior = zip(self.taxonomy.classes, posteriors[1].tolist(), strict=False)
        likeliest = sorted((pair for pair in posterior if pair[1] > 0), key=lambda pair: -pair[1])
        return Explanation(title, text, steps, read, tuple(likeliest[:_EXPLAINED_CLASSES]))

    def keywords(self, index: int, count: int) -> ClassKeywords:
        return ClassKeywords(
            *(tuple((word, weight) for word, weight in side[:count]) for side in self.listed[index])
        )

    def pack(self) -> Section:
        arrays = {**self.vectors._asdict(), "bias": self.bias, "thresholds": self.thresholds}
        values = {"scales": self.scales._asdict(), "keywords": self.listed, "rest": self._has_rest}
        return Section(values | ({"further": self.further} if self.further else {}), arrays)


def unpack(section: Section, taxonomy: Taxonomy) -> Fitted:
    arrays, classes = section.arrays, len(taxonomy.classes) + bool(section.values.get("rest"))
    vectors = Vectors(*(arrays[name] for name in Vectors._fields))
    check_vectors(vectors, classes)
    if not all(
        arrays[name].shape == (classes,) and arrays[name].dtype == np.float32
        for name in ("bias", "thresholds")
    ):
        raise ValueError("the classes and their weights differ in number")
    scales = Scales(**{name: float(value) for name, value in section.values["scales"].items()})
    listed, further = section.values["keywords"], tuple(map(float, section.values.get("further", ())))
    return Fitted(taxonomy, vectors, arrays["bias"], arrays["thresholds"], scales, listed, further)
