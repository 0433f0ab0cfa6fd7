"""Writing files and directories whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from pimdsl.errors import PimError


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
        with _scratch(target.parent) as scratch:
            staged = scratch / "new"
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
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_dir():
            raise PimError(f"cannot write the directory {path}: it is a file")
        in_place = target.exists() and _must_stay(target)
        with _scratch(target if in_place else target.parent) as scratch:
            new, old = scratch / "new", scratch / "old"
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
            _move_all(moves)


def _must_stay(directory: Path) -> bool:
    """Whether only the directory's entries can be swapped, and not the directory itself."""
    return (
        directory == Path.cwd() or directory.is_mount() or not os.access(directory.parent, os.W_OK)
    )


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    with contextlib.ExitStack() as undo:
        for source, destination in moves:
            source.rename(destination)
            undo.callback(destination.rename, source)
        undo.pop_all()


@contextlib.contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".pimdsl-", dir=parent) as scratch:
        yield Path(scratch)


@contextlib.contextmanager
def _reporting_failure(path: str | Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PimError(f"cannot write {path}: {error.strerror or error}") from None
