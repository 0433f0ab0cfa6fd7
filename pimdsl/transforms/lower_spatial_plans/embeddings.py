"""Embeddings: each lane turns some indices into row numbers, and loads those rows."""

from typing import ClassVar

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.graph import Batch, GraphEmitter
from pimdsl.building.tiling import embedding_box, spread
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.ir.elements import bytes_per_element, element_of, integer, is_integer
from pimdsl.ir.shapes import shape_of, size_of
from pimdsl.target.isa import REGISTER_BITS
from pimdsl.transforms.lower_spatial_plans.lowering import Lowering, mapping_of, physical

_PAST_GLOBAL_MEMORY = (1 << REGISTER_BITS - 1) - 1024
"""In bytes: nearly the most that a register holds, with room for the rounding of a float32."""


class LowerEmbedding(Lowering[spatial.EmbeddingPlanOp]):
    """Long rows are cut, and then each band of columns is a table of its own."""

    PLAN: ClassVar = spatial.EmbeddingPlanOp

    def lower(self, op: spatial.EmbeddingPlanOp, graph: GraphEmitter) -> SSAValue:
        mapping, shape, rows = mapping_of(op), shape_of(op.result), shape_of(op.table)[0]
        constant = constant_array(op.table)
        box = embedding_box(shape, mapping.tile, held_rows=rows * (constant is None))
        tiling, (count, width) = spread(graph, shape, box, mapping.replicas), box
        indices = graph.resized(physical(graph, op.indices), (tiling.shape[0], 1))
        if constant is None:
            whole = graph.resized(physical(graph, op.table), (rows, tiling.shape[1]))
            lane = graph.batch(tiling.groups)
            table = lane.read(whole, [0, lane.at[1] * width], [rows, width])
            table = lane.reshape(table, (rows, width))
        else:
            overhang = tiling.shape[1] - shape[1]
            padded = np.pad(constant, [(0, 0), (0, overhang)]) if overhang else constant
            lane = graph.batch(tiling.groups)
            bands = lane.bank(padded.reshape(rows, -1, width).swapaxes(0, 1), element_of(op.table))
            table = bands(lane, lane.at[1])
        own = lane.read(indices, [lane.at[0] * count, 0], [count, 1])
        numbers = _row_numbers(graph, lane, own, rows, width * bytes_per_element(table, self.chip))
        lane.write_tile(lane(spatial.LoadRowsOp(numbers, table)), box)
        return graph.resized(lane.finish()[0], shape)


def _row_numbers(
    graph: GraphEmitter, lane: Batch, indices: SSAValue, rows: int, row_bytes: int
) -> SSAValue:
    """With 50 rows, 7 stays 7 and -1 becomes 49.

    A core cannot branch or trap. So 50 and -51 become rows that lie outside global memory, where
    the load fails, and not in whatever lies beside the table.
    """
    element = integer(REGISTER_BITS) if is_integer(indices) else element_of(indices)

    def clamped(x: SSAValue, low: int, high: int) -> SSAValue:
        return lane(spatial.AtMostOp(lane(spatial.AtLeastOp(x, low, element)), high))

    def times(x: SSAValue, number: int) -> SSAValue:
        factors = graph.constant(np.full(size_of(x), number), element=element)
        return lane(spatial.VMulOp(x, lane.read(factors, [0], [size_of(x)])))

    near = clamped(indices, -rows - 1, rows)
    inside = clamped(near, -rows, rows - 1)
    numbers = lane(spatial.VSubOp(inside, times(clamped(inside, -1, 0), rows)))
    side = lane(spatial.VSubOp(near, inside))  # -1 below the table, 1 above it, and else 0
    return lane(spatial.VAddOp(numbers, times(side, _PAST_GLOBAL_MEMORY // row_bytes - rows)))
