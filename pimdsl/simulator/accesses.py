"""The memory that each instruction reads and writes, found and checked before anything runs."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.simulator.registers import RUN_TIME, Registers
from pimdsl.simulator.work import Ints
from pimdsl.target.chip import Chip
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
from pimdsl.target.listing import CoreListing, instruction_error

Mask = NDArray[np.bool_]

_PAST_ANY_MEMORY = 2**56  # so many elements, in bytes, still fit an int64


def _with_operand(key: str) -> Mask:
    """Of the instructions that touch memory, those with this operand."""
    return opcode_mask(op for op, keys in OPERANDS.items() if key in keys and op > Opcode.SETBW)


_HAS_RD, _HAS_RS1, _HAS_RS2 = _with_operand("rd"), _with_operand("rs1"), _with_operand("rs2")
_HAS_OFFSET, _HAS_SELECT = _with_operand("offset_value"), _with_operand("offset_select")
_COMPUTES = opcode_mask({*VECTOR, Opcode.MVMUL, Opcode.XWR})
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


class _Spans(NamedTuple):
    """One operand of many instructions, in bytes. The size is 0 where there is no operand."""

    addresses: Ints
    sizes: Ints
    is_global: Mask


def find_accesses(
    image: ProgramImage, core: int, positions: Ints, registers: Registers
) -> Accesses:
    """An `ld` whose address follows from an `sld` has no first operand here."""
    return _Finder(image, core, positions, registers).accesses()


def local_ranges(index: int, core: CoreListing, positions: Ints, chip: Chip) -> tuple[Ints, Ints]:
    """The starts and the ends in local memory, in bytes: rows for the result and both operands.

    This serves any program that can be timed, so nothing is checked, and registers start as 0.
    """
    registers = Registers(index, core.code, start_at_zero=True)
    operands = _Operands(core, positions, registers, chip, chip.activation_bits)
    addresses, sizes, is_global = np.array(operands.spans(), np.int64).swapaxes(0, 1)
    is_local = (is_global == 0) & (sizes > 0)
    # An absent operand ends before anything starts, so that it overlaps nothing.
    return addresses, np.where(is_local, addresses + sizes, np.iinfo(np.int64).min)


class _Operands:
    """What the chosen instructions of a core say about their operands."""

    def __init__(
        self, core: CoreListing, positions: Ints, registers: Registers, chip: Chip, first_bits: int
    ) -> None:
        """`first_bits` holds until the first `setbw`."""
        code = core.code
        self.all_code, self.positions = code, positions
        self.code = code.take(positions)
        self.opcodes = opcodes = self.code["opcode"].copy()
        self.registers, self.group_sizes = registers, partial(core.group_sizes, chip)
        setters = np.flatnonzero(code["opcode"] == Opcode.SETBW)
        stated, latest = code.take(setters), np.searchsorted(setters, positions)
        self.stated_bits = [np.append(first_bits, stated[field])[latest] for field in ("g1", "g2")]
        """The input bits and the output bits that are in force."""
        input_bits, output_bits = self.stated_bits
        result_bits = np.where(_WRITES_OUTPUT_WIDTH[opcodes], output_bits, input_bits)
        self.bits = np.where(_COMPUTES[opcodes], (input_bits, result_bits), 8)
        """Of the elements of the operands, and of the result."""

    @cached_property
    def numbers(self) -> Ints:
        numbers = self._register("r2", _HAS_RS2[self.opcodes] & ~_IS_BINARY[self.opcodes])
        self.registers.require_known(numbers, self.positions)
        return numbers

    def spans(self) -> tuple[_Spans, _Spans, _Spans]:
        """Of the result, the first operand and the second."""
        opcodes, (input_bytes, result_bytes) = self.opcodes, -(-self.bits // 8)
        reads, writes = self._lengths()
        tables, local = opcodes == Opcode.VLUT, np.zeros(len(opcodes), bool)
        table_lengths = 1 << np.minimum(self.bits[0], MOST_TABLE_BITS) * tables
        result = self._spans(
            "rd",
            _HAS_RD,
            offsets=self._offsets(OFFSET_RD) * ~_IS_REDUCTION[opcodes] * result_bytes,
            sizes=writes * result_bytes,
            is_global=opcodes == Opcode.ST,
        )
        first = self._spans(
            "rs1",
            _HAS_RS1,
            offsets=self._offsets(OFFSET_RS1) * input_bytes,
            sizes=np.minimum(reads, _PAST_ANY_MEMORY) * input_bytes,
            is_global=opcodes == Opcode.LD,
        )
        second = self._spans(
            "r2",
            _IS_BINARY,
            offsets=self._offsets(OFFSET_RS2) * ~tables * input_bytes,
            sizes=np.where(tables, table_lengths * result_bytes, reads * input_bytes),
            is_global=local,
        )
        return result, first, second

    def _lengths(self) -> tuple[Ints, Ints]:
        """How many elements the first operand spans, and how many the result has."""
        opcodes, lengths = self.opcodes, self.code["g3"].astype(np.int64)
        reads = np.where(_IS_STRIDED[opcodes], (lengths - 1) * self.numbers + 1, lengths)
        writes, mvmuls = np.where(_IS_REDUCTION[opcodes], 1, lengths), opcodes == Opcode.MVMUL
        _, reads[mvmuls], writes[mvmuls] = self.group_sizes(self.positions[mvmuls])
        xwrs = opcodes == Opcode.XWR
        reads[xwrs] *= self.group_sizes(self.positions[xwrs])[2]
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

    def _spans(
        self, field: str, opcodes: Mask, *, offsets: Ints, sizes: Ints, is_global: Mask
    ) -> _Spans:
        used = opcodes[self.opcodes]
        addresses = self._register(field, used)
        low_halves = self._register(field, is_global, following=1)
        is_loaded_from = is_global & (self.opcodes == Opcode.LD)
        used &= ~(is_loaded_from & ((addresses == RUN_TIME) | (low_halves == RUN_TIME)))
        for half in (addresses, low_halves):
            self.registers.require_known(half[used], self.positions[used])
        addresses = np.where(is_global, (addresses << 32) | (low_halves & 0xFFFFFFFF), addresses)
        return _Spans((addresses + offsets) * used, sizes * used, is_global)


class _Finder(_Operands):
    """The operands of a program that is to run, and so must have a meaning."""

    def __init__(
        self, image: ProgramImage, core: int, positions: Ints, registers: Registers
    ) -> None:
        self.image, self.core, code = image, core, image.cores[core].code
        self.is_integer = image.values == "integer"
        listing = CoreListing(code, image.group_crossbars(core), shapes=image.group_shapes(core))
        super().__init__(listing, positions, registers, image.chip, first_bits=0)

    def accesses(self) -> Accesses:
        if self.is_integer:
            self._check_integer_meaning(*self.stated_bits)
        else:
            self._check_ideal_meaning(*self.stated_bits)
        self._check_fields()
        result, first, second = map(self._in_cells, self.spans())
        found = Accesses(result, first, second, self.numbers, *self.bits)
        input_bytes, result_bytes = -(-self.bits // 8)
        self._check_overlap(found, widens=result_bytes > input_bytes)
        return found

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
        too_wide = (opcodes == Opcode.XWR) & (input_bits > bits)
        self._refuse(too_wide, f"its elements are wider than the chip's weights of {bits} bits")
        needed = np.zeros(len(code), np.int64)
        needed[mvmuls] = np.take(self._matrix_bits(), code["g2"][mvmuls])
        if (too_narrow := mvmuls & (code["r2"] < needed)).any():
            self._refuse(too_narrow, f"its matrix needs {needed[too_narrow][0]} bits")

    def _matrix_bits(self) -> list[int]:
        """What a rewritable group holds is known only when the program runs."""
        groups = self.image.cores[self.core].groups
        return [0 if each is None else bits_for(self.image.matrices[each]) for each in groups]

    def _check_fields(self) -> None:
        code, opcodes, lengths = self.code, self.opcodes, self.code["g3"]
        is_sized = (_HAS_RD[opcodes] | _HAS_RS1[opcodes]) & (opcodes != Opcode.MVMUL)
        self._refuse(is_sized & (lengths == 0), "its length is 0")
        self._refuse(
            is_sized & ~_COMPUTES[opcodes] & (lengths % self.image.cell_bytes != 0),
            "its size is not whole elements",
        )
        self._refuse(_IS_STRIDED[opcodes] & (self.numbers < 0), "its stride is negative")
        for opcode, field in ((Opcode.ST, "rd"), (Opcode.LD, "rs1")):
            is_odd = (opcodes == opcode) & (code[field] % 2 == 1)
            self._refuse(is_odd, "a global address needs an even register")

    def _in_cells(self, spans: _Spans) -> Ranges:
        (addresses, sizes, is_global), cell_bytes = spans, self.image.cell_bytes
        counts = sizes // cell_bytes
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
