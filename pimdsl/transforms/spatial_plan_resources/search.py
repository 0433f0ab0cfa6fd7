"""Improving a choice of mappings one actor at a time, by its forecast.

The allocators treat the chip as if groups could be poured into cores. On 16 cores that is far from
true: a 17th busy group doubles one core's work. This local search sees such steps.
"""

from collections.abc import Iterator

import numpy as np

from pimdsl.ir.syntax import Ints
from pimdsl.transforms.spatial_plan_resources.forecast import Forecaster
from pimdsl.transforms.spatial_plan_resources.table import picked

_BUDGET = 16_000
"""Forecasts x actors, which is about a second. A forecast's time grows with the actors."""
_REACH = 2
"""An actor's groups change by at most this factor in one move."""
_LEAST_GAIN = 0.998
"""The forecast is not exact enough for smaller gains to be real."""


def improved(forecaster: Forecaster, picks: Ints, objective: str) -> Ints:
    """Takes each move that helps, the busiest actors first, until none does or the budget ends."""
    table = forecaster.table
    least, left = forecaster.aim(picks, objective), _BUDGET // len(picks)
    has_moved = True
    while has_moved:
        has_moved = False
        for actor in np.argsort(-picked(table.busy_ns, picks), kind="stable").tolist():
            if left <= 0:
                return picks
            for moved in list(moves_of(forecaster, picks, actor)):
                left -= 1
                aim = forecaster.aim(moved, objective)
                if aim < _LEAST_GAIN * least and table.packs(moved):
                    picks, least, has_moved = moved, aim, True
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
