"""The dialects on xDSL's interpreter, over numpy.

`interpret` runs a module at any stage. To run our ops among your own, register these classes in
your `Interpreter`: tensors and memrefs are numpy arrays, and scalars are numbers. The `onnx`
dialect is in `pimdsl.interpreters.onnx`.
"""

from pimdsl.interpreters.collectives import CollectiveFunctions
from pimdsl.interpreters.control import ControlFunctions
from pimdsl.interpreters.entry import interpret
from pimdsl.interpreters.linalg import LinalgFunctions
from pimdsl.interpreters.pim import PimFunctions
from pimdsl.interpreters.scalars import ScalarFunctions
from pimdsl.interpreters.slices import MemRefFunctions, TensorFunctions
from pimdsl.interpreters.spatial import SpatialFunctions

__all__ = [
    "CollectiveFunctions",
    "ControlFunctions",
    "LinalgFunctions",
    "MemRefFunctions",
    "PimFunctions",
    "ScalarFunctions",
    "SpatialFunctions",
    "TensorFunctions",
    "interpret",
]
