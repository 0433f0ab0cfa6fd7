"""Exact integer arithmetic, in which a result that does not fit its width is undefined.

Integer tensors are int64 arrays whatever their width. `UNDEFINED` is to them what NaN is to floats:
it marks unwritten memory and overflow, and spreads to all that is computed from it. That is no
error until it reaches an output, since tiles that overhang a tensor compute on anything.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Attribute

from pimdsl.ir.elements import is_integer, range_of
from pimdsl.target.functions import Array, Kernel

UNDEFINED = np.iinfo(np.int64).min
"""So the least i64 counts as an overflow."""

_EXACT_IN_FLOAT32 = 2.0**24
_EXACT_IN_FLOAT64 = 2.0**53
_SURELY_IN_INT64 = 0.99 * 2.0**63  # with a margin for an estimate in floats


def computed(kernel: Kernel, operands: Sequence[Any], result: Attribute) -> Any:
    """What a kernel gives, as elements of type `result`."""
    if not is_integer(result):
        return kernel(*operands)
    arrays = [np.asarray(each, np.int64) for each in operands]
    # Floats carry NaN through any kernel, and multiply matrices far quicker.
    floats = list(map(_as_floats, arrays))
    estimate = np.asarray(kernel(*floats))
    low, high = range_of(result)
    if _largest_intermediate(floats) < _EXACT_IN_FLOAT64:
        if estimate.size and low <= estimate.min() and estimate.max() <= high:
            return estimate.astype(np.int64)
        fits = (estimate >= low) & (estimate <= high)
        return np.where(fits, estimate, UNDEFINED).astype(np.int64)
    # Modulo 2^64 int64 is exact, so a result is right unless it lies that far from the estimate.
    exact = np.asarray(kernel(*arrays))
    fits = (np.abs(estimate - exact) < 2.0**63) & (exact >= low) & (exact <= high)
    return np.where(fits, exact, UNDEFINED)


def without_wrapping(kernel: Kernel, values: Array, *others: Array) -> Array:
    """For a requantiser. It shifts and clamps `values * multiplier + addend`, which would hide that
    this has wrapped around."""
    if values.dtype != np.int64:
        return kernel(values, *others)
    multiplier, addend = (*others, *(1, 0)[len(others) :])
    if (abs(values.astype(np.float64) * multiplier + addend) > _SURELY_IN_INT64).any():
        values = values.astype(object)
    return np.asarray(kernel(values, *others), np.int64)


def _as_floats(integers: Array) -> Array:
    floats = integers.astype(np.float64)
    if integers.min(initial=0) == UNDEFINED:
        floats[integers == UNDEFINED] = np.nan
    return floats


def _magnitude(floats: Array) -> float:
    """The greatest, of the elements that are defined, but at least 1."""
    low, high = (each.reduce(floats, axis=None, initial=1) for each in (np.fmin, np.fmax))
    return float(max(-low, high))


def narrowed(inputs: Array, weights: Array, padding: float) -> tuple[Array, Array]:
    """Whole numbers as float32, which multiply twice as fast, if that holds each sum exactly.

    The first axis of `weights` is that of the sums.
    """
    if inputs.dtype != np.float64:
        return inputs, weights
    heaviest = np.abs(weights).reshape(len(weights), -1).sum(axis=1).max(initial=1)
    if max(_magnitude(inputs), abs(padding)) * heaviest < _EXACT_IN_FLOAT32:
        return inputs.astype(np.float32), weights.astype(np.float32)
    return inputs, weights


def _largest_intermediate(operands: Sequence[Array]) -> float:
    """A bound on any sum of products of two operands' elements, with further operands added."""
    first, second, *others = (*map(_magnitude, operands), 1, 1)
    terms = max((each.size for each in operands), default=1)
    return first * second * terms + sum(others)
