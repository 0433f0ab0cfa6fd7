"""Comparisons, logical ops, choices and the positions of extremes. A boolean is 0 or 1."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np
from xdsl.ir import BlockArgument, SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.base import axis_in
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.branches import hiding_choice, is_minus_infinity, without_nan
from pimdsl.frontend.source import Array
from pimdsl.ir.limits import require_within_limits
from pimdsl.ir.shapes import broadcast, shape_of

_LARGEST = np.finfo(np.float32).max
_NEVER_NAN = "IsNaN is false on the chip, which has no test for NaN: a NaN goes on to the outputs"


def _not(node: Node, x: SSAValue) -> SSAValue:
    return node.emit(onnx.SubOp, 1, x)


def _xor(node: Node, x: SSAValue, y: SSAValue) -> SSAValue:
    difference = node.emit(onnx.SubOp, x, y)
    return node.emit(onnx.MulOp, difference, difference)


def _is_inf(node: Node, x: SSAValue) -> SSAValue:
    signs = [node.attributes.get(f"detect_{sign}", 1) for sign in ("positive", "negative")]
    if all(signs):
        return node.emit(onnx.LessOp, _LARGEST, node.emit(onnx.AbsOp, x))
    if not any(signs):
        return node.as_value(np.zeros(node.shape(0)))
    return node.emit(onnx.LessOp, *((_LARGEST, x) if signs[0] else (x, -_LARGEST)))


def _is_nan(node: Node) -> SSAValue | list[Array]:
    node.result_dtype = "bool"
    if node.is_constant(0):
        return [np.isnan(node.constant(0))]
    node.caveats.append(_NEVER_NAN)
    if isinstance(x := node.value(0), BlockArgument):
        # The user's own NaN stays one, and so is not taken for "false".
        return node.emit(onnx.MulOp, node.emit(onnx.SignOp, x), 0)
    if isinstance(x.owner, onnx.SoftmaxOp) and (choice := hiding_choice(x.owner)):
        return _is_hidden_row(node, x.owner, choice)
    return [np.zeros(node.shape(0), bool)]


def _is_hidden_row(node: Node, softmax: onnx.SoftmaxOp, choice: onnx.WhereOp) -> SSAValue:
    """PyTorch's attention looks for NaN in order to zero the rows that a mask hides whole."""
    condition, shape = choice.inputs[0], node.shape(0)
    shown = _not(node, condition) if is_minus_infinity(choice.inputs[1]) else condition
    padded = (1,) * (len(shape) - len(shape_of(shown))) + shape_of(shown)
    rows = node.emit(onnx.ReshapeOp, shown, shape=padded)
    any_shown = node.emit(onnx.ReduceMaxOp, rows, axes=[softmax.front_axis()])
    return node.emit(onnx.ExpandOp, _not(node, any_shown), shape=shape)


def _boolean(build: Callable[..., SSAValue]) -> Reader:
    """For an op that gives booleans. `build` takes the node and its operands."""

    def read(node: Node) -> SSAValue:
        node.result_dtype = "bool"
        return build(node, *node.values())

    return Reader(read, integers=True)


def _not_less(swapped: bool) -> Reader:
    """That is true of a NaN too, so constants are left to onnx's evaluator."""

    def build(node: Node, x: SSAValue, y: SSAValue) -> SSAValue:
        return _not(node, node.emit(onnx.LessOp, *((y, x) if swapped else (x, y))))

    return replace(_boolean(build), folds=False)


def _where(node: Node) -> SSAValue | list[Array]:
    node.result_dtype = node.dtype(1)
    if not node.is_constant(0) or node.constant(0).any() != node.constant(0).all():
        condition, x, y = node.values()
        if isinstance(condition.owner, onnx.ExpandOp) and shape_of(condition) in map(
            shape_of, (x, y)
        ):
            condition = condition.owner.inputs[0]  # A branch broadcasts it for nothing.
        x = without_nan(node, x, lambda each: node.emit(onnx.WhereOp, condition, each, 1))
        y = without_nan(node, y, lambda each: node.emit(onnx.WhereOp, condition, 1, each))
        return node.emit(onnx.WhereOp, condition, x, y)
    place, shape = 1 if node.constant(0).all() else 2, broadcast(*map(node.shape, range(3)))
    if node.is_constant(place):  # As a float32, a large integer would be rounded.
        require_within_limits("the result", shape)
        return [np.broadcast_to(node.constant(place), shape)]
    chosen = node.value(place)
    return chosen if node.shape(place) == shape else node.emit(onnx.ExpandOp, chosen, shape=shape)


def _arg_extreme(node: Node, is_least: bool) -> SSAValue:
    node.result_dtype = "int64"
    shape, attributes = node.shape(0), node.attributes
    axis = axis_in(attributes.get("axis", 0), len(shape))
    x = node.emit(onnx.NegOp, node.value(0)) if is_least else node.value(0)
    last_wins = int(bool(attributes.get("select_last_index")))
    found = node.emit(onnx.ArgMaxOp, x, axis=axis, select_last_index=last_wins)
    if attributes.get("keepdims", 1):
        return found
    return node.emit(onnx.ReshapeOp, found, shape=(*shape[:axis], *shape[axis + 1 :]))


def _hardmax(node: Node) -> SSAValue:
    """Before opset 13, it runs over all axes from `axis` on."""
    shape = node.shape(0)
    axis = axis_in(node.attributes.get("axis", 1 if node.opset < 13 else -1), len(shape))
    count, *after = [prod(shape[axis:])] if node.opset < 13 else shape[axis:]
    rows = node.emit(onnx.ReshapeOp, node.value(0), shape=(*shape[:axis], count, *after))
    positions = np.arange(count).reshape(count, *[1] * len(after))
    is_first = node.emit(onnx.EqualOp, node.emit(onnx.ArgMaxOp, rows, axis=axis), positions)
    return node.emit(onnx.ReshapeOp, is_first, shape=shape)


def _thresholded_relu(node: Node) -> SSAValue:
    x = node.value(0)
    is_above = node.emit(onnx.LessOp, node.attributes.get("alpha", 1.0), x)
    return node.emit(onnx.WhereOp, is_above, x, 0)


def _shrink(node: Node) -> SSAValue:
    x, bias, reach = (
        node.value(0),
        node.attributes.get("bias", 0),
        node.attributes.get("lambd", 0.5),
    )
    is_above, is_below = node.emit(onnx.LessOp, reach, x), node.emit(onnx.LessOp, x, -reach)
    upper = node.emit(onnx.WhereOp, is_above, node.emit(onnx.SubOp, x, bias), 0)
    return node.emit(onnx.WhereOp, is_below, node.emit(onnx.AddOp, x, bias), upper)


READERS = {
    "Equal": _boolean(lambda node, x, y: node.emit(onnx.EqualOp, x, y)),
    "Less": _boolean(lambda node, x, y: node.emit(onnx.LessOp, x, y)),
    "Greater": _boolean(lambda node, x, y: node.emit(onnx.LessOp, y, x)),
    "LessOrEqual": _not_less(swapped=True),
    "GreaterOrEqual": _not_less(swapped=False),
    "And": _boolean(lambda node, x, y: node.emit(onnx.MulOp, x, y)),
    "Or": _boolean(lambda node, x, y: node.emit(onnx.MaxOp, x, y)),
    "Xor": _boolean(_xor),
    "Not": _boolean(_not),
    "IsInf": _boolean(_is_inf),
    "IsNaN": Reader(_is_nan, note="false, unless a softmax is masked whole"),
    "Where": Reader(_where, integers=True),
    "ArgMax": Reader(partial(_arg_extreme, is_least=False), integers=True),
    "ArgMin": Reader(partial(_arg_extreme, is_least=True), integers=True),
    "Hardmax": Reader(_hardmax),
    "ThresholdedRelu": Reader(_thresholded_relu),
    "Shrink": Reader(_shrink),
}
