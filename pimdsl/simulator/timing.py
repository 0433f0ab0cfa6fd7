"""The latency, period and energy of a program, and where they go."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.errors import PimError, PimNote
from pimdsl.simulator.bound import Bound, lower_bound
from pimdsl.simulator.efficiency import Efficiency, efficiency_of
from pimdsl.simulator.engines import MAX_ROUNDS, Progress, engine_for
from pimdsl.simulator.links import LINK_LOAD, link_loads
from pimdsl.simulator.timeline import Timeline, build_timeline
from pimdsl.simulator.trace import Trace
from pimdsl.simulator.work import PS_PER_NS, Unit
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Costs
from pimdsl.target.listing import Listing
from pimdsl.target.load import load_chip, load_footprint, load_listing
from pimdsl.target.notes import note_free_writes
from pimdsl.target.resolve import resolve_target

# Looping stops once the cores' paces agree to this share. Failing that, it stops after a number of
# steps, which is small once the period changes by less than this share.
_SETTLED = 0.002
_CHEAP_STEPS = 300_000
_AFFORDABLE_STEPS = 5_000_000
_STALL_POWERS = [
    f"{part}_dynamic_power"
    for part in ("inst_decode", "inst_decode_offset", "reg_file_read", "reg_file_write", "scalar")
]


@dataclass(frozen=True)
class Usage:
    """Time on cores, and dynamic energy. Both tables have a key for each kind of unit."""

    time_ns: dict[str, float]
    energy_pj: dict[str, float]
    waiting_ns: float
    """For another core, the core's own port, a link or global memory, with no unit at work."""

    @property
    def busy_ns(self) -> float:
        return sum(self.time_ns.values())

    def as_dict(self) -> dict[str, Any]:
        return {"busy_ns": self.busy_ns, **vars(self)}


class Timing:
    """One sample's run on a chip. The period and the breakdowns are worked out when first read."""

    def __init__(self, listing: Listing, chip: Chip, progress: Progress | None = None) -> None:
        if chip.is_physical:
            _note_unknown_shapes(listing)
        else:
            _note_differences(chip)
        if listing.rewrites:
            note_free_writes(chip)
        self.chip = chip
        self.listing, self._progress = listing, progress
        self._engine = engine_for(listing, chip)
        self.traces = self._engine.run_once(progress)

    def __repr__(self) -> str:
        return f"Timing(latency_ns={self.latency_ns}, energy_pj={self.energy_pj})"

    @property
    def instructions(self) -> int:
        return sum(len(core.code) for core in self.listing.cores)

    @cached_property
    def latency_ns(self) -> float:
        """Until the last core ends, when each program runs once."""
        return max((trace.end for trace in self.traces), default=0) / PS_PER_NS

    @cached_property
    def period_ns(self) -> float:
        """Between samples, in the steady state, when the programs loop."""
        ends: list[NDArray[np.int64]] = []
        period = 0.0
        for round_ends in self._engine.rounds():
            ends.append(round_ends)
            rounds, span = len(ends), len(ends) // 2
            if not span:
                continue
            # Each core's pace over the later half of the rounds. The slowest sets the period.
            paces = (ends[-1] - ends[-1 - span]) / span
            previous, period = period, float(paces.max())
            in_step = period - paces.min() <= _SETTLED * period
            steady = abs(period - previous) <= _SETTLED * period
            enough_steps = _CHEAP_STEPS if steady else _AFFORDABLE_STEPS
            if in_step or (rounds >= 4 and rounds * self._engine.steps >= enough_steps):
                break
            if self._progress:
                self._progress(rounds, MAX_ROUNDS)
        if self._progress:
            self._progress(MAX_ROUNDS, MAX_ROUNDS)
        return period / PS_PER_NS

    @property
    def energy_pj(self) -> float:
        return self.dynamic_energy_pj + self.static_energy_pj

    @cached_property
    def dynamic_energy_pj(self) -> float:
        return sum(float(t.work.energy.sum() + t.work.control_energy.sum()) for t in self.traces)

    @cached_property
    def static_energy_pj(self) -> float:
        powered = len(self.listing.cores) - self.listing.absent_cores
        return Costs(self.chip).static_power(powered) * self.latency_ns

    @property
    def busy_share(self) -> float:
        """Of the time of all the chip's cores, the part spent neither waiting nor idle."""
        return self.total.busy_ns / (self.chip.cores * self.latency_ns or 1)

    @cached_property
    def efficiency(self) -> Efficiency:
        """Area, mean power, TOPS and the like, and the energy by part."""
        work = [trace.work for trace in self.traces]
        return efficiency_of(self.listing, self.chip, work, self.latency_ns, self.static_energy_pj)

    @cached_property
    def bound(self) -> Bound | None:
        """What no mapping of this network could beat on this chip, if its sizes are recorded."""
        return lower_bound(self.listing.products, self.chip)

    @cached_property
    def total(self) -> Usage:
        return _usage(self._tables[0].sum(axis=0))

    @cached_property
    def by_core(self) -> tuple[Usage, ...]:
        return tuple(map(_usage, self._tables[0]))

    @cached_property
    def by_layer(self) -> dict[str, Usage]:
        """Summed over the cores. Instructions of no layer are under the empty name."""
        names = ("", *self.listing.layer_names)
        merged: dict[str, NDArray[np.float64]] = {}
        for name, table in zip(names, self._tables[1], strict=True):
            if table.any():
                merged[name] = merged.get(name, 0) + table
        return {name: _usage(table) for name, table in merged.items()}

    @cached_property
    def link_loads(self) -> NDArray[np.void]:
        """A `LINK_LOAD` record for each link of the mesh that carries data, the busiest first."""
        return link_loads(self.listing, self.chip, self._engine.work)

    @cached_property
    def crossbars(self) -> tuple[int, ...]:
        """For each core, the most that hold a matrix at once."""
        return tuple(use.crossbars for use in self.listing.crossbar_uses(self.chip))

    @cached_property
    def cell_writes(self) -> int:
        """The most writes that any cell takes for one sample, if nothing levels the wear."""
        return max((use.cell_writes for use in self.listing.crossbar_uses(self.chip)), default=0)

    def timeline(self) -> Timeline:
        return build_timeline(self.listing, self.traces)

    def as_dict(self) -> dict[str, Any]:
        """Every figure but the timeline, ready for JSON."""
        keys = "latency_ns period_ns energy_pj dynamic_energy_pj static_energy_pj busy_share"
        return {
            "target": self.chip.name,
            "instructions": self.instructions,
            **({"cell_writes": self.cell_writes} if self.listing.rewrites else {}),
            **{key: getattr(self, key) for key in keys.split()},
            **asdict(self.efficiency),
            "bound": self.bound and self.bound._asdict(),
            "total": self.total.as_dict(),
            "by_core": [usage.as_dict() for usage in self.by_core],
            "by_layer": {name: usage.as_dict() for name, usage in self.by_layer.items()},
            "link_loads": [
                dict(zip(LINK_LOAD.names or (), link, strict=True))
                for link in self.link_loads.tolist()
            ],
        }

    @cached_property
    def _tables(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """By core, and by layer."""
        layers = 1 + len(self.listing.layer_names)
        by_core, by_layer = _empty_table(len(self.traces)), _empty_table(layers)
        for core, trace in enumerate(self.traces):
            table = _table(trace, layers)
            by_core[core] = table.sum(axis=0)
            by_layer += table
        return by_core, by_layer


def time_program(
    path: str | Path,
    target: str | Path | Chip | None = None,
    progress: Progress | None = None,
    *,
    chip_fields: Mapping[str, object] | None = None,
) -> Timing:
    """Time any pimsim-nn program on disk, on `target` or else on the chip that it carries."""
    listing = load_listing(path)
    base = load_chip(path) if target is None else target
    if base is None:
        raise PimError(f"{path} does not say which chip it is for; name one with --target")
    chip = resolve_target(base, fields=chip_fields)
    is_other_chip = target is not None or chip != base
    if is_other_chip and (footprint := load_footprint(path, listing)):
        footprint.require_fit(listing, chip)
    return Timing(listing, chip, progress)


def _note_unknown_shapes(listing: Listing) -> None:
    if any(any(core.crossbars) and core.shapes is None for core in listing.cores):
        warnings.warn(
            "the program comes without its matrices, so each is priced as if it filled its "
            "crossbars",
            PimNote,
            stacklevel=3,
        )


def _note_differences(chip: Chip) -> None:
    """Say where this chip's figures will not be pimsim-nn's."""
    core = chip.core_config
    if powers := [name for name in _STALL_POWERS if getattr(core, name)]:
        warnings.warn(
            f"the energy counts {', '.join(powers)} once per instruction; pimsim-nn also counts "
            "that power in some of the cycles in which a core stalls, and gives more",
            PimNote,
            stacklevel=3,
        )


def _empty_table(rows: int) -> NDArray[np.float64]:
    """In each row: busy time, energy and waiting time, each by unit."""
    return np.zeros((rows, 3, len(Unit)))


def _table(trace: Trace, layers: int) -> NDArray[np.float64]:
    work, table = trace.work, _empty_table(layers)
    working, waiting = trace.time_by_row()
    scalar_time = np.minimum(work.scalar_time, working)
    for row, units, amounts in (
        (0, work.units, (working - scalar_time) / PS_PER_NS),
        (0, Unit.SCALAR, scalar_time / PS_PER_NS),
        (1, work.units, work.energy),
        (1, Unit.SCALAR, work.control_energy),
        (2, work.units, waiting / PS_PER_NS),
    ):
        cells = (work.layers + 1) * len(Unit) + units
        table[:, row] += np.bincount(cells, amounts, layers * len(Unit)).reshape(layers, -1)
    return table


def _usage(table: NDArray[np.float64]) -> Usage:
    names = [unit.name.lower() for unit in Unit]
    time, energy, waiting = table.tolist()
    return Usage(
        dict(zip(names, time, strict=True)), dict(zip(names, energy, strict=True)), sum(waiting)
    )
