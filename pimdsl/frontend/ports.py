"""The types and shapes of a graph's inputs."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, shape_inference
from xdsl.utils.exceptions import VerifyException

from pimdsl.errors import PimError, PimNote
from pimdsl.frontend.opsets import wrap_other_opsets
from pimdsl.frontend.source import dtype_named, is_float
from pimdsl.ir.limits import require_within_limits
from pimdsl.ir.shapes import Shape

Shapes = Mapping[str, Sequence[int]]

_LARGEST_SHAPE_OPERAND = 1024
"""Shape inference is shown only the type of a larger constant."""


@dataclass(frozen=True)
class Input:
    name: str
    element_type: int
    shape: Shape

    def value_info(self) -> ValueInfoProto:
        return helper.make_tensor_value_info(self.name, self.element_type, self.shape)


def require_shapes(shapes: Any) -> None:
    """Callers in Python can pass anything."""
    try:
        valid = all(size == int(size) for shape in shapes.values() for size in shape)
    except (AttributeError, TypeError, ValueError, OverflowError):
        valid = False
    if not valid:
        raise PimError(f"input_shapes has the form {{'x': (1, 3, 224, 224)}}, not {shapes!r}")


def fixed_inputs(
    model: ModelProto,
    names: list[str],
    declared: dict[str, ValueInfoProto],
    shapes: Shapes,
    nodes: Collection[NodeProto],
) -> list[Input]:
    """Each name is one of the model's `declared` inputs, or a tensor at which it is cut."""
    types = _input_types(model, names, declared, shapes)
    _require_floats([types[name] for name in names], nodes)
    symbols = _symbols(types, shapes)
    return [_input(types[name], shapes, symbols) for name in names]


def _dimensions(info: ValueInfoProto) -> list[int | str] | None:
    """Each size, or its symbol, or "?"."""
    if not info.type.tensor_type.HasField("shape"):
        return None
    return [
        each.dim_value if each.HasField("dim_value") and each.dim_value >= 0
        else each.dim_param or "?"
        for each in info.type.tensor_type.shape.dim
    ]  # fmt: skip


def _input_types(
    model: ModelProto, names: list[str], declared: dict[str, ValueInfoProto], shapes: Shapes
) -> dict[str, ValueInfoProto]:
    types = dict(declared)
    if not declared.keys() >= set(names):
        ports = [
            _input(each, shapes, {}).value_info() if name in shapes else each
            for name, each in declared.items()
        ]
        inferred = inferred_types(model, ports, model.graph.initializer, model.graph.node)
        types = {each.name: each for each in model.graph.value_info} | inferred | declared
    for name in names:
        types.setdefault(name, helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
    return types


def _require_floats(inputs: list[ValueInfoProto], nodes: Collection[NodeProto]) -> None:
    dtypes = {each.name: dtype_named(each.type.tensor_type.elem_type) for each in inputs}
    if others := {name: dtype for name, dtype in dtypes.items() if not is_float(dtype)}:
        listed = ", ".join(f"{name!r} holds {dtype}" for name, dtype in others.items())
        floats = ",".join(_first_floats(set(others), nodes))
        raise PimError(
            f"the chip takes only floats, but input {listed}; "
            f"cut the graph with --inputs{floats and f', such as at {floats}'}"
        )


def _first_floats(integers: set[str], nodes: Iterable[NodeProto]) -> Iterator[str]:
    """The nearest tensors that are computed from these, and are likely to hold floats."""
    for node in nodes:
        if node.op_type not in ("Shape", "Size") and integers.intersection(node.input):
            if node.op_type in ("Cast", "Gather", "DequantizeLinear"):
                yield from node.output
            else:
                integers.update(node.output)


def _symbols(types: Mapping[str, ValueInfoProto], shapes: Shapes) -> dict[str, int]:
    """The symbolic sizes that the given shapes fix."""
    return {
        symbol: size
        for name, shape in shapes.items()
        for symbol, size in zip(_dimensions(types[name]) or (), shape, strict=False)
        if isinstance(symbol, str) and symbol != "?"
    }


def _input(info: ValueInfoProto, shapes: Shapes, symbols: Mapping[str, int]) -> Input:
    name, declared = info.name, _dimensions(info)
    if name in shapes:
        shape = tuple(map(int, shapes[name]))
        if declared is not None and len(shape) != len(declared):
            raise PimError(f"--input-shape: {name!r} has {len(declared)} axes, not {len(shape)}")
    else:
        shape = _fixed(name, declared, symbols)
    try:
        require_within_limits(f"input {name!r}", shape)
    except VerifyException as error:
        raise PimError(str(error)) from None
    return Input(name, info.type.tensor_type.elem_type, shape)


def _fixed(name: str, declared: list[int | str] | None, symbols: Mapping[str, int]) -> Shape:
    if declared is None:
        raise PimError(f"input {name!r} has no known shape; give --input-shape {name}=SIZExSIZE")
    sizes = [symbols.get(size, size) if isinstance(size, str) else size for size in declared]
    batch, *rest = sizes or [1]
    if any(isinstance(size, str) for size in rest):
        pattern = "x".join(str(size) if isinstance(size, int) else "SIZE" for size in sizes)
        raise PimError(
            f"input {name!r} has unknown sizes: [{', '.join(map(str, sizes))}]; "
            f"give them with --input-shape {name}={pattern}"
        )
    if isinstance(batch, str):
        note = f"input {name!r} has no fixed batch size; using 1 (--input-shape sets another)"
        warnings.warn(note, PimNote, stacklevel=2)
    return tuple(size if isinstance(size, int) else 1 for size in sizes)


def inferred_types(
    model: ModelProto,
    inputs: Iterable[ValueInfoProto],
    initializers: Iterable[TensorProto],
    nodes: Iterable[NodeProto],
) -> dict[str, ValueInfoProto]:
    """What ONNX's shape inference finds, on a copy of the graph that has no weights."""
    bare = ModelProto(ir_version=max(model.ir_version, 4), opset_import=model.opset_import)
    bare.graph.input.extend(inputs)
    bare.graph.node.extend(nodes)
    wrap_other_opsets(bare)
    types: dict[str, ValueInfoProto] = {}
    for tensor in initializers:
        info = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        types[tensor.name] = info
        if prod(tensor.dims) > _LARGEST_SHAPE_OPERAND:
            bare.graph.input.append(info)
        else:
            bare.graph.initializer.append(tensor)
    try:
        found = shape_inference.infer_shapes(bare, data_prop=True).graph.value_info
    except Exception:  # The importer explains what is wrong with such a graph.
        found = []
    return types | {each.name: each for each in (*bare.graph.input, *found) if each.type.ByteSize()}
