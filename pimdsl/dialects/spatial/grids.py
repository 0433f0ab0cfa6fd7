"""Grids of cores, and the rules for the collectives on them: ours, and those of `shard`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from xdsl.dialects import shard
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.dialects.shard import CollectiveCommunicationOp as GridUser
from xdsl.dialects.shard import ReductionKind
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Operation, SSAValue
from xdsl.traits import SymbolTable
from xdsl.utils.exceptions import VerifyException

from pimdsl.dialects.spatial.compute_base import compute_around
from pimdsl.ir.elements import is_element, require_same_elements
from pimdsl.ir.executions import Index
from pimdsl.ir.limits import MOST_TASKS
from pimdsl.ir.shapes import Shape, require, require_shape, shape_of
from pimdsl.ir.syntax import Ints
from pimdsl.ir.walking import ops_inside

RootedOp = shard.ReduceOp | shard.BroadcastOp | shard.GatherOp | shard.ScatterOp

REDUCTIONS = (ReductionKind.SUM, ReductionKind.PRODUCT, ReductionKind.MIN, ReductionKind.MAX)


@dataclass(frozen=True)
class GridGroups:
    """A grid's points, in groups whose members differ only along `axes`.

    Points are numbered in row-major order. So are the ranks in a group, with `axes` as listed.
    """

    grid: Shape
    axes: Shape

    @staticmethod
    def of(op: GridUser) -> "GridGroups":
        """The groups within which an op works."""
        grid, axes = grid_shape(grid_of(op)), op.grid_axes.get_values()
        require(
            len(set(axes)) == len(axes) and set(axes) <= set(range(len(grid))),
            f"grid_axes must be distinct and from 0 to {len(grid) - 1}, not {list(axes)}",
        )
        if isinstance(op, shard.ShiftOp):
            require(op.shift_axis.value.data in axes, "shift_axis must be one of the grid_axes")
            axes = (op.shift_axis.value.data,)
        return GridGroups(grid, axes)

    @property
    def shape(self) -> Shape:
        return tuple(self.grid[axis] for axis in self.axes)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @cached_property
    def members(self) -> Ints:
        """A row for each group, with the point of each rank."""
        others = [axis for axis in range(len(self.grid)) if axis not in self.axes]
        points = np.arange(prod(self.grid)).reshape(self.grid)
        return points.transpose(*others, *self.axes).reshape(-1, self.size)

    @cached_property
    def group(self) -> Ints:
        """The group of each point."""
        return self.members.argsort(axis=None) // self.size

    @cached_property
    def rank(self) -> Ints:
        """The rank of each point."""
        return self.members.argsort(axis=None) % self.size

    def neighbors(self, distance: int, rotate: bool) -> Ints:
        """For each point, the one that is so many ranks further, or -1 beyond the group's ends."""
        inside = (-distance <= self.rank) & (self.rank < self.size - distance)
        points = self.members[self.group, (self.rank + distance % self.size) % self.size]
        return np.where(inside | rotate, points, -1)


def grid_of(op: GridUser) -> shard.GridOp:
    grid = SymbolTable.lookup_symbol(op, op.grid)
    if not isinstance(grid, shard.GridOp):
        raise VerifyException(f"the module has no shard.grid {op.grid}")
    return grid


def grid_shape(grid: shard.GridOp) -> Shape:
    shape = grid.shape.get_values()
    require(
        min(shape, default=0) > 0 and prod(shape) <= MOST_TASKS,
        f"a grid needs static sizes, and from 1 to {MOST_TASKS:,} points",
    )
    return shape


def grid_users(root: Operation) -> Iterator[GridUser]:
    return (op for op in ops_inside(root) if isinstance(op, GridUser))


def root_of(op: RootedOp) -> list[Index]:
    """The root's coordinate on each of the op's grid axes."""
    return get_dynamic_index_list(op.root.get_values(), op.root_dynamic, DYNAMIC_INDEX)


def require_place(op: GridUser) -> GridGroups:
    """Inside a compute, lane i stands for point i."""
    groups = GridGroups.of(op)
    if (compute := compute_around(op)) is not None:
        points = prod(groups.grid)
        require(
            compute.SCHEDULED and compute.lane_count == points,
            f"a compute around it must be scheduled, with a lane for each of the {points} points",
        )
    return groups


def require_data(*values: SSAValue) -> None:
    for value in values:
        is_data = isinstance(value.type, TensorType) and is_element(value.type.element_type)
        require(
            is_data and min(shape_of(value), default=1) > 0,
            f"works on static tensors of f32 or integers that are not empty, not on {value.type}",
        )
    require_same_elements("its input and its result", *values)


def require_axis(value: SSAValue, axis: int) -> None:
    require(0 <= axis < len(shape_of(value)), f"{value.type} has no axis {axis}")


def require_gathered(input: SSAValue, result: SSAValue, axis: int, count: int) -> None:
    require_axis(input, axis)
    shape = list(shape_of(input))
    shape[axis] *= count
    require_shape("the result", result, shape)


def require_scattered(input: SSAValue, result: SSAValue, axis: int, count: int) -> None:
    require_axis(input, axis)
    shape = list(shape_of(input))
    require(shape[axis] % count == 0, f"cannot split {shape[axis]} into {count} equal parts")
    shape[axis] //= count
    require_shape("the result", result, shape)


def require_reduction(kind: ReductionKind) -> None:
    require(kind in REDUCTIONS, f"cannot reduce by {kind}; use {', '.join(REDUCTIONS)}")


def verify_shard_op(op: Operation) -> None:
    """The rules that MLIR holds and xDSL does not, and the limits of what we compile."""
    if not isinstance(op, RootedOp | shard.AllReduceOp | shard.ShiftOp):
        supported = "all_reduce, reduce, broadcast, gather, scatter and shift"
        raise VerifyException(f"is not supported; the shard ops that compile are {supported}")
    groups = require_place(op)
    require_data(op.input, op.result)
    if isinstance(op, shard.GatherOp):
        require_gathered(op.input, op.result, op.gather_axis.value.data, groups.size)
    elif isinstance(op, shard.ScatterOp):
        require_scattered(op.input, op.result, op.scatter_axis.value.data, groups.size)
    else:
        require_shape("the result", op.result, shape_of(op.input))
    if isinstance(op, shard.ReduceOp | shard.AllReduceOp):
        require_reduction(op.reduction.data)
    if isinstance(op, RootedOp):
        root = op.root.get_values()
        require(
            len(root) == len(groups.axes) and root.count(DYNAMIC_INDEX) == len(op.root_dynamic),
            "the root needs a coordinate for each of the grid_axes",
        )
