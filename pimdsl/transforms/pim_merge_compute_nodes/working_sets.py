"""The local memory that a task takes while it runs, besides the pools that stay there.

What a task reads from a spilled pool is loaded just before the first op that needs it, and is gone
after the last. A task that looks x up in a table, and the result in another, never holds both:

    op             0     1
    x            [===]
    first table  [===]
    scratch      [=========]
    second table       [===]
    result             [===]    and then it is stored
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import scf, tensor
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.task_costs import built_from, scratch_by_op
from pimdsl.analysis.task_graph import Compute, TaskGraph
from pimdsl.building.emitter import RESHAPES
from pimdsl.ir.syntax import Ints
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers

Mask = NDArray[np.bool_]

VIEWS = (tensor.ExtractSliceOp, *RESHAPES)


class WorkingSet(NamedTuple):
    """Bytes, with a column for each op at the top level of a compute's body."""

    scratch: Ints
    staged: Ints
    """A row for each strip and then each fragment: what it takes if its pool is spilled."""

    @staticmethod
    def of(compute: Compute, graph: TaskGraph) -> "WorkingSet":
        ops, word = list(compute.frame.block.ops), graph.chip.element_bytes
        results = [write.value for write in compute.writes]
        # One more element holds the value from which a fill is made.
        scratch = np.array(scratch_by_op(compute.frame, results, graph.chip), np.int64)
        scratch = -(-(scratch + graph.element_bytes.max()) // word) * word
        at = {inner: position for position, op in enumerate(ops) for inner in op.walk()}
        uses = [[at[op] for op in _users(read.value)] for read in compute.reads]
        uses += [[*(at[op] for op in _builders(value, at)), len(ops) - 1] for value in results]
        streams = np.array([*(read.stream for read in compute.reads), *compute.write_streams], int)
        sizes = graph.pool_bytes(streams, np.array([graph.streams[s].size for s in streams], int))
        staged = np.zeros((len(uses), len(ops)), np.int64)
        for row, size, positions in zip(staged, sizes, uses, strict=True):
            row[min(positions, default=0) : max(positions, default=0) + 1] = size
        return WorkingSet(scratch, staged)

    def peak(self, is_spilled: Mask | bool, scratch_factor: int = 1) -> int:
        staged = np.broadcast_to(is_spilled, len(self.staged)) @ self.staged
        return int((scratch_factor * self.scratch + staged).max())


def _users(value: SSAValue) -> list[Operation]:
    """The ops that work on a value, on a view of it, or on a later state of it."""
    found: list[Operation] = []
    for use in value.uses:
        op = use.operation
        if isinstance(op, VIEWS):
            found += _users(op.results[0])
            continue
        found.append(op)
        if isinstance(op, scf.ForOp):
            found += _users(op.results[use.index - len(op.operands)])
        elif isinstance(op, tensor.InsertSliceOp) and use.index == 1:
            found += _users(op.result)
    return found


def _builders(value: SSAValue, in_body: dict[Operation, int]) -> list[Operation]:
    owners = (each.owner for each in built_from(value))
    return [
        op
        for op in owners
        if isinstance(op, Operation) and op in in_body and not isinstance(op, tensor.EmptyOp)
    ]


class TaskKind(NamedTuple):
    """The tasks of one compute on one core that touch the same pools."""

    core: int
    working_set: WorkingSet
    pools: Ints
    """For each row of `staged`."""

    def peak(self, is_spilled: Mask, scratch_factor: int = 1) -> int:
        return self.working_set.peak(is_spilled[self.pools], scratch_factor)


def task_kinds(buffers: Buffers, working_sets: list[WorkingSet]) -> list[TaskKind]:
    graph, order, kinds = buffers.graph, buffers.order, []
    keys = np.stack([buffers.task_core, graph.task_compute, buffers.task_variant])[:, order]
    flat = np.ravel_multi_index(tuple(keys), tuple(keys.max(axis=1) + 1))
    for task in order[np.unique(flat, return_index=True)[1]].tolist():
        number, lane = graph.task_compute[task], graph.task_lane[task]
        compute = graph.computes[number]
        touched = [buffers.read_buffer[read.first + lane] for read in compute.reads]
        touched += [write.first + lane for write in compute.writes]
        pools = buffers.pools.of_buffer[np.array(touched, int)]
        kinds.append(TaskKind(int(buffers.task_core[task]), working_sets[number], pools))
    return kinds
