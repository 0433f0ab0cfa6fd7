"""Quantising and back. Integers are held as float32, which is exact up to 2^24."""

from math import prod

import numpy as np
from onnx import TensorProto
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.base import axis_in
from pimdsl.dialects.onnx.elementwise import INTEGER_RANGES
from pimdsl.frontend.node import Node, Reader, Tensor
from pimdsl.frontend.source import dtype_named, is_float
from pimdsl.ir.shapes import ceil_div, require, shape_of, size_of

LARGEST_EXACT = 1 << 24
INEXACT_SUMS = (
    "some inputs could give integer sums beyond 2^24, which ideal values round to float32; "
    "--values integer keeps them exact"
)


def scalar(node: Node, position: int) -> SSAValue:
    """A scale or a zero point for a whole tensor. One that is left out is 0."""
    if not node.has(position):
        return node.as_value(0)
    value = node.value(position)
    require(size_of(value) == 1, f"input {position} must be one number")
    return node.emit(onnx.ReshapeOp, value, shape=()) if shape_of(value) else value


def _parameter(node: Node, position: int) -> SSAValue:
    """A scale or a zero point, in a shape that broadcasts to the input."""
    if not node.has(position) or prod(node.shape(position)) == 1:
        return scalar(node, position)
    values, shape = node.value(position), node.shape(0)
    axis = axis_in(node.attributes.get("axis", 1), len(shape))
    before, size, after = shape[:axis], shape[axis], shape[axis + 1 :]
    block = node.attributes.get("block_size", 0)
    expected = (*before, ceil_div(size, block), *after) if block > 0 else (size,)
    require(shape_of(values) == expected, f"input {position} must have shape {list(expected)}")
    if block > 0:
        blocks = (np.arange(size) // block).tolist()
        return node.emit(onnx.GatherOp, values, axis=axis, indices=blocks)
    return node.emit(onnx.ReshapeOp, values, shape=(size, *[1] * len(after)))


def _quantize(node: Node) -> SSAValue:
    stated = dtype_named(node.attributes.get("output_dtype") or TensorProto.UINT8)
    node.result_dtype = dtype = node.dtype(2) if node.has(2) else stated
    require(dtype in INTEGER_RANGES, f"quantizing to {dtype} is not supported")
    scale, zero = _parameter(node, 1), _parameter(node, 2)
    return node.emit(onnx.QuantizeLinearOp, node.value(0), scale, zero, output_dtype=dtype)


def _dequantize(node: Node) -> SSAValue:
    stated = node.attributes.get("output_dtype")
    node.result_dtype = dtype_named(stated) if stated else node.dtype(1)
    require(is_float(node.result_dtype), f"dequantizing to {node.result_dtype} is not supported")
    scale, zero = _parameter(node, 1), _parameter(node, 2)
    return node.emit(onnx.DequantizeLinearOp, node.value(0), scale, zero)


def quantize_dynamically(node: Node) -> list[Tensor]:
    """The first input as uint8, its scale and its zero point. Its range is widened to hold 0."""
    x, axes = node.value(0), range(len(node.shape(0)))

    def reach(values: SSAValue) -> SSAValue:
        largest = node.emit(onnx.ReduceMaxOp, values, axes=axes, keepdims=0) if axes else values
        return node.emit(onnx.ReluOp, largest)

    above, below = reach(x), reach(node.emit(onnx.NegOp, x))
    scale = node.emit(onnx.DynamicScaleOp, node.emit(onnx.AddOp, above, below))
    zero = node.emit(onnx.QuantizeLinearOp, below, scale, 0)
    stored = node.emit(onnx.QuantizeLinearOp, x, scale, zero)
    return [Tensor(stored, "uint8"), Tensor(scale, "float32"), Tensor(zero, "uint8")]


READERS = {
    "QuantizeLinear": Reader(
        _quantize,
        constants=[1, 2],
        choices={"precision": (0, TensorProto.FLOAT)},
        note="to integers of 2 to 16 bits",
    ),
    "DequantizeLinear": Reader(_dequantize, integers=True),
    "DynamicQuantizeLinear": Reader(quantize_dynamically, outputs=None),
}
