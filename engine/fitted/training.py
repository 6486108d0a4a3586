"""Fit on part of the examples, calibrate on the rest, then fit on all."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from classmark.engine.errors import ClassmarkError
from classmark.engine.examples import Examples, HeldOut, folds, held_out, similar_order
from classmark.engine.fitted.calibration import (
    USUAL_MIX,
    Floats,
    Judged,
    PosteriorFit,
    calibrate,
    class_thresholds,
    confidence_threshold,
)
from classmark.engine.fitted.classifier import Fitted
from classmark.engine.fitted.ensemble import FURTHER, Block, blocks_of
from classmark.engine.fitted.features import READ_LIMIT
from classmark.engine.fitted.reading import Scales
from classmark.engine.fitted.space import KeywordCounts, Space, count_keywords, span_space
from classmark.engine.fitted.vectors import Gathered
from classmark.engine.text.vocabulary import read_vocabulary

LISTED_KEYWORDS = 30  # for and against each class
_FEW_TEXTS = 10_000
_WORTH_OF_FURTHER = 0.01  # of accuracy
_MOST_THREADS = 4  # each holds a block's weights


def _in_similar_order(examples: Examples, counts: KeywordCounts) -> Examples:
    profiles = (examples.labels.maximum(0).T.tocsr().astype(np.float32) @ counts.worth).sqrt()
    rarity = np.log((profiles.shape[0] + 1) / (profiles.count_nonzero(axis=0) + 1))
    return examples.reordered(similar_order(profiles @ sparse.diags_array(rarity + 0.01)))


def _judge(block: Block, space: Space, learned: NDArray[np.intp], judges: NDArray[np.intp]) -> Floats:
    texts = space.texts[judges]
    return np.stack([texts @ weights + bias for weights, bias in block.members(space, learned, resume=False)])


def _judged(
    examples: Examples, counts: KeywordCounts, blocks: list[Block], pool: ThreadPoolExecutor
) -> Judged | None:
    scores, lengths, rows = [], [], []
    for learned, judges in folds(counts.vocabulary, examples.primary):
        space = span_space(counts, examples.primary, learned)
        scores.append(
            np.dstack(list(pool.map(partial(_judge, space=space, learned=learned, judges=judges), blocks)))
        )
        lengths.append(space.lengths[judges])
        rows.append(judges)
        del space
    if not rows:
        return None
    judges = np.concatenate(rows)
    labels = examples.labels[judges].toarray() > 0
    return Judged(np.concatenate(scores, axis=1), np.concatenate(lengths), examples.primary[judges], labels)


def _tried(
    examples: Examples, counts: KeywordCounts, pool: ThreadPoolExecutor
) -> tuple[list[Block], Judged | None, PosteriorFit]:
    """Blocks, fitted to held-out folds, with what they scored there and the calibration from that.

    Learning further labels as positives finds more of them. In a small set whose classes blur, it can cost
    the primary class dearly, and is then given up.
    """
    texts = len(examples.primary)
    in_doubt = texts <= _FEW_TEXTS and examples.labels.maximum(0).sum() > 1.2 * texts
    trials = []
    for further, allowance in ((FURTHER, _WORTH_OF_FURTHER), (0.0, 0.0))[: 1 + in_doubt]:
        blocks = blocks_of(examples, further)
        if not (judged := _judged(examples, counts, blocks, pool)):
            return blocks, None, PosteriorFit(USUAL_MIX.astype(np.float32))
        calibration = calibrate(judged)
        accuracy = np.mean(calibration.scores(judged).argmax(axis=1) == judged.primary)
        trials.append((accuracy + allowance, (blocks, judged, calibration)))
    return max(trials, key=lambda trial: trial[0])[1]


def _mixed(block: Block, space: Space, mix: Floats) -> tuple[Floats, Floats]:
    """(kept keywords, classes) weights, each word's with its pieces', and the (classes,) bias."""
    members = block.members(space, np.arange(space.texts.shape[0]), resume=True)
    mixed, bias = next(members)
    mixed *= mix[0]
    for (weights, _), share in zip(members, mix[1:], strict=True):
        weights *= share
        mixed += weights
    return space.features[space.keywords] @ mixed, bias * mix[0]


def _strongest(weights: Floats, counts: KeywordCounts, space: Space) -> list[list[list[tuple[str, float]]]]:
    """For each class of a block, its words and pairs for and against. Common ones rank higher."""
    keywords = space.keywords
    spelled = (keywords < counts.first_title_word) | (keywords >= counts.first_pair) & (
        keywords < counts.first_piece
    )
    rows = np.flatnonzero(spelled)[:50_000]
    strengths = weights[rows].T / np.sqrt(space.squares[keywords[rows]])
    ranked = strengths * np.log1p(space.frequency[keywords[rows]]).astype(np.float32)

    def best(index: int, sign: int) -> list[tuple[str, float]]:
        against = -sign * ranked[index]
        first = np.argpartition(against, min(LISTED_KEYWORDS, len(rows) - 1))[:LISTED_KEYWORDS]
        first = first[np.argsort(against[first])]
        return [
            (counts.spell(keywords[rows[n]]), round(float(-sign * against[n]), 2))
            for n in first
            if against[n] < 0
        ]

    return [[best(index, 1), best(index, -1)] for index in range(len(ranked))]


def fit(examples: Examples, precision: float) -> tuple[Fitted, HeldOut | None]:
    """`precision` is how often texts that are `classified` should be right."""
    vocabulary = read_vocabulary(
        chain.from_iterable(zip(examples.titles, examples.texts, strict=True)), READ_LIMIT
    )
    if not len(vocabulary.hashes):
        raise ClassmarkError("The documents hold no words. Name the field with their text: --text-field.")
    counts = count_keywords(vocabulary)
    examples = _in_similar_order(examples, counts)
    classes = examples.taxonomy.classes
    # One BLAS thread, since its sums would otherwise depend on the number of cores.
    with threadpool_limits(1), ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        blocks, judged, calibration = _tried(examples, counts, pool)
        threshold, report = precision, None
        rivalry, thresholds = 0.0, np.full(len(classes), np.inf, np.float32)
        if judged:
            posteriors = calibration.posteriors(judged)
            confidence, guesses = posteriors.max(axis=1), posteriors.argmax(axis=1)
            threshold = confidence_threshold(confidence, guesses == judged.primary, precision)
            rivalry, thresholds = class_thresholds(calibration.scores(judged), confidence, judged.labels)
            report = held_out(classes, judged.primary, guesses, confidence >= threshold)

        space = span_space(counts, examples.primary, np.arange(len(examples.primary)))
        gathered, bias, listed = Gathered(len(space.keywords), len(classes)), np.empty_like(thresholds), []
        fits = pool.map(partial(_mixed, space=space, mix=calibration.mix), blocks)
        for block, (weights, bias[block.classes]) in zip(blocks, fits, strict=True):
            gathered.add(weights, block.classes)
            listed += _strongest(weights, counts, space)

    # A piece is looked up only for unknown words, which are about as common as those seen once.
    uses = space.claims.copy()
    uses[counts.first_piece :] = (counts.pieces.T @ (space.frequency <= 2))[counts.first_piece :]
    kept = space.keywords
    vectors = gathered.vectors(counts.keys[kept], space.squares[kept], uses[kept])
    scales = Scales(
        space.unknown_square, calibration.heat, calibration.power, calibration.doubt, threshold, rivalry
    )
    return Fitted(examples.taxonomy, vectors, bias, thresholds, scales, listed), report
