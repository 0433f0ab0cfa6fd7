"""Running batches of samples through a program, here or in other processes."""

import multiprocessing
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from multiprocessing.connection import Connection
from typing import NamedTuple

from pimdsl.datasets.stacks import Rows
from pimdsl.errors import PimError
from pimdsl.evaluation.scoring import Arrays
from pimdsl.processes import ignoring_interrupts, recorded_notes, serve_while_open
from pimdsl.simulator.analog import AnalogSimulator, Losses
from pimdsl.simulator.engines import Progress
from pimdsl.simulator.values import ValueSimulator
from pimdsl.target.chip import Chip
from pimdsl.target.image import ProgramImage


class Batch(NamedTuple):
    seed: int | None
    """None for exact values."""
    runs: Rows
    inputs: Arrays
    is_measured: bool
    """Whether each layer's loss is wanted."""


class Result(NamedTuple):
    batch: Batch
    outputs: Arrays
    losses: Losses
    notes: tuple[str, ...] = ()
    """Those of another process."""


class Runner:
    """Holds one seed's programmed arrays at a time, so batches should come seed by seed."""

    def __init__(self, image: ProgramImage, chip: Chip, calibration: Arrays | None):
        self._image, self._chip, self._calibration = image, chip, calibration
        self._exact: ValueSimulator | None = None
        self._analog: dict[int, AnalogSimulator] = {}

    def run(self, batch: Batch, progress: Progress | None = None) -> Result:
        first = int(batch.runs[0])
        if batch.seed is None:
            self._exact = self._exact or ValueSimulator(self._image)
            return Result(batch, self._exact.run(batch.inputs, progress, first), Losses())
        if batch.seed not in self._analog:
            self._analog.clear()
            self._analog[batch.seed] = AnalogSimulator(
                self._image, self._chip, batch.seed, self._calibration
            )
        simulator = self._analog[batch.seed]
        simulator.measure = batch.is_measured
        outputs = simulator.run(batch.inputs, progress, first_sample=first)
        losses = Losses(dict(simulator.losses.tallies))
        simulator.losses.tallies.clear()
        return Result(batch, outputs, losses)


def in_processes(
    runner: Runner, batches: Iterable[Batch], jobs: int
) -> Generator[Result, None, None]:
    """In the order of the batches, of which only a few are in memory."""
    lifeline, held_end = multiprocessing.Pipe(duplex=False)
    context = multiprocessing.get_context("spawn")
    pending = deque[Future[Result]]()
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (lifeline, runner))
    try:
        with pool, lifeline, held_end:
            for batch in batches:
                with ignoring_interrupts():
                    pending.append(pool.submit(_run_in_worker, batch))
                if len(pending) > jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    except BrokenExecutor:
        raise PimError(
            "a worker died, perhaps for lack of memory; use fewer jobs. A script that uses several "
            'must evaluate under `if __name__ == "__main__":`'
        ) from None


_workers_runner: Runner


def _start_worker(lifeline: Connection, runner: Runner) -> None:
    global _workers_runner
    _workers_runner = runner
    serve_while_open(lifeline)


def _run_in_worker(batch: Batch) -> Result:
    with recorded_notes() as notes:
        result = _workers_runner.run(batch)
    return result._replace(notes=tuple(notes))
