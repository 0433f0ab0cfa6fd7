"""Copies between views, as loops of contiguous copies or gathers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.dialects import memref
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation, SSAValue

from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Linear
from pimdsl.dialects import pim
from pimdsl.transforms.bufferize_pim.memrefs import as_vector
from pimdsl.transforms.bufferize_pim.views import View

_UPSTREAM_COPIES: dict[str, Callable[[SSAValue, SSAValue], Operation]] = {
    "memref.copy": memref.CopyOp,
    "linalg.copy": lambda source, dest: linalg.CopyOp([source], [dest], []),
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


def emit_copy(emit: Emitter, source: View, dest: View, memcpy_op: str) -> None:
    """Copies between views of the same sizes, of which at most one is on the host."""
    axes, chunk = _axes(source, dest), _Axis(Linear(1), 1, 1)
    can_gather = not source.on_host and not dest.on_host
    if axes and axes[-1].dest_step == 1 and (can_gather or axes[-1].source_step == 1):
        chunk = axes.pop()

    def nest(emit: Emitter, axes: Sequence[_Axis], origin: Linear, to: Linear) -> None:
        if not axes:
            read = source.range(origin, chunk.size, chunk.source_step)
            emit.insert(_copy_op(emit, read, dest.range(to, chunk.size), memcpy_op))
            return
        (size, source_step, dest_step), *inner = axes
        emit.loop_carrying(
            size, [], lambda e, i: nest(e, inner, origin + i * source_step, to + i * dest_step)
        )

    nest(emit, axes, Linear(), Linear())


def _copy_op(emit: Emitter, source: View, dest: View, memcpy_op: str) -> Operation:
    """The one op that fills a contiguous vector."""
    (stride,), is_local = source.strides, not source.on_host and not dest.on_host
    if is_local and stride == 1 and memcpy_op in _UPSTREAM_COPIES:
        return _UPSTREAM_COPIES[memcpy_op](as_vector(emit, source), as_vector(emit, dest))
    indices = [emit.index(each) for each in (source.offset, dest.offset, dest.length)]
    if stride != 1:
        settings = {"stride": IntegerAttr(stride, i64)}
        return pim.VMvOp([source.buffer], dest.buffer, indices, settings)
    to_or_from_host = pim.MemcpHostToCoreOp if source.on_host else pim.MemcpCoreToHostOp
    return (pim.MemcpOp if is_local else to_or_from_host)([source.buffer], dest.buffer, indices)
