"""Changes of element type. Integers are held as float32, which is exact for all that arise."""

import numpy as np
from onnx import TensorProto
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.base import axis_in
from pimdsl.dialects.onnx.elementwise import INTEGER_RANGES
from pimdsl.dialects.pim.constants import Floats
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.source import dtype_named, is_float
from pimdsl.ir.shapes import ceil_div, require


def _parameter(node: Node, position: int) -> Floats:
    """A scale or a zero point, in a shape that broadcasts to the input."""
    if not node.has(position):
        return np.zeros((), np.float32)
    values, shape = node.constant(position).astype(np.float32), node.shape(0)
    if values.size == 1:
        return values.reshape(())
    axis = axis_in(node.attributes.get("axis", 1), len(shape))
    before, size, after = shape[:axis], shape[axis], shape[axis + 1 :]
    block = node.attributes.get("block_size", 0)
    expected = (*before, ceil_div(size, block), *after) if block > 0 else (size,)
    require(values.shape == expected, f"input {position} must have shape {list(expected)}")
    if block > 0:
        return values.take(np.arange(size) // block, axis)
    return values.reshape(size, *[1] * len(after))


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


def _cast(node: Node) -> SSAValue:
    dtype = dtype_named(node.attributes["to"]) if "to" in node.attributes else node.dtype(1)
    require(is_float(dtype) or dtype == node.dtype(0), f"casting to {dtype} is not supported")
    node.result_dtype = dtype
    return node.value(0)


READERS = {
    "QuantizeLinear": Reader(
        _quantize,
        constants=[1, 2],
        choices={"precision": (0, TensorProto.FLOAT)},
        note="to integers of 2 to 16 bits",
    ),
    "DequantizeLinear": Reader(_dequantize, constants=[1, 2], integers=True),
    "Cast": Reader(_cast, integers=True, note="to a float type"),
    "CastLike": Reader(_cast, integers=True, note="to a float type"),
}
