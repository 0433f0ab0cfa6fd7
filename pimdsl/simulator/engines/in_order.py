"""The fast engine, for chips that run one instruction at a time and have no link contention.

Between two instructions that involve another core or global memory, a core's time is a plain sum,
which numpy takes. Only those instructions, the steps, are simulated one by one. A core runs ahead
as far as it can; just the requests to global memory and the events are put in the order of time.
"""

import heapq
import struct
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from pimdsl.simulator.engines.base import HANDSHAKE_PS, START_CYCLES, Engine, Run
from pimdsl.simulator.trace import Trace
from pimdsl.simulator.work import Ints, Unit, Work
from pimdsl.target.chip import Chip
from pimdsl.target.costs import ISSUE_CYCLES
from pimdsl.target.isa import EVENTS, Opcode
from pimdsl.target.listing import CoreListing, Listing

_STEP = struct.Struct("6q")  # packed, since lists of Python ints would overflow the cache
_NOBODY = _RESUME = -1


@dataclass(frozen=True, eq=False)
class Track:
    """One core's work, cut into steps."""

    work: Work
    local_time: Ints
    """For each row of the work: its time, scalar instructions included, but for a step's own."""
    steps: Ints
    """The rows that are steps."""
    records: bytes
    """A `_STEP` for each: opcode, local time since the last, peer, and its last three phases.

    A `sync` or `wait` has its event in place of `remote`, and a `wait` its count in place of peer.
    """
    tail: int
    """The time from the last step to the end."""


class InOrderEngine(Engine):
    def __init__(self, listing: Listing, chip: Chip) -> None:
        super().__init__(listing, chip)
        self._tracks = list(map(self._track, listing.cores, self.work))
        self.steps = sum(len(track.steps) for track in self._tracks)

    def start(self, *, loop: bool) -> Run:
        return _Run(self._tracks, self.cycle, loop=loop)

    def _track(self, core: CoreListing, work: Work) -> Track:
        cycle = self.cycle
        is_step = work.units >= Unit.GLOBAL_MEMORY
        steps = np.flatnonzero(is_step)
        own = np.where(is_step, work.before, _until_edge(work.before, cycle))
        local_time = work.scalar_time + (own + ISSUE_CYCLES * cycle) * (work.units != Unit.SCALAR)
        reached = np.cumsum(local_time)[steps]
        code = core.code.take(work.positions[steps])
        opcodes = work.opcodes[steps]
        is_event = (opcodes == Opcode.SYNC) | (opcodes == Opcode.WAIT)
        columns = (
            opcodes,
            np.diff(reached, prepend=0),
            np.where(opcodes == Opcode.WAIT, code["g2"], code["r2"]),
            work.travel[steps],
            np.where(is_event, code["g1"], work.remote[steps]),
            work.after[steps],
        )
        tail = int(local_time.sum() - reached[-1:].sum())
        return Track(work, local_time, steps, np.stack(columns, axis=1).tobytes(), tail)


def _until_edge(time: Ints, cycle: int) -> Ints:
    """An instruction retires on a clock edge.

    In pimsim-nn, one that ends exactly on an edge misses it if its last phase took at most a cycle.
    """
    time = time + (time <= cycle)
    return time + -time % cycle


class _Run(Run):
    """Each core is a generator that yields to block."""

    def __init__(self, tracks: list[Track], cycle: int, *, loop: bool) -> None:
        super().__init__([track.work for track in tracks], loop=loop)
        count = len(tracks)
        self._step_ends: list[list[int]] = [[] for _ in tracks]
        self._waits: list[list[int]] = [[] for _ in tracks]
        self._tracks, self._cycle = tracks, cycle
        self._ready: list[int] = list(reversed(self.busy_cores))
        # Time, core, and an event or _RESUME. Cores are negated because pimsim-nn mostly serves
        # the higher one first when two requests reach global memory together.
        self._agenda: list[tuple[int, int, int]] = []
        self._memory_free = 0
        self._sends_to = [_NOBODY] * count
        self._receives_from = [_NOBODY] * count
        self._replies = [(0, 0)] * count  # when a receiver can answer, and how long that takes
        self._deliveries = [(0, 0)] * count  # when a receiver did answer, and the data's arrival
        self._event_counts = [[0] * EVENTS for _ in tracks]
        self._event_times = [0] * count
        self._awaited = [(_NOBODY, 0)] * count
        self._cores = [self._core(core, track) for core, track in enumerate(tracks)]

    def advance(self) -> Iterator[None]:
        ready, agenda, cores = self._ready, self._agenda, self._cores
        while ready or agenda:
            for _ in range(self.interval):
                if ready:
                    next(cores[ready.pop()], None)
                elif agenda:
                    time, core, event = heapq.heappop(agenda)
                    if event == _RESUME:
                        next(cores[-core], None)
                    else:
                        self._signal(-core, event, time)
                else:
                    break
            yield

    def steps_done(self) -> int:
        return sum(map(len, self._step_ends))

    def stuck_row(self, core: int) -> int:
        return int(self._tracks[core].steps[len(self._step_ends[core])])

    def trace(self, core: int) -> Trace:
        track = self._tracks[core]
        durations = track.local_time.copy()
        durations[:1] += START_CYCLES * self._cycle
        lateness = np.array(self._step_ends[core], np.int64) - np.cumsum(durations)[track.steps]
        durations[track.steps] += np.diff(lateness, prepend=0)
        waits, ends = np.zeros_like(durations), np.cumsum(durations)
        waits[track.steps] = self._waits[core]
        return Trace(track.work, ends - durations, ends, waits, np.arange(len(ends)) - 1)

    def _signal(self, core: int, event: int, time: int) -> None:
        self._event_counts[core][event] += 1
        awaited, needed = self._awaited[core]
        if awaited == event and self._event_counts[core][event] >= needed:
            self._awaited[core], self._event_times[core] = (_NOBODY, 0), time
            self._ready.append(core)

    def _core(self, core: int, track: Track) -> Generator[None, None, None]:
        # This is the hot loop, so it is one function and works on local names.
        send, recv, sync, wait = map(int, (Opcode.SEND, Opcode.RECV, Opcode.SYNC, Opcode.WAIT))
        sends_to, receives_from = self._sends_to, self._receives_from
        replies, deliveries = self._replies, self._deliveries
        ready, agenda, push, cycle = self._ready, self._agenda, heapq.heappush, self._cycle
        ends, waits, events = self._step_ends[core], self._waits[core], self._event_counts[core]
        now, port_free = START_CYCLES * cycle, 0
        while True:
            for opcode, gap, peer, travel, remote, after in _STEP.iter_unpack(track.records):
                now += gap
                start = now if now > port_free else port_free
                if opcode == send:
                    if receives_from[peer] != core:
                        sends_to[core] = peer
                        yield
                    receives_from[peer] = _NOBODY
                    asked = start + travel
                    can_answer, answer_time = replies[peer]
                    answered = asked if asked > can_answer else can_answer
                    waited = answered - travel - now
                    now = answered + answer_time + after
                    asked += HANDSHAKE_PS
                    port_free = (now if now > asked else asked) + remote
                    deliveries[peer] = answered, port_free
                    ready.append(peer)
                elif opcode == recv:
                    receives_from[core], replies[core] = peer, (start, travel)
                    if sends_to[peer] == core:
                        sends_to[peer] = _NOBODY
                        ready.append(peer)
                    yield
                    answered, arrived = deliveries[core]
                    waited, now = answered - now, arrived + after
                elif opcode == sync:
                    port_free = start + travel
                    push(agenda, (port_free, -peer, remote))
                    waited, now = 0, now + after
                elif opcode == wait:
                    event, needed, waited = remote, peer, 0
                    if events[event] < needed:
                        self._awaited[core] = event, needed
                        yield
                        waited = max(0, self._event_times[core] - now)
                    events[event] -= needed
                    now += waited
                else:
                    arrived = start + travel
                    push(agenda, (arrived, -core, _RESUME))
                    yield
                    served = arrived if arrived > self._memory_free else self._memory_free
                    self._memory_free = served + remote
                    waited, now = served - travel - now, served + remote + after
                if after <= cycle:
                    now += 1  # see `_until_edge`
                now += -now % cycle
                ends.append(now)
                waits.append(waited)
            now += track.tail
            self.round_ends[core].append(now)
            if not self.goes_again(core, len(track.steps)):
                return
            ends.clear()
            waits.clear()
            push(agenda, (now, -core, _RESUME))
            yield
