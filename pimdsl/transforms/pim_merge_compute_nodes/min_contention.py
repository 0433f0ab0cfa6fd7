"""The placer `min-contention`: groups share a core where they need it at different times.

Take three layers in a chain and two cores. The first layer is nearly done when the third begins, so
those two share a core at little cost, while the second overlaps both and gets the other core.

It is a greedy heuristic. For latency, the most urgent group goes first, to the core where the
estimated delay is least. For throughput, a bisection finds the shortest period within which the
groups can be packed. The weights in the delay were tuned on the benchmark networks.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pimdsl.analysis.packing import evened_out
from pimdsl.ir.syntax import Ints
from pimdsl.transforms.pim_merge_compute_nodes.groups import Times
from pimdsl.transforms.pim_merge_compute_nodes.placement import (
    UNPLACED,
    PlacementProblem,
    Room,
    first_that_fits,
    pinned_placements,
)
from pimdsl.transforms.pim_merge_compute_nodes.staggering import staggered

_CRITICAL_TRAFFIC = 0.1
"""Most transfers are off the critical path, so only this share of their time counts. Tuned."""
_NEW_CLASS = 0.05
"""The delay, as a share of the latency, that is accepted to avoid one more class of cores, whose
IR every later pass would have to work through. Tuned."""
_PEAK_LOAD = 0.01
"""A small weight on a core's peak load, which decides between cores without contention. Tuned."""
_BISECTIONS = 12
"""They narrow a range of 1 to 1,000 down to 0.2%."""


def min_contention(problem: PlacementProblem) -> Ints:
    return first_that_fits(problem, attempts(problem))


def attempts(problem: PlacementProblem) -> Iterator[Ints | None]:
    """Placements, from the one that cares most for time to those that care only for space."""
    # Phases take turns on all cores, so with them the period is about the latency.
    if problem.objective == "throughput" and not problem.turns:
        yield _shortest_period(problem)
    if problem.packed.max() >= problem.core_count:
        return
    remaining, sizes = _remaining_times(problem), problem.sizes
    by_urgency = np.argsort(-remaining.mean(axis=1), kind="stable")
    over_half_first = by_urgency[np.argsort(sizes[by_urgency] <= 0.5, kind="stable")]
    by_size = by_urgency[np.argsort(-sizes[by_urgency], kind="stable")]
    first = by_size if problem.space_first else by_urgency
    yield _least_delay(problem, first, remaining, np.full(len(sizes), UNPLACED))
    # Where space is tight, an order that finds room can still leave one core most of the work.
    unpinned = [(order, np.full(len(sizes), UNPLACED)) for order in (over_half_first, by_size)]
    starts = [*unpinned, *((by_size, pinned) for pinned in pinned_placements(problem))]
    found = [_least_delay(problem, order, remaining, cores) for order, cores in starts]
    found, busy = [cores for cores in found if cores is not None], problem.groups.busy
    if not problem.turns:
        limits = problem.needs, problem.capacity, problem.core_count
        found += [evened_out(cores, busy, *limits) for cores in (*found, problem.packed)]
        if problem.objective != "throughput":
            yield staggered(problem, found)
    yield from sorted(found, key=lambda cores: np.bincount(cores, busy).max())
    yield problem.packed
    yield np.arange(len(sizes))


def _traffic(problem: PlacementProblem, group: int, cores: Ints) -> Times:
    """For each core, the ns of delay from the group's messages to and from those already placed."""
    total = np.zeros(problem.core_count)
    for other, flits in problem.groups.flits[group].items():
        if cores[other] != UNPLACED:
            total += flits * problem.latencies_from(int(cores[other]))
    return _CRITICAL_TRAFFIC * total


def _remaining_times(problem: PlacementProblem) -> Times:
    """For each group and core, the ns from the group's start to the end of the network.

    That is its bottom level, plus the delay of what it sends on, to a core at a typical distance.
    """
    levels = problem.groups.bottom_level
    typical_latency = [problem.latencies_from(core).mean() for core in range(problem.core_count)]
    onward_flits = [
        sum(flits for other, flits in partners.items() if levels[other] < levels[group])
        for group, partners in enumerate(problem.groups.flits)
    ]
    return levels[:, None] + _CRITICAL_TRAFFIC * np.outer(onward_flits, typical_latency)


def _contention(group_load: Times, core_loads: NDArray[np.float32]) -> Times:
    """For each core, the delay from sharing it with a group, as a share of the latency.

    A window with load x costs x^4, so that a delay shows well before the window is full; the power
    is tuned. Sharing costs what the two loads cost together, beyond what they cost apart: 0 if
    either is idle, 0.02 for 0.2 and 0.2, and 0.9 for 0.5 and 0.5. The worst window counts.
    """
    windows = np.flatnonzero(group_load)
    own, others = group_load[windows].astype(np.float32), core_loads[:, windows]
    # Squaring twice is much quicker than a power, on these large arrays.
    together, others_apart = ((others + own) ** 2) ** 2, (others**2) ** 2
    worst = (together - others_apart - own**4).max(axis=1, initial=0)
    return worst + _PEAK_LOAD * core_loads.max(axis=1)


class _CoreClasses:
    """Predicts the classes of cores: those that were given the same computes in the same order."""

    _EMPTY = 0

    def __init__(self, cores: int):
        self._of_core, self._count = np.full(cores, self._EMPTY), 0
        self._successor: defaultdict[int, dict[int, int]] = defaultdict(dict)
        """For a compute and a class: the class that a core of it joins by taking that compute."""

    def would_be_new(self, compute: int) -> NDArray[np.bool_]:
        return ~np.isin(self._of_core, [self._EMPTY, *self._successor[compute]])

    def add(self, core: int, compute: int) -> None:
        successor, before = self._successor[compute], int(self._of_core[core])
        if before not in successor:
            self._count += 1
            successor[before] = successor[self._count] = self._count
        self._of_core[core] = successor[before]


def _least_delay(
    problem: PlacementProblem, order: Ints, remaining: Times, cores: Ints
) -> Ints | None:
    """Completes `cores`, group by group. Gives None if some group finds no room."""
    groups, room, classes = problem.groups, Room(problem, cores), _CoreClasses(problem.core_count)
    loads = np.zeros((problem.core_count, groups.window_load.shape[1]), np.float32)
    ideal_latency = groups.end.max()
    phase_ns = defaultdict[int, Times](lambda: np.zeros(problem.core_count))
    for group in order.tolist():
        compute = int(groups.first_compute[group])
        if cores[group] == UNPLACED:
            share = _contention(groups.window_load[group], loads)
            share += _NEW_CLASS * classes.would_be_new(compute)
            cost_ns = ideal_latency * share + _traffic(problem, group, cores) + remaining[group]
            if groups.phase is not None:
                # A phase may be far shorter than a window, and its groups all run at once.
                cost_ns += phase_ns[int(groups.phase[group])]
            cost_ns[room.lacking(group)] = np.inf
            if np.isinf(cost_ns.min()):
                return None
            cores[group] = cost_ns.argmin()
        core = int(cores[group])
        room.take(group, core)
        loads[core] += groups.window_load[group]
        classes.add(core, compute)
        if groups.phase is not None:
            phase_ns[int(groups.phase[group])][core] += groups.busy[group]
    return cores


def _shortest_period(problem: PlacementProblem) -> Ints | None:
    """The search goes on below the busiest group, so that shared cores get time to spare for
    waiting. One core with all groups meets `high`."""
    groups = problem.groups
    low, high = max(groups.busy.min(), 1), groups.busy.sum() + groups.end.max()
    if (best := _within_period(problem, low)) is not None:
        return best
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low * high)
        if (cores := _within_period(problem, middle)) is None:
            low = middle
        else:
            high, best = middle, cores
    return best


def _within_period(problem: PlacementProblem, period: float) -> Ints | None:
    """Places groups in the order of their ends, so that no shared core spans over `period` ns.

    A core cannot begin the next sample before it ends this one, so its idle time counts too.
    """
    cores = np.full(len(problem.needs), UNPLACED)
    groups, room = problem.groups, Room(problem, cores)
    first_end, busy = np.full(problem.core_count, np.inf), np.zeros(problem.core_count)
    for placed, group in enumerate(np.argsort(groups.end, kind="stable").tolist()):
        span = np.maximum(groups.end[group] - first_end, 0) + busy + groups.busy[group]
        # Empty cores are preferred once there is one for each group left, and spared until then.
        is_empty = np.isinf(first_end)
        wants_empty = is_empty.sum() >= len(cores) - placed
        cost_ns = _traffic(problem, group, cores) + groups.busy.max() * (is_empty != wants_empty)
        cost_ns[((span > period) & ~is_empty) | room.lacking(group)] = np.inf
        if np.isinf(cost_ns.min()):
            return None
        cores[group] = core = int(cost_ns.argmin())
        room.take(group, core)
        first_end[core] = min(first_end[core], groups.end[group])
        busy[core] += groups.busy[group]
    return cores
