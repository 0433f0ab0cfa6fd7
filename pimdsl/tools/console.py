"""How the tools talk to a terminal: errors, notes, progress and exit status."""

import io
import os
import shutil
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pimdsl.errors import PimError, PimNote, first_line

FAILURE = 1
TRACEBACK_VARIABLE = "PIMDSL_TRACEBACK"

_ERASE_LINE = "\r\x1b[K"


def run_tool(work: Callable[[], int | None]) -> int:
    """The exit status of `work`. Whatever goes wrong becomes a short message."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the locale
    try:
        with _notes_printed():
            status = work() or 0
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python flushes stdout once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        if os.environ.get(TRACEBACK_VARIABLE):
            raise
        tell(f"error: {explanation(error)}")
        return FAILURE


def explanation(error: Exception) -> str:
    if isinstance(error, PimError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"internal error: {type(error).__name__}: {first_line(error)}\n"
        f"  at {place.filename}:{place.lineno}\n"
        f"  This is a bug in pimdsl. Set {TRACEBACK_VARIABLE}=1 to see where it comes from."
    )


def tell(message: str) -> None:
    print(_ERASE_LINE * sys.stderr.isatty() + message, file=sys.stderr)


@contextmanager
def _notes_printed() -> Iterator[None]:
    told: set[str] = set()
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **rest: Any) -> None:
        if not issubclass(category, PimNote):
            show_other(message, category, *place, **rest)
        elif str(message) not in told:
            told.add(str(message))
            tell(f"note: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", PimNote)
        warnings.showwarning = show
        yield


class Progress:
    """A line on stderr that says how far the work is. Only a terminal gets it."""

    def __init__(self, activity: str):
        self._start = time.monotonic()
        self.show(activity)

    def show(self, activity: str) -> None:
        line = f"[{time.monotonic() - self._start:.0f} s] {activity} ..."
        self._write(line[: shutil.get_terminal_size().columns - 1])

    def print(self, line: str) -> None:
        self._write("")
        print(line, flush=True)

    def after_pass(self, name: str, module: object) -> None:
        self.show(f"compiling, {name} done")

    def counter(self, activity: str) -> Callable[[int, int], None]:
        self.show(activity)
        return lambda done, total: self.show(f"{activity}, {done / max(total, 1):.0%}")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        self._write("")

    def _write(self, line: str) -> None:
        if sys.stderr.isatty():
            print(_ERASE_LINE + line, end="", file=sys.stderr, flush=True)
