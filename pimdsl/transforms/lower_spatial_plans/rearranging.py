"""Plans that only rearrange: views where the layouts allow, and else a transposing batch."""

from collections.abc import Sequence
from math import prod
from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.graph import GraphEmitter
from pimdsl.building.tiling import even_piece, spread
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial import (
    BlueprintOp,
    ConcatPlanOp,
    Fragments,
    GatherPlanOp,
    MaterializeLayoutOp,
    PadPlanOp,
    ReshapePlanOp,
    TransposePlanOp,
)
from pimdsl.dialects.spatial.layouts import lies_as, order_of, physical_shape
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import Shape, dense_strides, inverse, permuted, shape_of, tensor_of
from pimdsl.ir.syntax import Ints, ints_of
from pimdsl.transforms.lower_spatial_plans.lowering import Lowering, mapping_of, physical


class LowerRenaming(Lowering[ReshapePlanOp | TransposePlanOp]):
    """Drops a reshape or a transpose, whose layouts keep every element where it is."""

    PLAN: ClassVar = (ReshapePlanOp, TransposePlanOp)

    def lower(self, op: ReshapePlanOp | TransposePlanOp, graph: GraphEmitter) -> SSAValue:
        if (constant := constant_array(op.input)) is None:
            return physical(graph, op.input)
        if isinstance(op, TransposePlanOp):
            constant = constant.transpose(op.permutation.get_values())
        moved = constant.reshape(shape_of(op.result)).transpose(order_of(op.result))
        return graph.constant(moved, element=element_of(op.result))


def _slabs(
    graph: GraphEmitter,
    sources: Sequence[SSAValue],
    shape: Shape,
    axis: int,
    operand: Ints,
    start: Ints,
    length: Ints,
) -> SSAValue:
    """Ranges of the sources along one axis, end to end."""
    offsets, sizes = np.zeros((len(start), len(shape)), np.int64), np.tile(shape, (len(start), 1))
    offsets[:, axis], sizes[:, axis] = np.cumsum(length) - length, length
    fragments = Fragments(operand, start * dense_strides(shape)[axis], offsets, sizes)
    return graph(BlueprintOp(sources, tensor_of(shape, element_of(sources[0])), fragments))


class LowerConcat(Lowering[ConcatPlanOp]):
    """Makes a concatenation a blueprint, with a fragment for each input."""

    PLAN: ClassVar = ConcatPlanOp

    def lower(self, op: ConcatPlanOp, graph: GraphEmitter) -> SSAValue:
        order = order_of(op.result)
        axis, sources = (
            order.index(op.axis.value.data),
            [physical(graph, x, order) for x in op.inputs],
        )
        length = np.array([shape_of(source)[axis] for source in sources])
        shape = physical_shape(op.result)
        return _slabs(graph, sources, shape, axis, np.arange(len(length)), length * 0, length)


class LowerGather(Lowering[GatherPlanOp]):
    """Makes a gather a blueprint, with a fragment for each range of indices."""

    PLAN: ClassVar = GatherPlanOp

    def lower(self, op: GatherPlanOp, graph: GraphEmitter) -> SSAValue:
        order, indices = order_of(op.result), ints_of(op.indices)
        firsts = np.flatnonzero(np.diff(indices, prepend=-2) != 1)
        source, axis = physical(graph, op.input, order), order.index(op.axis.value.data)
        length, shape = np.diff(firsts, append=len(indices)), physical_shape(op.result)
        return _slabs(graph, [source], shape, axis, firsts * 0, indices[firsts], length)


class LowerPad(Lowering[PadPlanOp]):
    """Makes a pad a view, which its readers fill in."""

    PLAN: ClassVar = PadPlanOp

    def lower(self, op: PadPlanOp, graph: GraphEmitter) -> SSAValue:
        order = order_of(op.result)
        corner = [-low for low in permuted(op.low.get_values(), order)]
        source = physical(graph, op.input, order)
        return graph.window(source, corner, physical_shape(op.result), op.value.value.data)


def _transposing_box(shape: Shape, permutation: Shape, elements: int) -> Shape:
    """A box whose runs are about as long in the input as in the result, so that few are sent."""
    box = [1] * len(shape)

    def run(order: Sequence[int]) -> tuple[int, int]:
        """The length of the box's runs in this order, and the axis that would make them longer."""
        length = 1
        for axis in reversed(order):
            length *= box[axis]
            if box[axis] < shape[axis]:
                return length, axis
        raise AssertionError("the box is the whole tensor")

    while prod(box) < prod(shape) and 2 * prod(box) <= elements:
        _, axis = min(run(range(len(shape))), run(permutation))
        box[axis] = min(2 * box[axis], shape[axis])
    return tuple(even_piece(size, piece) for size, piece in zip(shape, box, strict=True))


class LowerLayoutChange(Lowering[MaterializeLayoutOp]):
    """Transposes box by box, unless only axes of size 1 move."""

    PLAN: ClassVar = MaterializeLayoutOp

    def lower(self, op: MaterializeLayoutOp, graph: GraphEmitter) -> SSAValue:
        before, after = order_of(op.input), order_of(op.result)
        if lies_as(op.input, after) or constant_array(op.input) is not None:
            return physical(graph, op.input, after)
        mapping, shape = mapping_of(op), physical_shape(op.input)
        permutation = tuple(before.index(axis) for axis in after)
        box, back = _transposing_box(shape, permutation, mapping.tile), inverse(permutation)
        result = physical_shape(op.result)
        tiling = spread(graph, result, permuted(box, permutation), mapping.replicas)
        source = graph.resized(physical(graph, op.input), permuted(tiling.shape, back))
        lane = graph.batch(tiling.groups)
        corner = lane.corner(tiling.box)
        part = lane.reshape(lane.read(source, [corner[axis] for axis in back], box), box)
        lane.write_tile(lane(spatial.TransposeOp(part, permutation)), tiling.box)
        return graph.resized(lane.finish()[0], result)
