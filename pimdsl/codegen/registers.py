"""Loading registers and widths: an `sldi` or a `setbw` wherever one does not hold its value yet."""

import numpy as np
from numpy.typing import NDArray

from pimdsl.target.chip import Chip
from pimdsl.target.isa import INSTRUCTION, Opcode

_ZERO_PAIR = (0, 1)
"""Both hold 0, so an offset alone can be a local or a global address. Unused operands name r0."""

_WIDTHS = ("bits", "output_bits")
_REGISTERS = {"rd": (2, 3), "rs1": (4, 5), "rs2": (6, 7)}
"""For each operand: the register of `mvmul`, whose addresses tend to recur, and that of others."""


def assign_registers(
    abstract: NDArray[np.void], chip: Chip
) -> tuple[NDArray[np.void], NDArray[np.int32]]:
    """One core's final instructions, and the layer of each."""
    if not len(abstract):
        return np.zeros(0, INSTRUCTION), np.zeros(0, np.int32)
    body = np.zeros(len(abstract), INSTRUCTION)
    for name in ("opcode", "r2", "g1", "g2", "g3"):
        body[name] = abstract[name]
    is_matrix, loads = abstract["opcode"] == Opcode.MVMUL, []
    for operand, registers in _REGISTERS.items():
        values = abstract[operand]
        for register, users in zip(registers, (is_matrix, ~is_matrix), strict=True):
            rows = np.flatnonzero(users & (values != 0))
            body["r2" if operand == "rs2" else operand][rows] = register
            stale = rows[np.diff(values[rows].astype(np.int64), prepend=0) != 0]
            loads.append((register, stale, values[stale]))

    lengths = np.ones(len(body), np.int64)
    for _, rows, _ in loads:
        lengths[rows] += 1
    switching = _width_changes(abstract, chip)
    lengths[switching] += 1
    lengths[0] += 1 + len(_ZERO_PAIR)
    position = np.cumsum(lengths) - 1
    code = np.zeros(position[-1] + 1, INSTRUCTION)
    code["opcode"] = Opcode.SLDI
    code[0] = (Opcode.SETBW, 0, 0, 0, 0, chip.activation_bits, chip.activation_bits, 0)
    code["rd"][1:3] = _ZERO_PAIR
    code[position] = body
    for register, rows, values in loads:
        position[rows] -= 1
        code["rd"][position[rows]], code["r2"][position[rows]] = register, values
    setters = position[switching] - 1
    code["opcode"][setters] = Opcode.SETBW
    code["g1"][setters], code["g2"][setters] = (abstract[name][switching] for name in _WIDTHS)
    return code, np.repeat(abstract["layer"], lengths)


def _width_changes(abstract: NDArray[np.void], chip: Chip) -> NDArray[np.intp]:
    """The instructions that need other widths than those before them. Both start as the chip's."""
    rows = np.flatnonzero(abstract["bits"])
    changes = (np.diff(abstract[name][rows], prepend=chip.activation_bits) for name in _WIDTHS)
    return rows[np.logical_or(*changes)]
