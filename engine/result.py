"""What every method decides about a text, as an array's records and as columns of names and numbers."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast, overload

import numpy as np
from numpy.typing import NDArray

from classmark.engine.taxonomy import Taxonomy

MOST_CLASSES = 30_000  # with their ancestors
MOST_OTHERS = 16
NO_CLASS = -1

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
Decisions = NDArray[np.void]


def undecided(count: int) -> Decisions:
    """Records that say `unclassified`, for a method to fill."""
    decisions = np.zeros(count, DECISION)
    decisions["primary"] = decisions["secondary"] = decisions["runner_up"] = NO_CLASS
    return decisions


class Classification(NamedTuple):
    primary: str | None
    secondary: str | None
    codes: list[str]
    confidence: float
    magnitude: float
    status: str


class Result:
    def __init__(
        self, taxonomy: Taxonomy, decisions: Decisions, topics: Sequence[Sequence[str]] | None = None
    ) -> None:
        self.taxonomy = taxonomy
        self.decisions = decisions
        self.topics = topics  # the rule topics that each text matches
        labels = taxonomy.labels
        self.primary = [labels[index] for index in decisions["primary"].tolist()]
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

    def _codes(self, row: int, classes: Iterable[int]) -> list[str]:
        """Every class that applies, each after its ancestors, then the rule topics."""
        lineages = self.taxonomy.lineages
        codes = [code for index in classes for code in lineages[index]]
        return list(dict.fromkeys([*codes, *self.topics[row]] if self.topics else codes))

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
            return Result(self.taxonomy, self.decisions[row], self.topics and self.topics[row])
        primary, secondary, _, status, count, confidence, magnitude, _, others = cast(
            Any, self.decisions.item(row)
        )
        codes = self._codes(row, (primary, secondary, *others[:count]) if count else (primary, secondary))
        labels = self.taxonomy.labels
        return Classification(
            labels[primary], labels[secondary], codes, confidence, magnitude, STATUSES[status]
        )

    def __iter__(self) -> Iterator[Classification]:
        numbers = self.confidence.tolist(), self.magnitude.tolist()
        return map(Classification, self.primary, self.secondary, self.codes, *numbers, self.status)
