"""When each instruction of a core ran, and which of them each moment counts for."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.simulator.work import Ints, Unit, Work

_CLAIMS = (*(unit for unit in Unit if unit != Unit.SCALAR), Unit.SCALAR)
"""Of the units that work at one moment, it counts for the first of these."""


class Stretches(NamedTuple):
    """A core's time from 0 to its end, without gaps. Some stretches may be empty."""

    ends: Ints
    rows: Ints
    is_waiting: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Trace:
    """One pass of one core. Each array has an entry for each row of the work; times are in ps.

    An instruction starts with the scalar ones before it. It first waits, and then works.
    """

    work: Work
    starts: Ints
    ends: Ints
    waits: Ints
    causes: Ints
    """The row that each had to wait for before it could issue, or -1 for the first."""

    @property
    def end(self) -> int:
        return int(self.ends.max(initial=0))

    @cached_property
    def stretches(self) -> Stretches:
        """Each moment counts for one instruction, and as waiting only if none is working."""
        rows, working_from = np.arange(len(self.ends)), self.starts + self.waits
        if np.array_equal(self.starts[1:], self.ends[:-1]):
            ends = np.stack([working_from, self.ends], axis=1).ravel()
            return Stretches(ends, rows.repeat(2), np.tile([True, False], len(rows)))
        moments = np.unique(np.concatenate([self.starts, working_from, self.ends]))
        owners = np.full(len(moments) - 1, -1)
        for unit in _CLAIMS:
            own = rows[self.work.units == unit]
            _claim(owners, moments[:-1], own, working_from[own], self.ends[own])
        is_waiting = owners < 0
        _claim(owners, moments[:-1], rows, self.starts, self.ends)
        return Stretches(moments[1:], owners, is_waiting)

    def time_by_row(self) -> tuple[Ints, Ints]:
        """The working time and the waiting time that count for each row."""
        ends, rows, is_waiting = self.stretches
        times = np.zeros(2 * len(self.ends), np.int64)
        np.add.at(times, 2 * rows + is_waiting, np.diff(ends, prepend=0))
        return times[::2], times[1::2]


def _claim(owners: Ints, moments: Ints, rows: Ints, starts: Ints, ends: Ints) -> None:
    """Gives each moment without an owner to one of the rows whose time covers it."""
    if not len(rows):
        return
    order = np.argsort(starts, kind="stable")
    rows, starts, ends = rows[order], starts[order], ends[order]
    # Of those that have started by a moment, the one that ends last covers it if any does.
    is_latest = ends == np.maximum.accumulate(ends)
    rows, starts, ends = rows[is_latest], starts[is_latest], ends[is_latest]
    found = np.searchsorted(starts, moments, side="right") - 1
    claimed = (owners < 0) & (found >= 0) & (ends[found] > moments)
    owners[claimed] = rows[found[claimed]]
