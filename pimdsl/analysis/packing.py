"""Packing placement groups into cores."""

from collections.abc import Sequence
from heapq import heapreplace

import numpy as np
from numpy.typing import NDArray

from pimdsl.ir.syntax import Ints

_LEAST_GAIN = 0.98
"""A trade for less is not worth parting neighbouring groups."""


def first_fit(needs: Ints, capacity: Sequence[int]) -> Ints:
    """First-fit decreasing: a core for each row of `needs`, which has a column for each resource.

    Needs of 3, 6, 4 and 5 on cores that hold 10 go to cores 1, 0, 0 and 1: the largest first, each
    to the first core with room. Equal rows are placed together, since most groups are replicas.
    A row that exceeds the capacity has that resource of a core to itself.
    """
    needs = np.minimum(needs, capacity)
    kinds, kind_of, counts = np.unique(needs, axis=0, return_inverse=True, return_counts=True)
    room = np.tile(capacity, (len(needs), 1))
    cores = np.empty(len(needs), np.int64)
    for kind in np.argsort(-(kinds / capacity).max(axis=1, initial=0), kind="stable").tolist():
        need, count = kinds[kind], counts[kind]
        # Each core in turn takes as many as it has room for, until all `count` are placed.
        fitting = np.where(need > 0, room // np.maximum(need, 1), count).min(axis=1)
        taken = np.diff(np.minimum(np.cumsum(fitting), count), prepend=0)
        room -= taken[:, None] * need
        cores[kind_of.ravel() == kind] = np.repeat(np.arange(len(room)), taken)
    return cores


def worst_fit(needs: Sequence[int], core_count: int) -> tuple[Ints, Ints]:
    """Each need in turn goes to the emptiest core. Gives the core of each, and each core's total.

    Needs of 1, 1 and 4 on two cores go to cores 0, 1 and 0. That is not the tightest packing, but
    it parts neighbouring layers, which work at the same time.
    """
    heap, cores = [(0, core) for core in range(core_count)], []
    for need in needs:
        total, core = heap[0]
        heapreplace(heap, (total + need, core))
        cores.append(core)
    totals = np.bincount(np.array(cores, np.int64), needs, core_count)
    return np.array(cores, np.int64), totals.astype(np.int64)


class Trades:
    """A placement that changes by swapping two groups, within the capacity of their cores.

    A move is a swap with an empty group, of which each core has one. Those are numbered last.
    """

    def __init__(self, cores: Ints, needs: Ints, capacity: Sequence[int], core_count: int):
        self._count, self.cores = len(cores), np.append(cores, np.arange(core_count))
        self._needs = np.pad(needs, ((0, core_count), (0, 0)))
        self._room = np.tile(capacity, (core_count, 1))
        np.subtract.at(self._room, self.cores, self._needs)

    @property
    def placement(self) -> Ints:
        return self.cores[: self._count]

    def open_to(self, core: int) -> tuple[Ints, Ints]:
        """The pairs of a group on this core and one elsewhere that have room to change places."""
        own = np.flatnonzero(self.placement == core)
        given = self._needs[own, None] - self._needs
        fits = ((given <= self._room[self.cores]) & (-given <= self._room[core])).all(axis=2)
        rows, others = (fits & (self.cores != core)).nonzero()
        return own[rows], others

    def swap(self, group: int, other: int) -> None:
        here, there = self.cores[group], self.cores[other]
        given = self._needs[group] - self._needs[other]
        self._room[here] += given
        self._room[there] -= given
        self.cores[group] = there
        if other < self._count:
            self.cores[other] = here


def evened_out(
    cores: Ints, work: NDArray[np.float64], needs: Ints, capacity: Sequence[int], core_count: int
) -> Ints:
    """Moves and swaps groups for as long as that lightens the busiest core.

    Where space is tight, a greedy placer's last groups find room only on cores that are busy
    already. Trading one of them for a lighter group of the same size mends that.
    """
    trades, work = Trades(cores, needs, capacity, core_count), np.pad(work, (0, core_count))
    while True:
        totals = np.bincount(trades.cores, work)
        own, others = trades.open_to(busiest := int(totals.argmax()))
        given = work[own] - work[others]
        peaks = np.maximum(totals[busiest] - given, totals[trades.cores[others]] + given)
        if peaks.min(initial=np.inf) >= _LEAST_GAIN * totals[busiest]:
            return trades.placement
        trades.swap(own[peaks.argmin()], others[peaks.argmin()])
