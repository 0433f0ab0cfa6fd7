"""The placement groups, as they would run if each had a core to itself."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pimdsl.ir.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers
from pimdsl.transforms.pim_merge_compute_nodes.order import grouped

Times = NDArray[np.float64]

_INSTANTS = 17


@dataclass
class GroupGraph:
    """Times are in ns, with an element or a row for each group."""

    busy: Times
    start: Times
    end: Times
    flits: list[dict[int, float]]
    """The flits that it exchanges with each other group."""
    kind: Ints
    """The same number for groups that begin with the same compute."""
    rest: Times
    """The least time from its start to the end of the whole network."""
    demand: Times
    """For some windows of time, the share of each that it needs, or the whole run gets longer."""
    task_rest: Times
    """Like `rest`, for each task."""

    @staticmethod
    def of(alone: Buffers, task_time: Times, costs: Costs) -> "GroupGraph":
        """From the buffers of a placement that gives each group a core."""
        order, count = alone.order, int(alone.task_core.max()) + 1
        group = alone.task_core[order]
        work = np.bincount(group, task_time[order], count)
        busy = work + _transfer_times(alone, count, costs)
        lasts = task_time * (busy / np.maximum(work, 1e-9))[alone.task_core]
        begins, task_rest = _longest_paths(alone, lasts)
        start, end, rest = np.full(count, np.inf), np.zeros(count), np.zeros(count)
        np.minimum.at(start, group, begins[order])
        np.maximum.at(end, group, (begins + lasts)[order])
        np.maximum.at(rest, group, task_rest[order])

        instants = np.linspace(0, max(end.max(), 1), _INSTANTS)

        def done_by(starts: Times) -> Times:
            """Each group's work before each instant, if its tasks start then."""
            spent = np.clip(instants[:, None] - starts[order], 0, lasts[order])
            return np.array([np.bincount(group, row, count) for row in spent], float).T

        soonest, latest = done_by(begins), done_by(end.max() - task_rest)
        first, last = np.triu_indices(_INSTANTS, 1)
        demand = np.maximum(latest[:, last] - soonest[:, first], 0) / (
            instants[last] - instants[first]
        )
        kind = alone.graph.task_compute[order[np.unique(group, return_index=True)[1]]]
        flits = _flits(alone, count, costs)
        return GroupGraph(busy, start, end, flits, kind, rest, demand, task_rest)


def _transfer_times(alone: Buffers, count: int, costs: Costs) -> Times:
    moves, total = alone.moves, np.zeros(count)
    latency = costs.chip.network.mean_latency
    for ends, time in ((moves.target, costs.receive), (moves.source, costs.send)):
        side, times = alone.core_of(ends), moves.chunks * moves.runs * time(moves.length, latency)
        total += np.bincount(side[side >= 0], times[side >= 0], count)
    return total


def _flits(alone: Buffers, count: int, costs: Costs) -> list[dict[int, float]]:
    moves = alone.moves
    sender, receiver = alone.core_of(moves.source), alone.core_of(moves.target)
    remote = (sender >= 0) & (receiver >= 0) & (sender != receiver)
    pairs, which = np.unique((sender * count + receiver)[remote], return_inverse=True)
    # Two more flits open each chunk.
    each = moves.chunks * moves.runs * (2 + costs.flits(moves.length))
    flits: list[dict[int, float]] = [{} for _ in range(count)]
    for pair, volume in zip(pairs.tolist(), np.bincount(which, each[remote]).tolist(), strict=True):
        a, b = divmod(pair, count)
        flits[a][b] = flits[b][a] = flits[a].get(b, 0) + volume
    return flits


def _longest_paths(alone: Buffers, lasts: Times) -> tuple[Times, Times]:
    """For each task: the longest path before it, and the longest that begins with it."""
    graph, order = alone.graph, alone.order.tolist()
    made = graph.strip_moves.where(graph.strip_moves.source >= 0)
    feeds = grouped(graph.fragment_task[made.source], made.target, graph.task_count)
    reads = grouped(graph.reads.task, graph.reads.strip, graph.task_count)
    group, times = alone.task_core.tolist(), lasts.tolist()

    def sweep(tasks: list[int], before: list[list[int]], after: list[list[int]]) -> Times:
        strips, groups, paths = (
            [0.0] * graph.strip_count,
            [0.0] * (max(group) + 1),
            [0.0] * len(times),
        )
        for task in tasks:
            paths[task] = max([groups[group[task]], *(strips[strip] for strip in before[task])])
            groups[group[task]] = end = paths[task] + times[task]
            for strip in after[task]:
                strips[strip] = max(strips[strip], end)
        return np.array(paths)

    return sweep(order, reads, feeds), sweep(order[::-1], feeds, reads) + lasts
