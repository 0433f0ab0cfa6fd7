"""The latency, period and energy that a choice of mappings would have, without lowering it.

`transfers.py` corrects each actor's time for its neighbours' mappings. From those times,
`sharing.py` gives the latency and `stages.py` the period. Global memory and energy are added here.
"""

from typing import NamedTuple

import numpy as np

from pimdsl.ir.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.spatial_plan_resources.sharing import SharedCores
from pimdsl.transforms.spatial_plan_resources.stages import least_period_ns
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, Table, picked
from pimdsl.transforms.spatial_plan_resources.transfers import Transfers

_QUEUEING = 0.5
"""Where global memory is as busy as the cores are, the run takes half this share longer. Fitted."""
_SECOND_FIGURE = 0.06
"""The exponent of the figure that the objective does not name. So of two choices that are all but
equally quick, the one with less energy wins, and the reverse."""
_MANY_STRIPS, _SIZE_EXPONENT = 10_000, 0.3
"""A program with far more strips than this may double for a fifth less time. Each is a chance to
wait that no forecast sees, and takes instructions and compile time."""
_SIZE_EXPONENT_WITH_OVERLAP = 0.1
"""A core that overlaps instructions works on while it waits, so it may double for 7% less."""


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
        self.table, self.transfers, self._cores = table, Transfers(table), SharedCores(table)
        self._step_share = np.minimum(table.step_ns / np.maximum(table.busy_ns, 1e-9), 1)
        self._loaders, index = table.column("loaders"), {x: n for n, x in enumerate(table.actors)}
        self._first_edges = [
            (index[supplier], index[reader])
            for reader in table.actors
            for supplier in reader.suppliers
            if supplier in index and self._loaders[index[supplier]].any()
        ]
        overlaps = table.chip.core_config.rob_size > 1
        self._size_exponent = _SIZE_EXPONENT_WITH_OVERLAP if overlaps else _SIZE_EXPONENT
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
        return figures.aim(objective) * size**self._size_exponent

    def _figures(self, picks: Ints) -> Figures | None:
        table, groups = self.table, picked(self.table.groups, picks)
        if table.exceeds_crossbars(picks) or not groups.any():
            return None
        extra_ns = self.transfers.extra_ns(picks)
        busy_ns = picked(table.busy_ns, picks) + extra_ns
        step_ns = picked(table.step_ns, picks) + extra_ns * picked(self._step_share, picks)
        if (cores_ns := self._cores.latency_ns(picks, busy_ns, step_ns)) is None:
            return None
        # At worst, samples do not overlap at all.
        spans_ns = self._spans_ns(picks, busy_ns, step_ns)
        stage_ns = least_period_ns(spans_ns, groups, picked(table.space, picks), table.cores)
        stage_ns = min(stage_ns, cores_ns)

        loads_ns, serial_ns, dynamic_pj = (
            picked(each, picks).sum() for each in (table.loads_ns, table.serial_ns, table.energy_pj)
        )
        latency_ns, period_ns = (_with_loads(x, loads_ns) + serial_ns for x in (cores_ns, stage_ns))
        cores = min(int(groups.sum()), table.cores)
        energy_pj = total_energy(table.costs, cores, latency_ns, dynamic_pj)
        return Figures(latency_ns, period_ns, energy_pj)

    def _spans_ns(self, picks: Ints, busy_ns: Table, step_ns: Table) -> Table:
        """Groups with loaders all start together, and the last ends when its reader gets to it."""
        spans_ns = busy_ns.copy()
        for first, reader in self._first_edges:
            if self._loaders[first, picks[first]]:
                drained_ns = step_ns[first] + busy_ns[reader] - step_ns[reader]
                spans_ns[first] = max(spans_ns[first], drained_ns)
        return spans_ns


def _with_loads(cores_ns: float, loads_ns: float) -> float:
    """Loads begin to queue well before global memory is busy all the time."""
    return max(cores_ns, loads_ns) + _QUEUEING * loads_ns**2 / max(cores_ns + loads_ns, 1e-9)
