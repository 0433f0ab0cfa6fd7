"""Which nodes can be imported, as far as that shows without their shapes."""

from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from typing import Any

from onnx import NodeProto, defs

from pimdsl.frontend.node import Node, Reader, attributes_of
from pimdsl.frontend.opsets import domain_of
from pimdsl.frontend.ordering import SHAPE_OPS
from pimdsl.frontend.readers import READERS
from pimdsl.frontend.source import all_nodes, is_float, subgraphs
from pimdsl.ir.shapes import require
from pimdsl.plugins import load_plugin, plugin_names

ENTRY_POINTS = "pimdsl.onnx_ops"

NEWEST_KNOWN_OPSET = 29
"""A later version of an op may mean something that its reader does not know."""


def op_name(proto: NodeProto) -> str:
    domain = domain_of(proto.domain)
    return f"{domain}.{proto.op_type}" if domain else proto.op_type


def find_readers(names: Container[str]) -> dict[str, Reader]:
    """Our readers, and those that installed packages offer for any of these ops."""
    offered = (name for name in plugin_names(ENTRY_POINTS) if name in names)
    return {**READERS, **{name: load_plugin(ENTRY_POINTS, name, Reader) for name in offered}}


def schema_of(proto: NodeProto, opset: int) -> defs.OpSchema | None:
    """The newest if the op came after this opset: onnxruntime had LayerNormalization early."""
    return _schema(proto.op_type, domain_of(proto.domain), opset)


@lru_cache(1024)
def _schema(op_type: str, domain: str, opset: int) -> defs.OpSchema | None:
    if not defs.has(op_type, domain):
        return None
    if 0 < opset < 1 << 31 and defs.has(op_type, opset, domain):
        return defs.get_schema(op_type, opset, domain)
    return defs.get_schema(op_type, domain)


def schema_faults(proto: NodeProto, schema: defs.OpSchema) -> Iterator[str]:
    """Where a node departs from ONNX's definition of its op."""
    given = {attribute.name: attribute.type for attribute in proto.attribute}
    for name in sorted(given.keys() - schema.attributes.keys()):
        yield f"unknown attribute {name!r}"
    for name, attribute in sorted(schema.attributes.items()):
        kind: Any = attribute.type  # an enum, though onnx's stubs do not say so
        if name in given and given[name] != kind.value:
            yield f"the attribute {name} must be of type {kind.name}"
        elif attribute.required and name not in given:
            yield f"the attribute {name} is missing"
    if not schema.min_input <= len(proto.input) <= schema.max_input:
        yield f"cannot take {len(proto.input)} inputs"
    if not schema.min_output <= len(proto.output) <= schema.max_output:
        yield f"cannot have {len(proto.output)} outputs"
    for formal, name in zip(schema.inputs, proto.input, strict=False):
        if not name and formal.option != defs.OpSchema.FormalParameterOption.Optional:
            yield f"the input {formal.name} is missing"


def reader_faults(
    proto: NodeProto,
    schema: defs.OpSchema | None,
    reader: Reader,
    run_time: Container[str],
    used: Container[str],
) -> Iterator[str]:
    """What a node asks for that its reader cannot do."""
    if schema and schema.since_version > NEWEST_KNOWN_OPSET and reader in READERS.values():
        yield f"version {schema.since_version} of this op is not supported"
    for name, value in attributes_of(proto).items():
        if name in reader.choices and value not in reader.choices[name]:
            yield f"{name}={value!r} is not supported"
    for place, name in enumerate(proto.input):
        if place in reader.constants and name in run_time:
            yield f"the input {schema.inputs[place].name if schema else place} must be constant"
    for place, name in enumerate(proto.output):
        if reader.outputs is not None and place >= reader.outputs and name in used:
            yield f"the output {schema.outputs[place].name if schema else place} is not supported"


def require_usable_types(schema: defs.OpSchema, node: Node) -> None:
    """Our readers take only real numbers. A result has the type of the first operand, so the
    fractions of a float after an integer would be lost.
    """
    first_of_type: dict[str, str] = {}
    for place in filter(node.has, range(node.input_count)):
        formal, dtype = schema.inputs[min(place, len(schema.inputs) - 1)], node.dtype(place)
        if not formal.is_homogeneous:  # A loop's body sees to what the loop carries.
            continue
        is_real = not node.is_constant(place) or node.constant(place).dtype.kind not in "OSUc"
        require(is_real, "takes only real numbers")
        if not formal.type_str.startswith("tensor("):
            first = first_of_type.setdefault(formal.type_str, dtype)
            require(is_float(first) or not is_float(dtype), f"cannot mix {first} and {dtype}")


def constant_inputs(proto: NodeProto, reader: Reader | None) -> list[str]:
    """The inputs of a node whose values the compiler must know."""
    places = reader.constants if reader else ()
    if op_name(proto) == "Pow":  # A constant base would do as well, but is rare.
        places = [1]
    if op_name(proto) == "If":
        places = [0]
    return [each for place, each in enumerate(proto.input) if place in places]


def needed_as_constants(nodes: Sequence[NodeProto]) -> set[str]:
    """The tensors whose values the compiler must know, and all that they are computed from."""
    nodes = list(all_nodes(nodes))
    readers = find_readers({op_name(proto) for proto in nodes})
    needed: set[str] = set()
    for proto in reversed(nodes):
        name = op_name(proto)
        needed.update(constant_inputs(proto, readers.get(name)))
        if name not in SHAPE_OPS and needed.intersection(filter(None, proto.output)):
            needed.update(proto.input)
            needed.update(each.name for graph in subgraphs(proto) for each in graph.output)
    return needed
