"""QONNX's quantisers, which take and give floats. Brevitas, FINN and hls4ml write them."""

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.quantization import ROUNDING_MODES
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.schemas import INT, STRING, schema
from pimdsl.ir.shapes import broadcast, require

DOMAINS = ("qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas")
"""The first is today's name; older exporters wrote the others."""

_MOST_BITS = 32
"""Biases are often quantised to that many."""


def _input(node: Node) -> SSAValue:
    """As in numpy, parameters with more axes give the result more."""
    shape = broadcast(*map(node.shape, range(min(node.input_count, 3))))
    if shape == node.shape(0):
        return node.value(0)
    return node.emit(onnx.ExpandOp, node.value(0), shape=shape)


def _signs(node: Node, x: SSAValue) -> SSAValue:
    """+1 from 0 up, and -1 below."""
    negative = node.emit(onnx.IntQuantOp, x, 1, 0, low=-1, high=0, rounding_mode="FLOOR")
    return node.emit(onnx.AddOp, node.emit(onnx.MulOp, negative, 2), 1)


def _bipolar_quant(node: Node) -> SSAValue:
    return node.emit(onnx.MulOp, _signs(node, node.value(0)), node.value(1))


def _bit_width(node: Node) -> int:
    widths = np.unique(node.constant(3)).tolist()
    is_usable = len(widths) == 1 and widths[0] in range(1, _MOST_BITS + 1)
    require(is_usable, f"bitwidth must be one whole number from 1 to {_MOST_BITS}")
    return int(widths[0])


def _int_quant(node: Node) -> SSAValue:
    x, scale, zero, bits = _input(node), node.value(1), node.value(2), _bit_width(node)
    signed, narrow = (bool(node.attributes[name]) for name in ("signed", "narrow"))
    if signed and bits == 1:  # QONNX takes this for a bipolar quantiser.
        if node.constant(2).any() or node.constant(1).min() <= 0:
            x = node.emit(onnx.AddOp, node.emit(onnx.DivOp, x, scale), zero)
        stored = _signs(node, x)
    else:
        half, mode = 1 << bits - 1, node.attributes.get("rounding_mode", "ROUND").upper()
        low, high = (narrow - half, half - 1) if signed else (0, 2 * half - 1 - narrow)
        mode = "ROUND" if mode == "HALF_EVEN" else mode
        require(mode in ROUNDING_MODES, f"rounding_mode={mode!r} is not supported")
        stored = node.emit(onnx.IntQuantOp, x, scale, zero, low=low, high=high, rounding_mode=mode)
    return node.emit(onnx.DequantizeLinearOp, stored, scale, zero)


_INT_QUANT = Reader(
    _int_quant,
    constants=[1, 2, 3],
    note="one `bitwidth` for the whole tensor",
    schema=schema(
        "X scale zeropt bitwidth",
        ["signed", "narrow"],
        signed=INT,
        narrow=INT,
        rounding_mode=STRING,
    ),
)
_BIPOLAR_QUANT = Reader(_bipolar_quant, constants=[1], schema=schema("X scale"))
_BY_TYPE = {"Quant": _INT_QUANT, "IntQuant": _INT_QUANT, "BipolarQuant": _BIPOLAR_QUANT}

READERS = {f"{domain}.{name}": each for domain in DOMAINS for name, each in _BY_TYPE.items()}
