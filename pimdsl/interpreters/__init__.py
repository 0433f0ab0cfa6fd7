"""The dialects on xDSL's interpreter, over numpy.

`interpret` runs a module at any stage. To run our ops among your own, register these classes in
your `Interpreter`: tensors and memrefs are numpy arrays, and scalars are numbers. The `onnx`
dialect is in `pimdsl.interpreters.onnx`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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


def __getattr__(name: str) -> Any:
    """These load on first use, as compiling needs only a few of the modules here."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.entry"), name)
