"""Ordering each core's tasks and transfers, within its memory.

Core 0 has finished row 3, and could begin row 4, which takes 100 ns. Core 1 needs row 3, but is
busy for 10 ns more, and a transfer blocks both ends. So either row 4 waits 10 ns, or the reader of
row 3 waits 100. Core 0 takes the choice that leaves the shorter path to the network's end.

This is list scheduling in simulated time, with inserted idle time. Whenever a core is free, it
makes every move whose partner is free too, and then starts its ready task with the highest bottom
level. Each step joins the end of its cores' sequences, so all follow one global order.

It cannot get stuck. A pool admits its buffers in the reference order, as far ahead as it has
slots, and with `least_slots` that order itself can always go on.
"""

from collections import deque
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from pimdsl.ir.syntax import Ints
from pimdsl.transforms.pim_merge_compute_nodes.buffers import HOST, Buffers
from pimdsl.transforms.pim_merge_compute_nodes.groups import Times
from pimdsl.transforms.pim_merge_compute_nodes.steps import Move, Steps
from pimdsl.transforms.pim_merge_compute_nodes.writes import Crossbars, Writes

_RESTING_SLOTS = 2
"""Where instructions overlap, a slot's next writer would have to wait for its last reader. So a
freed slot rests until this many more of its pool have been freed."""


@dataclass
class Schedule:
    buffers: Buffers
    sequences: list[list[int]]
    """The steps of each core. A transfer is in two of them."""
    position: Ints
    """Each step's place in the global order, or -1 for one that is not needed."""
    slot: Ints
    """Of each buffer."""
    slots: Ints
    """How many each pool has."""
    starts: Times
    ends: Times
    """Of each core's first step, and of its last."""
    rewrites: Writes | None = None

    @property
    def latency(self) -> float:
        return float(self.ends.max())

    @property
    def longest_span(self) -> float:
        """From a core's first step to its last, which bounds the period when the programs loop."""
        return float((self.ends - self.starts).max())


class _Pool:
    def __init__(self, buffers: list[int], capacity: int, resting: int):
        """The last `resting` slots to be freed are taken only when there is room for no other."""
        self.buffers, self.capacity = buffers, capacity
        self._resting: deque[int] = deque()
        self._most_resting = resting
        self.slots = self._released = 0
        self._free: list[int] = []
        self.padding: dict[int, list[object]] = {}
        """What each slot still holds from its last strip."""

    def take(self) -> int:
        if self._free:
            return heappop(self._free)
        if self.slots == self.capacity:
            return self._resting.popleft()
        self.slots += 1
        return self.slots - 1

    def release(self, slot: int) -> int | None:
        """Gives the buffer that may now have a slot."""
        self._resting.append(slot)
        if len(self._resting) > self._most_resting:
            heappush(self._free, self._resting.popleft())
        self._released += 1
        turn = self.capacity + self._released - 1
        return self.buffers[turn] if turn < len(self.buffers) else None


class _Core:
    def __init__(self, number: int, release: float):
        self.number = number
        self.sequence: list[int] = []
        self.started_at = self.free_at = self.port_free_at = release
        self.ready_tasks: list[tuple[float, int]] = []
        """A heap of the tasks that could run."""
        self.ready_moves: dict[_Core, list[tuple[float, int]]] = {}
        """For each partner, itself included, a heap of the moves that could be made with it."""


class ListScheduler:
    def __init__(self, steps: Steps, slot_limits: Ints, idle_limit: float, releases: Times):
        """A core idles for at most `idle_limit` times the task that it could run instead, and does
        nothing before its release time."""
        buffers, self._steps, self._idle_limit = steps.buffers, steps, idle_limit
        self._tasks = buffers.graph.task_count
        self._cores = [_Core(*each) for each in enumerate(releases.tolist())]
        self._task_core = [self._cores[number] for number in buffers.task_core.tolist()]
        resting = _RESTING_SLOTS * (buffers.graph.chip.core_config.rob_size > 1)
        self._pools = [
            _Pool(members.tolist(), limit, resting)
            for members, limit in zip(buffers.pools.members, slot_limits.tolist(), strict=True)
        ]
        self._pool_of = [self._pools[pool] for pool in buffers.pools.of_buffer.tolist()]

        # A step is ready when all that it reads is written, and all that it writes is admitted.
        self._waits = [len(a) + len(b) for a, b in zip(steps.reads, steps.writes, strict=True)]
        # A task whose matrices are rewritten waits for those too.
        self._crossbars = steps.rewrites and Crossbars(steps.rewrites)
        for task in steps.rewrites.turn_of_task if steps.rewrites else ():
            self._waits[task] += 1
        self._unread, self._unwritten = list(map(len, steps.readers)), list(map(len, steps.writers))
        self._unfetched = set(range(buffers.fragment_count, len(buffers.core)))
        self._slot, self._position = [-1] * len(buffers.core), [-1] * len(self._waits)
        self._placed = 0
        self._now = self._host_free_at = 0.0
        self._events = sorted((core.free_at, core.number) for core in self._cores)

    def run(self) -> Schedule:
        for pool in self._pools:
            for buffer in pool.buffers[: pool.capacity]:
                self._admit(buffer)
        while self._events:
            self._now, number = heappop(self._events)
            if self._now >= self._cores[number].free_at:
                self._decide(self._cores[number])
        return Schedule(
            self._steps.buffers,
            [core.sequence for core in self._cores],
            np.array(self._position),
            np.array(self._slot),
            np.array([pool.slots for pool in self._pools]),
            starts=np.array([core.started_at for core in self._cores]),
            ends=np.array([core.free_at for core in self._cores]),
            rewrites=self._steps.rewrites,
        )

    def _admit(self, buffer: int) -> None:
        """A strip that comes wholly from outside has no writers, so its readers wait for this."""
        self._notify(self._steps.writers[buffer] or self._steps.readers[buffer])

    def _notify(self, steps: list[int]) -> None:
        waits = self._waits
        for step in steps:
            waits[step] -= 1
            if not waits[step]:
                self._make_ready(step)

    def _make_ready(self, step: int) -> None:
        if step < self._tasks:
            heappush(self._task_core[step].ready_tasks, (self._steps.priority[step], step))
            return
        move = self._steps.moves[step - self._tasks]
        sender = self._cores[move.sender]
        receiver = sender if move.receiver == HOST else self._cores[move.receiver]
        if receiver not in sender.ready_moves:
            sender.ready_moves[receiver] = receiver.ready_moves[sender] = []
        # A move is as urgent as the task that waits for it, and a store goes before all others.
        priority = -np.inf if move.receiver == HOST else self._steps.priority[move.first_reader]
        heappush(sender.ready_moves[receiver], (priority, step))

    def _decide(self, core: _Core) -> None:
        """The most urgent move with a free partner; else a short wait for one; else a task.

        A write to crossbars is as urgent as the first task that needs it.
        """
        chosen, moves, now = None, core.ready_moves, self._now
        for partner, queue in moves.items():
            if partner.free_at <= now and (chosen is None or queue[0] < moves[chosen][0]):
                chosen = partner
        if chosen is not None:
            self._make_move(core, chosen)
        elif self._crossbars and self._write_if_due(core, self._crossbars):
            return
        elif core.ready_tasks:
            if (until := self._worth_waiting_until(core)) < np.inf:
                heappush(self._events, (until, core.number))
            else:
                self._run_next_task(core)

    def _worth_waiting_until(self, core: _Core) -> float:
        """When the first partner will be free whose move should go before the core's next task."""
        priority, task = core.ready_tasks[0]
        task_ns, soonest = self._steps.task_time[task], np.inf
        for partner, queue in core.ready_moves.items():
            wait_ns = partner.free_at - self._now
            # A priority is minus the time from a step's start to the network's end.
            task_after_wait, move_after_task = wait_ns - priority, task_ns - queue[0][0]
            if task_after_wait < move_after_task and wait_ns < self._idle_limit * task_ns:
                soonest = min(soonest, partner.free_at)
        return soonest

    def _write_if_due(self, core: _Core, crossbars: Crossbars) -> bool:
        if (write := crossbars.next_write(core.number)) is None:
            return False
        writes = crossbars.writes
        priority = self._steps.priority[writes.first_task[write]]
        if core.ready_tasks and core.ready_tasks[0][0] < priority:
            return False
        step, tasks = crossbars.write(core.number)
        core.sequence.append(step)
        self._occupy(core, self._turn_at_host(writes.host_ns[write]) + writes.core_ns[write])
        self._notify(tasks)
        return True

    def _make_move(self, core: _Core, partner: _Core) -> None:
        _, step = heappop(core.ready_moves[partner])
        if not core.ready_moves[partner]:
            del core.ready_moves[partner]
            partner.ready_moves.pop(core, None)
        move = self._steps.moves[step - self._tasks]
        if core is partner:
            self._occupy(core, self._end_of_local(move, self._now))
            self._append(step, core)
        else:
            sender, receiver = self._cores[move.sender], self._cores[move.receiver]
            start = max(self._now, sender.port_free_at, receiver.port_free_at)
            sender.port_free_at = start + move.port_busy
            self._occupy(sender, start + move.sender_busy)
            self._occupy(receiver, start + move.duration)
            self._append(step, sender, receiver)
        self._finish(step)

    def _end_of_local(self, move: Move, start: float) -> float:
        if move.host_busy:
            start = max(start, self._turn_at_host(move.host_busy))
        return start + move.duration

    def _turn_at_host(self, busy_ns: float) -> float:
        """Global memory serves one core at a time, but others use the gaps between its requests."""
        turn = max(self._host_free_at, self._now)
        self._host_free_at = turn + busy_ns
        return turn

    def _run_next_task(self, core: _Core) -> None:
        """Or loads one strip for it: cores take turns at global memory, a request each."""
        (_, task), start = core.ready_tasks[0], self._now
        for buffer in self._steps.reads[task]:
            if buffer in self._unfetched:
                host_was_free_at = self._host_free_at
                start = self._fetch(core, buffer, start)
                if self._host_free_at > host_was_free_at:
                    self._occupy(core, start)
                    return
        heappop(core.ready_tasks)
        self._append(task, core)
        self._occupy(core, start + self._steps.task_time[task])
        self._finish(task)
        if self._crossbars:
            core.sequence += self._crossbars.finish(task)

    def _fetch(self, core: _Core, strip: int, time: float) -> float:
        """Adds what a strip takes from outside, but for padding that its slot still holds."""
        self._unfetched.remove(strip)
        self._allocate(strip)
        held, slot = self._pool_of[strip].padding, self._slot[strip]
        kept, held[slot] = held.get(slot, ()), []
        for step in self._steps.fetches[strip]:
            move = self._steps.moves[step - self._tasks]
            held[slot].append(move.padding)
            if move.padding is None or move.padding not in kept:
                time = self._end_of_local(move, time)
                self._append(step, core)
        return time

    def _occupy(self, core: _Core, until: float) -> None:
        core.free_at = until
        heappush(self._events, (until, core.number))

    def _append(self, step: int, *cores: _Core) -> None:
        self._position[step] = self._placed
        self._placed += 1
        for core in cores:
            if not core.sequence:
                core.started_at = self._now
            core.sequence.append(step)

    def _allocate(self, buffer: int) -> None:
        if self._slot[buffer] < 0:
            self._slot[buffer] = self._pool_of[buffer].take()

    def _finish(self, step: int) -> None:
        """Tells the readers of what is now complete, and frees the slots that nobody will read."""
        reads, writes = self._steps.reads[step], self._steps.writes[step]
        for buffer in writes:
            self._allocate(buffer)
            self._unwritten[buffer] -= 1
            if not self._unwritten[buffer]:
                self._notify(self._steps.readers[buffer])
        for buffer in reads:
            self._unread[buffer] -= 1
        for buffer in reads + writes:
            if not self._unread[buffer]:
                admitted = self._pool_of[buffer].release(self._slot[buffer])
                if admitted is not None:
                    self._admit(admitted)
