"""Where a tensor lies: a strided view of a buffer."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from math import prod

from xdsl.ir import SSAValue

from pimdsl.building.linear import Linear
from pimdsl.dialects.pim.cores import Space, space_of
from pimdsl.ir.executions import Box
from pimdsl.ir.shapes import Shape, dense_strides, shape_of


@dataclass(slots=True, unsafe_hash=True)
class View:
    """It is never changed, like a `Linear`."""

    buffer: SSAValue
    offset: Linear
    sizes: tuple[Linear, ...]
    """Only the outermost may be dynamic."""
    strides: Shape
    path: tuple[Hashable, ...] = ()
    """The slices that lead here from the whole buffer, as the tensor IR wrote them."""

    @staticmethod
    def whole(buffer: SSAValue, sizes: Sequence[Linear | int] | None = None) -> "View":
        extent = tuple(map(Linear.of, shape_of(buffer) if sizes is None else sizes))
        return View(buffer, Linear(), extent, _dense(extent))

    @property
    def on_host(self) -> bool:
        return space_of(self.buffer) == Space.HOST

    @property
    def length(self) -> Linear:
        if len(self.sizes) < 2:
            return self.sizes[0] if self.sizes else Linear(1)
        return self.sizes[0] * prod(size.constant for size in self.sizes[1:])

    @property
    def is_contiguous(self) -> bool:
        if self.strides == (1,):
            return True
        axes = zip(self.sizes, self.strides, _dense(self.sizes), strict=True)
        return all(size.static == 1 or stride == dense for size, stride, dense in axes)

    def range(self, start: Linear, length: Linear, stride: int = 1) -> "View":
        """Elements of a contiguous view, counted in row-major order."""
        return View(self.buffer, self.offset + start, (length,), (stride,), self.path)

    def reshaped(self, sizes: Sequence[Linear]) -> "View | None":
        """The same elements with other sizes, unless that joins axes which lie apart."""
        if self.is_contiguous:
            return replace(self, sizes=tuple(sizes), strides=_dense(sizes))
        if any(size.terms or not size.constant for size in (*self.sizes, *sizes)):
            return None
        pairs = zip(self.sizes, self.strides, strict=True)
        axes = [(size.constant, stride) for size, stride in pairs if size.constant != 1]
        strides, left, stride = list[int](), 1, 1
        for size in reversed(sizes):
            while left % size.constant:
                outer_size, outer_stride = axes.pop()
                if left > 1 and outer_stride != stride * left:
                    return None
                left, stride = left * outer_size, outer_stride // left
            strides.insert(0, stride)
            left, stride = left // size.constant, stride * size.constant
        return replace(self, sizes=tuple(sizes), strides=tuple(strides))

    def is_same(self, other: "View") -> bool:
        """Whether both name the same elements in the same order."""
        if self is other:
            return True
        if self.buffer is not other.buffer or _distance(self.offset, other.offset) != 0:
            return False
        if self.is_contiguous and other.is_contiguous:
            return self.length == other.length
        return (self.sizes, self.strides) == (other.sizes, other.strides)

    def may_overlap(self, other: "View") -> bool:
        return self.buffer is other.buffer and not (
            self._ends_before(other) or other._ends_before(self)
        )

    def _ends_before(self, other: "View") -> bool:
        start, reach = self.offset, 0
        for size, stride in zip(self.sizes, self.strides, strict=True):
            reach += (size.constant - 1) * stride
            if size.terms:
                start += Linear(0, size.terms) * stride
        distance = _distance(start, other.offset)
        return distance is not None and distance > reach


def slice_key(box: Box, whole: SSAValue) -> Hashable:
    """Equal for slices that take the same part of their tensors."""
    return (shape_of(whole), *map(tuple, box))


def _dense(sizes: Sequence[Linear]) -> Shape:
    return (1,) if len(sizes) == 1 else dense_strides([size.constant for size in sizes])


def _distance(start: Linear, end: Linear) -> int | None:
    """From one to the other, if that is static."""
    is_static = start.terms == end.terms or dict(start.terms) == dict(end.terms)
    return end.constant - start.constant if is_static else None
