"""What the engines share: running once or in rounds, and reporting a deadlock."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pimdsl.errors import PimError
from pimdsl.simulator.trace import Trace
from pimdsl.simulator.work import PS_PER_NS, Ints, Work, measure, picoseconds
from pimdsl.target.chip import Chip
from pimdsl.target.encoding import assembly_lines
from pimdsl.target.listing import Listing

Progress = Callable[[int, int], None]
"""Called now and then with the work done and the total."""

MAX_ROUNDS = 64
START_CYCLES = 2
HANDSHAKE_PS = PS_PER_NS  # how long the sender's port stays busy after its request arrives

_LEAD_STEPS = 2_000_000  # the work spent on cores that are more than MAX_ROUNDS rounds in
_PROGRESS_INTERVAL = 8192


class Run(ABC):
    """The state of the chip in one simulation."""

    def __init__(self, work: Sequence[Work], *, loop: bool) -> None:
        self.busy_cores = [core for core, own in enumerate(work) if len(own.positions)]
        self.round_ends: list[list[int]] = [[] for _ in work]
        self.loop = loop
        self.interval = min(_PROGRESS_INTERVAL, 16 * len(work)) if loop else _PROGRESS_INTERVAL
        """The events between two yields of `advance`."""
        self._lead_steps = 0

    @abstractmethod
    def advance(self) -> Iterator[None]:
        """Run until nothing can move, and yield now and then."""

    @abstractmethod
    def steps_done(self) -> int: ...

    @abstractmethod
    def stuck_row(self, core: int) -> int:
        """The row of a core's work that cannot end."""

    @abstractmethod
    def trace(self, core: int) -> Trace: ...

    def goes_again(self, core: int, steps: int) -> bool:
        """A core far ahead of the slowest one matters only as a load on what the cores share.

        `steps` is what a round of it costs, or 0 if it uses nothing that they share.
        """
        if len(self.round_ends[core]) < MAX_ROUNDS:
            return self.loop
        self._lead_steps += steps
        return steps > 0 and self._lead_steps < _LEAD_STEPS


class Engine(ABC):
    steps: int
    """What it costs to simulate one round, in steps of the in-order engine."""

    def __init__(self, listing: Listing, chip: Chip) -> None:
        listing.check_fits(chip)
        self.listing, self.chip = listing, chip
        self.cycle = int(picoseconds(chip.core_config.period))
        self.work = measure(listing, chip)

    @abstractmethod
    def start(self, *, loop: bool) -> Run: ...

    def run_once(self, progress: Progress | None = None) -> list[Trace]:
        run = self.start(loop=False)
        for _ in run.advance():
            if progress:
                progress(run.steps_done(), self.steps)
        self._check_finished(run, 1)
        if progress:
            progress(self.steps, self.steps)
        return [run.trace(core) for core in range(len(self.work))]

    def rounds(self) -> Iterator[Ints]:
        """Let every core loop. For each round, yield when each busy core ends it, in ps."""
        run = self.start(loop=True)
        ends = [run.round_ends[core] for core in run.busy_cores]
        done = 0
        for _ in run.advance():
            while done < min(map(len, ends), default=0):
                yield np.array([times[done] for times in ends])
                done += 1
                if done == MAX_ROUNDS:
                    return
        self._check_finished(run, done + 1)

    def _check_finished(self, run: Run, rounds: int) -> None:
        stuck = [core for core in run.busy_cores if len(run.round_ends[core]) < rounds]
        if not stuck:
            return
        lines = [f"the program deadlocks{f' in round {rounds}' if rounds > 1 else ''}:"]
        for core in stuck[:6]:
            position = self.work[core].positions[run.stuck_row(core)]
            [text] = assembly_lines(self.listing.cores[core].code[position : position + 1])
            lines.append(f"  core {core} waits at instruction {position} ({text})")
        if len(stuck) > 6:
            lines.append(f"  and {len(stuck) - 6} more cores")
        raise PimError("\n".join(lines))
