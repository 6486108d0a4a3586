"""Makes queries out of documents, in the several ways that people do."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from classmark.engine.text.keyword_table import find_rows
from classmark.engine.text.markup import plain_text
from classmark.engine.text.tokeniser import Word, split_words
from classmark.retrieval.calibration.counting import CHARACTERS_READ, Document
from classmark.retrieval.cells.matrix import RoutingMatrix
from classmark.retrieval.cells.policy import COMMON, MEDIUM_WORDS, SHORT_WORDS

LOGGED = "logged"
_KEYWORDS = (1, 2, 2, 2, 2, 3, 3, 3, 3, 4)
_SENTENCE_END = re.compile(r"[.?!。？！]")


class Drawn(NamedTuple):
    style: str
    text: str
    source: str | None = None
    """The id of the document it was made from, which is no fair hit."""


def draw_queries(
    sources: Sequence[Document],
    matrix: RoutingMatrix,
    documents: int,
    most_words: int,
    generator: random.Random,
) -> list[Drawn]:
    """From each document its title, its text and some short queries, and from every other its opening."""
    drawer = _Drawer(matrix, documents, generator)
    return [
        Drawn(style, text, source.id)
        for turn, source in enumerate(sources)
        for style, text in drawer.draw(source, turn, most_words)
        if text
    ]


class _Drawer:
    def __init__(self, matrix: RoutingMatrix, documents: int, generator: random.Random) -> None:
        self._matrix, self._documents, self._random = matrix, documents, generator

    def draw(self, source: Document, turn: int, most_words: int) -> Iterator[tuple[str, str]]:
        title, text = (
            plain_text(part, CHARACTERS_READ)[:CHARACTERS_READ] for part in (source.title, source.text)
        )
        text = _first_words(text, most_words)
        yield "title", _first_words(title, most_words)
        yield "text", text
        if not turn % 2 or not title:
            yield "opening", _opening(text)
        heading, _ = self._uncommon(title or _opening(text))
        count = min(self._random.choice(_KEYWORDS), len(heading))
        yield "first words", _first_words(title or text, self._random.randint(2, SHORT_WORDS))
        if turn % 2:
            yield "title words", " ".join(self._random.sample(heading, count))
        else:
            start = self._random.randint(0, len(heading) - count)
            yield "title phrase", " ".join(heading[start : start + count])
            # As a reader would pick them: words that the text repeats, and that few others use.
            words, rarities = self._uncommon(text)
            picked = self._random.choices(words, rarities, k=self._random.choice(_KEYWORDS)) if words else []
            yield "text words", " ".join(dict.fromkeys(picked))

    def _uncommon(self, text: str) -> tuple[list[str], list[float]]:
        words = split_words(text)
        rows = find_rows(self._matrix.table, np.array([word.hash for word in words], np.uint64))
        shares = np.where(rows < 0, 1, self._matrix.frequencies[rows]) / self._documents
        kept = np.flatnonzero((shares > 0) & (shares < COMMON))
        return [_spelling(text, words[number]) for number in kept], (np.log(shares[kept]) ** 2).tolist()


def _spelling(text: str, word: Word) -> str:
    return text[word.start : word.end]


def _first_words(text: str, count: int) -> str:
    words = split_words(text[: 20 * count])[:count]
    return text[: words[-1].end] if words else ""


def _opening(text: str) -> str:
    """The first sentence, of a medium length."""
    shortest = len(_first_words(text, SHORT_WORDS + 1))
    longest = _first_words(text, MEDIUM_WORDS)
    end = _SENTENCE_END.search(longest, shortest)
    return longest[: end.start()] if end else longest
