"""Crossbars and local memory: what each group needs, and how many slots each pool gets."""

import numpy as np

from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.dialects import spatial
from pimdsl.dialects.weights import crossbars_by_owner
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError, place_of
from pimdsl.ir.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers
from pimdsl.transforms.pim_merge_compute_nodes.spilling import SCRATCH_FACTOR, Mask, pools_to_spill
from pimdsl.transforms.pim_merge_compute_nodes.working_sets import WorkingSet, task_kinds

_SPARE_SLOTS = 8
_SPARE_WORDS = 16384
"""How far a producer may run ahead of its readers where memory allows: in slots or in words,
whichever is more. Both are tuned."""


class MemoryBudget:
    """A core's local memory holds the scratch space of its largest task, and its pools.

    Amounts are in bytes. Buffers lie at whole words, a word being the size of one activation.
    """

    def __init__(self, graph: TaskGraph):
        self._word = word = graph.chip.element_bytes
        self.per_core = graph.chip.local_memory_bytes // word * word
        self._graph = graph
        self._working_sets = [WorkingSet.of(compute, graph) for compute in graph.computes]
        scratch = np.array([each.peak(is_spilled=False) for each in self._working_sets], np.int64)
        self._task_scratch = scratch[graph.task_compute]

    def reserve(self, size: int) -> None:
        """Sets bytes of each core aside."""
        self.per_core -= -(-size // self._word) * self._word

    def spill(self, buffers: Buffers, costs: Costs) -> None:
        """Moves pools to global memory until each core has room, as far as that helps."""
        kinds = task_kinds(buffers, self._working_sets)
        buffers.pools.is_spilled = pools_to_spill(buffers, kinds, self.per_core, costs)

    def _scratch(self, buffers: Buffers, factor: int = 1) -> Ints:
        """Of each core's largest task, with what that stages."""
        scratch, order = np.zeros(buffers.core_count, np.int64), buffers.order
        np.maximum.at(scratch, buffers.task_core[order], factor * self._task_scratch[order])
        if (is_spilled := buffers.pools.is_spilled).any():
            for kind in task_kinds(buffers, self._working_sets):
                scratch[kind.core] = max(scratch[kind.core], kind.peak(is_spilled, factor))
        return scratch

    def _in_pools(self, buffers: Buffers, slots: Ints) -> Ints:
        pools = buffers.pools
        taken = buffers.graph.pool_bytes(pools.stream, slots * pools.slot_size * ~pools.is_spilled)
        return np.bincount(pools.core, taken, buffers.core_count).astype(np.int64)

    def least(self, buffers: Buffers) -> Ints:
        """What each core needs to get through the reference order."""
        return self._in_pools(buffers, buffers.pools.least_slots) + self._scratch(buffers)

    def refusal_for(self, tasks: Ints) -> PimError | None:
        """Spilling helps with all but what a single task works on at once."""
        graph, numbers = self._graph, np.unique(self._graph.task_compute[tasks]).tolist()
        need, number = max((self._working_sets[n].peak(is_spilled=True), n) for n in numbers)
        if need <= self.per_core:
            return None
        return PimError(
            f"{place_of(graph.computes[number].op)}: the network does not fit: one task of this "
            f"layer needs {need:,} bytes of local memory, and a core has "
            f"{graph.chip.local_memory_bytes:,}. Raise --local-memory"
        )

    def for_pools(self, buffers: Buffers) -> Ints:
        """What each core's pools may grow to."""
        return self.per_core - self._scratch(buffers, SCRATCH_FACTOR)

    def slot_limits(self, buffers: Buffers) -> Ints:
        """The slots that each pool may use: its least, and as many spare ones as memory allows."""
        pools, room = buffers.pools, self.for_pools(buffers)
        slots_in_spare_words = _SPARE_WORDS * self._word // np.maximum(pools.slot_bytes, 1)
        spare = np.maximum(_SPARE_SLOTS, slots_in_spare_words)
        spare = np.minimum(spare, pools.buffer_counts - pools.least_slots)
        while True:
            on_full_core = (self._in_pools(buffers, pools.least_slots + spare) > room)[pools.core]
            on_full_core &= ~pools.is_spilled
            if not spare[on_full_core].any():
                return pools.least_slots + spare
            # The pools with at least half of their core's largest reserve give up a quarter.
            reserve, largest = spare * pools.slot_bytes * ~pools.is_spilled, np.zeros_like(room)
            np.maximum.at(largest, pools.core, reserve)
            shrinks = on_full_core & (2 * reserve >= largest[pools.core])
            spare[shrinks] = spare[shrinks] * 3 // 4


def group_needs(alone: Buffers, memory: MemoryBudget, is_rewritten: Mask | None = None) -> Ints:
    """A row for each group: its resident crossbars, which must fit a core, and its local memory."""
    graph, chip = alone.graph, alone.graph.chip
    resident = alone.order if is_rewritten is None else alone.order[~is_rewritten[alone.order]]
    crossbars, least = crossbars_of(graph, resident, alone.task_core), memory.least(alone)
    if crossbars.max() > chip.crossbars_per_core:
        task = alone.order[alone.task_core[alone.order] == crossbars.argmax()][0]
        raise IRError(
            graph.computes[graph.task_compute[task]].op,
            f"a group needs {crossbars.max()} crossbars, and a core has {chip.crossbars_per_core}; "
            "split the group, or raise --crossbar-count",
        )
    return np.column_stack([crossbars, least])


def crossbars_of(graph: TaskGraph, tasks: Ints, task_group: Ints) -> Ints:
    """What each group needs for the matrices of these tasks, and the most that one borrows."""
    # The other tasks count towards one more group, which is then left out.
    group = np.full(graph.task_count, count := int(task_group.max()) + 1)
    group[tasks] = task_group[tasks]
    uses, borrowed = [], np.zeros(count + 1, np.int64)
    for compute in graph.computes:
        for op, frame in compute.frame.walk():
            if isinstance(op, spatial.VmmOp):
                uses.append((frame, op.matrix, group[compute.first_task + frame.lanes]))
            elif isinstance(op, spatial.MatmulOp):
                owners = group[compute.first_task + frame.lanes]
                beyond_lent = op.crossbars(graph.chip) - graph.lent_crossbars
                borrowed[owners] = np.maximum(borrowed[owners], beyond_lent)
    return (crossbars_by_owner(uses, count + 1, graph.chip.crossbar_columns) + borrowed)[:-1]
