"""Functions that run on every point of a grid, and whether their collectives can complete."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import prod

import numpy as np
from xdsl.dialects import shard
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.module import PortInfo, ports_of
from pimdsl.dialects.spatial.collectives import QueryOp
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.dialects.spatial.grids import (
    GridGroups,
    GridUser,
    RootedOp,
    grid_of,
    grid_shape,
    grid_users,
    root_of,
    verify_shard_op,
)
from pimdsl.ir.boxes import ranks_within
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame
from pimdsl.ir.shapes import Shape
from pimdsl.ir.syntax import Ints


@contextmanager
def _blaming(op: Operation) -> Iterator[None]:
    try:
        yield
    except VerifyException as error:
        raise IRError(op, str(error)) from None


def unused_grids(function: FuncOp) -> list[shard.GridOp]:
    """The grids beside a function that no op in its module names."""
    module = function.parent_op()
    assert module is not None and function.parent is not None
    grids = [op for op in function.parent.ops if isinstance(op, shard.GridOp)]
    if not grids:
        return []
    named = {str(op.properties.get("grid")) for op in module.walk()}
    return [grid for grid in grids if f"@{grid.sym_name.data}" not in named]


def grid_around(function: FuncOp) -> Shape | None:
    """The shape of the grid on whose every point the function runs, if it is such a function."""
    if any(isinstance(op, ScheduledOp | CoreBase) for op in function.body.ops):
        return None
    require_supported(function)
    grids = list({grid_of(op): None for op in grid_users(function)}) or unused_grids(function)
    if len(grids) > 1:
        names = " and ".join(f"@{grid.sym_name.data}" for grid in grids[:2])
        raise IRError(function, f"a function runs on one grid, not on both {names}")
    for grid in grids:
        with _blaming(grid):
            return grid_shape(grid)
    return None


def require_supported(function: FuncOp) -> None:
    for op in function.body.walk():
        if op.dialect_name() == "shard":
            with _blaming(op):
                verify_shard_op(op)


def program_ports(function: FuncOp) -> tuple[list[PortInfo], list[PortInfo]]:
    """The ports as the user of the program sees them: those of a grid's points are stacked."""
    grid = grid_around(function) or ()

    def stacked(port: PortInfo) -> PortInfo:
        order = (*range(len(grid)), *(len(grid) + axis for axis in port.order))
        return replace(port, shape=(*grid, *port.shape), order=order)

    inputs, outputs = ports_of(function)
    return list(map(stacked, inputs)), list(map(stacked, outputs))


def require_agreement(op: GridUser, frame: Frame) -> None:
    """All members of a group reach a collective in the same iterations, and name the same root.

    Collectives then have one order that every core follows, so no two can wait for each other.
    """
    if isinstance(op, QueryOp):
        return
    groups = GridGroups.of(op)
    roots = frame.stacked(root_of(op) if isinstance(op, RootedOp) else [])
    if roots.size:
        for root in roots[((roots < 0) | (roots >= groups.shape)).any(axis=1)][:1]:
            raise IRError(op, f"root {root.tolist()} is outside a group of {list(groups.shape)}")
    starts = np.searchsorted(frame.lanes, np.arange(1, prod(groups.grid)))
    for table, difference in (
        (_iterations(frame), "do not reach it in the same iterations, so they would deadlock"),
        (roots, "name different roots"),
    ):
        by_point = np.split(table, starts)
        for point, first in enumerate(groups.members[groups.group, 0]):
            if not np.array_equal(by_point[point], by_point[first]):
                raise IRError(op, f"points {first} and {point} of one group {difference}")


def _iterations(frame: Frame) -> Ints:
    """For each execution, which iteration it is of each region around it."""
    if frame.parent is None:
        return np.zeros((frame.count, 0), np.int64)
    own = ranks_within(np.bincount(frame.parent_rows))
    return np.column_stack([_iterations(frame.parent)[frame.parent_rows], own])
