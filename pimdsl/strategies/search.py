"""What the estimates of all window strategies share: the ways to cut a layer, and their traffic."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from pimdsl.ir.syntax import Ints
from pimdsl.strategies.candidates import Candidates, Context, ladder, part_counts
from pimdsl.strategies.layer import Geometry
from pimdsl.strategies.sums import FAN_IN, tree_levels
from pimdsl.target.costs import Amount

_BLOCK_PENALTY = 1.3
"""Replicas that take blocks deliver their rows out of order, so the layers around them wait."""
_BURDEN_WEIGHT = 0.5
"""How much of the time that a layer costs its producers counts as its own."""
_MOST_GROUPS_PER_CORE = 2
"""Beyond what a layer needs just to fit, more groups than this cannot pay."""


@dataclass(frozen=True)
class Cuts:
    """Ways to cut a layer over groups, as arrays of one length."""

    geometry: Geometry
    replicas: Ints
    tile: Ints
    pack: Ints
    input_parts: Ints
    output_parts: Ints
    inputs: Ints
    """Input channels of a part."""

    @classmethod
    def of(
        cls, geometry: Geometry, context: Context, packs: Amount, *, whole_packs: bool = True
    ) -> Self:
        """Every band width with every split of the channels and each of `packs`."""
        bands = part_counts(geometry.width, ladder(geometry.width, 1.15))
        bands = bands[bands <= _MOST_GROUPS_PER_CORE * context.chip.cores]
        # A group can walk its band in several tiles, which need less memory at a time.
        tiles = [1] if geometry.rows > 1 and geometry.taps > 1 else [1, 4, 16, 64]
        splits = np.array(_channel_splits(geometry, context))
        band, per_band, split, pack = (
            axis.ravel() for axis in np.meshgrid(bands, tiles, np.arange(len(splits)), packs)
        )
        tile = -(-geometry.width // (band * per_band))
        keep = (per_band == 1) | (tile > 1)
        if whole_packs:
            keep &= pack <= tile
            tile = -(-tile // pack) * pack
        count = -(-geometry.width // tile)
        replicas = -(-count // -(-count // band))
        return cls(geometry, replicas, tile, pack, *splits[split].T).where(keep)

    def where(self, rows: Amount) -> Self:
        arrays = {field.name: getattr(self, field.name)[rows] for field in fields(self)[1:]}
        return replace(self, **arrays)

    @property
    def outputs(self) -> Ints:
        """Output channels of a part."""
        return -(-self.geometry.outputs // self.output_parts)

    @property
    def tiles(self) -> Ints:
        return -(-self.geometry.width // self.tile)

    def candidates(
        self,
        context: Context,
        *,
        work: Amount,
        crossbars: Amount,
        calls: Amount,
        memory: Amount,
        keeps_rows: bool = False,
        pixels: Amount = None,
        **mapping: Amount,
    ) -> Candidates:
        """Adds transfers, sums and row replicas to what a strategy says of one tile of one part.

        That is its `work` in ns, its `calls` of single crossbars, and its group's own `memory`.
        `keeps_rows` says that a group keeps something for each input row, so that replicas must
        take long blocks of rows rather than single ones. `pixels` is the width of a strip, where
        that is not all that the tile's windows cover.
        """
        geometry, costs, window = self.geometry, context.costs, self.geometry.window
        copies, block = self._row_replicas(context, keeps_rows)
        own_tiles = -(-self.tiles // self.replicas)
        own_lanes = -(-geometry.rows // copies) * own_tiles
        summed = self.input_parts * mapping.get("patch_parts", 1)
        lanes = geometry.rows * self.tiles * summed * self.output_parts

        # Each row needs `fresh` strips that the row above did not, and all where a block begins.
        fresh = min(window.strides[0], window.kernel[0])
        strips = fresh + (window.kernel[0] - fresh) / block * (copies > 1)
        repeats = strips / fresh if keeps_rows else 1
        pixels = geometry.reach(self.tile) if pixels is None else pixels
        strip, made = pixels * self.inputs, self.tile * self.outputs
        fetch, burden = self._fetching(context, pixels, strips, fresh)

        deliver = context.send(
            made, np.where(self.output_parts > 1, self.tile, 1 + (self.tile > 1))
        )
        merge = context.send(made) + costs.vector(made, 2)
        tree = tree_levels(summed) * (np.minimum(summed, FAN_IN) - 1) * merge
        finish = tree + context.fused_ns * made + deliver
        lane = work * repeats + strips * fetch + burden + deliver * (summed > 1)
        busy = own_lanes * (lane + finish / np.minimum(summed, own_lanes))
        busy = busy * np.where(keeps_rows & (copies > 1), _BLOCK_PENALTY, 1)
        if context.from_host:
            busy = np.maximum(busy, lanes * strips * costs.global_read(strip))

        # Vertical neighbours share strips, so all tiles of a band keep theirs.
        held = own_tiles if window.kernel[0] > fresh else 1
        memory = memory + strip * ((fresh if keeps_rows else window.span(0)) + 1) * held
        memory = memory + made * (3 + np.minimum(summed - 1, FAN_IN) + context.fused_vectors)
        flits = strips * costs.flits(strip) + (summed > 1) * costs.flits(made)
        return Candidates.of(
            replicas=self.replicas,
            tile=self.tile,
            pack=self.pack,
            input_parts=self.input_parts,
            output_parts=self.output_parts,
            row_replicas=copies,
            row_block=block,
            **mapping,
            busy=busy,
            step=own_tiles * (work + fresh * fetch + burden * self.output_parts + finish),
            crossbars=crossbars,
            memory=memory,
            energy=lanes * (calls * repeats * costs.crossbar_energy + flits * costs.flit_energy),
        )

    def _row_replicas(self, context: Context, keeps_rows: bool) -> tuple[Ints, Ints]:
        """A column of the numbers of row replicas to consider, and one of their blocks."""
        rows = self.geometry.rows
        most = 1 if keeps_rows and context.options.objective == "latency" else min(rows, 32)
        copies = part_counts(rows, ladder(most, 1.5))[:, None]
        return copies, np.where(keeps_rows & (copies > 1), -(-rows // copies), 1)

    def _fetching(
        self, context: Context, pixels: Ints, strips: Amount, fresh: int
    ) -> tuple[Amount, Amount]:
        """The time to receive a strip, and what a lane costs its producers beyond the least."""
        geometry, strip = self.geometry, pixels * self.inputs
        own = self.tile * geometry.window.strides[1]
        borders = (self.tiles > 1) * (1 + (pixels > own)) * (not context.from_host)
        pieces = np.where(self.inputs < geometry.channels, pixels, 1 + borders)
        least = (
            fresh * context.send(own * geometry.channels) / (self.input_parts * self.output_parts)
        )
        burden = np.maximum(strips * context.send(strip, pieces) - least, 0) * (
            not context.from_host
        )
        return context.receive(strip, pieces), burden * _BURDEN_WEIGHT


def _channel_splits(geometry: Geometry, context: Context) -> list[tuple[int, int, int]]:
    """Input parts, output parts, and the input channels of a part."""
    chip, splits = context.chip, []
    wide = -(-geometry.outputs // chip.crossbar_columns)
    counts = np.concatenate([ladder(wide), wide * 2 ** np.arange(1, 4), geometry.group * ladder(4)])
    if geometry.group > 1:
        counts = np.append(counts, part_counts(geometry.group, ladder(geometry.group, 1.5)))
    for output_parts in part_counts(geometry.outputs, counts).tolist():
        width = geometry.input_ranges(output_parts)[1]
        tall = -(-width // chip.crossbar_rows)
        deep = -(-width * geometry.taps // chip.crossbar_rows)
        counts = np.concatenate([ladder(tall), [2 * tall, 4 * tall], ladder(deep, 2)])
        for input_parts in part_counts(width, counts).tolist():
            splits.append((input_parts, output_parts, -(-width // input_parts)))
    return splits
