"""The allocation for throughput: make the busiest group, which sets the period, least busy.

Two layers take 90 and 30 us on one core each. Under a limit of 30 us they need 3 + 1 cores, and
under 15 us 6 + 2. A lower limit never needs fewer, so bisection finds the lowest that the chip can
meet. This is the usual parametric search for a min-max allocation.

All factors here were tuned on the benchmark networks.
"""

from collections.abc import Callable

import numpy as np

from pimdsl.ir.syntax import Ints
from pimdsl.transforms.spatial_plan_resources.demand import Demand
from pimdsl.transforms.spatial_plan_resources.stages import GROUP_PRICE, share_of_period
from pimdsl.transforms.spatial_plan_resources.table import Table, picked

_BISECTIONS = 14
"""Each halves the logarithm of the range, so a range of a billion ends at about a thousandth."""
_WORK_WEIGHT = 0.01
"""Of mappings with nearly the same share of the chip, the one with less work in total wins."""
_LOOSER_LIMITS = (1 + 1e-9, 1.1, 1.2)
"""The last few percent can take so much more traffic that the real period grows instead."""
_WORK_EXPONENT = 0.4
"""So of those limits, the one with the least period x total work ** this is taken."""
_LEAST_GAIN, _MOST_EXTRA_WORK = 0.9, 1.3
"""Spare cores go to a mapping only if it changes an actor's time and its work by these factors."""


def allocate_evenly(demand: Demand) -> Ints:
    """With the shares of cores that suit one sample, whose early and late layers take turns."""
    share = np.maximum(demand.time_share, demand.space_share)
    return _least_limit(demand, lambda _: share, demand.busy_ns.max(), group_price=0)


def allocate_stages(demand: Demand, sharing_cost: float) -> Ints:
    """For a pipeline of samples, in which all layers run at once and the limit is the period."""
    table = demand.table

    def share_within(limit_ns: float) -> Table:
        cores = table.groups * share_of_period(table.busy_ns, limit_ns, sharing_cost)
        return np.maximum(cores / table.cores, demand.space_share)

    longest_ns = 2 * sharing_cost * demand.work_ns.max(axis=1).sum()
    return _least_limit(demand, share_within, longest_ns, GROUP_PRICE)


def _least_limit(
    demand: Demand, share_within: Callable[[float], Table], high_ns: float, group_price: float
) -> Ints:
    busy_ns, work_ns = demand.busy_ns, demand.work_ns
    least_work_ns = np.maximum(work_ns.min(axis=1, keepdims=True), 1)
    tie_break = 1 + _WORK_WEIGHT * work_ns / least_work_ns

    def score_of(share: Table) -> Table:
        return share * tie_break + group_price * demand.table.groups

    def smallest_within(limit_ns: float) -> Ints:
        return np.where(busy_ns <= limit_ns, score_of(share_within(limit_ns)), np.inf).argmin(
            axis=1
        )

    def objective(limit_ns: float) -> float:
        return limit_ns * picked(work_ns, smallest_within(limit_ns)).sum() ** _WORK_EXPONENT

    low_ns = busy_ns.min(axis=1).max()
    for _ in range(_BISECTIONS):
        limit_ns = np.sqrt(low_ns * high_ns)
        fits = picked(share_within(limit_ns), smallest_within(limit_ns)).sum() <= 1
        low_ns, high_ns = (low_ns, limit_ns) if fits else (limit_ns, high_ns)
    limit_ns = min((high_ns * factor for factor in _LOOSER_LIMITS), key=objective)
    share = share_within(limit_ns)
    return _use_spare_cores(demand, smallest_within(limit_ns), share, score_of(share))


def _use_spare_cores(demand: Demand, picks: Ints, share: Table, score: Table) -> Ints:
    """Greedily speeds up the busiest actors, as they then hold up their neighbours less."""
    busy_ns, work_ns, can_improve = demand.busy_ns, demand.work_ns, np.ones(len(picks), bool)
    harmless_ns = picked(busy_ns, picks).max() / 2
    while (own_ns := picked(busy_ns, picks) * can_improve).max() > harmless_ns:
        actor = int(own_ns.argmax())
        fits = share[actor] - share[actor, picks[actor]] <= 1 - picked(share, picks).sum()
        is_efficient = work_ns[actor] <= _MOST_EXTRA_WORK * work_ns[actor, picks[actor]]
        better = fits & is_efficient & (busy_ns[actor] < _LEAST_GAIN * own_ns[actor])
        can_improve[actor] = better.any()
        if can_improve[actor]:
            picks[actor] = np.where(better, score[actor], np.inf).argmin()
    return picks
