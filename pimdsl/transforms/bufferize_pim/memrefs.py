"""Making buffers, and the memrefs that stand for views of them.

Most ops of a bufferized core are these. They come in few shapes, so their types and properties,
which are costly, are built once.
"""

from functools import lru_cache

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    MemRefType,
    StridedLayoutAttr,
)
from xdsl.ir import Attribute, Operation, SSAValue

from pimdsl.building.emitter import Emitter
from pimdsl.ir.shapes import Shape, shape_of
from pimdsl.ir.syntax import int_list, segment_sizes
from pimdsl.transforms.bufferize_pim.views import View

_Parts = tuple[MemRefType, dict[str, Attribute]]


@lru_cache(1024)
def _allocation_parts(elements: int, element: Attribute, space: Attribute) -> _Parts:
    return MemRefType(element, [elements], memory_space=space), segment_sizes(0, 0)


def allocation(elements: int, element: Attribute, space: Attribute) -> Operation:
    buffer_type, properties = _allocation_parts(elements, element, space)
    return memref.AllocOp.create(result_types=[buffer_type], properties=properties)


@lru_cache(1024)
def _view_parts(
    offset: int, shape: Shape, strides: Shape, element: Attribute, space: Attribute
) -> _Parts:
    is_dynamic = offset == DYNAMIC_INDEX
    layout = StridedLayoutAttr(strides, None if is_dynamic else offset)
    properties = segment_sizes(1, int(is_dynamic), shape.count(DYNAMIC_INDEX), 0) | {
        "static_offsets": int_list([offset]),
        "static_sizes": int_list(shape),
        "static_strides": int_list(strides),
    }
    return MemRefType(element, shape, layout, space), properties


def as_memref(emit: Emitter, view: View) -> SSAValue:
    """A view as an operand."""
    buffer, whole = view.buffer, shape_of(view.buffer)
    assert isinstance(buffer.type, MemRefType)
    indices = emit.mixed([view.offset, *view.sizes])
    if indices == [0, *whole] and view.is_contiguous:
        return buffer
    offset, *shape = (each if isinstance(each, int) else DYNAMIC_INDEX for each in indices)
    element, space = buffer.type.element_type, buffer.type.memory_space
    result, properties = _view_parts(offset, tuple(shape), view.strides, element, space)
    kind = memref.SubviewOp if len(whole) == len(shape) == 1 else memref.ReinterpretCastOp
    operands = [buffer, *(each for each in indices if not isinstance(each, int))]
    return emit(kind.create(operands=operands, result_types=[result], properties=properties))


def as_vector(emit: Emitter, view: View) -> SSAValue:
    """A contiguous view as an operand with one axis."""
    return as_memref(emit, View(view.buffer, view.offset, (view.length,), (1,)))
