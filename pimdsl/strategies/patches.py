"""Convolution by patches: gather each window into a vector, and multiply that by the weights."""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.errors import PimError
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.candidates import Candidates, Context, ladder
from pimdsl.strategies.layer import Geometry, Layer
from pimdsl.strategies.patch_lanes import emit_layer, patch_pixels, takes_bias_row
from pimdsl.strategies.search import Cuts
from pimdsl.strategies.strategy import Strategy

_MOST_PACKED = 64
_USEFUL_VECTOR = 1024
"""Longer chunks take more memory, and add no faster."""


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
        # The packs that just fill some number of crossbars' rows, with or without a bias.
        window, rows = geometry.window, context.chip.crossbar_rows
        depths = (np.arange(1, 5)[:, None] * rows - [1, 0]).ravel()
        pixels = depths // (window.kernel[0] * geometry.channels)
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
        bias_row = geometry.has_bias & takes_bias_row(costs, depth, columns, gathers)
        gathers = gathers | bias_row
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
        bias = np.where(bias_row, calls * costs.copy(1), costs.vector(calls * columns, 2))
        work = work + geometry.has_bias * bias
        is_final = (tall * patch_parts * cuts.input_parts == 1) & (
            bias_row | (not geometry.has_bias)
        )
        work = work - (context.begins_with_relu & is_final) * costs.vector(calls * columns, 1)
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
        most = np.minimum(most, calls) if self.streamed else np.ones_like(calls)
        chunk = np.ones_like(calls)
        for count in range(2, int(most.max(initial=1)) + 1):
            chunk[(calls % count == 0) & (count <= most)] = count
        return chunk

    def lower(self, layer: Layer) -> SSAValue:
        mapping = layer.mapping
        if mapping.tile % (mapping.pack * mapping.chunk):
            raise PimError("the mapping's tile must be a multiple of pack x chunk")
        if not self.streamed and layer.tiles > 1:
            raise PimError("the mapping's tile must cover a whole row")
        return emit_layer(layer, self.streamed)
