"""`SquaredRelu` in the ONNX domain `acme`, in terms of ops that pimdsl knows."""

from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.frontend import Node, Reader


def squared_relu(node: Node) -> SSAValue:
    positive = node.emit(onnx.ReluOp, node.value(0))
    return node.emit(onnx.MulOp, positive, positive)


SQUARED_RELU = Reader(squared_relu)
