"""Evaluating points side by side in local processes."""

import multiprocessing
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection

from pimdsl.processes import ignoring_interrupts, serve_while_open
from pimdsl.tools.commands.sweep.points import (
    WORKER_DIED,
    Finished,
    Model,
    Outcome,
    Point,
    evaluate,
)


def on_processes(model: Model, points: list[Point], jobs: int) -> Finished:
    lifeline, held_end = multiprocessing.Pipe(duplex=False)
    waiting = iter(points)
    running: dict[Future[Outcome], tuple[Point, _Worker]] = {}

    def give_next(worker: _Worker) -> None:
        if point := next(waiting, None):
            running[worker.submit(model, point)] = point, worker

    with ExitStack() as workers, lifeline, held_end:
        for _ in points[:jobs]:
            give_next(workers.enter_context(closing(_Worker(lifeline))))
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                point, worker = running.pop(future)
                has_died = isinstance(future.exception(), BrokenExecutor)
                give_next(worker)
                yield point, WORKER_DIED if has_died else future.result()


class _Worker:
    """A process in a pool of its own: a death breaks a whole pool, and all the points in it."""

    def __init__(self, lifeline: Connection):
        self._lifeline = lifeline
        self._pool: ProcessPoolExecutor | None = None

    def submit(self, model: Model, point: Point) -> Future[Outcome]:
        """Starts a process if there is none yet, or if the last one has died."""
        if self._pool:
            with suppress(BrokenExecutor):
                return self._pool.submit(evaluate, model, point)
        self.close()
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, context, serve_while_open, (self._lifeline,))
        with ignoring_interrupts():
            return self._pool.submit(evaluate, model, point)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
