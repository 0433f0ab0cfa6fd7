"""Planning a network whose weights exceed the chip's crossbars. docs/rewriting.md has an example.

Each core's crossbars are split in two. The *resident* part keeps its weights for good, and the
phases take turns on the rest. More resident crossbars save writes, but leave smaller phases, with
fewer replicas and narrower calls. So a few splits are estimated:

1. `_Split` makes those layers resident that save most for each crossbar that they take.
2. `cuts.py` cuts the actors into phases, with the prices of `writes.py` for the other layers.
3. Single groups of those other layers fill what is left of the resident part.

The best split wins, and each of its phases is then allocated as if it were a network of its own.
"""

from bisect import bisect_left
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from pimdsl.analysis.loops import steps_of
from pimdsl.analysis.packing import worst_fit
from pimdsl.ir.shapes import ceil_div
from pimdsl.ir.syntax import Ints
from pimdsl.strategies import Candidates
from pimdsl.transforms.spatial_plan_resources.allocation import allocate
from pimdsl.transforms.spatial_plan_resources.cuts import loop_bodies, quickest_cuts
from pimdsl.transforms.spatial_plan_resources.latency import aim_of
from pimdsl.transforms.spatial_plan_resources.loans import tables_for_phases
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, picked
from pimdsl.transforms.spatial_plan_resources.writes import WriteCost, with_writes, write_cost

_RESIDENT_SHARES = (1 / 4, 1 / 2, 3 / 4, 7 / 8)
"""Tried besides none. The last is for a network that all but fits."""


class Choice(NamedTuple):
    """For one actor: a row of its candidates, and the rest of its mapping."""

    pick: int
    phase: int = 0
    resident: int = 0


def plan_phases(table: CandidateTable) -> list[Choice]:
    rows, split = min(
        ((rows, _best_split(own)) for rows, own in tables_for_phases(table)),
        key=lambda each: each[1].aim,
    )
    choices = zip(rows, split.choices(), strict=True)
    return [choice._replace(pick=int(own[choice.pick])) for own, choice in choices]


def _best_split(table: CandidateTable) -> "_Split":
    writes = [
        write_cost(actor, found, table.costs)
        for actor, found in zip(table.actors, table.candidates, strict=True)
    ]
    best = without_residents = _Split(table, writes, 0, [])
    # The phases need room for a group of any layer.
    most = table.chip.crossbars_per_core - max(each["crossbars"].min() for each in table.candidates)
    shares = np.multiply(_RESIDENT_SHARES, table.chip.crossbars_per_core).astype(int)
    for crossbars in sorted({*np.minimum(shares, most).tolist()} - {0}):
        split = _Split(table, writes, crossbars, without_residents.savings(crossbars))
        best = min(best, split, key=lambda each: each.aim)
    return best


class _ResidentPart:
    """So many crossbars on each core. Groups go there as the scheduler will put them."""

    def __init__(self, cores: int, crossbars: int):
        self._cores, self._crossbars = cores, crossbars
        self._groups: dict[int, list[int]] = {}
        """For each actor, the crossbars of each group that it has here."""

    def _holds(self, actor: int, own: list[int]) -> bool:
        needs = [need for _, each in sorted((self._groups | {actor: own}).items()) for need in each]
        if sum(needs) > self._cores * self._crossbars:
            return False
        return worst_fit(needs, self._cores)[1].max() <= self._crossbars

    def take_all(self, actor: int, own: list[int]) -> bool:
        if fits := self._holds(actor, own):
            self._groups[actor] = own
        return fits

    def take_some(self, actor: int, own: list[int]) -> int:
        """The first few of these groups. Gives their number."""
        counts = range(1, len(own) + 1)
        count = bisect_left(counts, True, key=lambda n: not self._holds(actor, own[:n]))
        self._groups[actor] = own[:count]
        return count


class _Saving(NamedTuple):
    ns_per_crossbar: float
    actor: int
    pick: int
    """The mapping that the actor would have if it were resident."""


class _Split:
    """The phases that result if `resident` crossbars of each core keep their weights."""

    def __init__(
        self, table: CandidateTable, writes: list[WriteCost], resident: int, savings: list[_Saving]
    ):
        self._whole, self._writes = table, list(writes)
        self._part = _ResidentPart(table.cores, resident)
        self._kept: dict[int, int] = {}
        """The pick of each resident actor."""
        for _, actor, pick in sorted(savings, key=lambda each: -each.ns_per_crossbar):
            if self._part.take_all(actor, self._groups(actor, pick)):
                self._kept[actor] = pick

        left = table.chip.crossbars_per_core - resident
        self._rows = [
            np.array([self._kept[actor]])
            if actor in self._kept
            else np.flatnonzero(found["crossbars"] <= left)
            for actor, found in enumerate(table.candidates)
        ]
        """For each actor, those of its candidates that it may take in a phase."""
        self._table = self._table_for(left)
        # A loop that exceeds the room for phases writes its layers again in every step.
        for body in (each for each in loop_bodies(table.actors) if not self._table.fits(each)):
            for actor in body:
                steps = steps_of(op.parent) if (op := table.actors[actor].op) else 1
                self._writes[actor] = WriteCost(*(steps * each for each in writes[actor]))
            self._table = self._table_for(left)
        self._cuts = quickest_cuts(self._table)

        picks, latency_ns = self._in_whole(self._cuts.picks), self._cuts.latency_ns
        energy_pj = picked(self._table.energy_pj, self._cuts.picks).sum()
        for actor, groups in self._resident_groups(picks).items():
            latency_ns -= groups * self._writes[actor].chip_ns(table.cores)[picks[actor]]
            energy_pj -= groups * self._writes[actor].energy_pj[picks[actor]]
        self.aim = aim_of(table.costs, table.cores, latency_ns, energy_pj)

    def _table_for(self, crossbars: int) -> CandidateTable:
        candidates = [self._priced(actor).where(rows) for actor, rows in enumerate(self._rows)]
        chip = self._whole.chip.with_fields({"crossbar_count": crossbars})
        return CandidateTable(self._whole.actors, chip, self._whole.options, candidates)

    def _groups(self, actor: int, pick: int) -> list[int]:
        """The crossbars of each."""
        found = self._whole.candidates[actor]
        return [int(found["crossbars"][pick])] * int(found.groups[pick])

    def _priced(self, actor: int) -> Candidates:
        found = self._whole.candidates[actor]
        if actor in self._kept:  # It takes only time from its phase.
            return Candidates(found.columns | {"crossbars": 0 * found["crossbars"]})
        return with_writes(found, self._writes[actor])

    def _in_whole(self, picks: Ints) -> list[int]:
        """From columns of this split's table to rows of all the candidates."""
        return [int(rows[pick % len(rows)]) for rows, pick in zip(self._rows, picks, strict=True)]

    def _rewritten(self, picks: list[int]) -> list[int]:
        return [
            actor
            for actor, pick in enumerate(picks)
            if actor not in self._kept and self._writes[actor].own_ns[pick]
        ]

    def savings(self, crossbars: int) -> list[_Saving]:
        """What each rewritten layer would save in a resident part of so many crossbars a core.

        Its mapping there may be no slower than it is now with its writes. A group may take half of
        a core's part, since with larger ones the placer could not even out the cores' work.
        """
        picks, cores, savings = self._in_whole(self._cuts.picks), self._whole.cores, []
        for actor in self._rewritten(picks):
            found, now = (
                self._whole.candidates[actor],
                self._priced(actor).where(np.array([picks[actor]])),
            )
            saved_ns = (
                now["serial"] + (now.groups * now["busy"] - found.groups * found["busy"]) / cores
            )
            allowed = (found["busy"] <= now["busy"] + now["serial"]) & (saved_ns > 0)
            allowed &= (found["crossbars"] > 0) & (found["crossbars"] <= ceil_div(crossbars, 2))
            if allowed.any():
                rate = allowed * saved_ns / np.maximum(found.groups * found["crossbars"], 1)
                savings.append(_Saving(rate.max(), actor, int(rate.argmax())))
        return savings

    def _resident_groups(self, picks: list[int]) -> dict[int, int]:
        """How many groups of each rewritten layer fit what is left of the resident part."""
        cores, part = self._whole.cores, deepcopy(self._part)

        def ns_per_crossbar(actor: int) -> float:
            pick = picks[actor]
            return self._writes[actor].chip_ns(cores)[pick] / self._groups(actor, pick)[0]

        actors = sorted(self._rewritten(picks), key=ns_per_crossbar, reverse=True)
        return {actor: part.take_some(actor, self._groups(actor, picks[actor])) for actor in actors}

    def choices(self) -> list[Choice]:
        columns = self._cuts.picks.copy()
        for actors in self._cuts.phases:
            own = self._table.of(actors)
            if own.least_cores <= own.cores and own.groups.any():
                # Each phase fills and drains the chip, so its latency sets the period as well.
                columns[actors] = allocate(own, "latency")
        picks = self._in_whole(columns)
        resident, choices, phase = self._resident_groups(picks), list(map(Choice, picks)), 0
        for actors in self._cuts.phases:
            written = [
                actor
                for actor in actors
                if actor in resident and resident[actor] < len(self._groups(actor, picks[actor]))
            ]
            phase += bool(written)
            for actor in written:
                choices[actor] = Choice(picks[actor], phase, resident[actor])
        return choices
