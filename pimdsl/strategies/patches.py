"""Convolution by patches: gather each window into a vector, and multiply that by the weights.

With a 2x2 kernel, on input rows a and b:

    a0 a1 a2      pack = 1:  [a0 a1 b0 b1] -> y0,  [a1 a2 b1 b2] -> y1
    b0 b1 b2      pack = 2:  [a0 a1 a2 b0 b1 b2] -> y0 y1

A pack of neighbouring positions shares one patch and one call, on a larger matrix that holds the
weights once for each position. `patch_lanes.py` emits the lanes.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.errors import PimError
from pimdsl.ir.shapes import ceil_div
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.candidates import Candidates, Context, geometric_counts
from pimdsl.strategies.crossbars import TiledMatrix, copies_for
from pimdsl.strategies.estimates import LaneCost, estimate_layer
from pimdsl.strategies.layer import Geometry, Layer
from pimdsl.strategies.partitions import MOST_PACKED, Partitions
from pimdsl.strategies.patch_lanes import emit_layer, patch_pixels, takes_bias_row
from pimdsl.strategies.strategy import Strategy
from pimdsl.target.costs import Amount

_USEFUL_VECTOR = 1024
"""Elements of sums in a chunk. Longer ones take more memory, and add hardly faster."""
_CHUNKS_IN_MEMORY = 16
"""So many chunks of patches must fit local memory, which other layers share. Tuned."""


def _side_by_side(geometry: Geometry, context: Context) -> int:
    """How many copies of the weights fit on the diagonal of one crossbar."""
    chip = context.chip
    columns = geometry.outputs // geometry.group
    return min(chip.crossbar_rows // geometry.depth, chip.crossbar_columns // columns)


@dataclass(frozen=True)
class Patches(Strategy):
    """The strategies that differ only in which mappings they allow."""

    takes_integers = True

    name: str
    automatic: bool = False
    streamed: bool = True
    """Whether patches exist a chunk at a time, rather than for a whole image at once."""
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
            limit = options.conv_im2col_max_elements
            return f"a patch has at least {geometry.taps} elements, and the limit is {limit}"
        return None

    def _packs(self, geometry: Geometry, context: Context) -> Ints:
        most = min(geometry.width, context.options.conv_stream_chunk_positions)
        if self.packed:
            most = most if self.streamed else geometry.width
            return np.array([min(_side_by_side(geometry, context), most)])
        if not self.free_pack:
            return np.array([1])
        # Besides a coarse series: the packs that just fill the rows of one to four crossbars, with
        # or without a row for the bias.
        window, rows = geometry.window, context.chip.crossbar_rows
        depths = (np.arange(1, 5)[:, None] * rows - [1, 0]).ravel()
        pixels = depths // (window.kernel[0] * geometry.channels)
        filling = (pixels - window.kernel[1]) // min(window.strides[1], window.kernel[1]) + 1
        most = min(most, MOST_PACKED, max(filling[-1], 2))
        return np.unique(np.clip(np.append(geometric_counts(most, 1.5), filling), 1, most))

    def _partitions(self, geometry: Geometry, context: Context) -> Partitions:
        parts = Partitions.of(geometry, context, self._packs(geometry, context))
        keep = (parts.output_parts > 1) | (not self.splits_outputs)
        if not self.streamed:
            keep &= parts.tiles == 1
        if self.packed:
            keep &= (parts.output_parts == geometry.group) & (parts.input_parts == 1)
        return parts.where(keep)

    def candidates(self, geometry: Geometry, context: Context) -> Candidates:
        parts = self._partitions(geometry, context).interleaved(context.chip)
        lanes = _Lanes(self, parts, context)
        useful = (parts.interleave == 1) | lanes.matrix.gains_from(parts.interleave, lanes.vectors)
        if not useful.all():
            parts = parts.where(useful)
            lanes = _Lanes(self, parts, context)
        copies = copies_for(parts.interleave, lanes.matrix.tall, lanes.vectors)
        crossbars = lanes.matrix.crossbars * copies
        energy = lanes.packs * lanes.matrix.calls_pj(context)
        rows = lanes.matrix.rows * copies
        size = {"weights": rows * lanes.columns, "weight_rows": rows}
        cost = LaneCost(lanes.compute_ns(), lanes.scratch_bytes(), crossbars, energy, **size)
        mapping = {"strategy": self.name, "chunk": lanes.chunk, "patch_parts": lanes.patch_parts}
        found = estimate_layer(parts, context, cost, interleave=parts.interleave, **mapping)
        if not self.streamed:
            return found.where(found["row_replicas"] == 1)
        within_limit = ~lanes.gathers | (lanes.depth <= context.options.conv_im2col_max_elements)
        # The partitions repeat for each number of row replicas.
        return found.where(np.resize(within_limit, len(found)))

    def lower(self, layer: Layer) -> SSAValue:
        mapping = layer.mapping
        if mapping.tile % (mapping.pack * mapping.chunk):
            raise PimError("the mapping's tile must be a multiple of pack x chunk")
        if not self.streamed and layer.tiles > 1:
            raise PimError("the mapping's tile must cover a whole row")
        return emit_layer(layer, self.streamed)


class _Lanes:
    """The patches and the matrix of a lane, with an array element for each partition."""

    def __init__(self, strategy: Patches, parts: Partitions, context: Context):
        geometry, chip, height = parts.geometry, context.chip, parts.geometry.window.kernel[0]
        self._parts, self._context, self._streamed = parts, context, strategy.streamed
        sizes, which = np.unique(parts.pack, return_inverse=True)
        pixels = np.array([len(patch_pixels(geometry, pack)) for pack in sizes.tolist()])[which]
        self.packs = parts.tile // parts.pack
        """In a tile. Each has a patch of `depth` inputs, and gives `columns` sums."""
        self.depth, self.columns = height * pixels * parts.inputs, parts.pack * parts.outputs

        # A patch takes one copy for each kernel row, or for each pixel if the pixels have gaps.
        # One that is a single run of its strip is multiplied where it lies.
        self._copies = height * np.where(pixels == geometry.reach(parts.pack), 1, pixels)
        gathers = (self._copies > 1) | (not strategy.streamed)
        row_pays = takes_bias_row(context, self.depth, self.columns, gathers)
        self._bias_row = geometry.has_bias & row_pays
        self.gathers = gathers | self._bias_row

        # Patches are cut only where a core could not hold the matrix otherwise, or on request.
        whole = TiledMatrix.of(chip, self.depth, self.columns)
        tall, wide = whole.tall, whole.wide
        needed = ceil_div(tall, np.maximum(chip.crossbars_per_core // wide, 1))
        requested = 2 * (strategy.splits_inputs & (parts.input_parts == 1))
        self.patch_parts = np.maximum(needed, requested)
        self.matrix = whole._replace(tall=ceil_div(tall, self.patch_parts))
        self.chunk = self._largest_chunk() if strategy.streamed else np.ones_like(self.packs)
        self.vectors = self.chunk if strategy.streamed else geometry.result[1] * self.packs
        """The patches that are multiplied in a row."""

    def _largest_chunk(self) -> Ints:
        """The most packs that divide a tile evenly and keep within all limits."""
        context, options = self._context, self._context.options
        room = context.chip.local_memory_bytes // context.inputs.element_bytes // _CHUNKS_IN_MEMORY
        limits = [
            self.packs,
            options.conv_stream_chunk_positions // self._parts.pack,
            min(options.conv_im2col_max_elements, room) // self.depth,
            np.maximum(ceil_div(_USEFUL_VECTOR, self.columns), self._parts.interleave),
        ]
        most, chunk = np.min(limits, axis=0), np.ones_like(self.packs)
        for count in range(2, int(most.max(initial=1)) + 1):
            chunk[(self.packs % count == 0) & (count <= most)] = count
        return chunk

    def compute_ns(self) -> Amount:
        context, matrix, has_bias = self._context, self.matrix, self._parts.geometry.has_bias
        inputs, sums, size = context.inputs, context.sums, self._parts.tile_outputs
        gather_ns = self.gathers * self._copies * inputs.copy(self.depth // self._copies)
        calls_ns = matrix.calls_ns(context, self.vectors, self._parts.interleave)
        multiply_ns = self.packs * (gather_ns + calls_ns)
        # The sums of the row tiles are added for a whole chunk at once.
        additions = self.packs // self.chunk * (matrix.tall - 1)
        add_ns = additions * sums.vector(self.chunk * self.columns, 2)
        bias_ns = np.where(self._bias_row, self.packs * inputs.copy(1), sums.vector(size, 2))
        # Where one call gives the final sums it applies the ReLU too, which followers then save.
        is_one_call = matrix.tall * self.patch_parts * self._parts.input_parts == 1
        fuses_relu = context.begins_with_relu & is_one_call & (self._bias_row | (not has_bias))
        saved_ns = fuses_relu * context.results.vector(size, 1)
        return multiply_ns + add_ns + has_bias * bias_ns - saved_ns

    def scratch_bytes(self) -> Amount:
        parts, geometry = self._parts, self._parts.geometry
        if self._streamed:
            inputs, sums = self.chunk * self.gathers * self.depth, self.chunk * self.columns
        else:
            # The image and all its patches. Four images of sums are a rough allowance for the
            # products, their total and the results.
            patches = geometry.result[1] * self.packs
            image = geometry.image[1] * geometry.reach(parts.tile) * parts.inputs
            inputs, sums = image + patches * self.depth, 4 * patches * self.columns
        # Interleaved, the products of all row tiles wait to be added.
        sums = sums + (parts.interleave > 1) * (self.matrix.tall - 1) * self.vectors * self.columns
        return inputs * self._context.inputs.element_bytes + sums * self._context.sums.element_bytes
