"""Crossbars and local memory: what each group needs, and how many slots each pool gets."""

import numpy as np

from pimdsl.analysis.task_costs import scratch_bytes
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.dialects import spatial
from pimdsl.dialects.weights import crossbars_by_owner
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError, place_of
from pimdsl.ir.syntax import Ints
from pimdsl.target.chip import Chip
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers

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
        temporaries = [
            scratch_bytes(compute.frame, [write.value for write in compute.writes], graph.chip)
            for compute in graph.computes
        ]
        # One more element holds the value from which a fill is made.
        scratch = np.array(temporaries, np.int64) + graph.element_bytes.max()
        self._task_scratch = -(-scratch[graph.task_compute] // word) * word

    def _scratch(self, buffers: Buffers) -> Ints:
        scratch = np.zeros(buffers.core_count, np.int64)
        np.maximum.at(scratch, buffers.task_core[buffers.order], self._task_scratch[buffers.order])
        return scratch

    def _in_pools(self, buffers: Buffers, slots: Ints) -> Ints:
        pools = buffers.pools
        taken = buffers.graph.pool_bytes(pools.stream, slots * pools.slot_size)
        return np.bincount(pools.core, taken, buffers.core_count).astype(np.int64)

    def least(self, buffers: Buffers) -> Ints:
        """What each core needs to get through the reference order."""
        return self._in_pools(buffers, buffers.pools.least_slots) + self._scratch(buffers)

    def for_pools(self, buffers: Buffers) -> Ints:
        """What each core's pools may grow to. Scratch space is an estimate, so it counts twice."""
        return self.per_core - 2 * self._scratch(buffers)

    def slot_limits(self, buffers: Buffers) -> Ints:
        """The slots that each pool may use: its least, and as many spare ones as memory allows."""
        pools, room = buffers.pools, self.for_pools(buffers)
        slots_in_spare_words = _SPARE_WORDS * self._word // np.maximum(pools.slot_bytes, 1)
        spare = np.maximum(_SPARE_SLOTS, slots_in_spare_words)
        spare = np.minimum(spare, pools.buffer_counts - pools.least_slots)
        while True:
            on_full_core = (self._in_pools(buffers, pools.least_slots + spare) > room)[pools.core]
            if not spare[on_full_core].any():
                return pools.least_slots + spare
            # The pools with at least half of their core's largest reserve give up a quarter.
            reserve, largest = spare * pools.slot_bytes, np.zeros_like(room)
            np.maximum.at(largest, pools.core, reserve)
            shrinks = on_full_core & (2 * reserve >= largest[pools.core])
            spare[shrinks] = spare[shrinks] * 3 // 4


def group_needs(alone: Buffers, memory: MemoryBudget) -> Ints:
    """A row for each group: its crossbars and its local memory. Each must fit a core."""
    graph, chip = alone.graph, alone.graph.chip
    crossbars, least = _crossbars(alone, chip), memory.least(alone)
    if crossbars.max() > chip.crossbars_per_core:
        task = alone.order[alone.task_core[alone.order] == crossbars.argmax()][0]
        raise IRError(
            graph.computes[graph.task_compute[task]].op,
            f"a group needs {crossbars.max()} crossbars, and a core has {chip.crossbars_per_core}; "
            "split the group, or raise --crossbar-count",
        )
    if least.max() > memory.per_core:
        pools = alone.pools
        largest = (pools.least_slots * pools.slot_bytes * (pools.core == least.argmax())).argmax()
        op = graph.computes[graph.streams[pools.stream[largest]].compute].op
        raise PimError(
            f"{place_of(op)}: the network does not fit: this layer's core needs {least.max():,} "
            f"bytes of local memory, and has {chip.local_memory_bytes:,}. Raise --local-memory"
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
