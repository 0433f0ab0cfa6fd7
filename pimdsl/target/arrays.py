"""numpy's file formats: written the same every time, and read without trusting them."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from pimdsl.errors import PimError

MAX_ARRAY_FILE_BYTES = 2**34

_T = TypeVar("_T")

_DAMAGE = (
    *(OSError, EOFError, ValueError, TypeError, SyntaxError, RuntimeError, OverflowError),
    *(tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


class Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]


def write_npz(stream: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Uncompressed, an array at a time, and with fixed dates."""
    with zipfile.ZipFile(stream, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            member.create_system = 3  # Unix, on any host
            with archive.open(member, "w", force_zip64=True) as file:
                npy.write_array(file, np.asarray(array, order="C"), allow_pickle=False)


def read_npz(path: Path) -> dict[str, NDArray[Any]]:
    return _read_members(path, _read)


def read_npz_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """Reads only the headers."""
    return _read_members(path, lambda file, size: read_header(file, size).shape)


def _read_members(path: Path, read: Callable[[IO[bytes], int], _T]) -> dict[str, _T]:
    with reading(path, ".npz"), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        _check_size(path, sum(member.file_size for member in members))
        contents = {}
        for member in members:
            with archive.open(member) as file:
                contents[member.filename.removesuffix(".npy")] = read(file, member.file_size)
        return contents


def read_npy(path: Path) -> NDArray[Any]:
    with reading(path, ".npy"):
        size = path.stat().st_size
        _check_size(path, size)
        with path.open("rb") as file:
            return _read(file, size)


def _read(file: IO[bytes], size: int) -> NDArray[Any]:
    """The header is held against the file's size before any memory is taken."""
    read_header(file, size)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def read_header(file: IO[bytes], size: int) -> Header:
    """Of an .npy file of `size` bytes. Call it within `reading`."""
    is_old = npy.read_magic(file) == (1, 0)
    header = Header(*(npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(file))
    shape, _, dtype = header
    if dtype.kind not in "biuf":
        raise ValueError(f"it holds {dtype}, not real numbers")
    if file.tell() + math.prod(shape) * dtype.itemsize != size:
        raise ValueError(f"its size is not that of an array of shape {shape}")
    return header


def _check_size(path: Path, size: int) -> None:
    if size > MAX_ARRAY_FILE_BYTES:
        raise PimError(f"{path} holds {size} bytes, past the limit of {MAX_ARRAY_FILE_BYTES}")


@contextmanager
def reading(place: Path | str, kind: str) -> Iterator[None]:
    """Turns whatever a missing or damaged file raises into a short error."""
    try:
        yield
    except _DAMAGE as error:
        if reason := getattr(error, "strerror", None):
            raise PimError(f"cannot read {place}: {reason}") from None
        problem = f"is damaged, or is no {kind} file of numbers: {str(error)[:120]}"
        raise PimError(f"{place} {problem}") from None
