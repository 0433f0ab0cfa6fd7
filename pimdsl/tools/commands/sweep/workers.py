"""Evaluating points side by side in local processes."""

import multiprocessing
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from typing import Any

from pimdsl.processes import ignoring_interrupts, serve_while_open
from pimdsl.tools.commands.sweep.points import (
    WORKER_DIED,
    Compiled,
    Finished,
    Model,
    Outcome,
    Point,
    by_program,
    compile_point,
    measure_point,
)


def on_processes(model: Model, points: list[Point], jobs: int) -> Finished:
    """A program that points share is compiled by one worker, and then goes to any that is free."""
    lifeline, held_end = multiprocessing.Pipe(duplex=False)
    groups = iter(by_program(points))
    ready = deque[tuple[Point, Compiled]]()
    running: dict[Future[Compiled | Outcome], tuple[list[Point], _Worker]] = {}

    def give_work() -> None:
        while idle:
            if ready:  # first, so that few programs are in memory
                point, compiled = ready.popleft()
                group, task, arguments = [point], measure_point, (point, compiled)
            elif group := next(groups, None):
                task, arguments = compile_point if len(group) > 1 else measure_point, group[:1]
            else:
                return
            worker = idle.pop()
            running[worker.submit(task, model, *arguments)] = group, worker

    with ExitStack() as workers, lifeline, held_end:
        idle = [workers.enter_context(closing(_Worker(lifeline))) for _ in points[:jobs]]
        give_work()
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                group, worker = running.pop(future)
                has_died = isinstance(future.exception(), BrokenExecutor)
                result = WORKER_DIED if has_died else future.result()
                if isinstance(result, Compiled):
                    ready.extend((point, result) for point in group)
                idle.append(worker)
                give_work()
                if isinstance(result, Outcome):
                    yield from ((point, result) for point in group)


class _Worker:
    """A process in a pool of its own: a death breaks a whole pool, and all the points in it."""

    def __init__(self, lifeline: Connection):
        self._lifeline = lifeline
        self._pool: ProcessPoolExecutor | None = None

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Starts a process if there is none yet, or if the last one has died."""
        if self._pool:
            with suppress(BrokenExecutor):
                return self._pool.submit(task, *arguments)
        self.close()
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, context, serve_while_open, (self._lifeline,))
        with ignoring_interrupts():
            return self._pool.submit(task, *arguments)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
