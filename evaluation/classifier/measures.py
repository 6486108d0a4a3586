"""Precision, recall and F1 by class, which classes are confused, and whether confidence can be trusted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.evaluation.classifier.predictions import RANKED, Labels, Predictions

Outcomes = Mapping[tuple[Labels, Labels], int]
"""How many documents have each pair of true and predicted classes. Far fewer pairs than documents."""

_COVERAGE_STEPS = 20
_BINS = 10
_Z_95 = 1.959964


@dataclass(frozen=True)
class Scores:
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class ClassScores:
    code: str
    precision: float | None  # None if it was never predicted
    recall: float | None  # None if no document has it
    f1: float
    support: int
    predicted: int
    name: str = ""  # the code, unless the taxonomy gives another


@dataclass(frozen=True)
class Breakdown:
    micro: Scores
    macro: Scores
    classes: list[ClassScores]


@dataclass(frozen=True)
class Confusion:
    """A cell of the confusion matrix."""

    label: str
    predicted: str | None
    count: int


def breakdown(outcomes: Outcomes, order: Sequence[str], names: Mapping[str, str]) -> Breakdown:
    """Over the classes that are a label or a prediction. An undefined score adds 0 to the macro mean."""
    hits: Counter[str] = Counter()
    support: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    for (labels, codes), count in outcomes.items():
        for label in labels:
            support[label] += count
        for code in codes:
            predicted[code] += count
            hits[code] += count * (code in labels)
    seen = support.keys() | predicted.keys()
    codes = tuple(code for code in dict.fromkeys(chain(order, sorted(seen))) if code in seen)
    classes = [
        _class_scores(code, hits[code], support[code], predicted[code], names.get(code, code))
        for code in codes
    ]
    whole = _class_scores("", hits.total(), support.total(), predicted.total())
    macro = (fmean(getattr(it, name) or 0 for it in classes) for name in ("precision", "recall", "f1"))
    return Breakdown(Scores(whole.precision or 0.0, whole.recall or 0.0, whole.f1), Scores(*macro), classes)


def _class_scores(code: str, hits: int, support: int, predicted: int, name: str = "") -> ClassScores:
    precision, recall = (hits / total if total else None for total in (predicted, support))
    return ClassScores(code, precision, recall, 2 * hits / (support + predicted), support, predicted, name)


def primary_outcomes(confusions: Sequence[Confusion]) -> Outcomes:
    return {((it.label,), (it.predicted,) if it.predicted else ()): it.count for it in confusions}


def code_outcomes(predictions: Predictions) -> Outcomes:
    """Every label against every code. Ancestors and rule topics count only where they are classes too."""
    scored = {*predictions.classes, *chain.from_iterable(set(predictions.labels))}
    lineage = predictions.results[0].taxonomy.lineage
    all_codes = chain.from_iterable(map(tuple, result.codes) for result in predictions.results)
    outcomes: Counter[tuple[Labels, Labels]] = Counter()
    for (labels, codes), count in Counter(zip(predictions.labels, all_codes, strict=True)).items():
        true = scored.intersection(chain.from_iterable(map(lineage, labels)))
        outcomes[tuple(true), tuple(scored.intersection(codes))] += count
    return outcomes


def subject_outcomes(predictions: Predictions) -> Outcomes:
    """Every label against every subject given. In a thesaurus, ancestors would outnumber both."""
    given = chain.from_iterable(result.given for result in predictions.results)
    return Counter(zip(predictions.labels, map(tuple, given), strict=True))


class RankingScores(NamedTuple):
    f1_at_5: float
    ndcg_at_5: float
    precision_at_1: float
    precision_at_3: float
    precision_at_5: float


def ranking_scores(predictions: Predictions) -> RankingScores:
    """Means over documents, as in Annif. Precision is over the classes ranked, which may be fewer than k."""
    ranked = [some for result in predictions.results for some in result.ranked]
    hits = np.zeros((len(ranked), RANKED))
    for row, (some, labels) in enumerate(zip(ranked, predictions.labels, strict=True)):
        hits[row, : len(some)] = [it.code in labels for it in some]
    given, true = (np.array(list(map(len, it))) for it in (ranked, predictions.labels))
    discounts = 1 / np.log2(np.arange(RANKED) + 2)
    ndcg = hits @ discounts / np.cumsum(discounts)[np.minimum(true, RANKED) - 1]
    precisions = (hits[:, :k].sum(axis=1) / np.clip(given, 1, k) for k in (1, 3, 5))
    return RankingScores(
        *(float(it.mean()) for it in (2 * hits.sum(axis=1) / (given + true), ndcg, *precisions))
    )


def confusion_matrix(pairs: Mapping[tuple[Labels, str | None], int]) -> list[Confusion]:
    """The cells that are not empty, the fullest first."""
    cells: Counter[tuple[str, str | None]] = Counter()
    for (labels, primary), count in pairs.items():
        cells[labels[0], primary] += count
    return [Confusion(label, primary, count) for (label, primary), count in cells.most_common()]


@dataclass(frozen=True)
class CoveragePoint:
    threshold: float  # accept predictions at least this confident
    coverage: float
    precision: float


@dataclass(frozen=True)
class ConfidenceBin:
    confidence: float
    accuracy: float
    documents: int


@dataclass(frozen=True)
class ConfidenceCheck:
    expected_error: float  # the mean gap between confidence and accuracy (ECE)
    error_rate: float
    error_bound: float  # one minus the mean magnitude, which the error rate should stay under
    bins: list[ConfidenceBin]


def coverage_curve(
    confidence: NDArray[np.float64], right: NDArray[np.bool_], total: int
) -> list[CoveragePoint]:
    """Accept the most confident twentieth, two twentieths, and so on. Ties are accepted together."""
    if not len(confidence):
        return []
    ranked, ranked_right = np.sort(confidence), np.sort(confidence[right])
    counts = np.ceil(np.arange(1, _COVERAGE_STEPS + 1) * total / _COVERAGE_STEPS).astype(int)
    thresholds = np.unique(ranked[-np.minimum(counts, len(ranked))])[::-1]
    accepted, hits = (len(it) - np.searchsorted(it, thresholds) for it in (ranked, ranked_right))
    return list(
        map(CoveragePoint, thresholds.tolist(), (accepted / total).tolist(), (hits / accepted).tolist())
    )


def calibration(
    confidence: NDArray[np.float64], magnitude: NDArray[np.float64], right: NDArray[np.bool_]
) -> ConfidenceCheck | None:
    if not len(confidence):
        return None
    places = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], confidence)
    counts, expected, hits = (np.bincount(places, weights) for weights in (None, confidence, right))
    bins = [
        ConfidenceBin(stated / count, found / count, count)
        for stated, found, count in zip(expected.tolist(), hits.tolist(), counts.tolist(), strict=True)
        if count
    ]
    gap = float(np.abs(expected - hits).sum() / len(confidence))
    return ConfidenceCheck(gap, float(1 - right.mean()), float(1 - magnitude.mean()), bins)


def interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share of `count` trials."""
    pull = _Z_95**2 / count
    spread = _Z_95 * (share * (1 - share) / count + pull / (4 * count)) ** 0.5
    return max(0.0, (share + pull / 2 - spread) / (1 + pull)), min(
        1.0, (share + pull / 2 + spread) / (1 + pull)
    )
