"""Sharing out the chip: one mapping for each actor, such that all of them fit together.

That is a multiple-choice knapsack problem. `throughput.py` and `latency.py` solve it on shares of
the chip, as if groups could be poured into cores. But three groups of 0.6 of a core take three
cores and not 1.8, so each answer is checked here by packing its groups.
"""

import numpy as np

from pimdsl.ir.syntax import Ints
from pimdsl.transforms.spatial_plan_resources.demand import Demand
from pimdsl.transforms.spatial_plan_resources.latency import LatencyAllocator
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, picked
from pimdsl.transforms.spatial_plan_resources.throughput import allocate_for_throughput

_SPACE_MARGINS = (1.05, 1.15, 1.3, 1.6)
"""Space counts this many times, for each in turn until the groups do pack. Tuned."""
_LEAST_GAIN = 0.8
"""On a full chip, a mapping is tried only if it changes an actor's time by this factor. Tuned."""
_MOST_TRIES = 6
"""For each gain. Every try packs all groups anew, so this bounds the compile time."""


def allocate(table: CandidateTable, objective: str) -> Ints:
    """The candidate of each actor."""
    if table.least_cores > table.cores:
        return table.leanest
    for margin in _SPACE_MARGINS:
        demand = Demand(table, objective, margin)
        picks = allocate_for_throughput(demand)
        if objective == "latency":
            picks = LatencyAllocator(demand).improve(picks)
        if table.cores_taken(picks) <= table.cores:
            return picks
    return _allocate_greedily(table)


def _allocate_greedily(table: CandidateTable) -> Ints:
    """For a chip that is all but full: from the leanest picks, speeds up the slowest that fit."""
    picks, can_improve = table.leanest.copy(), np.ones(len(table.leanest), bool)
    # An actor's own time, and what its work adds to the mean core's.
    time_ns = table.busy_ns * (1 + table.groups / table.cores)
    while can_improve.any():
        actor = int(np.where(can_improve, picked(time_ns, picks), -1).argmax())
        faster = np.flatnonzero(time_ns[actor] < _LEAST_GAIN * time_ns[actor, picks[actor]])
        _, by_space = np.unique((table.groups * table.space)[actor, faster], return_index=True)
        can_improve[actor] = False
        for candidate in faster[by_space[:_MOST_TRIES]]:
            trial = np.where(np.arange(len(picks)) == actor, candidate, picks)
            if table.cores_taken(trial) <= table.cores:
                picks, can_improve[actor] = trial, True
                break
    return picks
