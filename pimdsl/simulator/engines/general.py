"""The engine for any chip: instructions overlap, and messages take turns on links.

It is a discrete-event simulation. Each unit of each core is a generator, which yields the time at
which it next needs something shared, and is resumed with that time when its turn has come. So
local memories, global memory and links all serve their requests in the order of time.
"""

import struct
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cache
from heapq import heappop, heappush, heappushpop

import numpy as np

from pimdsl.simulator.engines.base import HANDSHAKE_PS, START_CYCLES, Engine, Run
from pimdsl.simulator.engines.hazards import (
    FIRST_GROUP,
    SCALAR_UNIT,
    TRANSFER_UNIT,
    VECTOR_UNIT,
    Reason,
    execution_units,
    find_holdups,
)
from pimdsl.simulator.links import Link, xy_route
from pimdsl.simulator.trace import Trace
from pimdsl.simulator.work import Ints, Unit, Work
from pimdsl.target.chip import Chip
from pimdsl.target.costs import ISSUE_CYCLES
from pimdsl.target.isa import EVENTS, Opcode
from pimdsl.target.listing import Listing

_STEPS_PER_ROW = 3  # measured: an instruction costs about as much as three in-order steps
_NOBODY = -1

Process = Generator[int | None, int, None]
"""It yields when to go on, or None to sleep until another process wakes it."""
Transfer = Generator[int | None, int, tuple[int, int]]
"""A part of a process, which gives when its instruction is over and how long that had to wait."""

_JOB = struct.Struct("13q")
Job = tuple[int, ...]
"""One instruction: the fields named below, and from `_OWN` on what its unit needs.

For the vector unit and an array group, that is the times to read, compute and write. For the
transfer unit it is the opcode, the peer, the four `Phases` and the time on a link. A `sync` or
`wait` has its event in place of `remote`, and a `wait` its count in place of the peer.
"""
_ROW, _UNIT, _GAP, _HELD_ROW, _RELEASE, _MISSES_EDGE, _OWN = range(7)


@dataclass(frozen=True, eq=False)
class _Track:
    """One core's work, ready to be issued. Times are in ps."""

    work: Work
    units: int
    lead_in: Ints
    """For each row, the time of its issue and of the scalar instructions before it."""
    held_rows: Ints
    """The first row that must wait for each, which may be one of the next round."""
    releases: Ints
    """The time from the end of each until its held row can start."""
    jobs: bytes
    is_connected: bool
    """Whether it uses the network or global memory."""


class GeneralEngine(Engine):
    def __init__(self, listing: Listing, chip: Chip) -> None:
        super().__init__(listing, chip)
        self.tracks = [self._track(index, work) for index, work in enumerate(self.work)]
        self.steps = _STEPS_PER_ROW * sum(len(work.positions) for work in self.work)

    def start(self, *, loop: bool) -> Run:
        return _Run(self, loop=loop)

    def _track(self, index: int, work: Work) -> _Track:
        core, cycle, rows = self.listing.cores[index], self.cycle, np.arange(len(work.positions))
        code, is_remote = core.code.take(work.positions), work.units >= Unit.GLOBAL_MEMORY
        # A scalar row is an `xdef`, or the last of the scalar instructions that end a program.
        scalar_time = work.scalar_time - cycle * (work.units == Unit.SCALAR)
        distances, reasons = find_holdups(index, core, work, self.chip)
        held_rows = (rows + distances) % max(1, len(rows))
        # A unit is free a cycle before its instruction retires. A full buffer stops scalars too.
        releases = cycle * (ISSUE_CYCLES - (reasons == Reason.BUSY_UNIT))
        releases += scalar_time[held_rows] * (reasons == Reason.FULL_BUFFER)
        # In pimsim-nn, an end on a clock edge misses it if the last phase took at most a cycle.
        last_phase = np.where(is_remote, work.after, work.before)
        misses_edge = (last_phase <= cycle) & (work.units != Unit.SCALAR)
        runs_on = np.where(work.units == Unit.SCALAR, SCALAR_UNIT, execution_units(core, work))
        common = (rows, runs_on, cycle + scalar_time, held_rows, releases)
        computing = (work.read, work.before - work.read - work.write, work.write, 0, 0, 0, 0)
        is_event = (work.opcodes == Opcode.SYNC) | (work.opcodes == Opcode.WAIT)
        transferring = (
            work.opcodes,
            np.where(work.opcodes == Opcode.WAIT, code["g2"], code["r2"]),
            work.before,
            work.travel,
            np.where(is_event, code["g1"], work.remote),
            work.after,
            work.link_time,
        )
        is_transfer = common[_UNIT] == TRANSFER_UNIT
        own = (np.where(is_transfer, a, b) for a, b in zip(transferring, computing, strict=True))
        jobs = np.stack([*common, misses_edge, *own], axis=1).astype(np.int64).tobytes()
        units, lead_in = FIRST_GROUP + len(core.crossbars), scalar_time + ISSUE_CYCLES * cycle
        return _Track(work, units, lead_in, held_rows, releases, jobs, bool(is_remote.any()))


class _Run(Run):
    def __init__(self, engine: GeneralEngine, *, loop: bool) -> None:
        super().__init__(engine.work, loop=loop)
        self.cycle, self.links_are_shared = engine.cycle, engine.chip.is_physical
        self.memory_free = 0
        self._link_free: dict[Link, int] = {}
        self._route = cache(lambda source, destination: xy_route(source, destination, engine.chip))
        # An entry of the agenda is one number, which is faster to order than a pair: a time, and
        # in its low bits the process to resume.
        self.agenda: list[int] = []
        self.shift = sum(track.units + 1 for track in engine.tracks).bit_length()
        self.processes: list[Process] = []
        # Higher cores get lower process numbers, because pimsim-nn mostly serves them first when
        # two requests reach global memory together.
        self.cores = [_Core(self, *each) for each in reversed(list(enumerate(engine.tracks)))][::-1]
        for process in self.processes:
            next(process)
        for core in self.busy_cores:
            next(self.cores[core].issuer, None)

    def advance(self) -> Iterator[None]:
        agenda, shift, mask = self.agenda, self.shift, (1 << self.shift) - 1
        resume = [process.send for process in self.processes]
        while agenda:
            entry = heappop(agenda)
            for _ in range(self.interval):
                process = entry & mask
                time = resume[process](entry >> shift)
                if time is not None:
                    entry = heappushpop(agenda, time << shift | process)
                elif agenda:
                    entry = heappop(agenda)
                else:
                    break
            else:
                heappush(agenda, entry)
            yield

    def wake(self, process: int, time: int) -> None:
        heappush(self.agenda, time << self.shift | process)

    def take_route(self, source: int, destination: int, now: int, duration: int) -> int:
        """When a message can leave: once every link of its route is free. It then holds them."""
        route, free = self._route(source, destination), self._link_free
        for link in route:
            now = max(now, free.get(link, 0))
        free.update(dict.fromkeys(route, now + duration))
        return now

    def steps_done(self) -> int:
        return _STEPS_PER_ROW * sum(core.finished for core in self.cores)

    def stuck_row(self, core: int) -> int:
        return self.cores[core].jobs[TRANSFER_UNIT][_ROW]

    def trace(self, core: int) -> Trace:
        own, track = self.cores[core], self.cores[core].track
        issued, ends, waits = (np.array(x, np.int64) for x in (own.issued, own.ends, own.waits))
        rows = np.arange(len(ends))
        # A row that no earlier one held up issued right after the one before it.
        causes, held = rows - 1, track.held_rows
        decided = (held > rows) & (ends + track.releases == issued[held])
        causes[held[decided]] = rows[decided]
        starts = issued - track.lead_in
        starts[:1] = 0
        return Trace(track.work, starts, ends, waits, causes)


class _Core:
    """One core's issue stage, its units, and what they share."""

    def __init__(self, run: _Run, index: int, track: _Track) -> None:
        self.run, self.index, self.track = run, index, track
        rows = len(track.work.positions)
        self.issued, self.ends, self.waits = [0] * rows, [0] * rows, [0] * rows
        self.finished = 0
        self.jobs: list[Job] = [()] * track.units
        self._cycle, self._rows = run.cycle, rows
        self._latest_end = 0
        self._holders = [0] * rows  # how many unfinished instructions each row waits for
        self._released = [0] * rows  # and when those that have finished let it start
        self._stalled_at = _NOBODY
        self._memory_free = self._port_free = 0
        # The transfer that is under way.
        self._sends_to = self._receives_from = _NOBODY
        self._asked = self._can_answer = self._answer_time = self._answered = 0
        self._message = (0, 0)  # its time on the network, and on each link
        self._event_counts = [0] * EVENTS
        self._syncs: list[tuple[int, int]] = []  # those on their way here: arrival and event
        self._awaited = (_NOBODY, 0)

        self._first_process = len(run.processes)
        self._transfer_process = self._first_process + TRANSFER_UNIT
        self._event_process = self._first_process + track.units
        run.processes += [
            self._scalar_unit(),
            self._computing_unit(VECTOR_UNIT),
            self._transfer_unit(),
            *map(self._computing_unit, range(FIRST_GROUP, track.units)),
            self._event_counter(),
        ]
        self.issuer = self._issue()

    def _issue(self) -> Iterator[None]:
        """Hands each instruction to its unit. It yields until those that hold it up have ended.

        An end is known a little before it comes, so this runs ahead of the agenda.
        """
        run, track, holders, released = self.run, self.track, self._holders, self._released
        jobs, issued, first_process = self.jobs, self.issued, self._first_process
        agenda, shift = run.agenda, run.shift
        now = (START_CYCLES + ISSUE_CYCLES - 1) * self._cycle
        while True:
            for job in _JOB.iter_unpack(track.jobs):
                row, unit = job[_ROW], job[_UNIT]
                if holders[row]:
                    self._stalled_at = row
                    yield
                now += job[_GAP]
                if released[row] > now:
                    now = released[row]
                holders[job[_HELD_ROW]] += 1
                jobs[unit], issued[row] = job, now
                heappush(agenda, now << shift | first_process + unit)
            if not run.goes_again(self.index, _STEPS_PER_ROW * self._rows * track.is_connected):
                return

    def _finish(self, job: Job, time: int) -> None:
        """An instruction ends on the next clock edge."""
        time += job[_MISSES_EDGE]
        time += -time % self._cycle
        self.ends[job[_ROW]] = time
        if time > self._latest_end:
            self._latest_end = time
        self.finished += 1
        if not self.finished % self._rows:
            self.run.round_ends[self.index].append(self._latest_end)
        held, time = job[_HELD_ROW], time + job[_RELEASE]
        if time > self._released[held]:
            self._released[held] = time
        self._holders[held] -= 1
        if held == self._stalled_at and not self._holders[held]:
            self._stalled_at = _NOBODY
            next(self.issuer, None)

    def _use_memory(self, now: int, duration: int) -> int:
        """When a request to local memory, made now, has been served."""
        free = self._memory_free
        self._memory_free = free = (now if now > free else free) + duration
        return free

    def _scalar_unit(self) -> Process:
        """Scalars do not pass through the two cycles of issue, but take one of their own."""
        while True:
            now = yield None
            self._finish(self.jobs[SCALAR_UNIT], now - (ISSUE_CYCLES - 1) * self._cycle)

    def _computing_unit(self, unit: int) -> Process:
        """The vector unit, or an array group."""
        jobs, use_memory, finish = self.jobs, self._use_memory, self._finish
        while True:
            now = yield None
            job = jobs[unit]
            now = yield use_memory(now, job[_OWN]) + job[_OWN + 1]
            finish(job, use_memory(now, job[_OWN + 2]))

    def _transfer_unit(self) -> Process:
        handlers = {
            Opcode.LD: self._use_global_memory,
            Opcode.ST: self._use_global_memory,
            Opcode.SEND: self._send,
            Opcode.RECV: self._receive,
            Opcode.WAIT: self._wait,
        }
        by_number = {int(opcode): handler for opcode, handler in handlers.items()}
        while True:
            now = yield None
            job = self.jobs[TRANSFER_UNIT]
            opcode, peer, before, travel, remote, after, _ = job[_OWN:]
            if opcode in by_number:
                now, self.waits[job[_ROW]] = yield from by_number[opcode](now, job)
            elif opcode == Opcode.SYNC:
                self._port_free = max(now, self._port_free) + travel
                self.run.cores[peer].signal(remote, self._port_free)
                now += after
            else:
                now = self._use_memory(now, before)
            self._finish(job, now)

    def _use_global_memory(self, now: int, job: Job) -> Transfer:
        _, _, before, travel, remote, after, _ = job[_OWN:]
        ready = self._use_memory(now, before) if before else now
        arrived = yield max(ready, self._port_free) + travel
        served = max(arrived, self.run.memory_free)
        self.run.memory_free = now = served + remote
        if after:
            now = self._use_memory((yield now), after)
        return now, served - travel - ready

    def _send(self, start: int, job: Job) -> Transfer:
        _, peer, _, travel, remote, after, link_time = job[_OWN:]
        run, receiver = self.run, self.run.cores[peer]
        self._asked = max(start, self._port_free) + travel
        if receiver._receives_from == self.index:
            now = yield receiver._answer(self)
        else:
            self._sends_to = peer
            now = yield None
        now = self._use_memory(now, after)
        leaves = max(now, self._asked + HANDSHAKE_PS)
        self._port_free, receiver._message = leaves + remote, (remote, link_time)
        run.wake(receiver._transfer_process, leaves if run.links_are_shared else self._port_free)
        return now, receiver._answered - travel - start

    def _receive(self, start: int, job: Job) -> Transfer:
        """The sender goes on once it has read its data, so the journey is the receiver's job."""
        _, peer, _, travel, _, after, _ = job[_OWN:]
        run, sender, delay = self.run, self.run.cores[peer], 0
        self._receives_from = peer
        self._can_answer, self._answer_time = max(start, self._port_free), travel
        if sender._sends_to == self.index:
            run.wake(sender._transfer_process, self._answer(sender))
        now = yield None
        if run.links_are_shared:
            journey, link_time = self._message
            delay = run.take_route(peer, self.index, now, link_time) - now
            sender._port_free = max(sender._port_free, now + delay + journey)
            now = yield now + delay + journey
        return self._use_memory(now, after), self._answered - start + delay

    def _answer(self, sender: "_Core") -> int:
        """Both ends of a transfer are there. Gives when the sender hears so."""
        self._receives_from = sender._sends_to = _NOBODY
        self._answered = max(sender._asked, self._can_answer)
        return self._answered + self._answer_time

    def _wait(self, start: int, job: Job) -> Transfer:
        _, needed, _, _, event, _, _ = job[_OWN:]
        now = start
        if self._event_counts[event] < needed:
            self._awaited = event, needed
            now = yield None
        self._event_counts[event] -= needed
        return now, now - start

    def signal(self, event: int, arrival: int) -> None:
        heappush(self._syncs, (arrival, event))
        self.run.wake(self._event_process, arrival)

    def _event_counter(self) -> Process:
        while True:
            yield None
            now, event = heappop(self._syncs)
            self._event_counts[event] += 1
            awaited, needed = self._awaited
            if awaited == event and self._event_counts[event] >= needed:
                self._awaited = (_NOBODY, 0)
                self.run.wake(self._transfer_process, now)
