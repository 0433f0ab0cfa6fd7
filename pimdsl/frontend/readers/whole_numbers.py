"""Rounding, casts, and the arithmetic that differs on integers.

These give the mathematical result. `frontend/exactness.py` then wraps it around to its type.
"""

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.elementwise import INTEGER_RANGES
from pimdsl.dialects.pim.module import PORT_DTYPES
from pimdsl.frontend.intervals import whole_range
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.plain import as_is
from pimdsl.frontend.source import Array, dtype_named, is_float
from pimdsl.ir.shapes import require


def _ceil(node: Node) -> SSAValue:
    return node.emit(onnx.NegOp, node.emit(onnx.FloorOp, node.emit(onnx.NegOp, node.value(0))))


def _is_signed(node: Node, position: int) -> bool:
    """Whether an input may be negative."""
    if node.is_constant(position):
        return bool((node.constant(position) < 0).any())
    return node.intervals[node.value(position)].low < 0


def _magnitude(node: Node, position: int) -> SSAValue:
    x = node.value(position)
    return node.emit(onnx.AbsOp, x) if _is_signed(node, position) else x


def _with_sign(node: Node, magnitude: SSAValue, *positions: int) -> SSAValue:
    for position in positions:
        if _is_signed(node, position):
            sign = node.emit(onnx.SignOp, node.value(position))
            magnitude = node.emit(onnx.MulOp, magnitude, sign)
    return magnitude


def _cast(node: Node) -> SSAValue | list[Array]:
    source = node.dtype(0)
    dtype = dtype_named(node.attributes["to"]) if "to" in node.attributes else node.dtype(1)
    node.result_dtype = dtype
    if node.is_constant(0) and whole_range(dtype) and (is_float(source) or whole_range(source)):
        return [node.constant(0).astype(dtype)]  # As a float32, a large one would be rounded.
    x = node.value(0)
    if is_float(dtype) or dtype == source:
        return x
    is_known = dtype in PORT_DTYPES or dtype in INTEGER_RANGES and not is_float(source)
    require(is_known, f"casting {source} to {dtype} is not supported")
    if dtype == "bool":
        sign = node.emit(onnx.SignOp, x)
        return node.emit(onnx.MulOp, sign, sign) if _is_signed(node, 0) else sign
    if not is_float(source) or isinstance(x.owner, onnx.FloorOp | onnx.RoundOp):
        return x
    return _with_sign(node, node.emit(onnx.FloorOp, _magnitude(node, 0)), 0)


def _require_divisor(node: Node) -> None:
    require(not node.is_constant(1) or node.constant(1).all(), "divides an integer by 0")


def _div(node: Node) -> SSAValue:
    """A quotient of integers is rounded towards 0."""
    if is_float(node.dtype(0)):
        return as_is(onnx.DivOp)(node)
    _require_divisor(node)
    quotient = node.emit(onnx.FloorDivOp, _magnitude(node, 0), _magnitude(node, 1))
    return _with_sign(node, quotient, 0, 1)


def _mod(node: Node) -> SSAValue:
    """The remainder has the divisor's sign, or with `fmod` the dividend's."""
    require(whole_range(node.dtype(0)), f"is supported for integers, not {node.dtype(0)}")
    _require_divisor(node)
    if not node.attributes.get("fmod"):
        return node.emit(onnx.ModOp, *node.values())
    return _with_sign(node, node.emit(onnx.ModOp, _magnitude(node, 0), _magnitude(node, 1)), 0)


def require_whole_power(node: Node) -> None:
    """Products alone are exact."""
    exponent = node.constant(1) if node.is_constant(1) else np.array(-1)
    is_count = ((exponent >= 0) & (exponent == np.floor(exponent))).all()
    require(is_count, "a power of integers needs a constant whole exponent that is not negative")


_CASTS = "not to strings, or to floats of under 16 bits"

READERS = {
    "Floor": Reader(as_is(onnx.FloorOp)),
    "Ceil": Reader(_ceil),
    "Cast": Reader(_cast, integers=True, note=_CASTS),
    "CastLike": Reader(_cast, integers=True, note=_CASTS),
    "Div": Reader(_div, integers=True),
    "Mod": Reader(_mod, integers=True, note="of integers", folds=False),
}
