"""Letting the scheduler judge choices that the forecast cannot tell apart.

A forecast is off by up to a fifth, so its second best may really be the best. A trial lowers a copy
of the module with some choice, and schedules that. Rounds of trials take turns at the best
forecasts, and at changes to a single actor of the best choice so far. `rounds.py` says how many a
network gets, and `--effort` adds to those.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from pimdsl.analysis.workload import require_little_work
from pimdsl.dialects.pim.module import Options, entry_function
from pimdsl.errors import PimError
from pimdsl.ir.syntax import Ints
from pimdsl.transforms.lower_spatial_plans import LowerSpatialPlansPass
from pimdsl.transforms.pim_merge_compute_nodes import schedule_function
from pimdsl.transforms.pim_merge_compute_nodes.list_scheduler import Schedule
from pimdsl.transforms.spatial_fuse_computes import SpatialFuseComputesPass
from pimdsl.transforms.spatial_plan_resources.allocation import best_forecasts, ranked_allocations
from pimdsl.transforms.spatial_plan_resources.forecast import Figures, Forecaster, total_energy
from pimdsl.transforms.spatial_plan_resources.rounds import TRIALS_IN_A_ROUND, free_rounds
from pimdsl.transforms.spatial_plan_resources.search import moves_of
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, picked

_BUSIEST_ACTORS = 24
"""Only their moves are forecast, which bounds the time that a round takes to choose its trials."""
_HOPELESS = 1.4
"""A choice whose forecast is this many times the best one's is not tried."""

Trial = Callable[[Ints], Schedule | None]
"""The schedule that some picks would get."""


def lowered_copy(ctx: Context, module: ModuleOp) -> FuncOp:
    """Of a mapped module's function, as the scheduler would get it."""
    trial = module.clone()
    LowerSpatialPlansPass().apply(ctx, trial)
    require_little_work(entry_function(trial))
    SpatialFuseComputesPass().apply(ctx, trial)
    return entry_function(trial)


def schedule_on_trial(ctx: Context, module: ModuleOp, options: Options) -> Schedule | None:
    found = schedule_function(lowered_copy(ctx, module), options)
    return found and found[0]


def allocate_on_trial(table: CandidateTable, trial: Trial) -> Ints:
    objective = table.options.objective
    forecaster, waiting = best_forecasts(table, objective)
    best, aims = waiting[0], dict[bytes, float]()

    def aim(picks: Ints) -> float:
        if picks.tobytes() not in aims:
            aims[picks.tobytes()] = _aim_on_trial(table, picks, trial)
        return aims[picks.tobytes()]

    rounds = free_rounds(table, best) + table.options.effort
    if rounds and objective == "throughput" and picked(table.groups, best).sum() > table.cores:
        # Where cores are few, the quickest single sample may have the shortest period too.
        waiting.insert(1, ranked_allocations(forecaster, "latency")[0])

    def untried(choices: list[Ints]) -> list[Ints]:
        limit, known = _HOPELESS * forecaster.aim(best, objective), {best.tobytes(), *aims}
        choices = [picks for picks in choices if picks.tobytes() not in known]
        return [picks for picks in choices if forecaster.aim(picks, objective) < limit]

    for done in range(rounds):
        rivals = [] if done % 2 else untried(waiting)
        if rivals := rivals or untried(_likeliest_moves(forecaster, best)):
            best = min([best, *rivals[:TRIALS_IN_A_ROUND]], key=aim)
    return best


def _likeliest_moves(forecaster: Forecaster, picks: Ints) -> list[Ints]:
    """One for each forecast: moves with equal ones mostly change an actor that does not matter."""
    table, objective = forecaster.table, forecaster.table.options.objective
    actors = np.argsort(-picked(table.busy_ns, picks), kind="stable")[:_BUSIEST_ACTORS].tolist()
    moves = [moved for actor in actors for moved in moves_of(forecaster, picks, actor)]
    by_aim = {forecaster.aim(moved, objective): moved for moved in reversed(moves)}
    return [by_aim[aim] for aim in sorted(by_aim) if aim < np.inf]


def _aim_on_trial(table: CandidateTable, picks: Ints, trial: Trial) -> float:
    """Infinite for a choice that the scheduler refuses."""
    with suppress(PimError):
        if (schedule := trial(picks)) is not None:
            cores, dynamic_pj = len(schedule.ends), picked(table.energy_pj, picks).sum()
            energy_pj = total_energy(table.costs, cores, schedule.latency, dynamic_pj)
            figures = Figures(schedule.latency, schedule.longest_span, energy_pj)
            return figures.aim(table.options.objective)
    return np.inf
