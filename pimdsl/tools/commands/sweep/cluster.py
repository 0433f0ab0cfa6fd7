"""Evaluating points side by side on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator
from copy import copy
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

from pimdsl.errors import PimError, first_line
from pimdsl.tools.commands.sweep.points import (
    WORKER_DIED,
    Finished,
    Model,
    Point,
    by_program,
    compile_point,
    measure_point,
    source_digest,
)
from pimdsl.tools.console import tell

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 2.0
"""After this long without a result, the sweep looks whether there are any workers."""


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
            # A worker can die of any point that it holds, so each of those gets a trial alone.
            suspects = []
            for point, outcome in _attempt(client, model, points):
                if outcome == WORKER_DIED:
                    suspects.append(point)
                else:
                    yield point, outcome
            for point in suspects:
                yield from _attempt(client, model, [point])
        except PimError:
            raise
        except Exception as error:  # A task lets none out, so it is the cluster's own
            raise PimError(f"the Dask cluster failed: {first_line(error)}") from None


def _attempt(client: Any, model: Model, points: list[Point]) -> Finished:
    from distributed import KilledWorker

    # As a task the model is sent once, and comes back if the worker that holds it is lost.
    shared, code = client.submit(copy, model, pure=False), source_digest()

    def submit(task: Callable[..., Any], *arguments: Any) -> Any:
        return client.submit(_run_once, code, uuid4().hex, task, shared, *arguments, pure=False)

    pending = {}
    for group in by_program(points):
        program = submit(compile_point, group[0]) if len(group) > 1 else None
        pending |= {submit(measure_point, point, program): point for point in group}
    for future in _as_completed(client, list(pending)):
        try:
            outcome = future.result()
        except KilledWorker:
            outcome = WORKER_DIED
        yield pending[future], outcome


def _as_completed(client: Any, futures: list[Any]) -> Iterator[Any]:
    """Dask's own would wait in silence for a cluster that has no workers."""
    done: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    left, had_workers = len(futures), True
    while left:
        try:
            future = done.get(timeout=_PATIENCE_SECONDS)
        except Empty:
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                address = client.scheduler.address
                tell(f"waiting for a worker, as there is none; `dask worker {address}` starts one")
            had_workers = has_workers
        else:
            left -= 1
            yield future


def _run_once(code: str, attempt: str, task: Callable[..., Any], *arguments: Any) -> Any:
    """Dask gives a dead worker's task to the next worker, which it would kill as well."""
    from distributed import Event

    if source_digest() != code:
        raise PimError("a Dask worker has another version of pimdsl; install this one on all")
    begun = Event(f"pimdsl-{attempt}")  # the scheduler keeps it
    try:
        if begun.is_set():
            return WORKER_DIED
        begun.set()
        return task(*arguments)
    finally:
        begun.clear()
