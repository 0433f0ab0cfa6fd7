"""Playing a program through several times, and keeping the best schedule.

For throughput the tries learn from each other. Say that a core is busy for 60 us, but its first
input arrives at 0 and its last at 90, so that it ends at 100. It cannot begin the next sample until
then, and the period is 100. In the next try it is released only at 34. Its first inputs wait in
their producers' slots, and it catches up without a pause: it still ends at 100, but spans only 66.
"""

from collections.abc import Iterator
from itertools import cycle, islice
from operator import attrgetter

import numpy as np

from pimdsl.ir.syntax import Ints
from pimdsl.transforms.pim_merge_compute_nodes.list_scheduler import ListScheduler, Schedule
from pimdsl.transforms.pim_merge_compute_nodes.steps import Steps

_IDLE_LIMITS = (1.0, 0.3, 0.6, 0.15)
"""Shares of a task. None is always best, so several are tried. The values are tuned."""
_LATE_IDLE_LIMITS = (1.0, 1.0, 0.3, 0.3, 0.6, 0.3)
"""For each try with late starts. A core that starts late has other work to do than to wait."""
_STEP_BUDGET = 30_000
"""The tries end at so many steps in all, so that large networks compile quickly, with one try."""
_LATE_BUDGET, _LEAST_LATE_STARTS, _MOST_LATE_STARTS = 120_000, 3, 5
"""The same for late starts, which gain far more: even large networks get a few."""
_TARGET_SPAN = 1.05
"""Times the busiest core's time. Some waiting for partners always remains. Tuned."""


def best_schedule(steps: Steps, slot_limits: Ints, objective: str) -> Schedule:
    if objective == "throughput":
        count = 1 + min(
            max(_LATE_BUDGET // len(steps.reads), _LEAST_LATE_STARTS), _MOST_LATE_STARTS
        )
        schedules = _ever_later(steps, slot_limits, _TARGET_SPAN * steps.busy_ns().max())
        return min(islice(schedules, count), key=attrgetter("longest_span"))
    at_once = np.zeros(steps.buffers.core_count)
    limits = _IDLE_LIMITS[: max(_STEP_BUDGET // len(steps.reads), 1)]
    schedules = (ListScheduler(steps, slot_limits, each, at_once).run() for each in limits)
    return min(schedules, key=attrgetter("latency"))


def _ever_later(steps: Steps, slot_limits: Ints, span_ns: float) -> Iterator[Schedule]:
    """Each try releases a core `span_ns` before it ended in the last one."""
    releases = np.zeros(steps.buffers.core_count)
    for idle_limit in cycle(_LATE_IDLE_LIMITS):
        yield (schedule := ListScheduler(steps, slot_limits, idle_limit, releases).run())
        releases = np.maximum(schedule.ends - span_ns, 0)
