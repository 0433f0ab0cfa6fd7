"""Copies between views, as loops of contiguous copies or gathers."""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IntegerAttr,
    MemRefType,
    StridedLayoutAttr,
    f32,
    i64,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import pim
from pimdsl.dialects.shapes import shape_of
from pimdsl.transforms.bufferize_pim.views import View
from pimdsl.transforms.building.emitter import Emitter
from pimdsl.transforms.building.linear import Linear

WHOLE_COPIES: dict[str, Callable[[SSAValue, SSAValue], Operation] | None] = {
    "pim.memcp": None,
    "memref.copy": memref.CopyOp,
    "linalg.copy": lambda source, dest: linalg.CopyOp([source], [dest], []),
}


def as_memref(emit: Emitter, view: View, *, flat: bool = True) -> SSAValue:
    """A contiguous view as a vector or, unless `flat`, any view with its own shape."""
    buffer = view.buffer
    assert isinstance(buffer.type, MemRefType)
    (offset,) = emit.mixed([view.offset])
    sizes = emit.mixed([view.length] if flat else view.sizes)
    strides = [1] if flat else list(view.strides)
    if offset == 0 and sizes == list(shape_of(buffer)) and view.is_contiguous:
        return buffer
    shape = [size if isinstance(size, int) else DYNAMIC_INDEX for size in sizes]
    layout = StridedLayoutAttr(strides, offset if isinstance(offset, int) else None)
    result = MemRefType(f32, shape, layout, buffer.type.memory_space)
    if flat and len(shape_of(buffer)) == 1:
        return emit(memref.SubviewOp.get(buffer, [offset], sizes, strides, result))
    return emit(memref.ReinterpretCastOp.from_dynamic(buffer, [offset], sizes, strides, result))


@dataclass(frozen=True)
class _Axis:
    size: Linear
    source_step: int
    dest_step: int


def _axes(source: View, dest: View) -> list[_Axis]:
    """The axes that have to be looped over, with neighbours joined where both views allow."""
    axes: list[_Axis] = []
    for axis in map(_Axis, dest.sizes, source.strides, dest.strides):
        inner = axis.size.static
        if inner == 1:
            continue
        if (
            axes
            and inner
            and (axes[-1].source_step, axes[-1].dest_step)
            == (axis.source_step * inner, axis.dest_step * inner)
        ):
            axis = _Axis(axes.pop().size * inner, axis.source_step, axis.dest_step)
        axes.append(axis)
    return axes


def emit_copy(emit: Emitter, source: View, dest: View, memcpy_op: str) -> None:
    """Copies between views of the same sizes, of which at most one is on the host."""
    axes, length, stride = _axes(source, dest), Linear(1), 1
    local = not source.on_host and not dest.on_host
    if axes and axes[-1].dest_step == 1 and (local or axes[-1].source_step == 1):
        length, stride = axes[-1].size, axes.pop().source_step

    def nest(emit: Emitter, axes: list[_Axis], origin: Linear, to: Linear) -> None:
        if axes:
            axis, *rest = axes
            emit.loop_carrying(
                axis.size,
                [],
                lambda e, i: nest(e, rest, origin + i * axis.source_step, to + i * axis.dest_step),
            )
        elif stride == 1 and local and (whole_copy := WHOLE_COPIES[memcpy_op]):
            ranges = (
                View(source.buffer, origin, (length,), (1,)),
                View(dest.buffer, to, (length,), (1,)),
            )
            emit.insert(whole_copy(*(as_memref(emit, each) for each in ranges)))
        else:
            operands = [source.buffer], dest.buffer, [emit.index(x) for x in (origin, to, length)]
            if stride != 1:
                emit.insert(pim.VMvOp(*operands, {"stride": IntegerAttr(stride, i64)}))
            elif local:
                emit.insert(pim.MemcpOp(*operands))
            else:
                emit.insert(
                    (pim.MemcpHostToCoreOp if source.on_host else pim.MemcpCoreToHostOp)(*operands)
                )

    nest(emit, axes, source.offset, dest.offset)
