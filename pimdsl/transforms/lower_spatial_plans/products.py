"""Products of two run-time tensors: dot products on the vector unit, or calls of crossbars.

Either way a lane makes one box of the result. It reads some rows of the left operand, its vectors,
and some of the right one, which are the columns of its matrix.
"""

from math import prod
from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.emitter import Emitter
from pimdsl.building.graph import Batch, GraphEmitter
from pimdsl.building.linear import Expression, Linear
from pimdsl.building.tiling import grid_of, matmul_box
from pimdsl.building.widths import converted
from pimdsl.building.written import written_box
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.module import options_of
from pimdsl.dialects.spatial import MatMulPlanOp
from pimdsl.dialects.spatial.layouts import lies_as, order_of
from pimdsl.dialects.spatial.mapping import FOLLOW, SPREAD, WRITTEN
from pimdsl.dialects.vector_rules import require_weights_fit
from pimdsl.errors import PimError
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import Shape, ceil_div, inverse, permuted, shape_of
from pimdsl.transforms.lower_spatial_plans.lowering import Lowering, mapping_of, physical


def _order(value: SSAValue) -> Shape:
    """The place of an axis of size 1 does not matter, so this is the dense order if it can be."""
    dense = tuple(range(len(shape_of(value))))
    return dense if lies_as(value, dense) else order_of(value)


class _Lanes:
    """A batch with a lane for each box of the result, and its operands as flat vectors."""

    def __init__(self, op: MatMulPlanOp, graph: GraphEmitter, box: Shape, replicas: int):
        self._op, self._graph, self._box, self._order = op, graph, box, _order(op.result)
        self._grid = grid = grid_of(shape_of(op.result), box)
        # Neighbouring lanes share their right-hand side, so each group takes a range of them.
        replicas = min(replicas, prod(grid))
        groups = np.repeat(graph.groups.fresh(replicas), ceil_div(prod(grid), replicas))
        self.lane: Batch = graph.batch(groups[: prod(grid)].reshape(grid).transpose(self._order))

        rank, rhs_order = len(box), _order(op.rhs)
        self.count, self.depth, self.columns = prod(box[:-1]), shape_of(op.lhs)[-1], box[-1]
        self.vectors = self._read(op.lhs, self._order, rank - 2)
        self.matrix = self._read(op.rhs, rhs_order, rank - 1)
        self.is_by_rows = rhs_order.index(rank - 1) < rhs_order.index(rank - 2)
        """Whether `matrix` lies row after row, as a crossbar takes it, and not by columns."""

    def _read(self, operand: SSAValue, order: Shape, row_axis: int) -> SSAValue:
        """`row_axis` is the axis of the result along which the operand's rows go."""
        *batch, _, depth = shape_of(operand)
        at = [self.lane.at[place] for place in inverse(self._order)]
        spans: list[tuple[Expression, int, int]] = [
            (at[axis] * self._box[axis], self._box[axis], self._grid[axis] * self._box[axis])
            if axis == row_axis or batch[axis] > 1
            else (0, 1, 1)
            for axis in (*range(len(batch)), row_axis)
        ]
        spans.append((0, depth, depth))
        corner, sizes, whole = zip(*(spans[axis] for axis in order), strict=True)
        source = self._graph.resized(physical(self._graph, operand, order), whole)
        return self.lane.read(source, corner, sizes)

    def finish(self, tile: SSAValue) -> SSAValue:
        self.lane.write_tile(tile, permuted(self._box, self._order))
        shape = permuted(shape_of(self._op.result), self._order)
        return self._graph.resized(self.lane.finish()[0], shape)


class LowerMatMul(Lowering[MatMulPlanOp]):
    """Emits a dot product for each element or, if the mapping is `written`, crossbar calls."""

    PLAN: ClassVar = MatMulPlanOp

    def lower(self, op: MatMulPlanOp, graph: GraphEmitter) -> SSAValue:
        mapping, shape = mapping_of(op, (SPREAD, *FOLLOW, WRITTEN)), shape_of(op.result)
        if mapping.strategy != WRITTEN:
            box = matmul_box(shape, shape_of(op.lhs)[-1], mapping.tile)
            lanes = _Lanes(op, graph, box, mapping.replicas)
            return lanes.finish(_dot_products(op, lanes))
        if not options_of(op).rewrite_crossbars:
            raise PimError(f"the strategy {WRITTEN!r} needs --rewrite-crossbars")
        require_weights_fit(self.chip, op.rhs)
        box = written_box(shape, shape_of(op.rhs), mapping.row_block, mapping.tile)
        lanes = _Lanes(op, graph, box, mapping.replicas)
        return lanes.finish(_crossbar_products(op, lanes, self.chip.crossbar_rows))


def _dot_products(op: MatMulPlanOp, lanes: _Lanes) -> SSAValue:
    lane, depth, matrix = lanes.lane, lanes.depth, lanes.matrix
    if lanes.is_by_rows:
        by_rows = lane.reshape(matrix, (depth, lanes.columns))
        matrix = lane.flatten(lane(spatial.TransposeOp(by_rows, (1, 0))))
    matrix = converted(lane, matrix, element_of(op.lhs))

    def dot(emit: Emitter, index: Linear) -> SSAValue:
        row, column = emit.coordinates(index, (lanes.count, lanes.columns))
        pair = (
            emit.slice(lanes.vectors, row * depth, depth),
            emit.slice(matrix, column * depth, depth),
        )
        return emit(spatial.VVDMulOp(*pair, element=element_of(op.result)))

    return lane.assemble(lanes.count * lanes.columns, 1, dot)


def _crossbar_products(op: MatMulPlanOp, lanes: _Lanes, crossbar_rows: int) -> SSAValue:
    """A matrix that is taller than a crossbar goes through one group, a band of rows at a time."""
    lane, depth, columns = lanes.lane, lanes.depth, lanes.columns
    vectors = lane.reshape(lanes.vectors, (lanes.count, depth))
    matrix = lane.reshape(lanes.matrix, (depth, columns) if lanes.is_by_rows else (columns, depth))

    def band(emit: Emitter, first: Expression, rows: int) -> SSAValue:
        if lanes.is_by_rows:
            written = emit.box(matrix, [first, 0], [rows, columns])
        else:
            part = emit.box(matrix, [0, first], [columns, rows])
            written = emit(spatial.TransposeOp(part, (1, 0)))
        inputs = emit.box(vectors, [0, first], [lanes.count, rows])
        return emit.flatten(emit(spatial.MatmulOp(inputs, written, element_of(op.result))))

    def add_band(emit: Emitter, index: Linear, total: SSAValue) -> SSAValue:
        return emit(spatial.VAddOp(total, band(emit, index * crossbar_rows + odd, crossbar_rows)))

    # The first band is the short one, so that the loop over the others is regular.
    further = (depth - 1) // crossbar_rows
    odd = depth - further * crossbar_rows
    return lane.loop(further, band(lane, 0, odd), add_band)
