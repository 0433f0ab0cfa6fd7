"""Readers for ops that the dialect has just as ONNX does."""

from collections.abc import Callable
from typing import Any

from xdsl.ir import SSAValue

from pimdsl.dialects.onnx import OnnxOp
from pimdsl.frontend.node import Node


def settings(node: Node, op_type: type[OnnxOp]) -> dict[str, Any]:
    """The node's attributes, without those that have no bearing on inference in float32."""
    known = op_type.get_irdl_definition().properties
    return {name: value for name, value in node.attributes.items() if name in known}


def as_is(op_type: type[OnnxOp]) -> Callable[[Node], SSAValue]:
    return lambda node: node.emit(op_type, *node.values(), **settings(node, op_type))
