"""Emitting buffers and indices, and copies between views as loops of contiguous ones or gathers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from xdsl.dialects import memref
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from pimdsl.building.emitter import INDEX, Emitter
from pimdsl.building.linear import Linear
from pimdsl.dialects import pim
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.transforms.bufferize_pim.assignment import BufferAssignment, Copy, Decision
from pimdsl.transforms.bufferize_pim.memrefs import as_vector
from pimdsl.transforms.bufferize_pim.views import View


def _linalg_copy(source: SSAValue, dest: SSAValue) -> Operation:
    from xdsl.dialects.linalg.ops import CopyOp  # slow to import

    return CopyOp([source], [dest], [])


_UPSTREAM_COPIES: dict[str, Callable[[SSAValue, SSAValue], Operation]] = {
    "memref.copy": memref.CopyOp,
    "linalg.copy": _linalg_copy,
}
MEMCPY_OPS = (pim.MemcpOp.name, *_UPSTREAM_COPIES)


class _Axis(NamedTuple):
    size: Linear
    source_step: int
    dest_step: int

    def continues(self, inner: "_Axis") -> bool:
        """Whether one step on this axis is a whole run of `inner`, on both sides."""
        count = inner.size.static or 0
        run = inner.source_step * count, inner.dest_step * count
        return count > 0 and (self.source_step, self.dest_step) == run


def _axes(source: View, dest: View) -> list[_Axis]:
    """The axes that have to be looped over, with neighbours joined where both views allow."""
    axes: list[_Axis] = []
    for axis in map(_Axis, dest.sizes, source.strides, dest.strides):
        if axis.size.static == 1:
            continue
        if axes and axes[-1].continues(axis):
            axis = axis._replace(size=axes.pop().size * axis.size.constant)
        axes.append(axis)
    return axes


class BufferEmitter(Emitter):
    """Emits in one block of a core."""

    rewriter: PatternRewriter  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(self, core: CoreBase, notes: BufferAssignment, memcpy_op: str):
        super().__init__(InsertPoint.at_start(core.body.block))
        assert core.parent is not None
        self._function_body, self._linear, self._memcpy_op = core.parent, notes.linear, memcpy_op

    def operand(self, value: SSAValue) -> SSAValue:
        """What takes the place of an operand that is no tensor."""
        return self.index(self._linear(value)) if value.type == INDEX else value

    def prepare(self, decision: Decision) -> None:
        for step in decision.before:
            if isinstance(step, Copy):
                self.copy(*step)
            elif isinstance(step, pim.ConstantOp):  # all cores share it
                self.rewriter.insert(step, InsertPoint.at_start(self._function_body))
            else:
                self.insert(step)

    def copy(self, source: View, dest: View) -> None:
        """Copies between views of the same sizes, of which at most one is on the host."""
        if source.is_same(dest) or dest.length.static == 0:
            return
        axes, chunk = _axes(source, dest), _Axis(Linear(1), 1, 1)
        can_gather = not source.on_host and not dest.on_host
        if axes and axes[-1].dest_step == 1 and (can_gather or axes[-1].source_step == 1):
            chunk = axes.pop()

        def nest(emit: Self, axes: Sequence[_Axis], origin: Linear, to: Linear) -> None:
            if not axes:
                read = source.range(origin, chunk.size, chunk.source_step)
                emit.insert(emit._copy_op(read, dest.range(to, chunk.size)))
                return
            (size, source_step, dest_step), *inner = axes
            emit.loop_carrying(
                size, [], lambda e, i: nest(e, inner, origin + i * source_step, to + i * dest_step)
            )

        nest(self, axes, Linear(), Linear())

    def _copy_op(self, source: View, dest: View) -> Operation:
        """The one op that fills a contiguous vector."""
        (stride,), is_local = source.strides, not source.on_host and not dest.on_host
        if is_local and stride == 1 and (upstream := _UPSTREAM_COPIES.get(self._memcpy_op)):
            return upstream(as_vector(self, source), as_vector(self, dest))
        indices = [self.index(each) for each in (source.offset, dest.offset, dest.length)]
        if stride != 1:
            settings = {"stride": IntegerAttr(stride, i64)}
            return pim.VMvOp([source.buffer], dest.buffer, indices, settings)
        with_host = pim.MemcpHostToCoreOp if source.on_host else pim.MemcpCoreToHostOp
        return (pim.MemcpOp if is_local else with_host)([source.buffer], dest.buffer, indices)


class CoreEmitters:
    """Keeps an emitter for each block of a core, so that its ops share the indices in scope."""

    def __init__(self, core: CoreBase, notes: BufferAssignment, memcpy_op: str):
        self._emitters = {core.body.block: BufferEmitter(core, notes, memcpy_op)}

    def before(self, op: Operation, rewriter: PatternRewriter) -> BufferEmitter:
        emit = self._of(op.parent)
        emit.point, emit.rewriter = InsertPoint.before(op), rewriter
        return emit

    def _of(self, block: Block | None) -> BufferEmitter:
        assert block is not None
        if block not in self._emitters:
            self._emitters[block] = self._of(block.parent_block()).inside(block)
        return self._emitters[block]
