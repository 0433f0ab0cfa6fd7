"""Nodes that ONNX's text leaves open, and for which its evaluator and onnxruntime disagree."""

import numpy as np

from pimdsl.frontend.node import Node, Tensor
from pimdsl.frontend.source import is_float
from pimdsl.ir.shapes import require

_FLAGS = (
    "allowzero",
    "antialias",
    "ceil_mode",
    "exclude_outside",
    "exclusive",
    "fmod",
    "input_forget",
    "interleaved",
    "is_causal",
    "keepdims",
    "noop_with_empty_axes",
    "reverse",
)
"""These have a meaning only as 0 or 1. Some runtimes take a 2 for false, and some for true."""
_EMPTY_AXES = "a Squeeze with empty axes drops every axis of 1, as in onnxruntime; ONNX drops none"


def settle_meaning(op_type: str, node: Node) -> None:
    """Refuses the node, or restates it. That is done before it is either folded or read, so that
    constant and run-time operands fare alike."""
    if op_type == "Squeeze" and node.has(1) and 0 in node.shape(1) and 1 in node.shape(0):
        node.replace_input(1, Tensor.constant(np.flatnonzero(np.equal(node.shape(0), 1))))
        node.caveats.append(_EMPTY_AXES)
    for name in _FLAGS:
        value = node.attributes.get(name, 0)
        require(value in (0, 1), f"{name} must be 0 or 1, not {value}")
    if op_type in ("ArgMax", "ArgMin", "Hardmax") and node.is_constant(0):
        has_nan = is_float(node.dtype(0)) and np.isnan(node.constant(0)).any()
        require(not has_nan, "its constant input holds NaN, which has no order; replace that")
