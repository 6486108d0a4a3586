"""From surveyed texts to a model's tables: the keywords kept, their vectors, and each subject's facts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from classmark.engine.modelfile import aligned
from classmark.engine.subjects import tables as t
from classmark.engine.subjects.descent import NAME_WEIGHT, Parts, count_together, fit_dense, fit_sparse
from classmark.engine.subjects.ranking import NEGATIVES_POWER
from classmark.engine.subjects.scanning import IS_PAIR
from classmark.engine.subjects.tables import TOPICS, Floats, Tables
from classmark.engine.text.keyword_table import build_table

_MOST_KEYWORDS, _MOST_DENSE = 500_000, 150_000
_MOST_ENTRIES = 12_000_000
_WIDTHS = (128, 96, 64, 48, 32, 24)  # subjects a keyword: the first that keeps within the entries
_USUAL_WIDTH, _TEXTS_A_SUBJECT = (
    32,
    1400,
)  # a wider vector pays only with so many texts for each subject in it
_RELATED = 24
_PAIR_WEIGHT = 0.7
_COMMONEST = 0.05  # of the texts. A keyword in more, and in more than any subject has, is a stop word.
_LEAST_FOR_TOPICS = 3  # texts
_DENSE_PASSES = 3
_MOST_DRAWN = 1_000_003

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Surveyed:
    """A row for each text, and then one for each subject, whose text is its name."""

    keys: NDArray[np.uint64]
    worth: sparse.csr_array  # (rows, keys)
    named: sparse.csr_array  # (rows, subjects)
    labels: sparse.csr_array  # (rows, subjects)

    def priors(self, sizes: Floats) -> Floats:
        """The subjects' `sizes` in some texts, as far as they tell what is to come.

        Where someone chose about as many texts for each, they tell nothing. Worse, a held-out text's subject
        would be the one that is a text short.
        """
        whole = self.labels.sum(axis=0) - 1
        used = whole[whole > 0]
        is_even = len(used) and used.mean() >= 2 and used.var() < used.mean()
        return (sizes > 0) * np.float32(used.mean()) if is_even else sizes


def _parts(matrix: Any) -> Parts:
    kinds = zip((matrix.indptr, matrix.indices, matrix.data), (np.int64, np.int32, np.float32), strict=True)
    return Parts(*(array.astype(kind, copy=False) for array, kind in kinds))


def _owners(starts: NDArray[np.integer]) -> NDArray[np.int32]:
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def _keywords(surveyed: Surveyed, rows: Rows, sizes: Floats) -> tuple[Rows, Floats, Floats]:
    """The keys that are kept, commonest first, the texts that hold each, and its weight."""
    frequency = np.bincount(surveyed.worth[rows].indices, minlength=len(surveyed.keys))
    is_pair = surveyed.keys & IS_PAIR != 0
    limit = max(_COMMONEST * len(rows), 1.2 * sizes.max(), 20)
    kept = np.flatnonzero((frequency > is_pair) & (frequency <= limit))
    kept = kept[np.argsort(-frequency[kept], kind="stable")[:_MOST_KEYWORDS]]
    rarity = (np.log((len(rows) + 1) / (frequency[kept] + 1)) + 0.3) * np.where(
        is_pair[kept], _PAIR_WEIGHT, 1
    )
    return kept, frequency[kept].astype(np.float32), rarity.astype(np.float32)


def _in_bytes(vectors: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Each row in whole numbers, and their unit."""
    units = np.abs(vectors).max(axis=1, initial=1e-12) / 127
    return np.rint(vectors / units[:, None]).astype(np.int8), units


def _topics(surveyed: Surveyed, texts: Parts, rows: Rows, sizes: Floats, count: int) -> tuple[Floats, Floats]:
    """The dense vectors of the first `count` keywords, and of the subjects. Names are learned from too."""
    generator = np.random.default_rng(0)
    keywords = aligned(np.zeros((count, TOPICS), np.float32))
    subjects = aligned(
        generator.standard_normal((len(sizes), TOPICS), np.float32) * 0.05 * (sizes > 0)[:, None]
    )
    if count:
        chances = sizes.astype(np.float64) ** NEGATIVES_POWER
        draws = min(1000 + 50 * len(rows), _MOST_DRAWN)
        drawn = np.repeat(np.arange(len(sizes)), generator.multinomial(draws, chances / chances.sum()))
        learned = np.append(rows, surveyed.labels.shape[0] - len(sizes) + np.flatnonzero(sizes))
        order = np.concatenate([generator.permutation(learned) for _ in range(_DENSE_PASSES)])
        fit_dense(order, texts, _parts(surveyed.labels), generator.permutation(drawn), keywords, subjects)
    return keywords, subjects


def _subject_facts(surveyed: Surveyed, rows: Rows, sizes: Floats, topics: Floats, units: Floats) -> Floats:
    named = surveyed.named[rows]
    matches, hits = named.sum(axis=0), named.multiply(surveyed.labels[rows]).sum(axis=0)
    usual = (hits.sum() + 1) / (matches.sum() + 4)
    facts = np.empty((len(sizes), t.SUBJECT_FACTS), np.float32)
    facts[:, t.LOG_SIZE], facts[:, t.IS_UNSEEN] = np.log(sizes + 0.5), sizes == 0
    facts[:, t.LOG_NAMED], facts[:, t.NAMED_SHARE] = np.log1p(matches), (hits + 0.3) / (sizes + 1)
    facts[:, t.RELIABILITY] = np.log((hits + 2 * usual) / (matches + 2) / usual)
    facts[:, t.PER_SIZE], facts[:, t.TOPIC_SCALE] = 1 / (sizes + 2), units
    facts[:, t.PER_TOPIC_LENGTH] = units / (np.linalg.norm(topics, axis=1) + 1e-6)
    return facts


def learn_tables(surveyed: Surveyed, rows: Rows) -> Tables:
    """What the texts `rows` teach. Each subject's place is still its own number."""
    labels = surveyed.labels[rows]
    sizes = labels.sum(axis=0).astype(np.float32)
    kept, frequency, rarity = _keywords(surveyed, rows, sizes)
    texts = surveyed.worth[:, kept]
    texts.data *= rarity[texts.indices]
    texts.data /= np.repeat(np.sqrt(texts.power(2).sum(axis=1)), np.diff(texts.indptr))

    likely = frequency * labels.nnz / max(len(rows), 1)
    width = next((it for it in _WIDTHS if np.minimum(likely, it).sum() <= _MOST_ENTRIES), _WIDTHS[-1])
    width = min(width, max(_USUAL_WIDTH, len(rows) // _TEXTS_A_SUBJECT))
    pattern = count_together(_parts(texts[rows].tocsc()), _parts(labels), (sizes + 1) ** -0.3, width)
    related = count_together(_parts(labels.tocsc()), _parts(labels), np.ones_like(sizes), _RELATED + 1)
    priors = surveyed.priors(sizes)
    bias = 0.3 * np.log(priors + 0.5) - 4
    order = np.random.default_rng(0).permutation(rows)
    weights = fit_sparse(order, _parts(texts), _parts(surveyed.named), _parts(surveyed.labels), pattern, bias)
    dense = min(int((frequency >= _LEAST_FOR_TOPICS).sum()), _MOST_DENSE)
    keyword_topics, subject_topics = _topics(surveyed, _parts(texts), rows, sizes, dense)

    owners, keyword_facts = _owners(pattern.starts), np.zeros((len(kept), t.KEYWORD_FACTS), np.float32)
    keyword_facts[:, t.RARITY], keyword_facts[:, t.PER_TEXT] = rarity, 1 / (frequency + 1)
    keyword_facts[:, t.UNIT] = units = np.maximum.reduceat(np.abs(weights), pattern.starts[:-1]) / 127 + 1e-12
    keyword_bytes, keyword_facts[:dense, t.TOPIC_UNIT] = _in_bytes(keyword_topics)
    subject_bytes, subject_units = _in_bytes(subject_topics)
    facts = _subject_facts(surveyed, rows, priors, subject_topics, subject_units)
    lengths = np.sqrt(np.bincount(pattern.columns, (pattern.values * rarity[owners]) ** 2, len(sizes)) + 1)
    return Tables(
        aligned(build_table(surveyed.keys[kept])),
        pattern.starts.astype(np.int32),
        t.packed_entries(pattern.columns, pattern.values, np.rint(weights / units[owners]).astype(np.int8)),
        keyword_facts,
        aligned(keyword_bytes.ravel()),
        np.stack([bias, NAME_WEIGHT + facts[:, t.RELIABILITY], 1 / lengths], axis=1, dtype=np.float32),
        facts,
        aligned(subject_bytes),
        related.starts.astype(np.int32),
        t.packed_entries(related.columns, related.values, np.zeros(len(related.values), np.int8)),
        np.arange(len(sizes), dtype=np.int32),
    )
