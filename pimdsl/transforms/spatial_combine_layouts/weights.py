"""Folds a change of layout into the weight of a `gemm_plan`.

A matrix product takes the elements of a vector in any order, if the weight's rows are in that order
too; and it gives them in the order of the weight's columns. So a reshape between such a vector and
several axes can leave those axes in any order.
"""

from dataclasses import dataclass
from math import prod
from typing import Self

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.layout_rules import Orders, dense_order
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import ConstantOp, constant_array, is_constant
from pimdsl.dialects.spatial.layouts import lies_as, order_of
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import Shape, inverse, permuted, shape_of, tensor_of


@dataclass(frozen=True)
class Constant:
    """A constant operand, and its axis that runs along the vector."""

    op: Operation
    index: int
    axis: int


@dataclass(frozen=True)
class Flattening:
    """A reshape, with the constants that fix the order of the vectors after it and before it.

    Either list is None where something else depends on that order.
    """

    op: spatial.ReshapePlanOp
    after: list[Constant] | None
    before: list[Constant] | None

    @classmethod
    def of(cls, op: Operation) -> Self | None:
        if not isinstance(op, spatial.ReshapePlanOp) or is_constant(op.input):
            return None
        return cls(op, _constants_after(op.result), _constants_before(op.input))

    def reading(self, order: Shape) -> Orders | None:
        if self.after is None or _vector_axes(self.op.input, order, self.op.result) is None:
            return None
        return Orders(order, dense_order(self.op.result))

    def writing(self, order: Shape) -> Orders | None:
        if self.before is None or _vector_axes(self.op.result, order, self.op.input) is None:
            return None
        return Orders(dense_order(self.op.input), order)

    def fold_into_weights(self) -> None:
        """Makes the reshape dense on both sides, with a transpose that moves nothing."""
        op = self.op
        flattens = lies_as(op.result, dense_order(op.result))
        whole, flat = (op.input, op.result) if flattens else (op.result, op.input)
        order = order_of(whole)
        axes = _vector_axes(whole, order, flat)
        constants = self.after if flattens else self.before
        assert axes is not None and constants is not None
        for constant in constants:
            _permute(constant, shape_of(whole), axes)
        if flattens:
            first = spatial.TransposePlanOp(op.input, order)
            second = spatial.ReshapePlanOp(first.result, shape_of(op.result))
        else:
            first = spatial.ReshapePlanOp(op.input, permuted(shape_of(whole), order))
            second = spatial.TransposePlanOp(first.result, inverse(order))
        Rewriter.replace_value_with_new_type(second.result, op.result.type)
        for new in (first, second):
            new.attributes, new.location = dict(op.attributes), op.location
        Rewriter.replace_op(op, [first, second])


def _vector_axes(whole: SSAValue, order: Shape, flat: SSAValue) -> Shape | None:
    """The axes of `whole` that make up the last of `flat`, in `order`, if only they are moved."""
    shape, length = shape_of(whole), shape_of(flat)[-1]
    for first in range(len(shape)):
        if prod(shape[first:]) == length:
            leading = [axis for axis in range(first) if shape[axis] != 1]
            wide = [axis for axis in order if shape[axis] != 1]
            return tuple(wide[len(leading) :]) if wide[: len(leading)] == leading else None
    return None


def _constants_after(vectors: SSAValue) -> list[Constant] | None:
    found: list[Constant] = []
    pending = [vectors]
    while pending:
        value = pending.pop()
        for use in value.uses:
            op = use.operation
            if isinstance(op, spatial.GemmPlanOp) and use.index == 0 and is_constant(op.weight):
                found.append(Constant(op, 1, 0))
            elif isinstance(op, PointwisePlanOp) and _only_variable(op) is value:
                found += _along_last_axis(op)
                pending.append(op.result)
            else:
                return None
    return found


def _constants_before(vectors: SSAValue | None) -> list[Constant] | None:
    found: list[Constant] = []
    while vectors is not None and vectors.has_one_use():
        op = vectors.owner
        if isinstance(op, spatial.GemmPlanOp) and all(map(is_constant, op.operands[1:])):
            return found + [Constant(op, index, -1) for index in range(1, len(op.operands))]
        if not isinstance(op, PointwisePlanOp):
            break
        found += _along_last_axis(op)
        vectors = _only_variable(op)
    return None


def _only_variable(op: PointwisePlanOp) -> SSAValue | None:
    """The one input that is no constant, if it has the result's shape."""
    variables = [value for value in op.inputs if not is_constant(value)]
    if len(variables) == 1 and shape_of(variables[0]) == shape_of(op.result):
        return variables[0]
    return None


def _along_last_axis(op: PointwisePlanOp) -> list[Constant]:
    """The constants that differ along the last axis, which a bias may have before unit axes."""
    return [
        Constant(op, index, max(a for a, size in enumerate(shape_of(value)) if size != 1))
        for index, (value, shape) in enumerate(zip(op.inputs, op.input_shapes(), strict=True))
        if is_constant(value) and shape[-1] != 1
    ]


def _permute(constant: Constant, shape: Shape, axes: Shape) -> None:
    """Splits the constant's axis into these axes of `shape`, and puts them in the order given."""
    old = constant.op.operands[constant.index]
    values = constant_array(old)
    assert values is not None
    ascending = sorted(axes)
    outer = prod(values.shape[: constant.axis])
    split = values.reshape(outer, *permuted(shape, ascending), -1)
    # Only a view is transposed, so that a large weight is copied once.
    moved = split.transpose(0, *(1 + ascending.index(axis) for axis in axes), -1)
    new = ConstantOp(moved, tensor_of(values.shape, element_of(old)))
    Rewriter.insert_op(new, InsertPoint.before(constant.op))
    constant.op.operands[constant.index] = new.result
    if isinstance(old.owner, Operation) and not old.uses:
        Rewriter.erase_op(old.owner)
