"""Where a tensor lies: a strided view of a buffer."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from xdsl.ir import SSAValue

from pimdsl.dialects.pim.cores import Space, space_of
from pimdsl.dialects.shapes import Shape, dense_strides, shape_of
from pimdsl.transforms.building.linear import Linear


@dataclass(frozen=True)
class View:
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
        return View(buffer, Linear(), extent, dense_strides([size.constant for size in extent]))

    @property
    def on_host(self) -> bool:
        return space_of(self.buffer) == Space.HOST

    @property
    def length(self) -> Linear:
        inner = dense_strides([size.constant for size in self.sizes])
        return self.sizes[0] * inner[0] if self.sizes else Linear(1)

    @property
    def is_contiguous(self) -> bool:
        dense = dense_strides([size.constant for size in self.sizes])
        return all(
            size.static == 1 or stride == expected
            for size, stride, expected in zip(self.sizes, self.strides, dense, strict=True)
        )

    def reshaped(self, sizes: Sequence[Linear | int]) -> "View":
        assert self.is_contiguous
        return replace(View.whole(self.buffer, sizes), offset=self.offset, path=self.path)

    def is_same(self, other: "View") -> bool:
        """Whether both name the same elements in the same order."""
        if self.buffer is not other.buffer or (self.offset - other.offset).static != 0:
            return False
        if self.is_contiguous and other.is_contiguous:
            return self.length == other.length
        return (self.sizes, self.strides) == (other.sizes, other.strides)

    def may_overlap(self, other: "View") -> bool:
        return self.buffer is other.buffer and not (
            self._ends_before(other) or other._ends_before(self)
        )

    def _ends_before(self, other: "View") -> bool:
        last = sum(
            ((size - 1) * stride for size, stride in zip(self.sizes, self.strides, strict=True)),
            self.offset,
        )
        gap = (other.offset - last).static
        return gap is not None and gap > 0
