"""The order of review: the documents whose labels would teach a model the most.

Doubt alone picks oddities, and many of one kind. A label teaches the keywords of its document. So each pick
is the one whose keywords weigh most in the other doubtful documents, and have been labelled least so far.
Classes that have few labels count for more. The exponents were chosen on held-out parts of training sets.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.text.tokeniser import hash_words
from classmark.model.model import Model

BATCH = 15
POOL = 2000
READ = 4000  # characters of a text, which is what a reviewer is shown
_POOL_CHARACTERS = 5_000_000
_PAIRED = 30  # words at the start of a text. In a short one, pairs tell classes apart.
_LIKELIEST = 10


@dataclass(frozen=True)
class Texts:
    texts: Sequence[str]
    titles: Sequence[str]
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)


class _Entries(NamedTuple):
    """Of a tf-idf matrix whose rows have length 1."""

    texts: NDArray[np.intp]
    keywords: NDArray[np.intp]
    weights: NDArray[np.float64]


def pool_size(waiting: int, length: float) -> int:
    """How many documents of this mean length to draw at random for a batch to be chosen from.

    It is never most of those waiting, or every reviewer would be offered the same ones.
    """
    return max(BATCH, min(POOL, waiting // 3, int(_POOL_CHARACTERS / (length + 1))))


def most_instructive(model: Model, pool: Texts, met: Texts, classes: Sequence[str | None]) -> list[int]:
    """A batch, as places in the `pool`, best first. `met` are labelled or offered already, with `classes`."""
    size = len(pool.texts)
    if not size:
        return []
    ranking = model.classify(pool.texts, pool.titles, pool.fields, top=_LIKELIEST).ranking
    assert ranking
    likeliest, chances = ranking
    doubt = 1 - (chances[:, 0] - chances[:, 1])
    shares = chances**2 + 1e-12
    shares /= shares.sum(axis=1, keepdims=True)
    given = Counter(classes)
    labels = np.array([given[code] + 1.0 for code in model.taxonomy.labels])
    labels[-1] = labels[:-1].mean()  # NO_CLASS

    entries, rarity = _keywords([*pool.titles, *met.titles], [*pool.texts, *met.texts])
    is_offered = entries.texts < size
    taught = np.bincount(entries.keywords[~is_offered], minlength=len(rarity))
    texts, keywords, weights = _Entries._make(column[is_offered] for column in entries)
    own = weights * doubt[texts]
    worth = np.sqrt(weights) * rarity[keywords] * (np.bincount(keywords, own)[keywords] - own)
    # A weak model learns from any document, and a good one only from those that it doubts.
    wanted = doubt ** ((1 - doubt.mean()) ** 3)

    picks: list[int] = []
    for _ in range(min(BATCH, size)):
        scarcity = (shares / labels[likeliest]).sum(axis=1)
        gains = np.bincount(texts, worth / (1 + taught[keywords]), size) * wanted * scarcity**2
        gains[picks] = -1
        picks.append(pick := int(gains.argmax()))
        taught[keywords[texts == pick]] += 1
        labels[likeliest[pick]] += shares[pick]
    return picks


def _keywords(titles: Sequence[str], texts: Sequence[str]) -> tuple[_Entries, NDArray[np.float64]]:
    """The words and pairs of each text, and the idf of each."""
    count = len(texts)
    hashes, starts = hash_words(f"{a[:READ]}\n{b[:READ]}" for a, b in zip(titles, texts, strict=True))
    rows = np.repeat(np.arange(count), np.diff(starts))
    places = np.arange(len(rows)) - starts[rows]
    seconds = np.flatnonzero((places > 0) & (places < _PAIRED))
    columns = np.unique(np.append(hashes, 3 * hashes[seconds - 1] + hashes[seconds]), return_inverse=True)[1]
    cells, uses = np.unique(columns * count + np.append(rows, rows[seconds]), return_counts=True)
    columns, rows = np.divmod(cells, count)
    rarity = np.log((count + 1) / (np.bincount(columns) + 0.5))
    weights = (1 + np.log(uses)) * rarity[columns]
    return _Entries(rows, columns, weights / np.sqrt(np.bincount(rows, weights**2))[rows]), rarity
