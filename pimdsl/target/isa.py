"""The instruction set, and the record that encodes an instruction."""

from enum import IntEnum

import numpy as np

REGISTERS = 32
EVENTS = 32

INSTRUCTION = np.dtype(
    [(name, "u1") for name in ("opcode", "rd", "rs1", "flags")]
    + [(name, "<i4") for name in ("r2", "g1", "g2", "g3")]
)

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


def _opcodes(names: str) -> frozenset[Opcode]:
    return frozenset(Opcode[name] for name in names.upper().split())


EXTENSIONS = _opcodes("vsoftmax vexp vlog vrecip vsqrt verf vround")
"""The instructions that pimsim-nn does not run."""

SCALAR = _opcodes("sldi sld sadd ssub smul saddi smuli")
BINARY_VECTOR = _opcodes("vvadd vvsub vvmul vvdmul vvmax vvsll vvsra")
UNARY_VECTOR = _opcodes("vavg vrelu vtanh vsigm vmv vrsu vrsl") | EXTENSIONS
VECTOR = BINARY_VECTOR | UNARY_VECTOR
