"""Whether a list of names covers a collection, and if not, which documents it leaves out.

No fixed nearness tells that: a document is far from a broad name that it belongs to, and near a narrow one
that it does not. But the more names a complete list has, the nearer its documents are to one, by a rule that
held on the training splits of nine collections with 4 to 150 classes. A partial list falls short of that.
"""

import numpy as np
from numpy.typing import NDArray

from classmark.model.unlabelled.neighbours import Floats, Neighbourhood

Mask = NDArray[np.bool_]

_LEAST_LIKENESS = 0.1  # that a name's best documents need
_REACH_SHARE = 0.23  # of nearness: that which comes by joins to a name's best documents, not by its wording
# With a teacher and without: the nearness that `_FARTHEST` of the documents lack under a complete list of one
# name, and what that gains with the logarithm of the number of names.
_USUAL = {True: (0.027, 0.136), False: (-0.017, 0.077)}
_FARTHEST = 0.3
_NARROW = 0.6  # times the names' peak likeness is usual too: those that fit some documents closely are narrow
_MOST_NAMES = 200  # beyond which the rule is untried, and taken to gain no more
_LEEWAY = (0.01, 0.07)  # of shortfall, always and over the root of the number of names. Twice it is partial.
_NEEDED = (0.13, 0.8)  # by a document under a partial list: this much, and this share of the usual nearness
_WRONG_NAMES = 0.75  # if labelled documents are far this often, relative to all, the names are at fault


def _peaks(likeness: Floats) -> Floats:
    """For each name, the likeness of its tenth nearest document, or a nearer one in a small collection."""
    tenth = np.sort(likeness, axis=0)[-min(10, len(likeness) // likeness.shape[1] // 4 + 1)]
    return np.asarray(np.maximum(tenth, 1e-6))


def most_alike(likeness: Floats, share: float) -> Floats:
    """For each name, 1 at the documents that have this share of its peak."""
    return np.asarray(likeness >= np.maximum(share * _peaks(likeness), _LEAST_LIKENESS), np.float32)


def _reach(near: Neighbourhood, starts: Floats) -> Floats:
    reached = near.averaged(starts, 0.97, 25)
    return np.asarray(_REACH_SHARE * np.sqrt(reached / _peaks(reached)))


def uncovered(near: Neighbourhood, known: Floats) -> Mask:
    """`known` is (documents, names), with 1 at each true label."""
    likeness, is_labelled = near.averaged(near.likeness, 0.85, 8), known.any(axis=1)
    peaks = np.maximum(_peaks(likeness), _LEAST_LIKENESS)
    nearness = near.averaged(
        (1 - _REACH_SHARE) * likeness / peaks + _reach(near, most_alike(likeness, 0.9)), 0.8, 8
    )
    nearest, names = nearness.max(axis=1), known.shape[1]
    base, gain = _USUAL[near.is_taught]
    usual = max(base + gain * np.log(min(names, _MOST_NAMES)), _NARROW * peaks.mean())
    leeway = _LEEWAY[0] + _LEEWAY[1] / np.sqrt(names)
    partial = np.clip((usual - np.quantile(nearest, _FARTHEST)) / leeway - 1, 0, 1) if names > 1 else 1
    needed = np.quantile(nearest, partial * np.mean(nearest < _NEEDED[0] + _NEEDED[1] * usual))
    far = nearest < needed
    if far[is_labelled].sum() > _WRONG_NAMES * far.mean() * is_labelled.sum():
        return np.zeros(len(far), np.bool_)
    return np.asarray(((nearness + _reach(near, known)).max(axis=1) < needed) & ~is_labelled)
