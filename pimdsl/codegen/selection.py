"""Choosing each op's instruction, and how its addresses reach it."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Operation

from pimdsl.analysis.accesses import Range, accesses, is_copy, stride_of
from pimdsl.codegen.tables import Tables
from pimdsl.dialects import pim
from pimdsl.dialects.pim.arithmetic import ClampOp, ReductionOp, VectorOp
from pimdsl.dialects.pim.cores import Space, space_of
from pimdsl.dialects.weights import weight_tiles
from pimdsl.ir.executions import Frame
from pimdsl.ir.syntax import Ints
from pimdsl.target.isa import OFFSET_RD, OFFSET_RS1, OFFSET_RS2, Opcode

ABSTRACT = np.dtype(
    [
        (name, np.int32)
        for name in ("opcode", "rd", "rs1", "rs2", "r2", "g1", "g2", "g3", "layer", "size")
    ]
)
"""An instruction before registers: `rd`, `rs1` and `rs2` are the values that those must hold."""

Fields = dict[str, ArrayLike]


def select(op: Operation, frame: Frame, tables: Tables) -> Fields:
    """The fields of an op's instruction, each a number or an array over the op's executions."""
    reads, written = accesses(op, frame)
    width, target = tables.chip.element_bytes, written or reads[0]

    def address(each: Range) -> Ints:
        return (tables.address(each.buffer) + each.start) * width

    size = (reads[0] if isinstance(op, ReductionOp) else target).length
    sources, dest = list(map(address, reads)), address(target)
    if isinstance(op, pim.VmmOp):
        own = _product(op, frame, tables) | {"rd": dest, "rs1": sources[0]}
    elif isinstance(op, VectorOp | pim.VMvOp):
        own = _vector(op, dest, sources, width) | {"g3": size}
    elif is_copy(op):
        own = _copy(reads[0], target, sources[0], dest) | {"g3": size * width}
    else:
        own = _transfer_or_fill(op, frame) | {"g2": dest, "g3": size * width}
    return own | {"layer": tables.layer(op), "size": size}


def _product(op: pim.VmmOp, frame: Frame, tables: Tables) -> Fields:
    return {
        "opcode": Opcode.MVMUL,
        "r2": tables.chip.weight_bits,
        "g1": op.relu is not None,
        "g2": _matrices(op, frame, tables),
    }


def _vector(op: VectorOp | pim.VMvOp, dest: Ints, sources: list[Ints], width: int) -> Fields:
    if isinstance(op, pim.VMvOp):
        return {"opcode": Opcode.VMV, "rd": dest, "rs1": sources[0], "rs2": stride_of(op)}
    if isinstance(op, ReductionOp):
        stride_or_second = sources[1] if len(sources) > 1 else 1
        return {"opcode": op.OPCODE, "rd": dest, "rs1": sources[0], "rs2": stride_or_second}
    bound: Fields = {"rs2": op.bound.value.data} if isinstance(op, ClampOp) else {}
    return {"opcode": op.OPCODE, **_with_offset(dest, sources, width), **bound}


def _with_offset(dest: Ints, sources: list[Ints], unit: int) -> Fields:
    """The lowest address is the offset, so operands that move together keep their registers."""
    base = reduce(np.minimum, sources, dest)
    fields: Fields = {"g1": OFFSET_RD | OFFSET_RS1, "g2": base // unit}
    if len(sources) > 1:
        fields |= {"g1": OFFSET_RD | OFFSET_RS1 | OFFSET_RS2, "rs2": sources[1] - base}
    return fields | {"rd": dest - base, "rs1": sources[0] - base}


def _copy(read: Range, written: Range, source: Ints, dest: Ints) -> Fields:
    if space_of(read.buffer) == Space.HOST:
        return {"opcode": Opcode.LD, "rd": dest, "g1": OFFSET_RS1, "g2": source}
    if space_of(written.buffer) == Space.HOST:
        return {"opcode": Opcode.ST, "rs1": source, "g1": OFFSET_RD, "g2": dest}
    return {"opcode": Opcode.LMV, **_with_offset(dest, [source], unit=1)}


def _transfer_or_fill(op: Operation, frame: Frame) -> Fields:
    if isinstance(op, pim.SendOp):
        return {"opcode": Opcode.SEND, "r2": frame(op.peer)}
    if isinstance(op, pim.ReceiveOp):
        return {"opcode": Opcode.RECV, "r2": frame(op.peer)}
    assert isinstance(op, pim.ZeroOp)
    return {"opcode": Opcode.LLDI}


def _matrices(op: pim.VmmOp, frame: Frame, tables: Tables) -> Ints:
    """The program-wide number of each execution's matrix; its core numbers the groups later."""
    tiles = weight_tiles(frame, op.operands[1])
    keys = tiles.offsets
    for column in tiles.strides.T:
        if (column != column[:1]).any():
            keys = np.unique(keys, return_inverse=True)[1] * (column.max() + 1) + column
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    numbers = [
        tables.matrix(
            tiles.constant, tiles.shape, int(tiles.offsets[i]), tuple(tiles.strides[i].tolist())
        )
        for i in firsts
    ]
    return np.array(numbers, np.int64)[which]
