"""The ranges of memory that each op of a bufferized core reads and writes."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple, cast

import numpy as np
from xdsl.dialects import affine, arith, memref, scf, tensor
from xdsl.dialects.builtin import MemRefType, NoneAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.dialects import pim
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.pim.movement import CopyOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import is_element
from pimdsl.ir.executions import CONTROL_FLOW, Frame, Index, all_below, box_of, sizes_of
from pimdsl.ir.shapes import is_static, kept_axes, shape_of, size_of
from pimdsl.ir.syntax import Ints, segment_counts

VIEWS = frozenset[type[Operation]](
    (
        memref.SubviewOp,
        memref.ReinterpretCastOp,
        memref.CollapseShapeOp,
        memref.ExpandShapeOp,
        memref.CastOp,
    )
)
BLANK_OPS = (tensor.EmptyOp, memref.AllocOp, pim.SpillAreaOp)
"""Those that make elements without a value."""
_WITHOUT_INSTRUCTION = VIEWS | {
    *CONTROL_FLOW,
    *arith.Arith.operations,
    affine.ApplyOp,
    memref.AllocOp,
    memref.DeallocOp,
    pim.ConstantOp,
    pim.LookupOp,
    pim.SpillAreaOp,
    pim.HaltOp,
    scf.YieldOp,
    tensor.ExtractOp,
}
_WIDEST_STRIDE = (1 << 31) - 1

_Amount = Any
"""A number where that is the same in all executions, which is much quicker, and else an array."""


class Range(NamedTuple):
    """For each execution, consecutive elements of a buffer."""

    buffer: SSAValue
    start: Ints
    length: Ints


class Accesses(NamedTuple):
    reads: list[Range]
    """Without a crossbar's matrix. That of a gather spans the elements that it skips."""
    written: Range | None


def cores_of(function: FuncOp) -> list[CoreBase]:
    return [op for op in function.body.ops if isinstance(op, CoreBase)]


def frame_of(core: CoreBase) -> Frame:
    return Frame.of_lanes(core.body.block, core.lane, len(core.core_ids))


def is_instruction(op: Operation) -> bool:
    return type(op) not in _WITHOUT_INSTRUCTION and op.name != "linalg.yield"


def is_copy(op: Operation) -> bool:
    return isinstance(op, CopyOp) or op.name in ("memref.copy", "linalg.copy")


def stride_of(op: Operation) -> int:
    """The step between the elements that a copy or a gather reads."""
    return min(op.stride.value.data, _WIDEST_STRIDE) if isinstance(op, pim.VMvOp) else 1


def buffer_of(value: SSAValue) -> SSAValue:
    while type(op := value.owner) in VIEWS:
        value, *_ = cast(Operation, op).operands
    return value


def accesses(op: Operation, frame: Frame) -> Accesses:
    """What an instruction reads and writes. It refuses an operand that is no range in bounds."""
    if type(op) in (pim.SendOp, pim.XWrOp):
        return Accesses([_range(op.operands[0], frame, op)], None)
    if type(op) is pim.XDefOp:
        return Accesses([], None)
    if type(op) in (pim.TransposeOp, pim.BroadcastOp, pim.ConcatOp):
        raise IRError(op, "is no instruction; write it on tensors, and run bufferize-pim")
    if not isinstance(op, DestinationOp) and not is_copy(op):
        raise IRError(op, "is no instruction of the chip")
    operands = tuple(op.operands)
    count = segment_counts(op)[0] if isinstance(op, DestinationOp) else len(operands) - 1
    inputs, dest, indices = operands[:count], operands[count], operands[count + 1 :]
    inputs = inputs[:1] if type(op) is pim.VmmOp else inputs
    ranges = {value: _range(value, frame, op) for value in {*inputs, dest}}
    reads, written = [ranges[value] for value in inputs], ranges[dest]
    if len(indices) < 3:
        return Accesses(reads, written)
    span = require_ranges_inside(op, frame, reads[0].length, written.length)
    origin, to, length = map(frame, indices)
    return Accesses(
        [Range(reads[0].buffer, reads[0].start + origin, span)],
        Range(written.buffer, written.start + to, length),
    )


def require_ranges_inside(op: Operation, frame: Frame, source_size: Ints, dest_size: Ints) -> Ints:
    """Checks the three indices of a copy or a gather, and gives the span of what it reads."""
    origin, to, length = map(frame, op.operands[-3:])
    _require_inside(op, to, length, dest_size)
    stride = stride_of(op)
    span = length if stride == 1 else np.where(length > 0, (length - 1) * stride + 1, 0)
    _require_inside(op, origin, span, source_size)
    return span


def _require_inside(op: Operation, start: _Amount, length: _Amount, limit: _Amount) -> None:
    is_usual = type(start) is np.ndarray and type(length) is type(limit) is int and length >= 0
    if is_usual and all_below(start, limit - length + 1):
        return
    outside = (length < 0) | ((length > 0) & ((start < 0) | (start > limit - length)))
    if _anywhere(outside):
        columns = np.broadcast_arrays(start, length, limit)
        start, length, limit = (each.flat[np.argmax(outside)] for each in columns)
        raise IRError(op, f"{length} elements at {start} are out of the bounds of {limit}")


def _anywhere(condition: _Amount) -> bool:
    return condition if isinstance(condition, bool) else bool(condition.any())


def _range(value: SSAValue, frame: Frame, user: Operation) -> Range:
    if not isinstance(value.type, MemRefType):
        raise IRError(user, "still works on tensors; run bufferize-pim first")
    buffer = buffer_of(value)
    if not _is_plain_buffer(buffer):
        raise IRError(
            user,
            "each operand must be a view of an argument, a constant or a memref.alloc "
            "of f32 or integers, with a static shape and no layout",
        )
    if value is buffer:
        return Range(buffer, frame(0), frame(size_of(buffer)))
    start, length = _extent(value, buffer, frame, user)
    if frame.count:
        _require_inside(user, start, length, size_of(buffer))
    return Range(buffer, *(frame(x) if isinstance(x, int) else x for x in (start, length)))


def _extent(
    view: SSAValue, buffer: SSAValue, frame: Frame, user: Operation
) -> tuple[_Amount, _Amount]:
    """The start and the length of a contiguous view."""
    if type(op := view.owner) is memref.SubviewOp and op.operands[0] is buffer:
        offsets, sizes, strides = box_of(op)
        if strides == [1]:  # the usual case: a range of a vector
            return _amounts(offsets, frame)[0], _amounts(sizes, frame)[0]
    layout = _layout(view, frame, user)
    return layout.contiguous(user), prod(layout.sizes)


def _amounts(indices: Sequence[Index], frame: Frame) -> list[_Amount]:
    return [index if isinstance(index, int) else frame(index) for index in indices]


def _is_plain_buffer(buffer: SSAValue) -> bool:
    owner, own = buffer.owner, buffer.type
    if type(owner) is Block:
        has_memory = isinstance(owner.parent_op(), FuncOp)
    else:
        has_memory = isinstance(owner, memref.AllocOp | pim.ConstantOp | pim.SpillAreaOp)
    return (
        has_memory
        and isinstance(own, MemRefType)
        and isinstance(own.layout, NoneAttr)
        and is_element(own.element_type)
        and is_static(own)
    )


class _Layout(NamedTuple):
    offset: _Amount
    sizes: list[_Amount]
    strides: list[_Amount]

    @staticmethod
    def dense(offset: _Amount, sizes: list[_Amount]) -> "_Layout":
        return _Layout(offset, sizes, [prod(sizes[axis + 1 :]) for axis in range(len(sizes))])

    def contiguous(self, user: Operation) -> _Amount:
        """The offset, given that the elements follow it without gaps."""
        dense = _Layout.dense(0, self.sizes).strides
        for size, stride, expected in zip(self.sizes, self.strides, dense, strict=True):
            if _anywhere(apart := stride != expected) and _anywhere(apart & (size > 1)):
                raise IRError(user, "each operand must be contiguous")
        return self.offset


def _layout(value: SSAValue, frame: Frame, user: Operation) -> _Layout:
    """Where the elements of a memref lie in its buffer."""
    amounts = partial(_amounts, frame=frame)
    op = value.owner
    if type(op) not in VIEWS or isinstance(op, Block):
        return _Layout.dense(0, list(shape_of(value)))
    if isinstance(op, memref.ReinterpretCastOp):
        offsets, sizes, strides = map(amounts, box_of(op))
        return _Layout(offsets[0], sizes, strides)
    outer = _layout(op.operands[0], frame, user)
    if isinstance(op, memref.SubviewOp):
        box = box_of(op)
        offsets, sizes, steps = map(amounts, box)
        kept = kept_axes([size if isinstance(size, int) else 0 for size in sizes], shape_of(value))
        return _Layout(
            sum((at * step for at, step in zip(offsets, outer.strides, strict=True)), outer.offset),
            [sizes[axis] for axis in kept],
            [outer.strides[axis] * steps[axis] for axis in kept],
        )
    if isinstance(op, memref.CastOp) and not is_static(value):
        return outer
    reshaped = _Layout.dense(outer.contiguous(user), amounts(sizes_of(value)))
    if _anywhere(prod(reshaped.sizes) != prod(outer.sizes)):
        raise IRError(op, "cannot change the number of elements")
    return reshaped
