"""onnxruntime's own quantised ops, in the domain `com.microsoft`.

Most are a float op between a DequantizeLinear and a QuantizeLinear, and are read as just that.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.frontend.node import Node, Reader, Tensor
from pimdsl.frontend.readers import (
    arithmetic,
    integer_products,
    quantization,
    rearranging,
    windows,
)
from pimdsl.frontend.readers.integer_products import (
    COLUMNS,
    ROWS,
    Factor,
    multiply,
    requantize,
    require_integers,
)
from pimdsl.frontend.readers.quantization import quantize_dynamically, scalar
from pimdsl.frontend.readers.schemas import FLOAT, INT, INTS, STRING, schema
from pimdsl.frontend.source import Array
from pimdsl.ir.shapes import ceil_div, require, require_broadcast_to, shape_of

_STANDARD = (
    windows.READERS
    | arithmetic.READERS
    | rearranging.READERS
    | quantization.READERS
    | integer_products.READERS
)


def _read_as(op_type: str, node: Node) -> SSAValue:
    result = _STANDARD[op_type].read(node)
    assert isinstance(result, SSAValue)
    return result


def _dequantized(node: Node, position: int) -> SSAValue:
    """The scale and the zero point are the next two inputs."""
    require_integers(node.dtype(position))
    require(node.has(position + 1), f"input {position + 1} is missing")
    scale, zero = scalar(node, position + 1), scalar(node, position + 2)
    return node.emit(onnx.DequantizeLinearOp, node.value(position), scale, zero)


def _quantized(node: Node, real: SSAValue, scale: int) -> SSAValue:
    """The zero point is the input after the scale."""
    parameters = scalar(node, scale), scalar(node, scale + 1)
    return node.emit(onnx.QuantizeLinearOp, real, *parameters, output_dtype=node.result_dtype)


def _qlinear(op_type: str, node: Node, arity: int = 1) -> SSAValue:
    reals = [_dequantized(node, 3 * operand) for operand in range(arity)]
    return _quantized(node, _read_as(op_type, node.on_floats(*reals)), scale=3 * arity)


def _softmax(node: Node) -> SSAValue:
    node.opset = node.attributes["opset"]
    node.attributes.setdefault("axis", -1)
    return _qlinear("Softmax", node)


def _concat(node: Node) -> SSAValue:
    require(node.input_count % 3 == 2, "needs a scale and a zero point for each tensor")
    node.result_dtype = node.dtype(1)
    require_integers(node.result_dtype)
    reals = [_dequantized(node, position) for position in range(2, node.input_count, 3)]
    return _quantized(node, _read_as("Concat", node.on_floats(*reals)), scale=0)


def _transposed(node: Node, position: int, order: tuple[int, ...]) -> Tensor:
    if node.is_constant(position):
        return Tensor.constant(node.constant(position).transpose(order))
    moved = node.emit(onnx.TransposeOp, node.value(position), perm=order)
    return Tensor(moved, node.dtype(position))


def _on_image(read: Callable[[Node], SSAValue], node: Node, channels_last: int = 0) -> SSAValue:
    """`read` takes and gives images with their channels first."""
    if not node.attributes.get("channels_last", channels_last):
        return read(node)
    rank = len(node.shape(0))
    require(rank > 2, "needs a batch, an image and channels")
    node.replace_input(0, _transposed(node, 0, (0, rank - 1, *range(1, rank - 1))))
    return node.emit(onnx.TransposeOp, read(node), perm=(0, *range(2, rank), 1))


def _gemm(node: Node) -> SSAValue:
    """Its int32 bias has the scale of the sums. Without a scale of its own, it gives floats."""
    a, b = Factor(0, scale=1, zero_point=2), Factor(3, scale=4, zero_point=5, axis=COLUMNS)
    for position, flag in ((a.stored, "transA"), (b.stored, "transB")):
        require(len(node.shape(position)) == 2, f"input {position} must be a matrix")
        if node.attributes.get(flag):
            node.replace_input(position, _transposed(node, position, (1, 0)))
    sums = multiply(node, a, b, bias=6)
    scales = node.attributes.get("alpha", 1) * a.scales(node) * b.scales(node)
    if not node.has(7):
        node.result_dtype = "float32"
        return node.emit(onnx.DequantizeLinearOp, sums, scales, 0)
    node.result_dtype = node.dtype(8)
    return requantize(node, sums, scales, result_scale=7)


def _with_bias(node: Node, product: SSAValue, position: int) -> SSAValue:
    if not node.has(position):
        return product
    require_broadcast_to(shape_of(product), node.shape(position))
    return node.emit(onnx.AddOp, product, node.value(position))


def _scaled_product(node: Node, a: Factor, b: Factor, bias: int) -> SSAValue:
    node.result_dtype = node.dtype(b.scale)
    sums = multiply(node, a, b)
    scales = node.emit(onnx.MulOp, a.parameter(node, a.scale), b.parameter(node, b.scale))
    require_broadcast_to(shape_of(sums), shape_of(scales))
    return _with_bias(node, node.emit(onnx.MulOp, sums, scales), bias)


def _matmul_integer_to_float(node: Node) -> SSAValue:
    a = Factor(0, scale=2, zero_point=4, axis=ROWS)
    return _scaled_product(node, a, Factor(1, scale=3, zero_point=5, axis=COLUMNS), bias=6)


def _dynamic_matmul(node: Node) -> SSAValue:
    a = Factor(0, scale=5, zero_point=6)  # two places after the node's own inputs
    places = a.stored, a.scale, a.zero_point
    for position, tensor in zip(places, quantize_dynamically(node), strict=True):
        node.replace_input(position, tensor)
    return _scaled_product(node, a, Factor(1, scale=2, zero_point=3, axis=COLUMNS), bias=4)


def _rows(node: Node, position: int, count: int, length: int) -> Array:
    values = node.constant(position)
    require(values.size == count * length, f"input {position} must hold {count * length} numbers")
    return values.reshape(count, length)


def _unpacked(node: Node, position: int, count: int, length: int) -> Array:
    """Rows of narrow integers. Each row starts a byte, and a byte is filled from its low end."""
    bits = node.attributes.get("bits", 4)
    require(node.dtype(position) == "uint8", f"input {position} must hold uint8")
    packed = _rows(node, position, count, ceil_div(length * bits, 8))
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    fields = (packed[..., None] >> shifts) % np.uint16(1 << bits)
    return fields.reshape(count, -1)[:, :length].astype(np.float32)


def _matmul_n_bits(node: Node) -> SSAValue:
    """Only the weight is quantised, in blocks of each column."""
    depth, width, block = (node.attributes[name] for name in ("K", "N", "block_size"))
    require(min(depth, width, block) > 0, "K, N and block_size must be positive")
    require(not node.has(4), "the input g_idx is not supported")
    blocks = ceil_div(depth, block)
    stored = _unpacked(node, 1, width, blocks * block).reshape(width, blocks, block)
    if not node.has(3):
        zeros = np.full((width, blocks), 1 << node.attributes.get("bits", 4) - 1)
    else:
        zeros = (_unpacked if node.dtype(3) == "uint8" else _rows)(node, 3, width, blocks)
    columns = (stored - zeros[..., None]) * _rows(node, 2, width, blocks)[..., None]
    weight = columns.reshape(width, -1)[:, :depth].T
    return _with_bias(node, node.emit(onnx.MatMulOp, node.value(0), weight), 5)


_UNARY = "X X_scale X_zero_point? Y_scale Y_zero_point?"
_BINARY = "A A_scale A_zero_point? B B_scale B_zero_point? C_scale C_zero_point?"
_WINDOW: dict[str, Any] = {"auto_pad": STRING, "kernel_shape": INTS, "pads": INTS, "strides": INTS}
_AUTO_PAD = _STANDARD["Conv"].choices

_unary = partial(Reader, constants=[1, 2, 3, 4], integers=True)
_binary = partial(Reader, constants=[1, 2, 4, 5, 6, 7], integers=True, schema=schema(_BINARY))

_BY_TYPE = {
    "QuantizeLinear": replace(
        _STANDARD["QuantizeLinear"], choices={}, schema=schema("x y_scale y_zero_point?", axis=INT)
    ),
    "DequantizeLinear": replace(
        _STANDARD["DequantizeLinear"], schema=schema("x x_scale x_zero_point?", axis=INT)
    ),
    "QLinearAdd": _binary(partial(_qlinear, "Add", arity=2)),
    "QLinearMul": _binary(partial(_qlinear, "Mul", arity=2)),
    "QLinearSigmoid": _unary(partial(_qlinear, "Sigmoid"), schema=schema(_UNARY)),
    "QLinearLeakyRelu": _unary(partial(_qlinear, "LeakyRelu"), schema=schema(_UNARY, alpha=FLOAT)),
    "QLinearSoftmax": _unary(_softmax, schema=schema(_UNARY, ["opset"], axis=INT, opset=INT)),
    "QLinearReduceMean": _unary(
        partial(_qlinear, "ReduceMean"), schema=schema(_UNARY, axes=INTS, keepdims=INT)
    ),
    "QLinearGlobalAveragePool": _unary(
        partial(_on_image, partial(_qlinear, "GlobalAveragePool")),
        schema=schema(_UNARY, channels_last=INT),
    ),
    "QLinearAveragePool": _unary(
        partial(_on_image, partial(_qlinear, "AveragePool")),
        choices=_AUTO_PAD,
        schema=schema(
            _UNARY,
            ["kernel_shape"],
            **_WINDOW,
            ceil_mode=INT,
            count_include_pad=INT,
            channels_last=INT,
        ),
    ),
    "NhwcMaxPool": replace(
        _STANDARD["MaxPool"],
        read=partial(_on_image, partial(_read_as, "MaxPool"), channels_last=1),
        schema=schema("x", ["kernel_shape"], **_WINDOW, dilations=INTS, ceil_mode=INT),
    ),
    "QLinearConv": replace(
        _STANDARD["QLinearConv"],
        read=partial(_on_image, partial(_read_as, "QLinearConv")),
        schema=schema(
            "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B?",
            required=(),
            **_WINDOW,
            dilations=INTS,
            group=INT,
            channels_last=INT,
        ),
    ),
    "QLinearConcat": Reader(
        _concat,
        constants=[0, 1],
        integers=True,
        schema=schema("Y_scale Y_zero_point inputs*", ["axis"], axis=INT),
    ),
    "QGemm": Reader(
        _gemm,
        constants=[1, 2, 4, 5, 6, 7, 8],
        integers=True,
        schema=schema(
            "A a_scale a_zero_point B b_scale b_zero_point C? y_scale? y_zero_point?",
            alpha=FLOAT,
            transA=INT,
            transB=INT,
        ),
    ),
    "MatMulIntegerToFloat": Reader(
        _matmul_integer_to_float,
        integers=True,
        schema=schema("A B a_scale b_scale a_zero_point? b_zero_point? bias?"),
    ),
    "DynamicQuantizeMatMul": Reader(
        _dynamic_matmul, schema=schema("A B b_scale b_zero_point? bias?")
    ),
    "MatMulNBits": Reader(
        _matmul_n_bits,
        constants=[1, 2, 3],
        choices={"bits": (2, 4, 8)},
        note="no input `g_idx`",
        schema=schema(
            "A B scales zero_points? g_idx? bias?",
            ["K", "N", "block_size"],
            **dict.fromkeys(("K", "N", "block_size", "bits", "accuracy_level"), INT),
        ),
    ),
}

READERS = {f"com.microsoft.{op_type}": reader for op_type, reader in _BY_TYPE.items()}
