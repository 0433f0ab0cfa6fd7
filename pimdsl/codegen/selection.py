"""Choosing each op's instruction, and how its addresses reach it."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Operation

from pimdsl.analysis.accesses import Range, accesses, is_copy, stride_of
from pimdsl.codegen.tables import Tables
from pimdsl.dialects import pim
from pimdsl.dialects.pim.cores import Space, space_of
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.pim.rewriting import BORROWED_GROUP, GroupOp
from pimdsl.dialects.weights import weight_tiles
from pimdsl.ir.elements import bits_per_element
from pimdsl.ir.executions import Frame
from pimdsl.ir.syntax import Ints
from pimdsl.target.integers import bytes_for
from pimdsl.target.isa import OFFSET_RD, OFFSET_RS1, OFFSET_RS2, VECTOR, Opcode

_FIELDS = ("opcode", "rd", "rs1", "rs2", "r2", "g1", "g2", "g3", "layer", "size")
ABSTRACT = np.dtype(
    [
        *((name, np.int32) for name in _FIELDS),
        ("bits", "u1"),
        ("output_bits", "u1"),
        ("picks_row", "?"),
    ]
)
"""An instruction before registers: `rd`, `rs1` and `rs2` are the values that those must hold.

The two widths are those that `setbw` must have set, or 0 where they do not matter. An `ld` that
picks a row has the global address of its index in `r2`.
"""

_REDUCTIONS = (Opcode.VVDMUL, Opcode.VAVG)

Fields = dict[str, ArrayLike]


class _Operand(NamedTuple):
    address: Ints
    """In bytes."""
    bits: int

    @property
    def bytes(self) -> int:
        return bytes_for(self.bits)


def select(op: Operation, frame: Frame, tables: Tables) -> Fields:
    """The fields of an op's instruction, each a number or an array over the op's executions."""
    if isinstance(op, pim.XDefOp):
        shape: Fields = {
            "r2": frame(op.rows),
            "g3": frame(op.columns),
            "g2": _rewritable(op, frame),
        }
        return shape | {"opcode": op.OPCODE, "layer": tables.layer(op), "size": 1}
    reads, written = accesses(op, frame)
    target = written or reads[0]

    def operand(each: Range) -> _Operand:
        bits = bits_per_element(each.buffer, tables.chip)
        address = tables.address(each.buffer) + each.start * bytes_for(bits)
        if pitch := tables.lane_pitch(each.buffer):
            address = address + frame.lanes * pitch
        return _Operand(address, bits)

    opcode = _copy_opcode(reads[0], target) if is_copy(op) else _own_opcode(op)
    size = (reads[0] if opcode in _REDUCTIONS else target).length
    sources, dest = list(map(operand, reads)), operand(target)
    if opcode == Opcode.MVMUL:
        assert isinstance(op, pim.VmmOp | pim.XMulOp)
        own = _product(op, frame, tables) | _addresses(dest, sources[0])
    elif isinstance(op, pim.XWrOp):
        rows: Fields = {"r2": frame(op.first), "g3": frame(op.count)}
        own = rows | {"rs1": sources[0].address, "g2": _rewritable(op, frame)}
    elif isinstance(op, pim.LoadRowOp):
        indices, table = sources
        own = _transfer(op, opcode, frame, dest, [table]) | {"g3": size * dest.bytes}
        own |= {"picks_row": True, "r2": indices.address + frame(op.indices[0]) * indices.bytes}
    elif opcode in VECTOR:
        assert isinstance(op, DestinationOp)
        own = _vector(op, opcode, dest, sources) | {"g3": size}
    else:
        own = _transfer(op, opcode, frame, dest, sources) | {"g3": size * dest.bytes}
    if opcode in (Opcode.MVMUL, Opcode.XWR) or opcode in VECTOR:
        own = {"bits": sources[0].bits, "output_bits": dest.bits} | own
    return own | {"opcode": opcode, "layer": tables.layer(op), "size": size}


def _own_opcode(op: Operation) -> Opcode:
    assert isinstance(op, DestinationOp | pim.SendOp | pim.XWrOp) and op.OPCODE is not None
    return op.OPCODE


def _copy_opcode(read: Range, written: Range) -> Opcode:
    if space_of(read.buffer) == Space.HOST:
        return Opcode.LD
    return Opcode.ST if space_of(written.buffer) == Space.HOST else Opcode.LMV


def _addresses(dest: _Operand, source: _Operand) -> Fields:
    return {"rd": dest.address, "rs1": source.address}


def _product(op: pim.VmmOp | pim.XMulOp, frame: Frame, tables: Tables) -> Fields:
    groups = _groups(op, frame, tables) if isinstance(op, pim.VmmOp) else _rewritable(op, frame)
    return {"r2": tables.chip.weight_bits, "g1": op.relu is not None, "g2": groups}


def _rewritable(op: GroupOp, frame: Frame) -> Ints:
    """Negative numbers tell these groups from fixed ones, until their core renumbers both."""
    return BORROWED_GROUP - 1 - frame(op.group)


def _vector(op: DestinationOp, opcode: Opcode, dest: _Operand, sources: list[_Operand]) -> Fields:
    first, *others = sources
    if isinstance(op, pim.VDropOp):
        # It sees the input as narrower elements, and picks one from each of the wide ones.
        picked = first._replace(address=first.address + op.bytes.value.data)
        return _addresses(dest, picked) | {"rs2": first.bytes // dest.bytes, "bits": dest.bits}
    if opcode == Opcode.VMV:
        return _addresses(dest, first) | {"rs2": stride_of(op)}
    if opcode in _REDUCTIONS:
        return _addresses(dest, first) | {"rs2": others[0].address if others else 1}
    if opcode == Opcode.VLUT:
        return _with_offset([dest, first]) | {"rs2": others[0].address}
    bound: Fields = {} if op.immediate is None else {"rs2": op.immediate}
    return _with_offset([dest, *sources]) | bound


def _with_offset(operands: list[_Operand]) -> Fields:
    """The offset is as large as can be, so operands that move together keep their registers.

    It counts the elements of each operand, however wide those are.
    """
    offset = reduce(np.minimum, (each.address // each.bytes for each in operands))
    registers = (each.address - offset * each.bytes for each in operands)
    selected = sum((OFFSET_RD, OFFSET_RS1, OFFSET_RS2)[: len(operands)])
    return {
        "g1": selected,
        "g2": offset,
        **dict(zip(("rd", "rs1", "rs2"), registers, strict=False)),
    }


def _transfer(
    op: Operation, opcode: Opcode, frame: Frame, dest: _Operand, sources: list[_Operand]
) -> Fields:
    """Copies, fills and transfers count bytes."""
    match opcode:
        case Opcode.LD:
            return {"rd": dest.address, "g1": OFFSET_RS1, "g2": sources[0].address}
        case Opcode.ST:
            return {"rs1": sources[0].address, "g1": OFFSET_RD, "g2": dest.address}
        case Opcode.LMV:
            return _with_offset([each._replace(bits=8) for each in (dest, sources[0])])
        case Opcode.LLDI:
            assert isinstance(op, DestinationOp)
            return {"g2": dest.address, "r2": op.immediate or 0}
        case _:
            assert isinstance(op, pim.SendOp | pim.ReceiveOp)
            return {"g2": dest.address, "r2": frame(op.peer)}


def _groups(op: pim.VmmOp, frame: Frame, tables: Tables) -> Ints:
    """The program-wide number of each execution's array group; its core renumbers them later."""
    tiles = weight_tiles(frame, op.operands[1])
    keys = tiles.offsets
    for column in tiles.strides.T:
        if (column != column[:1]).any():
            keys = np.unique(keys, return_inverse=True)[1] * (column.max() + 1) + column
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    numbers = [
        tables.group(
            tiles.constant, tiles.shape, int(tiles.offsets[i]), tuple(tiles.strides[i].tolist())
        )
        for i in firsts
    ]
    return np.array(numbers, np.int64)[which]
