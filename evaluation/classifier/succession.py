"""Whether a retrained model does better than the one before it, on labels that neither learned."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from classmark.engine.errors import ClassmarkError
from classmark.engine.progress import Progress, unwatched
from classmark.engine.taxonomy import NEGATION
from classmark.evaluation.classifier.cross_validation import deal
from classmark.evaluation.classifier.evaluate import mcnemar
from classmark.evaluation.classifier.predictions import LabelledSet
from classmark.model.model import Model
from classmark.model.provenance import LEAST_MEASURING
from classmark.model.retraining.retrainer import Retrainer
from classmark.topics.columns import Columns

FOLDS = 3
ENOUGH = 1500  # labels, past which no further fold is trained
_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Changed:
    row: int  # among the labelled documents
    label: str
    before: str | None
    after: str | None
    gain: int  # 1 if it is right now, -1 if it was right before, and otherwise 0


@dataclass(frozen=True)
class Tally:
    judged: int
    right_before: int
    right_after: int
    gained: int
    lost: int
    p_value: float
    is_beyond_chance: bool

    @classmethod
    def of(cls, was_right: NDArray[np.bool_], is_right: NDArray[np.bool_]) -> Self:
        gained, lost, p_value = mcnemar(is_right, was_right)
        counts = len(was_right), int(was_right.sum()), int(is_right.sum())
        return cls(*counts, gained, lost, p_value, p_value < _SIGNIFICANT)


@dataclass(frozen=True)
class Succession:
    overall: Tally
    at_random: Tally | None  # of the labels that speak for the whole collection, if there are enough
    changed: list[Changed]


def compare_successor(
    old: Model,
    retrainer: Retrainer,
    fields: Columns,
    at_random: Collection[int] = (),
    progress: Progress = unwatched,
) -> Succession | None:
    """The labels that are new to `old` are hidden a fold at a time, from a trial of the successor.

    `fields` has the labelled documents' columns for rules, and `at_random` the rows of those that were
    drawn at random. None if too few are new to hide any.
    """
    labelled = retrainer.labelled
    has_class = [any(not it.startswith(NEGATION) for it in some) for some in labelled.labels]
    can_judge = retrainer.is_new & np.array(has_class, np.bool_)
    if len(set(compress(zip(labelled.texts, labelled.titles, strict=True), can_judge))) < FOLDS:
        return None
    documents = labelled.where(can_judge)
    columns = {path: list(compress(column, can_judge)) for path, column in fields.items()}
    judges = LabelledSet.of(documents.texts, documents.labels, documents.titles, columns)
    rows, fold_of = np.flatnonzero(can_judge), deal(judges, FOLDS)[0]

    def primaries(model: Model, some: LabelledSet) -> list[str | None]:
        """Merged classes count as one for both models, or the successor would have the easier task."""
        found = model.classify(some.texts, some.titles, some.fields).primary
        return [code and retrainer.meant([code])[0] for code in found]

    outcomes: list[tuple[int, Sequence[str], str | None, str | None]] = []
    for fold in progress(range(min(FOLDS, -(-ENOUGH * FOLDS // len(rows)))), "Testing on held-out labels"):
        hidden, held = rows[fold_of == fold], judges.where((fold_of == fold).tolist())
        try:
            trial = retrainer.train(labelled.where(~np.isin(np.arange(len(labelled)), hidden)))
        except ClassmarkError:  # what is left is too little to train on
            continue
        labels = held.labels if old.method == "subjects" else [it[:1] for it in held.labels]
        outcomes += zip(hidden.tolist(), labels, primaries(old, held), primaries(trial, held), strict=True)
    if not outcomes:
        return None
    was_right, is_right = np.array([(before in it, after in it) for _, it, before, after in outcomes]).T
    changed = [
        Changed(row, after if after and after in labels else labels[0], before, after, gain)
        for (row, labels, before, after), gain in zip(
            outcomes, (is_right.astype(int) - was_right).tolist(), strict=True
        )
        if before != after
    ]
    is_fair = np.isin([it[0] for it in outcomes], list(at_random))
    fair = Tally.of(was_right[is_fair], is_right[is_fair]) if is_fair.sum() >= LEAST_MEASURING else None
    return Succession(Tally.of(was_right, is_right), fair, changed)
