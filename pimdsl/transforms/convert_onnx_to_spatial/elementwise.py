"""Elementwise ops, from as few extension instructions as will do."""

from math import pi, sqrt

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.layers import leaky, power, reciprocal
from pimdsl.building.plans import Lowering, PlanBuilder
from pimdsl.dialects import onnx
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.onnx.elementwise import INTEGER_RANGES, POW_RULE, is_computable_power
from pimdsl.dialects.pim.constants import Floats, constant_array
from pimdsl.dialects.spatial import Function
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.ir.shapes import require, shape_of


def _function(build: PlanBuilder, op: onnx.OnnxOp, *operands: SSAValue) -> SSAValue:
    assert op.FUNCTION is not None
    return (build.binary if len(operands) == 2 else build.apply)(op.FUNCTION, *operands)


def _hard_sigmoid(build: PlanBuilder, x: SSAValue, alpha: float, beta: float) -> SSAValue:
    return build.clip(build.add(build.mul(x, alpha), beta), 0, 1)


def _gelu(build: PlanBuilder, op: onnx.GeluOp, x: SSAValue) -> SSAValue:
    if op.approximate.data == "tanh":
        factor = build.add(build.mul(x, x, sqrt(2 / pi) * 0.044715), sqrt(2 / pi))
        step = build.apply(Function.TANH, build.mul(x, factor))
    else:
        step = build.apply(Function.ERF, build.mul(x, sqrt(0.5)))
    return build.mul(build.add(step, 1), 0.5, x)


def _pow(build: PlanBuilder, op: onnx.PowOp, x: SSAValue, y: SSAValue) -> SSAValue:
    exponent = constant_array(y)
    require(is_computable_power(constant_array(x), exponent), POW_RULE)
    if exponent is None:
        return build.apply(Function.EXP, build.mul(y, build.apply(Function.LOG, x)))
    return build.expand(power(build, x, exponent), shape_of(op.result) or (1,))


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
    steps = build.apply(Function.ROUND, _quotient(build, x, scales, (high - low).bit_length()))
    return build.clip(build.add(steps, zero), low, high)


LOWERINGS: dict[type[onnx.OnnxOp], Lowering] = {
    **dict.fromkeys(onnx.FUNCTION_OPS, _function),
    onnx.DivOp: lambda build, _, x, y: build.mul(x, reciprocal(build, y)),
    onnx.NegOp: lambda build, _, x: build.mul(x, -1),
    onnx.AbsOp: lambda build, _, x: build.max(x, build.mul(x, -1)),
    onnx.ClipOp: lambda build, _, x, low, high: build.clip(x, low, high),
    onnx.LeakyReluOp: lambda build, op, x: leaky(build, x, op.alpha.value.data),
    onnx.PReluOp: lambda build, _, x, slope: leaky(build, x, slope),
    onnx.HardSigmoidOp: lambda build, op, x: _hard_sigmoid(
        build, x, op.alpha.value.data, op.beta.value.data
    ),
    onnx.HardSwishOp: lambda build, _, x: build.mul(_hard_sigmoid(build, x, 1 / 6, 0.5), x),
    onnx.GeluOp: _gelu,
    onnx.PowOp: _pow,
    onnx.QuantizeLinearOp: _quantize,
    onnx.DequantizeLinearOp: lambda build, _, x, scale, zero: build.mul(build.sub(x, zero), scale),
}
