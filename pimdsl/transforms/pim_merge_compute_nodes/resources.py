"""Crossbars and local memory: what groups need, and how much of it each pool gets."""

import numpy as np

from pimdsl.analysis.task_costs import scratch_elements
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.dialects import spatial
from pimdsl.dialects.weights import weight_tiles
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import place_of
from pimdsl.ir.syntax import Ints
from pimdsl.target.chip import Chip
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers

_SPARE_SLOTS = 8
_SPARE_ELEMENTS = 16384
"""How far a pool may run ahead where memory allows: in slots or in elements, whichever is more."""


def crossbars_of(graph: TaskGraph, order: Ints, task_place: Ints, chip: Chip) -> Ints:
    """For each group or core, the crossbars of the distinct matrices that its tasks use."""
    needed = np.zeros(graph.task_count, bool)
    needed[order] = True
    found: dict[tuple[int, object], int] = {}
    for compute in graph.computes:
        for op, frame in compute.frame.walk():
            if isinstance(op, spatial.VmmOp):
                tiles, tasks = weight_tiles(frame, op.matrix), compute.first_task + frame.lanes
                rows = np.column_stack([task_place[tasks], tiles.offsets, tiles.strides])[
                    needed[tasks]
                ]
                for place, *tile in set(map(tuple, rows.tolist())):
                    found[place, (tiles.constant, tiles.shape, *tile)] = -(
                        -tiles.shape[-1] // chip.crossbar_columns
                    )
    places = [place for place, _ in found]
    return np.bincount(places, list(found.values()), task_place.max() + 1).astype(np.int64)


class Memory:
    """Local memory: the scratch space of a core's largest task, and the rest for its pools."""

    def __init__(self, graph: TaskGraph, chip: Chip):
        self._graph, self._chip = graph, chip
        self.elements = chip.local_memory_bytes // chip.element_bytes
        scratch = [scratch_elements(c.frame, [w.value for w in c.writes]) for c in graph.computes]
        # One more element holds the value from which a fill is made.
        self._task_scratch = np.array(scratch, np.int64)[graph.task_compute] + 1

    def _scratch(self, buffers: Buffers) -> Ints:
        scratch = np.zeros(buffers.task_core.max() + 1, np.int64)
        np.maximum.at(scratch, buffers.task_core[buffers.order], self._task_scratch[buffers.order])
        return scratch

    def least(self, buffers: Buffers) -> Ints:
        scratch = self._scratch(buffers)
        return buffers.memory(buffers.least_slots, len(scratch)) + scratch

    def room(self, buffers: Buffers) -> Ints:
        """What pools may grow to. Scratch space is an estimate, so it is counted twice."""
        return self.elements - 2 * self._scratch(buffers)

    def capacities(self, buffers: Buffers) -> Ints:
        """The slots that each pool may use."""
        least, room = self.least(buffers), self.room(buffers)
        if least.max() > self.elements:
            raise PimError(self._shortage(buffers, int(least.argmax()), int(least.max())))
        spare = np.maximum(_SPARE_SLOTS, _SPARE_ELEMENTS // np.maximum(buffers.pool_size, 1))
        spare = np.minimum(spare, np.bincount(buffers.pool[buffers.used]) - buffers.least_slots)
        while True:
            over = (buffers.memory(buffers.least_slots + spare, len(room)) > room)[
                buffers.pool_core
            ]
            if not spare[over].any():
                return buffers.least_slots + spare
            taken = spare * buffers.pool_size * over
            most = np.zeros(len(room), np.int64)
            np.maximum.at(most, buffers.pool_core, taken)
            shrink = over & (2 * taken >= most[buffers.pool_core])
            spare[shrink] = spare[shrink] * 3 // 4

    def _shortage(self, buffers: Buffers, core: int, elements: int) -> str:
        taken = buffers.least_slots * buffers.pool_size * (buffers.pool_core == core)
        compute = self._graph.computes[
            self._graph.streams[buffers.pool_stream[taken.argmax()]].compute
        ]
        has_idle_cores = len(np.unique(buffers.pool_core)) < self._chip.cores
        return (
            f"{place_of(compute.op)}: the network does not fit: this layer's core needs "
            f"{elements * self._chip.element_bytes:,} bytes of local memory, and has "
            f"{self._chip.local_memory_bytes:,}. Raise --local-memory"
            f"{'' if has_idle_cores else ' or --cores'}"
        )
