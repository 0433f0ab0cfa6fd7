"""The part of a model that is to be compiled: cut at the named tensors, with fixed input shapes."""

import difflib
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from pimdsl.constants import Constants, constant_arrays
from pimdsl.errors import PimError, PimNote
from pimdsl.frontend.fixing import with_fixed_inputs
from pimdsl.frontend.opsets import require_known_opset, wrap_other_opsets
from pimdsl.frontend.ordering import SHAPE_OPS, layer_names, needed_in_order, reads
from pimdsl.frontend.ports import (
    Input,
    Shapes,
    fixed_inputs,
    holds_floats,
    inferred_types,
    require_shapes,
)
from pimdsl.frontend.scopes import MOST_NODES, flatten_scopes
from pimdsl.frontend.source import Source, read_model, require_dense
from pimdsl.names import names_flag


@dataclass(frozen=True)
class Cut:
    """The part of a model that the user asks for. No names stand for the model's own."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    shapes: Shapes = field(hash=False)

    def flags(self, given: "Cut") -> str:
        """What to add to a command that asks for `given`. A flag replaces an earlier one."""
        sides = ("--inputs", self.inputs, given.inputs), ("--outputs", self.outputs, given.outputs)
        return " ".join(names_flag(flag, names) for flag, names, old in sides if names != old)


@dataclass(frozen=True)
class Graph:
    model: ModelProto
    cut: Cut
    inputs: list[Input]
    initializers: dict[str, TensorProto]
    nodes: dict[str, NodeProto]
    """By layer name, each after those whose results it reads."""
    outputs: list[str]


def load_model(
    model: Source,
    *,
    input_shapes: Shapes | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    constants: Constants | None = None,
) -> ModelProto:
    """The model that `import_onnx` would import, as ONNX: cut, with its input shapes fixed."""
    graph = read_graph(model, input_shapes or {}, inputs or (), outputs or (), constants)
    whole, nodes = graph.model, graph.nodes.values()
    ports = [each.value_info() for each in graph.inputs]
    types = inferred_types(whole, ports, graph.initializers.values(), nodes)
    declared = {each.name: each.type.tensor_type.elem_type for each in whole.graph.output}
    # Before IR version 4, every initializer had to be an input as well.
    cut = ModelProto(ir_version=max(whole.ir_version, 4), opset_import=whole.opset_import)
    cut.graph.name = whole.graph.name or "main"
    cut.graph.input.extend(ports)
    cut.graph.node.extend(nodes)
    for node in cut.graph.node:  # A node may have several outputs, of which one is now an input.
        node.output[:] = [name + " (cut off)" * (name in (inputs or ())) for name in node.output]
    for tensor in graph.initializers.values():
        cut.graph.initializer.add().CopyFrom(tensor)
    for name in graph.outputs:
        element_type = declared.get(name) or TensorProto.FLOAT
        unshaped = helper.make_tensor_value_info(name, element_type, None)
        cut.graph.output.append(types.get(name, unshaped))
    wrap_other_opsets(cut)
    return cut


def read_graph(
    source: Source,
    shapes: Shapes,
    inputs: Sequence[str],
    outputs: Sequence[str],
    constants: Constants | None = None,
) -> Graph:
    require_shapes(shapes)
    for flag, names in (("--inputs", inputs), ("--outputs", outputs)):
        if isinstance(names, str):
            raise PimError(f"{flag} takes a list of names, such as [{names!r}]")
    model, values = flat_model(source), constant_arrays(constants)
    _require_tensors("--constant", list(values), {each.name for each in model.graph.input}, "input")
    for name in values.keys() & set(inputs):
        raise PimError(f"both --constant and --inputs name {name!r}")
    model = with_fixed_inputs(model, values, shapes)
    shapes = {name: shape for name, shape in shapes.items() if name not in values}
    return cut_graph(model, Cut(tuple(inputs), tuple(outputs), shapes))


def cut_graph(model: ModelProto, cut: Cut) -> Graph:
    """`model` comes from `flat_model`."""
    whole, inputs, outputs = model.graph, cut.inputs, cut.outputs
    constants = {tensor.name: tensor for tensor in whole.initializer}
    declared = {each.name: each for each in whole.input if each.name not in constants}
    made = {name for node in whole.node for name in node.output if name}
    for name in sorted(made & {*declared, *constants}):
        raise PimError(f"the graph is invalid: a node produces {name!r}, which is already given")
    tensors = {*made, *declared, *constants}
    layers = layer_names(whole.node)
    for flag, names in (("--inputs", inputs), ("--outputs", outputs)):
        _require_no_nodes(flag, names, tensors, dict(zip(layers, whole.node, strict=True)))
        _require_tensors(flag, names, tensors)
    results = list(dict.fromkeys(outputs or (each.name for each in whole.output)))
    if not results:
        raise PimError("the graph has no outputs; name some with --outputs")

    order = needed_in_order(whole.node, {*inputs, *declared, *constants}, results)
    nodes = {layers[place]: whole.node[place] for place in order}
    used = {*results, *(name for node in nodes.values() for name in reads(node))}
    for name in inputs:
        if name not in used:
            raise PimError(f"--inputs: the outputs do not depend on {name!r}")
    keeps_unused = not (inputs or outputs)
    kept = [n for n, info in declared.items() if n in used or keeps_unused and holds_floats(info)]
    names = list(dict.fromkeys([*inputs, *kept]))
    _require_tensors("--input-shape", list(cut.shapes), {*names, *declared}, "input")
    ports = fixed_inputs(model, names, declared, cut.shapes)
    needed = {name: each for name, each in constants.items() if name in used and name not in inputs}
    needed |= _stand_ins(ports, nodes.values(), results)
    ports = [each for each in ports if each.name not in needed]
    return Graph(model, cut, ports, needed, nodes, results)


def _stand_ins(
    ports: Sequence[Input], nodes: Iterable[NodeProto], outputs: Sequence[str]
) -> dict[str, TensorProto]:
    """Constants for the inputs whose values do not matter.

    Those are empty ones, such as a decoder's past at its first step, and integers of which only the
    shape is read, such as token ids after a cut.
    """
    values_read = {name for node in nodes if node.op_type not in SHAPE_OPS for name in reads(node)}
    zeros: dict[str, TensorProto] = {}
    for port in ports:
        if 0 in port.shape and port.can_be_port and any(prod(each.shape) for each in ports):
            note = f"input {port.name!r} is empty, so it is no input of the program"
            warnings.warn(note, PimNote, stacklevel=2)
            zeros[port.name] = helper.make_tensor(port.name, port.element_type, port.shape, [])
        elif not (port.holds_floats or port.name in values_read or port.name in outputs):
            note = f"only the shape of {port.name!r} is read, so it is no input of the program"
            warnings.warn(note, PimNote, stacklevel=2)
            zeros[port.name] = numpy_helper.from_array(np.zeros(port.shape, np.uint8), port.name)
    return zeros


def flat_model(source: Source) -> ModelProto:
    """The whole model, with its functions inlined and one tensor to each name."""
    model = read_model(source)
    require_known_opset("the model", model)
    require_dense(model.graph)
    if len(model.graph.node) > MOST_NODES:
        raise PimError(f"the graph has {len(model.graph.node)} nodes; the limit is {MOST_NODES}")
    return flatten_scopes(model)


def _require_no_nodes(
    flag: str, names: Sequence[str], tensors: Collection[str], nodes: Mapping[str, NodeProto]
) -> None:
    """Messages and viewers show the names of nodes, so users try those."""
    meant = [
        tensor
        for name in names
        for tensor in (nodes[name].output if name in nodes and name not in tensors else [name])
        if tensor
    ]
    if mistaken := [name for name in names if name in nodes and name not in tensors]:
        raise PimError(
            f"{mistaken[0]!r} is a node, but a cut is at tensors; "
            f"for its results, use {names_flag(flag, dict.fromkeys(meant))}"
        )


def _require_tensors(
    flag: str, names: Sequence[str], known: Collection[str], kind: str = "tensor"
) -> None:
    for name, count in Counter(names).items():
        if name not in known:
            nearest = difflib.get_close_matches(name, sorted(known), cutoff=0)
            hint = f"; the nearest are {', '.join(map(repr, nearest))}" if nearest else ""
            raise PimError(f"{flag}: the model has no {kind} {name!r}{hint}")
        if count > 1:
            raise PimError(f"{flag} names {name!r} twice")
