"""Choosing each op's instruction, and how its addresses reach it."""

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Operation

from pimdsl.analysis.accesses import Range, accesses, is_copy
from pimdsl.codegen.tables import Tables
from pimdsl.dialects import pim
from pimdsl.dialects.executions import Frame
from pimdsl.dialects.pim.arithmetic import ClampOp, ReductionOp, VectorOp
from pimdsl.dialects.pim.cores import Space, space_of
from pimdsl.dialects.syntax import Ints
from pimdsl.dialects.weights import weight_tiles
from pimdsl.target.isa import Opcode

UNUSED = np.iinfo(np.int32).min

ABSTRACT = np.dtype(
    [
        (name, np.int32)
        for name in ("opcode", "rd", "rs1", "rs2", "r2", "g1", "g2", "g3", "layer", "size")
    ]
)
"""An instruction before registers: `rd`, `rs1` and `rs2` are the values that those must hold."""

Fields = dict[str, ArrayLike]

_RD, _RS1, _RS2 = 1, 2, 4


def select(op: Operation, frame: Frame, tables: Tables) -> Fields:
    """The fields of an op's instruction, each a number or an array over the op's executions."""
    reads, written = accesses(op, frame)
    width = tables.chip.element_bytes

    def address(each: Range) -> Ints:
        return (tables.address(each.buffer) + each.start) * width

    size = (written if written and not isinstance(op, ReductionOp) else reads[0]).length
    sources, dest = list(map(address, reads)), address(written or reads[0])
    fields: Fields = {
        "layer": tables.layer(op),
        "size": size,
        "rd": UNUSED,
        "rs1": UNUSED,
        "rs2": UNUSED,
    }
    if isinstance(op, pim.VmmOp):
        own = {
            "r2": tables.chip.weight_bits,
            "g1": op.relu is not None,
            "g2": _matrices(op, frame, tables),
        }
        return fields | own | {"opcode": Opcode.MVMUL, "rd": dest, "rs1": sources[0]}
    if isinstance(op, pim.VMvOp):
        return fields | {
            "opcode": Opcode.VMV,
            "rd": dest,
            "rs1": sources[0],
            "rs2": op.stride.value.data,
            "g3": size,
        }
    if isinstance(op, ReductionOp):
        second = sources[1] if len(sources) > 1 else 1
        return fields | {
            "opcode": op.OPCODE,
            "rd": dest,
            "rs1": sources[0],
            "rs2": second,
            "g3": size,
        }
    if isinstance(op, VectorOp):
        bound = {"rs2": op.bound.value.data} if isinstance(op, ClampOp) else {}
        return (
            fields | _with_offset(dest, sources, width) | bound | {"opcode": op.OPCODE, "g3": size}
        )
    fields["g3"] = size * width
    if is_copy(op) and written is not None:
        return fields | _copy(reads[0], written, sources[0], dest)
    if isinstance(op, pim.SendOp):
        return fields | {"opcode": Opcode.SEND, "r2": frame(op.peer), "g2": dest}
    if isinstance(op, pim.ReceiveOp):
        return fields | {"opcode": Opcode.RECV, "r2": frame(op.peer), "g2": dest}
    assert isinstance(op, pim.ZeroOp)
    return fields | {"opcode": Opcode.LLDI, "g2": dest}


def _with_offset(dest: Ints, sources: list[Ints], unit: int) -> Fields:
    """The lowest address goes in the offset. Operands that move together then keep their registers."""
    base = np.minimum.reduce([dest, *sources])
    relative = dict(
        zip(("rd", "rs1", "rs2"), (each - base for each in (dest, *sources)), strict=False)
    )
    return {**relative, "g1": _RD | _RS1 | _RS2 * (len(sources) > 1), "g2": base // unit}


def _copy(read: Range, written: Range, source: Ints, dest: Ints) -> Fields:
    if space_of(read.buffer) == Space.HOST:
        return {"opcode": Opcode.LD, "rd": dest, "g1": _RS1, "g2": source}
    if space_of(written.buffer) == Space.HOST:
        return {"opcode": Opcode.ST, "rs1": source, "g1": _RD, "g2": dest}
    return {"opcode": Opcode.LMV} | _with_offset(dest, [source], unit=1)


def _matrices(op: pim.VmmOp, frame: Frame, tables: Tables) -> Ints:
    """The program-wide number of each execution's matrix; its core numbers the groups later."""
    tiles = weight_tiles(frame, op.inputs[1])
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
