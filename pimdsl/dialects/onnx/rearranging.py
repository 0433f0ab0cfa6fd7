"""Ops that only move elements. ONNX's integer operands are attributes here."""

from math import prod
from typing import ClassVar

from xdsl.irdl import irdl_op_definition, prop_def

from pimdsl.dialects.onnx.base import (
    OnnxOp,
    axis_in,
    float_prop,
    int_prop,
    require_choice,
    string_prop,
)
from pimdsl.dialects.pim.embeddings import MOST_ROWS
from pimdsl.ir.shapes import Shape, broadcast, inverse, permuted, require, require_permutation
from pimdsl.ir.syntax import INT_LIST, IntList, ints_of

PAD_MODES = ("constant", "reflect", "edge", "wrap")
BLOCK_MODES = ("DCR", "CRD")


def _per_axis(name: str, values: IntList, shape: Shape, count: int = 1) -> Shape:
    needed = count * len(shape)
    require(len(values) == needed, f"{name} must hold {needed} numbers, not {len(values)}")
    return values.get_values()


@irdl_op_definition
class ReshapeOp(OnnxOp):
    """The same elements in another shape, which is spelt out: no 0 or -1 stands for a size.

    ```mlir
    %r = onnx.Reshape %x {shape = array<i64: 4, 4>} : (tensor<2x8xf32>) -> tensor<4x4xf32>
    ```
    """

    name = "onnx.Reshape"

    shape = prop_def(INT_LIST)

    def infer_shape(self) -> Shape:
        before, after = self.shapes[0], self.shape.get_values()
        require(prod(before) == prod(after), f"cannot reshape {list(before)} to {list(after)}")
        return after


@irdl_op_definition
class FlattenOp(OnnxOp):
    """A matrix with the axes before `axis` as rows, and the rest as columns.

    ```mlir
    %r = onnx.Flatten %x : (tensor<2x3x4xf32>) -> tensor<2x12xf32>
    ```
    """

    name = "onnx.Flatten"

    axis = int_prop(1)

    def infer_shape(self) -> Shape:
        shape, axis = self.shapes[0], self.axis.value.data
        require(abs(axis) <= len(shape), f"a tensor of rank {len(shape)} has no axis {axis}")
        return prod(shape[:axis]), prod(shape[axis:])


@irdl_op_definition
class TransposeOp(OnnxOp):
    """Axis i of the result is axis `perm[i]` of the input.

    ```mlir
    %r = onnx.Transpose %x {perm = array<i64: 1, 0>} : (tensor<2x8xf32>) -> tensor<8x2xf32>
    ```
    """

    name = "onnx.Transpose"

    perm = prop_def(INT_LIST)

    def infer_shape(self) -> Shape:
        require_permutation(self.perm.get_values(), len(self.shapes[0]))
        return permuted(self.shapes[0], self.perm.get_values())


@irdl_op_definition
class ConcatOp(OnnxOp):
    """Joins tensors along one axis.

    ```mlir
    %r = onnx.Concat %x, %y {axis = 1 : i64} : (tensor<2x3xf32>, tensor<2x5xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Concat"

    ARITY: ClassVar = (1, None)

    axis = int_prop()

    def infer_shape(self) -> Shape:
        first = self.shapes[0]
        axis = axis_in(self.axis, len(first))
        before, after = first[:axis], first[axis + 1 :]
        for shape in self.shapes:
            fits = len(shape) == len(first) and shape == (*before, shape[axis], *after)
            require(fits, f"cannot join {list(first)} and {list(shape)} along axis {axis}")
        return (*before, sum(shape[axis] for shape in self.shapes), *after)


@irdl_op_definition
class SliceOp(OnnxOp):
    """Along each axis, the elements at Python's `range(start, end, step)`.

    ```mlir
    %r = onnx.Slice %x {starts = array<i64: 0, 7>, ends = array<i64: 1, -1>,
                        steps = array<i64: 1, -2>} : (tensor<2x8xf32>) -> tensor<1x4xf32>
    ```
    """

    name = "onnx.Slice"

    starts = prop_def(INT_LIST)
    ends = prop_def(INT_LIST)
    steps = prop_def(INT_LIST)

    def ranges(self) -> list[range]:
        shape = self.shapes[0]
        starts, ends = _per_axis("starts", self.starts, shape), _per_axis("ends", self.ends, shape)
        steps = _per_axis("steps", self.steps, shape)
        require(all(steps), "a step cannot be 0")
        return list(map(range, starts, ends, steps))

    def infer_shape(self) -> Shape:
        for taken, size in zip(self.ranges(), self.shapes[0], strict=True):
            inside = not taken or (0 <= taken[0] < size and 0 <= taken[-1] < size)
            require(inside, f"{taken} leaves an axis of {size}")
        return tuple(map(len, self.ranges()))


@irdl_op_definition
class GatherOp(OnnxOp):
    """The slices along `axis` at a list of indices; negative ones count from the end.

    ```mlir
    %r = onnx.Gather %x {indices = array<i64: -1, 0, 0>} : (tensor<4x8xf32>) -> tensor<3x8xf32>
    ```
    """

    name = "onnx.Gather"

    axis = int_prop(0)
    indices = prop_def(INT_LIST)

    def infer_shape(self) -> Shape:
        shape, indices = self.shapes[0], ints_of(self.indices)
        axis = axis_in(self.axis, len(shape))
        inside = (-shape[axis] <= indices) & (indices < shape[axis])
        require(inside.all(), f"an index leaves an axis of {shape[axis]}")
        return (*shape[:axis], len(indices), *shape[axis + 1 :])


@irdl_op_definition
class EmbeddingOp(OnnxOp):
    """ONNX's Gather, where the indices are known only at run time. They are its second operand.

    ```mlir
    %r = onnx.Embedding %x, %y : (tensor<50x8xf32>, tensor<1x3xf32>) -> tensor<1x3x8xf32>
    ```
    """

    name = "onnx.Embedding"

    ARITY: ClassVar = (2, 2)

    axis = int_prop(0)

    def front_axis(self) -> int:
        return axis_in(self.axis, len(self.shapes[0]))

    @property
    def rows(self) -> int:
        return self.shapes[0][self.front_axis()]

    def infer_shape(self) -> Shape:
        (table, indices), axis = self.shapes, self.front_axis()
        require(self.rows <= MOST_ROWS, f"run-time indices can pick from {MOST_ROWS:,} at most")
        return (*table[:axis], *indices, *table[axis + 1 :])


@irdl_op_definition
class PadOp(OnnxOp):
    """Extends each axis, or crops it where a pad is negative. `pads` lists all starts, then ends.

    The modes are `constant`, `reflect`, `edge` and `wrap`. Cropping comes first.

    ```mlir
    %r = onnx.Pad %x {pads = array<i64: 0, 1, 0, 2>, mode = "edge"}
        : (tensor<2x5xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Pad"

    pads = prop_def(INT_LIST)
    mode = string_prop("constant")
    constant_value = float_prop(0.0)

    def margins(self) -> list[tuple[int, int]]:
        shape = self.shapes[0]
        pads = _per_axis("pads", self.pads, shape, 2)
        return list(zip(pads[: len(shape)], pads[len(shape) :], strict=True))

    def infer_shape(self) -> Shape:
        require_choice("mode", self.mode, PAD_MODES)
        axes = list(zip(self.shapes[0], self.margins(), strict=True))
        for size, (low, high) in axes:
            kept = size + min(low, 0) + min(high, 0)
            # The other modes repeat elements, so they need one.
            is_all_fill = kept == 0 and self.mode.data == "constant" and low + size + high > 0
            require(kept > 0 or is_all_fill, f"the pads crop an axis of {size} away")
        return tuple(low + size + high for size, (low, high) in axes)


@irdl_op_definition
class TileOp(OnnxOp):
    """Repeats the whole tensor along each axis.

    ```mlir
    %r = onnx.Tile %x {repeats = array<i64: 1, 2>} : (tensor<2x4xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Tile"

    repeats = prop_def(INT_LIST)

    def infer_shape(self) -> Shape:
        shape = self.shapes[0]
        repeats = _per_axis("repeats", self.repeats, shape)
        return tuple(size * count for size, count in zip(shape, repeats, strict=True))


@irdl_op_definition
class ExpandOp(OnnxOp):
    """Broadcasts the input against `shape`.

    ```mlir
    %r = onnx.Expand %x {shape = array<i64: 2, 1>} : (tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Expand"

    shape = prop_def(INT_LIST)

    def infer_shape(self) -> Shape:
        return broadcast(self.shapes[0], self.shape.get_values())


class BlockOp(OnnxOp):
    """Trades channels for square blocks of pixels. `DCR` keeps the channels of a pixel together."""

    blocksize = int_prop()
    mode = string_prop("DCR")

    def shuffle(self) -> tuple[Shape, Shape]:
        """A shape with six axes for the input, and the order that they take in the result."""
        raise NotImplementedError

    def _sizes(self) -> Shape:
        require_choice("mode", self.mode, BLOCK_MODES)
        require(len(self.shapes[0]) == 4, "the input must have rank 4")
        require(self.blocksize.value.data > 0, "blocksize must be positive")
        return (*self.shapes[0], self.blocksize.value.data)

    def _to_space(self) -> Shape:
        return (0, 3, 4, 1, 5, 2) if self.mode.data == "DCR" else (0, 1, 4, 2, 5, 3)


@irdl_op_definition
class DepthToSpaceOp(BlockOp):
    """Spreads channels over blocks of pixels.

    ```mlir
    %r = onnx.DepthToSpace %x {blocksize = 2 : i64, mode = "CRD"}
        : (tensor<1x8x3x3xf32>) -> tensor<1x2x6x6xf32>
    ```
    """

    name = "onnx.DepthToSpace"

    def shuffle(self) -> tuple[Shape, Shape]:
        batch, channels, height, width, block = self._sizes()
        spread = (batch, channels // block**2, height, block, width, block)
        return permuted(spread, inverse(self._to_space())), self._to_space()

    def infer_shape(self) -> Shape:
        batch, channels, height, width, block = self._sizes()
        require(channels % block**2 == 0, f"{channels} channels do not fill blocks of {block}")
        return batch, channels // block**2, height * block, width * block


@irdl_op_definition
class SpaceToDepthOp(BlockOp):
    """Gathers blocks of pixels into channels.

    ```mlir
    %r = onnx.SpaceToDepth %x {blocksize = 2 : i64} : (tensor<1x2x6x6xf32>) -> tensor<1x8x3x3xf32>
    ```
    """

    name = "onnx.SpaceToDepth"

    def shuffle(self) -> tuple[Shape, Shape]:
        batch, channels, height, width, block = self._sizes()
        spread = (batch, channels, height // block, block, width // block, block)
        return spread, inverse(self._to_space())

    def infer_shape(self) -> Shape:
        batch, channels, height, width, block = self._sizes()
        require(height % block == width % block == 0, f"the image is not made of blocks of {block}")
        return batch, channels * block**2, height // block, width // block
