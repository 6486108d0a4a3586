"""The Bayesian distance of a posterior: its magnitude and its direction. For kernels and Python alike."""

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import inline, whole
from classmark.engine.intrinsics import bits_of_float, float_from_bits

Vector = NDArray[np.float32]
F, U = np.float32, np.uint64
_SIGN = 1 << 31


@inline
def _exp(power: np.float32) -> np.float32:
    """e to a power of at most 0, to six digits. The C library's would keep the loop from vectorising."""
    twos = power * F(1.4426950408889634)
    twos = twos if twos > F(-60) else F(-60)  # squares of smaller values would be denormal, and slow
    whole = np.int32(twos - F(0.5))
    rest = (twos - F(whole)) * F(0.6931471805599453)
    series = F(1 / 24) + rest * (F(1 / 120) + rest * F(1 / 720))
    series = F(1) + rest * (F(1) + rest * (F(1 / 2) + rest * (F(1 / 6) + rest * series)))
    return F(series * float_from_bits(np.int32((whole + 127) << 23))) if twos > F(-60) else F(0)


@inline
def _rank(value: np.float32) -> np.int32:
    """An integer that sorts as the float does, and back again: integer maxima vectorise."""
    bits = bits_of_float(value)
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inline
def largest(values: Vector) -> np.float32:
    best = np.int32(-(2**31))
    for index in range(len(values)):
        best = max(best, _rank(values[U(index)]))
    return F(float_from_bits(_rank(float_from_bits(best))))


@inline
def direction(values: Vector) -> int:
    """The likeliest class of a posterior, or of its logarithms; the first of equals."""
    best, first = largest(values), np.uint32(2**32 - 1)
    for index in range(len(values)):  # a lesser value's sign outweighs any index; a test would not vectorise
        first = min(first, np.uint32(bits_of_float(values[U(index)] - best) & _SIGN | index))
    return whole(first & ~_SIGN)


@inline
def posterior(logs: Vector, out: Vector) -> None:
    """Turn summed log vectors into probabilities. A class at minus infinity gets 0; `out` may be `logs`."""
    best = largest(logs)
    total = F(0)
    for index in range(len(logs)):
        share = _exp(logs[U(index)] - best)
        out[U(index)] = share
        total += share
    for index in range(len(logs)):
        out[U(index)] /= total


@inline
def magnitude(probabilities: Vector) -> np.float32:
    """The sum of squared posteriors. One minus it bounds the chance of error."""
    total = F(0)
    for index in range(len(probabilities)):
        total += probabilities[U(index)] * probabilities[U(index)]
    return total if total < F(1) else F(1)


@inline
def entropy(probabilities: Vector) -> float:
    """In bits. A keyword's information is the entropy before it, less the entropy after it."""
    total = 0.0
    for share in probabilities:
        if share > 0:
            total -= share * np.log2(share)
    return total
