"""From what one lane computes to what a whole layer costs, for any window strategy.

A strategy says what its arithmetic on one tile takes, as a `LaneCost`. Around that, every lane
moves data in the same way:

    receive strips -> compute -> add up the parts in a tree -> followers -> send the tile
    `_Inputs`         strategy   `_Sums`                       `_Results`

Arrays have a column for each partition and, where it matters, a row for each number of row
replicas. Constants that are called tuned were chosen by trial on the benchmark networks.
"""

from dataclasses import dataclass

import numpy as np

from pimdsl.ir.shapes import ceil_div
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.borders import tap_classes
from pimdsl.strategies.candidates import Candidates, Context, geometric_counts, part_counts, send_ns
from pimdsl.strategies.partitions import Partitions
from pimdsl.strategies.sums import FAN_IN, tree_levels
from pimdsl.target.costs import Amount

_BLOCK_PENALTY = 1.3
"""Replicas that take blocks deliver rows out of order, so the layers around them wait. Tuned."""
_PRODUCER_WEIGHT = 0.5
"""How much of the extra sending that a layer causes its producers counts as its own. Tuned."""
_MOST_ROW_REPLICAS = 32
"""A bound on the search."""
_LOADED_BLOCKS = (1, 2, 4)
"""Rows. A 7x7 kernel with a stride of 2 then loads each input row 3.5, 2.3 and 1.6 times."""


@dataclass(frozen=True)
class LaneCost:
    """A strategy's own work on one tile of one part."""

    compute_ns: Amount
    scratch_bytes: Amount
    """What its group holds besides strips, partial sums of the tree, and results."""
    crossbars: Amount = 0
    """Those that its group holds."""
    crossbar_pj: Amount = 0
    """The energy of its products, in the crossbars and their converters."""
    keeps_rows: bool = False
    """Whether a group keeps the products of input rows for later output rows, not their strips."""
    strip_pixels: Amount = None
    """The width of a strip, where that is not all that the tile's windows cover."""
    weights: Amount = np.inf
    weight_rows: Amount = np.inf
    """The cells and the rows of its group's matrices, if they do not fill its crossbars."""


def estimate_layer(
    parts: Partitions, context: Context, lane: LaneCost, **mapping: Amount
) -> Candidates:
    """Each partition with each number of row replicas. `mapping` has the strategy's own fields."""
    geometry, costs = parts.geometry, context.costs
    row_replicas, row_block = _row_replicas(geometry.rows, context, lane.keeps_rows)
    summed_parts = parts.input_parts * mapping.get("patch_parts", 1)
    inputs = _Inputs(parts, context, lane, row_replicas, row_block)
    sums, results = _Sums(parts, context, summed_parts), _Results(parts, context)
    group_rows = ceil_div(geometry.rows, row_replicas * row_block) * row_block
    group_lanes = group_rows * parts.tiles_per_band
    all_lanes = geometry.rows * parts.tiles * summed_parts * parts.output_parts

    # Every part computes and hands on its sums. The parts of a tile take turns at finishing it.
    compute_ns, receive_ns = lane.compute_ns * inputs.repeats, inputs.strips * inputs.strip_ns
    part_ns = compute_ns + receive_ns + inputs.producer_ns + sums.send_ns
    finish_ns = sums.tree_ns + results.followers_ns + results.send_ns
    finished_lanes = group_lanes / np.minimum(summed_parts, group_lanes)
    busy_ns = group_lanes * part_ns + finished_lanes * finish_ns
    busy_ns = busy_ns * np.where(lane.keeps_rows & (row_replicas > 1), _BLOCK_PENALTY, 1)
    held_bytes = context.held_bytes(parts.tile_outputs) + _bias_bytes(parts, context, lane)
    setup_ns = context.setup_ns(held_bytes)
    busy_ns = busy_ns + setup_ns
    # Global memory serves one core at a time, however many replicas there are.
    strip_loads = all_lanes * inputs.strips * context.from_host
    loads_ns = strip_loads * context.inputs.global_read(inputs.strip_size)

    # A row also waits while its producers serve all output parts, one after the other.
    tile_ns = lane.compute_ns + inputs.new_strips * inputs.strip_ns
    tile_ns = tile_ns + inputs.producer_ns * parts.output_parts + finish_ns

    # The next layer takes rows in order, so it waits for a whole block.
    rows_in_step = 1 if lane.keeps_rows else row_block

    # Results travel as the next layer's inputs, so their energy is counted there.
    crossbar_pj = lane.crossbar_pj * inputs.repeats
    network_pj = (inputs.flits + sums.flits) * costs.flit_energy
    return Candidates.of(
        replicas=parts.replicas,
        tile=parts.tile,
        pack=parts.pack,
        input_parts=parts.input_parts,
        output_parts=parts.output_parts,
        row_replicas=row_replicas,
        row_block=row_block,
        **mapping,
        busy=busy_ns,
        loads=loads_ns,
        receiving=group_lanes * (receive_ns + inputs.producer_ns),
        sending=finished_lanes * results.send_ns,
        strips=group_lanes * inputs.strips,
        strip_pixels=inputs.pixels,
        strip_channels=parts.inputs,
        # Only the first layer has no time to get its constants before its inputs arrive.
        step=rows_in_step * parts.tiles_per_band * tile_ns + setup_ns * context.from_host,
        crossbars=lane.crossbars,
        weights=lane.weights,
        weight_rows=lane.weight_rows,
        memory_bytes=lane.scratch_bytes + inputs.bytes + sums.bytes + results.bytes + held_bytes,
        energy=all_lanes * (crossbar_pj + network_pj),
    )


def _bias_bytes(parts: Partitions, context: Context, lane: LaneCost) -> Amount:
    """An integer bias is as wide as the sums, and a strategy that skips pads needs several."""
    geometry = parts.geometry
    if lane.keeps_rows and context.pads_count:
        tiles = len(tap_classes(geometry, 0, 1)[0])
    else:
        tiles = geometry.has_bias and context.sums.bits > context.inputs.bits
    return tiles * parts.tile_outputs * context.sums.element_bytes


def _row_replicas(rows: int, context: Context, keeps_rows: bool) -> tuple[Ints, Ints]:
    """A column of the numbers of row replicas to consider, and one of the rows in their blocks.

    Replicas take single rows in turn, unless they keep products for the rows below: then each
    takes one long block. The last block starts only when most of the input exists, which can
    shorten a period, but hardly a latency. A layer that loads its input may also take short blocks,
    whose rows share strips and so spare global memory.
    """
    in_vain = keeps_rows and context.options.objective != "throughput"
    most = 1 if in_vain else min(rows, _MOST_ROW_REPLICAS)
    counts = part_counts(rows, geometric_counts(most, 1.5))
    blocks = np.where(keeps_rows & (counts > 1), ceil_div(rows, counts), 1)
    if context.from_host and not keeps_rows:
        counts, blocks = (each.ravel() for each in np.meshgrid(counts, _LOADED_BLOCKS))
        useful = (blocks == 1) | ((counts > 1) & ((counts - 1) * blocks < rows))
        counts, blocks = counts[useful], blocks[useful]
    return counts[:, None], blocks[:, None]


class _Inputs:
    """What a lane's strips cost. A strip is the part of one input row that its tile reads."""

    def __init__(
        self, parts: Partitions, context: Context, lane: LaneCost, row_replicas: Ints, block: Ints
    ):
        geometry, window, costs = parts.geometry, parts.geometry.window, context.inputs
        pixels = geometry.reach(parts.tile) if lane.strip_pixels is None else lane.strip_pixels
        own_pixels = parts.tile * window.strides[1]
        self.pixels, self.strip_size = pixels, pixels * parts.inputs

        # A 3x3 kernel with a stride of 1 needs one new strip for a row, but three to begin a block.
        self.new_strips = min(window.strides[0], window.kernel[0])
        shared_strips = window.kernel[0] - self.new_strips
        self.strips = self.new_strips + shared_strips / block * (row_replicas > 1)
        """That a lane receives, on average."""
        self.repeats = self.strips / self.new_strips if lane.keeps_rows else 1
        """How often an input row is multiplied, since blocks overlap."""
        self.flits = self.strips * costs.flits(self.strip_size)

        # Some of the channels lie apart, so each pixel is a transfer. Whole pixels come from each
        # producer that the strip overlaps: say two if the row is tiled, and three with a halo.
        borders = (parts.tiles > 1) * (1 + (pixels > own_pixels)) * (not context.from_host)
        pieces = np.where(parts.inputs < geometry.channels, pixels, 1 + borders)
        self.strip_ns = context.receive(self.strip_size, pieces)

        # A producer's estimate covers sending each pixel once. Halos and copies are caused here.
        once_ns = self.new_strips * send_ns(costs, own_pixels * geometry.channels)
        once_ns = once_ns / (parts.input_parts * parts.output_parts)
        extra_ns = np.maximum(self.strips * send_ns(costs, self.strip_size, pieces) - once_ns, 0)
        self.producer_ns = extra_ns * (not context.from_host) * _PRODUCER_WEIGHT

        # The strips in use and one that arrives; for every tile, if the next row needs them too.
        held = (self.new_strips if lane.keeps_rows else window.span(0)) + 1
        tile_bytes = held * self.strip_size * costs.element_bytes
        self.bytes = tile_bytes * (parts.tiles_per_band if shared_strips else 1)
        if context.spills:
            # Those of the other tiles then wait in global memory, and a lane loads its own again.
            waits = self.bytes > np.maximum(tile_bytes, context.chip.local_memory_bytes // 2)
            loads_ns = window.kernel[0] / self.strips * costs.load(self.strip_size)
            self.strip_ns = self.strip_ns + waits * (costs.store(self.strip_size) + loads_ns)
            self.bytes = np.where(waits, tile_bytes, self.bytes)


class _Sums:
    """What it costs to add up the `count` parts of a tile, each from a different group."""

    def __init__(self, parts: Partitions, context: Context, count: Ints):
        costs, size = context.sums, parts.tile_outputs
        self.send_ns = send_ns(costs, size, _output_pieces(parts)) * (count > 1)
        self.flits = (count > 1) * costs.flits(size)
        additions = tree_levels(count) * (np.minimum(count, FAN_IN) - 1)
        self.tree_ns = additions * (send_ns(costs, size) + costs.vector(size, 2))
        """From a leaf to the root."""
        # The group's own sums, and those that it receives.
        self.bytes = (1 + np.minimum(count - 1, FAN_IN)) * size * costs.element_bytes


class _Results:
    """What it costs to run the followers on a finished tile, and to deliver it."""

    def __init__(self, parts: Partitions, context: Context):
        size = parts.tile_outputs
        self.followers_ns = context.followers_ns(size)
        self.send_ns = context.send(size, _output_pieces(parts))
        # One tile leaves while the next is written.
        self.bytes = (2 + context.fused_vectors) * size * context.results.element_bytes


def _output_pieces(parts: Partitions) -> Ints:
    """The transfers of a tile: one a pixel if it has only some channels, and else a guess that it
    straddles two tiles of the next layer."""
    return np.where(parts.output_parts > 1, parts.tile, 1 + (parts.tile > 1))
