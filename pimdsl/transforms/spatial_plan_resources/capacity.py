"""How much of a core the planner may count on."""

import numpy as np

from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount

_USABLE_MEMORY = 0.8
"""Estimates of memory are rough, and the scheduler needs some room to run ahead. Tuned."""
NEAR_MISS = 0.5
"""So the scheduler decides wherever this much of an estimate would fit. Tuned."""
_TABLES = 0.25
"""Their share of a group's memory. The plans between them bring multipliers and buffers too."""


def usable_bytes(chip: Chip) -> int:
    return max(int(chip.local_memory_bytes * _USABLE_MEMORY), 1)


def core_share(chip: Chip, crossbars: Amount, memory_bytes: Amount) -> Amount:
    """The share of a core that a group takes: of its crossbars or its memory, whichever is more."""
    return np.maximum(crossbars / chip.crossbars_per_core, memory_bytes / usable_bytes(chip))


def most_table_bytes(chip: Chip, spills: bool) -> float:
    """For the followers of one layer. Where tables are spilled, they take turns."""
    return np.inf if spills else _TABLES * usable_bytes(chip)
