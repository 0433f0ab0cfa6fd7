"""Evaluating nodes whose inputs are all known, whatever their op and element type."""

import warnings
from collections.abc import Mapping, Sequence
from math import prod

import numpy as np
from onnx import ModelProto, NodeProto, TypeProto, defs, helper, numpy_helper, shape_inference
from xdsl.utils.exceptions import VerifyException

from pimdsl.frontend.node import Node, attributes_of
from pimdsl.frontend.opsets import domain_of
from pimdsl.frontend.readers.rearranging import slice_ranges
from pimdsl.frontend.restating import restated
from pimdsl.frontend.source import Array, subgraphs
from pimdsl.ir.limits import require_within_limits
from pimdsl.ir.shapes import Shape, require

_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
_MISCOMPUTED = "MaxPool"
"""onnx's evaluator gets its indices wrong, and its padding for SAME_LOWER."""
LARGEST_SHAPE_OPERAND = 1024
"""Shape inference is shown only the type of a larger constant."""


def can_fold(proto: NodeProto) -> bool:
    """Whether onnx's evaluator may be asked."""
    op_type = proto.op_type
    if not defs.has(op_type, domain_of(proto.domain)):
        return False
    return not (op_type.startswith(_RANDOM) or op_type == _MISCOMPUTED or subgraphs(proto))


def fold_shape(proto: NodeProto, shape: Shape) -> Array:
    if proto.op_type == "Size":
        return np.array(prod(shape), np.int64)
    attributes = attributes_of(proto)
    return np.array(shape[attributes.get("start") : attributes.get("end")], np.int64)


def fold(proto: NodeProto, schema: defs.OpSchema, node: Node) -> Sequence[Array]:
    if proto.op_type == "Constant":
        return [_constant(node)]
    if proto.op_type == "ConstantOfShape":
        shape = node.ints("shape", 0) or []
        require_within_limits("the result", shape)
        value = node.attributes.get("value", np.zeros(1, np.float32))
        require(value.size == 1, "value must hold one element")
        return [np.broadcast_to(value.reshape(()), shape)]
    if proto.op_type == "Slice":  # onnx's evaluator clamps as Python does, not as ONNX says.
        sliced = node.constant(0)
        for axis, positions in slice_ranges(node).items():
            sliced = sliced.take(np.array(positions, np.intp), axis)
        return [sliced]
    inputs = {name: node.constant(place) for place, name in enumerate(proto.input) if name}
    try:
        _require_small_results(proto, schema, inputs)
        return _by_reference(proto, schema, node, inputs)
    except VerifyException:
        raise
    except Exception as error:  # onnx's evaluator checks little, and fails in many ways
        cause = str(error).strip().partition("\n")[0][:200]
        raise VerifyException(f"cannot be computed from its constant inputs: {cause}") from None


def _constant(node: Node) -> Array:
    require(len(node.attributes) == 1, "needs exactly one value")
    ((kind, value),) = node.attributes.items()
    require(kind != "sparse_value", "sparse tensors are not supported")
    return np.asarray(value, np.float32 if "float" in kind else np.int64 if "int" in kind else None)


def _type_of(array: Array) -> TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def _require_small_results(
    proto: NodeProto, schema: defs.OpSchema, inputs: Mapping[str, Array]
) -> None:
    types = {name: _type_of(each) for name, each in inputs.items()}
    small = {
        name: numpy_helper.from_array(each, name)
        for name, each in inputs.items()
        if each.size <= LARGEST_SHAPE_OPERAND
    }
    for result in shape_inference.infer_node_outputs(schema, proto, types, small).values():
        require_within_limits("the result", [dim.dim_value for dim in result.tensor_type.shape.dim])


def _by_reference(
    proto: NodeProto, schema: defs.OpSchema, node: Node, inputs: dict[str, Array]
) -> Sequence[Array]:
    from onnx.reference import ReferenceEvaluator  # slow to import, and most models do without

    nodes, opset = restated(proto, schema, node)
    model = ModelProto(opset_import=[helper.make_opsetid(schema.domain, opset)])
    model.graph.node.extend(nodes)
    for name, array in inputs.items():  # The bodies of some of ONNX's functions depend on types.
        model.graph.input.add(name=name, type=_type_of(array))
    names = [name for name in proto.output if name]
    with warnings.catch_warnings(action="ignore"):
        found = dict(zip(names, ReferenceEvaluator(model).run(names, inputs), strict=True))
    tensors = all(isinstance(each, np.ndarray | np.generic) for each in found.values())
    require(tensors, "sequences and optional values are not supported")
    return [np.asarray(found.get(name, ())) for name in proto.output]
