"""The standard ONNX backend interface: models are compiled, and run on the simulator.

    outputs = pimdsl.backend.prepare(model, target="rram144").run([image])

Keyword arguments are those of `pimdsl.compile`.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, defs, helper, numpy_helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from pimdsl.compiler import compile
from pimdsl.errors import PimError
from pimdsl.frontend.graph import flat_model
from pimdsl.frontend.source import Array, read_model
from pimdsl.frontend.support import needed_as_constants
from pimdsl.program import Program


def _by_name(names: list[str], inputs: Any) -> dict[str, Array]:
    if not isinstance(inputs, Mapping):
        arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
        if len(arrays) != len(names):
            raise PimError(f"the inputs are {names}, but {len(arrays)} were given")
        inputs = dict(zip(names, arrays, strict=True))
    if set(inputs) != set(names):
        raise PimError(f"the inputs are {names}, but {list(inputs)} were given")
    return {name: _as_array(name, inputs[name]) for name in names}


def _as_array(name: str, value: Any) -> Array:
    with suppress(ValueError):  # a sequence of tensors with unequal shapes
        if (array := np.asarray(value)).dtype != object or isinstance(value, np.ndarray):
            return array
    raise PimError(
        f"input {name!r} is not one tensor, and sequences and optional values are not supported; "
        "give the model an input for each tensor"
    )


class PimRep(BackendRep):
    """A model that is compiled when it is first run, and again if an input's shape changes.

    Inputs that the compiler must know, such as a Conv's weight or a Reshape's shape, become
    constants; so a new value for one of them compiles the model again, too.
    """

    def __init__(self, model: ModelProto, options: Mapping[str, Any]):
        self._model, self._options = model, options
        defaults = {tensor.name for tensor in model.graph.initializer}
        self._inputs = [each.name for each in model.graph.input if each.name not in defaults]
        self._constants = needed_as_constants(flat_model(model).graph.node)
        self._compiled: tuple[object, Program] | None = None

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes one array, a list in the model's order, or a dictionary by name."""
        given = _by_name(self._inputs, inputs)
        constants = {name: each for name, each in given.items() if name in self._constants}
        feeds = {name: each for name, each in given.items() if name not in constants}
        program = self._program(constants, feeds)
        results = program.run({port.name: feeds[port.name] for port in program.image.inputs})
        outputs = self._model.graph.output
        types = [each.type.tensor_type.elem_type or TensorProto.FLOAT for each in outputs]
        arrays = [
            results[each.name].astype(helper.tensor_dtype_to_np_dtype(element_type))
            for each, element_type in zip(outputs, types, strict=True)
        ]
        return namedtupledict("Outputs", [each.name for each in outputs])(*arrays)

    def _program(self, constants: dict[str, Array], feeds: dict[str, Array]) -> Program:
        shapes = {name: each.shape for name, each in feeds.items()}
        tensors = [numpy_helper.from_array(each, name) for name, each in constants.items()]
        if self._compiled is None or self._compiled[0] != (shapes, tensors):
            model = ModelProto()
            model.CopyFrom(self._model)
            model.graph.initializer.extend(tensors)
            options: dict[str, Any] = {**self._options, "input_shapes": shapes}
            self._compiled = (shapes, tensors), compile(model, **options)
        return self._compiled[1]


class PimBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        """The simulator runs on the CPU."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> PimRep:
        if not cls.supports_device(device):
            raise PimError(f"the simulator runs on the device CPU, not {device}")
        # ONNX's test runner passes a test's tolerances along.
        options = {name: each for name, each in kwargs.items() if name not in ("rtol", "atol")}
        return PimRep(read_model(model), options)

    @classmethod
    def run_node(
        cls,
        node: NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype, tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        given = _by_name([name for name in node.input if name], inputs)
        opset = kwargs.pop("opset_version", defs.onnx_opset_version())
        model = ModelProto(opset_import=[helper.make_opsetid("", opset)])
        model.graph.node.append(node)
        for name, each in given.items():
            element_type = helper.np_dtype_to_tensor_dtype(each.dtype)
            model.graph.input.append(helper.make_tensor_value_info(name, element_type, None))
        for place, name in enumerate(filter(None, node.output)):
            dtype = np.dtype(outputs_info[place][0] if outputs_info else np.float32)
            element_type = helper.np_dtype_to_tensor_dtype(dtype)
            model.graph.output.append(helper.make_tensor_value_info(name, element_type, None))
        return cls.prepare(model, device, **kwargs).run(given)


is_compatible = PimBackend.is_compatible
prepare = PimBackend.prepare
run_model = PimBackend.run_model
run_node = PimBackend.run_node
supports_device = PimBackend.supports_device
