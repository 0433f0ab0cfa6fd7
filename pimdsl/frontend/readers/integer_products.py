"""Convolutions and matrix products of integers.

Each is the float op on its operands less their zero points. The scales come after the sums, as they
do in a runtime, so the sums are of whole numbers and exact.
"""

from dataclasses import dataclass, replace
from math import prod

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.elementwise import INTEGER_RANGES
from pimdsl.dialects.pim.constants import Floats
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers import windows
from pimdsl.frontend.readers.quantization import INEXACT_SUMS, LARGEST_EXACT, scalar
from pimdsl.frontend.source import Array
from pimdsl.ir.shapes import Shape, require, require_broadcast_to, shape_of

_FLOAT_CONV = windows.READERS["Conv"]

_LARGEST_STEP = 1e30
"""Stands in for infinity where a channel's scale is 0. It rounds every sum to 0 just as well."""

ROWS, COLUMNS = -2, -1


def require_integers(dtype: str) -> None:
    require(dtype in INTEGER_RANGES, f"takes integers of 2 to 16 bits, not {dtype}")


@dataclass(frozen=True)
class Factor:
    """One side of a product: its integers, and the positions of its parameters among the inputs."""

    stored: int
    zero_point: int
    scale: int = 0
    axis: int | None = None
    """The axis, from the end, along which the parameters may vary."""

    def parameter(self, node: Node, position: int) -> SSAValue | Floats:
        """In a shape that broadcasts to the integers. A batch of matrices may have one for each."""
        if not node.has(position):
            return np.zeros((), np.float32)
        shape = self._parameter_shape(node, position)
        if node.is_constant(position):
            return node.constant(position).astype(np.float32).reshape(shape)
        return node.emit(onnx.ReshapeOp, node.value(position), shape=shape)

    def _parameter_shape(self, node: Node, position: int) -> Shape:
        given, whole = node.shape(position), node.shape(self.stored)
        if prod(given) == 1:
            return ()
        require(self.axis is not None and len(whole) > 1, f"input {position} must be one number")
        assert self.axis is not None
        shape = (*given, *[1] * (-self.axis - 1)) if len(given) == 1 else given
        require_broadcast_to(whole, shape)
        summed = {ROWS: shape[-1:], COLUMNS: shape[-2:-1]}.get(self.axis, shape[1:])
        require(prod(summed) == 1, f"input {position} cannot vary along an axis that is summed")
        return shape

    def centred(self, node: Node) -> SSAValue | Floats:
        """The integers less their zero point."""
        require_integers(node.dtype(self.stored))
        zero = self.parameter(node, self.zero_point)
        if isinstance(zero, SSAValue):
            return node.emit(onnx.SubOp, node.value(self.stored), zero)
        if node.is_constant(self.stored):
            return node.constant(self.stored).astype(np.float32) - zero
        stored = node.value(self.stored)
        return node.emit(onnx.SubOp, stored, zero) if zero.any() else stored

    def largest(self, node: Node) -> float:
        """The greatest magnitude that a centred element can have."""
        low, high = INTEGER_RANGES[node.dtype(self.stored)]
        if not node.has(self.zero_point):
            return max(high, -low)
        if not node.is_constant(self.zero_point):
            return high - low
        zero = node.constant(self.zero_point).astype(np.float32)
        return max(high - zero.min(), zero.max() - low)

    def scales(self, node: Node) -> Floats:
        scales = self.parameter(node, self.scale)
        assert not isinstance(scales, SSAValue)
        return scales


def _note_inexact_sums(node: Node, largest: float, weights: Array, bias: int | None) -> None:
    """`weights` has the sum of the magnitudes that each result takes from the other side."""
    has_bias = bias is not None and node.has(bias) and node.is_constant(bias)
    offset = np.abs(node.constant(bias).astype(float)).max() if bias and has_bias else 0
    if largest * weights.max(initial=0) + offset > LARGEST_EXACT:
        node.notes.append(INEXACT_SUMS)


def convolve(node: Node, x: Factor, w: Factor, bias: int | None = None) -> SSAValue:
    """The int32 sums. `w` has parameters for each output channel."""
    weight = replace(w, axis=-len(node.shape(w.stored))).centred(node)
    operands = [node.as_value(x.centred(node)), weight]
    if bias is not None and node.has(bias):
        operands.append(node.value(bias))
    sums = _FLOAT_CONV.read(node.on_floats(*operands))
    assert isinstance(sums, SSAValue) and not isinstance(weight, SSAValue)
    magnitudes = np.abs(weight).sum(tuple(range(1, weight.ndim)), float)
    _note_inexact_sums(node, x.largest(node), magnitudes, bias)
    return sums


def multiply(node: Node, a: Factor, b: Factor, bias: int | None = None) -> SSAValue:
    """The int32 sums of a matrix product."""
    left, right = a.centred(node), b.centred(node)
    sums = node.emit(onnx.MatMulOp, left, right)
    if isinstance(right, SSAValue):
        magnitudes = np.array(node.shape(a.stored)[-1] * b.largest(node))
    else:
        magnitudes = np.abs(right).sum(max(right.ndim - 2, 0), float)
    _note_inexact_sums(node, a.largest(node), magnitudes, bias)
    if bias is None or not node.has(bias):
        return sums
    require_broadcast_to(shape_of(sums), node.shape(bias))
    return node.emit(onnx.AddOp, sums, node.value(bias))


def requantize(node: Node, sums: SSAValue, scales: Floats, result_scale: int) -> SSAValue:
    """Rounds sums with these scales to the result's, whose zero point is the next input."""
    require_integers(node.result_dtype)
    own = node.constant(result_scale).astype(np.float32)
    require(own.size == 1, f"input {result_scale} must be one number")
    steps = np.clip(own.reshape(()) / scales, -_LARGEST_STEP, _LARGEST_STEP)
    zero = scalar(node, result_scale + 1)
    return node.emit(onnx.QuantizeLinearOp, sums, steps, zero, output_dtype=node.result_dtype)


def _conv_integer(node: Node) -> SSAValue:
    node.result_dtype = "int32"
    return convolve(node, Factor(0, zero_point=2), Factor(1, zero_point=3))


def _matmul_integer(node: Node) -> SSAValue:
    node.result_dtype = "int32"
    return multiply(node, Factor(0, zero_point=2, axis=ROWS), Factor(1, zero_point=3, axis=COLUMNS))


def _qlinear_conv(node: Node) -> SSAValue:
    node.result_dtype = node.dtype(7)
    x, w = Factor(0, scale=1, zero_point=2), Factor(3, scale=4, zero_point=5)
    sums, rank = convolve(node, x, w, bias=8), len(node.shape(0))
    scales = x.scales(node) * replace(w, axis=-rank).scales(node)
    if scales.ndim:  # The channels are the weight's first axis, and the result's second.
        scales = scales.reshape(-1, *[1] * (rank - 2))
    return requantize(node, sums, scales, result_scale=6)


def _qlinear_matmul(node: Node) -> SSAValue:
    node.result_dtype = node.dtype(7)
    a = Factor(0, scale=1, zero_point=2, axis=ROWS)
    b = Factor(3, scale=4, zero_point=5, axis=COLUMNS)
    return requantize(node, multiply(node, a, b), a.scales(node) * b.scales(node), result_scale=6)


_CONV = replace(_FLOAT_CONV, integers=True)

READERS = {
    "ConvInteger": replace(_CONV, read=_conv_integer, constants=[1, 3]),
    "MatMulInteger": Reader(_matmul_integer, integers=True),
    "QLinearConv": replace(_CONV, read=_qlinear_conv, constants=range(1, 9)),
    "QLinearMatMul": Reader(_qlinear_matmul, constants=[1, 2, 4, 5, 6, 7], integers=True),
}
