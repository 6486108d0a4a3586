"""From held-out candidates: the ranker, whose output is a probability, and the threshold on that."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from classmark.engine.result import DEFAULT_PRECISION
from classmark.engine.subjects.ranking import CENTROID, FITTED, IS_PREFERRED, NAMED, Thresholds
from classmark.engine.subjects.tables import FEATURES, HIDDEN, Floats, Ranker

Mask = NDArray[np.bool_]

# What holds before any text is judged. Fitting adds to it, as far as the evidence goes.
_PRIOR = np.zeros(FEATURES, np.float32)
_PRIOR[[FITTED, CENTROID, NAMED, IS_PREFERRED]] = 0.5, 2.0, 2.5, 0.2
_PRIOR_ODDS = -4.5
_LIFT = 64.0  # keeps the unit that carries the prior above zero, where it is linear

_BATCH, _RIGHT_IN_BATCH = 512, 128
_STEPS, _RATE = 700, 0.02
_SHRINKAGE = 40.0  # the weights' squares count as this many times half a candidate's loss
_LEAST_TO_FIT = 20  # right candidates, and as many wrong
_WORTHWHILE = 0.5
_SEVERAL = 1.5  # labels a text, on average


def _with_prior(inner: Floats, offsets: Floats, outer: Floats, offset: float) -> Ranker:
    return Ranker(
        np.column_stack([_PRIOR, inner.T]).astype(np.float32, order="C"),
        np.hstack([_LIFT, offsets, offset + _PRIOR_ODDS - _LIFT], dtype=np.float32),
        np.hstack([1, outer], dtype=np.float32),
        np.zeros(1, np.float32),
    )


def prior_ranker() -> Ranker:
    inner = np.zeros((HIDDEN - 1, FEATURES), np.float32)
    return _with_prior(inner, inner[:, 0], inner[:, 0], 0)


def can_fit(right: Mask) -> bool:
    return bool(_LEAST_TO_FIT <= right.sum() <= right.size - _LEAST_TO_FIT)


def fit_ranker(features: Floats, right: Mask) -> Ranker:
    """Adam on the log loss. Right candidates are few, so each batch takes extra ones at a lower weight."""
    if not can_fit(right):
        return prior_ranker()
    generator = np.random.default_rng(0)
    mean, spread = features.mean(axis=0), features.std(axis=0) + np.float32(0.03)
    scaled, prior = (features - mean) / spread, features @ _PRIOR + _PRIOR_ODDS
    weights, units = np.zeros((HIDDEN - 1) * (FEATURES + 2) + 1, np.float32), HIDDEN - 1
    inner, outer, offsets, offset = np.split(weights, np.cumsum([units * FEATURES, units, units]))
    inner = inner.reshape(units, FEATURES)
    inner[:], outer[:] = generator.normal(0, FEATURES**-0.5, inner.shape), generator.normal(0, 0.1, units)

    shares = _RIGHT_IN_BATCH, _BATCH - _RIGHT_IN_BATCH
    pools = zip((np.flatnonzero(right), np.flatnonzero(~right)), shares, strict=True)
    batches = np.hstack([generator.choice(pool, (_STEPS, size)) for pool, size in pools])
    worth = np.repeat([right.mean() / shares[0], (1 - right.mean()) / shares[1]], shares).astype(np.float32)
    shrinkage = (np.arange(len(weights)) < units * (FEATURES + 1)) * np.float32(_SHRINKAGE / len(right))
    drift, power = np.zeros_like(weights), np.zeros_like(weights)
    for step, batch in enumerate(batches, 1):
        inputs = scaled[batch]
        hidden = np.maximum(inputs @ inner.T + offsets, 0)
        errors = (expit(hidden @ outer + offset + prior[batch]) - right[batch]) * worth
        back = np.outer(errors, outer) * (hidden > 0)
        slope = np.hstack([(back.T @ inputs).ravel(), errors @ hidden, back.sum(axis=0), errors.sum()])
        slope += shrinkage * weights
        drift += 0.1 * (slope - drift)
        power += 0.01 * (slope**2 - power)
        rate = _RATE * min(step / 20, 1) * (1 - step / _STEPS)
        weights -= rate * drift / (np.sqrt(power / (1 - 0.99**step)) + 1e-8)
    return _with_prior(inner / spread, offsets - inner / spread @ mean, outer, float(offset[0]))


def log_odds(ranker: Ranker, features: Floats) -> Floats:
    hidden = np.maximum(features @ ranker.inner + ranker.offsets[:-1], 0)
    return np.asarray(hidden @ ranker.outer + ranker.offsets[-1])


class Rescaling(NamedTuple):
    """What makes a ranker's log odds hold on texts that it was not fitted to. The highest fall most short."""

    scale: float
    shift: float
    doubt: float

    def probabilities(self, odds: NDArray[np.floating]) -> Floats:
        scaled = self.scale * odds + self.shift
        return np.asarray(expit(scaled - self.doubt * np.maximum(scaled, 0)))

    def applied(self, ranker: Ranker) -> Ranker:
        offsets = np.append(ranker.offsets[:-1], ranker.offsets[-1] * self.scale + self.shift)
        parts = offsets, ranker.outer * self.scale, np.array([self.doubt])
        return Ranker(ranker.inner, *(part.astype(np.float32) for part in parts))


def fit_rescaling(odds: Floats, right: Mask) -> Rescaling:
    likeliest = np.argsort(-odds, kind="stable")[: 10 * int(right.sum())]  # those that anyone will read
    stated, hits = odds[likeliest].astype(np.float64), right[likeliest]

    def loss(shape: NDArray[np.float64]) -> float:
        chances = Rescaling(*shape).probabilities(stated)
        return float(-np.log(np.where(hits, chances, 1 - chances) + 1e-12).sum() + (shape[2] - 0.1) ** 2)

    return Rescaling(*map(float, minimize(loss, [1, 0, 0.1], bounds=[(0.2, 2), (-4, 4), (0, 0.9)]).x))


def least_probability(probabilities: Floats, right: Mask, precision: float) -> float:
    """The least at which held-out subjects apply as often as wanted, beyond chance. Both arrays are flat."""
    order, taken = np.argsort(-probabilities, kind="stable"), np.arange(1, len(right) + 1)
    margins = np.sqrt(precision * (1 - precision) / taken)
    holds = (np.cumsum(right[order]) / taken - margins >= precision) & (probabilities[order] > 0)
    # Too few to show it: a calibrated probability is then the best promise there is.
    return float(probabilities[order][holds][-1]) if holds.any() else precision


def thresholds_for(probabilities: Floats, right: Mask, precision: float | None, labels: float) -> Thresholds:
    """Both arrays are (texts, candidates), the best first. A text has so many `labels` on average.

    A `precision` holds of first subjects, and of all together. Without one, a subject applies where it is
    likelier right than wrong, as even people who choose several seldom agree more. Where texts have one
    label, `classified` promises what it does in any model.
    """
    if precision is None and labels >= _SEVERAL:
        return Thresholds(_WORTHWHILE, _WORTHWHILE)
    of_firsts = least_probability(probabilities[:, 0], right[:, 0], precision or DEFAULT_PRECISION)
    if precision is None:
        return Thresholds(max(of_firsts, _WORTHWHILE), _WORTHWHILE)
    least = least_probability(probabilities.ravel(), right.ravel(), precision)
    sure = probabilities[:, 0] >= least
    if right[sure, 0].sum() < precision * sure.sum():
        least = max(least, of_firsts)
    return Thresholds(least, least)
