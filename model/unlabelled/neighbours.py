"""Documents as points, each joined to its nearest neighbours. What is known of a few spreads along the joins.

A point is a document's words, reduced to their main directions, beside the teacher's vector if there is one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from classmark.engine.errors import ClassmarkError
from classmark.engine.fitted.space import KeywordCounts, count_keywords, span_space
from classmark.engine.progress import Progress
from classmark.engine.text.vocabulary import read_vocabulary
from classmark.model.unlabelled.sample import Excerpt
from classmark.model.unlabelled.teacher import Teacher

Floats = NDArray[np.float32]

MOST_POINTS = 12_000  # finding neighbours takes time for every pair
_TEACHER_TOKENS = 800_000  # that it reads in all: two minutes or so on two cores
_SHORT, _LONG = 100, 1000  # characters
_NEIGHBOURS = 15
_DIRECTIONS = 300
_BLOCK = 512  # points whose likeness to all others is held at once
# What words count for against the teacher: little in a sentence, and more in a text that it cannot finish.
_WORD_WEIGHTS = (0.4, 1.5)
_NAME_WORDS = 0.4  # of that, in a name, whose words say less than its meaning
_LEAST_SHARED = 0.15  # of a name's length: with less in common with the documents, it only rhymes with them
_TEACHER_READS = 1500  # characters, which hold more tokens than it takes


def unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9), np.float32)


def keywords_of(documents: Sequence[Excerpt]) -> KeywordCounts:
    vocabulary = read_vocabulary(chain.from_iterable((it.title, it.text) for it in documents))
    if not len(vocabulary.hashes):
        raise ClassmarkError("The documents hold no words. Name the field with their text: --text-field.")
    return count_keywords(vocabulary)


def for_teacher(documents: Sequence[Excerpt]) -> list[str]:
    return [it.whole[:_TEACHER_READS] for it in documents]


def affordable(documents: Sequence[Excerpt], teacher: Teacher | None) -> Sequence[Excerpt]:
    """As many of the first as there is time for."""
    documents = documents[:MOST_POINTS]
    if not teacher:
        return documents
    read = np.cumsum(teacher.count_tokens(for_teacher(documents)))
    return documents[: int(np.searchsorted(read, _TEACHER_TOKENS))]


@dataclass(frozen=True)
class Neighbourhood:
    points: Floats  # (documents, width)
    placed: NDArray[np.bool_]  # whether a document has anything in common with any other
    likeness: Floats  # (documents, names), as a cosine
    joins: sparse.csr_array  # (documents, documents)
    is_taught: bool

    @classmethod
    def of(
        cls, documents: Sequence[Excerpt], names: Sequence[str], teacher: Teacher | None, progress: Progress
    ) -> "Neighbourhood":
        count, everything = len(documents), [*documents, *(Excerpt(0, "", name) for name in names)]
        words = _word_points(everything, count)
        placed = np.asarray(words.any(axis=1))
        points = _centred(words, count) * placed[:, None]
        wordings = points[count:]
        if teacher:
            meanings = _centred(teacher.encode(for_teacher(everything), progress), count)
            weight = np.interp(np.median([len(it.whole) for it in documents]), (_SHORT, _LONG), _WORD_WEIGHTS)
            wordings = np.hstack([meanings[count:], wordings * float(_NAME_WORDS * weight**0.5)])
            wordings *= float((1 + weight) ** 0.5 / (1 + _NAME_WORDS * weight))
            points = unit(np.hstack([meanings, points * float(weight**0.5)]))
            placed[:] = True
        points = points[:count]
        return cls(points, placed[:count], points @ wordings.T, _joins(points), bool(teacher))

    def spread(self, values: Floats, reach: float, steps: int) -> Floats:
        """At each step a document takes the share `reach` from its neighbours, and the rest from `values`."""
        spread, own = values, (1 - reach) * values
        for _ in range(steps):
            spread = self.joins @ spread
            spread *= reach
            spread += own
        return spread

    def averaged(self, values: Floats, reach: float, steps: int) -> Floats:
        """The same, without the advantage that a document has from many joins."""
        return self.spread(values, reach, steps) / self.spread(np.ones_like(values[:, :1]), reach, steps)

    def seen_by(self, memberships: Floats) -> "Neighbourhood":
        """With further joins, between documents that are alike in what tells these classes apart.

        That is linear discriminant analysis. Two requests that both begin "how do I" cease to be neighbours.
        """
        sizes = memberships.sum(axis=0) + 1e-6
        centres = memberships.T @ self.points / sizes[:, None]
        variances, axes = np.linalg.eigh(self.points.T @ self.points - (centres.T * sizes) @ centres)
        whitened = axes / np.sqrt(np.maximum(variances, 0) + variances.mean() + 1e-6)
        telling = whitened @ np.linalg.qr((centres @ whitened).T)[0]
        return replace(self, joins=(self.joins + _joins(unit(self.points @ telling))) * np.float32(0.5))


def _centred(rows: Floats, count: int) -> Floats:
    return unit(rows - rows[:count].mean(axis=0))


def _word_points(documents: Sequence[Excerpt], count: int) -> Floats:
    """Latent semantic analysis of the first `count` documents, with all placed in it."""
    texts = span_space(keywords_of(documents), np.zeros(len(documents), np.int32), np.arange(count)).texts
    shared = np.bincount(texts[:count].indices, minlength=texts.shape[1]) > 1
    if shared.sum() < 2:
        raise ClassmarkError("The documents have no words in common. Check --text-field, or give more.")
    texts = texts[:, np.flatnonzero(shared)]
    lengths = np.sqrt(texts.power(2).sum(axis=1))
    is_usable = (lengths > _LEAST_SHARED) | (np.arange(len(lengths)) < count)
    texts = sparse.diags_array(is_usable / np.maximum(lengths, 1e-9)) @ texts
    directions = min(_DIRECTIONS, count // 4, texts.shape[1])
    axes = randomized_svd(
        texts[:count], directions, n_iter=2, power_iteration_normalizer="none", random_state=0
    )
    return np.asarray(texts @ axes[2].T, np.float32)


def _joins(points: Floats) -> sparse.csr_array:
    """Nearer neighbours weigh more, and so do those that choose each other."""
    count, taken = len(points), min(_NEIGHBOURS, len(points) // 4)
    nearest = np.empty((count, taken), np.int32)
    for first in range(0, count, _BLOCK):
        alike = points[first : first + _BLOCK] @ points.T
        np.fill_diagonal(alike[:, first:], -np.inf)
        best = np.argpartition(alike, -taken, axis=1)[:, -taken:]
        order = np.argsort(-np.take_along_axis(alike, best, axis=1), axis=1)
        nearest[first : first + _BLOCK] = np.take_along_axis(best, order, axis=1)
    weights = np.tile(1 / np.arange(2, taken + 2, dtype=np.float32), count)
    chosen = sparse.csr_array((weights, nearest.ravel(), np.arange(count + 1) * taken), (count, count))
    joins = chosen + chosen.T + 2 * (chosen * chosen.T).sqrt()
    scale = sparse.diags_array(1 / np.sqrt(joins.sum(axis=1)))
    return sparse.csr_array(scale @ joins @ scale, dtype=np.float32)
