"""What every method decides about a text, as an array's records and as columns of names and numbers."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast, overload

import msgspec
import numpy as np
from numpy.typing import NDArray

from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import Taxonomy

MOST_CLASSES = 30_000  # with their ancestors
MOST_SUBJECTS = 100_000  # the same, for the subjects method
MOST_OTHERS = 16
MOST_RANKED = 50
NO_CLASS = -1
DEFAULT_PRECISION = 0.9  # how often a text that is `classified` is right

STATUSES = ("unclassified", "low_confidence", "classified")
UNCLASSIFIED, LOW_CONFIDENCE, CLASSIFIED = range(3)

# Classes are positions in the taxonomy's codes, or NO_CLASS.
DECISION = np.dtype(
    [
        ("primary", np.int16),
        ("secondary", np.int16),  # a second subject, where the text has one
        ("runner_up", np.int16),  # the next likeliest class, whether or not it applies
        ("status", np.uint8),
        ("other_count", np.uint8),
        ("confidence", np.float64),  # the primary class's posterior
        ("magnitude", np.float32),
        ("read", np.int32),  # characters of title and text
        ("others", np.int16, (MOST_OTHERS,)),  # the first `other_count` are further codes that apply
    ]
)
CLASS_COLUMNS = ("primary", "secondary", "runner_up", "others")
# For more classes than a DECISION can number.
WIDE_DECISION = np.dtype(
    [
        (name, (np.int32, DECISION[name].shape) if name in CLASS_COLUMNS else DECISION[name])
        for name in DECISION.names or ()
    ]
)
Decisions = NDArray[np.void]


def undecided(count: int, kind: np.dtype[np.void] = DECISION) -> Decisions:
    """Records that say `unclassified`, for a method to fill."""
    decisions = np.zeros(count, kind)
    decisions["primary"] = decisions["secondary"] = decisions["runner_up"] = NO_CLASS
    return decisions


class Ranking(NamedTuple):
    """Each text's likeliest classes, best first, and then NO_CLASS. Both arrays are (texts, top)."""

    classes: NDArray[np.int32]
    probabilities: NDArray[np.float32]

    @classmethod
    def blank(cls, texts: int, top: int) -> "Ranking":
        return cls(np.full((texts, top), NO_CLASS, np.int32), np.zeros((texts, top), np.float32))


class RankedClass(msgspec.Struct, frozen=True, gc=False):
    code: str
    name: str
    probability: float


class Classification(NamedTuple):
    primary: str | None
    secondary: str | None
    codes: list[str]
    confidence: float
    magnitude: float
    status: str


class RankedClassification(Classification):
    """It unpacks as any other does."""

    ranked: list[RankedClass]


def _with_ranked(classification: Classification, ranked: list[RankedClass]) -> RankedClassification:
    extended = RankedClassification(*classification)
    extended.ranked = ranked
    return extended


class Result:
    def __init__(
        self,
        taxonomy: Taxonomy,
        decisions: Decisions,
        topics: Sequence[Sequence[str]] | None = None,
        ranking: Ranking | None = None,
    ) -> None:
        self.taxonomy = taxonomy
        self.decisions = decisions
        self.topics = topics  # the rule topics that each text matches
        self.ranking = ranking
        labels, primary = taxonomy.labels, []
        for index in decisions["primary"].tolist():  # a comprehension is slower to start, under Python 3.11
            primary.append(labels[index])
        self.primary: list[str | None] = primary
        self.confidence: NDArray[np.float64] = decisions["confidence"]

    @cached_property
    def secondary(self) -> list[str | None]:
        return [self.taxonomy.labels[index] for index in self.decisions["secondary"].tolist()]

    @cached_property
    def status(self) -> list[str]:
        return [STATUSES[status] for status in self.decisions["status"].tolist()]

    @cached_property
    def magnitude(self) -> NDArray[np.float64]:
        return self.decisions["magnitude"].astype(np.float64)

    @cached_property
    def ranked(self) -> list[list[RankedClass]]:
        """Each text's likeliest classes, best first."""
        if self.ranking is None:
            raise ClassmarkError("These texts were not ranked. Ask for it: model.classify(texts, top=5).")
        classes, probabilities = self.ranking
        filled = classes != NO_CLASS
        places, ends = classes[filled].tolist(), np.cumsum(filled.sum(axis=1)).tolist()
        columns = (map(it.__getitem__, places) for it in (self.taxonomy.codes, self.taxonomy.code_names))
        entries = list(map(RankedClass, *columns, probabilities[filled].astype(float).round(4).tolist()))
        return [entries[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def _codes(self, row: int, classes: Iterable[int]) -> list[str]:
        """Every class that applies, each after its ancestors, then the rule topics."""
        lineages = self.taxonomy.lineages
        codes = [code for index in classes for code in lineages[index]]
        return list(dict.fromkeys([*codes, *self.topics[row]] if self.topics else codes))

    @property
    def given(self) -> list[list[str]]:
        """The classes that each text was given, the primary one first, without ancestors or rule topics."""
        codes, columns = self.taxonomy.codes, ("primary", "secondary", "others", "other_count")
        return [
            [codes[place] for place in (primary, secondary, *others[:count]) if place != NO_CLASS]
            for primary, secondary, others, count in zip(
                *(self.decisions[it].tolist() for it in columns), strict=True
            )
        ]

    @cached_property
    def codes(self) -> list[list[str]]:
        decisions, lineages = self.decisions, self.taxonomy.lineages
        columns = (decisions[name].tolist() for name in ("primary", "secondary", "other_count"))
        return [
            self._codes(
                row, (primary, secondary, *(decisions["others"][row, :count].tolist() if count else ()))
            )
            if count or secondary != NO_CLASS or self.topics
            else lineages[primary].copy()
            for row, (primary, secondary, count) in enumerate(zip(*columns, strict=True))
        ]

    def __len__(self) -> int:
        return len(self.decisions)

    def __repr__(self) -> str:
        return f"Result({len(self):,} texts, primary={reprlib.repr(self.primary)})"

    @overload
    def __getitem__(self, row: int) -> Classification: ...
    @overload
    def __getitem__(self, row: slice) -> "Result": ...
    def __getitem__(self, row: int | slice) -> "Classification | Result":
        if isinstance(row, slice):
            ranking = self.ranking and Ranking(self.ranking.classes[row], self.ranking.probabilities[row])
            return Result(self.taxonomy, self.decisions[row], self.topics and self.topics[row], ranking)
        primary, secondary, _, status, count, confidence, magnitude, _, others = cast(
            Any, self.decisions.item(row)
        )
        codes = self._codes(row, (primary, secondary, *others[:count]) if count else (primary, secondary))
        labels = self.taxonomy.labels
        one = Classification(
            labels[primary], labels[secondary], codes, confidence, magnitude, STATUSES[status]
        )
        return _with_ranked(one, self.ranked[row]) if self.ranking else one

    def __iter__(self) -> Iterator[Classification]:
        numbers = self.confidence.tolist(), self.magnitude.tolist()
        rows = map(Classification, self.primary, self.secondary, self.codes, *numbers, self.status)
        return map(_with_ranked, rows, self.ranked) if self.ranking else rows
