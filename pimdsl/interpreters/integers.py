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

_EXACT_IN_FLOAT64 = 2.0**53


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
        fits = (estimate >= low) & (estimate <= high)
        return np.where(fits, estimate, UNDEFINED).astype(np.int64)
    # Modulo 2^64 int64 is exact, so a result is right unless it lies that far from the estimate.
    exact = np.asarray(kernel(*arrays))
    fits = (np.abs(estimate - exact) < 2.0**63) & (exact >= low) & (exact <= high)
    return np.where(fits, exact, UNDEFINED)


def _as_floats(integers: Array) -> Array:
    floats = integers.astype(np.float64)
    if integers.min(initial=0) == UNDEFINED:
        floats[integers == UNDEFINED] = np.nan
    return floats


def _largest_intermediate(operands: Sequence[Array]) -> float:
    """A bound on any sum of products of two operands' elements, with further operands added."""
    first, second, *others = (
        *(np.fmax.reduce(np.abs(each), axis=None, initial=1) for each in operands),
        1,
        1,
    )
    terms = max((each.size for each in operands), default=1)
    return first * second * terms + sum(others)
