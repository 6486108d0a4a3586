"""What a method holds while it reads one text, and Appendix D's distance calculator and noise detector.

The appendix computes a buffer's distances afresh for every keyword. Here a buffer keeps the sum of its
vectors, so a keyword is tried in one step.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import allocating, inline
from classmark.engine.counted.matrix import ProbabilityMatrix, add_keyword, favours
from classmark.engine.counted.settings import MOST_READ, CountedSettings
from classmark.engine.distance import Vector, direction, magnitude, posterior

BUFFER = np.dtype(
    [
        ("size", np.int32),
        ("direction", np.int32),
        ("doubt", np.float32),  # one minus the magnitude
        ("first_magnitude", np.float32),
        ("refused", np.int32),  # keywords that were noisy here; for the noisy buffer, the report's MBUF
    ]
)
PROGRESS = np.dtype([("read", np.int32), ("good", np.int32)])  # keywords so far; which buffer is the good one
BORROWING = 2  # the third buffer: the noisy one's keywords, merged with borrowed ones

ROUNDING = 1.0001  # doubts within this factor of each other are equal


class Parameters(NamedTuple):
    """`CountedSettings`, in types that kernels take."""

    revised: bool
    alpha: float
    first_test: int
    test_every: int
    secondary_ratio: float
    good_keywords: int
    saturation: float
    lowers_q: bool
    q_from_first: bool
    own_direction: bool
    borrow_ratio: float


def rules_of(settings: CountedSettings) -> Parameters:
    return Parameters(
        settings.method == "revised",
        float(settings.alpha),
        int(settings.first_test),
        int(settings.test_every),
        float(settings.secondary_ratio),
        int(settings.good_keywords),
        float(settings.saturation),
        settings.q_rule != "fixed",
        settings.q_rule == "first-magnitude",
        bool(settings.own_direction),
        float(settings.borrow_ratio),
    )


class Work(NamedTuple):
    """The sequential method needs only the first buffer's sums."""

    progress: NDArray[Any]  # one PROGRESS
    buffers: NDArray[Any]  # three of BUFFER
    rows: NDArray[np.int32]  # (buffers, MOST_READ): their keywords
    sums: NDArray[np.float32]  # (buffers, classes): their keywords' summed vectors
    trial: Vector  # sums with one more keyword
    shares: Vector  # a posterior


@allocating
def new_work(classes: int) -> Work:
    return Work(
        np.empty(1, PROGRESS),
        np.empty(3, BUFFER),
        np.empty((3, MOST_READ), np.int32),
        np.empty((3, classes), np.float32),
        np.empty(classes, np.float32),
        np.empty(classes, np.float32),
    )


@inline
def copy(source: Vector, target: Vector) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@inline
def record(shares: Vector, status: int, decision: Any) -> None:
    """Decide for the direction of this posterior, which is spoiled in finding the runner-up."""
    primary = direction(shares)
    decision["primary"], decision["status"] = primary, status
    decision["confidence"], decision["magnitude"] = shares[primary], magnitude(shares)
    shares[primary] = -1
    decision["runner_up"] = direction(shares)


@inline
def empty(work: Work, which: int) -> None:
    work.buffers[which]["size"] = work.buffers[which]["refused"] = 0
    for index in range(len(work.trial)):
        work.sums[which, index] = 0


@inline
def _doubt(shares: Vector, best: int) -> np.float32:
    """One minus the magnitude, from the small shares: a few good keywords round the magnitude itself to 1."""
    greatest = shares[best]
    shares[best] = 0
    rest = np.float32(0)
    for share in shares:
        rest += share
    return np.float32(rest * (np.float32(1) + greatest) - magnitude(shares))


@inline
def join(
    matrix: ProbabilityMatrix, rules: Parameters, work: Work, which: int, row: int, without: int
) -> bool:
    """Add the keyword to a buffer, unless it is noisy there. The class `without` counts as at the default."""
    buffer, trial = work.buffers[which], work.trial
    copy(work.sums[which], trial)
    add_keyword(matrix, row, without, trial)
    best = direction(trial)
    posterior(trial, work.shares)
    doubt = _doubt(work.shares, best)
    if buffer["size"] == 0:
        buffer["first_magnitude"] = 1 - doubt
    elif (
        doubt > buffer["doubt"] * ROUNDING
        or best != buffer["direction"]
        or (rules.own_direction and not favours(matrix, row, without, best))
    ):
        buffer["refused"] += 1
        return False
    copy(trial, work.sums[which])
    work.rows[which, buffer["size"]] = row
    buffer["size"] += 1
    buffer["direction"], buffer["doubt"] = best, doubt
    return True


@inline
def needed(rules: Parameters, work: Work, which: int) -> int:
    """The buffer's Q. A strong first keyword lowers it as in Table 5.3, where 4 becomes 3, then 2."""
    if not rules.q_from_first:
        return rules.good_keywords
    first = work.buffers[which]["first_magnitude"]
    return max(1, rules.good_keywords - int(first >= 0.5) - int(first >= 0.7))


@inline
def is_saturated(rules: Parameters, work: Work, which: int) -> bool:
    return bool(work.buffers[which]["doubt"] <= 1 - rules.saturation)
