"""Improving a choice of mappings one actor at a time, by its forecast.

The allocators treat the chip as if groups could be poured into cores. On 16 cores that is far from
true: a 17th busy group doubles one core's work. This local search sees such steps.
"""

from collections.abc import Iterator

import numpy as np

from pimdsl.ir.syntax import Ints
from pimdsl.transforms.spatial_plan_resources.forecast import Forecaster
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, picked, with_waste

_BUDGET, _GROUPS_LIKE_AN_ACTOR = 14_000, 8
"""Forecasts x actors, which take about half a second. With many groups it ends sooner: the
proposals are then nearly right, and later passes need the time."""
_EARNED = 150_000
"""Times the logarithm of a gain, so 1% earns about a tenth more. The search thus goes on where the
proposals were far off, as they are when calls overlap."""
_REACH = 2
"""An actor's groups change by at most this factor in one move."""
_FREEING_MOVES = 3
"""Of other actors, for a move that does not fit by itself."""
_LEAST_GAIN = 0.998
"""The forecast is not exact enough for smaller gains to be real."""


class Search:
    def __init__(self, forecaster: Forecaster, objective: str):
        self._forecaster, self._objective = forecaster, objective
        self._left = _BUDGET
        """For all starts together."""
        self._record = np.inf
        """The least aim of all starts. Only gains beyond it earn more time."""

    def improved(self, picks: Ints) -> Ints:
        """Takes each move that helps, the busiest actors first, until none does."""
        table, before = self._forecaster.table, None
        while picks is not before:
            before = picks
            for actor in np.argsort(-picked(table.busy_ns, picks), kind="stable").tolist():
                if self._left <= 0:
                    return picks
                if len(table.candidates[actor]) > 1:
                    picks = self._best_move(picks, actor)
        return picks

    def _best_move(self, picks: Ints, actor: int) -> Ints:
        forecaster, table = self._forecaster, self._forecaster.table
        at_first = least = forecaster.aim(picks, self._objective)
        price = len(picks) + picked(table.groups, picks).sum() / _GROUPS_LIKE_AN_ACTOR
        for moved in list(moves_of(forecaster, picks, actor)):
            self._left -= price
            if forecaster.figures(moved) is None:
                moved = with_room(table, moved, _FREEING_MOVES, but=actor)
                self._left -= price
            aim = forecaster.aim(moved, self._objective)
            if aim < _LEAST_GAIN * least and table.packs(moved):
                picks, least = moved, aim
        if least < (record := min(self._record, at_first)):
            self._left += _EARNED * np.log(record / least)
        self._record = min(record, least)
        return picks


def with_room(table: CandidateTable, picks: Ints, most_moves: int, but: int | None = None) -> Ints:
    """Until the picks pack, shrinks the actor that loses least time for the space that it frees."""
    # Small groups fill some of what large ones waste.
    space = table.groups * (table.space + with_waste(table.space)) / 2
    time_ns = table.busy_ns * (1 + table.groups / table.cores)
    for _ in range(most_moves):
        if table.packs(picks):
            break
        freed = picked(space, picks)[:, None] - space
        lost_ns = time_ns - picked(time_ns, picks)[:, None]
        can_free = (freed > 1e-9) & (np.arange(len(picks)) != but)[:, None]
        if not can_free.any():
            break
        price = np.where(can_free, lost_ns / np.maximum(freed, 1e-9), np.inf)
        actor, pick = np.unravel_index(price.argmin(), price.shape)
        picks = np.where(np.arange(len(picks)) == actor, pick, picks)
    return picks


def moves_of(forecaster: Forecaster, picks: Ints, actor: int) -> Iterator[Ints]:
    """The picks with another mapping for one actor: the best by each measure, on fewer groups, on
    as many, on the next larger number, and on up to `_REACH` times as many."""
    table, now = forecaster.table, picks[actor]
    groups = table.groups[actor]
    busy_ns = table.busy_ns[actor] + forecaster.transfers.extra_ns_around(actor, picks)
    space = groups * table.space[actor]
    fewer, more = groups[groups < groups[now]], groups[groups > groups[now]]
    counts = [
        groups <= groups[now] / _REACH,
        groups == fewer.max(initial=0),
        groups == groups[now],
        groups == more.min(initial=np.inf),
        (groups > groups[now]) & (groups <= _REACH * groups[now]),
    ]
    in_its_space = np.where(space <= space[now], busy_ns, np.inf)
    with_loads, with_energy = busy_ns + table.loads_ns[actor], busy_ns * table.energy_pj[actor]
    measures = busy_ns, table.step_ns[actor], with_loads, with_energy, in_its_space
    choices = [np.where(among, measure, np.inf) for among in counts for measure in measures]
    choices += [table.energy_pj[actor], in_its_space, np.where(space < space[now], busy_ns, np.inf)]
    for pick in dict.fromkeys(int(each.argmin()) for each in choices if each.min() < np.inf):
        if pick != now:
            yield np.where(np.arange(len(picks)) == actor, pick, picks)
