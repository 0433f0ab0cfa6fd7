"""The problem that a placer solves, and what the built-in placers do when space is tight."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from pimdsl.analysis.packing import first_fit
from pimdsl.ir.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.groups import GroupGraph, Times

UNPLACED = -1

_PINNED_ABOVE = (0.3, 0.15, 0.07, 0.03)
"""Shares of a core. Each is about half the last, so that a few tries get to nearly all groups."""


class NoRoomError(Exception):
    """A built-in placer has found no way to fit the groups on the chip."""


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

    @property
    def core_count(self) -> int:
        """The cores worth trying. Those beyond the last one in use cost no static energy."""
        return min(self.costs.chip.cores, len(self.needs))

    @cached_property
    def latencies_from(self) -> Callable[[int], Times]:
        """The ns that a flit takes from one core to each of those."""
        return cache(lambda core: self.costs.chip.network.latencies_from(core)[: self.core_count])

    @cached_property
    def sizes(self) -> Times:
        """The share of a core that each group takes, of the resource that it takes more of."""
        return (self.needs / self.capacity).max(axis=1)

    @cached_property
    def packed(self) -> Ints:
        """A placement on few cores, which ignores time. It may go past the chip's last core."""
        return first_fit(self.needs, self.capacity)


class Room:
    """The crossbars and local memory that each core has left. Pinned groups have theirs already."""

    def __init__(self, problem: PlacementProblem, pinned: Ints):
        self._left = np.tile(problem.capacity, (problem.core_count, 1))
        is_pinned = pinned != UNPLACED
        np.subtract.at(self._left, pinned[is_pinned], problem.needs[is_pinned])
        self._needs = problem.needs * ~is_pinned[:, None]

    def lacking(self, group: int) -> NDArray[np.bool_]:
        return (self._left < self._needs[group]).any(axis=1)

    def take(self, group: int, core: int) -> None:
        self._left[core] -= self._needs[group]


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
