"""The period of a pipeline of samples, in which each core is a stage.

All layers then run at once, each on a different sample, so only neighbouring layers can share a
core. With a period of 100 us, a group that is busy for 60 takes a whole core, and one of 40 half a
core. The period is the least at which those shares add up to the chip.
"""

import numpy as np

from pimdsl.transforms.spatial_plan_resources.table import Table, with_waste

_WAITING = 0.25
"""The period is this share longer if all actors are as busy as the busiest."""
_SHARING_COST = 1.2
"""A core's round lasts from the start of one layer to the end of another, so in a pipeline of
samples the groups that share a core count so many times."""
GROUP_PRICE = 1 / 400
"""Each group beyond one to a core makes the period this share longer. Cores that share layers with
their neighbours wait for each other, down the whole pipeline."""
_LONGEST_ROUND, _PROBES = 4, np.linspace(0, 1, 24)
"""The period is sought up to so many times an even spread of the work, in two rounds of probes."""


def share_of_period(busy_ns: Table, period_ns: Table | float, sharing_cost: float) -> Table:
    """The part of a core that a group takes. To share one, it counts `sharing_cost` times."""
    return with_waste(np.minimum(sharing_cost * busy_ns / period_ns, 1))


def least_period_ns(busy_ns: Table, groups: Table, space: Table, cores: int) -> float:
    """From each actor's figures. It is infinite if neighbours' crossbars are too many for that."""

    def cores_within(period_ns: Table) -> Table:
        return np.maximum(share_of_period(busy_ns, period_ns[:, None], _SHARING_COST), space)

    low_ns = max(busy_ns.max(), 1e-9)
    high_ns = max(low_ns, _LONGEST_ROUND * busy_ns @ groups / cores)
    for _ in range(2):
        periods_ns = low_ns * (high_ns / low_ns) ** _PROBES
        fits = cores_within(periods_ns) @ groups <= cores + 1e-9
        if not fits.any():
            return np.inf
        low_ns, high_ns = periods_ns[max(fits.argmax() - 1, 0)], periods_ns[fits.argmax()]
    # It is longer if the other cores, too, have little time to spare for waiting.
    loads = (busy_ns / high_ns / cores_within(np.array([high_ns]))[0])[busy_ns > 0]
    return high_ns * (1 + _WAITING * np.mean(loads**2) + GROUP_PRICE * max(groups.sum() - cores, 0))
