"""A class for every document, from a few labels, from the classes' names, or from earlier guesses.

The settings were chosen on held-out parts of training splits, some with even classes and some not.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, softmax

from classmark.engine.errors import ClassmarkError
from classmark.engine.result import NO_CLASS
from classmark.model.unlabelled.neighbours import LONG, SHORT, Floats, Neighbourhood, unit

Classes = NDArray[np.int32]
"""For each document, a class's number, the number of classes for "none of these", or NO_CLASS if unknown."""
Mask = NDArray[np.bool_]

_ROUNDS = 2  # of finding neighbours afresh
_GUESSED_MASS = 2.0  # how many labels a class's guesses are worth together
_NAME_WEIGHT = 1.5
_TELLING_NAMES = 0.4  # names that predict this share of the labels, beyond chance, get their full weight
_PULL = (
    0.8  # of classes towards their likely sizes. 1 would force them, and at 0 one swallows its neighbours.
)
_UNEVEN, _EVEN = 0.6, 0.85  # of a first count's classes, the effective share at which they are taken to be so
_MOST_SOLVED = 2000  # labels that a first count goes by
# The nearness to some name that a document needs, where a class's best documents have 1.5. It is for a
# sentence and for a long text, which is about more than its class, and with and without a teacher.
_NEAR = {True: (0.68, 0.47), False: (0.35, 0.18)}
_LEAST_LIKENESS = 0.1  # that a name's best documents need
_LEAST_REST = 0.25  # of the documents. Fewer that are far from every name are only oddly worded.


class _Sizes(NamedTuple):
    shares: Floats  # by class
    pull: float


def spread_classes(near: Neighbourhood, labels: Classes, guesses: Classes, named: Mask) -> Classes:
    """`labels` are true, and `guesses` may be overturned. A class that has neither must be `named`."""
    if (guesses != NO_CLASS).any():
        memberships = _from_guesses(near, labels, guesses, named)
    else:
        memberships = _from_names_and_labels(near, labels, named)
    found = np.where(near.placed, memberships.argmax(axis=1), NO_CLASS)
    return np.where(labels == NO_CLASS, found, labels).astype(np.int32)


def _from_guesses(near: Neighbourhood, labels: Classes, guesses: Classes, named: Mask) -> Floats:
    """Neighbours outvote a stray guess, and a class that is new takes the documents most like its name."""
    count = len(named)
    known, guessed = _one_hot(labels, count + 1), _one_hot(guesses, count + 1)
    is_new = ~guessed[:, :count].any(axis=0)
    likeness = near.spread(near.likeness, 0.85, 8)
    taken = np.pad(_most_alike(likeness, 0.6) * (named & is_new), ((0, 0), (0, 1)))
    start = np.where(taken.any(axis=1, keepdims=True), taken, guessed) + known * np.float32(20)
    return near.seen_by(near.spread(start, 0.8, 8)).spread(start, 0.8, 8)


def _from_names_and_labels(near: Neighbourhood, labels: Classes, named: Mask) -> Floats:
    count = len(named)
    far = _far_from_names(near, labels) if named.all() else np.zeros(len(labels), np.bool_)
    known, weight = _one_hot(labels, count), _name_weight(near, labels)
    sizes = _likely_sizes(near, known, weight, ~far & (labels == NO_CLASS))
    memberships, graph = None, near
    for _ in range(_ROUNDS + 1):
        graph = near if memberships is None else near.seen_by(memberships)
        names, start = _scaled(graph.spread(near.likeness, 0.85, 8)), known
        if not known.any(axis=0).all():
            guessed = _by_name(graph, names, ~far, sizes, memberships) * named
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
    rows, chance = labels != NO_CLASS, 1 / max(near.likeness.shape[1], 2)
    right = (near.likeness[rows].argmax(axis=1) == labels[rows]).sum()
    skill = ((right + 1) / (rows.sum() + 1) - chance) / (1 - chance)
    return _NAME_WEIGHT * float(np.clip(skill / _TELLING_NAMES, 0, 1))


def _likely_sizes(near: Neighbourhood, known: Floats, name_weight: float, covered: Mask) -> _Sizes:
    """A first count is rough, so the classes are taken to be even unless it is far from that."""
    scores = 0.5 * name_weight * _scaled(near.spread(near.likeness, 0.85, 8))
    if known.any(axis=0).all():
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


def _peaks(likeness: Floats) -> Floats:
    """For each name, the likeness of its tenth nearest document, or a nearer one in a small collection."""
    tenth = np.sort(likeness, axis=0)[-min(10, len(likeness) // likeness.shape[1] // 4 + 1)]
    return np.asarray(np.maximum(tenth, 1e-6))


def _most_alike(likeness: Floats, share: float) -> Floats:
    return np.asarray(likeness >= np.maximum(share * _peaks(likeness), _LEAST_LIKENESS), np.float32)


def _far_from_names(near: Neighbourhood, labels: Classes) -> Mask:
    """The documents that are neither like any name nor joined to those that are, if there are many."""
    likeness, is_labelled = near.spread(near.likeness, 0.85, 8), labels != NO_CLASS
    anchors = _most_alike(likeness, 0.8)
    reached = near.spread(anchors, 0.97, 25)
    nearness = (
        likeness / np.maximum(_peaks(likeness), _LEAST_LIKENESS) + np.sqrt(reached / _peaks(reached)) / 2
    )
    needed = np.interp(near.length, (SHORT, LONG), _NEAR[near.is_taught])
    far = (nearness * anchors.any(axis=0)).max(axis=1) < needed
    # Labelled documents belong. If they are nearly as often far as the others, the names are what is wrong.
    if far.mean() < _LEAST_REST or far[is_labelled].sum() > 0.5 * far.mean() * is_labelled.sum():
        return np.zeros(len(labels), np.bool_)
    if far.all():
        raise ClassmarkError(
            "No document resembles any of the classes. Check that they suit these documents, "
            "add a description to each, or label a few documents."
        )
    return np.asarray(far & ~is_labelled)
