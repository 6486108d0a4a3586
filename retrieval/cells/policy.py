"""Which cells are worth searching, given a query's posterior and what calibration settled for its kind."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, zeros
from classmark.engine.compiled import kernel
from classmark.engine.distance import Vector, magnitude, posterior
from classmark.retrieval.cells.matrix import Reading
from classmark.retrieval.route import RunsWhole

TOP = 10
FLOOR = 30  # a routed search with fewer hits than this runs again whole
PAYING_SHARE = 0.7
SHORT_WORDS, MEDIUM_WORDS = 4, 24
COMMON = 0.2  # of the documents hold a common word
_MATCHES_A_RANGE = 120
_LEAST_RUN_COST, _MOST_RUN_COST, _UNSORTED_RUN_COST = 0.0015, 0.008, 0.02

Chosen = NDArray[np.bool_]

WIDEST_ROUTE = 0.85  # past this share, a restriction costs more than it saves
_EVENNESS = 0.5
F = np.float32


class Length(StrEnum):
    """The kinds of query that are calibrated apart."""

    SHORT = "short"
    VAGUE = "vague"  # short, with a common word, as in "a note on". Its hits scatter far more
    MEDIUM = "medium"
    LONG = "long"

    @classmethod
    def of(cls, reading: Reading) -> "Length":
        length = cls.by_words(len(reading.known))
        return cls.VAGUE if length is cls.SHORT and reading.commonest >= COMMON else length

    @classmethod
    def by_words(cls, words: int) -> "Length":
        return cls.SHORT if words <= SHORT_WORDS else cls.MEDIUM if words <= MEDIUM_WORDS else cls.LONG

    def key(self, favours_title: bool) -> str:
        return f"{self}, in titles" if favours_title else self.value


def run_cost(reading: Reading, documents: int, is_sorted: bool, favours_title: bool) -> float:
    """The share of the index that is worth one more range. The quicker a query is, the fewer it affords."""
    if not is_sorted:  # there, every candidate is tested against every range
        return _UNSORTED_RUN_COST
    # On a small index nothing saves time, and the same charge would only make its routes coarse.
    matches_a_range = min(_MATCHES_A_RANGE, _LEAST_RUN_COST * documents) * (3 if favours_title else 1)
    return min(max(matches_a_range / max(reading.matches, 1), _LEAST_RUN_COST), _MOST_RUN_COST)


def limits(keep: float) -> tuple[float, float]:
    """The highest price and the least posterior that a route may have, whatever calibration found.

    Where classes are so distinct that any price would do, these keep a route from shaving the right one.
    """
    return 20 * (1 - keep), 1 - 1.5 * (1 - keep)


class Point(NamedTuple):
    """At this price per share searched, held-out queries kept `kept`, and others will keep `assured`."""

    price: float
    assured: float
    kept: float
    share: float


@dataclass(frozen=True)
class Policy:
    weights: list[float]
    """Turn a reading's features into the logarithm of a posterior."""
    floor: float
    """Queries of a lower magnitude run whole."""
    curve: list[Point]
    """From the highest price to the lowest."""
    excludes: bool = True
    """Whether the cluster was quicker told what to leave out than what to search."""

    class_weights: list[float] | None = None
    """Like `weights`, for the class of the document that a query describes. A table of format 1 has none."""

    @cached_property
    def class_vector(self) -> Vector:
        return np.array(self.class_weights or self.weights, np.float32)

    @cached_property
    def vector(self) -> Vector:
        return np.array(self.weights, np.float32)

    def point(self, keep: float) -> Point | None:
        return next((point for point in self.curve if point.assured >= keep), None)

    def price(self, keep: float, must_pay: bool) -> float:
        point = self.point(keep)
        if point is None or (must_pay and point.share >= PAYING_SHARE):
            raise RunsWhole("routing does not pay for queries of its length")
        return point.price


@kernel
def posteriors(
    features: NDArray[np.float32], weights: Vector, ranks: NDArray[np.int32]
) -> tuple[Vector, Vector, float]:
    """Where the query's best hits lie: the posterior over cells, that over classes, and its magnitude."""
    in_cells = zeros(len(ranks), np.float32)
    for feature in range(len(weights)):
        for cell in range(len(ranks)):
            in_cells[cell] += weights[feature] * features[feature, cell]
    posterior(in_cells, in_cells)
    in_classes = zeros(ranks[-1] + 1, np.float32)
    for cell in range(len(ranks)):
        in_classes[ranks[cell]] += in_cells[cell]
    return in_cells, in_classes, float(magnitude(in_classes))


@kernel
def choose(
    in_cells: Vector,
    shares: Vector,
    needed: Chosen,
    prices: NDArray[np.float64],
    run_cost: float,
    dearest: float,
    least_mass: float,
) -> Chosen:
    """For each price, the cells whose posterior pays for their size: shape (prices, cells).

    At one price for all, vague queries would be the ones to lose their hits, so they pay less. A price
    also falls until the cells hold `least_mass` of the posterior.
    """
    divergence = F(0)
    for cell in range(len(in_cells)):
        if in_cells[cell] > F(1e-4):
            divergence += in_cells[cell] * np.log(in_cells[cell] / (shares[cell] + F(1e-7)))
    chosen = np.empty((len(prices), len(in_cells)), np.bool_)
    offered = np.minimum(prices * np.exp(_EVENNESS * divergence), dearest)
    for number, price in enumerate(offered):
        if number and price == offered[number - 1]:
            chosen[number] = chosen[number - 1]
            continue
        while _buy(in_cells, shares, needed, price, run_cost, chosen[number]) < least_mass and price > 1e-3:
            price *= 0.6
    return chosen


@kernel
def _buy(
    in_cells: Vector, shares: Vector, needed: Chosen, price: float, run_cost: float, chosen: Chosen
) -> float:
    """Fill in the best choice of cells, and return its posterior.

    Each run of cells adds a range to the search, and is charged as `run_cost` of the index. So near
    neighbours are joined and a lone weak cell is left out. That makes the best choice a shortest path.
    """
    came_from_inside = np.empty((len(in_cells), 2), np.bool_)
    outside, inside = 0.0, -np.inf
    for cell in range(len(in_cells)):
        entering = outside - price * run_cost
        came_from_inside[cell, 0], came_from_inside[cell, 1] = inside > outside, inside > entering
        gain = 1.0 if needed[cell] else in_cells[cell] - price * shares[cell]
        outside, inside = max(outside, inside), max(inside, entering) + gain
    is_inside, mass = inside > outside, 0.0
    for cell in range(len(in_cells) - 1, -1, -1):
        chosen[cell] = is_inside
        mass += in_cells[cell] * is_inside
        is_inside = came_from_inside[cell, int(is_inside)]
    return mass


@kernel
def outline(
    chosen: Chosen, edges: NDArray[np.int64], ranks: NDArray[np.int32], shares: Vector, in_classes: Vector
) -> tuple[NDArray[np.int64], NDArray[np.int64], float]:
    """The edges of the runs left out; the classes searched, likeliest first; the share searched."""
    turns, count = empty(len(edges), np.int64), 0
    searched = zeros(len(in_classes), np.bool_)
    for cell in range(len(edges)):
        if (cell == len(chosen) or chosen[cell]) != (cell == 0 or chosen[cell - 1]):
            turns[count] = edges[cell]
            count += 1
        if cell < len(chosen) and chosen[cell] and shares[cell] > 0:
            searched[ranks[cell]] = True
    classes = np.flatnonzero(searched)
    return turns[:count], classes[np.argsort(-in_classes[classes])], float(shares[chosen].sum())
