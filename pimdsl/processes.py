"""Worker processes that end with the process that started them, and leave Ctrl-C to it."""

import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from pimdsl.errors import PimNote


@contextmanager
def ignoring_interrupts() -> Iterator[None]:
    """Workers that start meanwhile inherit this. Only the main thread can set it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def serve_while_open(lifeline: Connection) -> None:
    """Ends this worker when its parent closes the pipe's other end, or is killed."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def recorded_notes() -> Iterator[list[str]]:
    """Afterwards the list holds each note once, for a worker to send back."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PimNote)
        yield notes
    notes += dict.fromkeys(str(x.message) for x in caught if issubclass(x.category, PimNote))
