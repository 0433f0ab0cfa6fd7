"""Writing files and directories whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from pimdsl.errors import PimError
from pimdsl.scratch import NEW, OLD, move_all, remove_leftovers, scratch_folder


@contextlib.contextmanager
def atomic_file(path: str | Path) -> Iterator[BinaryIO]:
    """A stream whose contents replace `path` only if the block ends without an error."""
    with _reporting_failure(path):
        if Path(path).is_dir():
            raise PimError(f"cannot write {path}: it is a directory")
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        with scratch_folder(target.parent) as scratch:
            staged = scratch / NEW
            with staged.open("wb") as stream:
                yield stream
            if target.exists():
                shutil.copymode(target, staged)
            staged.replace(target)


def read_file(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise PimError(f"cannot read {path}: {error.strerror}") from None


def write_file(path: str | Path, contents: str | bytes) -> None:
    """Write a whole file; text is UTF-8."""
    with atomic_file(path) as stream:
        stream.write(contents.encode() if isinstance(contents, str) else contents)


@contextlib.contextmanager
def atomic_directory(path: str | Path) -> Iterator[Path]:
    """An empty directory that replaces `path`, and all that it holds, if the block ends well."""
    with _reporting_failure(path):
        recover_directory(path)
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_dir():
            raise PimError(f"cannot write the directory {path}: it is a file")
        in_place = target.exists() and _must_stay(target)
        with scratch_folder(target if in_place else target.parent) as scratch:
            new, old = scratch / NEW, scratch / OLD
            new.mkdir()
            yield new
            if in_place:
                old.mkdir()
                moves = [(e, old / e.name) for e in target.iterdir() if e != scratch]
                moves += [(entry, target / entry.name) for entry in new.iterdir()]
            elif target.exists():
                shutil.copymode(target, new)
                moves = [(target, old), (new, target)]
            else:
                moves = [(new, target)]
            move_all(scratch, moves)


def recover_directory(path: str | Path) -> None:
    """Undoes what a killed `atomic_directory` has left, in the directory or beside it."""
    target = Path(os.path.realpath(path))
    remove_leftovers(target.parent)
    remove_leftovers(target)


def _must_stay(directory: Path) -> bool:
    """Whether only the directory's entries can be swapped, and not the directory itself."""
    return (
        directory == Path.cwd() or directory.is_mount() or not os.access(directory.parent, os.W_OK)
    )


@contextlib.contextmanager
def _reporting_failure(path: str | Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PimError(f"cannot write {path}: {error.strerror or error}") from None
