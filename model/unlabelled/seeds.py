"""Labels for unlabelled documents, grown from what the rules match.

The matches start a mixture of word distributions, one for each topic, which expectation-maximisation spreads
to the documents that the rules miss. The topics need not cover the collection, so the unmatched documents
start components of their own. Without those, each topic would swell to take its share of everything.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.feature_extraction.text import TfidfTransformer

from classmark.engine.errors import ClassmarkError
from classmark.engine.examples import REST
from classmark.engine.text.markup import plain_text
from classmark.engine.text.vocabulary import read_vocabulary
from classmark.topics.columns import Columns
from classmark.topics.rules import Rules

OTHER = "other"  # the rest, for the counted methods, which must give it a name
MOST_TOPICS = 1000
_ROUNDS = 12
_SMOOTHING = 0.02
_MOST_BACKGROUNDS = 24
_COMMON = 0.3  # the share of documents above which a word says nothing of their topics
_ADOPTION = 0.2  # a background joins a topic if the rule fires in it this often, relative to the topic itself
_LEAST_RATE = 0.2  # where a rule fires in fewer of a component's documents, it is not their subject
_BLOCK = 4096  # documents whose posteriors are held at once

Weights = NDArray[np.float32]


def seed_labels(rules: Rules, columns: Columns) -> list[str | None]:
    """For each document a visible topic, `REST`, or None if it has no word in common with others."""
    rules.check_classes([*rules.topics, OTHER])
    if len(rules.topics) > MOST_TOPICS:
        raise ClassmarkError(
            f"Learning from rules takes at most {MOST_TOPICS:,} topics, and there are {len(rules.topics):,}. "
            "Hide some, or give no documents to use the rules as they are."
        )
    texts, matches = columns["text"], rules.matcher.match(columns)
    shape = (len(texts), len(rules.names))
    fired = sparse.csr_array(
        (np.ones(len(matches.outputs), np.float32), matches.outputs, matches.starts), shape
    )
    seeded = np.flatnonzero(rules.visible & (fired.sum(axis=0) > 0))
    fired, words = fired[:, seeded], _word_weights(texts, columns["title"])
    known = np.diff(words.indptr) > 0
    if fired[known].nnz:
        components = _fit(words, _first_memberships(fired))
        names = np.append(rules.names[seeded], REST)[_owners(components, fired)]
        if len(set(names[known])) > 1:
            return [name if usable else None for name, usable in zip(names, known, strict=True)]
    raise ClassmarkError(
        f"The rules match {np.count_nonzero(np.diff(fired.indptr)):,} of the {len(texts):,} documents, which "
        "leaves nothing to tell apart. Give more documents, or none to use the rules as they are."
    )


def _word_weights(texts: Sequence[object], titles: Sequence[object]) -> sparse.csr_array:
    """(documents, words), tf-idf."""
    pairs = zip(titles, texts, strict=True)
    words = read_vocabulary(f"{plain_text(title)}\n{plain_text(text)}" for title, text in pairs)
    shape = (len(texts), len(words.hashes))
    counts = sparse.csr_array((np.ones(len(words.numbers), np.float32), words.numbers, words.starts), shape)
    counts.sum_duplicates()
    spread = np.bincount(counts.indices)
    # In a small collection, or one of two or three subjects, telling words are common too.
    counts = counts[:, np.flatnonzero((spread > 1) & (spread < max(_COMMON * len(texts), 100)))]
    return (
        sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts)) if counts.nnz else counts
    )


def _first_memberships(fired: sparse.csr_array) -> sparse.csr_array:
    """(documents, components): the topics, then more backgrounds the less of the collection they match."""
    counts = np.diff(fired.indptr)
    missed = np.flatnonzero(counts == 0)
    backgrounds = max(1, math.ceil(_MOST_BACKGROUNDS * (len(missed) / len(counts)) ** 2))
    drawn = np.random.default_rng(0).integers(backgrounds, size=len(missed))
    rest = sparse.csr_array((np.ones(len(missed)), (missed, drawn)), (len(counts), backgrounds))
    return sparse.hstack([fired / np.maximum(counts, 1)[:, None], rest], "csr", np.float32)


def _fit(words: sparse.csr_array, memberships: sparse.csr_array) -> NDArray[np.intp]:
    """Each document's likeliest component."""
    totals: Weights = (words.T @ memberships).toarray()
    blocks = [words[first : first + _BLOCK] for first in range(0, words.shape[0], _BLOCK)]
    for _ in range(_ROUNDS):
        logs = _log_likelihoods(totals)
        totals = np.zeros_like(totals)
        for block in blocks:
            totals += block.T @ special.softmax(block @ logs, axis=1)
    logs = _log_likelihoods(totals)
    return np.concatenate([(block @ logs).argmax(axis=1) for block in blocks])


def _log_likelihoods(totals: Weights) -> Weights:
    """(words, components). All are scaled to one size first, so that smoothing favours none."""
    sizes = totals.sum(axis=0)
    smoothed = totals * (sizes.mean() / (sizes + 1e-9)) + _SMOOTHING
    return np.asarray(np.log(smoothed / smoothed.sum(axis=0)), np.float32)


def _owners(components: NDArray[np.intp], fired: sparse.csr_array) -> NDArray[np.intp]:
    """Each document's topic, or the number of topics for none."""
    topics = fired.shape[1]
    sizes = np.bincount(components, minlength=topics)
    members = sparse.csr_array(
        (np.ones(len(components)), (components, np.arange(len(components)))), (len(sizes), len(components))
    )
    rates = (members @ fired).toarray() / (sizes[:, None] + 1)
    relative = rates[topics:] / (rates.diagonal() + 1e-9) * (rates[topics:] >= _LEAST_RATE)
    adopted = np.where(relative.max(axis=1) > _ADOPTION, relative.argmax(axis=1), topics)
    owners = np.append(np.arange(topics), adopted)[components]
    weak = np.flatnonzero(np.isin(components, np.flatnonzero(rates.diagonal() < _LEAST_RATE)))
    if len(weak):  # such a topic keeps only what it matches
        owners[weak[fired[weak, components[weak]] == 0]] = topics
    return np.asarray(owners)
