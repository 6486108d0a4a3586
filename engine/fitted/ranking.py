"""From a posterior, which says how likely a class is to be the primary one, to the chance that it applies."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_LEAST = np.float32(1e-18)  # the kernel rounds a smaller posterior to 0


def further_signs(posteriors: Floats) -> tuple[Floats, Floats]:
    """Each class's log posterior, and their mean in each text."""
    logs = np.log(np.maximum(posteriors, _LEAST))
    return logs, logs.mean(axis=1, keepdims=True)


def chances(posteriors: Floats, confidence: NDArray[np.float64], further: Sequence[float]) -> Floats:
    """`further` gives the log odds of being a further label, and is empty where texts have only one.

    Whatever has lowered a text's confidence below its posterior lowers all its classes alike.
    """
    trust = (confidence / np.maximum(posteriors.max(axis=1), _LEAST)).astype(np.float32)
    if further:
        logs, mean = further_signs(posteriors)
        odds = np.float32(further[0]) * logs + np.float32(further[1]) * mean + np.float32(further[2])
        posteriors = posteriors + (1 - posteriors) / (1 + np.exp(np.minimum(-odds, 80)))
    return np.asarray(posteriors * trust[:, None])
