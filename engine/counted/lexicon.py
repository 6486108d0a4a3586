"""Keywords of one word or several, and where they occur in texts."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, zeros
from classmark.engine.compiled import inline, kernel
from classmark.engine.errors import ClassmarkError
from classmark.engine.text.keyword_table import KeywordTable, build_table, find
from classmark.engine.text.tokeniser import Words, grown, hash_words
from classmark.engine.text.tokens import mix

LONGEST_PHRASE = 16  # words, or characters of an unspaced script
_BATCH = 2000  # documents whose words are held at one time

Hashes = NDArray[np.uint64]


class Lexicon(NamedTuple):
    table: KeywordTable
    longest: int  # words in a keyword


class Occurrences(NamedTuple):
    """Document i holds the keywords `rows[starts[i]:starts[i + 1]]`, in reading order."""

    rows: NDArray[np.int32]
    starts: NDArray[np.int64]

    def among(self, kept: NDArray[np.bool_]) -> "Occurrences":
        """Those of the kept keywords, numbered anew."""
        places = np.flatnonzero(kept[self.rows])
        numbers = np.cumsum(kept, dtype=np.int32) - np.int32(1)
        return Occurrences(numbers[self.rows[places]], np.searchsorted(places, self.starts))


@inline
def advance(runs: Hashes, word: np.uint64) -> None:
    """Take in a word, so that `runs[n]` is the key of the last n + 1 words. A field begins with zeros."""
    for length in range(len(runs) - 1, 0, -1):
        runs[length] = mix(runs[length - 1] * np.uint64(3), word)  # tripled, so that word order counts
    runs[0] = word


@kernel
def _keys(words: Words) -> Hashes:
    keys = zeros(len(words.starts) - 1, np.uint64)
    runs = zeros(LONGEST_PHRASE, np.uint64)
    for index in range(len(keys)):
        phrase = words.hashes[words.starts[index] : words.starts[index + 1]]
        for length, word in enumerate(phrase):
            advance(runs, word)
            keys[index] = runs[length]
    return keys


def keyword_keys(keywords: Sequence[str]) -> tuple[Hashes, NDArray[np.int64]]:
    """Each keyword's key, and how many words it has."""
    words = hash_words(keywords)
    lengths = np.diff(words.starts)
    if lengths.max(initial=0) > LONGEST_PHRASE:
        raise ClassmarkError(
            f'The keyword "{keywords[int(lengths.argmax())]:.60}" has over {LONGEST_PHRASE} words. '
            "Put each keyword on a line of its own."
        )
    return _keys(words), lengths


def build_lexicon(keywords: Sequence[str]) -> Lexicon:
    keys, lengths = keyword_keys(keywords)
    return Lexicon(build_table(keys), int(lengths.max(initial=1)))


@kernel
def locate(lexicon: Lexicon, hashes: Hashes, starts: NDArray[np.int64]) -> Any:
    """The rows of the keywords in these fields, and the word at which each ends. Longer ones come first."""
    rows, ends = empty(0, np.int32), empty(0, np.int64)
    runs = empty(lexicon.longest, np.uint64)
    total = 0
    for field in range(len(starts) - 1):
        runs[:] = 0
        room = total + (starts[field + 1] - starts[field]) * len(runs)
        rows, ends = grown(rows, room), grown(ends, room)
        for word in range(starts[field], starts[field + 1]):
            advance(runs, hashes[word])
            for length in range(len(runs) - 1, -1, -1):
                rows[total], ends[total] = find(lexicon.table, runs[length]), word
                total += rows[total] >= 0
    return rows[:total], ends[:total]


def find_keywords(lexicon: Lexicon, texts: Sequence[object], titles: Sequence[object]) -> Occurrences:
    """Every keyword of every document, the title's before the text's."""
    rows, starts = [np.empty(0, np.int32)], [np.zeros(1, np.int64)]
    for first in range(0, len(texts), _BATCH):
        batch = slice(first, first + _BATCH)
        words = hash_words(chain.from_iterable(zip(titles[batch], texts[batch], strict=True)))
        found, ends = locate(lexicon, words.hashes, words.starts)
        rows.append(found.copy())  # without the room that it grew into
        starts.append(starts[-1][-1] + np.searchsorted(ends, words.starts[2::2]))
    return Occurrences(np.concatenate(rows), np.concatenate(starts))
