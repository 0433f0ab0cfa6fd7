"""Reductions and products of two run-time tensors."""

from math import prod
from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.emitter import RESHAPES, Emitter
from pimdsl.building.graph import Batch, GraphEmitter
from pimdsl.building.linear import Linear
from pimdsl.building.tiling import (
    Tiling,
    contiguous_box,
    even_piece,
    producer_tiling,
    spread,
)
from pimdsl.building.widths import converted
from pimdsl.dialects import spatial
from pimdsl.dialects.spatial import ReducePlanOp, Reduction
from pimdsl.dialects.spatial.layouts import order_of
from pimdsl.dialects.spatial.mapping import FOLLOW
from pimdsl.ir.elements import element_of, is_integer, range_of
from pimdsl.ir.shapes import Shape, ceil_div, dense_strides, shape_of, size_of
from pimdsl.target.costs import Costs
from pimdsl.transforms.lower_spatial_plans.folds import fold, reduce_integer_rows
from pimdsl.transforms.lower_spatial_plans.lowering import Lowering, mapping_of, physical

_FAN_IN = 16


def _innermost(box: list[int], axes: list[int]) -> int:
    """How many of a box's last axes form contiguous rows that reduce to one element, if any do."""
    kept = [axis for axis, size in enumerate(box) if size > 1 and axis not in axes]
    count = len(box) - 1 - max(kept, default=-1)
    return count if prod(box[len(box) - count :]) > 1 else 0


def _before_reshapes(value: SSAValue, axes: list[int]) -> tuple[SSAValue, list[int]]:
    """The same reduction on the tensor as its lanes made it, if each axis there is reduced or kept.

    A layer norm after a matrix product reduces axis 2 of [2, 8, 64], which is axis 3 of the
    product's [1, 1, 16, 64].
    """
    made = value
    while isinstance(made.owner, RESHAPES):
        made = made.owner.operands[0]
    reduced = _stride_ranges(shape_of(value), axes)
    own = [
        axis
        for axis, stride in enumerate(dense_strides(shape_of(made)))
        if any(low <= stride < high for low, high in reduced)
    ]
    is_same = _stride_ranges(shape_of(made), own) == reduced
    return (made, own) if is_same and producer_tiling(made) else (value, axes)


def _stride_ranges(shape: Shape, axes: list[int]) -> list[tuple[int, int]]:
    """The strides that these axes span, with neighbours joined, so that no reshape changes them."""
    strides, ends = dense_strides(shape), set[int]()
    for axis in axes:
        ends ^= {strides[axis]}
        ends ^= {strides[axis] * shape[axis]}
    return list(zip(sorted(ends)[::2], sorted(ends)[1::2], strict=True))


class LowerReduce(Lowering[ReducePlanOp]):
    """Reduces each box where it lies, and then the partial results, axis by axis, in a tree."""

    PLAN: ClassVar = ReducePlanOp

    def lower(self, op: ReducePlanOp, graph: GraphEmitter) -> SSAValue:
        order, mapping, kind = order_of(op.result), mapping_of(op), op.kind.data
        value = physical(graph, op.input, order)
        axes = sorted({order.index(axis) for axis in op.axes.get_values()})
        if mapping.strategy in FOLLOW:
            value, axes = _before_reshapes(value, axes)
        if mapping.strategy in FOLLOW and (found := producer_tiling(value)):
            tiling = found[1]
        else:
            box = contiguous_box(shape_of(value), mapping.tile)
            tiling = spread(graph, shape_of(value), box, mapping.replicas)
        scale = size_of(op.result) / size_of(op.input) if kind == Reduction.MEAN else 1.0
        while True:
            neutral = range_of(value)[0] if kind == Reduction.MAX else 0
            source = graph.resized(value, tiling.shape, neutral)
            lane = graph.batch(tiling.groups)
            part, box = lane.read(source, lane.corner(tiling.box), tiling.box), list(tiling.box)
            if is_integer(part) and (inner := _innermost(box, axes)):
                length, element = prod(box[-inner:]), element_of(op.result)
                costs = Costs(self.chip)
                part = reduce_integer_rows(graph, lane, costs, part, length, kind, element)
                box[-inner:] = [1] * inner
            part = converted(lane, part, element_of(op.result))
            for axis in axes:
                part, factor = self._reduce_axis(lane, part, box, axis, kind)
                box[axis], scale = 1, scale * factor
            remaining = [axis for axis in axes if tiling.groups.shape[axis] > 1]
            if not remaining and not np.isclose(scale, 1, rtol=1e-9, atol=0):
                factors = graph.constant(np.full(prod(box), scale))
                part = lane(spatial.VMulOp(part, lane.read(factors, [0], [prod(box)])))
            lane.write_tile(part, box)
            shape = [
                count if axis in axes else size
                for axis, (size, count) in enumerate(
                    zip(shape_of(value), tiling.groups.shape, strict=True)
                )
            ]
            value = graph.resized(lane.finish()[0], shape)
            if not remaining:
                return value
            tiling = self._next_level(tiling, box, remaining[0], mapping.tile)

    @staticmethod
    def _reduce_axis(
        lane: Batch, part: SSAValue, box: list[int], axis: int, kind: Reduction
    ) -> tuple[SSAValue, int]:
        """Also gives the factor by which the result is too small: `vavg` stands in for a sum."""
        rows, width = box[axis], prod(box[axis + 1 :])
        averages = width == 1 and kind != Reduction.MAX and not is_integer(part)
        combine = spatial.VMaxOp if kind == Reduction.MAX else spatial.VAddOp

        def reduce(emit: Emitter, index: Linear) -> SSAValue:
            matrix = emit.slice(part, index * (rows * width), rows * width)
            return emit(spatial.VAvgOp(matrix)) if averages else fold(emit, matrix, width, combine)

        if rows == 1:
            return part, 1
        return lane.assemble(prod(box[:axis]), width, reduce), rows if averages else 1

    @staticmethod
    def _next_level(tiling: Tiling, box: list[int], axis: int, elements: int) -> Tiling:
        """Each lane runs where the last of its inputs was made."""
        count = tiling.groups.shape[axis]
        fan_in = even_piece(count, int(np.clip(elements // prod(box), 2, _FAN_IN)))
        lasts = np.minimum(np.arange(1, ceil_div(count, fan_in) + 1) * fan_in, count) - 1
        return Tiling((*box[:axis], fan_in, *box[axis + 1 :]), tiling.groups.take(lasts, axis))
