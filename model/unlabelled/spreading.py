"""A class for every document, from a few labels, from the classes' names, or from earlier guesses.

The settings were chosen on held-out parts of training splits, some with even classes and some not.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, softmax

from classmark.engine.result import NO_CLASS
from classmark.model.unlabelled.coverage import Mask, most_alike, uncovered
from classmark.model.unlabelled.neighbours import Floats, Neighbourhood, unit

Classes = NDArray[np.int32]
"""For each document, a class's number, the number of classes for "none of these", or NO_CLASS if unknown."""

_ROUNDS = 2  # of finding neighbours afresh
_GUESSED_MASS = 2.0  # how many labels a class's guesses are worth together
_NAME_WEIGHT = 1.5
_TELLING_NAMES = 0.4  # names that predict this share of the labels, beyond chance, get their full weight
_PULL = 0.8  # of classes towards their likely sizes: 1 forces them, and at 0 one swallows its neighbours
_UNEVEN, _EVEN = 0.6, 0.85  # of a first count's classes, the effective share at which they are taken to be so
_FEW_LONE = 0.25  # of the labels
_MOST_SOLVED = 2000  # labels that a first count goes by


class _Sizes(NamedTuple):
    shares: Floats  # by class
    pull: float


def spread_classes(near: Neighbourhood, labels: Classes, guesses: Classes, is_listed: Mask) -> Classes:
    """`labels` are true, and `guesses` may be overturned. A class that has neither must be listed."""
    if (guesses != NO_CLASS).any():
        memberships = _from_guesses(near, labels, guesses, is_listed)
    else:
        memberships = _from_names_and_labels(near, labels, is_listed)
    found = np.where(near.placed, memberships.argmax(axis=1), NO_CLASS)
    return np.where(labels == NO_CLASS, found, labels).astype(np.int32)


def _from_guesses(near: Neighbourhood, labels: Classes, guesses: Classes, is_listed: Mask) -> Floats:
    """Neighbours outvote a stray guess, and a class that is new takes the documents most like its name."""
    count = len(is_listed)
    known, guessed = _one_hot(labels, count + 1), _one_hot(guesses, count + 1)
    is_new = ~guessed[:, :count].any(axis=0)
    likeness = near.spread(near.likeness, 0.85, 8)
    taken = np.pad(most_alike(likeness, 0.6) * (is_listed & is_new), ((0, 0), (0, 1)))
    start = np.where(taken.any(axis=1, keepdims=True), taken, guessed) + known * np.float32(20)
    return near.seen_by(near.spread(start, 0.8, 8)).spread(start, 0.8, 8)


def _from_names_and_labels(near: Neighbourhood, labels: Classes, is_listed: Mask) -> Floats:
    count = len(is_listed)
    known, weight = _one_hot(labels, count), _name_weight(near, labels)
    far = uncovered(near, known) if is_listed.all() else np.zeros(len(labels), np.bool_)
    far |= labels == count
    sizes = _likely_sizes(near, known, weight, ~far & (labels == NO_CLASS))
    memberships, graph = None, near
    for _ in range(_ROUNDS + 1):
        graph = near if memberships is None else near.seen_by(memberships)
        names, start = _scaled(graph.spread(near.likeness, 0.85, 8)), known
        if not known.any(axis=0).all():
            guessed = _by_name(graph, names, ~far, sizes, memberships) * is_listed
            start = known + guessed * (_GUESSED_MASS / np.maximum(guessed.sum(axis=0), 1))
        reached = graph.spread(start, 0.93 if known.any() else 0.6, 12)
        reached *= sizes.shares / (reached.sum(axis=0) + 1e-12)
        logs = np.log(reached / (reached.sum(axis=1, keepdims=True) + 1e-12) + 1e-3)
        memberships = np.zeros((len(labels), count + 1), np.float32)
        memberships[~far, :count] = _sized(3 * (logs + weight * names)[~far], sizes)
        memberships[far, count] = 1
        if far.any():  # the rest is no one subject, so its edge is drawn by neighbours alone
            far = graph.spread(np.where(far, 1, -1).astype(np.float32), 0.8, 8) > 0
    assert memberships is not None
    return memberships


def _one_hot(classes: Classes, width: int) -> Floats:
    return np.asarray(classes[:, None] == np.arange(width), np.float32)


def _scaled(scores: Floats) -> Floats:
    return np.asarray(scores / max(float(scores.max(axis=1).mean()), 1e-6))


def _name_weight(near: Neighbourhood, labels: Classes) -> float:
    """Labels such as `card_arrival` help to find their documents, and those such as `17` do not."""
    rows, chance = (
        (labels != NO_CLASS) & (labels < near.likeness.shape[1]),
        1 / max(near.likeness.shape[1], 2),
    )
    right = (near.likeness[rows].argmax(axis=1) == labels[rows]).sum()
    skill = ((right + 1) / (rows.sum() + 1) - chance) / (1 - chance)
    return _NAME_WEIGHT * float(np.clip(skill / _TELLING_NAMES, 0, 1))


def _likely_sizes(near: Neighbourhood, known: Floats, name_weight: float, covered: Mask) -> _Sizes:
    """A first count is rough, so the classes are taken to be even unless it is far from that."""
    scores = 0.5 * name_weight * _scaled(near.spread(near.likeness, 0.85, 8))
    uses = known.sum(axis=0)
    # Good and Turing: the share of lone labels is that of the documents whose class has none.
    if uses.all() or (uses == 1).sum() < _FEW_LONE * uses.sum():
        rows = np.flatnonzero(known.any(axis=1))
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_SOLVED]]
        points = near.points[rows]
        ridge = points.T @ np.linalg.solve(
            points @ points.T + np.eye(len(rows), dtype=np.float32), known[rows]
        )
        scores += _scaled(near.spread(near.points @ ridge, 0.7, 4))
    counted = np.bincount(scores[covered].argmax(axis=1), minlength=known.shape[1]) + 1.0
    evenness = np.exp(entr(counted / counted.sum()).sum()) / len(counted)
    skew = float(np.interp(evenness, (_UNEVEN, _EVEN), (1, 0)))
    sizes = (counted + 3) ** skew
    return _Sizes(np.asarray(sizes / sizes.sum(), np.float32), _PULL * (1 - skew))


def _sized(scores: Floats, sizes: _Sizes) -> Floats:
    """Memberships in which the classes are drawn towards these sizes: Sinkhorn's scaling."""
    shares, factors = softmax(scores, axis=1), np.ones(len(sizes.shares), np.float32)
    for _ in range(5):
        factors = (len(scores) * sizes.shares / (shares.T @ (1 / (shares @ factors)) + 1e-3)) ** sizes.pull
    shares *= factors
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _by_name(
    graph: Neighbourhood, names: Floats, covered: Mask, sizes: _Sizes, earlier: Floats | None
) -> Floats:
    """Memberships by likeness to a class's name, and to the documents that it has so far."""
    memberships = np.zeros_like(names)
    memberships[covered] = _sized(names[covered] / 0.07, sizes) if earlier is None else earlier[covered, :-1]
    centres = _scaled(graph.spread(graph.points @ unit(memberships.T @ graph.points).T, 0.7, 3))
    memberships[covered] = _sized((names + centres)[covered] / 0.1, sizes)
    return memberships
