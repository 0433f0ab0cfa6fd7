"""Placing groups on cores with PEFT (Arabnejad and Barbosa, 2014).

Groups are ranked by an optimistic cost table: the least time from a group on some core to the end
of the network. Each then takes the core with the earliest finish time plus that optimistic rest.
Unlike PEFT's tasks, groups overlap with their predecessors and interleave on a core, so a finish
time comes from the busiest window of time that a group would share with those already there.
"""

from collections import defaultdict
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pimdsl.analysis.packing import first_fit
from pimdsl.ir.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.groups import GroupGraph, Times

_CRITICAL_TRAFFIC = 0.1
"""Most transfers are off the critical path, so only this share of their time counts."""
_NEW_MIX = 0.05
"""What it may cost, as a share of the latency, to avoid a core with a new mix of layers. Each mix
is one more class of cores, whose IR every later pass has to work through."""


def _crowding(demand: Times, load: NDArray[np.float32]) -> Times:
    """The delay on each core, as a share of the latency. It grows well before a window is full."""
    windows = np.flatnonzero(demand)
    own, there = demand[windows].astype(np.float32), load[:, windows]
    clash = ((there + own) ** 2) ** 2 - (there**2) ** 2 - own**4
    return clash.max(axis=1, initial=0) + 0.01 * load.max(axis=1)


class _Mixes:
    """Which kinds of group each core has."""

    def __init__(self, cores: int):
        self._of_core = np.zeros(cores, np.int64)
        self._after: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._count = 0

    def would_be_new(self, kind: int) -> NDArray[np.bool_]:
        return ~np.isin(self._of_core, [0, *self._after[kind]])

    def add(self, core: int, kind: int) -> None:
        after, before = self._after[kind], int(self._of_core[core])
        if before not in after:
            self._count += 1
            after[before] = after[self._count] = self._count
        self._of_core[core] = after[before]


class Placer:
    def __init__(self, groups: GroupGraph, needs: Ints, capacity: tuple[int, int], costs: Costs):
        """`needs` and `capacity` count crossbars, and elements of local memory."""
        self._groups, self._needs, self._capacity = groups, np.minimum(needs, capacity), capacity
        # Cores beyond the last one in use cost no static energy.
        self._cores = min(costs.chip.cores, len(needs))
        network = costs.chip.network
        self._latencies = cache(lambda core: network.latencies_from(core)[: self._cores])

    def _optimistic_costs(self) -> Times:
        """A group's own least rest, plus the time that its data takes to leave each core."""
        groups = self._groups
        typical = np.array([self._latencies(core).mean() for core in range(self._cores)])
        onward = [
            sum(flits for other, flits in own.items() if groups.rest[other] < groups.rest[group])
            for group, own in enumerate(groups.flits)
        ]
        return groups.rest[:, None] + _CRITICAL_TRAFFIC * np.outer(onward, typical)

    def _traffic(self, group: int, placed: Ints) -> Times:
        total = np.zeros(self._cores)
        for other, flits in self._groups.flits[group].items():
            if placed[other] >= 0:
                total += flits * self._latencies(int(placed[other]))
        return _CRITICAL_TRAFFIC * total

    def place(self, objective: str) -> Ints:
        """A core for each group, which may be past the chip's last if the groups do not fit."""
        placed = self._for_throughput() if objective == "throughput" else None
        placed = self._for_latency() if placed is None else placed
        return np.unique(placed, return_inverse=True)[1]

    def _for_latency(self) -> Ints:
        """Where space is tight, larger groups go first; where it is tighter, those are packed."""
        table, size = self._optimistic_costs(), (self._needs / self._capacity).max(axis=1)
        by_rank = np.argsort(-table.mean(axis=1), kind="stable")
        by_size = by_rank[np.argsort(-size[by_rank], kind="stable")]
        large_first = by_rank[np.argsort(size[by_rank] <= 0.5, kind="stable")]
        packed = first_fit(self._needs, self._capacity)
        attempts = [(order, size > 1) for order in (by_rank, large_first, by_size)]
        attempts += [(by_size, size > least) for least in (0.3, 0.15, 0.07, 0.03)]
        for order, is_packed in attempts if packed.max() < self._cores else ():
            if (
                placed := self._earliest_finish(order, table, np.where(is_packed, packed, -1))
            ) is not None:
                return placed
        return packed

    def _earliest_finish(self, order: Ints, table: Times, placed: Ints) -> Ints | None:
        groups, kinds, mixes = self._groups, self._groups.kind.tolist(), _Mixes(self._cores)
        room = np.tile(self._capacity, (self._cores, 1))
        load = np.zeros((self._cores, groups.demand.shape[1]), np.float32)
        for group in order.tolist():
            if (core := int(placed[group])) < 0:
                penalty = _crowding(groups.demand[group], load)
                penalty += _NEW_MIX * mixes.would_be_new(kinds[group])
                finish = groups.end.max() * penalty + self._traffic(group, placed) + table[group]
                finish[(room < self._needs[group]).any(axis=1)] = np.inf
                if np.isinf(finish[core := int(finish.argmin())]):
                    return None
            placed[group] = core
            room[core] -= self._needs[group]
            load[core] += groups.demand[group]
            mixes.add(core, kinds[group])
        return placed

    def _for_throughput(self) -> Ints | None:
        low, high = self._groups.busy.max(), self._groups.busy.sum() + self._groups.end.max()
        best = self._within_period(low)
        for _ in range(0 if best is not None else 12):
            middle = np.sqrt(low * high)
            placed = self._within_period(middle)
            low, high, best = (middle, high, best) if placed is None else (low, middle, placed)
        return best

    def _within_period(self, period: float) -> Ints | None:
        """A core cannot begin its next round before it ends this one, so its work must be close."""
        groups, placed = self._groups, np.full(len(self._needs), -1)
        room = np.tile(self._capacity, (self._cores, 1))
        first, load = np.full(self._cores, np.inf), np.zeros(self._cores)
        order = np.argsort(groups.start, kind="stable").tolist()
        for position, group in enumerate(order):
            start = groups.start[group]
            span = np.maximum(start - first, 0) + load + groups.busy[group]
            spare = (load == 0).sum() >= len(order) - position
            cost = self._traffic(group, placed) + period * ((load == 0) != spare)
            cost[(span > period * (1 + 1e-9)) | (room < self._needs[group]).any(axis=1)] = np.inf
            if np.isinf(cost[core := int(cost.argmin())]):
                return None
            placed[group], first[core] = core, min(first[core], start)
            room[core] -= self._needs[group]
            load[core] += groups.busy[group] + 1e-9
        return placed
