"""The instruction set, and the record that encodes an instruction."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

REGISTERS = 32
REGISTER_BITS = 32
INDEX_BYTES = 4
"""What an `sld` reads, with integer values."""
MOST_TABLE_BITS = 16
"""Of the input of a `vlut`."""
EVENTS = 32
MAX_INSTRUCTIONS = 200_000_000

INSTRUCTION = np.dtype(
    [(name, "u1") for name in ("opcode", "rd", "rs1", "flags")]
    + [(name, "<i4") for name in ("r2", "g1", "g2", "g3")]
)

Code = NDArray[np.void]
"""The instructions of one core: records of dtype `INSTRUCTION`."""

# The bits of `g1` that add the offset in `g2` to an operand's address.
OFFSET_RD, OFFSET_RS1, OFFSET_RS2 = 1, 2, 4


class Opcode(IntEnum):
    NOP = 0
    SLDI = 1
    SLD = 2
    SADD = 3
    SSUB = 4
    SMUL = 5
    SADDI = 6
    SMULI = 7
    SETBW = 8
    MVMUL = 9
    VVADD = 10
    VVSUB = 11
    VVMUL = 12
    VVDMUL = 13
    VVMAX = 14
    VVSLL = 15
    VVSRA = 16
    VAVG = 17
    VRELU = 18
    VTANH = 19
    VSIGM = 20
    VSOFTMAX = 21
    VMV = 22
    VRSU = 23
    VRSL = 24
    LD = 25
    ST = 26
    LLDI = 27
    LMV = 28
    SEND = 29
    RECV = 30
    WAIT = 31
    SYNC = 32
    VEXP = 33
    VLOG = 34
    VRECIP = 35
    VSQRT = 36
    VERF = 37
    VROUND = 38
    VSIGN = 39
    VSIN = 40
    VLUT = 41
    XDEF = 42
    XWR = 43


def opcodes(names: str) -> frozenset[Opcode]:
    return frozenset(Opcode[name] for name in names.upper().split())


EXTENSIONS = frozenset(each for each in Opcode if each > Opcode.SYNC) | {Opcode.VSOFTMAX}
"""The instructions that pimsim-nn does not run."""

IDEAL_ONLY = opcodes("vavg vtanh vsigm") | (EXTENSIONS - opcodes("vlut xdef xwr"))
"""The instructions that have no meaning on integers."""

INTEGER_ONLY = opcodes("vvsll vvsra vlut")

WRITES_OUTPUT_WIDTH = opcodes("mvmul vvmul vvdmul vvsll vvsra vrsu vrsl vlut")
"""On integers, the results of all others have the width of their operands."""

USES_A_GROUP = opcodes("mvmul xdef xwr")

SCALAR = opcodes("sldi sld sadd ssub smul saddi smuli")
BINARY_VECTOR = opcodes("vvadd vvsub vvmul vvdmul vvmax vvsll vvsra vlut")
UNARY_VECTOR = opcodes("vrelu vmv vrsu vrsl") | IDEAL_ONLY
VECTOR = BINARY_VECTOR | UNARY_VECTOR

_RD, _RS1, _RS2 = {"rd": "rd"}, {"rs1": "rs1"}, {"rs2": "r2"}
_OFFSET = {"offset_value": "g2"}
_SELECTED_OFFSET = {"offset_select": "g1"} | _OFFSET
_LEN, _SIZE = {"len": "g3"}, {"size": "g3"}

OPERANDS: dict[Opcode, dict[str, str]] = {
    opcode: operands
    for group, operands in (
        (opcodes("sldi"), _RD | {"imm": "r2"}),
        (opcodes("sld"), _RD | _RS1 | _OFFSET),
        (opcodes("sadd ssub smul"), _RD | _RS1 | _RS2),
        (opcodes("saddi smuli"), _RD | _RS1 | {"imm": "r2"}),
        (opcodes("setbw"), {"ibiw": "g1", "obiw": "g2"}),
        (opcodes("mvmul"), _RD | _RS1 | {"mbiw": "r2", "relu": "g1", "group": "g2"}),
        (BINARY_VECTOR | opcodes("vrsu vrsl"), _RD | _RS1 | _RS2 | _SELECTED_OFFSET | _LEN),
        (IDEAL_ONLY - {Opcode.VAVG} | opcodes("vrelu lmv"), _RD | _RS1 | _SELECTED_OFFSET | _LEN),
        (opcodes("vavg"), _RD | _RS1 | _RS2 | _OFFSET | _LEN),
        (opcodes("vmv"), _RD | _RS1 | _RS2 | _LEN),
        (opcodes("ld st"), _RD | _RS1 | _SELECTED_OFFSET | _SIZE),
        (opcodes("lldi"), _RD | {"imm": "r2"} | _OFFSET | _LEN),
        (opcodes("send"), _RS1 | {"core": "r2"} | _OFFSET | _SIZE),
        (opcodes("recv"), _RD | {"core": "r2"} | _OFFSET | _SIZE),
        (opcodes("xdef"), {"group": "g2", "rows": "r2", "columns": "g3"}),
        (opcodes("xwr"), _RS1 | {"group": "g2", "first_row": "r2", "rows": "g3"}),
        (opcodes("wait"), {"event_register": "g1", "wait_value": "g2"}),
        (opcodes("sync"), {"core": "r2", "event_register": "g1"}),
    )
    for opcode in group
}
"""For each opcode that may be used: its operands' names in JSON, and the fields that hold them."""


def opcode_mask(members: Iterable[Opcode]) -> NDArray[np.bool_]:
    """A table in which an array of opcodes can look up whether each is one of these."""
    mask = np.zeros(256, bool)
    mask[list(members)] = True
    return mask
