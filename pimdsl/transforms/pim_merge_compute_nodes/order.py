"""The reference order: the tasks that the results need, in an order that takes little memory.

Two 3x3 convolutions A and B, with a task for each row, run as A0 A1 B0 A2 B1 A3 B2 and so on.
Three of A's rows are then enough at any time, where layer after layer would keep all of them.
"""

from heapq import heapify, heappop, heappush

import numpy as np

from pimdsl.analysis.task_graph import TaskGraph, is_relay
from pimdsl.ir.boxes import ranks_within
from pimdsl.ir.syntax import Ints


def grouped(keys: Ints, values: Ints, count: int) -> list[list[int]]:
    """For each key below `count`, its distinct values in ascending order."""
    width = int(values.max(initial=0)) + 1
    pairs = np.sort(keys * width + values)
    pairs = pairs[np.diff(pairs, prepend=pairs[:1] - 1) > 0]  # `np.unique` hashes, which is slower
    bounds = np.searchsorted(pairs // width, np.arange(count + 1)).tolist()
    flat = (pairs % width).tolist()
    return [flat[start:end] for start, end in zip(bounds, bounds[1:], strict=False)]


def strips_fed(graph: TaskGraph) -> list[list[int]]:
    """For each task, the strips that have a part of one of its fragments."""
    moves = graph.strip_moves.where(graph.strip_moves.source >= 0)
    return grouped(graph.fragment_task[moves.source], moves.target, graph.task_count)


def _needed(graph: TaskGraph) -> Ints:
    """Whether a result depends on each task, found by walking back from the results."""
    reads = graph.reads.where(np.argsort(graph.reads.task, kind="stable"))
    first_read = np.searchsorted(reads.task, np.arange(graph.task_count + 1))
    needed, used = np.zeros(graph.task_count, bool), np.zeros(graph.strip_count, bool)
    sources = graph.result_moves.source
    while len(sources):
        tasks = np.unique(graph.fragment_task[sources[sources >= 0]])
        tasks = tasks[~needed[tasks]]
        needed[tasks] = True
        counts = first_read[tasks + 1] - first_read[tasks]
        strips = np.unique(reads.strip[np.repeat(first_read[tasks], counts) + ranks_within(counts)])
        strips = strips[~used[strips]]
        used[strips] = True
        sources = graph.strip_moves.source[graph.moves_into(strips)[1]]
    return needed


def needed_groups(graph: TaskGraph, order: Ints) -> Ints:
    """The group of each task. Only groups with a task in the order get a number."""
    task_group = np.zeros(graph.task_count, np.int64)
    task_group[order] = np.unique(graph.task_group[order], return_inverse=True)[1]
    return task_group


def reference_order(
    graph: TaskGraph, lanes_in_turn: bool = False, task_phase: Ints | None = None
) -> Ints:
    """A topological sort. Of the ready tasks, the one that is least far into its layer goes next.

    On a tie it is that of the later layer, so each row goes as far down the network as it can.
    With `lanes_in_turn`, no tile gets rows ahead of its neighbours, whose edges it must wait for.
    Where tasks have phases, those run in turn.
    """
    phase = np.zeros(graph.task_count, np.int64) if task_phase is None else task_phase
    lane_counts = np.array([compute.frame.count for compute in graph.computes])
    progress = graph.task_lane / lane_counts[graph.task_compute]
    # A relay's lanes are not rows: each holds up all the rows of the groups that it serves.
    progress[np.repeat([is_relay(each.op) for each in graph.computes], lane_counts)] = 0
    by_urgency = np.lexsort((-graph.task_compute, progress, phase))
    urgency, task_at = np.argsort(by_urgency).tolist(), by_urgency.tolist()

    # A strip waits for the tasks that feed it, and a task for the strips that any task feeds.
    needed, feeds = _needed(graph), strips_fed(graph)
    missing = np.bincount([s for strips in feeds for s in strips], minlength=graph.strip_count)
    reads = graph.reads.where(needed[graph.reads.task] & (missing[graph.reads.strip] > 0))
    readers = grouped(reads.strip, reads.task, graph.strip_count)
    waits = np.bincount([task for tasks in readers for task in tasks], minlength=graph.task_count)
    next_lane: dict[int, list[int]] = {}
    if lanes_in_turn:
        tasks = np.flatnonzero(needed)
        tasks = tasks[np.argsort(phase[tasks], kind="stable")]
        is_alike = (np.diff(graph.task_compute[tasks]) == 0) & (np.diff(phase[tasks]) == 0)
        follows = np.flatnonzero(is_alike)
        next_lane = {int(tasks[i]): [int(tasks[i + 1])] for i in follows}
        waits[tasks[follows + 1]] += 1

    ready = [urgency[task] for task in np.flatnonzero(needed & (waits == 0)).tolist()]
    heapify(ready)
    order, strip_waits, task_waits = [], missing.tolist(), waits.tolist()
    while ready:
        order.append(task_at[heappop(ready)])
        waiting = next_lane.get(order[-1], [])
        for strip in feeds[order[-1]]:
            strip_waits[strip] -= 1
            if not strip_waits[strip]:
                waiting += readers[strip]
        for task in waiting:
            task_waits[task] -= 1
            if not task_waits[task]:
                heappush(ready, urgency[task])
    return np.array(order, np.int64)
