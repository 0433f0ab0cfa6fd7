"""Evaluating points side by side: in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from pimdsl.errors import PimError, first_line
from pimdsl.tools.commands.sweep.points import Model, Outcome, Point, evaluate, source_digest

Finished = Generator[tuple[Point, Outcome], None, None]
"""Each point as it finishes. Closing it stops the others."""

_CONNECT_SECONDS = 10


def on_processes(model: Model, points: list[Point], jobs: int) -> Finished:
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(min(jobs, len(points)), context, _serve_while_open, (lifeline,))
    with pool, lifeline, held_end:
        try:
            with _ignoring_interrupts():
                pending = {pool.submit(evaluate, model, point): point for point in points}
            for future in as_completed(pending):
                yield pending[future], future.result()
        except BrokenExecutor:
            raise PimError("a worker died, perhaps for lack of memory; try fewer --jobs") from None


@contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """Workers that start meanwhile inherit this, and so leave Ctrl-C to the sweep."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _serve_while_open(lifeline: Connection) -> None:
    """Ends this worker when the sweep closes the pipe's other end, or is killed."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def on_cluster(model: Model, points: list[Point], address: str) -> Finished:
    try:
        import distributed
    except ImportError:
        raise PimError("--scheduler needs Dask: install pimdsl with its `dask` extra") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PimError(f"cannot reach a Dask scheduler at {address}: {first_line(error)}") from None
    with client:
        try:
            warnings.filterwarnings("ignore", "Sending large graph")
            # As a task the model is sent once, and comes back if the worker that holds it is lost.
            shared, code = client.submit(type(model), model, pure=False), source_digest()
            pending: dict[Any, Point] = {
                client.submit(_evaluate_with, code, shared, point, pure=False): point
                for point in points
            }
            for future in distributed.as_completed(pending, loop=client.loop):
                yield pending[future], future.result()
        except PimError:
            raise
        except Exception as error:  # `evaluate` lets none out, so it is the cluster's own
            raise PimError(f"the Dask cluster failed: {first_line(error)}") from None


def _evaluate_with(code: str, model: Model, point: Point) -> Outcome:
    if source_digest() != code:
        raise PimError("a Dask worker has another version of pimdsl; install this one on all")
    return evaluate(model, point)
