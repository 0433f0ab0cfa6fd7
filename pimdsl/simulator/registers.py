"""What the registers hold at each instruction. With no branches, that is known before the run."""

import operator

import numpy as np

from pimdsl.errors import PimError
from pimdsl.simulator.work import Ints
from pimdsl.target.isa import REGISTERS, SCALAR, Code, Opcode, opcode_mask
from pimdsl.target.listing import instruction_error

_IS_SCALAR = opcode_mask(SCALAR)
_ARITHMETIC = {
    Opcode.SADD: operator.add,
    Opcode.SADDI: operator.add,
    Opcode.SSUB: operator.sub,
    Opcode.SMUL: operator.mul,
    Opcode.SMULI: operator.mul,
}
_WITH_IMMEDIATE = (Opcode.SADDI, Opcode.SMULI)


class Registers:
    def __init__(self, core: int, code: Code, *, start_at_zero: bool = False) -> None:
        """Without `start_at_zero`, it is an error to read a register before writing it."""
        self._core, self._code, self._start_at_zero = core, code, start_at_zero
        writes = np.flatnonzero(_IS_SCALAR[code["opcode"]])
        keys = self._keys_of(code["rd"][writes], writes)
        order = np.argsort(keys)
        # A first entry below every key gives each search something to find.
        self._keys = np.append(-1, keys[order])
        self._values = np.append(0, self._written_values(writes)[order])

    def read(self, registers: Ints, positions: Ints) -> Ints:
        """What each register holds just before the instruction at the matching position."""
        latest = np.searchsorted(self._keys, self._keys_of(registers, positions)) - 1
        unset = self._keys[latest] < self._keys_of(registers, 0)
        if unset.any() and not self._start_at_zero:
            raise self._unset(int(positions[unset][0]), int(registers[unset][0]))
        return self._values[latest] * ~unset

    def _keys_of(self, registers: Ints, positions: Ints | int) -> Ints:
        return registers.astype(np.int64) * len(self._code) + positions

    def _written_values(self, writes: Ints) -> Ints:
        code = self._code.take(writes)
        if (code["opcode"] == Opcode.SLDI).all():
            return code["r2"].astype(np.int64)
        held = dict.fromkeys(range(REGISTERS), 0) if self._start_at_zero else {}
        values = []
        for position, (opcode, rd, rs1, _, r2, *_) in zip(writes, code.tolist(), strict=True):
            if opcode == Opcode.SLD:
                raise self._error(position, "this pimdsl can time sld, but not run it")
            value = r2
            if opcode != Opcode.SLDI:
                try:
                    second = r2 if opcode in _WITH_IMMEDIATE else held[r2]
                    value = _ARITHMETIC[opcode](held[rs1], second)
                except KeyError as missing:
                    raise self._unset(position, missing.args[0]) from None
            if not -(2**31) <= value < 2**31:
                raise self._error(position, f"{value} does not fit a 32-bit register")
            held[rd] = value
            values.append(value)
        return np.array(values, np.int64)

    def _unset(self, position: int, register: int) -> PimError:
        return self._error(position, f"nothing has been written to r{register}")

    def _error(self, position: int, problem: str) -> PimError:
        return instruction_error(self._core, self._code, position, problem)
