"""Nodes of old opsets, restated in a later one for onnx's evaluator.

For most ops the evaluator has one implementation, with the newest meaning and the newest defaults.
`python -m benchmarks.onnx_coverage opsets` looks for ops that need an entry here.
"""

from collections.abc import Callable, Sequence
from math import prod

from onnx import NodeProto, TensorProto, defs, helper

from pimdsl.dialects.onnx.base import axis_in
from pimdsl.frontend.node import Node

_Restater = Callable[[NodeProto, Node], list[NodeProto]]


def restated(proto: NodeProto, schema: defs.OpSchema, node: Node) -> tuple[list[NodeProto], int]:
    """Nodes that compute the same, and their opset."""
    explicit = NodeProto()
    explicit.CopyFrom(proto)
    explicit.domain = schema.domain
    changed_in, restate = _CHANGES.get(schema.name, (0, None))
    if restate is None or schema.since_version >= changed_in:
        return [explicit], schema.since_version
    for name, attribute in schema.attributes.items():
        if name not in node.attributes and attribute.default_value.type:
            explicit.attribute.append(attribute.default_value)
    return restate(explicit, node), changed_in


def _spare_name(proto: NodeProto, purpose: str) -> str:
    """It is longer than any name that the node uses."""
    return max((*proto.input, *proto.output), key=len) + f" {purpose}"


def _ints(name: str, values: Sequence[int]) -> NodeProto:
    tensor = helper.make_tensor(name, TensorProto.INT64, [len(values)], values)
    return helper.make_node("Constant", [], [name], value=tensor)


def _over_trailing_axes(proto: NodeProto, node: Node) -> list[NodeProto]:
    """The op took all axes from `axis` on as one."""
    shape = node.shape(0)
    if not prod(shape):
        return [helper.make_node("Identity", proto.input, proto.output)]
    axis = axis_in(helper.get_node_attr_value(proto, "axis"), len(shape))
    rows, results, sizes = (_spare_name(proto, each) for each in ("rows", "results", "sizes"))
    return [
        helper.make_node("Flatten", proto.input, [rows], axis=axis),
        helper.make_node(proto.op_type, [rows], [results], axis=1),
        _ints(sizes, shape),
        helper.make_node("Reshape", [results, sizes], proto.output),
    ]


def _with_axes_as_input(proto: NodeProto, node: Node) -> list[NodeProto]:
    """The evaluator takes the attribute's axes one by one, so that each shifts the next."""
    if not (axes := node.attributes.get("axes")):
        return [helper.make_node(proto.op_type, proto.input, proto.output)]
    name = _spare_name(proto, "axes")
    return [_ints(name, axes), helper.make_node(proto.op_type, [*proto.input, name], proto.output)]


def _roi_align(proto: NodeProto, node: Node) -> list[NodeProto]:
    unshifted = helper.make_attribute("coordinate_transformation_mode", "output_half_pixel")
    proto.attribute.append(unshifted)
    return [proto]


def _grid_sample(proto: NodeProto, node: Node) -> list[NodeProto]:
    """The modes bilinear and bicubic became linear and cubic."""
    for attribute in proto.attribute:
        if attribute.name == "mode":
            attribute.s = attribute.s.removeprefix(b"bi")
    return [proto]


def _scatter(proto: NodeProto, node: Node) -> list[NodeProto]:
    proto.op_type = "ScatterElements"
    return [proto]


_CHANGES: dict[str, tuple[int, _Restater]] = {
    "Softmax": (13, _over_trailing_axes),
    "LogSoftmax": (13, _over_trailing_axes),
    "Hardmax": (13, _over_trailing_axes),
    "Squeeze": (13, _with_axes_as_input),
    "Unsqueeze": (13, _with_axes_as_input),
    "RoiAlign": (16, _roi_align),
    "GridSample": (20, _grid_sample),
    "Scatter": (13, _scatter),
}
"""For each op, the opset that it is restated in if it is older, and how."""
