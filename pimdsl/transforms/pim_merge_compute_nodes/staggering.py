"""Trading groups between cores, until those that share one need it at different times.

Two cores with 100 us of work each are even. But if one has both halves of an early layer and the
other both halves of a late one, they work in turn, for 200 us. With a half of each, they take 100.
"""

import numpy as np
from numpy.typing import NDArray

from pimdsl.analysis.packing import Trades
from pimdsl.ir.syntax import Ints
from pimdsl.transforms.pim_merge_compute_nodes.placement import PlacementProblem

Loads = NDArray[np.float32]

_LEAST_GAIN = 0.005
"""Of a core's crowding. A trade for less is not worth parting neighbouring groups."""
_NEW_CLASS = 1e-6
"""Times the number of groups, the share of all crowding that a new class of cores must save. It
adds IR for all later passes, which matters where they are slow already. Tuned."""
_MOST_PAIRS = 700_000
"""That are weighed in all, which takes about half a second."""


def staggered(problem: PlacementProblem, placements: list[Ints]) -> Ints:
    """Starts from the least crowded placement. Then the most crowded core makes its best trade,
    until no core above the average has one."""
    crowds = (_Crowds(problem, cores) for cores in placements)
    crowds = min(crowds, key=lambda each: each.crowding.sum())
    is_settled = np.zeros(problem.core_count, bool)
    while crowds.pairs_weighed < _MOST_PAIRS:
        is_open = ~is_settled & (crowds.crowding >= crowds.crowding.mean())
        if not is_open.any():
            break
        core = int(np.where(is_open, crowds.crowding, -1).argmax())
        if (partner := crowds.trade(core)) is None:
            is_settled[core] = True
        else:
            is_settled[partner] = False
    return crowds.trades.placement


def _crowding(loads: Loads) -> Loads:
    """The fourth power of a core's load, as in `min-contention`, but averaged over the windows."""
    return ((loads**2) ** 2).mean(axis=-1)


class _Crowds:
    """A placement, with each core's load in each window of time."""

    def __init__(self, problem: PlacementProblem, cores: Ints):
        count, computes = problem.core_count, problem.groups.first_compute
        self.trades, self.pairs_weighed = Trades(cores, problem.needs, problem.capacity, count), 0
        self._group_loads = np.pad(problem.groups.window_load, ((0, count), (0, 0))).astype("f4")
        self._loads = np.zeros_like(self._group_loads[:count])
        np.add.at(self._loads, self.trades.cores, self._group_loads)
        self.crowding = _crowding(self._loads)
        # With an arbitrary number for each compute, cores of one class have the same sum.
        tags = np.random.default_rng(0).integers(2**32, size=computes.max() + 1)
        self._tags = np.pad(tags[computes], (0, count))

    def trade(self, core: int) -> int | None:
        """Makes the core's best trade and gives its partner, if that gains enough."""
        own, others = self.trades.open_to(core)
        self.pairs_weighed += len(self.trades.cores) + len(own)
        partners = self.trades.cores[others]
        given = self._group_loads[own] - self._group_loads[others]
        here, there = self._loads[core] - given, self._loads[partners] + given
        gains = self.crowding[core] + self.crowding[partners] - _crowding(here) - _crowding(there)
        class_price = _NEW_CLASS * len(self.trades.placement) * self.crowding.sum()
        gains = gains - class_price * self._new_classes(own, others)
        if gains.max(initial=0) <= _LEAST_GAIN * self.crowding[core]:
            return None
        best = int(gains.argmax())
        self.trades.swap(own[best], others[best])
        self._loads[[core, partners[best]]] = here[best], there[best]
        self.crowding = _crowding(self._loads)
        return int(partners[best])

    def _new_classes(self, own: Ints, others: Ints) -> Ints:
        """For each trade, how many of its two cores would be like no other."""
        cores, given = self.trades.cores, self._tags[own] - self._tags[others]
        classes = np.bincount(cores, self._tags)
        after = classes[cores[own]] - given, classes[cores[others]] + given
        return np.isin(after, classes, invert=True).sum(axis=0)
