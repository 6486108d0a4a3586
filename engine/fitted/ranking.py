"""From a posterior, which says how likely a class is to be the primary one, to the chance that it applies."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_LEAST = np.float32(1e-18)  # the kernel rounds a smaller posterior to 0


def mean_logs(posteriors: Floats) -> Floats:
    """Of each text's classes. A class that stands far over this has keywords of its own there."""
    return np.asarray(np.log(np.maximum(posteriors, _LEAST)).mean(axis=1))


def rank_features(ranked: Floats, means: Floats) -> NDArray[np.float64]:
    """(texts, ranks, features), from each text's highest posteriors in order, and its `mean_logs`."""
    ranks = np.arange(1, ranked.shape[1] + 1)
    features = np.log(np.maximum(ranked, _LEAST)), means[:, None], np.log(ranks), ranks == 1, 1.0
    return np.stack(np.broadcast_arrays(*features), axis=2)


def chances(
    ranked: Floats, means: Floats, confidence: NDArray[np.float64], weights: Sequence[float]
) -> Floats:
    """`weights` turn `rank_features` into log odds, and are empty where texts have only one label.

    Whatever has lowered a text's confidence below its posterior lowers all its classes alike.
    """
    trust = confidence / np.maximum(ranked[:, 0], _LEAST)
    if weights:
        applies = 1 / (1 + np.exp(np.minimum(-rank_features(ranked, means) @ weights, 80)))
        ranked = np.minimum.accumulate(np.maximum(applies, ranked), axis=1) * (ranked > 0)
    return np.asarray(ranked * trust[:, None], np.float32)
