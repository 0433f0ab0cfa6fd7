"""Reductions and normalizations."""

import numpy as np
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from pimdsl.building.division import precise_quotient
from pimdsl.building.layers import power
from pimdsl.building.plans import Lowering, Operand, PlanBuilder
from pimdsl.dialects import onnx
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.onnx.elementwise import is_computable_power
from pimdsl.dialects.onnx.reductions import ReductionOp
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.ir.shapes import require, shape_of, size_of
from pimdsl.transforms.convert_onnx_to_spatial.quotients import needs_last_bit


def _reduce(build: PlanBuilder, op: ReductionOp, x: SSAValue) -> SSAValue:
    kind, axes, count = Reduction(op.KIND), op.reduced_axes(), size_of(x) // size_of(op.result)
    if kind == Reduction.MEAN and needs_last_bit(op, x, count):
        return precise_quotient(build, build.reduce(Reduction.SUM, x, axes), build.value(count))
    return build.reduce(kind, x, axes)


def _softmax(build: PlanBuilder, op: onnx.SoftmaxOp, x: SSAValue) -> SSAValue:
    return build.plan(spat.SoftmaxPlanOp(x, op.front_axis()))


def _log_softmax(build: PlanBuilder, op: onnx.LogSoftmaxOp, x: SSAValue) -> SSAValue:
    """Not the logarithm of a softmax, which underflows to that of 0."""
    axes = [op.front_axis()]
    lowered = build.sub(x, build.reduce(Reduction.MAX, x, axes))
    total = build.reduce(Reduction.SUM, build.apply(Function.EXP, lowered), axes)
    return build.sub(lowered, build.apply(Function.LOG, total))


def _standardized(build: PlanBuilder, x: SSAValue, first_axis: int, epsilon: float) -> SSAValue:
    axes = range(first_axis, len(shape_of(x)))
    centred = build.sub(x, build.reduce(Reduction.MEAN, x, axes))
    variance = build.reduce(Reduction.MEAN, build.mul(centred, centred), axes)
    return build.mul(centred, power(build, build.add(variance, epsilon), -0.5))


def _layer_norm(
    build: PlanBuilder,
    op: onnx.LayerNormalizationOp,
    x: SSAValue,
    scale: SSAValue,
    bias: Operand = 0,
) -> SSAValue:
    standard = _standardized(build, x, op.front_axis(), op.epsilon.value.data)
    return build.add(build.mul(standard, scale), bias)


def _instance_norm(
    build: PlanBuilder, op: onnx.InstanceNormalizationOp, x: SSAValue, *parameters: SSAValue
) -> SSAValue:
    scale, bias = (build.reshape(each, op.channel_shape()) for each in parameters)
    return build.add(build.mul(_standardized(build, x, 2, op.epsilon.value.data), scale), bias)


def _batch_norm(*_: object) -> SSAValue:
    """One with constant parameters has become a Mul and an Add."""
    raise VerifyException("its scale, bias, mean and variance must be constant")


def _lrn(build: PlanBuilder, op: onnx.LRNOp, x: SSAValue) -> SSAValue:
    reach, channels = op.reach(), np.arange(shape_of(x)[1])
    exponent = np.array(-op.beta.value.data, np.float32)
    require(is_computable_power(None, exponent), "beta is too large")
    squares = build.pad(build.mul(x, x), {1: reach})
    total = build.add(*(build.gather(squares, 1, channels + i) for i in range(sum(reach) + 1)))
    base = build.add(build.mul(total, op.alpha.value.data / op.size.value.data), op.bias.value.data)
    return build.mul(x, power(build, base, exponent))


LOWERINGS: dict[type[onnx.OnnxOp], Lowering] = {
    onnx.GlobalAveragePoolOp: _reduce,
    onnx.GlobalMaxPoolOp: _reduce,
    onnx.ReduceMeanOp: _reduce,
    onnx.ReduceSumOp: _reduce,
    onnx.ReduceMaxOp: _reduce,
    onnx.SoftmaxOp: _softmax,
    onnx.LogSoftmaxOp: _log_softmax,
    onnx.LayerNormalizationOp: _layer_norm,
    onnx.InstanceNormalizationOp: _instance_norm,
    onnx.BatchNormalizationInferenceModeOp: _batch_norm,
    onnx.LRNOp: _lrn,
}
