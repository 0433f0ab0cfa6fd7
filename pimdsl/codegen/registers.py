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
_ROW_PAIR = (8, 9)
"""The global address of a row that an index picks, less that of its table."""
_ROW_SETUP = 3
"""The instructions that fill that pair."""


def assign_registers(
    abstract: NDArray[np.void], chip: Chip
) -> tuple[NDArray[np.void], NDArray[np.int32]]:
    """One core's final instructions, and the layer of each."""
    if not len(abstract):
        return np.zeros(0, INSTRUCTION), np.zeros(0, np.int32)
    body = np.zeros(len(abstract), INSTRUCTION)
    for name in ("opcode", "r2", "g1", "g2", "g3"):
        body[name] = abstract[name]
    picking = np.flatnonzero(abstract["picks_row"])
    body["rs1"][picking], body["r2"][picking] = _ROW_PAIR[0], 0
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
    lengths[picking] += _ROW_SETUP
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
    position[picking] -= _ROW_SETUP
    code[position[picking, None] + np.arange(_ROW_SETUP)] = _row_setups(abstract[picking])
    setters = position[switching] - 1
    code["opcode"][setters] = Opcode.SETBW
    code["g1"][setters], code["g2"][setters] = (abstract[name][switching] for name in _WIDTHS)
    return code, np.repeat(abstract["layer"], lengths)


def _row_setups(loads: NDArray[np.void]) -> NDArray[np.void]:
    """For each: `sldi r8, 0`, `sld r9, index` and `smuli r9, r9, bytes of a row`."""
    high, low = _ROW_PAIR
    setups = np.zeros((len(loads), _ROW_SETUP), INSTRUCTION)
    setups["opcode"], setups["rd"] = (Opcode.SLDI, Opcode.SLD, Opcode.SMULI), (high, low, low)
    setups["g2"][:, 1] = loads["r2"]
    setups["rs1"][:, 2], setups["r2"][:, 2] = low, loads["g3"]
    return setups


def _width_changes(abstract: NDArray[np.void], chip: Chip) -> NDArray[np.intp]:
    """The instructions that need other widths than those before them. Both start as the chip's."""
    rows = np.flatnonzero(abstract["bits"])
    changes = (np.diff(abstract[name][rows], prepend=chip.activation_bits) for name in _WIDTHS)
    return rows[np.logical_or(*changes)]
