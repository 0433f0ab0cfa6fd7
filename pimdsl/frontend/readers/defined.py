"""Ops that are imported as the function body by which ONNX defines them in terms of others.

An op is listed here only if its body is safe in float32, and no more work than a reader would emit.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from onnx import FunctionProto, GraphProto, NodeProto, TypeProto, defs, helper

from pimdsl.frontend.node import Node, Reader, Tensor
from pimdsl.frontend.opsets import opsets_of, set_own_opset
from pimdsl.frontend.scopes import flatten_scopes
from pimdsl.frontend.source import all_nodes
from pimdsl.ir.shapes import require

_DOMAIN = "pimdsl.definition"


def _by_definition(op_type: str, node: Node) -> list[Tensor]:
    """The body's nodes are imported as a model's are, but all belong to this node's layer."""
    require(defs.has(op_type, node.opset), f"opset {node.opset} does not have this op")
    body = _body(defs.get_schema(op_type, node.opset), node)
    assert node.scope is not None
    scope = node.scope.apart()
    scope.give({each.name: node.tensor(n) for n, each in enumerate(body.input) if each.name})
    for inner in scope.nodes_of(node.layer, body).values():
        is_read = scope.import_into(node, node.layer, inner)
        require(is_read, f"in its definition, {'; '.join(scope.faults)}")
    return [scope.tensor(each.name) for each in body.output]


def _body(schema: defs.OpSchema, node: Node) -> GraphProto:
    """With the node's attributes filled in, and its inputs and outputs in their order."""
    call = NodeProto(op_type=schema.name)
    call.input.extend(f"input {place}" * node.has(place) for place in range(node.input_count))
    call.output.extend(f"output {place}" for place in range(node.output_count))
    for name, formal in schema.attributes.items():
        if name in node.attributes:
            kind: Any = formal.type  # an enum, though onnx's stubs do not say so
            given = helper.make_attribute(name, node.attributes[name], attr_type=kind.value)
            call.attribute.append(given)
        elif formal.default_value.type:
            call.attribute.append(formal.default_value)
    function = _function(call, schema, node)
    call.domain = function.domain = _DOMAIN
    function.attribute[:] = list(schema.attributes)
    inputs, outputs = (
        list(map(helper.make_empty_tensor_value_info, names)) for names in (call.input, call.output)
    )
    graph = helper.make_graph([call], schema.name, inputs, outputs)
    model = helper.make_model(graph, opset_imports=function.opset_import, functions=[function])
    graph = flatten_scopes(model).graph
    for inner in all_nodes(graph.node):
        set_own_opset(inner, opsets_of(function)[""])
    return graph


def _function(call: NodeProto, schema: Any, node: Node) -> FunctionProto:
    """Some bodies are built anew for each node, from its attributes and its inputs' types.

    `schema` is an `OpSchema`, whose stubs lack these members.
    """
    if opsets := schema.context_dependent_function_opset_versions:
        types = [_type(node, place).SerializeToString() for place in range(len(call.input))]
        build = schema.get_context_dependent_function_with_opset_version
        text = build(_nearest(opsets, node.opset), call.SerializeToString(), types)
    else:
        opsets = schema.function_opset_versions
        require(opsets, "this version of the op is not supported")
        text = schema.get_function_with_opset_version(_nearest(opsets, node.opset))
    require(text, "ONNX does not define it for these attributes and inputs")
    return FunctionProto.FromString(text)


def _nearest(opsets: Sequence[int], wanted: int) -> int:
    return max((each for each in opsets if each <= wanted), default=min(opsets))


def _type(node: Node, position: int) -> TypeProto:
    if not node.has(position):
        return TypeProto()
    element = helper.np_dtype_to_tensor_dtype(np.dtype(node.dtype(position)))
    return helper.make_tensor_type_proto(element, node.shape(position))


_CONSTANT_INPUTS = {
    **dict.fromkeys(("Softsign", "Swish", "SwiGLU", "GeGLU"), ()),
    **dict.fromkeys(("MeanVarianceNormalization", "RMSNormalization", "RotaryEmbedding"), ()),
    "CenterCropPad": (1,),
    "CausalConvWithState": (1,),
}

READERS = {
    op_type: Reader(partial(_by_definition, op_type), constants, outputs=None)
    for op_type, constants in _CONSTANT_INPUTS.items()
}
