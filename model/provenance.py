"""Where a classifier's labels came from, if people did not give them all, and what it may then claim."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from classmark.engine.classifier import ClassKeywords, Explanation, LearnedClassifier
from classmark.engine.modelfile import Section
from classmark.engine.result import LOW_CONFIDENCE, Decisions, Ranking
from classmark.engine.taxonomy import Taxonomy

LEAST_MEASURING = 20  # true labels
_TRUST = 0.5  # the share of its confidence that a classifier keeps if it was only tested on guesses

NOT_MEASURED = (
    "Confidence is not measured, and errs low. To measure it, label a few dozen documents "
    f"(at least {LEAST_MEASURING} in all, across the classes), "
    "in the console's Review or in a file, and train again."
)


@dataclass(frozen=True)
class Provenance:
    labelled: int
    model_labelled: int
    in_no_class: int  # of the model-labelled
    teacher: str | None
    measured: bool  # whether true labels set the confidence

    def __str__(self) -> str:
        if not self.model_labelled:
            return f"Learned from the classes' names and {self.labelled:,} labelled documents alone."
        labelled = f"{self.labelled:,} labelled and " if self.labelled else ""
        teacher = f", with the teacher {self.teacher}" if self.teacher else ""
        rest = f" Of those, {self.in_no_class:,} fit no class." if self.in_no_class else ""
        return f"Learned from {labelled}{self.model_labelled:,} model-labelled documents{teacher}.{rest}"


@dataclass(frozen=True)
class WithProvenance:
    """A classifier of any method. It carries its provenance into whatever model it becomes a part of."""

    learned: LearnedClassifier
    provenance: Provenance

    @property
    def method(self) -> str:
        return self.learned.method

    @property
    def taxonomy(self) -> Taxonomy:
        return self.learned.taxonomy

    @property
    def _rests_on_guesses(self) -> bool:
        return bool(self.provenance.model_labelled) and not self.provenance.measured

    def _held_down(self, decisions: Decisions) -> Decisions:
        if self._rests_on_guesses:
            decisions["confidence"] *= _TRUST
            decisions["magnitude"] *= _TRUST**2
            decisions["status"] = np.minimum(decisions["status"], LOW_CONFIDENCE)
        return decisions

    def decide(self, texts: Sequence[object], titles: Sequence[object] | None) -> Decisions:
        return self._held_down(self.learned.decide(texts, titles))

    def rank(
        self, texts: Sequence[object], titles: Sequence[object] | None, top: int
    ) -> tuple[Decisions, Ranking]:
        decisions, ranking = self.learned.rank(texts, titles, top)
        if self._rests_on_guesses:
            ranking.probabilities[:] *= _TRUST
        return self._held_down(decisions), ranking

    def explain(self, text: str, title: str) -> Explanation:
        return self.learned.explain(text, title)

    def keywords(self, index: int, count: int) -> ClassKeywords:
        return self.learned.keywords(index, count)

    def pack(self) -> Section:
        return self.learned.pack()
