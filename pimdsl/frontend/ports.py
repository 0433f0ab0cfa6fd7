"""The types and shapes of a graph's inputs."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, shape_inference
from xdsl.utils.exceptions import VerifyException

from pimdsl.dialects.pim.module import PORT_DTYPES, PortInfo
from pimdsl.errors import PimError, PimNote
from pimdsl.frontend.folding import LARGEST_SHAPE_OPERAND
from pimdsl.frontend.opsets import wrap_other_opsets
from pimdsl.frontend.source import dtype_named, is_float
from pimdsl.ir.limits import require_within_limits
from pimdsl.ir.shapes import Shape
from pimdsl.names import flag, written

Shapes = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Input:
    name: str
    element_type: int
    shape: Shape

    @property
    def holds_floats(self) -> bool:
        return is_float(dtype_named(self.element_type))

    @property
    def can_be_port(self) -> bool:
        return self.holds_floats or dtype_named(self.element_type) in PORT_DTYPES

    def value_info(self) -> ValueInfoProto:
        return helper.make_tensor_value_info(self.name, self.element_type, self.shape)


def port_info(name: str, shape: Shape, dtype: str) -> PortInfo:
    """A type that no port has is carried as float32."""
    port = PortInfo.dense(name, shape)
    return replace(port, dtype=dtype) if dtype in PORT_DTYPES else port


def holds_floats(info: ValueInfoProto) -> bool:
    return is_float(dtype_named(info.type.tensor_type.elem_type))


def require_shapes(shapes: Any) -> None:
    """Callers in Python can pass anything."""
    try:
        valid = all(size == int(size) for shape in shapes.values() for size in shape)
    except (AttributeError, TypeError, ValueError, OverflowError):
        valid = False
    if not valid:
        raise PimError(f"input_shapes has the form {{'x': (1, 3, 224, 224)}}, not {shapes!r}")


def fixed_inputs(
    model: ModelProto, names: list[str], declared: dict[str, ValueInfoProto], shapes: Shapes
) -> list[Input]:
    """Each name is one of the model's `declared` inputs, or a tensor at which it is cut."""
    cut_at = [name for name in names if name not in declared]
    types = _types(model, cut_at, declared, shapes)
    symbols = _symbols(types, shapes)
    if any(name not in shapes and _known_shape(types[name], symbols) is None for name in cut_at):
        # A symbol does not survive a Reshape or a stride, but the size that it stands for does.
        settled = {name: _known_shape(info, symbols, batch=1) for name, info in declared.items()}
        known = {name: shape for name, shape in settled.items() if shape is not None}
        types = _types(model, cut_at, declared, known | dict(shapes))
    return [_input(types[name], shapes, symbols) for name in names]


def known_tensors(
    model: ModelProto,
    inputs: Iterable[Input],
    initializers: Mapping[str, TensorProto],
    nodes: Iterable[NodeProto],
) -> dict[str, Input]:
    """The tensors that could be made inputs without being told their shapes."""
    ports = [each.value_info() for each in inputs]
    types = _stated_types(model) | inferred_types(model, ports, initializers.values(), nodes)
    return {
        name: Input(name, info.type.tensor_type.elem_type, shape)
        for name, info in types.items()
        if (shape := _known_shape(info, {})) is not None
    }


def stated_sizes(
    inputs: Iterable[ValueInfoProto], shapes: Shapes
) -> dict[str, Sequence[int | None] | None]:
    """Each input's sizes by the model and `shapes`, with None for an open size or rank."""
    declared = {each.name: each for each in inputs}
    symbols = _symbols(declared, {name: shapes[name] for name in shapes if name in declared})
    sizes: dict[str, Sequence[int | None] | None] = {}
    for name, info in declared.items():
        stated = _dimensions(info)
        known = [symbols.get(n) if isinstance(n, str) else n for n in stated or ()]
        sizes[name] = None if stated is None else known
    return sizes | {name: list(map(int, shape)) for name, shape in shapes.items()}


def _dimensions(info: ValueInfoProto) -> list[int | str] | None:
    """Each size, or its symbol, or "?"."""
    if not info.type.tensor_type.HasField("shape"):
        return None
    return [
        each.dim_value if each.HasField("dim_value") and each.dim_value >= 0
        else each.dim_param or "?"
        for each in info.type.tensor_type.shape.dim
    ]  # fmt: skip


def _known_shape(
    info: ValueInfoProto, symbols: Mapping[str, int], batch: int | None = None
) -> Shape | None:
    """`batch` is for a first axis that is unknown."""
    if (dimensions := _dimensions(info)) is None:
        return None
    sizes = [
        size if isinstance(size, int) else symbols.get(size, None if axis else batch)
        for axis, size in enumerate(dimensions)
    ]
    shape = tuple(size for size in sizes if size is not None)
    return shape if len(shape) == len(sizes) else None


def _stated_types(model: ModelProto) -> dict[str, ValueInfoProto]:
    return {each.name: each for each in model.graph.value_info}


def _types(
    model: ModelProto,
    cut_at: list[str],
    declared: dict[str, ValueInfoProto],
    shapes: Shapes,
) -> dict[str, ValueInfoProto]:
    """Of the declared inputs and the cut's. Where nothing is known, a tensor holds floats."""
    if not cut_at:
        return declared
    ports = [
        _input(info, shapes, {}).value_info() if name in shapes else info
        for name, info in declared.items()
    ]
    inferred = inferred_types(model, ports, model.graph.initializer, model.graph.node)
    unknown = {
        name: helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in cut_at
    }
    return unknown | _stated_types(model) | inferred | declared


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
    if info.type.WhichOneof("value") not in ("tensor_type", None):
        shape = ()  # A sequence or a map is refused for its type, whatever its shape.
    elif name in shapes:
        shape = tuple(map(int, shapes[name]))
        if declared is not None and len(shape) != len(declared):
            raise PimError(f"--input-shape: {name!r} has {len(declared)} axes, not {len(shape)}")
    else:
        shape = _fixed(info, symbols)
    try:
        require_within_limits(f"input {name!r}", shape)
    except VerifyException as error:
        raise PimError(str(error)) from None
    return Input(name, info.type.tensor_type.elem_type, shape)


def _shape_flag(name: str, pattern: str) -> str:
    return flag("--input-shape", f"{written(name)}={pattern}")


def _fixed(info: ValueInfoProto, symbols: Mapping[str, int]) -> Shape:
    name, declared = info.name, _dimensions(info)
    if declared is None:
        raise PimError(f"input {name!r} has no known shape; give {_shape_flag(name, 'SIZExSIZE')}")
    if (shape := _known_shape(info, symbols, batch=1)) is None:
        sizes = [symbols.get(size, size) if isinstance(size, str) else size for size in declared]
        pattern = "x".join(str(size) if isinstance(size, int) else "SIZE" for size in sizes)
        raise PimError(
            f"input {name!r} has unknown sizes: [{', '.join(map(str, sizes))}]; "
            f"give them with {_shape_flag(name, pattern)}"
        )
    if _known_shape(info, symbols) is None:
        note = f"input {name!r} has no fixed batch size; using 1 (--input-shape sets another)"
        warnings.warn(note, PimNote, stacklevel=2)
    return shape


def _quantized_results(
    nodes: Iterable[NodeProto], constants: Mapping[str, ValueInfoProto]
) -> Iterator[ValueInfoProto]:
    """Inference does not know onnxruntime's ops. A result has the type of the last zero point."""
    for node in nodes:
        has_own_scale = node.op_type == "QGemm" and any(node.input[7:])
        quantizes = has_own_scale or node.op_type.startswith(("QLinear", "QuantizeLinear"))
        if node.domain == "com.microsoft" and quantizes and node.output:
            types = (constants[n].type.tensor_type.elem_type for n in node.input if n in constants)
            if found := [each for each in types if each in (TensorProto.INT8, TensorProto.UINT8)]:
                yield helper.make_tensor_value_info(node.output[0], found[-1], None)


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
        if prod(tensor.dims) > LARGEST_SHAPE_OPERAND:
            bare.graph.input.append(info)
        else:
            bare.graph.initializer.append(tensor)
    bare.graph.value_info.extend(_quantized_results(bare.graph.node, types))
    try:
        found = shape_inference.infer_shapes(bare, data_prop=True).graph.value_info
    except Exception:  # The importer explains what is wrong with such a graph.
        found = []
    return types | {each.name: each for each in (*bare.graph.input, *found) if each.type.ByteSize()}
