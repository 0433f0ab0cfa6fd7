"""Elementwise ops, from as few extension instructions as will do."""

from math import pi, sqrt

from xdsl.ir import SSAValue

from pimdsl.building.layers import leaky, power, reciprocal
from pimdsl.building.plans import Lowering, PlanBuilder
from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.elementwise import POW_RULE, is_computable_power
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial import Function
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
}
