"""Cutting the actors into consecutive phases, each of which has the whole chip in its turn.

Say that three layers take 2, 2 and 6 of a chip's 8 crossbars, and that the first does most of the
work. The phases [1] and [2, 3] leave the first room for four replicas, and [1, 2] and [3] for only
three. Fewer phases fill and drain fewer pipelines, and leave fewer tensors waiting.

Dynamic programming finds the quickest cuts. It prices every range of actors, which is far too many
for the search in `allocation.py`, so it uses a rougher one: for each of a series of limits on busy
time, each actor takes its smallest mapping within that limit, and the best limit that fits counts.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from pimdsl.analysis.loops import loops_around
from pimdsl.ir.elements import bytes_of
from pimdsl.ir.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.spatial_plan_resources.demand import Demand
from pimdsl.transforms.spatial_plan_resources.network import Actor
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, Table

_LIMITS = 40
"""Times span about four powers of ten, so neighbouring limits differ by about a quarter."""
_SPACE_MARGIN = 1.05
"""As in the first try of `allocate`."""


class Cuts(NamedTuple):
    phases: list[range]
    """The actors of each."""
    picks: Ints
    latency_ns: float


def quickest_cuts(table: CandidateTable) -> Cuts:
    count, estimates = len(table.actors), _Estimates(table)
    waiting_ns = _waiting_ns(table)
    # For the first n actors: their least time, and the start and the limit of their last phase.
    least_ns = np.append(0, np.full(count, np.inf))
    starts, limits = np.zeros((2, count + 1), np.int64)
    may_cut = np.ones(count + 1, bool)
    for body in loop_bodies(table.actors):
        may_cut[body[1:]] = False
    waiting_ns[~may_cut] = np.inf
    places, reach = np.flatnonzero(may_cut).tolist(), 0
    for start in places[:-1]:
        reach = _reach(table, start, places, reach)
        times_ns = estimates.of_ranges(start, reach)
        ends = np.arange(start, reach) + 1
        total_ns = least_ns[start] + times_ns.min(axis=1) + waiting_ns[ends]
        better = total_ns < least_ns[ends]
        least_ns[ends[better]], starts[ends[better]] = total_ns[better], start
        limits[ends[better]] = times_ns.argmin(axis=1)[better]

    phases, picks, end = list[range](), np.zeros(count, np.int64), count
    while end:
        phases.insert(0, own := range(starts[end], end))
        picks[own], end = estimates.picks[own, limits[end]], own.start
    return Cuts(phases, picks, least_ns[-1])


def loop_bodies(actors: Sequence[Actor]) -> list[range]:
    """The actors of each outermost loop. They run again in every step, so no cut parts them."""
    members: dict[Operation, list[int]] = {}
    for position, actor in enumerate(actors):
        for loop in loops_around(actor.op.parent)[:1] if actor.op else ():
            members.setdefault(loop, []).append(position)
    return [range(own[0], own[-1] + 1) for own in members.values()]


def _reach(table: CandidateTable, start: int, places: list[int], at_least: int) -> int:
    """The end of the longest phase from `start` on. What exceeds the chip is a phase by itself."""
    end, *further = places[bisect_left(places, max(at_least, start + 1)) :]
    return max([end, *takewhile(lambda each: table.fits(range(start, each)), further)])


class _Estimates:
    """Tables with a row for each actor, and a column for each limit. The last has the smallest."""

    def __init__(self, table: CandidateTable):
        self._table, demand = table, Demand(table, _SPACE_MARGIN)
        busy_ns, chip_ns = demand.busy_ns, demand.work_ns / table.cores

        def smallest_within(limit_ns: float) -> Ints:
            share = demand.space_share + (chip_ns + table.serial_ns) / limit_ns
            allowed = busy_ns <= np.maximum(limit_ns, busy_ns.min(axis=1, keepdims=True))
            return np.where(allowed, share, np.inf).argmin(axis=1)

        limits_ns = np.geomspace(busy_ns[busy_ns > 0].min(), busy_ns.max(), _LIMITS)
        self.picks = np.column_stack([*map(smallest_within, limits_ns), table.fewest_crossbars])
        self._busy_ns, self._step_ns, self._chip_ns, self._serial_ns, self._space = (
            np.take_along_axis(each, self.picks, axis=1)
            for each in (busy_ns, demand.step_ns, chip_ns, table.serial_ns, demand.space_share)
        )

    def of_ranges(self, start: int, end: int) -> Table:
        """The ns of a phase from `start` up to each actor before `end`, under each limit."""

        def total(column: Table) -> Table:
            return column[start:end].cumsum(axis=0)

        # The first row passes through all actors, and the others follow at the slowest one's pace.
        others_ns = np.maximum.accumulate((self._busy_ns - self._step_ns)[start:end])
        pipeline_ns = total(self._step_ns) + others_ns
        times_ns = total(self._serial_ns) + np.maximum(pipeline_ns, total(self._chip_ns))
        is_too_large = total(self._space) > 1
        # The smallest are known to pack. What exceeds the chip takes it several times in any case.
        is_too_large[:, -1] = False
        if not self._table.fits(range(start, end)):
            return times_ns
        return np.where(is_too_large, np.inf, times_ns)


def _waiting_ns(table: CandidateTable) -> Table:
    """For a cut before each actor: the time to spill and reload the tensors that cross it."""
    size: dict[Actor, int] = {}
    last_use: dict[Actor, int] = {}
    for position, actor in enumerate(table.actors):
        last_use |= dict.fromkeys(actor.sources, position)
        if actor.op is None:
            size[actor] = max((size[each] for each in actor.sources), default=0)
        else:
            last = actor.followers[-1][0] if actor.followers else actor.op
            size[actor] = bytes_of(last.result, table.chip)
    crossing = np.zeros(len(table.actors) + 1)
    for position, actor in enumerate(table.actors):
        crossing[position + 1 : last_use.get(actor, position) + 1] += size[actor]
    costs = Costs(table.chip).at(bits=8)  # so that sizes count bytes
    return costs.global_write(crossing) + costs.global_read(crossing)
