"""A quotient to the last bit, on a chip that has only a reciprocal.

In float32, `41 * (1 / 41)` is 0.99999994. That does for most layers, but its floor is 0.
"""

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.layers import reciprocal
from pimdsl.building.logic import LARGEST
from pimdsl.building.plans import Operand, PlanBuilder
from pimdsl.dialects.pim.constants import constant_array

_HALF_OF_THE_BITS = 12
"""Of a float32's 24. The product of two such halves is exact."""

_LARGEST_TO_SPLIT = 1e34
"""Splitting multiplies by 4097, which must not overflow. What is cut off joins the remainder."""


def is_power_of_two(values: Operand) -> bool:
    """Whether all are, in size. A product with such a number rounds nothing."""
    known = constant_array(values) if isinstance(values, SSAValue) else np.asarray(values)
    return known is not None and bool((np.abs(np.frexp(known)[0]) == 0.5).all())


def without_last_bits(build: PlanBuilder, x: SSAValue, count: int) -> Operand:
    if (known := constant_array(x)) is not None:
        return (np.ascontiguousarray(known).view(np.int32) & -(1 << count)).view(np.float32)
    spread = build.mul(x, (1 << count) + 1)  # Veltkamp's splitting
    return build.sub(spread, build.sub(spread, x))


def _bounded(build: PlanBuilder, x: SSAValue) -> SSAValue:
    return build.clip(x, -_LARGEST_TO_SPLIT, _LARGEST_TO_SPLIT)


def _first_half(build: PlanBuilder, x: SSAValue) -> Operand:
    return without_last_bits(build, _bounded(build, x), _HALF_OF_THE_BITS)


def precise_quotient(build: PlanBuilder, x: SSAValue, y: SSAValue) -> SSAValue:
    """`x / y`, which is exact wherever a float32 holds it, for sizes up to 1e34.

    A guess of 12 bits is taken out of `x`, with exact products. Only the remainder, which is
    4096 times smaller, then meets the error of the reciprocal.
    """
    inverse = reciprocal(build, y)
    if is_power_of_two(y):
        return build.mul(x, inverse)
    guess = _first_half(build, build.mul(_bounded(build, x), inverse))
    head = _first_half(build, y)
    tail = build.sub(build.clip(y, -LARGEST, LARGEST), head)
    remainder = build.sub(build.sub(x, build.mul(guess, head)), build.mul(guess, tail))
    return build.add(guess, build.mul(remainder, inverse))
