"""Arrays with a sample in each row, of which only the rows in use are in memory."""

import math
import zipfile
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pimdsl.errors import PimError
from pimdsl.target.arrays import Header, read_header, reading

Array = NDArray[Any]
Rows = NDArray[np.intp]
"""Numbers of samples. Reading them in rising order is fastest."""


class Stack(ABC):
    place: str
    """Where it is, as errors say."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @abstractmethod
    def take(self, rows: Rows) -> Array: ...


class HeldStack(Stack):
    """An array that the caller has, which may be a memory map."""

    def __init__(self, place: str, given: ArrayLike):
        try:
            self._array = np.asarray(given)
        except (ValueError, TypeError) as error:
            raise PimError(f"{place} is no array: {error}") from None
        self.place, self.shape, self.dtype = place, self._array.shape, self._array.dtype
        if self.dtype.kind not in "biuf":
            raise PimError(f"{place} must be real numbers, not {self.dtype}")

    def take(self, rows: Rows) -> Array:
        return self._array[rows]


class FileStack(Stack):
    """An .npy file, or a member of an .npz, compressed or not.

    It is read row by row. The pages of a memory map would count as the process's memory.
    """

    def __init__(self, path: Path, member: zipfile.ZipInfo | None = None):
        self._path, self._member = path, member
        self._kind = ".npz" if member else ".npy"
        self.place = f"{path}[{_key(member)!r}]" if member else str(path)
        with reading(self.place, self._kind), self._open() as file:
            size = member.file_size if member else path.stat().st_size
            self._header: Header = read_header(file, size)
            self._start = file.tell()
        self.shape, self.dtype = self._header.shape, self._header.dtype
        self._stream: IO[bytes] | None = None

    def take(self, rows: Rows) -> Array:
        with reading(self.place, self._kind):
            if self._header.is_fortran:
                return np.ascontiguousarray(self._scattered[rows])
            # It stays open, as a compressed stream can only go on, or start anew.
            file = self._stream = self._stream or self._open()
            row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
            data = bytearray()
            for row in rows.tolist():
                file.seek(self._start + row * row_bytes)
                data += file.read(row_bytes)
            return np.frombuffer(data, self.dtype).reshape(len(rows), *self.shape[1:])

    @cached_property
    def _scattered(self) -> Array:
        """In Fortran's order, each row is spread over the whole file."""
        if not self._member:
            return np.load(self._path, mmap_mode="r")
        with self._open() as file:
            return np.lib.format.read_array(file)

    def _open(self) -> IO[bytes]:
        if not self._member:
            return self._path.open("rb")
        with zipfile.ZipFile(self._path) as archive:  # The file lasts as long as its open member.
            return archive.open(self._member)

    def __del__(self) -> None:
        if stream := getattr(self, "_stream", None):
            stream.close()


def npz_members(path: Path) -> dict[str, zipfile.ZipInfo]:
    with reading(path, ".npz"), zipfile.ZipFile(path) as archive:
        return {_key(member): member for member in archive.infolist()}


def _key(member: zipfile.ZipInfo) -> str:
    return member.filename.removesuffix(".npy")
