"""The ways to partition a window layer over groups: the space that every strategy searches.

A row of 8 outputs with 64 channels, as `replicas = 2, tile = 2, output_parts = 2`:

                     band 0            band 1
                  tile     tile     tile     tile
    position      0 1      2 3      4 5      6 7
    channels  0-31   group 0           group 2
    channels 32-63   group 1           group 3

Each group computes a lane for each of its tiles, row after row. `input_parts` would split each of
these groups again by input channel, into groups whose partial sums must be added.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from pimdsl.ir.shapes import ceil_div
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.candidates import Context, geometric_counts, part_counts
from pimdsl.strategies.layer import Geometry
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount

MOST_PACKED = 64
"""A bound on the search. A packed matrix is mostly zeros, and grows with the pack squared."""
_MOST_BANDS_PER_CORE = 2
"""Bands that share a core take turns, so many more bands than cores gain nothing."""
_AMPLE_SHARE = 0.25
"""Memory is ample while the constants for a whole row take at most this share of it."""


@dataclass(frozen=True)
class Partitions:
    """Arrays with an element for each partition of a layer. Most are fields of `Mapping`."""

    geometry: Geometry
    replicas: Ints
    tile: Ints
    pack: Ints
    input_parts: Ints
    output_parts: Ints
    inputs: Ints
    """Input channels of a part."""
    interleave: Ints

    @classmethod
    def of(
        cls, geometry: Geometry, context: Context, packs: Amount, *, whole_packs: bool = True
    ) -> Self:
        """Every band width with every split of the channels and each of `packs`.

        With `whole_packs`, tiles are rounded up to a multiple of the pack.
        """
        bands = part_counts(geometry.width, geometric_counts(geometry.width, 1.15))
        bands = bands[bands <= _MOST_BANDS_PER_CORE * context.chip.cores]
        tiles_per_band = _tiles_per_band(geometry, context)
        splits = np.array(_channel_splits(geometry, context))
        grid = np.meshgrid(bands, tiles_per_band, np.arange(len(splits)), packs)
        bands, tiles_per_band, split, pack = (axis.ravel() for axis in grid)

        tile = ceil_div(geometry.width, bands * tiles_per_band)
        keep = (tiles_per_band == 1) | (tile > 1)
        if whole_packs:
            keep &= pack <= tile
            tile = ceil_div(tile, pack) * pack
        # Rounding the tile up may have left the last bands empty.
        tiles = ceil_div(geometry.width, tile)
        replicas: Amount = ceil_div(tiles, ceil_div(tiles, bands))
        input_parts, output_parts, inputs = splits[split].T
        columns = replicas, tile, pack, input_parts, output_parts, inputs, np.ones_like(pack)
        return cls(geometry, *columns).where(keep)

    def interleaved(self, chip: Chip) -> Self:
        """Each partition with each number of array groups that a core could keep busy at once."""
        counts = geometric_counts(min(chip.core_config.rob_size, chip.crossbars_per_core), 2)
        repeated = self.where(np.tile(np.arange(len(self.tile)), len(counts)))
        return replace(repeated, interleave=counts.repeat(len(self.tile)))

    def where(self, rows: Amount) -> Self:
        arrays = {field.name: getattr(self, field.name)[rows] for field in fields(self)[1:]}
        return replace(self, **arrays)

    @property
    def outputs(self) -> Ints:
        """Output channels of a part."""
        return ceil_div(self.geometry.outputs, self.output_parts)

    @property
    def tile_outputs(self) -> Ints:
        """The elements that a lane computes."""
        return self.tile * self.outputs

    @property
    def tiles(self) -> Ints:
        """In a row."""
        return ceil_div(self.geometry.width, self.tile)

    @property
    def tiles_per_band(self) -> Ints:
        return ceil_div(self.tiles, self.replicas)


def _tiles_per_band(geometry: Geometry, context: Context) -> list[int]:
    """Several tiles to a band need less memory at a time."""
    if context.spills:
        return geometric_counts(geometry.width, 2).tolist()
    if geometry.rows == 1 or geometry.taps == 1:
        return [1, 4, 16, 64]
    # Strips are kept for later rows whatever the tile, so only constants and results shrink.
    row_constants = geometry.width * geometry.outputs * context.constant_bytes
    return [1, 2, 4] if row_constants > _AMPLE_SHARE * context.chip.local_memory_bytes else [1]


def fewest_inputs(geometry: Geometry, context: Context) -> int:
    """The input channels of the smallest part."""
    return min(inputs for _, _, inputs in _channel_splits(geometry, context))


def _channel_splits(geometry: Geometry, context: Context) -> list[tuple[int, int, int]]:
    """Input parts, output parts, and the input channels of a part."""
    rows, splits = context.chip.crossbar_rows, []
    for output_parts in _output_parts(geometry, context.chip.crossbar_columns).tolist():
        channels = geometry.input_ranges(output_parts)[1]
        # Up to a part for each crossbar that one pixel fills, two finer splits for small
        # memories, and up to a part for each crossbar that a whole patch fills.
        per_pixel, per_patch = ceil_div(channels, rows), ceil_div(channels * geometry.taps, rows)
        finer = [2 * per_pixel, 4 * per_pixel]
        counts = np.r_[geometric_counts(per_pixel), finer, geometric_counts(per_patch, 2)]
        for input_parts in part_counts(channels, counts).tolist():
            splits.append((input_parts, output_parts, ceil_div(channels, input_parts)))
    return splits


def _output_parts(geometry: Geometry, crossbar_columns: int) -> Ints:
    """Up to a part for each crossbar that the outputs fill; three finer splits, since a matrix may
    have columns for several taps or positions; and splits that follow a convolution's groups."""
    wide, group = ceil_div(geometry.outputs, crossbar_columns), geometry.group
    by_crossbar = np.r_[geometric_counts(wide), 2 * wide, 4 * wide, 8 * wide]
    by_group = np.r_[part_counts(group, geometric_counts(group, 1.5)), group * np.arange(1, 5)]
    return part_counts(geometry.outputs, np.r_[by_crossbar, by_group])
