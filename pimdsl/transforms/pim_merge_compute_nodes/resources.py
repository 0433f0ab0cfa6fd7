"""Crossbars and local memory: what each group needs, and how many slots each pool gets."""

import numpy as np

from pimdsl.analysis.task_costs import scratch_bytes
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.dialects import spatial
from pimdsl.dialects.weights import crossbars_by_owner
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.syntax import Ints
from pimdsl.target.chip import Chip
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers

_SPARE_SLOTS = 8
_SPARE_ELEMENTS = 16384
"""How far a producer may run ahead of its readers where memory allows: in slots or in elements,
whichever is more. Both are tuned."""


class MemoryBudget:
    """A core's local memory holds the scratch space of its largest task, and its pools."""

    def __init__(self, graph: TaskGraph, chip: Chip):
        self.per_core = chip.local_memory_bytes // chip.element_bytes
        scratch = [
            scratch_bytes(c.frame, [w.value for w in c.writes], chip) // chip.element_bytes
            for c in graph.computes
        ]
        # One more element holds the value from which a fill is made.
        self._task_scratch = np.array(scratch, np.int64)[graph.task_compute] + 1

    def _scratch(self, buffers: Buffers) -> Ints:
        scratch = np.zeros(buffers.core_count, np.int64)
        np.maximum.at(scratch, buffers.task_core[buffers.order], self._task_scratch[buffers.order])
        return scratch

    def _in_pools(self, buffers: Buffers, slots: Ints) -> Ints:
        pools = buffers.pools
        return np.bincount(pools.core, slots * pools.slot_size, buffers.core_count).astype(np.int64)

    def least(self, buffers: Buffers) -> Ints:
        """What each core needs to get through the reference order."""
        return self._in_pools(buffers, buffers.pools.least_slots) + self._scratch(buffers)

    def for_pools(self, buffers: Buffers) -> Ints:
        """What each core's pools may grow to. Scratch space is an estimate, so it counts twice."""
        return self.per_core - 2 * self._scratch(buffers)

    def slot_limits(self, buffers: Buffers) -> Ints:
        """The slots that each pool may use: its least, and as many spare ones as memory allows."""
        pools, room = buffers.pools, self.for_pools(buffers)
        spare = np.maximum(_SPARE_SLOTS, _SPARE_ELEMENTS // np.maximum(pools.slot_size, 1))
        spare = np.minimum(spare, pools.buffer_counts - pools.least_slots)
        while True:
            on_full_core = (self._in_pools(buffers, pools.least_slots + spare) > room)[pools.core]
            if not spare[on_full_core].any():
                return pools.least_slots + spare
            # The pools with at least half of their core's largest reserve give up a quarter.
            reserve, largest = spare * pools.slot_size, np.zeros_like(room)
            np.maximum.at(largest, pools.core, reserve)
            shrinks = on_full_core & (2 * reserve >= largest[pools.core])
            spare[shrinks] = spare[shrinks] * 3 // 4


def group_needs(alone: Buffers, memory: MemoryBudget, chip: Chip) -> Ints:
    """A row for each group: its crossbars and its local memory. Each must fit a core."""
    graph, crossbars, least = alone.graph, _crossbars(alone, chip), memory.least(alone)
    if crossbars.max() > chip.crossbars_per_core:
        task = alone.order[alone.task_core[alone.order] == crossbars.argmax()][0]
        raise IRError(
            graph.computes[graph.task_compute[task]].op,
            f"a group needs {crossbars.max()} crossbars, and a core has {chip.crossbars_per_core}; "
            "split the group, or raise --crossbar-count",
        )
    if least.max() > memory.per_core:
        pools = alone.pools
        largest = (pools.least_slots * pools.slot_size * (pools.core == least.argmax())).argmax()
        raise IRError(
            graph.computes[graph.streams[pools.stream[largest]].compute].op,
            f"the network does not fit: this layer's core needs "
            f"{least.max() * chip.element_bytes:,} bytes of local memory, and has "
            f"{chip.local_memory_bytes:,}. Raise --local-memory",
        )
    return np.column_stack([crossbars, least])


def _crossbars(alone: Buffers, chip: Chip) -> Ints:
    # Tasks that are not needed count towards one more group, which is then left out.
    group = np.full(alone.graph.task_count, alone.core_count)
    group[alone.order] = alone.task_core[alone.order]
    uses = [
        (frame, op.matrix, group[compute.first_task + frame.lanes])
        for compute in alone.graph.computes
        for op, frame in compute.frame.walk()
        if isinstance(op, spatial.VmmOp)
    ]
    return np.array(crossbars_by_owner(uses, alone.core_count + 1, chip.crossbar_columns)[:-1])
