"""The ordinal: a document's place on disk, and the axis along which searches are restricted.

From the top: 21 bits of the model's id, the primary class's rank, the runner-up's rank, and the doubt.
So each class is one contiguous run, and inside it documents that lean the same way lie together, which
lets routing cut a class into cells. All of it stays under 2**53, which JavaScript keeps exactly.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty
from classmark.engine.compiled import kernel

NO_ORDINAL = -1
MODEL_SPAN = 1 << 32
_MODEL_TAGS = 1 << 21
_DOUBTS = 64  # few, so that the stored values are few and the field small


class Ranked(Protocol):
    """What the layout needs of a model."""

    @property
    def id(self) -> str: ...

    @property
    def classes(self) -> Sequence[str]: ...


def first_ordinal(model: Ranked) -> int:
    """The model's documents lie in `MODEL_SPAN` ordinals from here."""
    return int(model.id[:8], 16) % _MODEL_TAGS * MODEL_SPAN


def class_span(model: Ranked) -> int:
    """How many ordinals each class has."""
    return MODEL_SPAN // max(len(model.classes), 1)


def leaning_span(model: Ranked) -> int:
    """How many ordinals each runner-up has inside a class. None, with over 65,536 classes."""
    return class_span(model) // max(len(model.classes), 1)


def ordinals(model: Ranked, decisions: NDArray[Any]) -> NDArray[np.int64]:
    """An ordinal for each decision, or `NO_ORDINAL` (stored as null) where it has no primary class."""
    return _place(decisions, first_ordinal(model), class_span(model), leaning_span(model))


@kernel
def _place(decisions: NDArray[Any], first: int, per_class: int, per_leaning: int) -> NDArray[np.int64]:
    placed = empty(len(decisions), np.int64)
    steps = min(per_leaning or per_class, _DOUBTS) - 1
    for number in range(len(decisions)):
        primary, runner_up = decisions[number]["primary"], decisions[number]["runner_up"]
        placed[number] = NO_ORDINAL
        if primary >= 0:
            leaning = primary if runner_up < 0 else runner_up
            doubt = int(np.sqrt(min(max(1 - decisions[number]["confidence"], 0), 1)) * steps)
            placed[number] = first + primary * per_class + leaning * per_leaning + doubt
    return placed


def labelled_ordinal(model: Ranked, rank: int) -> int:
    """The ordinal of a document that a person put in the class of this rank: sure, and leaning nowhere."""
    return first_ordinal(model) + rank * (class_span(model) + leaning_span(model))
