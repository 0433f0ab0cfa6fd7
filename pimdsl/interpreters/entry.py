"""Runs the entry function of a module, at any stage."""

from collections.abc import Mapping
from importlib import import_module

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp, NoneAttr, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.interpreter import InterpreterFunctions
from xdsl.ir import Attribute

from pimdsl.analysis.loops import layer_ops
from pimdsl.analysis.sharding import grid_around, program_ports
from pimdsl.dialects.pim.module import PortInfo, entry_function
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.errors import PimError
from pimdsl.interpreters.collectives import CollectiveFunctions, run_on_grid
from pimdsl.interpreters.control import ControlFunctions
from pimdsl.interpreters.engine import NumpyInterpreter
from pimdsl.interpreters.integers import UNDEFINED
from pimdsl.interpreters.kernels import dtype_of, uninitialized
from pimdsl.interpreters.linalg import LinalgFunctions
from pimdsl.interpreters.pim import PimFunctions
from pimdsl.interpreters.scalars import ScalarFunctions
from pimdsl.interpreters.slices import MemRefFunctions, TensorFunctions
from pimdsl.interpreters.spatial import SpatialFunctions
from pimdsl.interpreters.windows import Array
from pimdsl.ir.elements import element_of, is_integer, range_of, width_of
from pimdsl.ir.shapes import Shape, inverse, permuted, shape_of, tensor_of

_FUNCTIONS = (
    ControlFunctions,
    ScalarFunctions,
    TensorFunctions,
    MemRefFunctions,
    LinalgFunctions,
    SpatialFunctions,
    CollectiveFunctions,
    PimFunctions,
)


def interpret(
    module: ModuleOp,
    inputs: Mapping[str, ArrayLike],
    *,
    overrides: InterpreterFunctions | None = None,
) -> dict[str, Array]:
    """The outputs of the entry function. Tensors go by port name, in their logical shapes."""
    function = entry_function(module)
    input_ports, output_ports = program_ports(function)
    if set(inputs) != {port.name for port in input_ports}:
        names = [port.name for port in input_ports]
        raise PimError(f"the inputs are {names}, but {list(inputs)} were given")
    signature = function.function_type
    types = [*signature.inputs, *signature.outputs]
    if grid := grid_around(function):
        types = [tensor_of((*grid, *shape_of(each)), element_of(each)) for each in types]
    arguments = [
        _to_argument(inputs[port.name], port, _order(function, port, each), each)
        for port, each in zip(input_ports, types, strict=False)
    ]
    buffers = [
        uninitialized(shape_of(each), dtype_of(each))
        for each in signature.inputs.data[len(arguments) :]
    ]
    interpreter = _interpreter(module)
    if overrides is not None:
        interpreter.register_implementations(overrides, override=True)
    with np.errstate(all="ignore"):
        if grid:
            results = run_on_grid(interpreter, function, grid, tuple(arguments))
        else:
            results = interpreter.call_op(function, (*arguments, *buffers))
    outputs = zip(output_ports, types[len(arguments) :], (*buffers, *results), strict=True)
    return {
        port.name: _to_output(array, port, _order(function, port, each))
        for port, each, array in outputs
    }


def _interpreter(module: ModuleOp) -> NumpyInterpreter:
    functions: list[InterpreterFunctions] = [each() for each in _FUNCTIONS]
    if any(op.name.startswith("onnx.") for op in module.walk()):
        functions.append(import_module("pimdsl.interpreters.onnx").OnnxFunctions())
    interpreter = NumpyInterpreter(module)
    for each in functions:
        interpreter.register_implementations(each)
    return interpreter


def _order(function: FuncOp, port: PortInfo, value_type: Attribute) -> Shape:
    """The order of a port's axes in its value: a plan's values are logical, whatever the layout."""
    has_layout = isinstance(value_type, TensorType) and value_type.encoding != NoneAttr()
    if has_layout or any(isinstance(op, PlanOp) for op in layer_ops(function.body.block)):
        return tuple(sorted(port.order))
    return port.order


def _to_argument(given: ArrayLike, port: PortInfo, order: Shape, value_type: Attribute) -> Array:
    array = np.asarray(given)
    if array.shape != port.shape:
        raise PimError(f"input {port.name!r} has shape {list(array.shape)}, not {list(port.shape)}")
    if is_integer(value_type) and port.scaling:
        if np.isnan(array).any():
            raise PimError(f"input {port.name!r} holds NaN, which no integer stands for")
        array = port.scaling.quantize(array, width_of(value_type))
    elif is_integer(value_type):
        _require_integers(array, port, value_type)
    array = np.asarray(array, dtype_of(value_type))
    argument = array.transpose(order).copy().reshape(shape_of(value_type))
    argument.flags.writeable = False
    return argument


def _require_integers(array: Array, port: PortInfo, value_type: Attribute) -> None:
    low, high = range_of(value_type)
    for bad in array[~((array >= low) & (array <= high) & (array == np.floor(array)))][:1]:
        raise PimError(f"input {port.name!r} holds {bad}, which is no {element_of(value_type)}")


def _to_output(array: Array, port: PortInfo, order: Shape) -> Array:
    if array.dtype == np.int64 and (array == UNDEFINED).any():
        raise PimError(
            f"output {port.name!r} depends on a result that overflows its type, or on memory that "
            "was never written; widen that result"
        )
    output = np.reshape(array, permuted(port.shape, order)).transpose(inverse(order)).copy()
    if port.scaling:
        return port.scaling.dequantize(output).astype(port.dtype)
    return output if port.dtype == PortInfo.dtype else output.astype(port.dtype)
