"""What a choice of mappings would take on the chip, once its groups have to share cores.

Say that a group is busy for 40 us between 0 and 50, and shares its core with one that is busy for
20 us between 25 and 75. Half of that falls into the first one's time, so it now takes 50 us, and
each of its rows may find the core taken. So a forecast has three steps:

1. Run the pipeline model as if each group had a core to itself. That says when each actor works.
2. Put the groups on cores, each where the least other work falls into its time.
3. Run the model again, with each actor slowed by the other work on its cores.

All constants here were fitted to schedules of the benchmark networks.
"""

from typing import NamedTuple

import numpy as np

from pimdsl.analysis.packing import evened_out
from pimdsl.ir.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.spatial_plan_resources.demand import share_of_period
from pimdsl.transforms.spatial_plan_resources.pipeline_model import PipelineModel, Run
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, Table, picked
from pimdsl.transforms.spatial_plan_resources.transfers import Transfers

_SPANS = 16
"""The run is cut into so many equal spans, and a core's work is counted for each."""
_SHARED_WORK = 0.75
"""Of the other groups' work within an actor's time, this share goes before the actor's rows."""
_TASKS_WAITED_FOR = 0.65
"""On a core that others keep busy all the time, each row waits for so many of their tasks."""
_CROWDED, _CROWDING_POWER = 8, 4
"""With so many groups on a core they hold each other up until the latency doubles, but with half as
many by only 6%."""
_LEANEST_CROWD = 5
"""Where even the leanest mappings are many, that takes so many times their groups instead."""
_WAITING = 0.25
"""The period is this share longer if all actors are as busy as the busiest."""
_SHARING_COST = 1.2
"""A core's round lasts from the start of one layer to the end of another, so in a pipeline of
samples the groups that share a core count so many times."""
_LONGEST_ROUND, _PROBES = 4, np.linspace(0, 1, 24)
"""The period is sought up to so many times an even spread of the work, in two rounds of probes."""
_QUEUEING = 0.5
"""Where global memory is as busy as the cores are, half of this share of its time is added."""
_SECOND_FIGURE = 0.06
"""The exponent of the figure that the objective does not name. So of two choices that are all but
equally quick, the one with less energy wins, and the reverse."""
_MANY_STRIPS, _SIZE_EXPONENT = 10_000, 0.2
"""A program with far more strips than this may double for a gain of 15%. Each is a chance to wait
that no forecast sees, and takes instructions and compile time."""


class Figures(NamedTuple):
    latency_ns: float
    period_ns: float
    energy_pj: float

    def aim(self, objective: str) -> float:
        """What the search minimises."""
        if objective == "energy":
            return self.energy_pj * self.latency_ns**_SECOND_FIGURE
        time_ns = self.period_ns if objective == "throughput" else self.latency_ns
        return time_ns * self.energy_pj**_SECOND_FIGURE


def total_energy(costs: Costs, cores: int, latency_ns: float, dynamic_pj: float) -> float:
    return max(dynamic_pj + costs.static_power(cores) * latency_ns, 1e-9)  # mW x ns is pJ


class Forecaster:
    def __init__(self, table: CandidateTable):
        self.table, self._model = table, PipelineModel(table.actors)
        self._rows = np.array([actor.rows for actor in table.actors])
        self.transfers = Transfers(table)
        self._step_share = np.minimum(table.step_ns / np.maximum(table.busy_ns, 1e-9), 1)
        least_groups = picked(table.groups, table.leanest).sum()
        self._crowd = max(_CROWDED * table.cores, _LEANEST_CROWD * least_groups)
        self._known: dict[bytes, Figures | None] = {}

    def figures(self, picks: Ints) -> Figures | None:
        """There are none if the groups do not fit the chip."""
        if (key := picks.tobytes()) not in self._known:
            self._known[key] = self._figures(picks)
        return self._known[key]

    def aim(self, picks: Ints, objective: str) -> float:
        if (figures := self.figures(picks)) is None:
            return np.inf
        size = 1 + picked(self.table.strips, picks).sum() / _MANY_STRIPS
        return figures.aim(objective) * size**_SIZE_EXPONENT

    def _figures(self, picks: Ints) -> Figures | None:
        table = self.table
        groups, busy_ns, step_ns = (
            picked(each, picks) for each in (table.groups, table.busy_ns, table.step_ns)
        )
        if table.exceeds_crossbars(picks):
            return None
        extra_ns = self.transfers.extra_ns(picks)
        busy_ns = busy_ns + extra_ns
        step_ns = step_ns + extra_ns * picked(self._step_share, picks)
        alone = self._model.run(step_ns, busy_ns / self._rows)
        covered, lasts = _covered_spans(alone)
        work_ns = covered * (busy_ns / covered.sum(axis=1))[:, None]
        if not groups.any() or (placed := self._place(picks, covered, work_ns)) is None:
            return None

        others_ns, their_task_ns = _sharing(placed, covered, work_ns, np.minimum(step_ns, busy_ns))
        taken = others_ns / np.maximum(lasts, busy_ns + others_ns + 1e-9)
        shared = self._model.run(
            step_ns + _TASKS_WAITED_FOR * taken * their_task_ns,
            (busy_ns + _SHARED_WORK * others_ns) / self._rows,
        )
        core_ns, crowding = busy_ns @ placed, 1 + (groups.sum() / self._crowd) ** _CROWDING_POWER
        cores_ns = _longer(shared.ends.max(), core_ns.max()) * crowding
        round_ns = _round_ns(busy_ns, groups / table.cores, picked(table.space, picks))

        loads_ns, serial_ns = (picked(x, picks).sum() for x in (table.loads_ns, table.serial_ns))
        latency_ns = _with_loads(cores_ns, loads_ns) + serial_ns
        period_ns = min(_with_loads(round_ns, loads_ns) + serial_ns, latency_ns)
        cores, dynamic_pj = int(placed.any(axis=0).sum()), picked(table.energy_pj, picks).sum()
        energy_pj = total_energy(table.costs, cores, latency_ns, dynamic_pj)
        return Figures(latency_ns, period_ns, energy_pj)

    def _place(self, picks: Ints, covered: Table, work_ns: Table) -> Table | None:
        """How many groups of each actor each core gets.

        The busiest groups go first, or where space is tight the largest. Failing that, they are
        packed with no regard for time and then evened out, as the default placer would.
        """
        table = self.table
        groups = picked(table.groups, picks).astype(int)
        placed = np.zeros((len(groups), min(table.cores, groups.sum())))
        cores = np.arange(groups.sum())
        if groups.sum() > table.cores:
            for measure in (table.busy_ns, table.space):
                order = np.argsort(-picked(measure, picks), kind="stable")
                if (spread := self._spread(picks, order, covered, work_ns)) is not None:
                    return spread
            if (cores := table.packed(picks)).max() >= table.cores:
                return None
            busy_ns = np.repeat(picked(table.busy_ns, picks), groups)
            cores = evened_out(cores, busy_ns, table.needs(picks), table.capacity, table.cores)
        np.add.at(placed, (np.repeat(np.arange(len(groups)), groups), cores), 1)
        return placed

    def _spread(self, picks: Ints, order: Ints, covered: Table, work_ns: Table) -> Table | None:
        """Each actor in turn takes those cores with room that work least while it runs."""
        table = self.table
        groups = picked(table.groups, picks).astype(int).tolist()
        crossbars, memory = (picked(each, picks) for each in (table.crossbars, table.bytes))
        crossbars_left, memory_left = (np.full(table.cores, float(x)) for x in table.capacity)
        placed, load_ns = np.zeros((len(groups), table.cores)), np.zeros((table.cores, _SPANS))
        for actor in order.tolist():
            left = groups[actor]
            while left:
                has_room = (crossbars_left >= crossbars[actor]) & (memory_left >= memory[actor])
                if not len(free := has_room.nonzero()[0]):
                    return None
                chosen = free[(load_ns @ covered[actor])[free].argsort(kind="stable")[:left]]
                crossbars_left[chosen] -= crossbars[actor]
                memory_left[chosen] -= memory[actor]
                load_ns[chosen] += work_ns[actor]
                placed[actor][chosen] += 1
                left -= len(chosen)
        return placed


def _round_ns(busy_ns: Table, groups_per_core: Table, space: Table) -> float:
    """The shortest period of a pipeline whose neighbouring layers share cores, if there is one."""

    def cores_within(period_ns: Table) -> Table:
        return np.maximum(share_of_period(busy_ns, period_ns[:, None], _SHARING_COST), space)

    low_ns = max(busy_ns.max(), 1e-9)
    high_ns = max(low_ns, _LONGEST_ROUND * busy_ns @ groups_per_core)
    for _ in range(2):
        periods_ns = low_ns * (high_ns / low_ns) ** _PROBES
        fits = cores_within(periods_ns) @ groups_per_core <= 1 + 1e-9
        if not fits.any():
            return np.inf
        low_ns, high_ns = periods_ns[max(fits.argmax() - 1, 0)], periods_ns[fits.argmax()]
    # It is longer if the other cores, too, have little time to spare for waiting.
    loads = (busy_ns / high_ns / cores_within(np.array([high_ns]))[0])[busy_ns > 0]
    return high_ns * (1 + _WAITING * np.mean(loads**2))


def _sharing(placed: Table, covered: Table, work_ns: Table, task_ns: Table) -> tuple[Table, Table]:
    """For each actor: how much other work its cores do within its time, and in tasks how long."""
    # For each pair of actors, the second one's work that falls on a typical group of the first.
    together = placed @ placed.T / np.maximum(placed.sum(axis=1, keepdims=True), 1)
    within_ns = (covered @ work_ns.T) * np.maximum(together - np.eye(len(placed)), 0)
    others_ns = within_ns.sum(axis=1)
    return others_ns, within_ns @ task_ns / np.maximum(others_ns, 1e-9)


def _longer(path_ns: float, busiest_core_ns: float) -> float:
    """A soft maximum: where both are equal, the run takes 9% longer than either."""
    return (path_ns**8 + busiest_core_ns**8) ** (1 / 8)


def _with_loads(cores_ns: float, loads_ns: float) -> float:
    """Loads begin to queue well before global memory is busy all the time."""
    return max(cores_ns, loads_ns) + _QUEUEING * loads_ns**2 / max(cores_ns + loads_ns, 1e-9)


def _covered_spans(run: Run) -> tuple[Table, Table]:
    """For each actor: the share of each span for which it runs, and how long it runs in all."""
    edges_ns = np.linspace(0, max(run.ends.max(), 1e-9), _SPANS + 1)
    inside_ns = np.diff(np.clip(edges_ns, run.starts[:, None], run.ends[:, None]), axis=1)
    return np.maximum(inside_ns / edges_ns[1], 1e-12), run.ends - run.starts
