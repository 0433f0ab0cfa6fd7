"""The part of a model that is to be compiled: cut at the named tensors, with fixed input shapes."""

import difflib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from onnx import ModelProto, NodeProto, TensorProto, helper

from pimdsl.errors import PimError
from pimdsl.frontend.opsets import require_known_opset, wrap_other_opsets
from pimdsl.frontend.ordering import layer_names, needed_in_order, reads
from pimdsl.frontend.ports import Input, Shapes, fixed_inputs, inferred_types, require_shapes
from pimdsl.frontend.scopes import MOST_NODES, flatten_scopes
from pimdsl.frontend.source import Source, read_model, require_dense


@dataclass(frozen=True)
class Graph:
    model: ModelProto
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
) -> ModelProto:
    """The model that `import_onnx` would import, as ONNX: cut, with its input shapes fixed."""
    graph = read_graph(model, input_shapes or {}, inputs or (), outputs or ())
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
    source: Source, shapes: Shapes, inputs: Sequence[str], outputs: Sequence[str]
) -> Graph:
    require_shapes(shapes)
    model = flat_model(source)
    whole = model.graph
    constants = {tensor.name: tensor for tensor in whole.initializer}
    declared = {each.name: each for each in whole.input if each.name not in constants}
    made = {name for node in whole.node for name in node.output if name}
    for name in sorted(made & {*declared, *constants}):
        raise PimError(f"the graph is invalid: a node produces {name!r}, which is already given")
    tensors = {*made, *declared, *constants}
    _require_tensors("--inputs", inputs, tensors)
    _require_tensors("--outputs", outputs, tensors)
    results = list(dict.fromkeys(outputs or (each.name for each in whole.output)))
    if not results:
        raise PimError("the graph has no outputs; name some with --outputs")

    order = needed_in_order(whole.node, {*inputs, *declared, *constants}, results)
    layers = layer_names(whole.node)
    nodes = {layers[place]: whole.node[place] for place in order}
    used = {*results, *(name for node in nodes.values() for name in reads(node))}
    for name in inputs:
        if name not in used:
            raise PimError(f"--inputs: the outputs do not depend on {name!r}")
    kept = [name for name in declared if name in used or not (inputs or outputs)]
    names = list(dict.fromkeys([*inputs, *kept]))
    _require_tensors("--input-shape", list(shapes), {*names, *declared}, "input")
    ports = fixed_inputs(model, names, declared, shapes, nodes.values())
    needed = {name: each for name, each in constants.items() if name in used and name not in inputs}
    return Graph(model, ports, needed, nodes, results)


def flat_model(source: Source) -> ModelProto:
    """The whole model, with its functions inlined and one tensor to each name."""
    model = read_model(source)
    require_known_opset("the model", model)
    require_dense(model.graph)
    if len(model.graph.node) > MOST_NODES:
        raise PimError(f"the graph has {len(model.graph.node)} nodes; the limit is {MOST_NODES}")
    return flatten_scopes(model)


def _require_tensors(
    flag: str, names: Sequence[str], known: Collection[str], kind: str = "tensor"
) -> None:
    if isinstance(names, str):
        raise PimError(f"{flag} takes a list of names, such as [{names!r}]")
    for name, count in Counter(names).items():
        if name not in known:
            nearest = difflib.get_close_matches(name, sorted(known), cutoff=0)
            hint = f"; the nearest are {', '.join(map(repr, nearest))}" if nearest else ""
            raise PimError(f"{flag}: the model has no {kind} {name!r}{hint}")
        if count > 1:
            raise PimError(f"{flag} names {name!r} twice")
