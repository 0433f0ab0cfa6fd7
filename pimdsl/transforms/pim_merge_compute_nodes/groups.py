"""The ideal schedule: how the placement groups would run if each had a core to itself.

Say that group A makes four rows in 100 ns each, and group B needs 50 ns for each of those rows.
A is then busy for 400 ns, from 0 to 400. B is busy for 200 ns, but from 100 to 450, since it starts
on the first row while A makes the second. Placers decide from this which groups can share a core.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pimdsl.analysis.task_graph import is_relay
from pimdsl.ir.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.buffers import HOST, Buffers
from pimdsl.transforms.pim_merge_compute_nodes.order import grouped, strips_fed

Times = NDArray[np.float64]

_INTERVALS = 16
"""The run is cut into so many equal intervals; any range of them is a window. A tuned value."""
_HANDSHAKE_FLITS = 2
"""A message opens with a flit each way; see `Costs.send`."""


@dataclass
class GroupGraph:
    """Times are in ns, with an element or a row for each group."""

    busy: Times
    """The time of its tasks and its transfers."""
    start: Times
    end: Times
    flits: list[dict[int, float]]
    """The flits that it exchanges with each other group."""
    first_compute: Ints
    """The compute of its first task."""
    bottom_level: Times
    """The longest path from its start to the end of the network."""
    window_load: Times
    """For each window of time, the share of it that the group must work, or the run gets longer."""
    task_bottom_level: Times
    """The same as `bottom_level`, for each task."""
    phase: Ints | None = None
    """That of its first task, where crossbars are rewritten."""

    @staticmethod
    def of(
        alone: Buffers, task_time: Times, costs: Costs, task_phase: Ints | None = None
    ) -> "GroupGraph":
        """From the buffers of the placement that puts group n on core n."""
        costs = costs.at(bits=8)  # so that sizes count bytes
        tasks, count = alone.order, alone.core_count
        group = alone.task_core[tasks]

        # A group's transfers are spread over its tasks, which all get longer by the same factor.
        computing = np.bincount(group, task_time[tasks], count)
        busy = computing + _transfer_times(alone, costs)
        duration = task_time * (busy / np.maximum(computing, 1e-9))[alone.task_core]

        top_level, bottom_level = _levels(alone, duration, task_phase)
        earliest, lasts = top_level[tasks], duration[tasks]
        latest = (earliest + lasts).max() - bottom_level[tasks]
        # A group runs its tasks in order, so the first and the last of them bound it.
        # A relay's task runs at once, and says nothing of when its group is busy.
        relays = np.array([is_relay(each.op) for each in alone.graph.computes])
        relays_last = np.argsort(relays[alone.graph.task_compute[tasks]], kind="stable")
        first = tasks[relays_last][np.unique(group[relays_last], return_index=True)[1]]
        last = tasks[::-1][np.unique(group[::-1], return_index=True)[1]]
        return GroupGraph(
            busy=busy,
            start=top_level[first],
            end=top_level[last] + duration[last],
            flits=_flits(alone, costs),
            first_compute=alone.graph.task_compute[first],
            bottom_level=bottom_level[first],
            window_load=_window_loads(group, earliest, latest, lasts),
            task_bottom_level=bottom_level,
            phase=None if task_phase is None else task_phase[first],
        )


def _transfer_times(alone: Buffers, costs: Costs) -> Times:
    """The ns that each group spends on its moves, as if all were messages over an average link."""
    moves, total = alone.moves, np.zeros(alone.core_count)
    latency = costs.chip.network.mean_latency
    for group, cost in ((alone.receiver, costs.receive), (alone.sender, costs.send)):
        times = moves.chunks * moves.runs * cost(alone.chunk_bytes, latency)
        total += np.bincount(group[group != HOST], times[group != HOST], len(total))
    return total


def _flits(alone: Buffers, costs: Costs) -> list[dict[int, float]]:
    moves, count, remote = alone.moves, alone.core_count, alone.is_remote
    move_flits = moves.chunks * moves.runs * (_HANDSHAKE_FLITS + costs.flits(alone.chunk_bytes))
    pairs, pair = np.unique((alone.sender * count + alone.receiver)[remote], return_inverse=True)
    totals = np.bincount(pair, move_flits[remote])
    flits: list[dict[int, float]] = [{} for _ in range(count)]
    for key, total in zip(pairs.tolist(), totals.tolist(), strict=True):
        a, b = divmod(key, count)
        flits[a][b] = flits[b][a] = flits[a].get(b, 0) + total
    return flits


def _levels(alone: Buffers, duration: Times, task_phase: Ints | None) -> tuple[Times, Times]:
    """For each task, the longest path before it (top level) and from its start on (bottom level).

    A path goes from a task to the readers of the strips that it feeds, or to its group's next task,
    or to any task of the next phase.
    """
    graph, order = alone.graph, alone.order.tolist()
    feeds, reads = strips_fed(graph), grouped(graph.reads.task, graph.reads.strip, graph.task_count)
    group, lasts = alone.task_core.tolist(), duration.tolist()
    phase = [0] * graph.task_count if task_phase is None else task_phase.tolist()

    def longest_paths(tasks: list[int], before: list[list[int]], after: list[list[int]]) -> Times:
        strip_done, group_free = [0.0] * graph.strip_count, [0.0] * alone.core_count
        starts = [0.0] * graph.task_count
        current = phase[tasks[0]]
        for task in tasks:
            if phase[task] != current:
                current, group_free = phase[task], [max(group_free)] * alone.core_count
            start = group_free[group[task]]
            for strip in before[task]:  # `max` would take three times as long
                if strip_done[strip] > start:
                    start = strip_done[strip]
            starts[task] = start
            group_free[group[task]] = end = start + lasts[task]
            for strip in after[task]:
                if end > strip_done[strip]:
                    strip_done[strip] = end
        return np.array(starts)

    return longest_paths(order, reads, feeds), longest_paths(order[::-1], feeds, reads) + duration


def _window_loads(group: Ints, earliest: Times, latest: Times, duration: Times) -> Times:
    """From each task's group, earliest and latest start, and duration: `GroupGraph.window_load`.

    If a group must have done 300 ns of work when a window closes, and can have done only 100 when
    it opens, then 200 ns fall inside the window under any schedule of the ideal length.
    """
    instants = np.linspace(0, max((earliest + duration).max(), 1), _INTERVALS + 1)

    def work_done(starts: Times) -> Times:
        """A row for each group, and a column for each instant."""
        by_task = np.clip(instants[:, None] - starts, 0, duration)
        return np.array([np.bincount(group, row) for row in by_task], float).T

    opens, closes = np.triu_indices(len(instants), 1)
    inside = work_done(latest)[:, closes] - work_done(earliest)[:, opens]
    return np.maximum(inside, 0) / (instants[closes] - instants[opens])
