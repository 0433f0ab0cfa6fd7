"""Choosing the pools that lie in global memory, on a core that cannot hold them all.

A U-Net's skip has a pool of 32 rows, each written once and read once, long after. A convolution on
the same core has a pool of 3 rows, through which all 32 pass to be read three times. Spilling the
skip frees ten times the memory for half the traffic, so it goes first.

A spilled pool keeps its slots, so nothing changes for the list scheduler but times. A step loads
what it reads from the pool, and stores what it writes there. Meanwhile that is *staged* in local
memory; see `working_sets.py`.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.ir.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.buffers import HOST, Buffers
from pimdsl.transforms.pim_merge_compute_nodes.working_sets import Mask, TaskKind

Times = NDArray[np.float64]

SCRATCH_FACTOR = 2
"""Scratch space is an estimate, so it counts twice wherever memory allows."""


class Detours(NamedTuple):
    """A row whenever a step touches a pool, with the ns that it adds if the pool is spilled."""

    step: Ints
    pool: Ints
    time: Times

    def by_step(self, is_spilled: Mask, count: int) -> Times:
        return np.bincount(self.step, self.time * is_spilled[self.pool], count).astype(float)


def task_detours(buffers: Buffers, costs: Costs) -> Detours:
    graph, pool, costs = buffers.graph, buffers.pools.of_buffer, costs.at(bits=8)
    size = np.array([stream.size for stream in graph.streams]) * graph.element_bytes
    reads = np.flatnonzero(buffers.read_buffer >= 0)
    fragments = np.flatnonzero(pool[: buffers.fragment_count] >= 0)
    loads = costs.load(size[graph.reads.stream[reads]])
    stores = costs.store(size[graph.fragment_stream[fragments]])
    return Detours(
        np.append(graph.reads.task[reads], graph.fragment_task[fragments]),
        pool[np.append(buffers.read_buffer[reads], fragments)],
        np.append(loads, stores),
    )


def move_detours(buffers: Buffers, costs: Costs) -> tuple[Detours, Detours]:
    """A chunk is loaded before it leaves a spilled pool, and stored after it arrives for one."""
    moves, costs = buffers.moves, costs.at(bits=8)  # so that sizes count bytes

    def at(buffer: Ints, core: Ints, chunk_ns: Times) -> Detours:
        rows, time = np.flatnonzero(core != HOST), moves.chunks * moves.runs * chunk_ns
        return Detours(rows, buffers.pools.of_buffer[buffer[rows]], time[rows])

    return (
        at(moves.source, buffers.sender, costs.load(buffers.chunk_bytes)),
        at(moves.target, buffers.receiver, costs.store(buffers.chunk_bytes)),
    )


def pools_to_spill(buffers: Buffers, kinds: list[TaskKind], capacity: int, costs: Costs) -> Mask:
    """The pools without which each core has room for the others, and for its largest task."""
    pools = buffers.pools
    size = buffers.graph.pool_bytes(pools.stream, pools.least_slots * pools.slot_size)
    detours = task_detours(buffers, costs), *move_detours(buffers, costs)
    price = np.sum([np.bincount(each.pool, each.time, len(size)) for each in detours], axis=0)
    cheapest_first = np.argsort(price / np.maximum(size, 1), kind="stable")
    is_spilled, on_core = np.zeros(len(size), bool), defaultdict[int, list[TaskKind]](list)
    for kind in kinds:
        on_core[kind.core].append(kind)
    for core, own_kinds in on_core.items():
        own = cheapest_first[pools.core[cheapest_first] == core].tolist()
        _Core(own, size, own_kinds, is_spilled).spill_down_to(capacity)
    return is_spilled


class _Core:
    """Keeps track of one core's need for memory, as its pools change sides in `is_spilled`."""

    def __init__(self, pools: list[int], size: Ints, kinds: list[TaskKind], is_spilled: Mask):
        self._pools, self._size, self._kinds, self._is_spilled = pools, size, kinds, is_spilled
        self._resident = int(size[pools].sum())
        self._peaks = np.array([kind.peak(is_spilled, SCRATCH_FACTOR) for kind in kinds])
        self._touching = defaultdict[int, set[int]](set)
        for number, kind in enumerate(kinds):
            for pool in kind.pools.tolist():
                self._touching[pool].add(number)

    @property
    def _need(self) -> int:
        return self._resident + int(self._peaks.max())

    def _flip(self, pool: int) -> None:
        self._is_spilled[pool] ^= True
        self._resident += int(-self._size[pool] if self._is_spilled[pool] else self._size[pool])
        for number in self._touching[pool]:
            self._peaks[number] = self._kinds[number].peak(self._is_spilled, SCRATCH_FACTOR)

    def spill_down_to(self, capacity: int) -> None:
        """Pools go in order until the rest fits. The last may free more than was needed, so those
        that then have room come back, the dearest first."""
        spilled: list[int] = []
        for pool in self._pools:
            if self._need <= capacity:
                break
            self._flip(pool)
            spilled.append(pool)
        capacity = max(capacity, self._need)
        for pool in reversed(spilled):
            self._flip(pool)
            if self._need > capacity:
                self._flip(pool)
