"""The distinct words of a batch, with their spellings, and each text as a row of their numbers."""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, zeros
from classmark.engine.compiled import kernel
from classmark.engine.errors import ClassmarkError
from classmark.engine.intrinsics import text_at
from classmark.engine.text.alphabet import Alphabet, alphabet
from classmark.engine.text.keyword_table import MOST_KEYWORDS, filled_table, find, insert
from classmark.engine.text.markup import plain_texts
from classmark.engine.text.tokeniser import grown
from classmark.engine.text.tokens import PAGE_BYTES, read_page

PADDING = 64  # zero bytes after the last spelling, for the widest load from any part of one


class Vocabulary(NamedTuple):
    """Text i is the words numbered `numbers[starts[i]:starts[i + 1]]`.

    Word n has the hash `hashes[n]` and the folded UTF-8 `spellings[edges[n]:edges[n + 1]]`.
    """

    numbers: NDArray[np.int32]
    starts: NDArray[np.int64]
    hashes: NDArray[np.uint64]
    spellings: NDArray[np.uint8]
    edges: NDArray[np.int64]
    lengths: NDArray[np.int64]  # of the texts, in characters

    def spell(self, number: int) -> str:
        return self.spellings[self.edges[number] : self.edges[number + 1]].tobytes().decode()


@kernel
def _number_words(batch: int, count: int, limit: int, letters: Alphabet) -> Any:
    page, edges = empty(PAGE_BYTES, np.uint8), empty(PAGE_BYTES, np.uint32)
    found = empty(PAGE_BYTES // 2, np.uint64)
    numbers, starts = empty(0, np.int32), zeros(count + 1, np.int64)
    hashes, spellings, ends = empty(0, np.uint64), empty(PADDING, np.uint8), zeros(1, np.int64)
    table = filled_table(hashes, 0)
    lengths = empty(count, np.int64)
    total = distinct = 0
    for index in range(count):
        text = text_at(batch, index)
        position, lengths[index] = 0, text[1]
        while position < min(text[1], limit) and distinct < MOST_KEYWORDS - PAGE_BYTES:
            words, position = read_page(text, position, letters, page, edges, found)
            numbers = grown(numbers, total + words)
            if distinct + words > len(hashes):
                hashes = grown(hashes, distinct + words)
                ends = grown(ends, len(hashes) + 1)
                table = filled_table(hashes[:distinct], len(hashes))
            spellings = grown(spellings, ends[distinct] + PAGE_BYTES)
            for word in range(words):
                number = find(table, found[word])
                if number < 0:
                    number, distinct = distinct, distinct + 1
                    insert(table, found[word], number)
                    hashes[number] = found[word]
                    ends[distinct] = ends[number] + edges[2 * word + 1] - edges[2 * word]
                    for offset in range(ends[distinct] - ends[number]):
                        spellings[ends[number] + offset] = page[edges[2 * word] + offset]
                numbers[total + word] = number
            total += words
        starts[index + 1] = total
    spellings[ends[distinct] : ends[distinct] + PADDING] = 0
    return (
        numbers[:total],
        starts,
        hashes[:distinct],
        spellings[: ends[distinct] + PADDING],
        ends[: distinct + 1],
        lengths,
    )


def read_vocabulary(texts: Iterable[object], limit: int = sys.maxsize) -> Vocabulary:
    """Read each text to the end of the page that holds its `limit`th character."""
    batch = plain_texts(texts, limit)
    vocabulary = Vocabulary(*_number_words(id(batch), len(batch), limit, alphabet()))
    if len(vocabulary.hashes) >= MOST_KEYWORDS - PAGE_BYTES:
        raise ClassmarkError(f"The texts hold over {MOST_KEYWORDS:,} different words. Use a sample of them.")
    return vocabulary
