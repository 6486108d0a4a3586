"""The kernels that learn keyword vectors: count which subjects go with a keyword, then fit both parts.

Both fits are AdaGrad on a softmax, in which a text's subjects are equals.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, zeros
from classmark.engine.compiled import inline, kernel
from classmark.engine.distance import posterior
from classmark.engine.intrinsics import prefetch
from classmark.engine.subjects.tables import TOPICS, Floats, dot
from classmark.engine.text.tokeniser import grown

F, U = np.float32, np.uint64

NAME_WEIGHT = 3.0  # what a name adds to a score, so that keywords learn only what names do not tell
_RATE, _DAMPING = 2.0, 0.1
_NEGLIGIBLE = 0.002  # an error that is not worth a step
_KEYWORD_RATE, _SUBJECT_RATE, _DECAY = 1.5, 1.0, 0.2
_NEGATIVES = 64
_NEGLIGIBLE_AMONG_DRAWN = 0.02


class Parts(NamedTuple):
    """A sparse matrix. Row i has `values[starts[i]:starts[i + 1]]` in the same places of `columns`."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: Floats


@inline
def _best_first(subjects: Any, claims: Floats, count: int, wanted: int) -> None:
    """Quickselect: move the `wanted` greatest of `count` claims to the front, with their subjects."""
    low, high = 0, count - 1
    while low < high:
        pivot, left, right = claims[wanted - 1], low, high
        while left <= right:
            while claims[U(left)] > pivot:
                left += 1
            while claims[U(right)] < pivot:
                right -= 1
            if left <= right:
                claims[left], claims[right] = claims[right], claims[left]
                subjects[left], subjects[right] = subjects[right], subjects[left]
                left, right = left + 1, right - 1
        low, high = left if right < wanted - 1 else low, right if wanted - 1 < left else high


@kernel
def count_together(holders: Parts, labels: Parts, favour: Floats, width: int) -> Parts:
    """For each row of `holders`, which lists texts: their `width` commonest subjects, times `favour`."""
    counts, claims = zeros(len(favour), np.float32), empty(len(favour), np.float32)
    met, starts = empty(len(favour) + 1, np.int32), zeros(len(holders.starts), np.int64)
    subjects, together = empty(0, np.int32), empty(0, np.float32)
    for row in range(len(starts) - 1):
        found = 0
        for text in holders.columns[holders.starts[row] : holders.starts[row + 1]]:
            for entry in range(labels.starts[U(text)], labels.starts[U(text + 1)]):
                met[U(found)] = subject = labels.columns[U(entry)]
                found += counts[U(subject)] == 0
                counts[U(subject)] += 1
        if found > width:
            for place in range(found):
                claims[place] = (counts[met[place]] - F(0.5)) * favour[met[place]]
            _best_first(met, claims, found, width)
        starts[row + 1] = starts[row] + min(found, width)
        subjects, together = grown(subjects, starts[row + 1]), grown(together, starts[row + 1])
        for place in range(found):
            if place < width:
                subjects[starts[row] + place], together[starts[row] + place] = met[place], counts[met[place]]
            counts[met[place]] = 0
    return Parts(starts, subjects[: starts[-1]], together[: starts[-1]])


@kernel
def fit_sparse(order: Any, texts: Parts, named: Parts, labels: Parts, pattern: Parts, bias: Floats) -> Floats:
    """A weight for each entry of `pattern`. A text's rivals are the subjects that its keywords touch."""
    weights, squares = zeros(len(pattern.columns), np.float32), zeros(len(pattern.columns), np.float32)
    sums, seen = zeros(len(bias), np.float32), zeros(len(bias), np.uint8)
    touched, shares = empty(len(bias) + 1, np.int32), empty(len(bias) + 1, np.float32)
    for text in order:
        count, keywords = 0, range(texts.starts[text], texts.starts[text + 1])
        for at in keywords:
            prefetch(pattern.columns, pattern.starts[U(texts.columns[U(at)])])
            prefetch(weights, pattern.starts[U(texts.columns[U(at)])])
            prefetch(squares, pattern.starts[U(texts.columns[U(at)])])
        for at in range(named.starts[text], named.starts[text + 1]):
            touched[count] = subject = named.columns[at]
            seen[subject], sums[subject], count = 1, F(NAME_WEIGHT) * named.values[at], count + 1
        for at in keywords:
            row, amount = U(texts.columns[U(at)]), texts.values[U(at)]
            for entry in range(pattern.starts[row], pattern.starts[row + U(1)]):
                touched[U(count)] = subject = pattern.columns[U(entry)]
                count += seen[U(subject)] == 0
                seen[U(subject)] = 1
                sums[U(subject)] += amount * weights[U(entry)]
        for place in range(count):
            shares[U(place)] = sums[U(touched[U(place)])] + bias[U(touched[U(place)])]
        shares[count] = 0  # stands for all the subjects that were not touched
        posterior(shares[: count + 1], shares[: count + 1])
        own = labels.columns[labels.starts[text] : labels.starts[text + 1]]
        for place in range(count):
            sums[U(touched[U(place)])] = shares[U(place)] * F(len(own))  # from here on, the errors
        for subject in own:
            sums[subject] -= seen[subject]
        for at in keywords:
            row, amount = U(texts.columns[U(at)]), texts.values[U(at)]
            for entry in range(pattern.starts[row], pattern.starts[row + U(1)]):
                error = sums[U(pattern.columns[U(entry)])]
                if abs(error) > F(_NEGLIGIBLE):
                    squares[U(entry)] += error * amount * error * amount
                    weights[U(entry)] -= F(_RATE) * error * amount / np.sqrt(squares[U(entry)] + F(_DAMPING))
        for place in range(count):
            sums[U(touched[U(place)])] = seen[U(touched[U(place)])] = 0
    return weights


@inline
def _blend(target: Floats, kept: np.float32, source: Floats, added: np.float32) -> None:
    for topic in range(len(target)):
        target[U(topic)] = kept * target[U(topic)] + added * source[U(topic)]


@inline
def _step(vector: Floats, squares: Floats, row: int, slope: Floats, scale: np.float32, rate: float) -> None:
    """Move against `scale * slope`, and shrink a little. `slope[TOPICS]` is its squared length."""
    squares[U(row)] += scale * scale * slope[TOPICS]
    size = F(rate) * scale / np.sqrt(squares[U(row)] + F(1))
    _blend(vector, F(1) - F(_DECAY) * min(abs(size), F(2)), slope, -size)


@kernel
def fit_dense(
    order: Any, texts: Parts, labels: Parts, drawn: Any, keywords: Floats, subjects: Floats
) -> None:
    """Fit the vectors in place. Each subject of a text must beat some others, taken in turn from `drawn`."""
    keyword_squares = zeros(len(keywords), np.float32)
    subject_squares = zeros(len(subjects), np.float32)
    topics, slope = zeros(TOPICS + 1, np.float32), zeros(TOPICS + 1, np.float32)
    rivals = empty(len(subjects) + _NEGATIVES, np.int32)
    odds = empty(len(rivals), np.float32)
    for turn, text in enumerate(order):
        own = labels.starts[text + 1] - labels.starts[text]
        held = range(texts.starts[text], texts.starts[text + 1])
        for topic in range(TOPICS):
            topics[topic] = slope[topic] = 0
        for at in held:
            if texts.columns[at] < len(keywords):
                _blend(topics[:TOPICS], F(1), keywords[texts.columns[at]], texts.values[at])
        topics[TOPICS] = dot(topics, topics[:TOPICS])
        first, wrong, pull = turn * 61 % (len(drawn) - _NEGATIVES), F(0), F(0)
        for place in range(own + _NEGATIVES):
            rivals[place] = (
                labels.columns[labels.starts[text] + place] if place < own else drawn[first + place - own]
            )
            odds[place] = dot(topics, subjects[rivals[place]])
        posterior(odds[: own + _NEGATIVES], odds[: own + _NEGATIVES])
        for place in range(own, own + _NEGATIVES):
            wrong += odds[place]
        for place in range(own):
            odds[place] = F(1) / (wrong + odds[place] + F(1e-20))
            pull += odds[place]
        for place in range(own + _NEGATIVES):
            error, subject = -wrong * odds[place] if place < own else odds[place] * pull, rivals[place]
            if abs(error) > F(_NEGLIGIBLE_AMONG_DRAWN):
                _blend(slope[:TOPICS], F(1), subjects[subject], error)
                _step(subjects[subject], subject_squares, subject, topics, error, _SUBJECT_RATE)
        slope[TOPICS] = dot(slope, slope[:TOPICS])
        for at in held:
            row = texts.columns[at]
            if row < len(keywords):
                _step(keywords[row], keyword_squares, row, slope, texts.values[at], _KEYWORD_RATE)
