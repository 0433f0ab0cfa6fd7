"""The problem that a placer solves, and what the built-in placers do when space is tight."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.analysis.packing import first_fit
from pimdsl.ir.syntax import Ints
from pimdsl.target.chip import MAX_CORES
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.groups import GroupGraph, Times

UNPLACED = -1

_PINNED_ABOVE = (0.3, 0.15, 0.07, 0.03)
"""Shares of a core. Each is about half the last, so that a few tries get to nearly all groups."""


class NoRoomError(Exception):
    """A built-in placer has found no way to fit the groups on the chip."""


class Turns(NamedTuple):
    """The crossbars that groups hold only in some phases. Those in `needs` they hold in all."""

    crossbars: Ints
    phases: list[list[int]]
    """For each group."""
    phase_count: int
    cores: Ints
    """For each group with crossbars, a core such that all find room."""


@dataclass(frozen=True)
class PlacementProblem:
    """What a placer is given. It returns a core for each group."""

    groups: GroupGraph
    needs: Ints
    """A row for each group: its crossbars, and its bytes of local memory."""
    capacity: tuple[int, int]
    """How many of those a core has."""
    costs: Costs
    objective: str
    memory_suffices: Callable[[Ints], bool] = lambda _: True
    """The exact test of a placement. Groups on one core can take more than the sum of their
    `needs`, since a fragment that is read in place stays until its last reader has run."""
    turns: Turns | None = None
    """Only where crossbars are rewritten."""
    most_cores: int = MAX_CORES
    """Fewer than the chip has, to save their static energy."""
    space_first: bool = False
    """A hint to place the largest groups first, since the chip is nearly full."""

    @property
    def core_count(self) -> int:
        """The cores worth trying. Those beyond the last one in use cost no static energy."""
        return min(self.costs.chip.cores, len(self.needs), self.most_cores)

    @cached_property
    def latencies_from(self) -> Callable[[int], Times]:
        """The ns that a flit takes from one core to each of those."""
        return cache(lambda core: self.costs.chip.network.latencies_from(core)[: self.core_count])

    @cached_property
    def sizes(self) -> Times:
        """The share of a core that each group takes, of the resource that it takes more of."""
        shares = self.needs / self.capacity
        if self.turns:
            shares[:, 0] += self.turns.crossbars / self.capacity[0]
        return shares.max(axis=1)

    @cached_property
    def packed(self) -> Ints:
        """A placement on few cores, which ignores time. It may go past the chip's last core."""
        if self.turns is None:
            return first_fit(self.needs, self.capacity)
        residents = np.where(self.needs[:, 0] > 0, self.turns.cores, UNPLACED)
        for pinned in (residents, self.turns.cores):
            if (cores := _emptiest_first(self, pinned)) is not None:
                return cores
        return np.arange(len(self.needs)) + self.costs.chip.cores


class Room:
    """The crossbars and local memory that each core has left. Pinned groups have theirs already."""

    def __init__(self, problem: PlacementProblem, pinned: Ints):
        self._left = np.tile(problem.capacity, (problem.core_count, 1))
        is_pinned = pinned != UNPLACED
        np.subtract.at(self._left, pinned[is_pinned], problem.needs[is_pinned])
        self._needs = problem.needs * ~is_pinned[:, None]
        self._phases = problem.turns and _PhaseRoom(problem.turns, pinned, problem.core_count)

    def left_with(self, group: int) -> Ints:
        """For each core, what would be left of each resource, in the fullest phase of the group."""
        left = self._left - self._needs[group]
        if self._phases:
            left[:, 0] -= self._phases.taken_with(group, is_resident=self._needs[group, 0] > 0)
        return left

    def lacking(self, group: int) -> NDArray[np.bool_]:
        return self.left_with(group).min(axis=1) < 0

    def take(self, group: int, core: int) -> None:
        self._left[core] -= self._needs[group]
        if self._phases:
            self._phases.take(group, core)


class _PhaseRoom:
    """The crossbars that each phase takes on each core, beyond the resident ones."""

    def __init__(self, turns: Turns, pinned: Ints, core_count: int):
        self._phases, self._crossbars = turns.phases, turns.crossbars.copy()
        self._taken = np.zeros((turns.phase_count, core_count), np.int64)
        for group in np.flatnonzero(pinned != UNPLACED).tolist():
            self.take(group, pinned[group])
            self._crossbars[group] = 0

    def taken_with(self, group: int, is_resident: bool) -> Ints:
        """In the fullest of the group's phases. A resident group takes part in all."""
        own = self._taken[self._phases[group]].max(axis=0, initial=0) + self._crossbars[group]
        return np.maximum(own, self._taken.max(axis=0)) if is_resident else own

    def take(self, group: int, core: int) -> None:
        self._taken[self._phases[group], core] += self._crossbars[group]


def _emptiest_first(problem: PlacementProblem, pinned: Ints) -> Ints | None:
    """Worst-fit decreasing, with which each phase uses all cores."""
    cores, room = pinned.copy(), Room(problem, pinned)
    for group in np.argsort(-problem.sizes, kind="stable").tolist():
        left = room.left_with(group)
        fits = left.min(axis=1) >= 0
        if cores[group] == UNPLACED:
            cores[group] = np.lexsort((-left[:, 1], -left[:, 0], ~fits))[0]
        if not fits[cores[group]]:
            return None
        room.take(group, int(cores[group]))
    return cores


def pinned_placements(problem: PlacementProblem) -> Iterator[Ints]:
    """Partial placements to start from, with more and more of the large groups as in `packed`.

    A greedy placer can scatter small groups until no core has room for a large one.
    """
    for share in _PINNED_ABOVE:
        yield np.where(problem.sizes > share, problem.packed, UNPLACED)


def first_that_fits(problem: PlacementProblem, attempts: Iterable[Ints | None]) -> Ints:
    """The first attempt that has found room, with its cores renumbered to leave no gaps."""
    for attempt in attempts:
        if attempt is not None:
            cores = np.unique(attempt, return_inverse=True)[1]
            if cores.max() < problem.core_count and problem.memory_suffices(cores):
                return cores
    raise NoRoomError
