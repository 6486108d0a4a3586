"""Whole texts to hashed words, for training, rules and routing. Classifying runs the same stages."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, zeros
from classmark.engine.compiled import allocating, kernel
from classmark.engine.intrinsics import text_at
from classmark.engine.text.alphabet import LAST_CHARACTER, Alphabet, alphabet
from classmark.engine.text.markup import plain_texts
from classmark.engine.text.tokens import PAGE_BYTES, character_at, read_page


class Words(NamedTuple):
    """Text i holds `hashes[starts[i]:starts[i + 1]]`, in order."""

    hashes: NDArray[np.uint64]
    starts: NDArray[np.int64]


class Word(NamedTuple):
    """A folded word, and the characters of the text that it came from."""

    text: str
    hash: int
    start: int
    end: int


@allocating
def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """`array`, or a longer copy of it that holds `size` items."""
    if size <= len(array):
        return array
    longer = empty(2 * size, array.dtype)
    for index in range(len(array)):  # a slice assignment takes numba seconds to compile
        longer[index] = array[index]
    return longer


@kernel
def _hash_words(batch: int, count: int, letters: Alphabet) -> Any:
    page, edges = empty(PAGE_BYTES, np.uint8), empty(PAGE_BYTES, np.uint32)
    found = empty(PAGE_BYTES // 2, np.uint64)
    hashes = empty(0, np.uint64)
    starts = zeros(count + 1, np.int64)
    total = 0
    for index in range(count):
        text = text_at(batch, index)
        position = 0
        while position < text[1]:
            words, position = read_page(text, position, letters, page, edges, found)
            hashes = grown(hashes, total + words)
            for word in range(words):
                hashes[total + word] = found[word]
            total += words
        starts[index + 1] = total
    return hashes[:total], starts


def hash_words(texts: Iterable[object]) -> Words:
    """Every word of every text, with markup left out. Anything but a str has no words."""
    batch = plain_texts(texts)
    return Words(*_hash_words(id(batch), len(batch), alphabet()))


@kernel
def _locate_words(batch: int, position: int, letters: Alphabet) -> Any:
    """One page: its bytes, its words' edges in bytes and in characters, their hashes, the next page."""
    page, edges = empty(PAGE_BYTES, np.uint8), empty(PAGE_BYTES, np.uint32)
    hashes = empty(PAGE_BYTES // 2, np.uint64)
    text = text_at(batch, 0)
    words, end = read_page(text, position, letters, page, edges, hashes)
    spans = empty(2 * words, np.int64)
    edge = size = 0
    for index in range(position, end):
        character = min(character_at(text, index), LAST_CHARACTER)
        size += letters.starts[character + 1] - letters.starts[character]
        while edge < 2 * words and edges[edge] - edge % 2 < size:
            spans[edge] = index + edge % 2
            edge += 1
    return page[:size], edges[: 2 * words], spans, hashes[:words], end


def split_words(text: str) -> list[Word]:
    """The words of a text that is free of markup (see `plain_text`), with their places in it."""
    batch, position = (text,), 0
    words: list[Word] = []
    while position < len(text):
        page, edges, spans, hashes, position = _locate_words(id(batch), position, alphabet())
        folded = page.tobytes()
        places = zip(
            hashes.tolist(), edges.reshape(-1, 2).tolist(), spans.reshape(-1, 2).tolist(), strict=True
        )
        words += [Word(folded[first:last].decode(), hashed, *span) for hashed, (first, last), span in places]
    return words
