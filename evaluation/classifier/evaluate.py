"""How well a model classifies labelled documents."""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice, repeat

import numpy as np
from numpy.typing import NDArray

from classmark.engine.errors import ClassmarkError
from classmark.engine.result import NO_CLASS
from classmark.evaluation.classifier import measures
from classmark.evaluation.classifier.measures import (
    Breakdown,
    ClassScores,
    ConfidenceCheck,
    Confusion,
    CoveragePoint,
    Scores,
)
from classmark.evaluation.classifier.predictions import LabelledSet, Predictions, predict
from classmark.model.model import Model

_MOST_CONFUSED = 10


@dataclass(frozen=True)
class LearningPoint:
    documents: int  # trained on
    accuracy: float


@dataclass(frozen=True)
class Comparison:
    other: "ClassifierReport"
    only_first_right: int
    only_other_right: int
    p_value: float  # McNemar's exact test


@dataclass(frozen=True)
class ClassifierReport:
    """Shares run from 0 to 1. A prediction is right if its primary class is the document's first label.

    Where labels are `unordered`, any of them will do, and the scores by class are of all the subjects given.
    """

    name: str
    documents: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    accuracy_classified: float | None
    accuracy_any_label: float
    unordered: bool
    f1_at_5: float
    ndcg_at_5: float
    precision_at_1: float
    precision_at_3: float
    precision_at_5: float
    coverage: float  # the share with the status `classified`
    unclassified: int
    unlabelled: int  # left out of every figure
    unknown_labels: dict[str, int]  # labels that the model has no class for, and their documents
    notes: list[str]  # the model's own, on who labelled its documents and what was not measured
    share_read: float | None
    documents_per_hour: int
    micro: Scores
    macro: Scores
    classes: list[ClassScores]
    multi_label: Breakdown | None
    most_confused: list[Confusion]
    confusion_matrix: list[Confusion]
    coverage_curve: list[CoveragePoint]
    calibration: ConfidenceCheck | None
    folds: int | None = None
    learning_curve: list[LearningPoint] = field(default_factory=list)
    comparison: Comparison | None = None


def evaluate_classifier(
    model: Model | Mapping[str, Model],
    texts: Iterable[object],
    labels: Iterable[object],
    titles: Iterable[object] | None = None,
    *,
    fields: Mapping[str, Sequence[str]] | None = None,
) -> ClassifierReport:
    """Score a model on documents it was not trained on. Two models, by name, are set side by side."""
    documents = LabelledSet.of(texts, labels, titles, fields)
    models = model if isinstance(model, Mapping) else {"model": model}
    return score({name: predict(it, documents) for name, it in models.items()}, documents.unlabelled)


def score(predictions: Mapping[str, Predictions], unlabelled: int) -> ClassifierReport:
    """The report on the first predictions, compared with the second if there are any."""
    if len(predictions) not in (1, 2):
        raise ClassmarkError(f"Evaluation takes one model or two, not {len(predictions)}.")
    if any(it.unordered for it in predictions.values()):
        predictions = {name: replace(it, unordered=True) for name, it in predictions.items()}
    rights = [is_right(it) for it in predictions.values()]
    first, *others = map(_report, predictions, predictions.values(), rights, repeat(unlabelled))
    if not others:
        return first
    return replace(first, comparison=Comparison(others[0], *mcnemar(*rights)))


def mcnemar(first: NDArray[np.bool_], other: NDArray[np.bool_]) -> tuple[int, int, float]:
    """How often only the first is right, how often only the other, and the exact test's p-value."""
    from scipy.stats import binomtest

    wins, losses = int((first > other).sum()), int((first < other).sum())
    return wins, losses, float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def _primaries(predictions: Predictions) -> Iterable[str | None]:
    return chain.from_iterable(result.primary for result in predictions.results)


def is_right(predictions: Predictions) -> NDArray[np.bool_]:
    wanted = predictions.labels if predictions.unordered else [labels[:1] for labels in predictions.labels]
    return np.fromiter(map(operator.contains, wanted, _primaries(predictions)), bool, len(wanted))


def _report(
    name: str, predictions: Predictions, right: NDArray[np.bool_], unlabelled: int
) -> ClassifierReport:
    total, classified = len(right), predictions.classified
    pairs = Counter(zip(predictions.labels, _primaries(predictions), strict=True))
    several = any(len(labels) > 1 for labels, _ in pairs)
    unordered = several and predictions.unordered
    matrix = [] if unordered else measures.confusion_matrix(pairs)
    breakdown = partial(measures.breakdown, order=predictions.classes, names=predictions.names)
    by_class = breakdown(
        measures.subject_outcomes(predictions) if unordered else measures.primary_outcomes(matrix)
    )
    guessed = predictions.column("primary") != NO_CLASS
    stated, magnitude = predictions.column("confidence")[guessed], predictions.column("magnitude")[guessed]
    read = float(predictions.column("read").sum())
    return ClassifierReport(
        name=name,
        documents=total,
        accuracy=float(right.mean()),
        accuracy_interval=measures.interval(float(right.mean()), total),
        accuracy_classified=float(right[classified].mean()) if classified.any() else None,
        accuracy_any_label=sum(count for (labels, it), count in pairs.items() if it in labels) / total,
        unordered=unordered,
        **measures.ranking_scores(predictions)._asdict(),
        coverage=float(classified.mean()),
        unclassified=int(total - guessed.sum()),
        unlabelled=unlabelled,
        unknown_labels=_unknown_labels(predictions),
        notes=list(predictions.notes),
        share_read=min(1.0, read / predictions.characters) if predictions.characters else None,
        documents_per_hour=round(3600 * total / predictions.seconds),
        micro=by_class.micro,
        macro=by_class.macro,
        classes=by_class.classes,
        multi_label=by_class
        if unordered
        else breakdown(measures.code_outcomes(predictions))
        if several
        else None,
        most_confused=[it for it in matrix if it.predicted not in (None, it.label)][:_MOST_CONFUSED],
        confusion_matrix=matrix,
        coverage_curve=measures.coverage_curve(stated, right[guessed], total),
        calibration=measures.calibration(stated, magnitude, right[guessed]),
    )


def _unknown_labels(predictions: Predictions) -> dict[str, int]:
    """In cross-validation, a rare label is unknown to the model of the fold that holds all its documents."""
    unknown: Counter[str] = Counter()
    rest = iter(predictions.labels)
    for result in predictions.results:
        known = result.taxonomy.known
        for labels, count in Counter(islice(rest, len(result))).items():
            if not known.issuperset(labels):
                unknown.update({label: count for label in labels if label not in known})
    return dict(unknown.most_common())
