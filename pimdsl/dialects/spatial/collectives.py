"""The collectives and queries that xDSL's `shard` dialect lacks.

Like its ops, they work within each group of points that differ only along `grid_axes`.
"""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import IndexType, IndexTypeConstr, IntegerAttr, UnitAttr, i64
from xdsl.dialects.shard import CollectiveCommunicationOp, ReductionKind, ReductionKindAttr
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure

from pimdsl.dialects.spatial.grids import (
    GridGroups,
    require_axis,
    require_data,
    require_gathered,
    require_place,
    require_reduction,
    require_scattered,
)
from pimdsl.ir.elements import TENSOR
from pimdsl.ir.executions import Frame, GivesIndices
from pimdsl.ir.shapes import require, require_shape, shape_of
from pimdsl.ir.syntax import INT_LIST, Ints, ints_of

_ON_GRID = "`on` $grid (`grid_axes` `=` $grid_axes^)?"
_AXIS = IntegerAttr.constr(IndexTypeConstr)


class CollectiveOp(CollectiveCommunicationOp):
    input = operand_def(TENSOR)
    result = result_def(TENSOR)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        require_place(self)
        require_data(self.input, self.result)


@irdl_op_definition
class AllGatherOp(CollectiveOp):
    """Gives every member of a group the inputs of all, joined along an axis in the order of rank.

    ```mlir
    shard.grid @grid(shape = 3)
    %r = spat.all_gather %a on @grid grid_axes = [0] gather_axis = 1
        : tensor<2x4xf32> -> tensor<2x12xf32>
    ```
    """

    name = "spat.all_gather"

    gather_axis = prop_def(_AXIS)

    assembly_format = (
        f"$input {_ON_GRID} `gather_axis` `=` $gather_axis"
        " attr-dict `:` type($input) `->` type($result)"
    )

    def verify_(self) -> None:
        super().verify_()
        axis = self.gather_axis.value.data
        require_gathered(self.input, self.result, axis, GridGroups.of(self).size)


@irdl_op_definition
class ReduceScatterOp(CollectiveOp):
    """Reduces a group's inputs, cuts that into equal parts along an axis, and gives rank i part i.

    The reduction is `sum`, which may be left out, `product`, `min` or `max`.

    ```mlir
    shard.grid @grid(shape = 3)
    %r = spat.reduce_scatter %a on @grid grid_axes = [0] reduction = max scatter_axis = 0
        : tensor<6x4xf32> -> tensor<2x4xf32>
    ```
    """

    name = "spat.reduce_scatter"

    reduction = prop_def(ReductionKindAttr, default_value=ReductionKindAttr(ReductionKind.SUM))
    scatter_axis = prop_def(_AXIS)

    assembly_format = (
        f"$input {_ON_GRID} (`reduction` `=` $reduction^)? `scatter_axis` `=` $scatter_axis"
        " attr-dict `:` type($input) `->` type($result)"
    )

    def verify_(self) -> None:
        super().verify_()
        require_reduction(self.reduction.data)
        axis = self.scatter_axis.value.data
        require_scattered(self.input, self.result, axis, GridGroups.of(self).size)


@irdl_op_definition
class UpdateHaloOp(CollectiveOp):
    """Fills the two ends of an axis with the nearest data that the neighbouring ranks own.

    Along `halo_axis`, the input is a low halo, the core's own data, and a high halo. The outer
    halos of the first and the last rank stay as they are, unless `rotate` makes them neighbours.
    Updating one axis after the other also fills the corners.

    ```mlir
    shard.grid @grid(shape = 3)
    %r = spat.update_halo %a on @grid grid_axes = [0] halo_axis = 0 halo_sizes = [1, 1]
        : tensor<6x8xf32> -> tensor<6x8xf32>
    ```
    """

    name = "spat.update_halo"

    halo_axis = prop_def(_AXIS)
    halo_sizes = prop_def(INT_LIST)
    rotate = opt_prop_def(UnitAttr)

    assembly_format = (
        f"$input {_ON_GRID} `halo_axis` `=` $halo_axis `halo_sizes` `=` $halo_sizes"
        " (`rotate` $rotate^)? attr-dict `:` type($input) `->` type($result)"
    )

    def verify_(self) -> None:
        super().verify_()
        axis, sizes = self.halo_axis.value.data, self.halo_sizes.get_values()
        require_shape("the result", self.result, shape_of(self.input))
        require_axis(self.input, axis)
        require(len(sizes) == 2 and min(sizes) >= 0, "needs two halo_sizes, neither negative")
        needed, length = sum(sizes) + max(sizes), shape_of(self.input)[axis]
        require(
            needed <= length,
            f"axis {axis} has size {length}, but the halos and the data for them take {needed}",
        )


class QueryOp(CollectiveCommunicationOp, GivesIndices):
    """Gives indices that follow from the lane alone."""

    traits = traits_def(Pure())

    def answers(self) -> Sequence[Ints]:
        """For each result, its value on each lane."""
        raise NotImplementedError

    def indices_in(self, frame: Frame, result: int) -> Ints:
        return self.answers()[result][frame.lanes]

    def verify_(self) -> None:
        require_place(self)


@irdl_op_definition
class CoreIndexOp(QueryOp):
    """This core's rank in its group: its coordinate for one grid axis, and its point for all.

    ```mlir
    shard.grid @grid(shape = 2x3)
    %column = spat.core_index on @grid grid_axes = [1]
    %point = spat.core_index on @grid grid_axes = [0, 1]
    ```
    """

    name = "spat.core_index"

    index = result_def(IndexType)

    assembly_format = f"{_ON_GRID} attr-dict"

    def answers(self) -> Sequence[Ints]:
        return [GridGroups.of(self).rank]


@irdl_op_definition
class NeighborsOp(QueryOp):
    """The points of the ranks before and after this core's.

    Beyond the ends of the group they are -1, unless `rotate` closes it to a ring.

    ```mlir
    shard.grid @grid(shape = 2x3)
    %left, %right = spat.neighbors on @grid grid_axes = [1]
    ```
    """

    name = "spat.neighbors"

    rotate = opt_prop_def(UnitAttr)
    before = result_def(IndexType)
    after = result_def(IndexType)

    assembly_format = f"{_ON_GRID} (`rotate` $rotate^)? attr-dict"

    def answers(self) -> Sequence[Ints]:
        return [GridGroups.of(self).neighbors(step, self.rotate is not None) for step in (-1, 1)]


@irdl_op_definition
class ShareOp(QueryOp):
    """The offset and the size of this core's share of a dimension that its group splits.

    Without `offsets`, sizes differ by at most 1 and the larger come first: 10 over 4 ranks is 3, 3,
    2 and 2. With them, rank i starts at `offsets[i]`, and ends where the next starts.

    ```mlir
    shard.grid @grid(shape = 4)
    %start, %size = spat.share 10 on @grid grid_axes = [0]
    %from, %count = spat.share 10 on @grid grid_axes = [0] offsets = [0, 1, 1, 6]
    ```
    """

    name = "spat.share"

    extent = prop_def(IntegerAttr.constr(i64))
    offsets = opt_prop_def(INT_LIST)
    offset = result_def(IndexType)
    size = result_def(IndexType)

    assembly_format = f"$extent {_ON_GRID} (`offsets` `=` $offsets^)? attr-dict"

    def _bounds(self) -> Ints:
        extent, count = self.extent.value.data, GridGroups.of(self).size
        if self.offsets is not None:
            return np.append(ints_of(self.offsets), extent)
        ranks = np.arange(count + 1)
        return ranks * (extent // count) + np.minimum(ranks, extent % count)

    def answers(self) -> Sequence[Ints]:
        bounds, rank = self._bounds(), GridGroups.of(self).rank
        return [bounds[rank], np.diff(bounds)[rank]]

    def verify_(self) -> None:
        super().verify_()
        extent, count = self.extent.value.data, GridGroups.of(self).size
        require(0 <= extent < 1 << 31, f"{extent} is not the size of a dimension")
        bounds = self._bounds()
        require(len(bounds) == count + 1, f"needs an offset for each of the {count} ranks")
        require(
            bounds[0] == 0 and (bounds[:-1] <= bounds[1:]).all(),
            f"offsets must start at 0, never fall, and be at most {extent}",
        )
