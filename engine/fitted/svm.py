"""A linear SVM for each of a block of classes, all fitted in one pass over the texts.

This is dual coordinate descent on the squared hinge loss. Fitting the classes side by side reads each
feature's weights as one run of memory, which makes it many times quicker than one class after another.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from classmark.engine.arrays import empty
from classmark.engine.compiled import inline, kernel
from classmark.engine.intrinsics import prefetch

Matrix = NDArray[np.float32]
F, U = np.float32, np.uint64

COST = 0.8
BIAS = 0.3  # the value of a feature that every text has
_AHEAD = 8  # features


@inline
def _push(weights: Matrix, columns: Any, values: Any, steps: NDArray[np.float32], moved: Any) -> None:
    """Add the text to the classes whose step is not zero, which are few."""
    count = 0
    for index in range(len(steps)):
        moved[U(count)] = index
        count += steps[U(index)] != 0
    for place in range(count):
        which = U(moved[place])
        for entry in range(len(columns)):
            weights[U(columns[U(entry)]), which] += values[U(entry)] * steps[which]
        weights[-1, which] += F(BIAS) * steps[which]


@inline
def _score(weights: Matrix, columns: Any, values: Any, scores: NDArray[np.float32]) -> np.float32:
    """Fill `scores`, and return the text's squared length."""
    width = len(scores)
    square = F(BIAS * BIAS)
    for index in range(width):
        scores[U(index)] = F(BIAS) * weights[-1, U(index)]
    for entry in range(len(columns)):
        coming = np.int64(columns[U(min(entry + _AHEAD, len(columns) - 1))]) * width
        for line in range(0, width, 16):
            prefetch(weights, coming + line)
        feature, value = U(columns[U(entry)]), values[U(entry)]
        square += value * value
        for index in range(width):
            scores[U(index)] += value * weights[feature, U(index)]
    return square


@kernel
def _descend(parts: Any, order: Any, targets: Any, duals: Matrix, weights: Matrix, replay: bool) -> None:
    starts, all_columns, all_values = parts
    width = weights.shape[1]
    steps, moved = empty(width, np.float32), empty(width + 1, np.int32)
    for text in order:
        columns, values = (
            all_columns[starts[text] : starts[text + 1]],
            all_values[starts[text] : starts[text + 1]],
        )
        if replay:
            _push(weights, columns, values, duals[text], moved)
            continue
        square = _score(weights, columns, values, steps)
        for index in range(width):
            target, dual = F(targets[text, index]), duals[text, index]
            wanted = dual + (target - steps[index] - dual * F(0.5 / COST)) / (square + F(0.5 / COST))
            wanted = wanted if wanted * target > 0 else F(0)
            steps[index], duals[text, index] = wanted - dual, wanted
        _push(weights, columns, values, steps, moved)


def fit_svm(
    texts: sparse.csr_array, rows: NDArray[np.intp], targets: Matrix, duals: Matrix, epochs: int
) -> Matrix:
    """(features + 1, classes) weights, the last row for BIAS.

    A positive target asks for a score at least that high, a negative one for at most that. `duals`, which has
    the shape of `targets`, is where the search starts, and is left where it ends.
    """
    weights = np.zeros((texts.shape[1] + 1, targets.shape[1]), np.float32)
    parts = texts.indptr, texts.indices, texts.data
    _descend(parts, rows[np.asarray(duals.any(axis=1))[rows]], targets, duals, weights, True)
    generator = np.random.default_rng(len(rows))
    for _ in range(epochs):
        _descend(parts, generator.permutation(rows), targets, duals, weights, False)
    return weights
