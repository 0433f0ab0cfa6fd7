"""The candidates of all stages side by side, and whether a choice of them fits the chip."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import NDArray

from pimdsl.analysis.packing import first_fit
from pimdsl.ir.syntax import Ints
from pimdsl.strategies import Candidates
from pimdsl.target.chip import Chip
from pimdsl.transforms.spatial_plan_resources.choices import usable_memory
from pimdsl.transforms.spatial_plan_resources.network import Stage

Table = NDArray[np.float64]
"""A row for each stage, and a column for each of its candidates; short rows repeat."""

_SPARE_CORES = 1.3
"""What `--cores auto` adds to the least that the network needs, to make room for replicas."""

_FREE = Candidates.of(busy=0.0, step=0.0, crossbars=0, memory=0, energy=0.0, replicas=0)


def picked(table: Table, picks: Ints) -> Table:
    return table[np.arange(len(picks)), picks]


class Offers:
    def __init__(self, stages: Sequence[Stage], choices: dict[Stage, Candidates], chip: Chip):
        self.stages, self.chip = stages, chip
        offers = [choices.get(stage, _FREE) for stage in stages]
        width = max(map(len, offers))

        def table(name: str) -> Table:
            columns = (each.groups if name == "groups" else each[name] for each in offers)
            return np.array([np.resize(column, width) for column in columns], float)

        self.groups, self.busy, self.step = table("groups"), table("busy"), table("step")
        self.energy = table("energy")
        self._crossbars, self._memory = table("crossbars"), table("memory")
        self._capacity = (chip.crossbars_per_core, usable_memory(chip))
        self.space = np.maximum(
            self._crossbars / self._capacity[0], self._memory / self._capacity[1]
        )
        """The share of a core's crossbars or memory that each group takes."""
        self.leanest = self._find_leanest()
        """The picks that pack into the fewest cores."""

    def cores_taken(self, picks: Ints, memory_scale: float = 1) -> int:
        groups = picked(self.groups, picks)
        sizes = picked(self._crossbars, picks), picked(self._memory, picks) * memory_scale
        needs = np.repeat(np.ceil(sizes).T.astype(np.int64), groups.astype(int), axis=0)
        return int(first_fit(needs, self._capacity).max(initial=0)) + 1

    def _find_leanest(self) -> Ints:
        packed = 1 / np.floor(1 / np.maximum(self.space, 1e-6))
        scores = (self.groups * (size + 1e-3) for size in (self.space, packed, self._crossbars))
        return min((score.argmin(axis=1) for score in scores), key=self.cores_taken)

    def comfortable_cores(self) -> int:
        return ceil(self.cores_taken(self.leanest) * _SPARE_CORES)

    def shortage(self, cores: int) -> str:
        chip, groups = self.chip, picked(self.groups, self.leanest)
        crossbars, memory = (
            int(groups @ picked(t, self.leanest)) for t in (self._crossbars, self._memory)
        )
        lacks_memory = memory / self._capacity[1] > crossbars / self._capacity[0]
        return (
            f"the network does not fit: it needs {crossbars:,} crossbars of "
            f"{chip.crossbar_rows}x{chip.crossbar_columns} and about "
            f"{memory * chip.element_bytes:,} bytes of local memory, which take "
            f"{self.cores_taken(self.leanest)} cores; the chip has {cores}, each with "
            f"{chip.crossbars_per_core} crossbar{'s' * (chip.crossbars_per_core > 1)} and "
            f"{chip.local_memory_bytes:,} bytes. "
            f"Use --cores auto, or raise {'--local-memory' if lacks_memory else '--crossbar-count'}"
        )
