"""Cross-validation and the learning curve, for a collection with no test file."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from classmark.engine.errors import ClassmarkError
from classmark.engine.progress import Progress, unwatched
from classmark.evaluation.classifier.evaluate import ClassifierReport, LearningPoint, is_right, score
from classmark.evaluation.classifier.predictions import LabelledSet, Predictions, predict
from classmark.model.model import Model

Trainer = Callable[..., Model]
"""Makes a model from texts, labels and titles (and `fields`, if any are given), as `classmark.train` does."""

_CURVE_SHARES = (1 / 8, 1 / 4, 1 / 2)
_CURVE_TESTS = 5000  # more test documents than this would not change the curve's shape


def cross_validate(
    train: Trainer | Mapping[str, Trainer],
    texts: Iterable[object],
    labels: Iterable[object],
    titles: Iterable[object] | None = None,
    *,
    fields: Mapping[str, Sequence[str]] | None = None,
    folds: int = 5,
    progress: Progress = unwatched,
) -> ClassifierReport:
    """Score each document by a model trained on the other folds. Two trainers, by name, are compared."""
    documents = LabelledSet.of(texts, labels, titles, fields)
    trainers = train if isinstance(train, Mapping) else {"model": train}
    fold_of, depth = deal(documents, folds)
    if not _can_train(documents, fold_of, depth < 1, folds):
        raise ClassmarkError(
            "A fold would learn from one class only. Give two classes of two documents or more."
        )
    tests = [documents.where((fold_of == fold).tolist()) for fold in range(folds)]

    def tested(trainer: Trainer, fold: int, share: float = 1) -> tuple[int, Predictions]:
        part = documents.where(((fold_of != fold) & (depth < share)).tolist())
        extra = {"fields": part.fields} if part.fields else {}
        return len(part.texts), predict(trainer(part.texts, part.labels, part.titles, **extra), tests[fold])

    runs = {
        name: [tested(trainer, fold) for fold in progress(range(folds), "Folds done")]
        for name, trainer in trainers.items()
    }
    joined = {name: Predictions.joined([it for _, it in parts]) for name, parts in runs.items()}
    report = score(joined, documents.unlabelled)
    used = min(folds, -(-_CURVE_TESTS // len(tests[0].texts)))
    shares = [share for share in _CURVE_SHARES if _can_train(documents, fold_of, depth < share, used)]
    first = trainers[report.name]
    smaller = [[tested(first, fold, it) for fold in range(used)] for it in progress(shares, "Learning curve")]
    curve = [_learning_point(parts) for parts in (*smaller, runs[report.name][:used])]
    return replace(report, folds=folds, learning_curve=curve)


def deal(documents: LabelledSet, folds: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each document's fold, and its depth from 0 to 1 within its class, which chooses the smaller sets.

    Classes are dealt evenly. Copies of a text stay together, or a model would be tested on what it learnt.
    """
    contents = list(zip(map(str, documents.titles), map(str, documents.texts), strict=True))
    class_of = dict(zip(contents, (labels[0] for labels in documents.labels), strict=True))
    if not 2 <= folds <= len(class_of):
        raise ClassmarkError(
            f"Cannot make {folds} folds of {len(class_of):,} distinct documents. Use 2 or more folds, "
            "and at least as many documents."
        )
    distinct = list(class_of)
    shuffled = (distinct[place] for place in np.random.default_rng(0).permutation(len(distinct)))
    sizes, dealt = Counter(class_of.values()), Counter[str]()
    places = {}
    for turn, content in enumerate(sorted(shuffled, key=class_of.__getitem__)):
        code = class_of[content]
        places[content] = turn % folds, dealt[code] / sizes[code]
        dealt[code] += 1
    fold_of, depth = zip(*map(places.__getitem__, contents), strict=True)
    return np.array(fold_of), np.array(depth)


def _can_train(
    documents: LabelledSet, fold_of: NDArray[np.intp], kept: NDArray[np.bool_], folds: int
) -> bool:
    rows = (np.flatnonzero(kept & (fold_of != fold)).tolist() for fold in range(folds))
    return all(len({documents.labels[row][0] for row in part}) > 1 for part in rows)


def _learning_point(parts: Sequence[tuple[int, Predictions]]) -> LearningPoint:
    sizes, predictions = zip(*parts, strict=True)
    return LearningPoint(
        round(sum(sizes) / len(sizes)), float(is_right(Predictions.joined(predictions)).mean())
    )
