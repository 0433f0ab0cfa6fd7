"""Products, elementwise ops, reductions and normalizations."""

from functools import partial, reduce
from math import prod

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.base import axis_in
from pimdsl.dialects.onnx.elementwise import POW_RULE, is_computable_power
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.plain import as_is
from pimdsl.frontend.readers.whole_numbers import require_whole_power
from pimdsl.frontend.source import is_float
from pimdsl.ir.shapes import require, require_broadcast_to, shape_of

_AS_THEY_ARE = (
    *onnx.FUNCTION_OPS,
    *(onnx.MatMulOp, onnx.NegOp, onnx.AbsOp, onnx.LeakyReluOp, onnx.PReluOp),
    *(onnx.HardSigmoidOp, onnx.HardSwishOp, onnx.InstanceNormalizationOp, onnx.LRNOp),
)
_ALSO_ON_INTEGERS = (
    *(onnx.AddOp, onnx.SubOp, onnx.MulOp, onnx.NegOp, onnx.AbsOp, onnx.ReluOp, onnx.SignOp),
)


def _chain(op_type: type[onnx.OnnxOp], node: Node) -> SSAValue:
    return reduce(partial(node.emit, op_type), node.values())


def _gemm(node: Node) -> SSAValue:
    """From opset 29 on, the first operand need not be a matrix."""
    rank, attributes = len(node.shape(0)), node.attributes
    if rank == 2 or node.opset < 29:
        return as_is(onnx.GemmOp)(node)
    require(len(node.shape(1)) == 2, "the second operand must be a matrix")
    x, y = node.value(0), node.value(1)
    if attributes.get("transA") and rank > 2:
        x = node.emit(onnx.TransposeOp, x, perm=(*range(rank - 2), rank - 1, rank - 2))
    if attributes.get("transB"):
        y = node.emit(onnx.TransposeOp, y, perm=(1, 0))
    product = node.emit(onnx.MulOp, node.emit(onnx.MatMulOp, x, y), attributes.get("alpha", 1))
    if not node.has(2) or attributes.get("beta") == 0:
        return product
    require_broadcast_to(shape_of(product), node.shape(2))
    bias = node.emit(onnx.MulOp, node.value(2), attributes.get("beta", 1))
    return node.emit(onnx.AddOp, product, bias)


def _pow(node: Node) -> SSAValue:
    base, exponent = (node.constant(i) if node.is_constant(i) else None for i in (0, 1))
    if not is_float(node.dtype(0)):
        require_whole_power(node)
    require(is_computable_power(base, exponent), POW_RULE)
    return node.emit(onnx.PowOp, *node.values())


def _clip(node: Node) -> SSAValue:
    largest = np.finfo(np.float32).max  # Not infinity: even without bounds, that is clipped.
    low = node.value(1) if node.has(1) else node.attributes.get("min", -largest)
    high = node.value(2) if node.has(2) else node.attributes.get("max", largest)
    return node.emit(onnx.ClipOp, node.value(0), low, high)


def _softmax(op_type: type[onnx.OnnxOp], node: Node) -> SSAValue:
    """Before opset 13, it runs over all axes from `axis` on."""
    shape = node.shape(0)
    axis = axis_in(node.attributes.get("axis", 1 if node.opset < 13 else -1), len(shape))
    if node.opset >= 13 or prod(shape[axis + 1 :]) == 1:
        return node.emit(op_type, node.value(0), axis=axis)
    rows = node.emit(onnx.ReshapeOp, node.value(0), shape=(*shape[:axis], prod(shape[axis:])))
    return node.emit(onnx.ReshapeOp, node.emit(op_type, rows, axis=axis), shape=shape)


def _reduce(op_type: type[onnx.OnnxOp], node: Node) -> SSAValue:
    axes = node.ints("axes", 1)
    if not axes and node.attributes.get("noop_with_empty_axes"):
        return node.value(0)
    axes = axes or range(len(node.shape(0)))
    return node.emit(op_type, node.value(0), axes=axes, keepdims=node.attributes.get("keepdims"))


def _layer_norm(node: Node) -> list[SSAValue]:
    """The further outputs are the mean and the inverse standard deviation."""
    result = as_is(onnx.LayerNormalizationOp)(node)
    if node.output_count == 1:
        return [result]
    x, rank = node.value(0), len(node.shape(0))
    axes = range(axis_in(node.attributes.get("axis", -1), rank), rank)
    mean = node.emit(onnx.ReduceMeanOp, x, axes=axes)
    centred = node.emit(onnx.SubOp, x, mean)
    variance = node.emit(onnx.ReduceMeanOp, node.emit(onnx.MulOp, centred, centred), axes=axes)
    widened = node.emit(onnx.AddOp, variance, node.attributes.get("epsilon", 1e-5))
    return [result, mean, node.emit(onnx.PowOp, widened, -0.5)]


def _batch_norm(node: Node) -> SSAValue:
    require(node.output_count == 1, "training mode is not supported")
    op_type, shape = onnx.BatchNormalizationInferenceModeOp, node.shape(0)
    parameters = [np.ravel(node.constant(position)) for position in range(1, 5)]
    epsilon = node.attributes.get("epsilon")
    if len(shape) > 1 and node.attributes.get("spatial", 1):
        return node.emit(op_type, node.value(0), *parameters, epsilon=epsilon)
    # A vector has one channel; with spatial=0, each element of a sample is a channel.
    rows = node.emit(onnx.ReshapeOp, node.value(0), shape=(*shape[:1], prod(shape[1:])))
    result = node.emit(op_type, rows, *parameters, epsilon=epsilon)
    return node.emit(onnx.ReshapeOp, result, shape=shape)


READERS = {
    op.name.removeprefix("onnx."): Reader(as_is(op), integers=op in _ALSO_ON_INTEGERS)
    for op in _AS_THEY_ARE
} | {
    "Gemm": Reader(_gemm),
    "LayerNormalization": Reader(_layer_norm, outputs=None),
    "Sum": Reader(partial(_chain, onnx.AddOp)),
    "Max": Reader(partial(_chain, onnx.MaxOp), integers=True),
    "Min": Reader(partial(_chain, onnx.MinOp), integers=True),
    "Pow": Reader(_pow, integers=True, note=POW_RULE),
    "Clip": Reader(_clip, integers=True),
    "Gelu": Reader(as_is(onnx.GeluOp), choices={"approximate": ("none", "tanh")}),
    "Softmax": Reader(partial(_softmax, onnx.SoftmaxOp)),
    "LogSoftmax": Reader(partial(_softmax, onnx.LogSoftmaxOp)),
    "ReduceMean": Reader(partial(_reduce, onnx.ReduceMeanOp), constants=[1]),
    "ReduceSum": Reader(partial(_reduce, onnx.ReduceSumOp), constants=[1], integers=True),
    "ReduceMax": Reader(partial(_reduce, onnx.ReduceMaxOp), constants=[1], integers=True),
    "BatchNormalization": Reader(
        _batch_norm, constants=[1, 2, 3, 4], choices={"training_mode": [0]}
    ),
}
