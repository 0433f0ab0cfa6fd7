"""Emitting input-stationary convolution, as two kinds of batch on the same groups.

With a kernel three rows tall, input row 1 is multiplied once, and read by three output rows:

    for each input row and tile:     for each segment: multiply it by all taps
    for each output row and tile:    for each kernel row and segment: add its products to the tile

The first is a batch for each row phase. Its results are tensors like any other, so the scheduler
keeps them for as long as they are needed, and moves those that a neighbour borrows.
"""

from functools import partial

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.emitter import Emitter
from pimdsl.building.graph import Batch
from pimdsl.building.linear import Linear
from pimdsl.dialects.pim.constants import Values
from pimdsl.ir.shapes import ceil_div, shape_of
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.crossbars import RowTiles, accumulate
from pimdsl.strategies.layer import Layer
from pimdsl.strategies.segments import ColumnPhase, row_phases
from pimdsl.strategies.sums import bias_tile, finish_layer, zero_tile


def emit_layer(layer: Layer, columns: list[ColumnPhase]) -> SSAValue:
    products = []
    if columns:
        strips = _Strips(layer, columns)
        products = [_Products(layer, strips, taps, columns) for taps in row_phases(layer.geometry)]
    groups = layer.groups()
    lane = layer.graph.batch(groups)
    # With several parts, the bias is added once, after their tree.
    bias = bias_tile(layer, lane, layer.mapping.tile) if groups.shape[-1] == 1 else None
    total = bias or zero_tile(layer, lane)
    for phase in products:
        total = phase.add_to(lane, total)
    return finish_layer(layer, lane, total, groups, has_bias=bias is not None)


class _Strips:
    """The input and the weights, as all phases of rows use them."""

    def __init__(self, layer: Layer, columns: list[ColumnPhase]):
        geometry, mapping = layer.geometry, layer.mapping
        self.left = min(int(phase.pixels[0]) for phase in columns)
        self.width = max(int(phase.pixels[-1]) for phase in columns) + mapping.pack - self.left
        self.tile_step = mapping.tile * geometry.window.strides[1]
        width = self.width + (layer.tiles - 1) * self.tile_step
        left = self.left - geometry.window.pads[1]
        self.source = layer.input_window(0, left, geometry.image[1], width)
        self.weights = layer.part_weights()


class _Products:
    """The batch over the input rows of one phase, and the adding up of what it makes.

    A lane's products are segments x taps x reached outputs x channels.
    """

    def __init__(self, layer: Layer, strips: _Strips, taps: Ints, columns: list[ColumnPhase]):
        self._layer, self._strips, self._taps, self._columns = layer, strips, taps, columns
        geometry, window = layer.geometry, layer.geometry.window
        image, row = np.divmod(np.arange(geometry.rows)[:, None], geometry.result[1])
        rows = row * window.strides[0] + taps * window.dilations[0] - window.pads[0]
        self._real = (rows >= 0) & (rows < geometry.image[1])
        # A tap on padding adds nothing, but must name some row: one that is needed anyway.
        stand_in = np.take_along_axis(rows, self._real.argmax(axis=1, keepdims=True), axis=1)
        rows = np.where(self._real, rows, np.clip(stand_in, 0, geometry.image[1] - 1))
        # A lane for each input row that a block needs. Where blocks meet, both multiply it.
        keys = np.stack(np.broadcast_arrays(layer.row_blocks[:, None], image, rows), axis=-1)
        lanes, found = np.unique(keys.reshape(-1, 3), axis=0, return_inverse=True)
        self._lane_rows = found.reshape(rows.shape)
        self._tensors = self._multiply(*lanes.T) if self._real.any() else []

    def _matrices(self, phase: ColumnPhase) -> Values:
        """For each part, the matrix from a segment to its products."""
        window, pack = self._layer.geometry.window, self._layer.mapping.pack
        weights = self._strips.weights[:, :, self._taps]
        *parts, taps, width, inputs, outputs = weights.shape
        matrices = np.zeros((*parts, pack, inputs, taps, phase.reach, outputs), weights.dtype)
        for pixel, tap in np.ndindex(pack, width):
            origin = phase.pixels[0] + pixel - tap * window.dilations[1]
            if origin % window.strides[1] == 0:
                output = origin // window.strides[1] - phase.outputs[0]
                matrices[:, :, pixel, :, :, output] = weights[:, :, :, tap].swapaxes(2, 3)
        return matrices.reshape(-1, pack * inputs, taps * phase.reach * outputs)

    def _multiply(self, blocks: Ints, images: Ints, rows: Ints) -> list[SSAValue]:
        layer, strips, groups = self._layer, self._strips, self._layer.groups(blocks)
        lane = layer.graph.batch(groups)
        index, tile, output_part, input_part = lane.at
        channel = layer.first_input(lane, output_part, input_part)
        corner = [*lane.lookup(index, images, rows), tile * strips.tile_step, channel]
        strip = lane.read(strips.source, corner, (1, 1, strips.width, layer.part_inputs))
        for phase in self._columns:
            made = self._multiply_phase(lane, strip, phase)
            (size,) = shape_of(made)
            lane.write(made, (*groups.shape, size), [*lane.at, 0], (1, 1, 1, 1, size))
        return list(lane.finish())

    def _multiply_phase(self, lane: Batch, strip: SSAValue, phase: ColumnPhase) -> SSAValue:
        layer, (_, tile, output_part, input_part) = self._layer, lane.at
        tall = ceil_div(layer.mapping.pack * layer.part_inputs, layer.chip.crossbar_rows)
        most = int((phase.end - phase.first).max())
        weights = RowTiles(layer, lane, self._matrices(phase), tall, most)
        matrix = output_part * layer.mapping.input_parts + input_part

        def start(emit: Emitter, segment: Linear) -> Linear:
            return emit.lookup(segment, (phase.pixels - self._strips.left) * layer.part_inputs)[0]

        first, end = lane.lookup(tile, phase.first, phase.end)
        return weights.multiply_some(lane, matrix, strip, start, len(phase.pixels), (first, end))

    def add_to(self, lane: Batch, total: SSAValue) -> SSAValue:
        """Adds what this phase gives to a lane's tile of one output row."""
        image, row, tile, *part = lane.at
        count, row = len(self._taps), image * self._layer.geometry.result[1] + row
        looked_up = lane.lookup(row, *self._lane_rows.T, *self._real.T)
        for phase, tensor in zip(self._columns, self._tensors, strict=False):
            first, end = lane.lookup(tile, phase.first, phase.end)
            edges = self._with_zero_edges(tensor, phase)
            for tap in np.flatnonzero(self._real.any(axis=0)).tolist():
                source, is_real = looked_up[tap], looked_up[count + tap]
                made = lane.read(
                    tensor, [source, tile, *part, 0], (1, 1, 1, 1, shape_of(tensor)[4])
                )
                add = partial(self._add_segment, made, phase, tap)
                # A core has no branches, so a tap on padding is a loop of no iterations.
                total = lane.loop((first, lane.product(end, is_real)), total, add)
                if phase.borrowed:
                    add = partial(self._add_borrowed, self._borrow(lane, edges, source, phase), tap)
                    total = lane.loop(is_real, total, add)
        return total

    def _add_segment(
        self,
        made: SSAValue,
        phase: ColumnPhase,
        tap: int,
        emit: Emitter,
        segment: Linear,
        total: SSAValue,
    ) -> SSAValue:
        start, count = phase.inside(self._layer.mapping.tile)
        source = (
            (np.arange(len(start)) * len(self._taps) + tap) * phase.reach + start - phase.outputs
        )
        in_elements = (pixels * self._layer.part_outputs for pixels in (start, source, count))
        to, origin, size = emit.lookup(segment, *in_elements)
        return accumulate(emit, total, to, emit.slice(made, origin, size), size)

    def _with_zero_edges(self, tensor: SSAValue, phase: ColumnPhase) -> SSAValue:
        """The products with axes for segments and taps, and tiles of zeros on either side."""
        if not phase.borrowed:
            return tensor
        graph, margin = self._layer.graph, _margin(phase)
        rows, tiles, *parts, _ = shape_of(tensor)
        inner = (*parts, len(phase.pixels), len(self._taps), phase.reach * self._layer.part_outputs)
        split = graph.reshape(tensor, (rows, tiles, *inner))
        return graph.window(
            split, (0, -margin, *[0] * len(inner)), (rows, tiles + 2 * margin, *inner)
        )

    def _borrow(
        self, lane: Batch, edges: SSAValue, source: Linear, phase: ColumnPhase
    ) -> list[tuple[SSAValue, int]]:
        """Each neighbouring segment's products for all taps, and where they belong in the tile."""
        channels, (_, _, tile, *part) = self._layer.part_outputs, lane.at
        return [
            (
                lane.read(
                    edges,
                    [source, tile + step + _margin(phase), *part, segment, 0, skipped * channels],
                    (1, 1, 1, 1, 1, len(self._taps), count * channels),
                ),
                start * channels,
            )
            for step, segment, start, count, skipped in phase.borrowed
        ]

    def _add_borrowed(
        self,
        borrowed: list[tuple[SSAValue, int]],
        tap: int,
        emit: Emitter,
        _: Linear,
        total: SSAValue,
    ) -> SSAValue:
        for products, to in borrowed:
            size = shape_of(products)[0] // len(self._taps)
            total = accumulate(emit, total, to, emit.slice(products, tap * size, size), size)
        return total


def _margin(phase: ColumnPhase) -> int:
    return max(abs(each.tile_step) for each in phase.borrowed)
