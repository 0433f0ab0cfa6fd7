"""Sharing out the chip: one mapping for each stage, such that all of them fit together.

Cores have a price, and each stage buys the mapping that is cheapest in time, energy and cores.
The price rises until the cores suffice. What a stage's time is worth is learnt from the critical
paths of earlier rounds.
"""

import os
from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import NDArray

from pimdsl.analysis.packing import first_fit
from pimdsl.dialects.syntax import Ints
from pimdsl.errors import PimError
from pimdsl.target.chip import Chip
from pimdsl.transforms.spatial_plan_resources.choices import usable_memory
from pimdsl.transforms.spatial_plan_resources.network import Stage
from pimdsl.transforms.spatial_plan_resources.pipeline_model import PipelineModel
from pimdsl.transforms.strategies import Candidates

Table = NDArray[np.float64]
"""A row for each stage, and a column for each of its candidates."""

_ENERGY_EXPONENT = float(os.environ.get("BETA", 0.4))
"""The aim is the least time x energy ** this."""
_LEAST_SHARE = float(os.environ.get("LEAST", 0.25))
"""The part of a core that even the lightest group is charged, since it holds up its neighbours."""
_FULL_AT = float(os.environ.get("FULL", 0.5))
"""A group this busy, relative to an even spread of all work, is charged a whole core."""
_ROUNDS = 60
_SPARE_CORES = 1.3
"""What `--cores auto` adds to the least that the network needs, to make room for replicas."""

_FREE = Candidates.of(busy=0.0, step=0.0, crossbars=0, memory=0, energy=0.0, lanes=0, replicas=0)


class Allocation:
    def __init__(self, stages: Sequence[Stage], choices: dict[Stage, Candidates], chip: Chip):
        self.chip, self._model = chip, PipelineModel(stages)
        offers = [choices.get(stage, _FREE) for stage in stages]
        width = max(map(len, offers))

        def table(name: str) -> Table:
            columns = (each.groups if name == "groups" else each[name] for each in offers)
            return np.array([np.resize(column, width) for column in columns], float)

        self._groups, self._busy, self._step = table("groups"), table("busy"), table("step")
        self._crossbars, self._memory = table("crossbars"), table("memory")
        self._energy = table("energy")
        self._rows = np.array([len(stage.needs) for stage in stages])
        self._interval = self._busy / self._rows[:, None]
        self._space = np.maximum(
            self._crossbars / chip.crossbars_per_core, self._memory / usable_memory(chip)
        )

    @staticmethod
    def _of(table: Table, picks: Ints) -> Table:
        return table[np.arange(len(picks)), picks]

    def _cores_taken(self, picks: Ints) -> int:
        groups, *sizes = (self._of(t, picks) for t in (self._groups, self._crossbars, self._memory))
        needs = np.repeat(np.ceil(sizes).T.astype(np.int64), groups.astype(int), axis=0)
        capacity = (self.chip.crossbars_per_core, usable_memory(self.chip))
        return int(first_fit(needs, capacity).max(initial=0)) + 1

    def leanest(self) -> Ints:
        """The picks that pack into the fewest cores."""
        tie_break = 1e-3 * self._groups
        packed = 1 / np.floor(1 / np.maximum(self._space, 1e-6))
        scores = (
            self._groups * size + tie_break for size in (self._space, packed, self._crossbars)
        )
        return min((score.argmin(axis=1) for score in scores), key=self._cores_taken)

    def comfortable_cores(self) -> int:
        return ceil(self._cores_taken(self.leanest()) * _SPARE_CORES)

    def solve(self, cores: int, objective: str) -> Ints:
        leanest = self.leanest()
        if self._cores_taken(leanest) > cores:
            raise PimError(self._shortage(leanest, cores))
        fair = (self._groups * self._busy).min(axis=1).sum() / cores
        time_share = np.clip(self._busy / (fair * _FULL_AT), _LEAST_SHARE, 1)
        search = self._for_latency if objective == "latency" else self._for_throughput
        # Space packs imperfectly, so it gets dearer until the result does fit.
        for scarcity in (1, 1.15, 1.4, 2, 4):
            price = self._groups * np.maximum(time_share, self._space * scarcity)
            picks = search(price, max(cores, 1.5 * price.min(axis=1).sum() / scarcity), cores)
            if self._cores_taken(picks) <= cores:
                return picks
        return leanest

    def _shortage(self, picks: Ints, cores: int) -> str:
        chip, groups = self.chip, self._of(self._groups, picks)
        crossbars = int(groups @ self._of(self._crossbars, picks))
        memory = int(groups @ self._of(self._memory, picks)) * chip.element_bytes
        short_of_memory = (
            memory / usable_memory(chip) / chip.element_bytes > crossbars / chip.crossbars_per_core
        )
        return (
            f"the network does not fit: it needs {crossbars:,} crossbars of "
            f"{chip.crossbar_rows}x{chip.crossbar_columns} and about {memory:,} bytes of local "
            f"memory, on {self._cores_taken(picks)} cores; the chip has {cores} with "
            f"{chip.crossbars_per_core} crossbars and {chip.local_memory_bytes:,} bytes each. "
            f"Use --cores auto, or raise {'--local-memory' if short_of_memory else '--crossbar-count'}"
        )

    def _purchase(self, cost: Table, price: Table, budget: float) -> Ints:
        """The cheapest picks within the budget, or else those of the lowest price."""
        low, high = np.log(1e-4), np.log(1e13)
        for _ in range(16):
            middle = (low + high) / 2
            spent = self._of(price, (cost + np.exp(middle) * price).argmin(axis=1)).sum()
            low, high = (middle, high) if spent > budget else (low, middle)
        return (cost + np.exp(high) * price).argmin(axis=1)

    def _total_energy(self, picks: Ints, time: float, cores: int) -> float:
        leak = self.chip.core_config.local_memory_config.static_power * cores * time
        return max(self._of(self._energy, picks).sum() + leak, 1e-9)

    def _spread_work(self, picks: Ints, cores: int) -> float:
        return self._of(self._groups * self._busy, picks).sum() / cores

    def _for_latency(self, price: Table, budget: float, cores: int) -> Ints:
        picks = self._for_throughput(price, budget, cores)
        steps = np.ones(len(picks))
        intervals = (self._rows - 1) * self._of(price, picks) / budget
        best = (np.inf, picks)
        for turn in range(_ROUNDS):
            latency, step_counts, interval_counts = self._model.critical_path(
                self._of(self._step, picks), self._of(self._interval, picks)
            )
            latency = max(latency, self._spread_work(picks, cores))
            energy = self._total_energy(picks, latency, cores)
            best = min(best, (latency * energy**_ENERGY_EXPONENT, picks), key=lambda x: x[0])
            rate = 1 / (turn + 8)
            steps += rate * (step_counts - steps)
            intervals += rate * (interval_counts - intervals)
            cost = steps[:, None] * self._step + intervals[:, None] * self._interval
            picks = self._purchase(
                cost + _ENERGY_EXPONENT * latency / energy * self._energy, price, budget
            )
        return best[1]

    def _for_throughput(self, price: Table, budget: float, cores: int) -> Ints:
        """The lowest limit on any group's time at which the cheapest mappings are affordable."""
        work = self._groups * self._busy
        price = price + 1e-3 * work / work.min(axis=1).max()

        def cheapest(limit: float) -> Ints:
            return np.where(self._busy <= limit, price, np.inf).argmin(axis=1)

        low, high = self._busy.min(axis=1).max(), self._busy.max()
        for _ in range(24):
            middle = np.sqrt(low * high)
            over = self._of(price, cheapest(middle)).sum() > budget
            low, high = (middle, high) if over else (low, middle)
        return cheapest(high * (1 + 1e-9))
