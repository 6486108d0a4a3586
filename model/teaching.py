"""The order of review: the documents whose labels would teach a model the most.

Doubt alone picks oddities, and many of one kind. A label teaches the keywords of its document. So each pick
is the one whose keywords weigh most in the other doubtful documents, and have been labelled least so far.
Classes that have few labels count for more.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from classmark.engine.text.tokeniser import hash_words
from classmark.model.model import Model

BATCH = 15
POOL = 1000
_POOL_CHARACTERS = 5_000_000
_READ = 8000  # characters of a text
_LONGEST = 400  # different words, beyond which a text teaches no more
_LIKELIEST = 10
_LENGTH_POWER, _SCARCITY_POWER, _ASSUMED_LABELS, _DOUBT_POWER = 0.5, 2.0, 1.0, 0.0
_W, _SIM, _IDF, _COV, _PAIRS, _CLS = 1, 0.5, 1, 1, 0, 0

Floats = NDArray[np.float64]
Places = NDArray[np.intp]


@dataclass(frozen=True)
class Texts:
    texts: Sequence[str]
    titles: Sequence[str]
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)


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
    labels = np.array([given[code] for code in model.taxonomy.labels]) + _ASSUMED_LABELS
    labels[-1] = labels[:-1].mean()  # NO_CLASS

    holders, words, weights, rarity = _keywords([*pool.titles, *met.titles], [*pool.texts, *met.texts])
    if _CLS:
        place = {code: n for n, code in enumerate(model.taxonomy.labels)}
        of = np.append(likeliest[:, 0], [place.get(it, -1) for it in classes]) + 1
        keys, joint = np.unique(words * (len(place) + 1) + of[holders], return_inverse=True)
        holders, words, weights = np.tile(holders, 2), np.append(words, joint + len(rarity)), np.append(weights, weights * _CLS)
        rarity = np.append(rarity, rarity[keys // (len(place) + 1)])
    taught = np.bincount(words[holders >= size], minlength=len(rarity))
    holders, words, weights = (column[holders < size] for column in (holders, words, weights))
    own = weights * doubt[holders] ** _W
    elsewhere = np.maximum(np.bincount(words, own)[words] - own, 0)
    worth = weights**_SIM * elsewhere * rarity[words] ** _IDF * doubt[holders] ** _DOUBT_POWER
    picks: list[int] = []
    for _ in range(min(BATCH, size)):
        gains = np.bincount(holders, worth / ((1.0 + taught) ** _COV)[words], size)
        gains = gains * (shares / labels[likeliest]).sum(axis=1) ** _SCARCITY_POWER
        gains[picks] = -1
        picks.append(pick := int(gains.argmax()))
        taught[words[holders == pick]] += 1
        labels[likeliest[pick]] += shares[pick]
    return picks


def _keywords(titles: Sequence[str], texts: Sequence[str]) -> tuple[Places, Places, Floats, Floats]:
    """The entries of a tf-idf matrix with rows of length 1, as (text, word, weight), and each word's idf."""
    count = len(texts)
    hashes, starts = hash_words(f"{title[:_READ]}\n{text[:_READ]}" for title, text in zip(titles, texts, strict=True))
    holders = np.repeat(np.arange(count), np.diff(starts))
    paired = (holders[1:] == holders[:-1]) & (np.arange(len(holders)) - starts[holders] < _PAIRS)[1:]
    hashes, holders = np.append(hashes, (3 * hashes[:-1] + hashes[1:])[paired]), np.append(holders, holders[1:][paired])
    words = np.unique(hashes, return_inverse=True)[1]
    pairs, uses = np.unique(words * count + holders, return_counts=True)
    words, holders = np.divmod(pairs, count)
    rarity = np.log((count + 1) / (np.bincount(words) + 0.5))
    weights = (1 + np.log(uses)) * rarity[words]
    return holders, words, weights / np.sqrt(np.bincount(holders, weights**2))[holders], rarity
