"""Hidden folders in which output is staged, and their removal however the writer ends.

A writer holds a lock in its folder, which the system releases even after SIGKILL. So the next
writer in that place can tell a dead one's folder from a live one's. Before it removes one, it
undoes any half-made swap, which would otherwise take the user's earlier output with it.
"""

import json
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pimdsl.errors import PimNote

NEW, OLD = "new", "old"
"""In a scratch folder: the output while it is written, and the one that it replaces."""

_PREFIX = ".pimdsl-"
_NAME = re.compile(rf"{re.escape(_PREFIX)}\w{{8}}")  # as `tempfile` makes them
_LOCK, _PLAN = "lock", "moves.json"
_ABANDONED_SECONDS = 24 * 3600  # far longer than any write


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    remove_leftovers(parent)
    with _unwinding_on_signals(parent):
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        with (folder / _LOCK).open("wb", buffering=0) as lock:
            try:
                if _take(lock):
                    lock.write(b"%d\n" % os.getpid())  # others trust a lock only once it has text
                yield folder
            finally:
                _empty(folder)
                lock.close()
                _remove_emptied(folder)


def move_all(folder: Path, moves: list[tuple[Path, Path]]) -> None:
    """Renames each pair. Unless all are done, the removal of `folder` undoes them."""
    plan = [[str(path.relative_to(folder.parent)) for path in move] for move in moves]
    (folder / _PLAN).write_text(json.dumps(plan))
    for source, destination in moves:
        source.rename(destination)


def remove_leftovers(parent: Path) -> None:
    """Removes the scratch folders of dead writers. One that cannot be removed is no error."""
    for folder in _scratch_folders(parent):
        with suppress(OSError):
            _remove_if_dead(folder)


def _scratch_folders(parent: Path) -> list[Path]:
    with suppress(OSError), os.scandir(parent) as entries:
        named = (entry for entry in entries if _NAME.fullmatch(entry.name))
        return [Path(entry) for entry in named if entry.is_dir(follow_symlinks=False)]
    return []


def _remove_if_dead(folder: Path) -> None:
    status, entries = folder.stat(), {entry.name for entry in folder.iterdir()}
    is_own = sys.platform == "win32" or status.st_uid == os.getuid()
    if not is_own or not entries <= {NEW, OLD, _LOCK, _PLAN}:
        return
    if _LOCK in entries and (folder / _LOCK).stat().st_size:
        with (folder / _LOCK).open("r+b") as lock:
            if not _take(lock):
                return
            _empty(folder)
    elif time.time() - status.st_mtime > _ABANDONED_SECONDS:
        # Version 0.1 took no lock, and some file systems have none. Only its age can tell.
        if entries >= {NEW, OLD} and _PLAN not in entries:
            return  # it died in mid-swap, and nothing says where the earlier output belongs
        _empty(folder)
    else:
        return
    _remove_emptied(folder)


def _take(lock: BinaryIO) -> bool:
    """False if another holds the lock, or if there are no locks here."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _empty(folder: Path) -> None:
    """Leaves only the lock, unless the earlier output has no other place to go."""
    if not _undo_unfinished_moves(folder):
        message = f"a write was interrupted; the output that it was to replace is in {folder / OLD}"
        warnings.warn(message, PimNote, stacklevel=2)
        return
    (folder / _PLAN).unlink(missing_ok=True)  # first: it would misread a half-emptied folder
    for path in (folder / OLD, folder / NEW):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def _remove_emptied(folder: Path) -> None:
    with suppress(OSError):  # another writer may be doing the same
        if not (folder / _PLAN).exists():
            (folder / _LOCK).unlink(missing_ok=True)
            folder.rmdir()


def _undo_unfinished_moves(folder: Path) -> bool:
    """False if some of the earlier output cannot go back, as its name has been taken since."""
    try:
        plan = json.loads((folder / _PLAN).read_text())
    except (FileNotFoundError, ValueError):
        return True  # no move is made before the whole plan is written
    moves = [(folder.parent / source, folder.parent / destination) for source, destination in plan]
    if not moves or not os.path.lexists(moves[-1][0]):
        return True
    for source, destination in reversed(moves):
        if os.path.lexists(destination) and not os.path.lexists(source):
            destination.rename(source)
    return not any(os.path.lexists(path) for _, path in moves if path.is_relative_to(folder))


class _Signalled(BaseException):
    pass


@contextmanager
def _unwinding_on_signals(parent: Path) -> Iterator[None]:
    """Lets `finally` blocks run before SIGTERM or SIGHUP ends the process, as it still does.

    A handler that the application has set stays in force.
    """
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise _Signalled

    is_main = threading.current_thread() is threading.main_thread()
    ending = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    handled = [each for each in ending if is_main and signal.getsignal(each) == signal.SIG_DFL]
    try:
        for number in handled:
            signal.signal(number, unwind)
        yield
    finally:
        if received:
            remove_leftovers(parent)  # the signal may have cut the folder's own removal short
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
