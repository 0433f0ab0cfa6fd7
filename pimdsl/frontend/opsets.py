"""Which opset a node is in: the model's, or that of the function that it was inlined from."""

import warnings

from onnx import FunctionProto, ModelProto, NodeProto, defs, helper

from pimdsl.errors import PimError, PimNote
from pimdsl.frontend.source import all_nodes, subgraphs

OLDEST_OPSET = 7

_OWN_OPSET = "pimdsl.opset"
"""The key, in a node's metadata, of an opset that is not the model's."""
_WRAPPERS = "pimdsl.wrapped"


def domain_of(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def opsets_of(owner: ModelProto | FunctionProto) -> dict[str, int]:
    return {domain_of(each.domain): each.version for each in owner.opset_import}


def require_known_opset(what: str, owner: ModelProto | FunctionProto) -> None:
    newest = defs.onnx_opset_version()
    opset = opsets_of(owner).get("", newest)
    if not OLDEST_OPSET <= opset <= newest:
        way_out = "update the onnx package" if opset > newest else "use onnx.version_converter"
        raise PimError(f"{what} has opset {opset}, not {OLDEST_OPSET} to {newest}; {way_out}")


def set_own_opset(node: NodeProto, opset: int) -> None:
    node.metadata_props.add(key=_OWN_OPSET, value=str(opset))


def note_changed_op(node: NodeProto, own: int, models: int) -> None:
    """ONNX leaves open what such a node means, and onnxruntime gives it the model's opset."""
    op_type, domain = node.op_type, domain_of(node.domain)
    if not all(0 < opset < 1 << 31 and defs.has(op_type, opset, domain) for opset in (own, models)):
        return
    first, second = (
        {name: each.default_value for name, each in schema.attributes.items()}
        for schema in (defs.get_schema(op_type, opset, domain) for opset in (own, models))
    )
    if first != second:
        note = (
            f"{op_type} is read in its function's opset {own}, and differs in the model's {models}"
        )
        warnings.warn(note, PimNote, stacklevel=2)


def _own_opset(node: NodeProto) -> int | None:
    stated = [each.value for each in node.metadata_props if each.key == _OWN_OPSET]
    return int(stated[-1]) if stated and stated[-1].isdecimal() else None


def opset_of(node: NodeProto, model: ModelProto) -> int:
    """It is 0 where none is named for the node's domain."""
    return _own_opset(node) or opsets_of(model).get(domain_of(node.domain), 0)


def wrap_other_opsets(model: ModelProto) -> None:
    """Makes each node with an opset of its own a call, which is how other tools can be told."""
    for node in all_nodes(model.graph.node):
        if not (opset := _own_opset(node)) or subgraphs(node):
            continue
        inner = NodeProto(op_type=node.op_type, domain=node.domain, attribute=node.attribute)
        inner.input.extend(name and f"input{place}" for place, name in enumerate(node.input))
        inner.output.extend(name and f"output{place}" for place, name in enumerate(node.output))
        function = helper.make_function(
            _WRAPPERS,
            f"{node.op_type}_{len(model.functions)}",
            list(filter(None, inner.input)),
            list(filter(None, inner.output)),
            [inner],
            [helper.make_opsetid(node.domain, opset)],
        )
        model.functions.append(function)
        operands, results = list(filter(None, node.input)), list(filter(None, node.output))
        node.CopyFrom(
            helper.make_node(function.name, operands, results, node.name, domain=_WRAPPERS)
        )
    if model.functions:
        model.opset_import.add(domain=_WRAPPERS, version=1)
        model.ir_version = max(model.ir_version, 8)  # the first with functions
