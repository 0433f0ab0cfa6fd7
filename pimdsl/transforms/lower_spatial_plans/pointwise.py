"""Elementwise plans and softmax: on the lanes of their producer, or spread over new ones."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from math import prod
from typing import ClassVar, TypeVar

import numpy as np
from xdsl.ir import OpResult, SSAValue

from pimdsl.building.emitter import RESHAPES
from pimdsl.building.graph import Batch, GraphEmitter
from pimdsl.building.tiling import Tiling, contiguous_box, grid_of, producer_tiling, spread
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial import Function, SoftmaxPlanOp
from pimdsl.dialects.spatial.layouts import order_of, physical_shape
from pimdsl.dialects.spatial.mapping import FOLLOW, FOLLOW_USER, SPREAD
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.ir.elements import element_of, is_integer
from pimdsl.ir.shapes import Shape, permuted, shape_of, size_of
from pimdsl.transforms.lower_spatial_plans.chains import (
    FUNCTION_PLANS,
    emit_chain,
    emit_function,
    take_chain,
)
from pimdsl.transforms.lower_spatial_plans.lowering import (
    Lowering,
    followed_value,
    mapping_of,
    physical,
)

_Pointwise = TypeVar("_Pointwise", bound=PointwisePlanOp)

Work = Callable[..., SSAValue]
"""Takes a batch and a lane's tile of each operand, and gives the lane's tile of the result."""


def _integer_splat(value: SSAValue) -> int | None:
    constant = constant_array(value)
    if constant is None or not (constant == (first := constant.flat[0])).all():
        return None
    return int(first) if abs(first) < 1 << 24 and first == np.round(first) else None


def _in_shape(graph: GraphEmitter, value: SSAValue, full: Shape, shape: Shape) -> SSAValue | None:
    """An operand that broadcasts to `full`, as one that broadcasts to `shape`, if it can be."""
    if size_of(value) == prod(full):
        return graph.reshape(value, shape)
    elements = np.arange(size_of(value)).reshape(shape_of(value))
    picked = np.broadcast_to(elements, full).reshape(shape)
    for axis in range(len(shape)):
        if (picked == (first := picked.take([0], axis))).all():
            picked = first
    if (constant := constant_array(value)) is not None:
        return graph.constant(constant.reshape(-1)[picked], element=element_of(value))
    in_order = np.array_equal(picked.ravel(), elements.ravel())
    return graph.reshape(value, picked.shape) if in_order else None


def _tiled(value: SSAValue) -> tuple[SSAValue, Shape, Tiling] | None:
    """If a batch made `value`: its result before any crop, the shape after that, and its tiling."""
    while isinstance(value.owner, RESHAPES):
        value = value.owner.operands[0]
    found = producer_tiling(value)
    return found and (found[0], shape_of(value), found[1])


def _followed(
    graph: GraphEmitter, operands: Sequence[SSAValue], full: Shape, leader: SSAValue | None
) -> tuple[list[SSAValue], Shape, Tiling] | None:
    """The operands, shape and tiling with which each lane works where `leader` was made."""
    if leader is None or size_of(leader) != prod(full) or (found := _tiled(leader)) is None:
        return None
    uncropped, shape, tiling = found

    def adapt(value: SSAValue) -> SSAValue | None:
        if value is leader:
            return uncropped
        # A plan that follows its user is tiled alike, and fuses if no crop comes between.
        own = is_integer(value) and size_of(value) == prod(full) and _tiled(value)
        if own and (own[1], own[2].box) == (shape, tiling.box):
            return own[0]
        return _in_shape(graph, value, full, shape)

    adapted = list(map(adapt, operands))
    return None if None in adapted else ([x for x in adapted if x], shape, tiling)


def _leader(
    op: PointwisePlanOp, graph: GraphEmitter, operands: Sequence[SSAValue], strategy: str
) -> SSAValue | None:
    """The physical tensor on whose lanes the plan is to run."""
    if strategy in FOLLOW:
        return operands[min(FOLLOW.index(strategy), len(operands) - 1)]
    value = followed_value(op)
    if not isinstance(value, OpResult) or op.is_before_in_block(value.op):
        return None
    graph.layer = None  # The lanes keep the name of the layer that they belong to.
    return physical(graph, value)


def _read_broadcast(graph: GraphEmitter, lane: Batch, value: SSAValue, tiling: Tiling) -> SSAValue:
    """This lane's box of an operand, repeated along the operand's axes of size 1."""
    varies = [size > 1 for size in shape_of(value)]
    box = tiling.box
    constant = constant_array(value)
    # Repeating a constant beforehand costs one longer load, rather than copies in each lane.
    sizes = box if constant is not None else tuple(np.where(varies, box, 1).tolist())
    whole = np.where(varies, tiling.shape, sizes).tolist()
    if constant is not None:
        constant = np.tile(constant, np.where(varies, 1, box))
        if is_integer(value) and box:  # Only what needs no pad at run time can be relayed.
            constant = np.pad(constant, [(0, more) for more in np.subtract(whole, constant.shape)])
        value = graph.constant(constant, element=element_of(value))
    corner = [at if own else 0 for own, at in zip(varies, lane.corner(box), strict=True)]
    part = lane.read(graph.resized(value, whole), corner, sizes)
    if sizes == box:
        return part
    return lane.flatten(lane(spatial.BroadcastOp(lane.reshape(part, sizes), box)))


def _map_tiles(
    graph: GraphEmitter,
    operands: Sequence[SSAValue],
    shape: Shape,
    tiling: Tiling,
    work: Work,
) -> SSAValue:
    lane = graph.batch(tiling.groups)
    parts = [_read_broadcast(graph, lane, value, tiling) for value in operands]
    lane.write_tile(work(lane, *parts), tiling.box)
    return graph.resized(lane.finish()[0], shape)


def _with_chain(
    op: PointwisePlanOp, graph: GraphEmitter, read: Sequence[SSAValue], work: Work
) -> Work:
    """The work of `op` on its tiles of `read`, and then that of the chain which it begins."""
    links = take_chain(op, read, graph)

    def all_work(lane: Batch, *parts: SSAValue) -> SSAValue:
        tiles = dict(zip(read, parts, strict=True)) | {op.result: work(lane, *parts)}
        return emit_chain(lane, links, op.result, tiles)

    return all_work


class LowerTiles(Lowering[_Pointwise]):
    """Does the same work on each tile of a pointwise plan's operands."""

    @abstractmethod
    def work(
        self, op: _Pointwise, graph: GraphEmitter, operands: list[SSAValue]
    ) -> tuple[list[SSAValue], Work]:
        """The operands that a lane must read, and what it does with them."""

    def lower(self, op: _Pointwise, graph: GraphEmitter) -> SSAValue:
        order, full = order_of(op.result), physical_shape(op.result)
        mapping = mapping_of(op, (SPREAD, *FOLLOW, FOLLOW_USER))
        operands = [
            physical(graph, value, order)
            if shape_of(value) == shape
            else graph.reshape(physical(graph, value), permuted(shape, order))
            for value, shape in zip(op.inputs, op.input_shapes(), strict=True)
        ]
        logical = dict(zip(operands, op.inputs, strict=True))
        operands, work = self.work(op, graph, operands)
        leader = _leader(op, graph, operands, mapping.strategy)
        work = _with_chain(op, graph, [logical.get(each, each) for each in operands], work)
        if followed := _followed(graph, operands, full, leader):
            return _map_tiles(graph, *followed, work)
        tiling = spread(graph, full, contiguous_box(full, mapping.tile), mapping.replicas)
        return _map_tiles(graph, operands, full, tiling, work)


class LowerPointwise(LowerTiles[PointwisePlanOp]):
    """Emits one vector op for each tile."""

    PLAN: ClassVar = FUNCTION_PLANS

    def work(
        self, op: PointwisePlanOp, graph: GraphEmitter, operands: list[SSAValue]
    ) -> tuple[list[SSAValue], Work]:
        function = op.function
        assert function is not None
        if function in (Function.MAX, Function.MIN):
            clamp = spatial.AtLeastOp if function == Function.MAX else spatial.AtMostOp
            for other, constant in (operands, operands[::-1]):
                bound = _integer_splat(constant)
                if bound == 0 and function == Function.MAX:
                    return [other], lambda lane, x: lane(spatial.ReluOp(x))
                if bound is not None:
                    return [other], lambda lane, x, bound=bound: lane(clamp(x, bound))
        return operands, lambda lane, *parts: emit_function(lane, function, parts, op.result)


class LowerSoftmax(Lowering[SoftmaxPlanOp]):
    """Emits tiles of whole vectors. It can follow a producer whose lanes make such tiles."""

    PLAN: ClassVar = SoftmaxPlanOp

    def lower(self, op: SoftmaxPlanOp, graph: GraphEmitter) -> SSAValue:
        mapping, length = mapping_of(op), shape_of(op.input)[op.axis.value.data]
        source = physical(graph, op.input, order_of(op.result))

        def softmax(lane: Batch, part: SSAValue) -> SSAValue:
            return lane.assemble(
                size_of(part) // length,
                length,
                lambda e, row: e(spatial.SoftmaxOp(e.slice(part, row * length, length))),
            )

        made = _tiled(source) if mapping.strategy in FOLLOW else None
        if made and made[1][-1] == made[2].box[-1] == length:
            return _map_tiles(graph, [made[0]], *made[1:], softmax)
        shape = (size_of(op.input) // length, length)
        source, box = graph.reshape(source, shape), contiguous_box(shape, max(mapping.tile, length))
        if made:  # It has no groups of its own, so those of the producer take the tiles in turn.
            tiling = Tiling(box, np.resize(np.unique(made[2].groups), grid_of(shape, box)))
        else:
            tiling = spread(graph, shape, box, mapping.replicas)
        return _map_tiles(graph, [source], shape, tiling, softmax)
