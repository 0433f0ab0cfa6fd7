"""A layer that slides a window over an image: its geometry, and the tensors that it works on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, SSAValue

from pimdsl.building.emitter import Emitter
from pimdsl.building.graph import GraphEmitter
from pimdsl.building.linear import Linear
from pimdsl.dialects.pim.constants import Values
from pimdsl.dialects.pim.module import Options
from pimdsl.dialects.spatial import (
    Conv2DPlanOp,
    GemmPlanOp,
    Mapping,
    PoolPlanOp,
    Reduction,
    Window,
)
from pimdsl.ir.elements import bits_per_element
from pimdsl.ir.shapes import Shape, ceil_div, shape_of, size_of
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.candidates import Context
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount, Costs

WindowOp = Conv2DPlanOp | GemmPlanOp | PoolPlanOp


@dataclass(frozen=True)
class Geometry:
    """A convolution or a pool: a window on an image, with the channels that go in and come out.

    A matrix product is a 1x1 convolution of an image with one row.
    """

    image: Shape
    """Batch, height, width and channels of the input."""
    outputs: int
    window: Window
    group: int = 1
    has_bias: bool = False

    @staticmethod
    def of(op: WindowOp) -> "Geometry":
        if isinstance(op, GemmPlanOp):
            depth, outputs = shape_of(op.weight)
            image = (1, 1, size_of(op.input) // depth, depth)
            return Geometry(image, outputs, Window((1, 1)), has_bias=op.bias is not None)
        batch, channels, height, width = shape_of(op.input)
        image = (batch, height, width, channels)
        if isinstance(op, PoolPlanOp):
            return Geometry(image, channels, op.window, group=channels)
        outputs, group = shape_of(op.result)[1], op.group.value.data
        return Geometry(image, outputs, op.window, group, op.bias is not None)

    @cached_property
    def result(self) -> Shape:
        return (self.image[0], *self.window.output(self.image[1:3]), self.outputs)

    @property
    def channels(self) -> int:
        return self.image[3]

    @property
    def rows(self) -> int:
        """The output rows of the whole batch."""
        return self.result[0] * self.result[1]

    @property
    def width(self) -> int:
        """The output positions of a row."""
        return self.result[2]

    @property
    def taps(self) -> int:
        return self.window.kernel[0] * self.window.kernel[1]

    @property
    def depth(self) -> int:
        """K: the inputs that each output depends on."""
        return self.channels // self.group * self.taps

    def reach(self, positions: Amount) -> Amount:
        """The input pixels of a row that so many neighbouring outputs cover."""
        return (positions - 1) * self.window.strides[1] + self.window.span(1)

    def input_ranges(self, output_parts: int) -> tuple[Ints, int]:
        """The first input channel of each range of outputs, and the most that one needs."""
        size = ceil_div(self.outputs, output_parts)
        firsts = np.minimum(np.arange(output_parts) * size, self.outputs - 1)
        lasts = np.minimum(firsts + size, self.outputs) - 1
        outputs, inputs = self.outputs // self.group, self.channels // self.group
        first_groups, last_groups = firsts // outputs, lasts // outputs
        return first_groups * inputs, int((last_groups - first_groups).max() + 1) * inputs


@dataclass(frozen=True)
class Layer:
    """All that a strategy needs to emit a layer. Tensors are channels-last."""

    graph: GraphEmitter
    chip: Chip
    geometry: Geometry
    mapping: Mapping
    input: SSAValue
    weight: Values | None = None
    """Outputs x input channels per group x kernel height x kernel width."""
    bias: Values | None = None
    reduction: Reduction | None = None
    weight_element: Attribute = f32
    sum_element: Attribute = f32
    """The type of products, of the bias, and of the layer's result."""
    padding: float = 0
    """What the pads hold, such as the input's zero point."""
    pads_in_bias: bool = False
    """Whether the strategy skips the pads, so that the bias must make up for them."""

    @cached_property
    def context(self) -> Context:
        """For choices that the lowering must make as the estimate did."""
        inputs, sums = (bits_per_element(x, self.chip) for x in (self.input, self.sum_element))
        return Context(Costs(self.chip), Options(), input_bits=inputs, sum_bits=sums)

    @property
    def tiles(self) -> int:
        """The lanes of a row, for each part."""
        return ceil_div(self.geometry.width, self.mapping.tile)

    @property
    def part_outputs(self) -> int:
        return ceil_div(self.geometry.outputs, self.mapping.output_parts)

    @cached_property
    def part_inputs(self) -> int:
        widest = self.geometry.input_ranges(self.mapping.output_parts)[1]
        return ceil_div(widest, self.mapping.input_parts)

    @cached_property
    def first_inputs(self) -> Ints:
        """The first input channel of each output part."""
        return self.geometry.input_ranges(self.mapping.output_parts)[0]

    def first_input(self, emit: Emitter, output_part: Linear, input_part: Linear) -> Linear:
        """The first input channel of a lane's part."""
        return emit.lookup(output_part, self.first_inputs)[0] + input_part * self.part_inputs

    @cached_property
    def row_blocks(self) -> Ints:
        """The block of each output row of the whole batch."""
        rows = np.arange(self.geometry.rows)
        return rows // self.mapping.row_block * (self.mapping.row_replicas > 1)

    @cached_property
    def _groups(self) -> Ints:
        mapping = self.mapping
        grid = (mapping.row_replicas, mapping.replicas, mapping.output_parts, -1)
        return self.graph.groups.fresh(mapping.groups).reshape(grid)

    def groups(self, blocks: Ints | None = None) -> Ints:
        """A group for each row (or entry of `blocks`), tile, output part and summed part."""
        if blocks is None:
            blocks = self.row_blocks.reshape(self.geometry.result[:2])
        bands = np.arange(self.tiles) // ceil_div(self.tiles, self.mapping.replicas)
        return self._groups[:, bands][blocks % self.mapping.row_replicas]

    def padded_input(self, fill: float | None = None) -> SSAValue:
        """The input with all the padding that the windows of whole tiles cover."""
        geometry, window = self.geometry, self.geometry.window
        height = (geometry.result[1] - 1) * window.strides[0] + window.span(0)
        width = geometry.reach(self.tiles * self.mapping.tile)
        fill = self.padding if fill is None else fill
        return self.input_window(-window.pads[0], -window.pads[1], height, width, fill)

    def input_window(
        self, top: int, left: int, height: int, width: int, fill: float = 0
    ) -> SSAValue:
        channels = int(self.first_inputs[-1]) + self.mapping.input_parts * self.part_inputs
        sizes = (self.geometry.image[0], height, width, channels)
        return self.graph.window(self._loaded_input, (0, top, left, 0), sizes, fill)

    @cached_property
    def _loaded_input(self) -> SSAValue:
        """The input, after the mapping's loaders have taken turns at passing on its rows."""
        if not self.mapping.loaders:
            return self.input
        images, height, *row = self.geometry.image
        turns = np.arange(images * height).reshape(images, height, 1, 1) % self.mapping.loaders
        lane, box = self.graph.batch(self._groups.ravel()[turns]), (1, 1, *row)
        lane.write_tile(lane.read(self.input, lane.corner(box), box), box)
        return lane.finish()[0]

    def part_weights(self) -> Values:
        """Output parts x input parts x kernel height x kernel width x inputs x outputs."""
        assert self.weight is not None
        geometry, mapping = self.geometry, self.mapping
        outputs = mapping.output_parts * self.part_outputs
        inputs = mapping.input_parts * self.part_inputs
        dense = self.weight
        if dense.shape[:2] != (outputs, inputs) or geometry.group > 1:
            # Zeros fill up the last parts, and keep a convolution's groups apart.
            dense = np.zeros((outputs, inputs, *geometry.window.kernel), self.weight.dtype)
            per_group, width = geometry.outputs // geometry.group, self.weight.shape[1]
            channel = np.arange(geometry.outputs)
            starts = channel // per_group * width - self.first_inputs[channel // self.part_outputs]
            for start in np.unique(starts).tolist():
                members = (
                    np.flatnonzero(starts == start) if geometry.group > 1 else slice(len(channel))
                )
                dense[members, start : start + width] = self.weight[members]
        split = (mapping.output_parts, self.part_outputs, mapping.input_parts, self.part_inputs)
        return dense.reshape(*split, *geometry.window.kernel).transpose(0, 2, 4, 5, 3, 1)

    def by_output_part(self, values: Values, positions: int) -> Values:
        """A row for each output part: its `values`, repeated for each position.

        The last axis of `values` is the output channel; any others come before the positions.
        """
        parts, size = self.mapping.output_parts, self.part_outputs
        rows = np.zeros((values.size // values.shape[-1], parts * size), values.dtype)
        rows[:, : values.shape[-1]] = values.reshape(len(rows), -1)
        repeated = np.tile(rows.reshape(len(rows), parts, size), positions)
        return repeated.transpose(1, 0, 2).reshape(parts, -1)
