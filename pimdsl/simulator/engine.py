"""When each instruction runs.

Between two instructions that involve another core or global memory, a core's time is a plain sum,
which numpy takes. Only those instructions, the steps, are simulated one by one. A core runs ahead
as far as it can; just the requests to global memory and the events are put in the order of time.
"""

import heapq
import struct
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

import numpy as np

from pimdsl.errors import PimError
from pimdsl.simulator.work import PS_PER_NS, Ints, Unit, Work, measure, picoseconds
from pimdsl.target.chip import Chip
from pimdsl.target.encoding import assembly_lines
from pimdsl.target.isa import EVENTS, Opcode
from pimdsl.target.listing import CoreListing, Listing

Progress = Callable[[int, int], None]
"""Called now and then with the work done and the total."""

MAX_ROUNDS = 64

_ISSUE_CYCLES = 2
_START_CYCLES = 2
_HANDSHAKE_PS = PS_PER_NS  # how long the sender's port stays busy after its request arrives
_LEAD_STEPS = 2_000_000  # the work spent on cores that are more than MAX_ROUNDS rounds in
_PROGRESS_INTERVAL = 8192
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


@dataclass(frozen=True, eq=False)
class Trace:
    """One pass of one core. Each array has an entry for each row of the work, in ps."""

    work: Work
    ends: Ints
    waits: Ints


class Engine:
    def __init__(self, listing: Listing, chip: Chip) -> None:
        listing.check_fits(chip)
        self._listing = listing
        self._cycle = int(picoseconds(chip.core_config.period))
        self._tracks = [
            self._track(core, work)
            for core, work in zip(listing.cores, measure(listing, chip), strict=True)
        ]
        self.steps = sum(len(track.steps) for track in self._tracks)

    def run_once(self, progress: Progress | None = None) -> list[Trace]:
        run = _Run(self._tracks, self._cycle, loop=False)
        for _ in run.advance():
            if progress:
                progress(sum(map(len, run.step_ends)), self.steps)
        self._check_finished(run, 1)
        if progress:
            progress(self.steps, self.steps)
        return [
            self._trace(*each) for each in zip(self._tracks, run.step_ends, run.waits, strict=True)
        ]

    def rounds(self) -> Iterator[Ints]:
        """Let every core loop. For each round, yield when each busy core ends it, in ps."""
        run = _Run(self._tracks, self._cycle, loop=True)
        ends = [run.round_ends[core] for core in run.busy_cores]
        done = 0
        for _ in run.advance():
            while done < min(map(len, ends), default=0):
                yield np.array([times[done] for times in ends])
                done += 1
                if done == MAX_ROUNDS:
                    return
        self._check_finished(run, done + 1)

    def _track(self, core: CoreListing, work: Work) -> Track:
        cycle = self._cycle
        is_step = work.units >= Unit.GLOBAL_MEMORY
        steps = np.flatnonzero(is_step)
        own = np.where(is_step, work.before, _until_edge(work.before, cycle))
        local_time = work.scalar_time + (own + _ISSUE_CYCLES * cycle) * (work.units != Unit.SCALAR)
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

    def _trace(self, track: Track, step_ends: list[int], step_waits: list[int]) -> Trace:
        durations = track.local_time.copy()
        start = _START_CYCLES * self._cycle
        durations[:1] += start
        lateness = np.array(step_ends, np.int64) - np.cumsum(durations)[track.steps]
        durations[track.steps] += np.diff(lateness, prepend=0)
        waits = np.zeros_like(durations)
        waits[track.steps] = step_waits
        return Trace(track.work, np.cumsum(durations), waits)

    def _check_finished(self, run: "_Run", rounds: int) -> None:
        stuck = [core for core in run.busy_cores if len(run.round_ends[core]) < rounds]
        if not stuck:
            return
        lines = [f"the program deadlocks{f' in round {rounds}' if rounds > 1 else ''}:"]
        for core in stuck[:6]:
            track = self._tracks[core]
            position = track.work.positions[track.steps[len(run.step_ends[core])]]
            [text] = assembly_lines(self._listing.cores[core].code[position : position + 1])
            lines.append(f"  core {core} waits at instruction {position} ({text})")
        if len(stuck) > 6:
            lines.append(f"  and {len(stuck) - 6} more cores")
        raise PimError("\n".join(lines))


def _until_edge(time: Ints, cycle: int) -> Ints:
    """An instruction retires on a clock edge.

    In pimsim-nn, one that ends exactly on an edge misses it if its last phase took at most a cycle.
    """
    time = time + (time <= cycle)
    return time + -time % cycle


class _Run:
    """The state of the chip in one simulation. Each core is a generator that yields to block."""

    def __init__(self, tracks: list[Track], cycle: int, *, loop: bool) -> None:
        count = len(tracks)
        self.busy_cores = [core for core, track in enumerate(tracks) if len(track.local_time)]
        self.step_ends: list[list[int]] = [[] for _ in tracks]
        self.waits: list[list[int]] = [[] for _ in tracks]
        self.round_ends: list[list[int]] = [[] for _ in tracks]
        self._cycle, self._loop = cycle, loop
        self._lead_steps = 0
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
        """Run until nothing can move, and yield now and then."""
        ready, agenda, cores = self._ready, self._agenda, self._cores
        interval = min(_PROGRESS_INTERVAL, 16 * len(cores)) if self._loop else _PROGRESS_INTERVAL
        while ready or agenda:
            for _ in range(interval):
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
        ends, waits, events = self.step_ends[core], self.waits[core], self._event_counts[core]
        now, port_free = _START_CYCLES * cycle, 0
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
                    asked += _HANDSHAKE_PS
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
            if not self._goes_again(core, track):
                return
            ends.clear()
            waits.clear()
            push(agenda, (now, -core, _RESUME))
            yield

    def _goes_again(self, core: int, track: Track) -> bool:
        """A core far ahead of the slowest one matters only as a load on global memory."""
        if len(self.round_ends[core]) < MAX_ROUNDS:
            return self._loop
        self._lead_steps += len(track.steps)
        return len(track.steps) > 0 and self._lead_steps < _LEAD_STEPS
