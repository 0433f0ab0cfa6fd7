"""Emitting convolution by patches. A lane reads a strip for each row of the kernel, and then:

for each chunk of its tile:
    for each pack of the chunk:         copy the pack's patch out of the strips
    for each row tile of the matrix:    multiply every patch, and add that to the chunk's sums
"""

from functools import partial

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.emitter import Emitter
from pimdsl.building.graph import Batch
from pimdsl.building.linear import Linear
from pimdsl.dialects.pim.constants import Values
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import ceil_div
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.candidates import Context
from pimdsl.strategies.crossbars import RowTiles
from pimdsl.strategies.layer import Geometry, Layer
from pimdsl.strategies.sums import finish_layer
from pimdsl.target.costs import Amount


def patch_pixels(geometry: Geometry, pack: int) -> Ints:
    """The pixels of an input row that `pack` neighbouring windows read, each once."""
    window = geometry.window
    taps = np.arange(window.kernel[1]) * window.dilations[1]
    return np.unique(np.arange(pack)[:, None] * window.strides[1] + taps)


def takes_bias_row(context: Context, depth: Amount, columns: Amount, gathers: Amount) -> Amount:
    """Whether a spare crossbar row should hold the bias, with a 1 at the end of each patch.

    That saves an addition, and costs a copy of the 1, and of a patch that was not gathered anyway.
    A bias is as wide as the sums, so with wider sums it is too large for a crossbar.
    """
    fits = (depth % context.chip.crossbar_rows != 0) & (context.sums.bits == context.inputs.bits)
    copies_ns = context.inputs.copy(1) + np.where(gathers, 0, context.inputs.copy(depth))
    return fits & (copies_ns < context.sums.vector(columns, 2))


def emit_layer(layer: Layer, streamed: bool) -> SSAValue:
    groups = layer.groups() if streamed else layer.groups()[:, :1]
    source = layer.padded_input()
    lane = layer.graph.batch(groups)
    body = _Body(layer, lane, source, streamed)
    return finish_layer(layer, lane, body.emit(), groups, has_bias=body.one is not None)


class _Body:
    """One lane: a tile of a row when streamed, and else a whole image."""

    def __init__(self, layer: Layer, lane: Batch, source: SSAValue, streamed: bool):
        geometry, mapping, window = layer.geometry, layer.mapping, layer.geometry.window
        self._layer, self._lane = layer, lane
        self._pixels = patch_pixels(geometry, mapping.pack)
        self._contiguous = len(self._pixels) == geometry.reach(mapping.pack)
        self._grid = (1 if streamed else geometry.result[1], mapping.tile // mapping.pack)
        """The lane's output rows, and the packs in each."""
        self._chunk = mapping.chunk if streamed else self._grid[0] * self._grid[1]
        self._pack_step = mapping.pack * window.strides[1] * layer.part_inputs
        """The elements from one pack's start in a strip to the next one's."""
        self._row_size = geometry.reach(mapping.tile) * layer.part_inputs
        self._share = len(self._pixels) * layer.part_inputs
        """The elements of a patch that come from one input row."""
        self._depth, self.one = window.kernel[0] * self._share, None
        """The elements of a patch, and the 1 at its end if the matrix has a row for the bias."""
        self._gathers = not (streamed and self._contiguous and window.kernel[0] == 1)
        columns = mapping.pack * layer.part_outputs
        bias_is_weight = geometry.has_bias and layer.weight_element == layer.sum_element
        if bias_is_weight and takes_bias_row(layer.context, self._depth, columns, self._gathers):
            self._depth, self._gathers = self._depth + 1, True
            self.one = lane.read(layer.graph.constant([1], "one", element_of(source)), [0], [1])

        parts = (mapping.input_parts, mapping.patch_parts)
        input_part, self._patch_part = lane.coordinates(lane.at[4], parts)
        self._matrix = lane.at[3] * mapping.input_parts + input_part
        self._strips = self._read(source, layer.first_input(lane, lane.at[3], input_part), streamed)

    def _read(
        self, source: SSAValue, channel: Linear, streamed: bool
    ) -> list[tuple[SSAValue, int]]:
        """For each tap of the kernel's height: a strip, and where the tap's first row is in it."""
        layer, window = self._layer, self._layer.geometry.window
        image, row, tile, *_ = self._lane.at
        left = tile * (layer.mapping.tile * window.strides[1])
        width = layer.geometry.reach(layer.mapping.tile)

        def read(top: Linear, rows: int) -> SSAValue:
            return self._lane.read(
                source, [image, top, left, channel], (1, rows, width, layer.part_inputs)
            )

        taps = range(0, window.span(0), window.dilations[0])
        if streamed:
            return [(read(row * window.strides[0] + tap, 1), 0) for tap in taps]
        whole = read(Linear(), (self._grid[0] - 1) * window.strides[0] + window.span(0))
        return [(whole, tap * self._row_size) for tap in taps]

    def _matrices(self) -> Values:
        """For each part, the matrix from a patch to the outputs of its positions."""
        layer, window, pack = self._layer, self._layer.geometry.window, self._layer.mapping.pack
        weights = layer.part_weights()
        *parts, height, width, inputs, outputs = weights.shape
        if pack > 1:
            packed = np.zeros(
                (*parts, height, len(self._pixels), inputs, pack, outputs), weights.dtype
            )
            for position in range(pack):
                taps = position * window.strides[1] + np.arange(width) * window.dilations[1]
                packed[..., position, :][:, :, :, np.searchsorted(self._pixels, taps)] = weights
            weights = packed
        matrices = weights.reshape(-1, height * self._share, pack * outputs)
        if self.one is None or layer.bias is None:
            return matrices
        bias = np.zeros((*parts, 1, pack * outputs), layer.bias.dtype)
        bias[:, 0, 0] = layer.by_output_part(layer.bias, pack)
        return np.concatenate([matrices, bias.reshape(len(matrices), 1, -1)], axis=1)

    def _gather(self, first: Linear, emit: Emitter, slot: Linear, patches: SSAValue) -> SSAValue:
        """Fills one slot of a chunk's patches."""
        row, column = emit.coordinates(first + slot, self._grid)
        inputs = self._layer.part_inputs
        row_step = self._layer.geometry.window.strides[0] * self._row_size
        origin, to = row * row_step + column * self._pack_step, slot * self._depth
        starts, size = (
            (self._pixels[:1], self._share) if self._contiguous else (self._pixels, inputs)
        )

        def copy_run(emit: Emitter, run: Linear, patches: SSAValue) -> SSAValue:
            start = origin + emit.lookup(run, starts)[0] * inputs
            for tap, (strip, offset) in enumerate(self._strips):
                piece = emit.slice(strip, start + offset, size)
                patches = emit.put(patches, to + tap * self._share + run * size, piece)
            return patches

        patches = emit.loop(len(starts), patches, copy_run)
        return patches if self.one is None else emit.put(patches, to + (self._depth - 1), self.one)

    def emit(self) -> SSAValue:
        parts, chunk = self._layer.mapping.patch_parts, self._chunk
        own = ceil_div(ceil_div(self._depth, self._layer.chip.crossbar_rows), parts)
        # Each patch part holds `own` row tiles of the matrix.
        weights = RowTiles(self._layer, self._lane, self._matrices(), own * parts, chunk, parts)
        multiply = partial(weights.multiply, vectors=chunk, part=self._patch_part)

        def outputs(emit: Emitter, index: Linear) -> SSAValue:
            first = index * chunk
            if not self._gathers:
                return multiply(
                    emit,
                    self._matrix,
                    self._strips[0][0],
                    lambda _, i: (first + i) * self._pack_step,
                )
            patches = emit.empty(chunk * self._depth, element=element_of(self._layer.input))
            patches = emit.loop(chunk, patches, partial(self._gather, first))
            return multiply(emit, self._matrix, patches, lambda _, i: i * self._depth)

        chunks = self._grid[0] * self._grid[1] // chunk
        return self._lane.assemble(chunks, chunk * weights.columns, outputs)
