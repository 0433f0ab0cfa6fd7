"""The phase in which each task runs, where groups take turns on the crossbars.

The computes say in which phase their weights are written. Say that layer A has phase 1, and that B
has phase 2 and six groups, of which the chip holds four. Then there are three phases here: A, four
groups of B, and the other two. The tasks that add up B's parts use no crossbars, and so run in the
first phase that has all their inputs.

So a phase that does not fit is split, and a task that needs data from a later phase moves there.
The steps of a loop whose body does not fit are split in the same way, and write it again each time.
"""

from dataclasses import dataclass

import numpy as np

from pimdsl.analysis.packing import first_fit, worst_fit
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.dialects.spatial import MatmulOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.syntax import Ints
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.banks import Banks
from pimdsl.transforms.pim_merge_compute_nodes.order import (
    grouped,
    needed_groups,
    reference_order,
    strips_fed,
)
from pimdsl.transforms.pim_merge_compute_nodes.placement import UNPLACED, Turns
from pimdsl.transforms.pim_merge_compute_nodes.resources import crossbars_of
from pimdsl.transforms.pim_merge_compute_nodes.spilling import Mask, Times


@dataclass(frozen=True)
class Phases:
    banks: Banks
    of_task: Ints
    """They count from 0, and no task needs one of a later phase."""
    is_rewritten: Mask
    """Whether the matrices of each task are."""
    task_group: Ints
    turns: Turns

    @property
    def uses(self) -> tuple[Ints, Ints]:
        """A task and a matrix for each use of one that is rewritten."""
        rows = self.is_rewritten[self.banks.task]
        return self.banks.task[rows], self.banks.matrix[rows]

    def staging_bytes(self, chip: Chip) -> int:
        """The most local memory that weights take on their way to crossbars."""
        written = np.unique(self.banks.bank_of[self.uses[1]])
        banks = (self.banks.banks[each] for each in written.tolist())
        return max(bank.rows_in_load(chip) * bank.row_bytes(chip) for bank in banks)

    def write_times(self, costs: Costs) -> Times:
        """For each task, the ns to write the matrices that it is the first of its turn to need."""
        task, matrix = self.uses
        turn = self.task_group[task] * self.turns.phase_count + self.of_task[task]
        firsts = np.unique(turn * self.banks.matrix_count + matrix, return_index=True)[1]
        bank_ns = np.array([bank.write_ns(costs)[0] for bank in self.banks.banks])
        times = bank_ns[self.banks.bank_of[matrix[firsts]]]
        return np.bincount(task[firsts], times, len(self.of_task)).astype(float)


def lend_crossbars(graph: TaskGraph) -> None:
    """Where crossbars are scarce, the groups on a core share those that their products borrow."""
    chip, ops = graph.chip, (op for compute in graph.computes for op in compute.op.walk())
    loan = max((op.crossbars(chip) for op in ops if isinstance(op, MatmulOp)), default=0)
    if not 0 < loan < chip.crossbars_per_core:
        return
    needs = crossbars_of(graph, np.arange(graph.task_count), graph.task_group)[:, None]
    has_phases = any(np.any(compute.op.lane_phases) for compute in graph.computes)
    if has_phases or first_fit(needs, [chip.crossbars_per_core]).max() >= chip.cores:
        graph.lent_crossbars = loan
        graph.chip = chip.with_fields({"crossbar_count": chip.crossbars_per_core - loan})


def phases_of(graph: TaskGraph, may_rewrite: bool) -> Phases | None:
    """None if all weights are resident."""
    planned = graph.per_task(
        [np.resize(each.op.lane_phases or 0, each.frame.count) for each in graph.computes]
    )
    if not may_rewrite:
        _refuse(graph, planned > 0, "has phases, which need --rewrite-crossbars")
        return None
    order = reference_order(graph)
    task_group = needed_groups(graph, order)
    if not planned.any():
        needs = crossbars_of(graph, order, task_group)[:, None]
        if first_fit(needs, [graph.chip.crossbars_per_core]).max() < graph.chip.cores:
            return None
    banks = Banks(graph)
    is_needed = np.isin(np.arange(graph.task_count), order)
    if len(fixed := order[(planned[order] > 0) & ~banks.is_writable[order]]):
        has_matrices = crossbars_of(graph, fixed, np.arange(graph.task_count)) > 0
        cause = "has phases, so each matrix must be a whole weight, or a whole entry of a stack"
        _refuse(graph, has_matrices, cause)
    # If the resident weights leave no room, as where no plan has foreseen phases, none is resident.
    for wanted in (planned, np.maximum(planned, 1)):
        wanted = wanted * (banks.is_writable & is_needed)
        if wanted.any() and (found := _fitted(graph, order, task_group, banks, wanted)):
            return found
    return None


def _refuse(graph: TaskGraph, tasks: Mask, cause: str) -> None:
    if tasks.any():
        raise IRError(graph.computes[graph.task_compute[tasks.argmax()]].op, cause)


def _fitted(
    graph: TaskGraph, order: Ints, task_group: Ints, banks: Banks, planned: Ints
) -> Phases | None:
    """None if some group finds no room, even in a phase of its own."""
    is_rewritten, paths = planned > 0, _Paths(graph, order)
    tasks = np.flatnonzero(is_rewritten)
    resident = crossbars_of(graph, order[~is_rewritten[order]], task_group)
    packer = _Packer(graph, resident, crossbars_of(graph, tasks, task_group))
    if packer.room.min() < 0:
        return None

    # Tasks that are equally many rewritten layers deep cannot depend on each other.
    none = np.zeros_like(planned)
    keys = paths.longest(planned, none), paths.longest(none, is_rewritten), task_group
    turns, turn = np.unique(np.stack(keys)[:, tasks], axis=1, return_inverse=True)
    phase_of_turn: list[int] = []
    for groups in np.split(turns[2], np.flatnonzero(np.diff(turns[0])) + 1):
        if (phases := packer.add(groups.tolist())) is None:
            return None
        phase_of_turn += phases

    earliest = np.zeros_like(planned)
    earliest[tasks] = np.array(phase_of_turn)[turn.ravel()]
    of_task = paths.longest(earliest, none)
    by_group = grouped(task_group[tasks], of_task[tasks], len(resident))
    found = Turns(packer.crossbars, by_group, phase_of_turn[-1] + 1, packer.cores)
    return Phases(banks, of_task, is_rewritten, task_group, found)


class _Paths:
    def __init__(self, graph: TaskGraph, order: Ints):
        self._order, self._feeds, self._strips = (
            order.tolist(),
            strips_fed(graph),
            graph.strip_count,
        )
        self._reads = grouped(graph.reads.task, graph.reads.strip, graph.task_count)

    def longest(self, floors: Ints, lengths: Ints | Mask) -> Ints:
        """For each task: its length more than the most of those it reads, or else its floor."""
        of_strip, of_task, added = [0] * self._strips, floors.tolist(), lengths.tolist()
        for task in self._order:
            before = max([of_strip[strip] for strip in self._reads[task]], default=0)
            of_task[task] = own = max(before + added[task], of_task[task])
            for strip in self._feeds[task]:
                of_strip[strip] = max(of_strip[strip], own)
        return np.array(of_task)


class _Packer:
    """Fills phase after phase by first fit. Its cores prove that a placement exists."""

    def __init__(self, graph: TaskGraph, resident: Ints, crossbars: Ints):
        self.crossbars, chip = crossbars, graph.chip
        self.cores = np.full(len(resident), UNPLACED)
        """A group that has several turns takes them all on one core."""
        self.cores[resident > 0], taken = worst_fit(resident[resident > 0].tolist(), chip.cores)
        self.room = chip.crossbars_per_core - taken
        """What each core has for the phases."""
        self._phase = -1

    def add(self, groups: list[int]) -> list[int] | None:
        """A new phase for each of these turns: one for all if they fit, else several in order."""
        before = self.cores.copy()
        self._begin_phase()
        if all(map(self._take, sorted(groups, key=lambda group: -self.crossbars[group]))):
            return [self._phase] * len(groups)
        self.cores, self._phase, phases = before, self._phase - 1, []
        self._begin_phase()
        for group in groups:
            if not self._take(group):
                self._begin_phase()
                if not self._take(group):
                    return None
            phases.append(self._phase)
        return phases

    def _begin_phase(self) -> None:
        self._phase, self._left, self._members = self._phase + 1, self.room.copy(), set[int]()

    def _take(self, group: int) -> bool:
        if group not in self._members:
            has_room, core = self._left >= self.crossbars[group], self.cores[group]
            if not has_room[core := has_room.argmax() if core == UNPLACED else core]:
                return False
            self.cores[group] = core
            self._left[core] -= self.crossbars[group]
            self._members.add(group)
        return True
