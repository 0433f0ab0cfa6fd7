"""The steps that write matrices to crossbars, and free those crossbars again.

A core has 4 crossbars to spare. Phase 1 gives it groups A and B with 2 each, and phase 2 gives it C
with 2. When A's last task ends, its crossbars are freed, and C can be written while B still works.
So no core waits for a phase to end.

This cannot get stuck. A core writes its matrices in the order of their phases, those of one phase
fit together, and no task needs one of a later phase.

Steps that concern crossbars have negative numbers: `~(2 * n)` for write n, and `~(2 * n + 1)` for
freeing what that wrote.
"""

from collections import deque

import numpy as np

from pimdsl.ir.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers
from pimdsl.transforms.pim_merge_compute_nodes.order import grouped
from pimdsl.transforms.pim_merge_compute_nodes.phases import Phases
from pimdsl.transforms.pim_merge_compute_nodes.resources import crossbars_of


def write_and_is_free(steps: Ints) -> tuple[Ints, Ints]:
    return np.divmod(~steps, 2)


class Writes:
    """A write for each matrix of each core in each phase, so replicas on one core share theirs.

    A *turn* is a group in one phase. Its tasks wait for all its writes.
    """

    def __init__(self, phases: Phases, buffers: Buffers, costs: Costs):
        self.phases, banks = phases, phases.banks
        tasks, matrices = phases.uses
        position = np.zeros(len(phases.of_task), np.int64)
        position[buffers.order] = np.arange(len(buffers.order))
        by_use = np.argsort(position[tasks], kind="stable")
        tasks, matrices = tasks[by_use], matrices[by_use]

        keys = self.array_groups(tasks, matrices) * buffers.core_count + buffers.task_core[tasks]
        _, firsts, write = np.unique(keys, return_index=True, return_inverse=True)
        self.first_task, self.matrix = tasks[firsts], matrices[firsts]
        self.core, self.bank = buffers.task_core[self.first_task], banks.bank_of[self.matrix]
        self.in_order = np.argsort(firsts)
        """By first use in the reference order."""
        self.crossbars = np.array([bank.crossbars(costs.chip) for bank in banks.banks])[self.bank]
        self.core_ns, self.host_ns = np.array([b.write_ns(costs) for b in banks.banks])[self.bank].T
        resident = buffers.order[~phases.is_rewritten[buffers.order]]
        taken = crossbars_of(buffers.graph, resident, buffers.task_core)
        self.room = costs.chip.crossbars_per_core - taken
        """The crossbars that each core has for the phases."""

        turn_keys = phases.task_group[tasks] * phases.turns.phase_count + phases.of_task[tasks]
        turn = np.unique(turn_keys, return_inverse=True)[1]
        self.turn_of_task = dict(zip(tasks.tolist(), turn.tolist(), strict=True))
        self.tasks_of_turn = grouped(turn, tasks, turn.max() + 1)
        self.writes_of_turn = grouped(turn, write, turn.max() + 1)
        self.turns_of_write = grouped(write, turn, len(firsts))

    def array_groups(self, tasks: Ints, matrices: Ints | int) -> Ints:
        """The numbers by which cores know these matrices, while these tasks need them."""
        return self.phases.of_task[tasks] * self.phases.banks.matrix_count + matrices


class Crossbars:
    """What the crossbars of all cores hold, while the list scheduler plays a program through."""

    def __init__(self, writes: Writes):
        self.writes, self._room = writes, writes.room.tolist()
        self._cores, self._sizes = writes.core.tolist(), writes.crossbars.tolist()
        self._queues = [deque[int]() for _ in self._room]
        for write in writes.in_order.tolist():
            self._queues[self._cores[write]].append(write)
        self._unwritten = list(map(len, writes.writes_of_turn))
        self._unfinished = list(map(len, writes.tasks_of_turn))
        self._users = list(map(len, writes.turns_of_write))

    def next_write(self, core: int) -> int | None:
        """If the core has room for it."""
        queue = self._queues[core]
        return queue[0] if queue and self._sizes[queue[0]] <= self._room[core] else None

    def write(self, core: int) -> tuple[int, list[int]]:
        """Makes the next write. Gives its step, and the tasks that now have all their matrices."""
        write, tasks = self._queues[core].popleft(), []
        self._room[core] -= self._sizes[write]
        for turn in self.writes.turns_of_write[write]:
            self._unwritten[turn] -= 1
            if not self._unwritten[turn]:
                tasks += self.writes.tasks_of_turn[turn]
        return ~(2 * write), tasks

    def finish(self, task: int) -> list[int]:
        """The steps that free what no task needs after this one."""
        if (turn := self.writes.turn_of_task.get(task)) is None:
            return []
        self._unfinished[turn] -= 1
        steps = []
        for write in [] if self._unfinished[turn] else self.writes.writes_of_turn[turn]:
            self._users[write] -= 1
            if not self._users[write]:
                self._room[self._cores[write]] += self._sizes[write]
                steps.append(~(2 * write + 1))
        return steps
