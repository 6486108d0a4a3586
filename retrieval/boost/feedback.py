"""Ranks a search's best hits again by what they are about. Pure.

The hits that fit the query best define its subject, and each hit gains by its likeness to them.
Words count as one if they begin alike, so that an index without stemming gains that too.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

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
_SHARPNESS = 12  # a hit with nine tenths of the best score has a quarter of its say
_OWN_LIKENESS = 0.6  # at 1 the best hit could never be overtaken, and at 0 it would always be

Values = NDArray[np.float64]


def gains(router: Router, query: str, texts: Sequence[str], scores: Sequence[float]) -> Values:
    """What to multiply each hit's score by, from 1 up. One that shows no text gets the median."""
    hits = len(texts)
    words = read_vocabulary([*texts, query], CHARACTERS_READ)
    rows, stems, repeats, held = _count_stems(
        *words[:5], router.matrix.table, router.matrix.frequencies, router.counted
    )
    rarities = np.log((router.counted + 1) / (held[stems] + 0.5))
    weights = np.log1p(repeats) * rarities
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]

    def by_row(values: Values) -> Values:
        return np.bincount(rows, values, hits + 1)[:hits].astype(float)

    def by_stem(values: Values) -> Values:
        """The sum for each entry's stem."""
        return np.bincount(stems, values)[stems].astype(float)

    is_asked, lengths = rows == hits, np.diff(words.starts)
    if not (has_text := lengths[:hits] > 0).any():
        return np.ones(hits)
    damping = 1.2 * (0.25 + 0.75 * lengths / lengths[:hits][has_text].mean())
    bm25 = by_row(by_stem(repeats * is_asked) * rarities * repeats / (repeats + damping[rows]))
    fit = _BY_BM25 * _of_best(bm25) + _BY_COSINE * _of_best(by_row(by_stem(weights * is_asked) * weights))

    say = _of_best(np.array(scores) * np.exp(fit) * has_text) ** _SHARPNESS
    likeness = by_row(by_stem(weights * np.append(say, 0)[rows]) * weights) - (1 - _OWN_LIKENESS) * say
    found = np.exp(fit + _BY_LIKENESS * _of_best(likeness))
    return found if has_text.all() else np.where(has_text, found, np.median(found[has_text]))


def _of_best(values: Values) -> Values:
    return np.asarray(values / max(values.max(), 1e-30))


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
    """For each text and stem in it: their numbers, and its repeats. Then the documents that hold each stem.

    A stem has the number of its first word, and is as common as its commonest.
    """
    stem_of, held = np.empty(len(hashes), np.int64), np.zeros(len(hashes))
    seen = filled_table(hashes[:0], len(hashes))
    for word in range(len(hashes)):
        end = skip_characters(spellings, edges[word], edges[word + 1], _STEM)
        key = hash_span(spellings, edges[word], end)
        stem = find(seen, key)
        if stem < 0:
            stem = word
            insert(seen, key, word)
        stem_of[word], row = stem, find(table, hashes[word])
        # The index's analyzer drops a word that the table knows and no document holds.
        held[stem] = max(held[stem], 1 if row < 0 else min(frequencies[row] or documents, documents))

    rows, stems = np.empty(len(numbers), np.int64), np.empty(len(numbers), np.int64)
    repeats, entry_of, entries = np.zeros(len(numbers)), np.full(len(hashes), -1), 0
    for text in range(len(starts) - 1):
        first = entries
        for place in range(starts[text], starts[text + 1]):
            stem = stem_of[numbers[place]]
            if entry_of[stem] < first:
                entry_of[stem], rows[entries], stems[entries] = entries, text, stem
                entries += 1
            repeats[entry_of[stem]] += 1
    return rows[:entries], stems[:entries], repeats[:entries], held
