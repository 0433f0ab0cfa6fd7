"""The ranges of memory that each op of a bufferized core reads and writes."""

from typing import NamedTuple

import numpy as np
from xdsl.dialects import affine, arith, memref, scf, tensor
from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.dialects import pim
from pimdsl.dialects.diagnostics import IRError
from pimdsl.dialects.executions import Frame, box_of, sizes_of
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.pim.movement import CopyOp
from pimdsl.dialects.shapes import is_static, kept_axes, shape_of, size_of
from pimdsl.dialects.syntax import Ints

VIEWS = (
    memref.SubviewOp,
    memref.ReinterpretCastOp,
    memref.CollapseShapeOp,
    memref.ExpandShapeOp,
    memref.CastOp,
)
_WITHOUT_INSTRUCTION = (
    *VIEWS,
    memref.AllocOp,
    memref.DeallocOp,
    pim.ConstantOp,
    pim.LookupOp,
    pim.HaltOp,
    tensor.ExtractOp,
    scf.ForOp,
    scf.IfOp,
    scf.IndexSwitchOp,
    scf.YieldOp,
)


class Range(NamedTuple):
    """For each execution, consecutive elements of a buffer."""

    buffer: SSAValue
    start: Ints
    length: Ints


def cores_of(function: FuncOp) -> list[CoreBase]:
    return [op for op in function.body.ops if isinstance(op, CoreBase)]


def frame_of(core: CoreBase) -> Frame:
    return Frame.of_lanes(core.body.block, core.lane, len(core.core_ids))


def is_instruction(op: Operation) -> bool:
    return not isinstance(op, _WITHOUT_INSTRUCTION) and op.dialect_name() not in (
        arith.Arith.name,
        affine.Affine.name,
    )


def is_copy(op: Operation) -> bool:
    return isinstance(op, CopyOp | memref.CopyOp) or op.name == "linalg.copy"


def buffer_of(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, VIEWS):
        value = value.owner.operands[0]
    return value


def _dense(sizes: Ints) -> Ints:
    return np.cumprod(np.column_stack([sizes, np.ones(len(sizes), np.int64)])[:, :0:-1], axis=1)[
        :, ::-1
    ]


def _layout(value: SSAValue, frame: Frame, user: Operation) -> tuple[Ints, Ints, Ints]:
    """The offset in the buffer, and the sizes and strides, for each execution."""
    op, sizes = value.owner, frame.stacked(sizes_of(value))
    if isinstance(op, memref.ReinterpretCastOp):
        offsets, _, strides = map(frame.stacked, box_of(op))
        return offsets[:, 0], sizes, strides
    if isinstance(op, memref.SubviewOp):
        start, _, outer = _layout(op.source, frame, user)
        offsets, box, steps = map(frame.stacked, box_of(op))
        kept = kept_axes(op.static_sizes.get_values(), shape_of(value))
        return start + (offsets * outer).sum(axis=1), box[:, kept], (outer * steps)[:, kept]
    if isinstance(op, VIEWS):
        return _contiguous(op.operands[0], frame, user).start, sizes, _dense(sizes)
    is_argument = isinstance(op, Block) and isinstance(op.parent_op(), FuncOp)
    if not (is_argument or isinstance(op, memref.AllocOp | pim.ConstantOp)) or not is_static(value):
        raise IRError(
            user, "each operand must be a view of an argument, a constant or a static memref.alloc"
        )
    return frame(0), sizes, _dense(sizes)


def _contiguous(value: SSAValue, frame: Frame, user: Operation) -> Range:
    if not isinstance(value.type, MemRefType):
        raise IRError(user, "still works on tensors; run bufferize-pim first")
    start, sizes, strides = _layout(value, frame, user)
    if ((strides != _dense(sizes)) & (sizes > 1)).any():
        raise IRError(user, "each operand must be contiguous")
    return Range(buffer_of(value), start, sizes.prod(axis=1))


def _within(whole: Range, offset: Ints, length: Ints, op: Operation) -> Range:
    for bad in np.flatnonzero(
        (offset < 0) | (length < 0) | ((offset + length > whole.length) & (length > 0))
    )[:1]:
        raise IRError(
            op,
            f"{length[bad]} elements at {offset[bad]} are out of the bounds of {whole.length[bad]}",
        )
    return Range(whole.buffer, whole.start + offset, length)


def accesses(op: Operation, frame: Frame) -> tuple[list[Range], Range | None]:
    """What an instruction reads, but for a crossbar's matrix, and what it writes."""

    def range_of(value: SSAValue) -> Range:
        own = _contiguous(value, frame, op)
        return _within(
            Range(own.buffer, frame(0), frame(size_of(own.buffer))), own.start, own.length, op
        )

    if isinstance(op, pim.SendOp):
        return [range_of(op.data)], None
    if not isinstance(op, DestinationOp):
        if not is_copy(op):
            raise IRError(op, "is no instruction of the chip")
        return [range_of(op.operands[0])], range_of(op.operands[1])
    if isinstance(op, pim.TransposeOp | pim.BroadcastOp | pim.ConcatOp):
        raise IRError(
            op, "is no instruction of the chip; write it on tensors, and run bufferize-pim"
        )
    reads = list(map(range_of, op.inputs[:1] if isinstance(op, pim.VmmOp) else op.inputs))
    written = range_of(op.dest)
    if len(op.indices) == 3:
        origin, to, length = map(frame, op.indices)
        stride = op.stride.value.data if isinstance(op, pim.VMvOp) else 1
        span = np.where(length > 0, (length - 1) * stride + 1, length)
        return [_within(reads[0], origin, span, op)], _within(written, to, length, op)
    return reads, written
