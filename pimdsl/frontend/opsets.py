"""Which opset a node is in: the model's, or that of the function that it was inlined from."""

from onnx import FunctionProto, ModelProto, NodeProto, defs, helper

from pimdsl.errors import PimError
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
