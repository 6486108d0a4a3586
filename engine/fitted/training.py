"""Fit on part of the examples, calibrate on the rest, then fit on all."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from classmark.engine.compiled import in_python
from classmark.engine.errors import ClassmarkError
from classmark.engine.examples import REST, Examples, Fold, HeldOut, folds, held_out, similar_order
from classmark.engine.fitted.calibration import (
    USUAL_MIX,
    Floats,
    Judged,
    PosteriorFit,
    belonging,
    calibrate,
    class_thresholds,
    confidence_threshold,
    expected_threshold,
    further_odds,
    support_floor,
)
from classmark.engine.fitted.classifier import Fitted
from classmark.engine.fitted.ensemble import FURTHER, Block, blocks_of
from classmark.engine.fitted.features import READ_LIMIT
from classmark.engine.fitted.reading import Scales, support
from classmark.engine.fitted.space import KeywordCounts, Space, count_keywords, span_space
from classmark.engine.fitted.vectors import Gathered
from classmark.engine.text.vocabulary import read_vocabulary

LISTED_KEYWORDS = 30  # for and against each class
_FEW_TEXTS = 10_000
_WORTH_OF_FURTHER = 0.01  # of accuracy
_MOST_THREADS = 4  # each holds a block's weights


def _class_order(examples: Examples, counts: KeywordCounts) -> NDArray[np.intp]:
    """Similar classes side by side, and the rest last."""
    profiles = (examples.labels.maximum(0).T.tocsr().astype(np.float32) @ counts.worth).sqrt()
    rarity = np.log((profiles.shape[0] + 1) / (profiles.count_nonzero(axis=0) + 1))
    order = similar_order(profiles @ sparse.diags_array(rarity + 0.01))
    return order[np.argsort([examples.taxonomy.classes[it] == REST for it in order], kind="stable")]


def _judge(block: Block, space: Space, learned: NDArray[np.intp], judges: NDArray[np.intp]) -> Floats:
    texts = space.texts[judges]
    return np.stack([texts @ weights + bias for weights, bias in block.members(space, learned, resume=False)])


def _rounds(
    examples: Examples, counts: KeywordCounts, blocks: list[Block], given: Sequence[Fold] | None
) -> Iterable[tuple[list[Block], NDArray[np.intp], NDArray[np.intp]]]:
    """For each fold: the blocks to fit, the texts to learn from, and those to judge by."""
    for fold in given or ():
        learned = np.setdiff1d(np.arange(len(examples.primary)), fold.judges)
        yield blocks_of(fold.examples, blocks[0].further), learned, fold.judges
    for learned, judges in () if given else folds(counts.vocabulary, examples.primary):
        yield blocks, learned, judges


def _judged(
    examples: Examples,
    counts: KeywordCounts,
    rounds: Iterable[tuple[list[Block], NDArray[np.intp], NDArray[np.intp]]],
    pool: ThreadPoolExecutor,
) -> Judged | None:
    scores, lengths, known, rows = [], [], [], []
    for blocks, learned, judges in rounds:
        space = span_space(counts, blocks[0].examples.primary, learned)
        scores.append(
            np.dstack(list(pool.map(partial(_judge, space=space, learned=learned, judges=judges), blocks)))
        )
        lengths.append(space.lengths[judges])
        known.append(space.known_shares(counts.worth[judges]))
        rows.append(judges)
        del space
    if not rows:
        return None
    judges = np.concatenate(rows)
    labels = examples.labels[judges].toarray() > 0
    return Judged(
        np.concatenate(scores, axis=1),
        np.concatenate(lengths),
        examples.primary[judges],
        labels,
        np.concatenate(known),
    )


def _tried(
    examples: Examples, counts: KeywordCounts, given: Sequence[Fold] | None, pool: ThreadPoolExecutor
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
        if not (judged := _judged(examples, counts, _rounds(examples, counts, blocks, given), pool)):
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


def fit(
    examples: Examples, precision: float, true_folds: Sequence[Fold] | None = None
) -> tuple[Fitted, HeldOut | None]:
    """`precision` is how often texts that are `classified` should be right.

    Model-labelled examples come with `true_folds`, and only those measure anything. There may be none.
    """
    vocabulary = read_vocabulary(
        chain.from_iterable(zip(examples.titles, examples.texts, strict=True)), READ_LIMIT
    )
    if not len(vocabulary.hashes):
        raise ClassmarkError("The documents hold no words. Name the field with their text: --text-field.")
    counts = count_keywords(vocabulary)
    order = _class_order(examples, counts)
    examples = examples.reordered(order)
    true_folds = true_folds and [replace(it, examples=it.examples.reordered(order)) for it in true_folds]
    classes = examples.taxonomy.classes
    given = len(classes) - (REST in classes)
    # One BLAS thread, since its sums would otherwise depend on the number of cores.
    with threadpool_limits(1), ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        blocks, judged, calibration = _tried(examples, counts, true_folds, pool)
        threshold, report, floor = precision, None, {}
        rivalry, thresholds = 0.0, np.full(len(classes), np.inf, np.float32)
        further: tuple[float, ...] = ()
        if judged:
            scores, posteriors = calibration.scores(judged), calibration.posteriors(judged)
            guesses, likeliest = scores.argmax(axis=1), posteriors.max(axis=1)
            further = further_odds(posteriors[:, :given], judged.labels[:, :given])
            leads = scores.max(axis=1) - scores.mean(axis=1)
            supports = in_python(support)(leads, judged.known, likeliest)
            floor = dict(zip(("floor", "steepness"), support_floor(supports), strict=True))
            confidence = np.minimum(likeliest, belonging(supports, **floor)) * (guesses < given)
            if true_folds:
                threshold = expected_threshold(confidence, precision)
            else:
                threshold = confidence_threshold(confidence, guesses == judged.primary, precision)
            rivalry, thresholds = class_thresholds(scores, likeliest, judged.labels)
            thresholds[given:] = np.inf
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
    )._replace(**floor)
    if true_folds is not None and not true_folds:
        report = None
    taxonomy = replace(examples.taxonomy, classes=classes[:given])
    return Fitted(taxonomy, vectors, bias, thresholds, scales, listed[:given], further), report
