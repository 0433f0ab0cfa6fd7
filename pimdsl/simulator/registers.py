"""What the registers hold at each instruction.

With no branches, that is known before the run, but for what follows from an `sld`.
"""

import operator
from typing import Any

import numpy as np

from pimdsl.errors import PimError
from pimdsl.simulator.work import Ints
from pimdsl.target.isa import REGISTERS, SCALAR, Code, Opcode, opcode_mask
from pimdsl.target.listing import instruction_error

RUN_TIME = 1 << 40
"""Stands for a value that only the run gives. No register can hold it."""

_IS_SCALAR = opcode_mask(SCALAR)
ARITHMETIC = {
    Opcode.SADD: operator.add,
    Opcode.SADDI: operator.add,
    Opcode.SSUB: operator.sub,
    Opcode.SMUL: operator.mul,
    Opcode.SMULI: operator.mul,
}
_WITH_IMMEDIATE = (Opcode.SADDI, Opcode.SMULI)


def fits_register(values: Any) -> Any:
    return (values >= -(2**31)) & (values < 2**31)


class Registers:
    def __init__(self, core: int, code: Code, *, start_at_zero: bool = False) -> None:
        """Without `start_at_zero`, it is an error to read a register before writing it."""
        self._core, self._code, self._start_at_zero = core, code, start_at_zero
        writes = np.flatnonzero(_IS_SCALAR[code["opcode"]])
        keys = self._keys_of(code["rd"][writes], writes)
        order = np.argsort(keys)
        # A first entry below every key gives each search something to find.
        self._keys = np.append(-1, keys[order])
        values = self._written_values(writes)
        self._values = np.append(0, values[order])
        self._run_time_writes = writes[values == RUN_TIME]

    def read(self, registers: Ints, positions: Ints) -> Ints:
        """What each register holds just before the instruction at the matching position."""
        latest = np.searchsorted(self._keys, self._keys_of(registers, positions)) - 1
        unset = self._keys[latest] < self._keys_of(registers, 0)
        if unset.any() and not self._start_at_zero:
            raise self._unset(int(positions[unset][0]), int(registers[unset][0]))
        return self._values[latest] * ~unset

    def run_time_instructions(self) -> dict[int, tuple[int, int]]:
        """By position, each `sld`, each scalar instruction that depends on one, and each such `ld`.

        With each come its two operands, or the two halves of its global address.
        """
        if not len(self._run_time_writes):
            return {}
        loads = np.flatnonzero(self._code["opcode"] == Opcode.LD)
        positions = np.union1d(self._run_time_writes, loads)
        code = self._code.take(positions)
        opcodes, second = code["opcode"], code["r2"].astype(np.int64)
        is_load = np.isin(opcodes, (Opcode.SLD, Opcode.LD))
        for position in positions[is_load & (code["rs1"] % 2 == 1)][:1]:
            raise self._error(position, "a global address needs an even register")
        first, named = self.read(code["rs1"], positions), ~np.isin(opcodes, _WITH_IMMEDIATE)
        second[is_load] = code["rs1"][is_load] + 1
        second[named] = self.read(second[named], positions[named])
        kept = (opcodes != Opcode.LD) | (first == RUN_TIME) | (second == RUN_TIME)
        operands = zip(first[kept].tolist(), second[kept].tolist(), strict=True)
        return dict(zip(positions[kept].tolist(), operands, strict=True))

    def _keys_of(self, registers: Ints, positions: Ints | int) -> Ints:
        return registers.astype(np.int64) * len(self._code) + positions

    def _written_values(self, writes: Ints) -> Ints:
        code = self._code.take(writes)
        if (code["opcode"] == Opcode.SLDI).all():
            return code["r2"].astype(np.int64)
        held = dict.fromkeys(range(REGISTERS), 0) if self._start_at_zero else {}
        values = []
        for position, (opcode, rd, rs1, _, r2, *_) in zip(writes, code.tolist(), strict=True):
            value = RUN_TIME if opcode == Opcode.SLD else r2
            if opcode in ARITHMETIC:
                try:
                    operands = held[rs1], r2 if opcode in _WITH_IMMEDIATE else held[r2]
                except KeyError as missing:
                    raise self._unset(position, missing.args[0]) from None
                if RUN_TIME in operands:
                    value = RUN_TIME
                elif not fits_register(value := ARITHMETIC[opcode](*operands)):
                    raise self._error(position, f"{value} does not fit a 32-bit register")
            held[rd] = value
            values.append(value)
        return np.array(values, np.int64)

    def require_known(self, values: Ints, positions: Ints) -> None:
        for position in positions[values == RUN_TIME][:1]:
            raise self._error(
                position, "a value from sld can only be the global address of an ld or an sld"
            )

    def _unset(self, position: int, register: int) -> PimError:
        return self._error(position, f"nothing has been written to r{register}")

    def _error(self, position: int, problem: str) -> PimError:
        return instruction_error(self._core, self._code, position, problem)
