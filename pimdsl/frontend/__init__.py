"""From ONNX files to the `onnx` dialect."""

from pimdsl.frontend.graph import load_model
from pimdsl.frontend.importer import import_onnx
from pimdsl.frontend.node import Node, Reader

__all__ = ["Node", "Reader", "import_onnx", "load_model"]
