"""The memory that each instruction reads and writes, found and checked before anything runs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pimdsl.simulator.registers import Registers
from pimdsl.simulator.work import Ints
from pimdsl.target.image import ProgramImage
from pimdsl.target.isa import (
    BINARY_VECTOR,
    OFFSET_RD,
    OFFSET_RS1,
    OFFSET_RS2,
    OPERANDS,
    VECTOR,
    Opcode,
    opcode_mask,
)
from pimdsl.target.listing import instruction_error

Mask = NDArray[np.bool_]


def _with_operand(key: str) -> Mask:
    """Of the instructions that touch memory, those with this operand."""
    return opcode_mask(op for op, keys in OPERANDS.items() if key in keys and op > Opcode.SETBW)


_HAS_RD, _HAS_RS1, _HAS_RS2 = _with_operand("rd"), _with_operand("rs1"), _with_operand("rs2")
_HAS_OFFSET, _HAS_SELECT = _with_operand("offset_value"), _with_operand("offset_select")
_IS_VECTOR, _IS_BINARY = opcode_mask(VECTOR), opcode_mask(BINARY_VECTOR)
_IS_STRIDED = opcode_mask((Opcode.VAVG, Opcode.VMV))
_IS_REDUCTION = opcode_mask((Opcode.VAVG, Opcode.VVDMUL))


@dataclass(frozen=True, eq=False)
class Ranges:
    """One operand of many instructions, in elements. The count is 0 where there is no operand."""

    starts: Ints
    counts: Ints
    is_global: Mask

    def end(self, *, is_global: bool) -> int:
        return int((self.starts + self.counts)[self.is_global == is_global].max(initial=0))


@dataclass(frozen=True, eq=False)
class Accesses:
    """Each array has an entry for each of the chosen instructions of a core."""

    result: Ranges
    first: Ranges
    second: Ranges
    numbers: Ints
    """The value of rs2, where it is a stride or a bound and not an address."""


def find_accesses(image: ProgramImage, core: int, positions: Ints) -> Accesses:
    return _Finder(image, core, positions).accesses()


class _Finder:
    def __init__(self, image: ProgramImage, core: int, positions: Ints) -> None:
        self.image, self.core, self.positions = image, core, positions
        self.all_code = image.cores[core].code
        self.code = self.all_code.take(positions)
        self.opcodes = self.code["opcode"].copy()
        self.width = image.chip.element_bytes
        self.registers = Registers(core, self.all_code)

    def accesses(self) -> Accesses:
        opcodes = self.opcodes
        self._check_meaning()
        lengths = self._lengths()
        numbers = self._register("r2", _HAS_RS2[opcodes] & ~_IS_BINARY[opcodes])
        strided, reducing = _IS_STRIDED[opcodes], _IS_REDUCTION[opcodes]
        self._refuse(strided & (numbers < 0), "its stride is negative")
        reads = np.where(strided, (lengths - 1) * numbers + 1, lengths)
        writes = np.where(reducing, 1, lengths)
        mvmuls, groups = opcodes == Opcode.MVMUL, self.image.cores[self.core].groups
        shapes = np.array([self.image.matrices[matrix].shape for matrix in groups]).reshape(-1, 2)
        reads[mvmuls], writes[mvmuls] = shapes[self.code["g2"][mvmuls]].T
        result_offsets = self._offsets(OFFSET_RD) * ~reducing
        found = Accesses(
            self._ranges("rd", _HAS_RD, result_offsets, writes, opcodes == Opcode.ST),
            self._ranges("rs1", _HAS_RS1, self._offsets(OFFSET_RS1), reads, opcodes == Opcode.LD),
            self._ranges("r2", _IS_BINARY, self._offsets(OFFSET_RS2), reads, np.zeros_like(mvmuls)),
            numbers,
        )
        self._check_overlap(found)
        return found

    def _check_meaning(self) -> None:
        chip, code, opcodes = self.image.chip, self.code, self.opcodes
        shifts = (opcodes == Opcode.VVSLL) | (opcodes == Opcode.VVSRA)
        self._refuse(shifts, "a shift has no meaning with ideal values")
        fills = (opcodes == Opcode.LLDI) & (code["r2"] != 0)
        self._refuse(fills, "with ideal values, lldi can only fill with zero")
        mvmuls = opcodes == Opcode.MVMUL
        bits = chip.weight_bits
        self._refuse(mvmuls & (code["r2"] != bits), f"the chip's weights have {bits} bits")
        setters = np.flatnonzero(self.all_code["opcode"] == Opcode.SETBW)
        stated, bits = self.all_code.take(setters), chip.activation_bits
        is_right = np.append(False, (stated["g1"] == bits) & (stated["g2"] == bits))
        in_force = is_right[np.searchsorted(setters, self.positions)]
        self._refuse(
            (mvmuls | _IS_VECTOR[opcodes]) & ~in_force,
            f"setbw must first set both widths to the chip's {bits} bits",
        )

    def _lengths(self) -> Ints:
        opcodes, sizes = self.opcodes, self.code["g3"].astype(np.int64)
        is_sized = (_HAS_RD[opcodes] | _HAS_RS1[opcodes]) & (opcodes != Opcode.MVMUL)
        in_bytes = is_sized & ~_IS_VECTOR[opcodes]
        self._refuse(is_sized & (sizes == 0), "its length is 0")
        self._refuse(in_bytes & (sizes % self.width != 0), "its size is not whole elements")
        return np.where(in_bytes, sizes // self.width, sizes)

    def _offsets(self, select_bit: int) -> Ints:
        """In bytes. An instruction with an offset but no select always adds it."""
        opcodes = self.opcodes
        applies = np.where(_HAS_SELECT[opcodes], self.code["g1"] & select_bit, _HAS_OFFSET[opcodes])
        scale = np.where(_IS_VECTOR[opcodes], self.width, 1)
        return (applies != 0) * scale * self.code["g2"]

    def _register(self, field: str, rows: Mask, following: int = 0) -> Ints:
        values = np.zeros(len(rows), np.int64)
        values[rows] = self.registers.read(self.code[field][rows] + following, self.positions[rows])
        return values

    def _ranges(
        self, field: str, opcodes: Mask, offsets: Ints, counts: Ints, is_global: Mask
    ) -> Ranges:
        used = opcodes[self.opcodes]
        self._refuse(
            is_global & (self.code[field] % 2 == 1), "a global address needs an even register"
        )
        addresses = self._register(field, used)
        low_halves = self._register(field, is_global, following=1)
        addresses = np.where(is_global, (addresses << 32) | (low_halves & 0xFFFFFFFF), addresses)
        addresses, counts = (addresses + offsets) * used, counts * used
        self._refuse(addresses % self.width != 0, "its address is in the middle of an element")
        sizes = np.where(
            is_global, self.image.global_memory_bytes, self.image.chip.local_memory_bytes
        )
        starts = addresses // self.width
        outside = (starts < 0) | (counts > sizes // self.width - starts)
        if outside.any():
            row = int(np.argmax(outside))
            self._refuse(
                outside,
                f"{counts[row]} elements at byte {addresses[row]} do not fit the {sizes[row]} "
                f"bytes of {'global' if is_global[row] else 'local'} memory",
            )
        return Ranges(starts, counts, is_global)

    def _check_overlap(self, found: Accesses) -> None:
        gap, written = found.result.starts - found.first.starts, found.result.counts
        overlapping = (self.opcodes == Opcode.LMV) & (gap != 0) & (np.abs(gap) < written)
        # Only the first element that a gather reads at or past the result can decide.
        stride = np.maximum(found.numbers, 1)
        nearest = np.maximum(0, -(-gap // stride)) * stride
        overlapping |= (
            (self.opcodes == Opcode.VMV)
            & (nearest < found.first.counts)
            & (nearest < gap + written)
        )
        self._refuse(overlapping, "its source and destination overlap")

    def _refuse(self, rows: Mask, problem: str) -> None:
        if rows.any():
            position = int(self.positions[np.argmax(rows)])
            raise instruction_error(self.core, self.all_code, position, problem)
