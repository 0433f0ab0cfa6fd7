"""What each candidate asks of the chip, as shares that must add up to at most 1.

Groups can share a core, so a group is charged for part of one, in two ways. Its space is the
crossbars or memory that it holds. Its time is how much it keeps the core from other groups. On 10
cores, a mapping with 4 groups that each hold a quarter of a core's crossbars and are busy all the
time takes about 0.1 of the chip's space, and 0.4 of its time.

All constants here were tuned on the benchmark networks.
"""

import numpy as np

from pimdsl.transforms.spatial_plan_resources.table import CandidateTable

_LEAST_TIME = 0.25
"""The part of a core that even the lightest group is charged, since it holds up its neighbours."""
_FULL_AT = 0.75
"""A group this busy, relative to an even spread of all work, is charged a whole core."""
_HEADROOM = 1.5
"""Cores count as enough if there are this many times what the leanest mappings are charged."""


class Demand:
    """Tables with a row for each actor. Space counts `space_margin` times, for packing's waste."""

    def __init__(self, table: CandidateTable, space_margin: float, time_budget: float = 1):
        self.table, cores = table, table.cores
        self.work_ns = table.groups * table.busy_ns
        """Of all its groups together."""
        # With more groups than cores, groups of one actor share a core and take turns.
        turns = np.ceil(table.groups / cores)
        self.busy_ns, self.step_ns = table.busy_ns * turns, table.step_ns * turns
        self.space_share = table.groups * table.space * space_margin / cores

        even_ns = self.work_ns.min(axis=1).sum() / cores
        charged_cores = table.groups * np.clip(table.busy_ns / (even_ns * _FULL_AT), _LEAST_TIME, 1)
        # With more layers than cores every core is shared whatever the choice, so the budget grows.
        budget = time_budget * max(cores, _HEADROOM * charged_cores.min(axis=1).sum())
        self.time_share = charged_cores / budget
