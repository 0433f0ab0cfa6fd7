"""Placing groups on cores with PEFT (Arabnejad and Barbosa, 2014).

Groups are ranked by an optimistic cost table: the least time from a group on some core to the end
of the network. Each then takes the core with the earliest finish time plus that optimistic rest.
Unlike PEFT's tasks, groups overlap with their predecessors, so a group's earliest start and finish
come from a run in which each has a core to itself.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pimdsl.analysis.packing import first_fit
from pimdsl.dialects.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers
from pimdsl.transforms.pim_merge_compute_nodes.order import grouped

Times = NDArray[np.float64]


@dataclass
class GroupGraph:
    busy: Times
    start: Times
    end: Times
    flits: list[dict[int, float]]
    """For each group, the flits that it exchanges with each other one."""

    @staticmethod
    def of(alone: Buffers, task_time: Times, costs: Costs) -> "GroupGraph":
        """From the buffers of a placement that gives each group a core."""
        graph, group, count = alone.graph, alone.task_core, int(alone.task_core.max()) + 1
        moves = alone.moves
        sender, receiver = alone.core_of(moves.source), alone.core_of(moves.target)
        times = (
            moves.chunks * moves.runs * costs.receive(moves.length, costs.chip.network.mean_latency)
        )
        busy = np.bincount(group[alone.order], task_time[alone.order], count)
        for side, share in ((receiver, 1), (sender, 0.5)):
            busy += np.bincount(side[side >= 0], share * times[side >= 0], count)

        remote = (sender >= 0) & (receiver >= 0) & (sender != receiver)
        pairs, which = np.unique((sender * count + receiver)[remote], return_inverse=True)
        volumes = np.bincount(
            which, (moves.chunks * moves.runs * (2 + costs.flits(moves.length)))[remote]
        )
        flits: list[dict[int, float]] = [{} for _ in range(count)]
        for pair, volume in zip(pairs.tolist(), volumes.tolist(), strict=True):
            a, b = divmod(pair, count)
            flits[a][b] = flits[b][a] = flits[a].get(b, 0) + volume

        made = graph.strip_moves.where(graph.strip_moves.source >= 0)
        feeds = grouped(graph.fragment_task[made.source], made.target, graph.task_count)
        reads = grouped(graph.reads.task, graph.reads.strip, graph.task_count)
        own = np.bincount(group[alone.order], task_time[alone.order], count)
        lasts = (task_time * (busy / np.maximum(own, 1e-9))[group]).tolist()
        ready, start, end = [0.0] * graph.strip_count, [np.inf] * count, [0.0] * count
        for task, at in zip(alone.order.tolist(), group[alone.order].tolist(), strict=True):
            begin = max(end[at], 0.0, *(ready[strip] for strip in reads[task]))
            start[at], end[at] = min(start[at], begin), begin + lasts[task]
            for strip in feeds[task]:
                ready[strip] = max(ready[strip], end[at])
        return GroupGraph(busy, np.minimum(start, end), np.array(end), flits)


class Placer:
    def __init__(self, groups: GroupGraph, needs: Ints, capacity: tuple[int, int], costs: Costs):
        """`needs` and `capacity` count crossbars, and elements of local memory."""
        self._groups, self._needs, self._capacity = groups, np.minimum(needs, capacity), capacity
        # Cores beyond the last one in use cost no static energy.
        self._cores = min(costs.chip.cores, len(needs))
        network = costs.chip.network
        self._latencies = cache(lambda core: network.latencies_from(core)[: self._cores])

    def _optimistic_costs(self) -> Times:
        groups = self._groups
        typical = np.array([self._latencies(core).mean() for core in range(self._cores)])
        table = np.zeros((len(groups.busy), self._cores))
        best = np.zeros(len(groups.busy))
        for group in np.argsort(-groups.end, kind="stable").tolist():
            for other, flits in groups.flits[group].items():
                if (delay := groups.end[other] - groups.end[group]) > 0:
                    table[group] = np.maximum(table[group], best[other] + delay + flits * typical)
            best[group] = table[group].min()
        return table

    def _traffic(self, group: int, placed: Ints) -> Times:
        total = np.zeros(self._cores)
        for other, flits in self._groups.flits[group].items():
            if placed[other] >= 0:
                total += flits * self._latencies(int(placed[other]))
        return total

    def place(self, objective: str) -> Ints:
        """A core for each group. If crossbars or memory are too tight for PEFT, it packs them."""
        placed = self._for_latency() if objective == "latency" else self._for_throughput()
        if placed is None:
            return first_fit(self._needs, self._capacity)
        return np.unique(placed, return_inverse=True)[1]

    def _for_latency(self) -> Ints | None:
        groups, table = self._groups, self._optimistic_costs()
        by_rank = np.argsort(-(table.mean(axis=1) + groups.end - groups.start), kind="stable")
        # A group that fills most of a core goes first, lest small ones leave no core for it.
        large = (self._needs / self._capacity).max(axis=1) > 0.5
        for order in (by_rank, by_rank[np.argsort(~large[by_rank], kind="stable")]):
            if (placed := self._earliest_finish(order, table)) is not None:
                return placed
        return None

    def _earliest_finish(self, order: Ints, table: Times) -> Ints | None:
        groups, placed = self._groups, np.full(len(order), -1)
        room = np.tile(self._capacity, (self._cores, 1))
        edges = np.linspace(0, groups.end.max() * (1 + 1e-9) + 1e-9, 33)
        load = np.zeros((self._cores, len(edges) - 1))
        for group in order.tolist():
            start, end = groups.start[group], groups.end[group] + 1e-9
            overlap = np.diff(np.clip(edges, start, end))
            density = groups.busy[group] / (end - start)
            # Work that is already on a core delays the group, and the group delays that work.
            clash = load @ (overlap / edges[1]) * (density + 0.25) + 1e-3 * load.sum(axis=1)
            finish = (
                end
                + clash
                + 0.1 * (self._traffic(group, placed) + table[group] - table[group].min())
            )
            finish[(room < self._needs[group]).any(axis=1)] = np.inf
            if np.isinf(finish[core := int(finish.argmin())]):
                return None
            placed[group] = core
            room[core] -= self._needs[group]
            load[core] += overlap * density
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
            cost = 0.1 * self._traffic(group, placed) + period * ((load == 0) != spare)
            cost[(span > period * (1 + 1e-9)) | (room < self._needs[group]).any(axis=1)] = np.inf
            if np.isinf(cost[core := int(cost.argmin())]):
                return None
            placed[group], first[core] = core, min(first[core], start)
            room[core] -= self._needs[group]
            load[core] += groups.busy[group] + 1e-9
        return placed
