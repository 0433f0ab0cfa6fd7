"""A compiled program in memory: everything that a program directory holds."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.target.chip import Chip
from pimdsl.target.integers import bytes_for
from pimdsl.target.isa import EXTENSIONS, Opcode
from pimdsl.target.scaling import Scaling


@dataclass(frozen=True)
class Port:
    """An input or output. It lies at byte `address` of global memory as `transpose(order)`."""

    name: str
    shape: tuple[int, ...]
    address: int
    order: tuple[int, ...]
    dtype: str = "float32"
    """The model's own type."""
    bits: int | None = None
    scaling: Scaling | None = None
    """With integer values: the width of its elements, and what they stand for."""
    range: tuple[int, int] | None = None
    """For an index: its least and its greatest value."""
    limit: int | None = None
    """The greatest magnitude for which the program's integer arithmetic is exact."""


@dataclass(frozen=True, eq=False)
class CoreImage:
    code: NDArray[np.void]
    """Records of dtype `INSTRUCTION`."""
    groups: tuple[int | None, ...]
    """For each array group, its index in `ProgramImage.matrices`, or None if it is rewritable."""
    layers: NDArray[np.int32]
    """For each instruction, its index in `ProgramImage.layer_names`, or -1 for none."""


@dataclass(frozen=True, eq=False)
class ProgramImage:
    chip: Chip
    cores: tuple[CoreImage, ...]
    """The chip's first cores; any further ones are unused."""
    matrices: tuple[NDArray[Any], ...]
    constants: NDArray[Any]
    """The start of global memory: a float32 for each element, or with integer values its bytes."""
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    global_memory_bytes: int
    layer_names: tuple[str, ...] = ()
    peak_local_bytes: tuple[int, ...] = ()
    """For each core; empty if unknown."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """JSON that the manifest keeps for reports."""
    values: str = "ideal"
    """Or "integer"."""

    @property
    def instruction_count(self) -> int:
        return sum(len(core.code) for core in self.cores)

    @property
    def cell_bytes(self) -> int:
        """A cell is the least of memory that can be read: an ideal element, or a real byte."""
        return 1 if self.values == "integer" else self.chip.element_bytes

    @property
    def cell_name(self) -> str:
        return "bytes" if self.values == "integer" else "elements"

    def bits_of(self, port: Port) -> int:
        return port.bits or self.chip.activation_bits

    def cells_of(self, port: Port) -> slice:
        """Its place in global memory."""
        end = port.address + math.prod(port.shape) * bytes_for(self.bits_of(port))
        return slice(port.address // self.cell_bytes, end // self.cell_bytes)

    @property
    def opcodes(self) -> frozenset[Opcode]:
        """Those in use."""
        counts = np.zeros(256, np.int64)
        for core in self.cores:
            counts += np.bincount(core.code["opcode"], minlength=256)
        return frozenset(opcode for opcode in Opcode if counts[opcode])

    @property
    def extensions(self) -> tuple[str, ...]:
        """The names of the extension instructions in use, sorted."""
        return tuple(sorted(opcode.name.lower() for opcode in self.opcodes & EXTENSIONS))

    def group_crossbars(self, core: int) -> tuple[int, ...]:
        """The number of crossbars in each array group of a core; 0 in a rewritable one."""
        width = self.chip.crossbar_columns
        return tuple(-(-columns // width) for _, columns in self.group_shapes(core))

    def group_shapes(self, core: int) -> tuple[tuple[int, ...], ...]:
        """Of the matrix in each array group of a core, when a round starts."""
        return tuple(
            (0, 0) if m is None else self.matrices[m].shape for m in self.cores[core].groups
        )
