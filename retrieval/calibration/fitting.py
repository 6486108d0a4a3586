"""Fits a policy to queries whose plain top 10 is known. Pure arithmetic, and no labels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from classmark.engine.distance import Vector
from classmark.retrieval.cells.matrix import FEATURES, Cells, Reading
from classmark.retrieval.cells.policy import (
    FLOOR,
    WIDEST_ROUTE,
    Point,
    Policy,
    choose,
    limits,
    posteriors,
    run_cost,
)
from classmark.retrieval.cells.router import Circumstances, Router
from classmark.retrieval.verdicts.evidence import margin

FEWEST_QUERIES = 40
PRICES = np.geomspace(3, 1e-3, 100)
_FLOOR_QUANTILES = (0, 0.01, 0.02, 0.05, 0.1, 0.2)
_FITTED_PAIRS = 600_000  # of a query and a cell; so few weights need no more
_CLASS_PAIRS = 1_500_000  # more, since a query has ten hits and only one class
_CLEARLY_LESS = 0.9  # a higher floor must save more than luck would

Table = NDArray[np.float64]  # (queries, prices)


@dataclass(frozen=True)
class Trial:
    """A query, read with a matrix that never saw its document."""

    style: str
    reading: Reading
    places: NDArray[np.int64]
    """The cells of its plain top hits."""
    unplaced: int
    """Its top hits that have no current class, and are always searched."""


def fit_policy(trials: Sequence[Trial], router: Router, given: Circumstances, classified: float) -> Policy:
    """`classified` is the share of the index that lies in the cells. The rest is always searched."""
    cells = router.cells
    weights = _fit_weights(trials, len(cells.shares))
    kept, shares = np.ones((2, len(trials), len(PRICES)))
    magnitudes = np.empty(len(trials))
    for number, trial in enumerate(trials):
        in_cells, _, magnitudes[number] = posteriors(trial.reading.features, weights, cells.ranks)
        if trial.reading.matches >= FLOOR:
            cost = run_cost(trial.reading, router.counted, router.is_sorted, given.favours_title)
            chosen = choose(in_cells, cells.shares, trial.reading.needed, PRICES, cost, *limits(given.keep))
            searched = chosen @ cells.shares
            routed = (searched > 0) & (searched <= WIDEST_ROUTE)
            found = chosen[:, trial.places].sum(axis=1) + trial.unplaced
            kept[number, routed] = found[routed] / (len(trial.places) + trial.unplaced)
            shares[number, routed] = 1 - classified * (1 - searched[routed])

    styles = np.array([trial.style for trial in trials])
    best, least = Policy([], 0.0, []), np.inf
    for floor in np.quantile(magnitudes, _FLOOR_QUANTILES).tolist():
        whole = (magnitudes < floor)[:, None]
        curve = _curve(np.where(whole, 1, kept), np.where(whole, 1, shares), styles)
        policy = Policy(weights.tolist(), floor, curve)
        share = point.share if (point := policy.point(given.keep)) else 1.0
        if share < _CLEARLY_LESS * least:
            best, least = policy, share
    return best


def _curve(kept: Table, shares: Table, styles: NDArray[np.str_]) -> list[Point]:
    """What is assured holds for all the queries together, and for each style of query apart."""
    assured = _lower_bound(kept)
    for style in np.unique(styles):
        alike = kept[styles == style]
        if len(alike) >= FEWEST_QUERIES:
            # A small sample's own margin would be so wide that it alone would set the price.
            bound = _lower_bound(alike) if len(alike) >= 5 * FEWEST_QUERIES else alike.mean(axis=0)
            assured = np.minimum(assured, bound)
    columns = np.column_stack([PRICES, assured, kept.mean(axis=0), shares.mean(axis=0)])
    return [Point(*row) for row in columns.tolist()]


def _lower_bound(kept: Table) -> NDArray[np.float64]:
    return np.asarray(kept.mean(axis=0) - kept.std(axis=0, ddof=1) * margin(1, len(kept)))


def _fit_weights(trials: Sequence[Trial], cells: int) -> Vector:
    """Maximum likelihood for the cells in which the hits lie."""
    placed = [trial for trial in trials if len(trial.places)] or list(trials)
    used = placed[:: -(-len(placed) * cells // _FITTED_PAIRS)]
    hits = np.stack([np.bincount(trial.places, minlength=cells) for trial in used]).astype(np.float32)

    def misfit(logs: Vector) -> tuple[float, Vector]:
        return -(hits * logs).sum(dtype=float), np.exp(logs) * hits.sum(axis=1, keepdims=True) - hits

    return _likeliest_weights([trial.reading for trial in used], misfit, prior=1)


def fit_class_weights(described: Iterable[tuple[Reading, int]], cells: Cells) -> list[float] | None:
    """Maximum likelihood for the class of the document that each query was drawn from, given by its cell."""
    used = list(islice(described, _CLASS_PAIRS // len(cells.ranks)))
    if len(used) < FEWEST_QUERIES:
        return None
    is_own = cells.ranks == cells.ranks[[cell for _, cell in used], None]

    def misfit(logs: Vector) -> tuple[float, Vector]:
        in_cells = np.exp(logs)
        in_class = (in_cells * is_own).sum(axis=1, keepdims=True) + np.float32(1e-12)
        return -np.log(in_class).sum(dtype=float), in_cells - in_cells * is_own / in_class

    return list(_likeliest_weights([reading for reading, _ in used], misfit, prior=0.1).tolist())


def _likeliest_weights(
    readings: Sequence[Reading], misfit: Callable[[Vector], tuple[float, Vector]], prior: float
) -> Vector:
    """`misfit` takes the logarithms of the posteriors, (queries, cells), to a loss and its gradient."""
    features = np.stack([reading.features for reading in readings], axis=1)  # (FEATURES, queries, cells)
    scales = features.std(axis=(1, 2)) + 1e-3
    flat = features.reshape(FEATURES, -1)
    flat /= scales[:, None]

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = (weights.astype(np.float32) @ flat).reshape(len(readings), -1)
        value, errors = misfit(log_softmax(logits, axis=1))
        return prior * float(weights @ weights) + value, 2 * prior * weights + flat @ errors.ravel()

    options = {"maxiter": 50, "gtol": 3 * prior}
    return np.asarray(
        minimize(loss, np.zeros(FEATURES), jac=True, method="BFGS", options=options).x / scales, np.float32
    )
