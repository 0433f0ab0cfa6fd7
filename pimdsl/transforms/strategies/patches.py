"""Convolution by patches: gather each window into a vector, and multiply that by the weights."""

from dataclasses import dataclass, replace

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects.pim.constants import Floats
from pimdsl.dialects.shapes import ceil_div
from pimdsl.dialects.syntax import Ints
from pimdsl.errors import PimError
from pimdsl.transforms.building.emitter import Emitter
from pimdsl.transforms.building.graph import Batch
from pimdsl.transforms.building.linear import Linear
from pimdsl.transforms.strategies.candidates import Candidates, Context, ladder
from pimdsl.transforms.strategies.crossbars import RowTiles
from pimdsl.transforms.strategies.layer import Geometry, Layer
from pimdsl.transforms.strategies.search import Cuts
from pimdsl.transforms.strategies.strategy import Strategy
from pimdsl.transforms.strategies.sums import finish_layer

_MOST_PACKED = 64
_USEFUL_VECTOR = 1024
"""Longer chunks take more memory, and add no faster."""


def patch_pixels(geometry: Geometry, pack: int) -> Ints:
    """The pixels of an input row that `pack` neighbouring windows read, each once."""
    window = geometry.window
    taps = np.arange(window.kernel[1]) * window.dilations[1]
    return np.unique(np.arange(pack)[:, None] * window.strides[1] + taps)


def _side_by_side(geometry: Geometry, context: Context) -> int:
    chip = context.chip
    columns = geometry.outputs // geometry.group
    return min(chip.crossbar_rows // geometry.depth, chip.crossbar_columns // columns)


@dataclass(frozen=True)
class Patches(Strategy):
    """The strategies that differ only in which mappings they allow."""

    name: str
    automatic: bool = False
    streamed: bool = True
    packed: bool = False
    """Whether as many positions as fit one crossbar share a call."""
    free_pack: bool = False
    """Whether any number of positions may share a call, on as many crossbars as that takes."""
    splits_outputs: bool = False
    splits_inputs: bool = False

    def refusal(self, geometry: Geometry, context: Context) -> str | None:
        chip, options = context.chip, context.options
        if self.packed and _side_by_side(geometry, context) < 2:
            return (
                f"two {geometry.depth}x{geometry.outputs // geometry.group} matrices do not fit "
                f"side by side in a {chip.crossbar_rows}x{chip.crossbar_columns} crossbar"
            )
        if self.splits_outputs and geometry.outputs < 2:
            return "it has a single output channel"
        if self.splits_inputs and geometry.depth < 2:
            return "each output depends on a single input"
        if self.streamed and geometry.taps > options.conv_im2col_max_elements:
            return (
                f"a patch has at least {geometry.taps} elements; raise --conv-im2col-max-elements"
            )
        return None

    def _packs(self, geometry: Geometry, context: Context) -> Ints:
        most = min(geometry.width, context.options.conv_stream_chunk_positions)
        if self.packed:
            most = most if self.streamed else geometry.width
            return np.array([min(_side_by_side(geometry, context), most)])
        if not self.free_pack:
            return np.array([1])
        # The packs that just fill some number of crossbars' rows.
        window, rows = geometry.window, context.chip.crossbar_rows
        pixels = np.arange(1, 5) * rows // (window.kernel[0] * geometry.channels)
        filling = (pixels - window.kernel[1]) // min(window.strides[1], window.kernel[1]) + 1
        most = min(most, _MOST_PACKED, max(filling[-1], 2))
        return np.unique(np.clip(np.append(ladder(most, 1.5), filling), 1, most))

    def _cuts(self, geometry: Geometry, context: Context) -> Cuts:
        cuts = Cuts.of(geometry, context, self._packs(geometry, context))
        keep = (cuts.output_parts > 1) | (not self.splits_outputs)
        if not self.streamed:
            keep &= cuts.tiles == 1
        if self.packed:
            keep &= (cuts.output_parts == geometry.group) & (cuts.input_parts == 1)
        return cuts.where(keep)

    def candidates(self, geometry: Geometry, context: Context) -> Candidates:
        cuts, costs, chip = self._cuts(geometry, context), context.costs, context.chip
        packs, which = np.unique(cuts.pack, return_inverse=True)
        pixels = np.array([len(patch_pixels(geometry, pack)) for pack in packs.tolist()])[which]
        runs = np.where(pixels == geometry.reach(cuts.pack), 1, pixels)
        gathers = (geometry.window.kernel[0] > 1) | (runs > 1) | (not self.streamed)
        depth = geometry.window.kernel[0] * pixels * cuts.inputs
        columns = cuts.pack * cuts.outputs
        wide, tall = -(-columns // chip.crossbar_columns), -(-depth // chip.crossbar_rows)
        # Patches are cut only where a core could not hold the matrix otherwise, or on request.
        patch_parts = -(-tall // np.maximum(chip.crossbars_per_core // wide, 1))
        patch_parts = np.maximum(patch_parts, 2 * (self.splits_inputs & (cuts.input_parts == 1)))
        tall = -(-tall // patch_parts)

        calls = cuts.tile // cuts.pack
        chunk = self._chunks(calls, cuts.pack, depth, columns, context)
        pieces = geometry.window.kernel[0] * runs
        work = calls * (gathers * pieces * costs.copy(depth // pieces) + tall * costs.mvmul(wide))
        work = work + calls // chunk * (tall - 1) * costs.vector(chunk * columns, 2)
        work = work + costs.vector(calls * columns, 2)
        memory = chunk * (gathers * depth + columns)
        if not self.streamed:
            image = geometry.image[1] * geometry.reach(cuts.tile) * cuts.inputs
            memory = image + geometry.result[1] * calls * (depth + 4 * columns)
        found = cuts.candidates(
            context,
            work=work,
            crossbars=tall * wide,
            calls=calls * tall * wide,
            memory=memory,
            strategy=self.name,
            chunk=chunk,
            patch_parts=patch_parts,
        )
        if not self.streamed:
            return found.where(found["row_replicas"] == 1)
        fits = ~gathers | (depth <= context.options.conv_im2col_max_elements)
        return found.where(np.resize(fits, len(found)))

    def _chunks(
        self, calls: Ints, pack: Ints, depth: Ints, columns: Ints, context: Context
    ) -> Ints:
        """For each cut, the most packs that divide a tile evenly and keep within the limits."""
        options = context.options
        most = np.minimum(
            options.conv_stream_chunk_positions // pack, options.conv_im2col_max_elements // depth
        )
        room = context.chip.local_memory_bytes // context.chip.element_bytes // 16
        most = np.minimum(most, np.minimum(-(-_USEFUL_VECTOR // columns), room // depth))
        chunk = np.ones_like(calls)
        for count in range(
            2, int(np.minimum(most, calls).max(initial=1)) + 1 if self.streamed else 0
        ):
            chunk[(calls % count == 0) & (count <= most)] = count
        return chunk

    def lower(self, layer: Layer) -> SSAValue:
        mapping = layer.mapping
        if mapping.tile % (mapping.pack * mapping.chunk):
            raise PimError("the mapping's tile must be a multiple of pack x chunk")
        if not self.streamed:
            layer = replace(layer, mapping=replace(mapping, tile=layer.tiles * mapping.tile))
        groups = layer.groups() if self.streamed else layer.groups()[:, :1]
        source = layer.padded_input()
        lane = layer.graph.batch(groups)
        return finish_layer(layer, lane, _Body(layer, lane, source, self.streamed).emit(), groups)


class _Body:
    """One lane: a tile of a row when streamed, and else a whole image."""

    def __init__(self, layer: Layer, lane: Batch, source: SSAValue, streamed: bool):
        geometry, mapping, window = layer.geometry, layer.mapping, layer.geometry.window
        self.layer, self.lane = layer, lane
        self.pixels = patch_pixels(geometry, mapping.pack)
        self.contiguous = len(self.pixels) == geometry.reach(mapping.pack)
        self.depth = window.kernel[0] * len(self.pixels) * layer.part_inputs
        self.grid = (1 if streamed else geometry.result[1], mapping.tile // mapping.pack)
        self.chunk = mapping.chunk if streamed else self.grid[0] * self.grid[1]
        self.pack_step = mapping.pack * window.strides[1] * layer.part_inputs
        self.gathers = not (streamed and self.contiguous and window.kernel[0] == 1)

        image, row, tile, output_part, summed = lane.at
        input_part, self.patch_part = lane.coordinates(
            summed, (mapping.input_parts, mapping.patch_parts)
        )
        self.matrix = output_part * mapping.input_parts + input_part
        channel = layer.first_input(lane, output_part, input_part)
        width = geometry.reach(mapping.tile)
        self.row_size = width * layer.part_inputs

        def read(top: Linear, rows: int) -> SSAValue:
            corner = [image, top, tile * (mapping.tile * window.strides[1]), channel]
            return lane.read(source, corner, (1, rows, width, layer.part_inputs))

        taps = [tap * window.dilations[0] for tap in range(window.kernel[0])]
        if streamed:
            self.strips = [(read(row * window.strides[0] + tap, 1), 0) for tap in taps]
        else:
            whole = read(Linear(), (self.grid[0] - 1) * window.strides[0] + window.span(0))
            self.strips = [(whole, tap * self.row_size) for tap in taps]

    def _matrices(self) -> Floats:
        """For each part, the matrix from a patch to the outputs of its positions."""
        weights, window, pack = (
            self.layer.part_weights(),
            self.layer.geometry.window,
            self.layer.mapping.pack,
        )
        *parts, height, width, inputs, outputs = weights.shape
        if pack > 1:
            packed = np.zeros((*parts, height, len(self.pixels), inputs, pack, outputs), np.float32)
            for position in range(pack):
                taps = position * window.strides[1] + np.arange(width) * window.dilations[1]
                packed[..., position, :][:, :, :, np.searchsorted(self.pixels, taps)] = weights
            weights = packed
        return weights.reshape(-1, self.depth, pack * outputs)

    def _patch(self, emit: Emitter, index: Linear, patches: SSAValue, slot: Linear) -> SSAValue:
        row, column = emit.coordinates(index, self.grid)
        inputs, share = self.layer.part_inputs, self.depth // len(self.strips)
        origin = (
            row * (self.layer.geometry.window.strides[0] * self.row_size) + column * self.pack_step
        )
        starts, size = (self.pixels[:1], share) if self.contiguous else (self.pixels, inputs)

        def copy_run(emit: Emitter, run: Linear, patches: SSAValue) -> SSAValue:
            start = origin + emit.lookup(run, starts)[0] * inputs
            for tap, (strip, offset) in enumerate(self.strips):
                piece = emit.slice(strip, start + offset, size)
                patches = emit.put(patches, slot * self.depth + tap * share + run * size, piece)
            return patches

        return emit.loop(len(starts), patches, copy_run)

    def emit(self) -> SSAValue:
        mapping, chunk = self.layer.mapping, self.chunk
        own = ceil_div(ceil_div(self.depth, self.layer.chip.crossbar_rows), mapping.patch_parts)
        weights = RowTiles(self.lane, self._matrices(), own * mapping.patch_parts)
        tiles = (self.patch_part * own, own)

        def outputs(emit: Emitter, index: Linear) -> SSAValue:
            first = index * chunk
            if not self.gathers:
                strip, step = self.strips[0][0], self.pack_step
                return weights.multiply(
                    emit, self.matrix, strip, lambda i: (first + i) * step, chunk, tiles
                )
            patches = emit.loop(
                chunk,
                emit.empty(chunk * self.depth),
                lambda e, slot, patches: self._patch(e, first + slot, patches, slot),
            )
            return weights.multiply(
                emit, self.matrix, patches, lambda i: i * self.depth, chunk, tiles
            )

        chunks = self.grid[0] * self.grid[1] // chunk
        return self.lane.assemble(chunks, chunk * weights.columns, outputs)
