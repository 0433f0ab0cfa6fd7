"""Exact division and rounding, on a chip that has only a reciprocal and one way to round."""

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.division import without_last_bits
from pimdsl.building.plans import PlanBuilder
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import Floats, constant_array
from pimdsl.dialects.spatial import Function
from pimdsl.dialects.spatial.plans import PointwisePlanOp

_MAGNIFIER = 2.0**75
"""Two products with it take the least float32, 2^-149, past 1."""


def _is_sum_of_products(x: SSAValue) -> bool:
    """Whether the last bits of `x` depend on the order of a sum, and so differ between runtimes."""
    op = x.owner
    while isinstance(op, PointwisePlanOp | spat.ReshapePlanOp | spat.TransposePlanOp):
        op = op.operands[0].owner
        if isinstance(op, spat.ElementwisePlanOp) and op.function == Function.ROUND:
            return False
    return isinstance(op, spat.Conv2DPlanOp | spat.GemmPlanOp | spat.MatMulPlanOp)


def magnitude_bits(limits: tuple[int, int], zero_points: Floats) -> int:
    """The bits of the largest quotient that lands within the limits."""
    return int(max(np.abs(limit - zero_points).max() for limit in limits)).bit_length()


def quotient(build: PlanBuilder, x: SSAValue, scale: SSAValue, bits: int) -> SSAValue:
    """`x / scale`, so precisely that it lies on the same side of a half as a true division's.

    A product with the reciprocal can be one bit off. So the nearest multiple of 1/2 is taken out
    of `x` first, in two parts that are short enough to be exact; only the remainder is multiplied.
    That holds for quotients of up to `bits` bits.
    """
    inverse, scales = build.apply(Function.RECIP, scale), constant_array(scale)
    if scales is not None and ((np.frexp(scales)[0] == 0.5).all() or _is_sum_of_products(x)):
        return build.mul(x, inverse)
    limit = 2 << bits
    halves = build.apply(Function.ROUND, build.mul(x, build.mul(inverse, 2)))
    halves = build.clip(halves, -limit, limit)
    head = without_last_bits(build, scale, min(bits + 2, 23))
    parts = build.mul(head, -0.5), build.mul(build.sub(head, scale), 0.5)
    remainder = build.add(x, *(build.mul(halves, part) for part in parts))
    return build.add(build.mul(halves, 0.5), build.mul(remainder, inverse))


def below_zero(build: PlanBuilder, x: SSAValue) -> SSAValue:
    """-1 where `x` is negative, however slightly, and else 0."""
    x = build.clip(x, -1, 0)
    for _ in range(2):
        x = build.max(build.mul(x, _MAGNIFIER), -1)
    return x


def _floor(build: PlanBuilder, x: SSAValue) -> SSAValue:
    nearest = build.apply(Function.ROUND, x)
    return build.add(nearest, below_zero(build, build.sub(x, nearest)))


def rounded(build: PlanBuilder, x: SSAValue, mode: str) -> SSAValue:
    """In one of the modes of `onnx.IntQuant`."""
    match mode:
        case "ROUND":
            return build.apply(Function.ROUND, x)
        case "FLOOR":
            return _floor(build, x)
        case "CEIL":
            return build.mul(_floor(build, build.mul(x, -1)), -1)
        case _:  # The others round the magnitude.
            on_magnitude, offset = {
                "DOWN": ("FLOOR", 0),
                "UP": ("CEIL", 0),
                "HALF_DOWN": ("CEIL", -0.5),
                "HALF_UP": ("FLOOR", 0.5),
            }[mode]
            sign = build.add(build.mul(below_zero(build, x), 2), 1)
            magnitude = build.add(build.mul(x, sign), offset)
            return build.mul(rounded(build, magnitude, on_magnitude), sign)
