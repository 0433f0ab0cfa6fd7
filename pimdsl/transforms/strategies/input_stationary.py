"""Convolution that multiplies each input pixel once, by all the kernel taps that it meets.

One batch turns each input row into products. A segment of `pack` pixels makes one call, whose
columns are taps of the kernel's height x the output pixels that the segment reaches x channels.
A second batch adds those into the output rows. Under a stride, rows and segments fall into phases
that meet different taps, and each phase has its own matrix, so that no product is thrown away.
"""

from dataclasses import dataclass
from math import lcm

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import Floats
from pimdsl.dialects.shapes import ceil_div, shape_of
from pimdsl.dialects.syntax import Ints
from pimdsl.transforms.building.emitter import Emitter
from pimdsl.transforms.building.graph import Batch
from pimdsl.transforms.building.linear import Linear
from pimdsl.transforms.strategies.candidates import Candidates, Context, ladder
from pimdsl.transforms.strategies.crossbars import RowTiles
from pimdsl.transforms.strategies.layer import Geometry, Layer
from pimdsl.transforms.strategies.search import Cuts
from pimdsl.transforms.strategies.strategy import Strategy
from pimdsl.transforms.strategies.sums import bias_tile, finish_layer


@dataclass(frozen=True)
class ColumnPhase:
    """The segments of a tile that share a matrix. Pixels count from the tile's first window."""

    pixels: Ints
    """Each segment's first input pixel."""
    outputs: Ints
    """The first output that each one reaches, which may lie outside the tile."""
    reach: int
    """How many outputs that is."""
    first: Ints
    end: Ints
    """For each tile of a row, the range of segments that are not all padding."""


def _phases_from(geometry: Geometry, pack: int, tile: int, shift: int) -> list[ColumnPhase]:
    window, phases = geometry.window, []
    stride, period = window.strides[1], lcm(pack, window.strides[1])
    lefts = np.arange(0, geometry.width, tile) * stride - window.pads[1]
    needed = geometry.reach(np.minimum(tile, geometry.width - np.arange(0, geometry.width, tile)))
    taps = np.arange(window.kernel[1]) * window.dilations[1]
    for start in range(shift, shift + period, pack):
        origins = (np.arange(start, start + pack)[:, None] - taps).ravel()
        reached = origins[origins % stride == 0] // stride
        pixels = np.arange(start, geometry.reach(tile), period)
        if not len(reached):
            continue
        outputs = reached.min() + (pixels - start) // stride
        reach = int(np.ptp(reached)) + 1
        real = (lefts[:, None] + pixels + pack > 0) & (lefts[:, None] + pixels < geometry.image[2])
        real &= (pixels < needed[:, None]) & (outputs < tile) & (outputs + reach > 0)
        if len(used := np.flatnonzero(real.any(axis=0))):
            kept = slice(used[0], used[-1] + 1)
            first = real[:, kept].argmax(axis=1)
            phases.append(
                ColumnPhase(pixels[kept], outputs[kept], reach, first, first + real.sum(axis=1))
            )
    return phases


def column_phases(geometry: Geometry, pack: int, tile: int) -> list[ColumnPhase]:
    """Segments start with the first window or with the image, whichever takes fewer calls."""

    def calls(phases: list[ColumnPhase]) -> tuple[int, int]:
        counts = sum((phase.end - phase.first for phase in phases), np.zeros(1, np.int64))
        return counts.max(), counts.sum()

    shifts = dict.fromkeys([0, -(-geometry.window.pads[1] % pack)])
    return min((_phases_from(geometry, pack, tile, shift) for shift in shifts), key=calls)


def row_phases(geometry: Geometry) -> list[Ints]:
    """The taps of the kernel's height, grouped by the input rows that they meet."""
    window = geometry.window
    phase = np.arange(window.kernel[0]) * window.dilations[0] % window.strides[0]
    return [np.flatnonzero(phase == each) for each in np.unique(phase)]


@dataclass(frozen=True)
class InputStationary(Strategy):
    name: str = "input-stationary"
    automatic: bool = True

    def _packs(self, geometry: Geometry, context: Context) -> Ints:
        stride, rows = geometry.window.strides[1], context.chip.crossbar_rows
        filling = np.arange(1, 4) * rows // geometry.channels
        most = int(np.clip(filling[-1], 2, min(geometry.reach(geometry.width), 64)))
        packs = np.clip(np.append(ladder(most, 1.5), filling), 1, most)
        return np.unique(np.where(packs >= stride, packs // stride * stride, 1))

    def candidates(self, geometry: Geometry, context: Context) -> Candidates:
        costs, chip = context.costs, context.chip
        cuts = Cuts.of(geometry, context, self._packs(geometry, context), whole_packs=False)
        cuts = cuts.where(cuts.pack < geometry.reach(cuts.tile) + geometry.window.strides[1])
        reach, most, mean = _phase_figures(geometry, cuts)
        outputs, height = cuts.outputs, geometry.window.kernel[0]
        tall = -(-cuts.pack * cuts.inputs // chip.crossbar_rows)
        work, crossbars, calls, memory = costs.copy(cuts.tile * outputs), 0, 0, 0
        for taps in map(len, row_phases(geometry)):
            columns = taps * reach * outputs
            wide = -(-columns // chip.crossbar_columns)
            segment = tall * costs.mvmul(wide) + (tall - 1) * costs.vector(columns, 2)
            work = work + (most * segment).sum(axis=0)
            crossbars = crossbars + (tall * wide).sum(axis=0)
            calls = calls + (mean * tall * wide).sum(axis=0)
            span = (taps - 1) * geometry.window.dilations[0] + 1
            rows = min(span, geometry.rows + taps) * -(-cuts.tiles // cuts.replicas)
            memory = memory + (columns * (rows * most + (tall > 1))).sum(axis=0)
        # Segments at a tile's edges reach outputs of its neighbours, which are not added here.
        added = np.minimum(reach, cuts.tile) - (reach - 1) * (cuts.tile > reach) / np.maximum(
            most, 1
        )
        work = work + height * (most * costs.vector(np.ceil(added * outputs), 2)).sum(axis=0)
        return cuts.candidates(
            context,
            work=work,
            crossbars=crossbars,
            calls=calls,
            memory=memory,
            keeps_rows=True,
            strategy=self.name,
        )

    def lower(self, layer: Layer) -> SSAValue:
        columns = column_phases(layer.geometry, layer.mapping.pack, layer.mapping.tile)
        products = []
        if columns:
            source, weights = _strips(layer, columns), layer.part_weights()
            products = [
                _Products(layer, source, weights, taps, columns)
                for taps in row_phases(layer.geometry)
            ]
        groups = layer.groups()
        lane = layer.graph.batch(groups)
        bias = bias_tile(layer, lane, layer.mapping.tile) if groups.shape[-1] == 1 else None
        total = bias or lane.filled(0, layer.mapping.tile * layer.part_outputs)
        for phase in products:
            total = phase.add_to(lane, total)
        return finish_layer(layer, lane, total, groups, has_bias=bias is not None)


def _phase_figures(geometry: Geometry, cuts: Cuts) -> tuple[Ints, Ints, Floats]:
    """A row for each phase and a column for each cut: the reach, the most segments, their mean."""
    shapes, which = np.unique(cuts.pack * (1 << 32) + cuts.tile, return_inverse=True)
    phases = [column_phases(geometry, *divmod(shape, 1 << 32)) for shape in shapes.tolist()]
    figures = np.zeros((3, max(map(len, phases), default=0), len(shapes)))
    for column, own in enumerate(phases):
        for row, phase in enumerate(own):
            counts = phase.end - phase.first
            figures[:, row, column] = phase.reach, counts.max(), counts.mean()
    reach, most, mean = figures[:, :, which]
    return reach.astype(np.int64), most.astype(np.int64), mean


def _extent(layer: Layer, columns: list[ColumnPhase]) -> tuple[int, int]:
    """The first pixel of a tile's strip, and its width."""
    first = min(int(phase.pixels[0]) for phase in columns)
    return first, max(int(phase.pixels[-1]) for phase in columns) + layer.mapping.pack - first


def _strips(layer: Layer, columns: list[ColumnPhase]) -> SSAValue:
    geometry, (first, width) = layer.geometry, _extent(layer, columns)
    width += (layer.tiles - 1) * layer.mapping.tile * geometry.window.strides[1]
    return layer.input_window(0, first - geometry.window.pads[1], geometry.image[1], width)


class _Products:
    """The batch over the input rows of one phase, and the adding up of what it makes."""

    def __init__(
        self,
        layer: Layer,
        source: SSAValue,
        weights: Floats,
        taps: Ints,
        columns: list[ColumnPhase],
    ):
        self.layer, self.columns = layer, columns
        geometry, window = layer.geometry, layer.geometry.window
        image, row = np.divmod(np.arange(geometry.rows)[:, None], geometry.result[1])
        rows = row * window.strides[0] + taps * window.dilations[0] - window.pads[0]
        self.real = (rows >= 0) & (rows < geometry.image[1])
        # A tap on padding adds nothing, but must name some row: one that is needed anyway.
        stand_in = np.take_along_axis(rows, self.real.argmax(axis=1, keepdims=True), axis=1)
        rows = np.where(self.real, rows, np.clip(stand_in, 0, geometry.image[1] - 1))
        keys = np.stack(np.broadcast_arrays(layer.row_blocks[:, None], image, rows), axis=-1)
        lanes, found = np.unique(keys.reshape(-1, 3), axis=0, return_inverse=True)
        self.lane_rows = found.reshape(rows.shape)
        self.tensors = self._multiply(source, weights[:, :, taps], *lanes.T)

    def _matrices(self, weights: Floats, phase: ColumnPhase) -> Floats:
        window, pack = self.layer.geometry.window, self.layer.mapping.pack
        *parts, taps, width, inputs, outputs = weights.shape
        matrices = np.zeros((*parts, pack, inputs, taps, phase.reach, outputs), np.float32)
        for pixel, tap in np.ndindex(pack, width):
            origin = phase.pixels[0] + pixel - tap * window.dilations[1]
            if origin % window.strides[1] == 0:
                output = origin // window.strides[1] - phase.outputs[0]
                matrices[:, :, pixel, :, :, output] = weights[:, :, :, tap].swapaxes(2, 3)
        return matrices.reshape(-1, pack * inputs, taps * phase.reach * outputs)

    def _multiply(
        self, source: SSAValue, weights: Floats, blocks: Ints, images: Ints, rows: Ints
    ) -> list[SSAValue]:
        layer, mapping, inputs = self.layer, self.layer.mapping, self.layer.part_inputs
        groups = layer.groups(blocks)
        lane = layer.graph.batch(groups)
        index, tile, output_part, input_part = lane.at
        left, width = _extent(layer, self.columns)
        corner = [
            *lane.lookup(index, images, rows),
            tile * (mapping.tile * layer.geometry.window.strides[1]),
            lane.lookup(output_part, layer.first_inputs)[0] + input_part * inputs,
        ]
        strip = lane.read(source, corner, (1, 1, width, inputs))
        matrix = output_part * mapping.input_parts + input_part
        tall = ceil_div(mapping.pack * inputs, layer.chip.crossbar_rows)
        for phase in self.columns:
            tiles = RowTiles(lane, self._matrices(weights, phase), tall)

            def segment(
                emit: Emitter,
                i: Linear,
                made: SSAValue,
                tiles: RowTiles = tiles,
                phase: ColumnPhase = phase,
            ) -> SSAValue:
                (start,) = emit.lookup(i, (phase.pixels - left) * inputs)
                product = tiles.multiply(emit, matrix, strip, lambda _: start)
                return emit.put(made, i * tiles.columns, product)

            size = len(phase.pixels) * tiles.columns
            first, end = lane.lookup(tile, phase.first, phase.end)
            made = lane.loop((first, end), lane.empty(size), segment)
            lane.write(made, (*groups.shape, size), [*lane.at, 0], (1, 1, 1, 1, size))
        return list(lane.finish())

    def add_to(self, lane: Batch, total: SSAValue) -> SSAValue:
        image, row, *part = lane.at
        taps = self.real.shape[1]
        looked_up = lane.lookup(
            image * self.layer.geometry.result[1] + row, *self.lane_rows.T, *self.real.T
        )
        for phase, tensor in zip(self.columns, self.tensors, strict=True):
            first, end = lane.lookup(part[0], phase.first, phase.end)
            for tap in np.flatnonzero(self.real.any(axis=0)).tolist():
                made = lane.read(
                    tensor, [looked_up[tap], *part, 0], (1, 1, 1, 1, shape_of(tensor)[4])
                )
                bounds = (first, lane.product(end, looked_up[taps + tap]))
                total = self._add_tap(lane, total, made, phase, tap, bounds)
        return total

    def _add_tap(
        self,
        lane: Batch,
        total: SSAValue,
        made: SSAValue,
        phase: ColumnPhase,
        tap: int,
        bounds: tuple[Linear, Linear],
    ) -> SSAValue:
        channels, taps = self.layer.part_outputs, self.real.shape[1]
        start = np.maximum(phase.outputs, 0)
        count = np.minimum(phase.outputs + phase.reach, self.layer.mapping.tile) - start
        source = (np.arange(len(start)) * taps + tap) * phase.reach + start - phase.outputs

        def add(emit: Emitter, segment: Linear, total: SSAValue) -> SSAValue:
            to, origin, size = emit.lookup(segment, *(x * channels for x in (start, source, count)))
            addends = emit.slice(total, to, size), emit.slice(made, origin, size)
            return emit.put(total, to, emit(spatial.VAddOp(*addends)))

        return lane.loop(bounds, total, add)
