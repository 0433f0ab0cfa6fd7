"""The layouts in which each plan op can be lowered.

| Op | Needs |
|---|---|
| `conv2d_plan`, `pool_plan` | input and result channels last |
| `gemm_plan`, `softmax_plan` | its axis innermost, and the input in the result's order |
| `matmul_plan`, `embedding_plan` | everything dense |
| `matmul_plan`, where crossbars may be rewritten | as `gemm_plan`, with `rhs` in any order |
| `transpose_plan`, `reshape_plan` | the elements stay in their physical order |
| `materialize_layout` | nothing: it is the only op that moves data |
| all others | every input in the result's order |

Constants are read logically, so their layout never matters. Nor does the place of a unit axis.
"""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import NoneAttr, TensorType
from xdsl.ir import SSAValue

from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.module import options_of
from pimdsl.dialects.spatial.layouts import CHANNELS_LAST, LayoutAttr, lies_as, order_of
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.elements import is_element
from pimdsl.ir.shapes import (
    Shape,
    dense_strides,
    inverse,
    is_static,
    permuted,
    shape_of,
    size_of,
)


class Orders(NamedTuple):
    """The order of axes in which an op reads all its inputs, and that in which it writes."""

    inputs: Shape
    result: Shape


def suits(op: PlanOp) -> bool:
    """Whether `op` can be lowered in the layouts that its types have."""
    if isinstance(op, spatial.MaterializeLayoutOp):
        return True
    orders = orders_for_result(op, order_of(op.result))
    return lies_as(op.result, orders.result) and all(
        lies_as(op.operands[index], orders.inputs) for index in laid_out_operands(op)
    )


def laid_out_operands(op: PlanOp) -> list[int]:
    """The positions of the operands whose layout matters."""
    has_parameters = _may_be_written(op) or isinstance(
        op, spatial.Conv2DPlanOp | spatial.GemmPlanOp | spatial.BiasAddPlanOp
    )
    inputs = op.operands[:1] if has_parameters else op.operands
    return [index for index, value in enumerate(inputs) if not is_constant(value)]


def _may_be_written(op: PlanOp) -> bool:
    return isinstance(op, spatial.MatMulPlanOp) and options_of(op).rewrite_crossbars


def orders_for_input(op: PlanOp, order: Shape) -> Orders:
    """Orders that suit `op`, with its inputs in `order` if that is possible."""
    if isinstance(op, spatial.TransposePlanOp):
        return Orders(order, permuted(inverse(op.permutation.get_values()), order))
    if isinstance(op, spatial.ReshapePlanOp):
        result = _reshaped_order(shape_of(op.input), order, shape_of(op.result))
        return _dense_orders(op) if result is None else Orders(order, result)
    return orders_for_result(op, order)


def orders_for_result(op: PlanOp, order: Shape) -> Orders:
    """Orders that suit `op`, with its result in `order` if that is possible."""
    match op:
        case spatial.TransposePlanOp():
            return Orders(permuted(op.permutation.get_values(), order), order)
        case spatial.ReshapePlanOp() if is_constant(op.input):
            return Orders(dense_order(op.input), order)
        case spatial.ReshapePlanOp():
            inputs = _reshaped_order(shape_of(op.result), order, shape_of(op.input))
            return _dense_orders(op) if inputs is None else Orders(inputs, order)
        case spatial.MatMulPlanOp() if _may_be_written(op):
            order = with_axis_at(order, len(order) - 1, len(order) - 1)
        case spatial.MatMulPlanOp() | spatial.EmbeddingPlanOp():
            return _dense_orders(op)
        case spatial.Conv2DPlanOp() | spatial.PoolPlanOp():
            order = CHANNELS_LAST
        case spatial.GemmPlanOp():
            order = with_axis_at(order, len(order) - 1, len(order) - 1)
        case spatial.SoftmaxPlanOp():
            order = with_axis_at(order, op.axis.value.data, len(order) - 1)
    return Orders(order, order)


def has_layout(value: SSAValue) -> bool:
    """Whether it is a tensor that a plan could take."""
    tensor = value.type
    return (
        isinstance(tensor, TensorType)
        and is_element(tensor.element_type)
        and isinstance(tensor.encoding, NoneAttr | LayoutAttr)
        and is_static(tensor)
        and size_of(tensor) > 0
    )


def dense_order(value: SSAValue) -> Shape:
    return tuple(range(len(shape_of(value))))


def with_axis_at(order: Shape, axis: int, position: int) -> Shape:
    others = [each for each in order if each != axis]
    return (*others[:position], axis, *others[position:])


def _dense_orders(op: PlanOp) -> Orders:
    return Orders(dense_order(op.operands[0]), dense_order(op.result))


def _reshaped_order(shape: Shape, order: Shape, new_shape: Shape) -> Shape | None:
    """The order in which the same memory holds `new_shape`, if there is one."""
    spans, strides = _spans(shape, order), dense_strides(new_shape)
    wide = [axis for axis, size in enumerate(new_shape) if size != 1]
    moved = [axis for low, high in spans for axis in wide if low <= strides[axis] < high]
    if _spans(new_shape, moved) != spans:
        return None
    places = dict(zip(wide, moved, strict=True))
    return tuple(places.get(axis, axis) for axis in range(len(new_shape)))


def _spans(shape: Shape, order: Sequence[int]) -> list[tuple[int, int]]:
    """The range of logical strides that each axis covers, outermost first.

    Axes that are neighbours both logically and in memory join, so two layouts of the same elements
    have equal spans exactly if they put each element in the same place.
    """
    strides = dense_strides(shape)
    spans: list[tuple[int, int]] = []
    for axis in order:
        low, high = strides[axis], strides[axis] * shape[axis]
        if spans and spans[-1][0] == high:
            spans[-1] = (low, spans[-1][1])
        elif low != high:
            spans.append((low, high))
    return spans
