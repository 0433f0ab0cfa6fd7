"""Memory of real bytes, which knows why any of them is undefined.

Hardly any instruction meets an undefined byte, so each address has a flag that says whether it may
be undefined in some sample. Only an instruction that finds a flag set looks at the causes.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.simulator.machine import DEFINED, UNWRITTEN, Array, Causes, Fault, cells_by_sample
from pimdsl.target.integers import bytes_for, integer_range

_NUMPY_SIZES = (8, 4, 2, 1)


class ByteMemory:
    def __init__(self, size: int, sample_axis: tuple[int, ...], saturates: bool = False) -> None:
        self.bytes = np.zeros((size, *sample_axis), np.uint8)
        self.saturates = saturates
        """Whether a value that does not fit becomes the nearest that does, and not undefined."""
        self.call = 0
        """The instruction that is running, and takes the blame for a fault."""
        self.erase_all()

    def erase_all(self) -> None:
        # A bytearray searches a short range several times as quickly as numpy does.
        self.doubtful = bytearray([True]) * len(self.bytes)
        # Valid only at doubtful addresses. Zeros (UNWRITTEN) take no space until they are written.
        self.causes: Causes = np.zeros(self.bytes.shape, np.int32)


class Elements:
    """Integers of one width in a range of memory: all of them, or every `stride`-th.

    Where a method takes or gives causes, None means that all the values are defined.
    """

    __slots__ = ("_memory", "_pieces", "_start", "_stop", "_stride", "bits", "bytes")

    def __init__(self, memory: ByteMemory, addresses: slice, bits: int, stride: int = 1) -> None:
        self._memory, self._start, self._stop = memory, addresses.start, addresses.stop
        self.bits, self._stride = bits, stride
        self.bytes = memory.bytes[addresses]
        self._pieces: list[tuple[Array, int]] = []

    def every(self, stride: int) -> "Elements":
        """For reading only."""
        return Elements(self._memory, slice(self._start, self._stop), self.bits, stride)

    def read(self) -> tuple[Array, Causes | None]:
        """A new array of int32 or, for more than 32 bits, of int64. An undefined value is 0."""
        pieces, bits, memory = iter(self._pieces or self._cut()), self.bits, self._memory
        values = next(pieces)[0].astype(np.int32 if bits <= 32 else np.int64)
        for piece, piece_bits in pieces:
            values <<= piece_bits
            values |= piece
        causes = None
        if memory.doubtful.find(True, self._start, self._stop) >= 0:
            causes = self._by_element(self._causes_of_bytes()).max(axis=1)
        if bits % 8 and not _all_fit(values, bits):
            values, causes = self._fitted(values, causes, Fault.OPERAND_TOO_WIDE)
        if causes is not None:
            values[causes != DEFINED] = 0
        return values, causes

    def write(
        self, values: Array, causes: Causes | None = None, may_overflow: bool = False
    ) -> None:
        """A single row of values or of causes stands for every element. It spoils `values`."""
        if may_overflow and not _all_fit(values, self.bits):
            values, causes = self._fitted(values, causes, Fault.RESULT_TOO_WIDE)
        if values.dtype == object:
            values = values.astype(np.int64)
        (top, _), *lower = self._pieces or self._cut()
        for piece, piece_bits in reversed(lower):
            piece[...] = values  # numpy keeps the low bits
            values >>= piece_bits
        top[...] = values
        self._set_causes(causes)

    def copy_from(self, source: "Elements") -> None:
        """For elements of one byte."""
        self.bytes[...] = source.bytes
        is_doubtful = self._memory.doubtful.find(True, source._start, source._stop) >= 0
        self._set_causes(source._causes_of_bytes() if is_doubtful else None)

    def copy_by_sample(self, starts: Array) -> None:
        """For elements of one byte. Each sample has its own address to copy from."""
        memory, count = self._memory, len(self.bytes)
        self.bytes[...] = cells_by_sample(memory.bytes, starts, count)
        doubtful = np.frombuffer(memory.doubtful, bool)[starts + np.arange(count)[:, None]]
        causes = None
        if doubtful.any():
            causes = cells_by_sample(memory.causes, starts, count)
            causes[~doubtful.reshape(causes.shape)] = DEFINED
        self._set_causes(causes)

    def fill(self, values: int | NDArray[np.uint8]) -> None:
        """With one byte or with a byte for each address, in all the samples."""
        self.bytes.T[...] = values
        self._set_causes(None)

    def erase(self) -> None:
        self._set_causes(np.full((1, *self.bytes.shape[1:]), UNWRITTEN, np.int32))

    def blame(self, fault: Fault, faulty: NDArray[np.bool_], causes: Causes | None) -> Causes:
        """Blame the running instruction for those faulty values that are not undefined already."""
        own = np.where(faulty, np.int32(fault.cause(self._memory.call)), np.int32(DEFINED))
        return own if causes is None else np.where(causes == DEFINED, own, causes)

    def _fitted(
        self, values: Array, causes: Causes | None, fault: Fault
    ) -> tuple[Array, Causes | None]:
        least, greatest = integer_range(self.bits)
        if self._memory.saturates:
            return values.clip(least, greatest), causes
        too_wide = (values < least) | (values > greatest)
        return np.where(too_wide, 0, values), self.blame(fault, too_wide, causes)

    def _cut(self) -> list[tuple[Array, int]]:
        """Views of a piece of each element, with its bits, from the signed top piece down."""
        by_element = self._by_element(self.bytes)
        for offset, size, dtype in _layout(bytes_for(self.bits), in_block=self.bytes.ndim > 1):
            piece = by_element[:, offset : offset + size].view(dtype)[:, 0]
            self._pieces.append((piece, 8 * size))
        return self._pieces

    def _by_element(self, array: Array) -> Array:
        """From a row for each address, to axes for the elements and for the bytes of each."""
        return array.reshape(-1, bytes_for(self.bits), *array.shape[1:])[:: self._stride]

    def _causes_of_bytes(self) -> Causes:
        memory, addresses = self._memory, slice(self._start, self._stop)
        causes = memory.causes[addresses].copy()
        causes[~np.frombuffer(memory.doubtful[addresses], bool)] = DEFINED
        return causes

    def _set_causes(self, causes: Causes | None) -> None:
        memory, start, stop = self._memory, self._start, self._stop
        if causes is None:
            memory.doubtful[start:stop] = bytes(stop - start)
            return
        of_bytes = memory.causes[start:stop]
        self._by_element(of_bytes)[...] = causes[:, None]
        sample_axes = tuple(range(1, of_bytes.ndim))
        memory.doubtful[start:stop] = (of_bytes != DEFINED).any(axis=sample_axes).tobytes()


@cache
def _layout(width: int, *, in_block: bool) -> list[tuple[int, int, np.dtype[Any]]]:
    """The offset, size and type of each piece of an element of `width` bytes, the top one first.

    In a block, the other samples lie between an element's bytes, so each byte is a piece. For one
    sample, a piece is as large as numpy's types allow: 6 bytes are read as 2 and 4.
    """
    sizes = [1] * width if in_block else [size for size in _NUMPY_SIZES if width & size]
    pieces, offset = [], 0
    for size in sizes:
        kind = "i" if offset + size == width else "u"
        pieces.append((offset, size, np.dtype(f"<{kind}{size}")))
        offset += size
    return pieces[::-1]


def _all_fit(values: Array, bits: int) -> bool:
    # On short arrays, argmin and argmax take a fraction of the time of min and max.
    if not values.size:
        return True
    limit = 1 << bits - 1
    return -limit <= values.item(values.argmin()) and values.item(values.argmax()) < limit
