"""The instructions that depend on the data: an `sld`, arithmetic on it, and the `ld` it steers.

    sld r9, r0, 64        r9 = the index at byte 64
    smuli r9, r9, 768     times the bytes of a row
    ld r4, r8, 4096       that row of the table at byte 4096, since r8 holds 0

All other addresses are known before the run. These are worked out during it, for each sample.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pimdsl.simulator.calls import Calls
from pimdsl.simulator.machine import Machine
from pimdsl.simulator.registers import ARITHMETIC, RUN_TIME, fits_register
from pimdsl.simulator.work import Ints
from pimdsl.target.isa import OFFSET_RS1, REGISTER_BITS, REGISTERS, Opcode


class SampleError(Exception):
    """An instruction cannot run for one sample, which is counted within its block."""

    def __init__(self, call: int, sample: int, problem: str) -> None:
        super().__init__(problem)
        self.call, self.sample = call, sample


class LookUps:
    def __init__(self, calls: Calls, machine: Machine) -> None:
        self._calls, self._machine = calls, machine
        self._registers = np.zeros((len(calls.image.cores), REGISTERS, machine.samples), np.int64)

    def kernels(self) -> dict[int, Callable[..., None]]:
        """By the number of the call. Each ignores the operands that a machine gives it."""
        return {call: partial(self._execute, call) for call in self._calls.known_operands}

    def _execute(self, call: int, *_: object) -> None:
        calls = self._calls
        opcode, rd, rs1, _flags, r2, select, offset, _size = calls.code[call].tolist()
        registers = self._registers[calls.cores[call]]
        names = rs1, r2 if opcode in ARITHMETIC else rs1 + 1
        first, second = (
            registers[name] if known == RUN_TIME else np.full(registers.shape[1], known)
            for name, known in zip(names, calls.known_operands[call], strict=True)
        )
        if opcode in ARITHMETIC:
            values = ARITHMETIC[opcode](first, second)
            for sample in np.flatnonzero(~fits_register(values))[:1]:
                raise SampleError(call, sample, f"{values[sample]} does not fit a 32-bit register")
            registers[rd] = values
            return
        addresses = (first << REGISTER_BITS) | (second & 0xFFFFFFFF)
        if opcode == Opcode.LD:
            result = calls.ranges[calls.operands[2, call]]
            self._load(call, addresses + offset * bool(select & OFFSET_RS1), result)
        else:
            self._load(call, addresses + offset, calls.index_cells)
            registers[rd] = self._index(call)

    def _load(self, call: int, addresses: Ints, result: slice) -> None:
        image, count = self._calls.image, result.stop - result.start
        starts, inside_element = np.divmod(addresses, image.cell_bytes)
        for sample in np.flatnonzero(inside_element)[:1]:
            raise SampleError(call, sample, "its address is in the middle of an element")
        limit = image.global_memory_bytes
        for sample in np.flatnonzero((starts < 0) | (starts > limit // image.cell_bytes - count))[
            :1
        ]:
            raise SampleError(
                call,
                sample,
                f"{count} {image.cell_name} at byte {addresses[sample]} do not fit the {limit} "
                "bytes of global memory: an index is outside its table",
            )
        self._machine.copy_by_sample(starts, result)

    def _index(self, call: int) -> Ints:
        values, defined = (each.ravel() for each in self._machine.index_in(self._calls.index_cells))
        for sample in np.flatnonzero(~defined)[:1]:
            raise SampleError(call, sample, "it reads an undefined value")
        for sample in np.flatnonzero((values != np.rint(values)) | ~fits_register(values))[:1]:
            raise SampleError(call, sample, f"{values[sample]} is no 32-bit integer")
        return values.astype(np.int64)
