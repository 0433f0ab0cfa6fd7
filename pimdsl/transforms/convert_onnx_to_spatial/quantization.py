"""A model's own quantisers: arithmetic on ideal values, or a plan that `spatial-quantize` reads."""

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.plans import Lowering, PlanBuilder
from pimdsl.dialects import onnx
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.onnx.elementwise import INTEGER_RANGES
from pimdsl.dialects.pim.constants import Floats, constant_array
from pimdsl.dialects.pim.module import options_of
from pimdsl.dialects.spatial import Function
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.ir.shapes import require, shape_of


def _is_sum_of_products(x: SSAValue) -> bool:
    """Whether the last bits of `x` depend on the order of a sum, and so differ between runtimes."""
    op = x.owner
    while isinstance(op, PointwisePlanOp | spat.ReshapePlanOp | spat.TransposePlanOp):
        op = op.operands[0].owner
        if isinstance(op, spat.ElementwisePlanOp) and op.function == Function.ROUND:
            return False
    return isinstance(op, spat.Conv2DPlanOp | spat.GemmPlanOp | spat.MatMulPlanOp)


def _quotient(build: PlanBuilder, x: SSAValue, scale: Floats, bits: int) -> SSAValue:
    """`x / scale`, so precisely that it lies on the same side of a half as a true division's.

    A product with the reciprocal can be one bit off. So the nearest multiple of 1/2 is taken out
    of `x` first, in two parts that are short enough to be exact; only the remainder is multiplied.
    """
    inverse = 1 / scale
    if (np.frexp(scale)[0] == 0.5).all() or _is_sum_of_products(x):
        return build.mul(x, inverse)
    limit = 2 << bits
    halves = build.clip(build.apply(Function.ROUND, build.mul(x, 2 * inverse)), -limit, limit)
    head = (np.ascontiguousarray(scale).view(np.int32) & -(limit << 1)).view(np.float32)
    remainder = build.add(x, build.mul(halves, -head / 2), build.mul(halves, (head - scale) / 2))
    return build.add(build.mul(halves, 0.5), build.mul(remainder, inverse))


def _quantize(
    build: PlanBuilder, op: onnx.QuantizeLinearOp, x: SSAValue, scale: SSAValue, zero: SSAValue
) -> SSAValue:
    low, high = INTEGER_RANGES[op.output_dtype.data]
    scales = constant_array(scale)
    usable = scales is not None and ((np.abs(scales) > 1e-30) & np.isfinite(scales)).all()
    require(usable, "the scale must be a finite constant, and not zero")
    assert scales is not None
    if options_of(op).values == "integer":
        rank = len(shape_of(x))
        scale, zero = build.with_rank(scale, rank), build.with_rank(zero, rank)
        return build.plan(spat.QuantizePlanOp(x, scale, zero, low, high))
    steps = build.apply(Function.ROUND, _quotient(build, x, scales, (high - low).bit_length()))
    return build.clip(build.add(steps, zero), low, high)


LOWERINGS: dict[type[onnx.OnnxOp], Lowering] = {
    onnx.QuantizeLinearOp: _quantize,
    onnx.DequantizeLinearOp: lambda build, _, x, scale, zero: build.mul(build.sub(x, zero), scale),
}
