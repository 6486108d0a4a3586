"""What the methods have in common: how each is called, and how it explains a text.

A method's package also has `classifier.unpack(section, taxonomy)`, which undoes `pack`. It raises ValueError
for arrays that would lead a kernel outside its buffers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import borrowing_kernel
from classmark.engine.distance import direction
from classmark.engine.modelfile import Section
from classmark.engine.result import DECISION, NO_CLASS, Decisions, Ranking
from classmark.engine.taxonomy import Taxonomy

Floats = NDArray[np.float32]
_MOST_PROBABILITIES = 2**20  # held at once


@dataclass(frozen=True)
class Step:
    """One keyword, and the Bayesian distance once it was read."""

    keyword: str
    field: str  # "title" or "text"
    start: int  # characters of that field, as the explanation holds it
    end: int
    supports: str  # the class that this keyword favours most
    strength: float  # by how much, in logarithms, over the average class
    magnitude: float
    direction: str
    information: float  # bits: entropy before, less entropy after
    entropy: float  # bits; half of it is the other bound on the error, beside 1 - magnitude
    buffer: str | None = None  # "good" or "noisy", for the revised method
    note: str = ""  # what else happened here: classes dropped, buffers swapped


@dataclass(frozen=True)
class Explanation:
    title: str  # both as they were read, without markup
    text: str
    steps: tuple[Step, ...]
    read: int  # characters of title and text; fewer than they hold if reading stopped early
    posterior: tuple[tuple[str, float], ...]  # the likeliest classes at the end, best first


@dataclass(frozen=True)
class ClassKeywords:
    """A class's strongest keywords, with their weights."""

    supporting: tuple[tuple[str, float], ...]
    opposing: tuple[tuple[str, float], ...]


class LearnedClassifier(Protocol):
    """Immutable, and safe to share between threads."""

    @property
    def method(self) -> str: ...

    @property
    def taxonomy(self) -> Taxonomy: ...

    def decide(self, texts: Sequence[object], titles: Sequence[object] | None) -> Decisions:
        """A record for each text. `titles` is as long as `texts`; anything but a str is empty."""

    def rank(
        self, texts: Sequence[object], titles: Sequence[object] | None, top: int
    ) -> tuple[Decisions, Ranking]:
        """The same records, and each text's `top` likeliest classes."""

    def explain(self, text: str, title: str) -> Explanation: ...

    def keywords(self, index: int, count: int) -> ClassKeywords: ...

    def pack(self) -> Section:
        """All but the method's name and the taxonomy, which the model saves."""


@borrowing_kernel
def _best_first(
    probabilities: Floats, decisions: Decisions, classes: NDArray[np.int32], best: Floats
) -> None:
    """Fill the rows of a blank ranking. It spoils `probabilities`."""
    for row in range(len(decisions)):
        for rank in range(classes.shape[1] if decisions[row]["primary"] != NO_CLASS else 0):
            place = direction(probabilities[row])
            if probabilities[row, place] <= 0:
                break
            classes[row, rank], best[row, rank] = place, probabilities[row, place]
            probabilities[row, place] = 0


def rank_densely(
    decide: Callable[[slice, Floats], tuple[Decisions, Floats]], texts: int, classes: int, top: int
) -> tuple[Decisions, Ranking]:
    """`rank`, for a method that gives every class a probability. `decide` is lent zeros to write them in."""
    decisions, ranking = np.empty(texts, DECISION), Ranking.blank(texts, top)
    step = _MOST_PROBABILITIES // classes
    for first in range(0, texts, step):
        rows = slice(first, first + step)
        decided, probabilities = decide(rows, np.zeros((min(step, texts - first), classes), np.float32))
        decisions[rows] = decided
        _best_first(probabilities, decided, ranking.classes[rows], ranking.probabilities[rows])
    return decisions, ranking
