"""Elementwise ops, from as few extension instructions as will do."""

import warnings
from math import pi, sqrt

from xdsl.ir import SSAValue

from pimdsl.building.division import precise_quotient
from pimdsl.building.layers import leaky, power, reciprocal
from pimdsl.building.plans import Lowering, PlanBuilder
from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.elementwise import POW_RULE, is_computable_power
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial import Function
from pimdsl.errors import PimNote
from pimdsl.ir.diagnostics import place_of
from pimdsl.ir.shapes import require, shape_of
from pimdsl.transforms.convert_onnx_to_spatial.quotients import needs_last_bit
from pimdsl.transforms.onnx_simplify.last_bits import STEPS_AT_WHOLE_NUMBERS, reaches

_INEXACT_POWER = (
    "a power by exp and log can just miss a whole number, so its floor or cast may be off by 1; "
    "put a Round after it if it is meant to be whole"
)


def _function(build: PlanBuilder, op: onnx.OnnxOp, *operands: SSAValue) -> SSAValue:
    assert op.FUNCTION is not None
    return (build.binary if len(operands) == 2 else build.apply)(op.FUNCTION, *operands)


def _div(build: PlanBuilder, op: onnx.DivOp, x: SSAValue, y: SSAValue) -> SSAValue:
    if needs_last_bit(op, x, y):
        return precise_quotient(build, x, y)
    return build.mul(x, reciprocal(build, y))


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
    by_logarithm = exponent is None or ((exponent % 1 != 0) & (abs(exponent) != 0.5)).any()
    if by_logarithm and reaches(op, STEPS_AT_WHOLE_NUMBERS):
        warnings.warn(f"{place_of(op)}: {_INEXACT_POWER}", PimNote, stacklevel=2)
    if exponent is None:
        return build.apply(Function.EXP, build.mul(y, build.apply(Function.LOG, x)))
    return build.expand(power(build, x, exponent), shape_of(op.result) or (1,))


LOWERINGS: dict[type[onnx.OnnxOp], Lowering] = {
    **dict.fromkeys(onnx.FUNCTION_OPS, _function),
    onnx.DivOp: _div,
    onnx.NegOp: lambda build, _, x: build.mul(x, -1),
    # Unlike -1 * x, 0 - x is never -0, whose reciprocal is minus infinity.
    onnx.AbsOp: lambda build, _, x: build.max(x, build.sub(0, x)),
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
