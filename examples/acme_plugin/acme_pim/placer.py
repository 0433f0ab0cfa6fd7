"""A placer that balances the load and ignores the network."""

import numpy as np

from pimdsl import PimError
from pimdsl.transforms.pim_merge_compute_nodes.placers import PlacementProblem


def least_busy(problem: PlacementProblem) -> list[int]:
    """Gives each group, the largest first, the least busy core that has room for it."""
    count = problem.costs.chip.cores
    load, room = np.zeros(count), np.tile(problem.capacity, (count, 1))
    cores = [0] * len(problem.needs)
    for group in np.argsort(-problem.needs[:, 0], kind="stable"):
        fitting = np.flatnonzero((room >= problem.needs[group]).all(axis=1))
        if not len(fitting):
            raise PimError("no core has room left")
        cores[group] = core = fitting[load[fitting].argmin()]
        load[core] += problem.groups.busy[group]
        room[core] -= problem.needs[group]
    return cores
