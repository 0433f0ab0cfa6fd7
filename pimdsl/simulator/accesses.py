"""The memory that each instruction reads and writes, found and checked before anything runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.simulator.registers import Registers
from pimdsl.simulator.work import Ints
from pimdsl.target.image import ProgramImage
from pimdsl.target.integers import LEAST_BITS, MOST_BITS, bits_for
from pimdsl.target.isa import (
    BINARY_VECTOR,
    IDEAL_ONLY,
    INTEGER_ONLY,
    MOST_TABLE_BITS,
    OFFSET_RD,
    OFFSET_RS1,
    OFFSET_RS2,
    OPERANDS,
    VECTOR,
    WRITES_OUTPUT_WIDTH,
    Opcode,
    opcode_mask,
)
from pimdsl.target.listing import instruction_error

Mask = NDArray[np.bool_]

_PAST_ANY_MEMORY = 2**56  # so many elements, in bytes, still fit an int64


def _with_operand(key: str) -> Mask:
    """Of the instructions that touch memory, those with this operand."""
    return opcode_mask(op for op, keys in OPERANDS.items() if key in keys and op > Opcode.SETBW)


_HAS_RD, _HAS_RS1, _HAS_RS2 = _with_operand("rd"), _with_operand("rs1"), _with_operand("rs2")
_HAS_OFFSET, _HAS_SELECT = _with_operand("offset_value"), _with_operand("offset_select")
_IS_VECTOR, _COMPUTES = opcode_mask(VECTOR), opcode_mask({*VECTOR, Opcode.MVMUL})
_IS_BINARY = opcode_mask(BINARY_VECTOR)
_IS_IDEAL_ONLY, _IS_INTEGER_ONLY = opcode_mask(IDEAL_ONLY), opcode_mask(INTEGER_ONLY)
_WRITES_OUTPUT_WIDTH = opcode_mask(WRITES_OUTPUT_WIDTH)
_IS_STRIDED = opcode_mask((Opcode.VAVG, Opcode.VMV))
_IS_REDUCTION = opcode_mask((Opcode.VAVG, Opcode.VVDMUL))


@dataclass(frozen=True, eq=False)
class Ranges:
    """One operand of many instructions, in cells. The count is 0 where there is no operand."""

    starts: Ints
    counts: Ints
    is_global: Mask

    def end(self, *, is_global: bool) -> int:
        return int((self.starts + self.counts)[self.is_global == is_global].max(initial=0))

    def overlap(self, other: "Ranges") -> Mask:
        ends = np.minimum(self.starts + self.counts, other.starts + other.counts)
        return np.maximum(self.starts, other.starts) < ends


@dataclass(frozen=True, eq=False)
class Accesses:
    """Each array has an entry for each of the chosen instructions of a core."""

    result: Ranges
    first: Ranges
    second: Ranges
    numbers: Ints
    """The value of rs2, where it is a stride or a bound and not an address."""
    input_bits: Ints
    result_bits: Ints
    """The widths of elements. A copy or a transfer has 8 bits, since it counts bytes."""


def find_accesses(image: ProgramImage, core: int, positions: Ints) -> Accesses:
    return _Finder(image, core, positions).accesses()


class _Finder:
    def __init__(self, image: ProgramImage, core: int, positions: Ints) -> None:
        self.image, self.core, self.positions = image, core, positions
        self.all_code = image.cores[core].code
        self.code = self.all_code.take(positions)
        self.opcodes = self.code["opcode"].copy()
        self.is_integer = image.values == "integer"
        self.registers = Registers(core, self.all_code)

    def accesses(self) -> Accesses:
        opcodes = self.opcodes
        input_bits, output_bits = self._widths_in_force()
        if self.is_integer:
            self._check_integer_meaning(input_bits, output_bits)
        else:
            self._check_ideal_meaning(input_bits, output_bits)
        result_bits = np.where(_WRITES_OUTPUT_WIDTH[opcodes], output_bits, input_bits)
        input_bits, result_bits = np.where(_COMPUTES[opcodes], (input_bits, result_bits), 8)
        input_bytes, result_bytes = -(-input_bits // 8), -(-result_bits // 8)

        numbers = self._register("r2", _HAS_RS2[opcodes] & ~_IS_BINARY[opcodes])
        reads, writes = self._lengths(numbers)
        tables, local = opcodes == Opcode.VLUT, np.zeros(len(opcodes), bool)
        table_lengths = 1 << input_bits * tables
        result = self._ranges(
            "rd",
            _HAS_RD,
            offsets=self._offsets(OFFSET_RD) * ~_IS_REDUCTION[opcodes] * result_bytes,
            sizes=writes * result_bytes,
            is_global=opcodes == Opcode.ST,
        )
        first = self._ranges(
            "rs1",
            _HAS_RS1,
            offsets=self._offsets(OFFSET_RS1) * input_bytes,
            sizes=np.minimum(reads, _PAST_ANY_MEMORY) * input_bytes,
            is_global=opcodes == Opcode.LD,
        )
        second = self._ranges(
            "r2",
            _IS_BINARY,
            offsets=self._offsets(OFFSET_RS2) * ~tables * input_bytes,
            sizes=np.where(tables, table_lengths * result_bytes, reads * input_bytes),
            is_global=local,
        )
        found = Accesses(result, first, second, numbers, input_bits, result_bits)
        self._check_overlap(found, widens=result_bytes > input_bytes)
        return found

    def _widths_in_force(self) -> tuple[Ints, Ints]:
        """The input bits and the output bits of the latest `setbw`, or 0 before the first."""
        setters = np.flatnonzero(self.all_code["opcode"] == Opcode.SETBW)
        stated, latest = self.all_code.take(setters), np.searchsorted(setters, self.positions)
        return np.append(0, stated["g1"])[latest], np.append(0, stated["g2"])[latest]

    def _check_ideal_meaning(self, input_bits: Ints, output_bits: Ints) -> None:
        chip, code, opcodes = self.image.chip, self.code, self.opcodes
        self._refuse(_IS_INTEGER_ONLY[opcodes], "it has no meaning with ideal values")
        fills = (opcodes == Opcode.LLDI) & (code["r2"] != 0)
        self._refuse(fills, "with ideal values, lldi can only fill with zero")
        mvmuls = opcodes == Opcode.MVMUL
        bits = chip.weight_bits
        self._refuse(mvmuls & (code["r2"] != bits), f"the chip's weights have {bits} bits")
        bits = chip.activation_bits
        self._refuse(
            _COMPUTES[opcodes] & ((input_bits != bits) | (output_bits != bits)),
            f"setbw must first set both widths to the chip's {bits} bits",
        )

    def _check_integer_meaning(self, input_bits: Ints, output_bits: Ints) -> None:
        code, opcodes = self.code, self.opcodes
        self._refuse(_IS_IDEAL_ONLY[opcodes], "it has no meaning with integer values")
        self._refuse(
            _COMPUTES[opcodes] & (np.minimum(input_bits, output_bits) < LEAST_BITS),
            f"setbw must first set both widths, to between {LEAST_BITS} and {MOST_BITS} bits",
        )
        self._refuse(
            (opcodes == Opcode.VLUT) & (input_bits > MOST_TABLE_BITS),
            f"a table is looked up by at most {MOST_TABLE_BITS} input bits",
        )
        mvmuls, bits = opcodes == Opcode.MVMUL, self.image.chip.weight_bits
        self._refuse(mvmuls & (code["r2"] > bits), f"the chip's weights have only {bits} bits")
        needed = np.zeros(len(code), np.int64)
        needed[mvmuls] = np.take(list(map(bits_for, self._matrices())), code["g2"][mvmuls])
        if (too_narrow := mvmuls & (code["r2"] < needed)).any():
            self._refuse(too_narrow, f"its matrix needs {needed[too_narrow][0]} bits")

    def _matrices(self) -> list[NDArray[Any]]:
        return [self.image.matrices[matrix] for matrix in self.image.cores[self.core].groups]

    def _lengths(self, strides: Ints) -> tuple[Ints, Ints]:
        """How many elements the first operand spans, and how many the result has."""
        opcodes, lengths = self.opcodes, self.code["g3"].astype(np.int64)
        mvmuls, strided = opcodes == Opcode.MVMUL, _IS_STRIDED[opcodes]
        is_sized = (_HAS_RD[opcodes] | _HAS_RS1[opcodes]) & ~mvmuls
        self._refuse(is_sized & (lengths == 0), "its length is 0")
        self._refuse(
            is_sized & ~_IS_VECTOR[opcodes] & (lengths % self.image.cell_bytes != 0),
            "its size is not whole elements",
        )
        self._refuse(strided & (strides < 0), "its stride is negative")
        reads = np.where(strided, (lengths - 1) * strides + 1, lengths)
        writes = np.where(_IS_REDUCTION[opcodes], 1, lengths)
        shapes = np.array([matrix.shape for matrix in self._matrices()]).reshape(-1, 2)
        reads[mvmuls], writes[mvmuls] = shapes[self.code["g2"][mvmuls]].T
        return reads, writes

    def _offsets(self, select_bit: int) -> Ints:
        """In elements. An instruction with an offset but no select always adds it."""
        opcodes = self.opcodes
        applies = np.where(_HAS_SELECT[opcodes], self.code["g1"] & select_bit, _HAS_OFFSET[opcodes])
        return (applies != 0) * self.code["g2"].astype(np.int64)

    def _register(self, field: str, rows: Mask, following: int = 0) -> Ints:
        values = np.zeros(len(rows), np.int64)
        values[rows] = self.registers.read(self.code[field][rows] + following, self.positions[rows])
        return values

    def _ranges(
        self, field: str, opcodes: Mask, *, offsets: Ints, sizes: Ints, is_global: Mask
    ) -> Ranges:
        """From offsets and sizes in bytes."""
        used, cell_bytes = opcodes[self.opcodes], self.image.cell_bytes
        self._refuse(
            is_global & (self.code[field] % 2 == 1), "a global address needs an even register"
        )
        addresses = self._register(field, used)
        low_halves = self._register(field, is_global, following=1)
        addresses = np.where(is_global, (addresses << 32) | (low_halves & 0xFFFFFFFF), addresses)
        addresses, counts = (addresses + offsets) * used, sizes // cell_bytes * used
        self._refuse(addresses % cell_bytes != 0, "its address is in the middle of an element")
        limits = np.where(
            is_global, self.image.global_memory_bytes, self.image.chip.local_memory_bytes
        )
        starts = addresses // cell_bytes
        outside = (starts < 0) | (counts > limits // cell_bytes - starts)
        if outside.any():
            row = int(np.argmax(outside))
            self._refuse(
                outside,
                f"{counts[row]} {self.image.cell_name} at byte {addresses[row]} do not fit the "
                f"{limits[row]} bytes of {'global' if is_global[row] else 'local'} memory",
            )
        return Ranges(starts, counts, is_global)

    def _check_overlap(self, found: Accesses, widens: Mask) -> None:
        result, first = found.result, found.first
        over_first = result.overlap(first)
        self._refuse(
            widens & (over_first | result.overlap(found.second)),
            "it widens its elements, so it may not write over an operand",
        )
        moves = (self.opcodes == Opcode.LMV) & over_first & (result.starts != first.starts)
        gathers = (self.opcodes == Opcode.VMV) & over_first
        if not self.is_integer:  # an ideal result may lie between the elements that are read
            gathers &= self._gathers_its_result(found)
        self._refuse(moves | gathers, "its source and destination overlap")

    def _gathers_its_result(self, found: Accesses) -> Mask:
        gap = found.result.starts - found.first.starts
        # Only the first element that a gather reads at or past the result can decide.
        stride = np.maximum(found.numbers, 1)
        nearest = np.maximum(0, -(-gap // stride)) * stride
        return (nearest < found.first.counts) & (nearest < gap + found.result.counts)

    def _refuse(self, rows: Mask, problem: str) -> None:
        if rows.any():
            position = int(self.positions[np.argmax(rows)])
            raise instruction_error(self.core, self.all_code, position, problem)
