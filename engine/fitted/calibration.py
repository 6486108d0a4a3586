"""From held-out scores: the ensemble's mix, a posterior that means what it says, and the thresholds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from classmark.engine.fitted.ranking import mean_logs, rank_features

Floats = NDArray[np.float32]

USUAL_MIX = np.array([4.0, 0.5, 0.2])  # where there is little to judge by, the fit stays near this
LEAST_CONFIDENCE = 0.5  # a class that is likelier wrong than right is never `classified`
_DOUBT_UNIT = 0.1  # brings it to the scale of the other two that are fitted with it

_MARGIN = 0.7  # standard errors, by which a threshold from a few labels aims over the precision
_UNDER_FLOOR = 0.045  # the share of held-out texts that are given up, to turn away those of no class
_HIGHEST_FLOOR = 0.5  # of the median: where all texts are alike, a new one need not be
_FLOOR_STEPS = 12  # log odds from the floor up to the median

_LEAST_FURTHER_LABELS = 5
_WORTHWHILE = 0.5  # a class is given where it is likelier right than wrong
_RELUCTANCE = 32  # the gain that a class's threshold must show to move all the way
_RANKED = 10  # of a text's classes, that a ranking is calibrated on
_RIVALRIES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Judged:
    """Held-out texts, with what each member said of them."""

    scores: Floats  # (members, texts, classes)
    lengths: Floats
    primary: NDArray[np.int32]
    labels: NDArray[np.bool_]  # (texts, classes)
    known: Floats  # each text's share of known keywords


@dataclass(frozen=True)
class PosteriorFit:
    """Scores are `mix · members`. A class's gap is its lag behind the best, times `heat * length ** power`.

    Its log posterior is `-gap / (1 + doubt * gap)`, less a constant. Without the doubt, the scale that suits
    close calls would make clear ones far surer than they prove to be.
    """

    mix: Floats
    heat: float = 1.0
    power: float = 0.0
    doubt: float = 0.0

    def scores(self, judged: Judged) -> Floats:
        return np.tensordot(self.mix, judged.scores, 1)

    def posteriors(self, judged: Judged) -> Floats:
        scores = self.scores(judged)
        gaps = (scores.max(axis=1, keepdims=True) - scores) * (self.heat * judged.lengths**self.power)[
            :, None
        ]
        return np.asarray(softmax(-gaps / (1 + self.doubt * gaps), axis=1))


def _fit_mix(judged: Judged) -> Floats:
    """The mix under which the true classes are likeliest."""
    rows = np.arange(len(judged.primary))

    def loss(mix: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs = log_softmax(np.tensordot(mix.astype(np.float32), judged.scores, 1), axis=1)
        excess = np.exp(logs)
        excess[rows, judged.primary] -= 1
        slope = np.tensordot(judged.scores, excess, 2) + (mix - USUAL_MIX)
        return -logs[rows, judged.primary].sum(dtype=np.float64) + ((mix - USUAL_MIX) ** 2).sum() / 2, slope

    bounds = [(0.5, None), (0, None), (0, None)]
    return np.asarray(
        minimize(loss, USUAL_MIX, jac=True, bounds=bounds, options={"maxiter": 30}).x, np.float32
    )


def calibrate(judged: Judged) -> PosteriorFit:
    mix = _fit_mix(judged)
    scores = PosteriorFit(mix).scores(judged)
    # The first class's posterior is the one that users act on, so its shape is fitted apart.
    right = np.where(scores.argmax(axis=1) == judged.primary, 1 - 1 / (len(scores) + 2), 0)
    behind = scores.max(axis=1, keepdims=True) - scores
    usual_length = float(np.median(judged.lengths))
    log_lengths = np.log(judged.lengths / usual_length)

    def loss(shape: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        gaps = behind * np.exp(shape[0] + shape[1] * log_lengths).astype(np.float32)[:, None]
        damping = 1 / (1 + np.float32(shape[2] * _DOUBT_UNIT) * gaps)
        gaps *= damping
        odds = np.exp(-np.minimum(gaps, 60))
        total = odds.sum(axis=1, dtype=np.float64)
        confidence = np.minimum(1 / total, 1 - 1e-7)
        pull = (confidence - right) / (1 - confidence) / total
        odds *= gaps
        by_heat, by_doubt = pull * (odds * damping).sum(axis=1), -pull * (odds * gaps).sum(axis=1)
        slope = np.array([by_heat.sum(), by_heat @ log_lengths, by_doubt.sum() * _DOUBT_UNIT])
        surprise = -(right * np.log(confidence) + (1 - right) * np.log1p(-confidence)).sum()
        return surprise + shape @ shape, slope + 2 * shape

    bounds = [(-2, 2), (-0.5, 1), (0, 2)]
    scale, power, doubt = minimize(loss, np.zeros(3), jac=True, bounds=bounds, options={"maxiter": 30}).x
    return PosteriorFit(
        mix, float(np.exp(scale) / usual_length**power), float(power), float(doubt * _DOUBT_UNIT)
    )


def confidence_threshold(confidence: Floats, right: NDArray[np.bool_], precision: float) -> float:
    """The least confidence at which held-out texts are right as often as wanted, beyond chance."""
    order = np.argsort(-confidence, kind="stable")
    taken = np.arange(1, len(order) + 1)
    measured = np.cumsum(right[order]) / taken
    holds = measured - np.sqrt(precision * (1 - precision) / taken) >= precision
    # Too few to show it: a calibrated confidence is then the best promise there is.
    least = confidence[order][np.flatnonzero(holds)[-1]] if holds.any() else precision
    return max(float(least), LEAST_CONFIDENCE)


def expected_threshold(confidence: Floats, precision: float) -> float:
    """The same from a few labels, whose hits and misses are too noisy to count, though enough for a curve."""
    ranked = np.sort(confidence)[::-1]
    precision += _MARGIN * np.sqrt(precision * (1 - precision) / len(ranked))
    holds = np.cumsum(ranked) >= precision * np.arange(1, len(ranked) + 1)
    return max(float(ranked[holds].min(initial=precision)), LEAST_CONFIDENCE)


def support_floor(supports: Floats) -> tuple[float, float]:
    """The floor and its steepness, from the `support` of each held-out text."""
    floor, median = np.quantile(supports, [_UNDER_FLOOR, 0.5]).tolist()
    floor = min(floor, _HIGHEST_FLOOR * median)
    return floor, _FLOOR_STEPS / max(median - floor, 1e-3)


def belonging(supports: Floats, floor: float, steepness: float) -> Floats:
    """The most confidence that texts with this support get."""
    return np.asarray(expit((supports - floor) * steepness))


def standings(scores: Floats, confidence: Floats, rivalry: float) -> Floats:
    """Scores over their text's baseline: the mean class at a rivalry of 0, all classes together at 1.

    Where further labels are near misses, as cross-lists are, a class's posterior tells most. Where they are
    topics that come together, one must not be held down by the strength of another.
    """
    top = scores.max(axis=1) - np.log(confidence)
    return np.asarray(scores - ((1 - rivalry) * scores.mean(axis=1) + rivalry * top)[:, None])


def _common_threshold(standing: Floats, gains: Floats) -> tuple[float, float]:
    """The most that one threshold for all classes gains, and that threshold. Both arrays are flat."""
    most = min(len(gains), 3 * int(np.count_nonzero(gains > 0)) + 1)  # more guesses than this can only lose
    order = np.argpartition(-standing, most - 1)[:most]
    order = order[np.argsort(-standing[order], kind="stable")]
    totals = np.cumsum(gains[order])
    return float(totals.max()), float(standing[order[totals.argmax()]])


def class_thresholds(scores: Floats, confidence: Floats, labels: Mask) -> tuple[float, Floats]:
    """The rivalry, and each class's threshold on `standings`; infinite for one-label data.

    A threshold starts from a common one and moves as far as its data supports.
    """
    if labels.sum() - len(labels) < _LEAST_FURTHER_LABELS:
        return 0.0, np.full(scores.shape[1], np.inf, np.float32)
    open_ = np.ones(scores.shape, np.bool_)
    open_[np.arange(len(scores)), scores.argmax(axis=1)] = False
    gains = np.where(open_, labels - np.float32(_WORTHWHILE), 0)
    _, common, rivalry = max(
        (*_common_threshold(standings(scores, confidence, rivalry)[open_], gains[open_]), rivalry)
        for rivalry in _RIVALRIES
    )
    standing = standings(scores, confidence, rivalry)
    shifts = np.linspace(-1.5, 1.5, 31) * scores.std(axis=1).mean()
    by_shift = np.stack([(gains * (standing >= common + shift)).sum(axis=0) for shift in shifts])
    best = (by_shift - _RELUCTANCE * np.linspace(-1, 1, 31)[:, None] ** 2).argmax(axis=0)
    return rivalry, (common + shifts[best]).astype(np.float32)


def further_odds(posteriors: Floats, labels: Mask) -> tuple[float, ...]:
    """What `ranking.chances` takes: a logistic fit of whether each of a text's likeliest classes applies."""
    if labels.sum() - len(labels) < _LEAST_FURTHER_LABELS:
        return ()
    rows, classes = (
        np.arange(len(labels))[:, None],
        np.argsort(-posteriors, axis=1, kind="stable")[:, :_RANKED],
    )
    features = np.concatenate(rank_features(posteriors[rows, classes], mean_logs(posteriors)))
    applies = labels[rows, classes].ravel()

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = features @ weights
        surprise = np.logaddexp(0, np.where(applies, -odds, odds)).sum()
        return surprise + weights[:-1] @ weights[:-1] / 2, (expit(odds) - applies) @ features + [
            *weights[:-1],
            0,
        ]

    bounds = [(0.05, None), (None, None), (None, 0), (None, None), (None, None)]
    return tuple(map(float, minimize(loss, [0.5, 0, 0, 0, 0], jac=True, bounds=bounds).x))
