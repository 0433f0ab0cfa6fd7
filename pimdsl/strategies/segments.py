"""The geometry of input-stationary convolution: which outputs each piece of the input reaches.

With three taps a, b, c and a stride of 2, even pixels meet only a and c, and odd ones only b:

    pixel   0 1 2 3 4
    y0      a b c
    y1          a b c

These are two phases, and each gets a matrix of just its taps, so that a stride wastes no product.
Rows fall into phases in the same way. A segment is `pack` neighbouring pixels of an input row,
which one call multiplies. Pixels count from the first window of a tile.
"""

from dataclasses import dataclass
from math import lcm
from typing import NamedTuple

import numpy as np

from pimdsl.ir.shapes import ceil_div
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.layer import Geometry

_MOST_BORROWED = 4
"""Each borrowed segment is a transfer for every row, and ops of its own in the IR."""


class Borrowed(NamedTuple):
    """A segment of another tile that reaches `pixels` outputs of this one, from `start` on."""

    tile_step: int
    segment: int
    start: int
    pixels: int
    skipped: int
    """How many outputs it reaches before those."""


@dataclass(frozen=True)
class ColumnPhase:
    """The segments of a tile that share a matrix."""

    pixels: Ints
    """Each segment's first pixel."""
    outputs: Ints
    """The first output that each one reaches, which may lie outside the tile."""
    reach: int
    """How many outputs that is."""
    first: Ints
    end: Ints
    """For each tile of a row, the range of segments that it multiplies."""
    borrowed: tuple[Borrowed, ...] = ()

    def inside(self, tile: int) -> tuple[Ints, Ints]:
        """For each segment, the first output of the tile that it reaches, and how many."""
        return _inside(self.outputs, self.reach, tile)


def _inside(outputs: Ints, reach: int, tile: int) -> tuple[Ints, Ints]:
    start = np.maximum(outputs, 0)
    return start, np.minimum(outputs + reach, tile) - start


def row_phases(geometry: Geometry) -> list[Ints]:
    """The taps of the kernel's height, grouped by the input rows that they meet."""
    window = geometry.window
    phase = np.arange(window.kernel[0]) * window.dilations[0] % window.strides[0]
    return [np.flatnonzero(phase == each) for each in np.unique(phase)]


def _reaching(geometry: Geometry, pack: int, tile: int, shift: int) -> list[tuple[Ints, Ints, int]]:
    """For each phase: the pixels, first outputs and reach of the segments in a tile's windows."""
    window, found = geometry.window, []
    stride, period = window.strides[1], lcm(pack, window.strides[1])
    taps = range(0, window.span(1), window.dilations[1])
    for start in range(shift, shift + period, pack):
        origins = {pixel - tap for pixel in range(start, start + pack) for tap in taps}
        if reached := [origin // stride for origin in origins if origin % stride == 0]:
            pixels = np.arange(start, geometry.reach(tile), period)
            outputs = min(reached) + (pixels - start) // stride
            found.append((pixels, outputs, max(reached) - min(reached) + 1))
    return found


def _image_shift(geometry: Geometry, pack: int) -> int:
    """Where segments start if one starts with the image."""
    return -(-geometry.window.pads[1] % pack)


def _overlapping_from(geometry: Geometry, pack: int, tile: int, shift: int) -> list[ColumnPhase]:
    corners, phases = np.arange(0, geometry.width, tile)[:, None], []
    lefts = corners * geometry.window.strides[1] - geometry.window.pads[1]
    needed = geometry.reach(np.minimum(tile, geometry.width - corners))
    for pixels, outputs, reach in _reaching(geometry, pack, tile, shift):
        # Tiles x segments: whether it has a pixel of the image, and reaches an output of the tile.
        real = (lefts + pixels + pack > 0) & (lefts + pixels < geometry.image[2])
        real &= (pixels < needed) & (_inside(outputs, reach, tile)[1] > 0)
        if len(used := np.flatnonzero(real.any(axis=0))):
            kept = slice(used[0], used[-1] + 1)
            first = real[:, kept].argmax(axis=1)
            end = first + real.sum(axis=1)
            phases.append(ColumnPhase(pixels[kept], outputs[kept], reach, first, end))
    return phases


def overlapping_phases(geometry: Geometry, pack: int, tile: int) -> list[ColumnPhase]:
    """Each tile multiplies all the pixels of its windows, but for segments that are all padding."""

    def calls(phases: list[ColumnPhase]) -> tuple[int, int]:
        counts = sum((phase.end - phase.first for phase in phases), np.zeros(1, np.int64))
        return counts.max(), counts.sum()

    # Segments start with the first window or with the image, whichever takes fewer calls.
    shifts = dict.fromkeys([0, _image_shift(geometry, pack)])
    return min((_overlapping_from(geometry, pack, tile, shift) for shift in shifts), key=calls)


def sharing_phases(geometry: Geometry, pack: int, tile: int) -> list[ColumnPhase] | None:
    """Each tile multiplies only its own pixels, and borrows the products at its neighbours' edges.

    That needs tiles that cover the image in whole segments, and few of those at each edge.
    """
    stride, left = geometry.window.strides[1], geometry.window.pads[1]
    owned, tiles = tile * stride, ceil_div(geometry.width, tile)
    if owned % pack or tiles < 2 or tiles * owned < geometry.image[2]:
        return None
    phases, period = [], lcm(pack, stride)
    for pixels, outputs, reach in _reaching(geometry, pack, tile, _image_shift(geometry, pack)):
        # `step` is how many tiles to the right each segment's owner is.
        step, (start, count) = (pixels - left) // owned, _inside(outputs, reach, tile)
        own = step == 0
        if own.sum() * period != owned or (count[own] <= 0).any():
            return None
        segment = (pixels - left) % owned // period
        rows = np.transpose([step, segment, start, count, start - outputs])[~own & (count > 0)]
        ranges = np.zeros(tiles, np.int64), np.full(tiles, own.sum())
        borrowed = tuple(Borrowed(*row) for row in rows.tolist())
        phases.append(ColumnPhase(pixels[own], outputs[own], reach, *ranges, borrowed))
    return phases if 0 < sum(len(phase.borrowed) for phase in phases) <= _MOST_BORROWED else None
