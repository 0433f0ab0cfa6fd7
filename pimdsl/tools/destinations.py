"""Checks on where output goes, made before the long work."""

import os
from collections.abc import Mapping
from itertools import product
from pathlib import Path

from pimdsl.errors import PimError
from pimdsl.target.save import program_files


def require_writable(path: Path, *, is_directory: bool = False) -> None:
    if path.exists() and path.is_dir() != is_directory:
        kind = "a file, not a directory" if is_directory else "a directory, not a file"
        raise PimError(f"cannot write {path}: it is {kind}")
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if nearest != path and not nearest.is_dir():
        raise PimError(f"cannot write {path}: {nearest} is no directory")
    if not os.access(nearest, os.W_OK):
        raise PimError(f"cannot write {path}: no permission to change {nearest}")


def require_not_read(path: Path, *sources: Path) -> None:
    """Refuses to write over what the command reads: a file, or a file of a program's directory."""
    for source in sources:
        files = [source / name for name in program_files(source)] if source.is_dir() else [source]
        if path.resolve() in (file.resolve() for file in files):
            raise PimError(f"cannot write {path}: it is an input; choose another name")


def require_calibration_kept(calibration: str | Mapping[str, str] | None, *outputs: Path) -> None:
    """Each output is a file, or a directory that is replaced as a whole."""
    files = calibration.values() if isinstance(calibration, Mapping) else [calibration]
    for file, output in product(files, outputs):
        if file and lies_in(Path(file), output):
            raise PimError(
                f"cannot write {output}: that would destroy the calibration file {file}; "
                "choose another name, or move that file"
            )


def ir_files(path: Path) -> list[Path]:
    """The files that writing IR to `path` may replace."""
    from pimdsl.ir_files.writing import WEIGHTS_SUFFIX  # here, as xDSL is slow to import

    return [path, path.parent / (path.name.removesuffix(".mlir") + WEIGHTS_SUFFIX)]


def lies_in(path: Path, directory: Path) -> bool:
    return path.resolve().is_relative_to(directory.resolve())
