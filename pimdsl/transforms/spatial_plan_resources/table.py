"""The candidates of all actors side by side, and whether a choice of them fits the chip.

With `busy_ns = [[90, 50, 30], [40, 25, 40]]`, the picks `[2, 0]` give the first actor its third
candidate and the second its first, and `picked(busy_ns, picks)` is `[30, 40]`.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from math import ceil

import numpy as np
from numpy.typing import NDArray

from pimdsl.analysis.packing import first_fit
from pimdsl.dialects.pim.module import Options
from pimdsl.ir.diagnostics import place_of
from pimdsl.ir.syntax import Ints
from pimdsl.strategies import Candidates, Context
from pimdsl.target.chip import MAX_CORES, Chip
from pimdsl.target.costs import Costs
from pimdsl.transforms.spatial_plan_resources.capacity import core_share, usable_bytes
from pimdsl.transforms.spatial_plan_resources.mappings import Shortlister
from pimdsl.transforms.spatial_plan_resources.network import Actor

Table = NDArray[np.float64]
"""A row for each actor, and a column for each of its candidates; short rows repeat."""

_SPARE_CORES = 1.3
"""`--cores auto` takes this many times the least that the network needs, to allow for replicas."""

_NO_CHOICE = Candidates.of(busy=0.0, step=0.0, crossbars=0, memory_bytes=0, energy=0.0, replicas=0)
"""For a join, or a plan whose mapping is given."""


def picked(table: Table, picks: Ints) -> Table:
    return table[np.arange(len(picks)), picks]


def with_waste(share: Table) -> Table:
    """Groups of 0.4 of a core pack two to a core, so each really takes 0.5."""
    return 1 / np.floor(1 / np.maximum(share, 1e-6))


class CandidateTable:
    """Times, crossbars, memory and space are those of one group; the rest is the actor's."""

    def __init__(
        self,
        actors: Sequence[Actor],
        chip: Chip,
        options: Options,
        candidates: Sequence[Candidates] = (),
    ):
        self.actors, self.chip, self.options = actors, chip, options
        self.costs, self.capacity = Costs(chip), (chip.crossbars_per_core, usable_bytes(chip))
        shortlister = Shortlister(Context(self.costs, options))
        self.candidates = candidates or [
            shortlister.candidates(op, actor) if (op := actor.unmapped_op) else _NO_CHOICE
            for actor in actors
        ]
        self.groups, self.crossbars = self.column("groups"), self.column("crossbars")
        self.busy_ns, self.step_ns = self.column("busy"), self.column("step")
        self.energy_pj, self.loads_ns = self.column("energy"), self.column("loads")
        self.strips = self.groups * self.column("strips")
        """That all the actor's groups receive."""
        self.serial_ns = self.column("serial")
        """What the actor adds to the latency however many cores there are, by loading weights."""
        self._estimated_bytes = self.column("memory_bytes")
        self.bytes = np.minimum(self._estimated_bytes, usable_bytes(chip))
        """A group that seems too large for any core counts as filling one."""
        self.has_oversize_groups = bool((self._estimated_bytes > self.bytes).any())
        self.space = core_share(chip, self.crossbars, self.bytes)
        self.leanest = self._find_leanest()
        """The picks that pack into the fewest cores, as far as is known."""
        self.least_cores, self.cores = self.cores_taken(self.leanest), chip.cores
        if options.auto_cores:
            self.cores = max(chip.cores, min(ceil(self.least_cores * _SPARE_CORES), MAX_CORES))

    def column(self, name: str) -> Table:
        """One of the estimates or fields of `Candidates`, with 0 where it is left out."""
        places = np.arange(max(map(len, self.candidates)))
        table = np.zeros((len(self.candidates), len(places)))
        for row, each in zip(table, self.candidates, strict=True):
            if (column := each.groups if name == "groups" else each.columns.get(name)) is not None:
                row[:] = column[places % len(column)]
        return table

    def of(self, actors: range) -> "CandidateTable":
        """For some of the actors, as if they had the chip to themselves."""
        own = slice(actors.start, actors.stop)
        return CandidateTable(self.actors[own], self.chip, self.options, self.candidates[own])

    def busier_by(self, extra_ns: Table) -> "CandidateTable":
        table = copy(self)
        table.busy_ns = self.busy_ns + extra_ns
        return table

    def on_cores(self, cores: int) -> "CandidateTable":
        """For so many of the chip's cores."""
        table = copy(self)
        table.cores = cores
        return table

    @property
    def lacks_crossbars(self) -> bool:
        return self.cores_taken(self.leanest, memory_scale=0) > self.cores

    def fits(self, actors: range) -> bool:
        """Whether the crossbars suffice for these actors, whatever memory they take."""
        return self._cores_for_crossbars(self.fewest_crossbars, actors) <= self.cores

    @cached_property
    def fewest_crossbars(self) -> Ints:
        """As `leanest`, but only crossbars count."""
        shares = self.crossbars / self.chip.crossbars_per_core
        guesses = self.leanest, *map(self._least, (shares, with_waste(shares)))
        return min(guesses, key=lambda picks: self._cores_for_crossbars(picks, range(len(picks))))

    def _cores_for_crossbars(self, picks: Ints, actors: range) -> int:
        groups, crossbars = (picked(each, picks)[actors] for each in (self.groups, self.crossbars))
        needs = np.repeat(crossbars.astype(np.int64), groups.astype(int))
        return int(first_fit(needs[:, None], [self.chip.crossbars_per_core]).max(initial=0)) + 1

    def cores_taken(self, picks: Ints, memory_scale: float = 1) -> int:
        return int(self.packed(picks, memory_scale).max(initial=0)) + 1

    def packs(self, picks: Ints) -> bool:
        """Whether the groups fit the chip, for a placer that cares only for space."""
        return not self.exceeds_crossbars(picks) and self.cores_taken(picks) <= self.cores

    def exceeds_crossbars(self, picks: Ints) -> bool:
        needed = picked(self.groups, picks) @ picked(self.crossbars, picks)
        return bool(needed > self.cores * self.chip.crossbars_per_core)

    def packed(self, picks: Ints, memory_scale: float = 1) -> Ints:
        """A core for each group, by first-fit-decreasing bin packing."""
        return first_fit(self.needs(picks, memory_scale), self.capacity)

    def needs(self, picks: Ints, memory_scale: float = 1) -> Ints:
        """A row for each group: its crossbars and its bytes."""
        sizes = picked(self.crossbars, picks), picked(self.bytes, picks) * memory_scale
        groups = picked(self.groups, picks).astype(int)
        return np.repeat(np.ceil(sizes).T.astype(np.int64), groups, axis=0)

    def _find_leanest(self) -> Ints:
        """The best of three guesses: the least space, space with its waste, or crossbars."""
        sizes = self.space, with_waste(self.space), self.crossbars
        return min(map(self._least, sizes), key=self.cores_taken)

    def _least(self, group_size: Table) -> Ints:
        """The small term prefers fewer groups among equals."""
        return (self.groups * (group_size + 1e-3)).argmin(axis=1)

    def shortage(self) -> str:
        chip, groups = self.chip, picked(self.groups, self.leanest)
        crossbars = picked(self.crossbars, self.leanest)
        memory = picked(self._estimated_bytes, self.leanest)
        text = (
            f"the network does not fit: it needs {int(groups @ crossbars):,} crossbars of "
            f"{chip.crossbar_rows}x{chip.crossbar_columns}, which take "
            f"{self.cores_taken(self.leanest, memory_scale=0)} cores; the chip has "
            f"{self.cores}, each with {chip.crossbars_per_core} "
            f"crossbar{'s' * (chip.crossbars_per_core > 1)} and {chip.local_memory_bytes:,} bytes"
        )
        if (op := self.actors[int(memory.argmax())].op) and memory.max() > chip.local_memory_bytes:
            text += f"; {place_of(op)} needs about {int(memory.max()):,} on a single core"
        return text
