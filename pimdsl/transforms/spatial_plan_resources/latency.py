"""The allocation for latency: a Lagrangian relaxation, reweighted from critical paths.

A layer could take 40 us on a tenth of the chip, or 25 us on a fifth. If the whole chip is valued at
100 us, those count as 50 and 45, and it takes the fifth. At 200 us they count as 60 and 65, and it
takes the tenth. That value is a Lagrange multiplier. Given one, each actor chooses alone, and
bisection finds the least at which all choices fit the chip together.

That needs an objective that is a sum over actors, and a single constraint. Ours is to minimise
latency x energy ** 0.4, such that cores suffice in each phase of the run, and space does. So each
round

1. runs the pipeline model on the last picks, and keeps them if they are the best yet;
2. makes the objective a sum, by weighting each actor's time by how often it has been on the
   critical path;
3. makes the constraints one, by a weighted sum in which the tightest ones gain weight;
4. solves that relaxation for new picks.

It is a heuristic: the rounds need not converge, and give no bound. All constants here were tuned
on the benchmark networks.
"""

from typing import NamedTuple

import numpy as np

from pimdsl.ir.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.spatial_plan_resources.demand import Demand
from pimdsl.transforms.spatial_plan_resources.forecast import total_energy
from pimdsl.transforms.spatial_plan_resources.pipeline_model import PipelineModel, Run
from pimdsl.transforms.spatial_plan_resources.table import Table, picked

_ENERGY_EXPONENT = 0.4
"""So 1% less latency is worth 2.5% more energy."""
_ROUNDS, _LEAST_ROUNDS, _BUDGET = 28, 8, 3_000
"""Rounds x actors stay within the budget, so that very long networks compile quickly."""
_FIRST_GUESS_ROUNDS = 8
"""Round k has the weight 1 / (k + this) in the running averages."""
_PHASES = 8
"""Equal spans of the run, each with its own constraint: early and late actors can share a core."""
_IDLE_ACTIVITY = 0.4
"""How much of its time share an actor is charged in a phase in which it does not run."""
_ACTIVITY_RATE = 4
"""How much faster than the critical path the phases of each actor are learnt."""
_CONSTRAINT_RATE, _LEAST_CONSTRAINT_WEIGHT = 0.5, 1e-3
"""The step of the multiplicative update, and a floor from which a weight can recover."""
_MULTIPLIERS, _BISECTIONS = (1e-3, 1e4), 11
"""The range of the multiplier, and the halvings of its logarithm that narrow it to 1%."""


class _Outcome(NamedTuple):
    """What the model says of some picks."""

    critical_path: Table
    """How many of each actor's steps are on it, and how many of its intervals."""
    activity: Table
    """Phases x actors: how much of its time share each is charged."""
    loads: Table
    is_work_bound: bool
    """Whether the total work, spread evenly over the cores, outlasts the critical path."""
    latency_ns: float
    energy_pj: float


class _Weights:
    """Of the terms of the objective and of the constraints, as learnt from the rounds so far."""

    def __init__(self, intervals: Table):
        self.steps, self.intervals = np.ones(len(intervals)), intervals
        """How many of each actor's steps and intervals are on the critical path, on average."""
        self.total_work = 0.0
        """How often that has set the latency instead."""
        self.activity = np.ones((_PHASES, len(intervals)))
        self.constraints = np.full(_PHASES + 1, 1 / _PHASES)
        """Of time in each phase, and then of space."""

    def update(self, outcome: _Outcome, rate: float) -> None:
        # Averages, since a path stops being critical as soon as it gets more cores.
        steps, intervals = outcome.critical_path * (not outcome.is_work_bound)
        self.steps += rate * (steps - self.steps)
        self.intervals += rate * (intervals - self.intervals)
        self.total_work += rate * (outcome.is_work_bound - self.total_work)
        self.activity += _ACTIVITY_RATE * rate * (outcome.activity - self.activity)
        # A constraint loses weight by how much slacker it is than the tightest.
        self.constraints *= np.exp(_CONSTRAINT_RATE * (outcome.loads / outcome.loads.max() - 1))
        self.constraints = self.constraints / self.constraints.sum() + _LEAST_CONSTRAINT_WEIGHT


def aim_of(costs: Costs, cores: int, latency_ns: float, dynamic_pj: float) -> float:
    """What the search minimises, for a program on so many cores."""
    return latency_ns * total_energy(costs, cores, latency_ns, dynamic_pj) ** _ENERGY_EXPONENT


class LatencyAllocator:
    def __init__(self, demand: Demand, energy_exponent: float = _ENERGY_EXPONENT):
        self._exponent = energy_exponent
        self._demand, self._table = demand, demand.table
        self._model = PipelineModel(demand.table.actors)
        self._rows = np.array([actor.rows for actor in demand.table.actors])
        self._interval_ns = demand.busy_ns / self._rows[:, None]

    def improve(self, picks: Ints) -> Ints:
        """The best picks of all rounds, of which the first has `picks`."""
        # The first guess: every step is critical, and rows are so by their actor's share of time.
        weights = _Weights((self._rows - 1) * picked(self._demand.time_share, picks))
        best, least = picks, np.inf
        for done in range(np.clip(_BUDGET // len(picks), _LEAST_ROUNDS, _ROUNDS)):
            outcome = self._evaluate(picks)
            if (objective := outcome.latency_ns * outcome.energy_pj**self._exponent) < least:
                best, least = picks, objective
            weights.update(outcome, rate=1 / (done + _FIRST_GUESS_ROUNDS))
            picks = self._solve_relaxation(self._linear_objective(weights, outcome), weights)
        return best

    def _evaluate(self, picks: Ints) -> _Outcome:
        demand, table = self._demand, self._table
        run = self._model.run(picked(demand.step_ns, picks), picked(self._interval_ns, picks))
        activity = _activity(run)
        loads = self._loads(picks, activity)
        # The model gives each group a core, so it is stretched by how far cores are overbooked.
        path_ns = run.ends.max() * max(*loads[:-1], 1)
        work_ns = picked(demand.work_ns, picks).sum() / table.cores
        latency_ns = max(path_ns, work_ns) + picked(table.serial_ns, picks).sum()
        cores = min(picked(table.groups, picks).sum(), table.cores)
        dynamic_pj = picked(table.energy_pj, picks).sum()
        energy_pj = total_energy(table.costs, cores, latency_ns, dynamic_pj)
        path = self._model.critical_path(run)
        return _Outcome(path, activity, loads, work_ns > path_ns, latency_ns, energy_pj)

    def _loads(self, picks: Ints, activity: Table) -> Table:
        """The constraints, each at most 1: the shares of time in each phase, and then of space."""
        time, space = (
            picked(self._demand.time_share, picks),
            picked(self._demand.space_share, picks),
        )
        return np.append(activity @ time, space.sum())

    def _linear_objective(self, weights: _Weights, near: _Outcome) -> Table:
        """What each candidate adds to the logarithm of the aim, to first order."""
        demand, table = self._demand, self._table
        steps_ns = weights.steps[:, None] * demand.step_ns
        intervals_ns = weights.intervals[:, None] * self._interval_ns
        time_ns = steps_ns + intervals_ns + weights.total_work * demand.work_ns / table.cores
        time_ns += table.serial_ns
        return time_ns / near.latency_ns + self._exponent * table.energy_pj / near.energy_pj

    def _solve_relaxation(self, objective: Table, weights: _Weights) -> Ints:
        """Each actor's least objective + multiplier x usage, at the least multiplier that fits."""
        time_weight = (weights.constraints[:-1] @ weights.activity)[:, None]
        usage = time_weight * self._demand.time_share
        usage += weights.constraints[-1] * self._demand.space_share

        def picks_at(log_multiplier: float) -> Ints:
            return (objective + np.exp(log_multiplier) * usage).argmin(axis=1)

        low, high = map(np.log, _MULTIPLIERS)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            fits = self._loads(picks_at(middle), weights.activity).max() <= 1
            low, high = (low, middle) if fits else (middle, high)
        return picks_at(high)


def _activity(run: Run) -> Table:
    """An actor is charged in full in a phase if it runs for at least half of it."""
    edges_ns = np.linspace(0, run.ends.max(), _PHASES + 1)[:, None]
    running = np.diff(np.clip(edges_ns, run.starts, run.ends), axis=0) / edges_ns[1]
    return np.clip(2 * running, _IDLE_ACTIVITY, 1)
