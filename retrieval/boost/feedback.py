"""Ranks a search's best hits again by what they are about. Pure.

The hits that fit the query best define its subject, and each hit gains by its likeness to them.
Words count as one if they begin alike, so that an index without stemming gains that too.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, zeros
from classmark.engine.compiled import kernel
from classmark.engine.text.keyword_table import KeywordTable, filled_table, find, insert
from classmark.engine.text.tokens import hash_span, skip_characters
from classmark.engine.text.vocabulary import read_vocabulary
from classmark.retrieval.cells.router import Router

CHARACTERS_READ = 4000  # of each hit
_STEM = 6  # characters
# The most that each adds to the logarithm of a score. They were chosen on the Cranfield and CISI queries,
# and held to what costs nothing in searches for one known document.
_BY_BM25, _BY_COSINE, _BY_LIKENESS = 0.6, 0.2, 1.2
_SHARPNESS = 12.0  # a hit with nine tenths of the best score has a quarter of its say
_OWN_LIKENESS = 0.6  # at 1 the best hit could never be overtaken, and at 0 it would always be

Values = NDArray[np.float64]


def gains(router: Router, query: str, texts: Sequence[str], scores: Sequence[float]) -> Values:
    """What to multiply each hit's score by, from 1 up. One that shows no text gets the median."""
    words, matrix = read_vocabulary([*texts, query], CHARACTERS_READ), router.matrix
    entries = _count_stems(*words[:5], matrix.table, matrix.frequencies, router.counted)
    found, has_text = _gains(*entries, words.starts, np.array(scores, float))
    if has_text.all():
        return found
    return np.where(has_text, found, np.median(found[has_text]) if has_text.any() else 1.0)


@kernel
def _gains(
    rows: NDArray[np.int64],
    stems: NDArray[np.int64],
    repeats: Values,
    rarities: Values,
    starts: NDArray[np.int64],
    scores: Values,
) -> tuple[Values, NDArray[np.bool_]]:
    """The query is the last text. Loops, since numba takes seconds to compile operations on whole arrays."""
    hits = len(scores)
    has_text, with_text = zeros(hits, np.bool_), 0
    for hit in range(hits):
        has_text[hit] = starts[hit + 1] > starts[hit]
        with_text += has_text[hit]
    weights, saturated = zeros(len(rows), np.float64), zeros(len(rows), np.float64)
    norms = zeros(hits + 1, np.float64)
    for entry in range(len(rows)):
        row, rarity = rows[entry], rarities[stems[entry]]
        weights[entry] = np.log1p(repeats[entry]) * rarity
        norms[row] += weights[entry] * weights[entry]
        damping = 1.2 * (0.25 + 0.75 * (starts[row + 1] - starts[row]) * with_text / max(starts[hits], 1))
        saturated[entry] = rarity * repeats[entry] / (repeats[entry] + damping)
    for entry in range(len(rows)):
        weights[entry] /= np.sqrt(norms[rows[entry]])

    say = zeros(hits + 1, np.float64)
    say[hits] = 1
    bm25 = _of_best(_likeness(rows, stems, say, repeats, saturated, len(rarities)))
    found = _of_best(_likeness(rows, stems, say, weights, weights, len(rarities)))
    for hit in range(hits):
        found[hit] = np.exp(_BY_BM25 * bm25[hit] + _BY_COSINE * found[hit])
        say[hit] = scores[hit] * found[hit] * has_text[hit]

    say[hits] = 0
    _of_best(say)
    for hit in range(hits):
        say[hit] **= _SHARPNESS
    likeness = _likeness(rows, stems, say, weights, weights, len(rarities))
    for hit in range(hits):
        likeness[hit] -= (1 - _OWN_LIKENESS) * say[hit]
    _of_best(likeness)
    for hit in range(hits):
        found[hit] *= np.exp(_BY_LIKENESS * likeness[hit])
    return found, has_text


@kernel
def _likeness(
    rows: NDArray[np.int64], stems: NDArray[np.int64], say: Values, told: Values, own: Values, count: int
) -> Values:
    """Each hit's `own` weights, times the sum of the `told` weights of the texts that have a say."""
    subject, products = zeros(count, np.float64), zeros(len(say), np.float64)
    for entry in range(len(rows)):
        subject[stems[entry]] += say[rows[entry]] * told[entry]
    for entry in range(len(rows)):
        products[rows[entry]] += subject[stems[entry]] * own[entry]
    return products[:-1]


@kernel
def _of_best(values: Values) -> Values:
    """Scales them in place."""
    best = 1e-30
    for value in values:
        best = max(best, value)
    for place in range(len(values)):
        values[place] /= best
    return values


@kernel
def _count_stems(
    numbers: NDArray[np.int32],
    starts: NDArray[np.int64],
    hashes: NDArray[np.uint64],
    spellings: NDArray[np.uint8],
    edges: NDArray[np.int64],
    table: KeywordTable,
    frequencies: NDArray[np.int32],
    documents: int,
) -> tuple[NDArray[np.int64], NDArray[np.int64], Values, Values]:
    """For each text and stem in it: their numbers, and its repeats. Then each stem's rarity.

    A stem has the number of its first word, and is as common as its commonest.
    """
    stem_of, entry_of = empty(len(hashes), np.int64), empty(len(hashes), np.int64)
    held = zeros(len(hashes), np.float64)
    seen = filled_table(hashes[:0], len(hashes))
    for word in range(len(hashes)):
        end = skip_characters(spellings, edges[word], edges[word + 1], _STEM)
        key = hash_span(spellings, edges[word], end)
        stem = find(seen, key)
        if stem < 0:
            stem = word
            insert(seen, key, word)
        stem_of[word], entry_of[word], row = stem, -1, find(table, hashes[word])
        # The index's analyzer drops a word that the table knows and no document holds.
        held[stem] = max(held[stem], 1 if row < 0 else min(frequencies[row] or documents, documents))

    rarities = zeros(len(held), np.float64)
    for stem in range(len(held)):
        rarities[stem] = np.log((documents + 1) / (held[stem] + 0.5))

    rows, stems = empty(len(numbers), np.int64), empty(len(numbers), np.int64)
    repeats, entries = zeros(len(numbers), np.float64), 0
    for text in range(len(starts) - 1):
        first = entries
        for place in range(starts[text], starts[text + 1]):
            stem = stem_of[numbers[place]]
            if entry_of[stem] < first:
                entry_of[stem], rows[entries], stems[entries] = entries, text, stem
                entries += 1
            repeats[entry_of[stem]] += 1
    return rows[:entries], stems[:entries], repeats[:entries], rarities
