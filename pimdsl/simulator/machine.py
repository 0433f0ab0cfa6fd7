"""What running on ideal values and running on integers have in common."""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pimdsl.simulator.calls import Calls
from pimdsl.target.image import Port

Array = NDArray[Any]

Causes = NDArray[np.int32]
"""For each value: `DEFINED`, or why it is undefined, which is `UNWRITTEN` or a `Fault.cause`.

Causes combine by their maximum, so an overflow is named in preference to unwritten memory.
"""

DEFINED, UNWRITTEN = -1, 0


class Fault(IntEnum):
    """How an instruction on integers makes an undefined result out of defined bytes."""

    RESULT_TOO_WIDE = 0
    OPERAND_TOO_WIDE = 1
    SHIFT_COUNT = 2

    def cause(self, call: int) -> int:
        return 1 + call * len(Fault) + self

    @staticmethod
    def behind(cause: int) -> tuple[int, "Fault"]:
        call, fault = divmod(cause - 1, len(Fault))
        return call, Fault(fault)


class Machine(ABC):
    """The memory for a block of samples, and a program's calls bound to it.

    The samples lie along the last axis of every array, so an operand is one contiguous piece and
    an instruction is as many numpy calls for a block as for one sample. A machine for one sample
    has no such axis, since numpy is quickest to start on arrays of one axis.
    """

    BYTES_PER_CELL: ClassVar[int]
    """Of the host's memory, for each sample."""

    def __init__(self, calls: Calls, samples: int) -> None:
        self.image, self.samples = calls.image, samples
        self.sample_axis = (samples,) if samples > 1 else ()

    def begin(self, numbers: range) -> None:  # noqa: B027 (few machines care)
        """The samples with these numbers come next. Copies of the last fill up a short block."""

    @abstractmethod
    def reset(self) -> None:
        """Leave the constants in memory, and all else unwritten."""

    @abstractmethod
    def erase(self, port: Port) -> None: ...

    @abstractmethod
    def write(self, port: Port, stored: Array) -> None:
        """`stored` has a row for each element, in the order of memory."""

    @abstractmethod
    def read(self, port: Port) -> tuple[Array, Causes | None]:
        """The causes may be None if all the values are defined."""

    @abstractmethod
    def execute(self, calls: slice) -> None: ...

    @abstractmethod
    def copy_by_sample(self, starts: Array, result: slice) -> None:
        """Fill a range of cells, in each sample from a start of its own."""

    @abstractmethod
    def index_in(self, cells: slice) -> tuple[Array, Array]:
        """The one value in these cells for each sample, and whether it is defined."""


def cells_by_sample(memory: Array, starts: Array, count: int) -> Array:
    """A copy of `count` cells, in each sample from a start of its own."""
    rows = starts + np.arange(count)[:, None]
    return memory[rows[:, 0]] if memory.ndim == 1 else np.take_along_axis(memory, rows, axis=0)
