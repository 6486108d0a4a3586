"""The keywords of the fitted method. Training and classifying both make them here.

A text gives its words, its title's words once more under keys of their own, and pairs of neighbours. A word
also stands for its pieces, which let an unknown word borrow from known ones.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import inline
from classmark.engine.intrinsics import trailing_zeros
from classmark.engine.text.tokens import (
    LONGEST_WORD,
    PAGE,
    SEEN_AT_ONCE,
    STEM,
    Bytes,
    character_ends,
    character_size,
    hash_span,
    mix,
    skip_characters,
)

READ_LIMIT = 16_384  # characters of a title or a text
REACH = READ_LIMIT + PAGE + LONGEST_WORD  # the last page may begin just under the limit
SHORT = 320  # characters. In a longer title or text, pairs of spaced words cost much and add little.
LONGEST_PREFIX, GRAMS = 8, 16  # characters, and the most runs of four characters that a word gives
MOST_PIECES = LONGEST_PREFIX + GRAMS
PIECES_WEIGHT = 1.2  # of all a word's pieces together, against the word
PIECE_SHARES = (PIECES_WEIGHT / np.sqrt(np.arange(MOST_PIECES + 1).clip(1))).astype(np.float32)  # by number

# What a keyword counts for by its occurrences: repeating it adds ever less.
MOST_COUNTED = 255
WORTH = np.append(0, 1 + np.log(np.arange(1, MOST_COUNTED + 1))).astype(np.float32)

U = np.uint64
_TITLE, _PAIR, _PREFIX, _GRAM = (
    U(0xA0761D6478BD642F),
    U(0xE7037ED1A0B428DB),
    U(0x8EBC6AF09C88C6E3),
    U(0x589965CC75374CC3),
)


@inline
def title_key(word: np.uint64) -> np.uint64:
    return word ^ _TITLE


@inline
def pair_key(first: np.uint64, second: np.uint64) -> np.uint64:
    return mix(first * _PAIR, second)


@inline
def is_unspaced(spellings: Bytes, start: Any, end: Any) -> Any:
    """Whether a word is one character of a script without spaces. Those are paired all through a text."""
    return (spellings[U(start)] >= 0xE0) & (end - start <= 4)


@inline
def stem_key(spellings: Bytes, start: int, end: int) -> np.uint64:
    """The piece that must be known for an unknown word to count as evidence by itself."""
    return hash_span(spellings, start, skip_characters(spellings, start, end, STEM)) ^ _PREFIX


@inline
def _but_first(bits: np.uint64) -> np.uint64:
    return bits & (bits - U(1))


@inline
def piece_keys(spellings: Bytes, start: int, end: int, keys: NDArray[np.uint64], count: int) -> int:
    """Write the keys of a word's prefixes and later runs of characters after `count` others, and count on."""
    stops = _but_first(_but_first(character_ends(spellings, start, end)))
    for length in range(3, LONGEST_PREFIX + 1):
        if not stops:
            break
        keys[U(count)] = hash_span(spellings, start, start + trailing_zeros(stops)) ^ _PREFIX
        stops, count = _but_first(stops), count + (length != 7)
    first, most = start + character_size(spellings, start), count + GRAMS
    while True:  # again only for a word that is longer than `character_ends` can see
        base, nexts = first, character_ends(spellings, first, end)
        stops = _but_first(_but_first(_but_first(nexts)))
        while stops and count < most:
            keys[U(count)] = hash_span(spellings, first, base + trailing_zeros(stops)) ^ _GRAM
            first, count = base + trailing_zeros(nexts), count + 1
            nexts, stops = _but_first(nexts), _but_first(stops)
        if count == most or end - base <= SEEN_AT_ONCE:
            return count
