"""Putting back together the layers that were taken apart on the way to linalg.

A batch norm arrives as four elementwise ops, a mean as a sum and a division, and a softmax as five.
"""

from dataclasses import dataclass
from math import prod

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.building.plans import PlanBuilder, constant_operands
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial import Function, Reduction, ReductionAttr
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.dialects.weights import LARGEST_FOLDED_FACTOR
from pimdsl.ir.shapes import inverse, permuted, shape_of
from pimdsl.transforms.convert_linalg_to_spatial.constants import Array, without_repeats
from pimdsl.transforms.convert_linalg_to_spatial.operands import is_float_tensor

_Move = spat.ReshapePlanOp | spat.TransposePlanOp


@dataclass(frozen=True)
class _Affine:
    """`input * scale + shift`, with constants of the input's rank."""

    input: SSAValue
    scale: Array
    shift: Array

    def after(self, first: "_Affine") -> "_Affine":
        return _Affine(first.input, first.scale * self.scale, first.shift * self.scale + self.shift)


def _is_free(op: object) -> bool:
    """Whether it is a plan for which nothing has been chosen yet."""
    if not isinstance(op, PlanOp) or op.mapping is not None:
        return False
    return all(map(is_float_tensor, (*op.operands, op.result)))


def _as_affine(op: object) -> _Affine | None:
    if not isinstance(op, spat.AddPlanOp | spat.ElementwisePlanOp) or not _is_free(op):
        return None
    if op.function not in (Function.ADD, Function.SUB, Function.MUL):
        return None
    is_swapped = constant_array(op.inputs[1]) is None
    x, other = reversed(op.inputs) if is_swapped else op.inputs
    if (constant := constant_array(other)) is None or x.type != op.result.type:
        return None
    constant = without_repeats(constant).astype(np.float64)
    if not (np.abs(constant) < LARGEST_FOLDED_FACTOR).all():
        return None
    one = np.ones([1] * constant.ndim)
    if op.function is Function.MUL:
        return _Affine(x, constant, one * 0)
    if op.function is Function.ADD:
        return _Affine(x, one, constant)
    return _Affine(x, -one, constant) if is_swapped else _Affine(x, one, -constant)


def _before_moves(affine: _Affine) -> _Affine | None:
    """The same scale and shift, ahead of any reshapes and transposes that nothing else uses."""
    x, constants = affine.input, [affine.scale, affine.shift]
    while x.has_one_use() and isinstance(move := x.owner, _Move):
        whole, x = [np.broadcast_to(each, shape_of(x)) for each in constants], move.input
        if isinstance(move, spat.TransposePlanOp):
            constants = [each.transpose(inverse(move.permutation.get_values())) for each in whole]
        else:
            constants = [each.reshape(shape_of(x)) for each in whole]
    is_alone = x.has_one_use() and _is_free(x.owner)
    return _Affine(x, *map(without_repeats, constants)) if is_alone else None


def _per_channel(values: Array, axis: int, channels: int) -> Array | None:
    """A value for each index of `axis`, if the values vary along no other."""
    rows = np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1)
    return np.broadcast_to(rows[:, 0], channels) if (rows == rows[:, :1]).all() else None


def _replace(op: Operation, value: SSAValue, rewriter: PatternRewriter) -> None:
    """Also erases the plans that only it used, so that the uses of the others can be counted."""
    sources = [operand.owner for operand in op.operands]
    rewriter.replace(op, [], [value])
    while sources:
        source = sources.pop()
        if isinstance(source, PlanOp) and source.parent is not None and not source.result.uses:
            sources += [operand.owner for operand in source.operands]
            rewriter.erase(source)


class FoldIntoWeights(RewritePattern):
    """A constant scale and shift for each channel joins the weight and bias of the layer before."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PointwisePlanOp, rewriter: PatternRewriter) -> None:
        if not (affine := _as_affine(op)) or not (moved := _before_moves(affine)):
            return
        layer = moved.input.owner
        if not isinstance(layer, spat.Conv2DPlanOp | spat.GemmPlanOp):
            return
        axis = 1 if isinstance(layer, spat.Conv2DPlanOp) else -1
        channels, parameters = shape_of(layer.result)[axis], constant_operands(layer, 1)
        scale, shift = (_per_channel(each, axis, channels) for each in (moved.scale, moved.shift))
        if parameters is None or scale is None or shift is None:
            return
        weight, bias = (*parameters, 0)[:2]
        bias = bias * scale + shift
        rewriter.insertion_point = InsertPoint.before(layer)
        build = PlanBuilder(layer, rewriter)
        biases = [build.value(bias)] if bias.any() else []
        weights = build.value(weight * (scale.reshape(-1, 1, 1, 1) if axis == 1 else scale))
        layer.operands = [layer.input, weights, *biases]
        rewriter.notify_op_modified(layer)
        _replace(op, affine.input, rewriter)


class FindMean(RewritePattern):
    """A sum that is divided by the number of its terms is a mean."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PointwisePlanOp, rewriter: PatternRewriter) -> None:
        if not (affine := _as_affine(op)) or not (moved := _before_moves(affine)):
            return
        match total := moved.input.owner:
            case spat.PoolPlanOp():
                count = prod(total.kernel_shape())
            case spat.ReducePlanOp():
                count = prod(permuted(shape_of(total.input), total.axes.get_values()))
            case _:
                return
        divides = (moved.scale == 1 / np.float32(count)).all() and not moved.shift.any()
        if divides and total.kind.data is Reduction.SUM:
            total.kind = ReductionAttr(Reduction.MEAN)
            rewriter.notify_op_modified(total)
            _replace(op, affine.input, rewriter)


class JoinScalesAndShifts(RewritePattern):
    """A batch norm with no layer to join is one product and one sum, as from ONNX."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PointwisePlanOp, rewriter: PatternRewriter) -> None:
        joined, count = _as_affine(op), 1
        while joined and joined.input.has_one_use() and (first := _as_affine(joined.input.owner)):
            joined, count = joined.after(first), count + 1
        # Steps by single numbers stay apart: they may be there for their rounding.
        if joined and count > 2 and joined.scale.size > 1:
            build = PlanBuilder(op, rewriter)
            _replace(op, build.add(build.mul(joined.input, joined.scale), joined.shift), rewriter)


def _inputs_of(value: SSAValue, function: Function) -> tuple[SSAValue, ...]:
    op = value.owner
    matches = isinstance(op, spat.ElementwisePlanOp) and op.function is function and _is_free(op)
    return tuple(op.inputs) if matches else ()  # pyright: ignore


def _reduced_axes(value: SSAValue, kind: Reduction, source: SSAValue) -> tuple[int, ...]:
    op = value.owner
    matches = isinstance(op, spat.ReducePlanOp) and op.kind.data is kind and op.input is source
    return op.axes.get_values() if matches else ()  # pyright: ignore


class FindSoftmax(RewritePattern):
    """`e / sum(e)`, where `e = exp(x - max(x))` along the same axis."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spat.ElementwisePlanOp, rewriter: PatternRewriter) -> None:
        if not (factors := _inputs_of(op.result, Function.MUL)):
            return
        powers, totals = factors[0], _inputs_of(factors[1], Function.RECIP)
        if not (exponents := _inputs_of(powers, Function.EXP)) or not totals:
            return
        if not (terms := _inputs_of(exponents[0], Function.SUB)):
            return
        x, largest = terms
        axes = _reduced_axes(largest, Reduction.MAX, x)
        if len(axes) == 1 and axes == _reduced_axes(totals[0], Reduction.SUM, powers):
            _replace(op, PlanBuilder(op, rewriter).plan(spat.SoftmaxPlanOp(x, axes[0])), rewriter)


PATTERNS = (FindMean(), FoldIntoWeights(), JoinScalesAndShifts(), FindSoftmax())
