"""Cutting a tensor into equal boxes, a lane each."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from xdsl.dialects import tensor
from xdsl.ir import OpResult, SSAValue

from pimdsl.building.graph import GraphEmitter
from pimdsl.dialects.spatial.computes import GraphComputeBatchOp, ParallelInsertSliceOp
from pimdsl.ir.executions import box_of
from pimdsl.ir.limits import require_few_tasks
from pimdsl.ir.shapes import Shape, ceil_div, shape_of
from pimdsl.ir.syntax import Ints


@dataclass(frozen=True)
class Tiling:
    """Equal boxes in a grid. The last ones may reach past the tensor, so that none is ragged."""

    box: Shape
    groups: Ints
    """The placement group of each box."""

    @property
    def shape(self) -> Shape:
        return tuple(count * size for count, size in zip(self.groups.shape, self.box, strict=True))


def even_piece(size: int, most: int) -> int:
    """The smallest piece with which `size` needs no more pieces than with `most`."""
    return ceil_div(size, ceil_div(size, max(most, 1)))


def contiguous_box(shape: Sequence[int], elements: int) -> Shape:
    """A box of at most `elements` that is one range of the tensor."""
    box: list[int] = []
    for size in reversed(shape):
        box.insert(0, even_piece(size, elements))
        elements = elements // size
    return tuple(box)


def grid_of(shape: Sequence[int], box: Sequence[int]) -> Shape:
    grid = tuple(ceil_div(size, piece) for size, piece in zip(shape, box, strict=True))
    require_few_tasks(prod(grid))
    return grid


def spread(graph: GraphEmitter, shape: Sequence[int], box: Shape, replicas: int) -> Tiling:
    """New groups take the boxes in turn, so that in an image each gets a band of columns."""
    grid = grid_of(shape, box)
    return Tiling(box, np.resize(graph.groups.fresh(min(replicas, prod(grid))), grid))


def producer_tiling(value: SSAValue) -> tuple[SSAValue, Tiling] | None:
    """If a batch made `value` tile by tile: the batch's result before any crop, and its tiling."""
    if isinstance(crop := value.owner, tensor.ExtractSliceOp):
        offsets, sizes, strides = box_of(crop)
        if any(offsets) or set(strides) != {1} or tuple(sizes) != shape_of(value):
            return None
        value = crop.source
    batch = value.owner
    if not isinstance(value, OpResult) or not isinstance(batch, GraphComputeBatchOp):
        return None
    writes = [use.operation for use in batch.shared_args[value.index].uses]
    if len(writes) != 1 or not isinstance(writes[0], ParallelInsertSliceOp) or not batch.places:
        return None
    box = writes[0].static_sizes.get_values()
    if min(box) < 1 or prod(grid := grid_of(shape_of(value), box)) != batch.lane_count:
        return None
    corners = np.indices(grid).reshape(len(grid), -1).T * box
    if not np.array_equal(batch.frame().stacked(box_of(writes[0]).offsets), corners):
        return None
    return value, Tiling(box, np.reshape(batch.places, grid))


def copy_through_cores(graph: GraphEmitter, value: SSAValue, elements: int) -> SSAValue:
    """The same tensor, after one core has passed it on in boxes of at most `elements`."""
    shape = shape_of(value)
    tiling = spread(graph, shape, contiguous_box(shape, elements), replicas=1)
    source = graph.resized(value, tiling.shape)
    lane = graph.batch(tiling.groups)
    lane.write_tile(lane.read(source, lane.corner(tiling.box), tiling.box), tiling.box)
    return graph.resized(lane.finish()[0], shape)


def matmul_box(result: Shape, depth: int, elements: int) -> Shape:
    """The rows and columns that a lane computes, if its operands have about `elements` each."""
    columns = even_piece(result[-1], elements // depth)
    rows = even_piece(result[-2], max(elements // max(depth, columns) // 8, 1))
    return (*[1] * (len(result) - 2), rows, columns)


def embedding_box(result: Shape, elements: int, held_rows: int) -> Shape:
    """The rows and columns that a lane picks. Of a run-time table it holds `held_rows` as well."""
    columns = even_piece(result[1], elements // max(held_rows, 1))
    return even_piece(result[0], elements // columns), columns
