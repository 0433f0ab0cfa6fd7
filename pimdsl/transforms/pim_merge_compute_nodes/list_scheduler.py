"""Ordering each core's tasks and transfers, within its memory.

The scheduler plays the program through. Whenever a core is between tasks, it makes every transfer
whose partner is free too, and then starts its most urgent task, unless a partner is about to be
free. Each step joins the end of its cores' sequences, so all follow one global order.

It cannot get stuck. A pool admits its buffers in the order of `Buffers`, as far ahead as it has
slots, and with `least_slots` that order itself can always go on.
"""

from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from pimdsl.dialects.syntax import Ints
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.buffers import HOST, Buffers
from pimdsl.transforms.pim_merge_compute_nodes.groups import Times
from pimdsl.transforms.pim_merge_compute_nodes.order import grouped

_PATIENCE = 0.2
"""A core waits for a partner for at most this share of the task that it could run instead."""


@dataclass
class Schedule:
    """Steps are tasks, and from `task_count` on the rows of `buffers.moves`."""

    buffers: Buffers
    sequences: list[list[int]]
    """The steps of each core. A transfer is in two of them."""
    position: Ints
    """Each step's place in the global order, or -1 for one that is not needed."""
    slot: Ints
    """Of each buffer."""
    slots: Ints
    """How many each pool has."""


class _Pool:
    def __init__(self, buffers: list[int], capacity: int):
        self.waiting, self.capacity = buffers, capacity
        self.free: list[int] = []
        self.slots = self.released = 0
        self.fills: dict[int, object] = {}
        """What padding each slot holds from its last strip."""

    def take(self) -> int:
        if self.free:
            return heappop(self.free)
        self.slots += 1
        return self.slots - 1

    def release(self, slot: int) -> int | None:
        """Gives the buffer that may now have a slot."""
        heappush(self.free, slot)
        self.released += 1
        turn = self.capacity + self.released - 1
        return self.waiting[turn] if turn < len(self.waiting) else None


class ListScheduler:
    def __init__(
        self, buffers: Buffers, capacities: Ints, task_time: Times, task_rest: Times, costs: Costs
    ):
        """The task with the longest rest, from its start to the network's end, is the most urgent."""
        self._buffers, self._costs = buffers, costs
        self._tasks, self._cores = buffers.graph.task_count, int(buffers.task_core.max()) + 1
        self._task_time, self._task_core = task_time.tolist(), buffers.task_core.tolist()
        by_urgency = buffers.order[np.argsort(-task_rest[buffers.order], kind="stable")]
        rank = np.zeros(self._tasks, np.int64)
        rank[by_urgency] = np.arange(len(by_urgency))
        self._rank, self._task_at = rank.tolist(), by_urgency.tolist()
        self._link_steps()
        self._time_moves()
        pools = np.split(buffers.by_birth, np.cumsum(np.bincount(buffers.pool[buffers.used]))[:-1])
        self._pools = [
            _Pool(own.tolist(), n) for own, n in zip(pools, capacities.tolist(), strict=True)
        ]
        self._pool_of = buffers.pool.tolist()
        self._slot = [-1] * len(buffers.core)
        self._position = [-1] * len(self._waits)
        self._placed = 0
        self._sequences: list[list[int]] = [[] for _ in range(self._cores)]
        self._free, self._port_free = [0.0] * self._cores, [0.0] * self._cores
        self._now = self._host_free = 0.0
        self._ready: list[list[int]] = [[] for _ in range(self._cores)]
        self._offers: list[dict[int, list[tuple[int, int]]]] = [{} for _ in range(self._cores)]
        self._events: list[tuple[float, int]] = [(0.0, core) for core in range(self._cores)]

    def _link_steps(self) -> None:
        buffers, moves, graph = self._buffers, self._buffers.moves, self._buffers.graph
        count, steps = len(buffers.core), self._tasks + np.arange(len(moves.to))
        live, sent = buffers.read_buffer >= 0, moves.source >= 0
        made = np.flatnonzero(buffers.pool[: buffers.fragments] >= 0)
        arriving = sent & (moves.target >= 0)
        reading = np.concatenate([graph.reads.task[live], steps[sent]])
        read = np.concatenate([buffers.read_buffer[live], moves.source[sent]])
        writing = np.concatenate([graph.fragment_task[made], steps[arriving]])
        written = np.concatenate([made, moves.target[arriving]])
        total = self._tasks + len(steps)
        self._reads, self._readers = grouped(reading, read, total), grouped(read, reading, count)
        self._writes, self._writers = (
            grouped(writing, written, total),
            grouped(written, writing, count),
        )
        # Loads and fills wait until the first task that reads their strip is about to run.
        self._from_outside = grouped(moves.target[~sent], steps[~sent], count)
        self._waits = [len(a) + len(b) for a, b in zip(self._reads, self._writes, strict=True)]
        self._unread = [len(each) for each in self._readers]
        self._unwritten = [len(each) for each in self._writers]

    def _time_moves(self) -> None:
        buffers, moves, costs = self._buffers, self._buffers.moves, self._costs
        sender, receiver = buffers.core_of(moves.source), buffers.core_of(moves.target)
        latency = costs.chip.network.latency_between(np.maximum(sender, 0), np.maximum(receiver, 0))
        size, repeats = moves.length, moves.chunks * moves.runs
        fills = np.isin(moves.source, buffers.graph.provenance.fill_sources)
        cases = [fills, sender == HOST, receiver == HOST, sender == receiver]
        times = [costs.fill(size), costs.load(size), costs.store(size), costs.copy(size)]
        whole = repeats * np.select(cases, times, costs.receive(size, latency))
        port = whole - costs.local_write(size)
        host = repeats * np.select(
            cases[:3], [0, costs.global_read(size), costs.global_write(size)], 0
        )
        urgency = np.where(
            moves.target >= 0,
            np.array(self._rank)[buffers.first_reader[np.maximum(moves.target, 0)]],
            0,
        )
        columns = (sender, receiver, urgency, whole, port, port - costs.flits(size) * latency, host)
        self._moves = list(zip(*(column.tolist() for column in columns), strict=True))
        self._padding = [
            tuple(row[1:]) if is_fill else None
            for is_fill, row in zip(
                fills.tolist(),
                zip(*(x.tolist() for x in moves._replace(origin=moves.to)), strict=True),
                strict=True,
            )
        ]

    def run(self) -> Schedule:
        for task in self._task_at:
            if not self._waits[task]:
                self._offer(task)
        for pool in self._pools:
            for buffer in pool.waiting[: pool.capacity]:
                self._admit(buffer)
        while self._events:
            self._now, core = heappop(self._events)
            if self._now >= self._free[core]:
                self._decide(core, self._now)
        slots = np.array([pool.slots for pool in self._pools], np.int64)
        return Schedule(
            self._buffers, self._sequences, np.array(self._position), np.array(self._slot), slots
        )

    def _admit(self, buffer: int) -> None:
        self._notify(self._writers[buffer] or self._readers[buffer])

    def _notify(self, steps: list[int]) -> None:
        waits = self._waits
        for step in steps:
            waits[step] -= 1
            if not waits[step]:
                self._offer(step)

    def _offer(self, step: int) -> None:
        if step < self._tasks:
            heappush(self._ready[self._task_core[step]], self._rank[step])
            return
        sender, receiver, urgency, *_ = self._moves[step - self._tasks]
        receiver = sender if receiver == HOST else receiver
        if receiver not in self._offers[sender]:
            self._offers[sender][receiver] = self._offers[receiver][sender] = []
        heappush(self._offers[sender][receiver], (urgency, step))

    def _decide(self, core: int, time: float) -> None:
        free, chosen, soonest = self._free, None, np.inf
        for partner, queue in self._offers[core].items():
            if free[partner] > time:
                soonest = min(soonest, free[partner])
            elif chosen is None or queue[0] < chosen[0]:
                chosen = queue[0], partner
        if chosen is not None:
            self._transfer(core, chosen[1], time)
        elif self._ready[core]:
            task = self._task_at[self._ready[core][0]]
            if soonest - time < _PATIENCE * self._task_time[task]:
                heappush(self._events, (soonest, core))
            else:
                heappop(self._ready[core])
                self._run_task(task, core, time)

    def _transfer(self, core: int, partner: int, time: float) -> None:
        queue = self._offers[core][partner]
        _, step = heappop(queue)
        if not queue:
            del self._offers[core][partner]
            self._offers[partner].pop(core, None)
        sender, receiver, _, whole, port, busy, host = self._moves[step - self._tasks]
        if core == partner:
            self._occupy(core, self._with_host(time, whole, host))
            self._append(step, core)
        else:
            time = max(time, self._port_free[sender], self._port_free[receiver])
            self._port_free[sender] = time + port
            self._occupy(sender, time + busy)
            self._occupy(receiver, time + whole)
            self._append(step, sender, receiver)
        self._finish(step)

    def _with_host(self, time: float, lasts: float, host: float) -> float:
        """When a step ends that holds global memory, which serves one core at a time."""
        if not host:
            return time + lasts
        # Other cores use the gaps between one core's requests, so those reserve no time.
        self._host_free = max(self._host_free, self._now) + host
        return max(time, self._host_free - host) + lasts

    def _run_task(self, task: int, core: int, time: float) -> None:
        for buffer in self._reads[task]:
            if buffer >= self._buffers.fragments and self._from_outside[buffer] is not None:
                time = self._complete(buffer, core, time)
        self._append(task, core)
        self._occupy(core, time + self._task_time[task])
        self._finish(task)

    def _complete(self, strip: int, core: int, time: float) -> float:
        """Adds what a strip takes from outside, but for padding that its slot still holds."""
        steps, self._from_outside[strip] = self._from_outside[strip], None
        self._allocate(strip)
        fills, slot = self._pools[self._pool_of[strip]].fills, self._slot[strip]
        padding = [self._padding[step - self._tasks] for step in steps]
        kept, fills[slot] = fills.get(slot, ()), padding
        for step, own in zip(steps, padding, strict=True):
            if own is None or own not in kept:
                *_, whole, _, _, host = self._moves[step - self._tasks]
                time = self._with_host(time, whole, host)
                self._append(step, core)
        return time

    def _occupy(self, core: int, until: float) -> None:
        self._free[core] = until
        heappush(self._events, (until, core))

    def _append(self, step: int, *cores: int) -> None:
        self._position[step] = self._placed
        self._placed += 1
        for core in cores:
            self._sequences[core].append(step)

    def _allocate(self, buffer: int) -> None:
        if self._slot[buffer] < 0:
            self._slot[buffer] = self._pools[self._pool_of[buffer]].take()

    def _finish(self, step: int) -> None:
        for buffer in self._writes[step]:
            self._allocate(buffer)
            self._unwritten[buffer] -= 1
            if not self._unwritten[buffer]:
                self._notify(self._readers[buffer])
        for buffer in self._reads[step]:
            self._unread[buffer] -= 1
        for buffer in self._reads[step] + self._writes[step]:
            if not self._unread[buffer]:
                admitted = self._pools[self._pool_of[buffer]].release(self._slot[buffer])
                if admitted is not None:
                    self._admit(admitted)
