"""How long one sample takes, once the groups of a choice of mappings have to share cores.

Say that a group is busy for 40 us between 0 and 50, and shares its core with one that is busy for
20 us between 25 and 75. Half of that falls into the first one's time, so it now takes nearly 50 us,
and each of its rows may find the core taken. So there are three steps:

1. Run the pipeline model as if each group had a core to itself. That says when each actor works.
2. Put the groups on cores, each where the least other work falls into its time.
3. Run the model again, with each actor slowed by the other work on its cores.

All constants here were fitted to schedules of the benchmark networks.
"""

import numpy as np

from pimdsl.analysis.packing import evened_out
from pimdsl.ir.syntax import Ints
from pimdsl.transforms.spatial_plan_resources.pipeline_model import PipelineModel, Run
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, Table, picked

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
_SOFTNESS = 8
"""A norm. Where the critical path and the busiest core take equally long, the run takes 9% more."""


class SharedCores:
    def __init__(self, table: CandidateTable):
        self._table, self._model = table, PipelineModel(table.actors)
        self._rows = np.array([actor.rows for actor in table.actors])
        self._row_replicas = np.maximum(table.column("row_replicas"), 1)
        least_groups = picked(table.groups, table.leanest).sum()
        self._crowd = max(_CROWDED * table.cores, _LEANEST_CROWD * least_groups)

    def latency_ns(self, picks: Ints, busy_ns: Table, step_ns: Table) -> float | None:
        """From the times of each actor's groups. There is none if those find no room."""
        covered, lasts_ns = _covered_spans(self._model.run(step_ns, busy_ns / self._rows))
        work_ns = covered * (busy_ns / covered.sum(axis=1))[:, None]
        if (placed := _place(self._table, picks, covered, work_ns)) is None:
            return None

        others_ns = _others_within(placed, covered, work_ns)
        turns = np.maximum(placed.max(axis=1), 1)
        # A row finds its core taken as often as others work there, and waits for their task.
        task_ns = np.minimum(step_ns, busy_ns)
        waits_ns = _TASKS_WAITED_FOR * _others_within(placed, covered, work_ns * task_ns[:, None])
        waits_ns /= np.maximum(lasts_ns, turns * busy_ns + others_ns + 1e-9)
        # An actor's own groups on one core take turns, but a row waits only for its own parts.
        turns_in_step = 1 + (turns - 1) / picked(self._row_replicas, picks)
        intervals_ns = (turns * busy_ns + _SHARED_WORK * others_ns) / self._rows
        path_ns = self._model.run(turns_in_step * step_ns + waits_ns, intervals_ns).ends.max()

        longer_ns = np.linalg.norm([path_ns, (busy_ns @ placed).max()], _SOFTNESS)
        return float(longer_ns * (1 + (placed.sum() / self._crowd) ** _CROWDING_POWER))


def _others_within(placed: Table, covered: Table, work: Table) -> Table:
    """For each actor, the other actors' work on one of its cores, on average, while it runs."""
    shares = placed / np.maximum(placed.sum(axis=1, keepdims=True), 1)
    by_span = shares @ (placed.T @ work) - (shares * placed).sum(axis=1, keepdims=True) * work
    return np.maximum((covered * by_span).sum(axis=1), 0)


def _place(table: CandidateTable, picks: Ints, covered: Table, work_ns: Table) -> Table | None:
    """How many groups of each actor each core gets.

    The busiest groups go first, or where space is tight the largest. Failing that, they are
    packed with no regard for time and then evened out, as the default placer would.
    """
    groups = picked(table.groups, picks).astype(int)
    placed = np.zeros((len(groups), min(table.cores, groups.sum())))
    cores = np.arange(groups.sum())
    if groups.sum() > table.cores:
        for measure in (table.busy_ns, table.space):
            order = np.argsort(-picked(measure, picks), kind="stable")
            if (spread := _spread(table, picks, order, covered, work_ns)) is not None:
                return spread
        if (cores := table.packed(picks)).max() >= table.cores:
            return None
        busy_ns = np.repeat(picked(table.busy_ns, picks), groups)
        cores = evened_out(cores, busy_ns, table.needs(picks), table.capacity, table.cores)
    np.add.at(placed, (np.repeat(np.arange(len(groups)), groups), cores), 1)
    return placed


def _spread(
    table: CandidateTable, picks: Ints, order: Ints, covered: Table, work_ns: Table
) -> Table | None:
    """Each actor in turn takes those cores with room that work least while it runs."""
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


def _covered_spans(run: Run) -> tuple[Table, Table]:
    """For each actor: the share of each span for which it runs, and how long it runs in all."""
    edges_ns = np.linspace(0, max(run.ends.max(), 1e-9), _SPANS + 1)
    inside_ns = np.diff(np.clip(edges_ns, run.starts[:, None], run.ends[:, None]), axis=1)
    return np.maximum(inside_ns / edges_ns[1], 1e-12), run.ends - run.starts
