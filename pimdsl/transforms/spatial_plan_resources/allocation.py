"""Sharing out the chip: one mapping for each actor, such that all of them fit together.

That is a multiple-choice knapsack problem, and no one heuristic solves it well on every chip. So:

1. `throughput.py` and `latency.py` each make proposals, on shares of the chip, for a few guesses at
   how much work the cores can take.
2. `forecast.py` puts each proposal's groups on cores. Three groups of 0.6 of a core take three
   cores and not 1.8, so some do not fit. The others get a latency, a period and an energy.
3. `search.py` improves the proposals that are best for the objective.
"""

from collections.abc import Iterator

from pimdsl.ir.syntax import Ints
from pimdsl.transforms.pim_merge_compute_nodes.rivals import frugal_core_counts, last_to_gain
from pimdsl.transforms.spatial_plan_resources.demand import Demand
from pimdsl.transforms.spatial_plan_resources.forecast import Forecaster
from pimdsl.transforms.spatial_plan_resources.latency import LatencyAllocator
from pimdsl.transforms.spatial_plan_resources.search import Search, with_room
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, picked
from pimdsl.transforms.spatial_plan_resources.throughput import allocate_evenly, allocate_stages

_STARTS = 4
"""Of the search. A large network uses up its budget on the first."""
_MOST_SHRINKS = 12
"""A proposal that does not pack may have so many mappings made smaller."""
_SPACE_MARGINS = (1.02, 1.15, 1.3, 1.6)
"""Space counts this many times, for each in turn until some proposal does pack. Tuned."""
_TIME_BUDGETS = (1.0, 1.25, 1.55)
"""How many chips' time the groups may be charged. `Demand` charges a busy group a whole core, but
two that each work for half the time can share one. Tuned."""
_SHARING_COSTS = (1.15, 1.4, 2.0)
"""From sharing cores wherever two groups fit the period, to sharing only with light ones."""
_CORRECTIONS = 2
"""Stages are proposed again so often, with the messages that the last proposal would have."""
_AMPLE_SHARE = 0.5
"""A network that leaves so much of one budget unused would do the same with the next."""
_FRUGAL_EXPONENT = 8
"""Of energy, in an aim for which latency matters mostly by its static power."""


def allocate(table: CandidateTable, objective: str) -> Ints:
    """The candidate of each actor."""
    return best_forecasts(table, objective)[1][0]


def best_forecasts(table: CandidateTable, objective: str) -> tuple[Forecaster, list[Ints]]:
    """`ranked_allocations` on all cores or, for energy, on as many as are worth their power."""
    counts = [table.cores]
    if objective == "energy":
        counts = frugal_core_counts(table.least_cores, table.cores, table.costs)
    forecasters = (Forecaster(table.on_cores(cores)) for cores in counts)
    rankings = ((each, ranked_allocations(each, objective)) for each in forecasters)
    return last_to_gain(rankings, lambda found: found[0].aim(found[1][0], objective))


def ranked_allocations(forecaster: Forecaster, objective: str) -> list[Ints]:
    """Choices that fit the chip, from the best forecast on; or else the leanest one."""
    table = forecaster.table
    if table.least_cores > table.cores:
        return [table.leanest]
    found: list[Ints] = []
    for margin in _SPACE_MARGINS:
        proposals = _proposals(forecaster, objective, margin)
        shrunk = (with_room(table, picks, _MOST_SHRINKS) for picks in proposals)
        if found := list(filter(table.packs, shrunk)):
            break

    def ranked(choices: list[Ints]) -> list[Ints]:
        distinct = {picks.tobytes(): picks for picks in choices}.values()
        return sorted(distinct, key=lambda picks: forecaster.aim(picks, objective))

    found, search = ranked([*found, table.leanest]), Search(forecaster, objective)
    return ranked([*map(search.improved, found[:_STARTS]), *found])


def _proposals(forecaster: Forecaster, objective: str, space_margin: float) -> Iterator[Ints]:
    table = forecaster.table
    demand = Demand(table, space_margin)
    for sharing_cost in _SHARING_COSTS if objective == "throughput" else _SHARING_COSTS[-1:]:
        yield (picks := allocate_stages(demand, sharing_cost))
        # One layer that is a tenth busier than was thought sets the whole period.
        for _ in range(_CORRECTIONS * (objective == "throughput")):
            corrected = table.busier_by(forecaster.transfers.extra_ns_of_all(picks))
            yield (picks := allocate_stages(Demand(corrected, space_margin), sharing_cost))
    for budget in _TIME_BUDGETS:
        demand = Demand(table, space_margin, budget)
        yield (picks := allocate_evenly(demand))
        yield (quickest := LatencyAllocator(demand).improve(picks))
        if objective == "energy":
            yield LatencyAllocator(demand, _FRUGAL_EXPONENT).improve(picks)
        if picked(demand.time_share, quickest).sum() < _AMPLE_SHARE:
            return
