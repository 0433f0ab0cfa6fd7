"""Convolution that multiplies each input pixel once, by all the kernel taps that it meets.

With three taps a, b, c along a row, one call on the matrix [c b a] turns pixel x2 into what it
gives to three outputs. The vector unit then adds each product to the output that it belongs to:

              y0     y1     y2     y3
    x2 ->   c x2   b x2   a x2
    x3 ->          c x3   b x3   a x3

The taps of the kernel's height are further columns of the same matrix, whose products wait for the
output rows below. So there is one wide call where patches take several narrow ones.
`segments.py` has the geometry, and `products.py` emits the lanes.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.errors import PimError
from pimdsl.ir.syntax import Ints
from pimdsl.ir.windows import dilated_span
from pimdsl.strategies.candidates import Candidates, Context, geometric_counts
from pimdsl.strategies.crossbars import TiledMatrix, copies_for
from pimdsl.strategies.estimates import LaneCost, estimate_layer
from pimdsl.strategies.layer import Geometry, Layer
from pimdsl.strategies.partitions import MOST_PACKED, Partitions
from pimdsl.strategies.products import emit_layer
from pimdsl.strategies.segments import ColumnPhase, overlapping_phases, row_phases, sharing_phases
from pimdsl.strategies.strategy import Strategy
from pimdsl.target.costs import Amount


class _Segments(NamedTuple):
    """The segments of a tile in one column phase: numbers, or arrays of phases x partitions."""

    reach: Amount
    """The output positions that a segment gives products to."""
    reach_inside: Amount
    """How many of those are in the tile, on average."""
    most: Amount
    mean: Amount
    """The segments that a tile multiplies: the busiest one's for time, the mean for energy."""
    borrowed: Amount
    """The segments of neighbouring tiles whose products it needs."""
    borrowed_reach: Amount
    """The most positions that one of those adds to."""

    @staticmethod
    def of(phase: ColumnPhase, tile: int) -> "_Segments":
        counts, edges = phase.end - phase.first, [each.pixels for each in phase.borrowed]
        inside, widest = phase.inside(tile)[1].mean(), max(edges, default=0)
        return _Segments(phase.reach, inside, counts.max(), counts.mean(), len(edges), widest)


@dataclass(frozen=True)
class InputStationary(Strategy):
    takes_integers = True

    name: str = "input-stationary"
    automatic: bool = True
    shares_edges: bool = False
    """Whether neighbouring tiles exchange products, rather than both multiply the same pixels."""

    def refusal(self, geometry: Geometry, context: Context) -> str | None:
        if self.shares_edges and geometry.window.span(1) <= geometry.window.strides[1]:
            return "its windows do not overlap, so tiles have nothing to share"
        return None

    def candidates(self, geometry: Geometry, context: Context) -> Candidates:
        stride, packs = geometry.window.strides[1], _packs(geometry, context.chip.crossbar_rows)
        parts = Partitions.of(
            geometry, context, packs, whole_packs=self.shares_edges and stride == 1
        )
        # A segment that is longer than a tile's strip would multiply pixels for nothing.
        parts = parts.where(parts.pack < geometry.reach(parts.tile) + stride)
        parts, segments = self._with_segments(parts.interleaved(context.chip))
        rows = TiledMatrix.of(context.chip, parts.pack * parts.inputs, 1)
        most = segments.most.max(axis=0, initial=0)
        useful = (parts.interleave == 1) | rows.gains_from(parts.interleave, most)
        parts, segments = parts.where(useful), _Segments(*(each[:, useful] for each in segments))
        lane = self._lane_cost(parts, segments, context)
        return estimate_layer(parts, context, lane, strategy=self.name, interleave=parts.interleave)

    def _phases(self, geometry: Geometry, pack: int, tile: int) -> list[ColumnPhase] | None:
        return (sharing_phases if self.shares_edges else overlapping_phases)(geometry, pack, tile)

    def _with_segments(self, parts: Partitions) -> tuple[Partitions, _Segments]:
        """The partitions that can be cut into segments, and those. A phase that one lacks is 0."""
        # Phases are slow to work out, and depend only on the pack and the tile.
        base = int(parts.tile.max(initial=0)) + 1
        keys, which = np.unique(parts.pack * base + parts.tile, return_inverse=True)
        pairs = [divmod(key, base) for key in keys.tolist()]
        found = [self._phases(parts.geometry, pack, tile) for pack, tile in pairs]
        most_phases = max((len(phases or ()) for phases in found), default=0)
        table = np.zeros((len(_Segments._fields), most_phases, len(pairs)))
        for column, (phases, (_, tile)) in enumerate(zip(found, pairs, strict=True)):
            for row, phase in enumerate(phases or ()):
                table[:, row, column] = _Segments.of(phase, tile)
        possible = np.array([phases is not None for phases in found], bool)[which]
        return parts.where(possible), _Segments(*table[:, :, which[possible]])

    def _lane_cost(self, parts: Partitions, segments: _Segments, context: Context) -> LaneCost:
        """There is a matrix for each row phase (the loop) and column phase (axis 0)."""
        geometry, window = parts.geometry, parts.geometry.window
        compute_ns, crossbars, energy, held_sums = _adding_ns(parts, segments, context), 0, 0, 0
        weights = weight_rows = 0
        for taps in map(len, row_phases(geometry)):
            columns = taps * segments.reach * parts.outputs
            matrix = TiledMatrix.of(context.chip, parts.pack * parts.inputs, columns)
            copies = copies_for(parts.interleave, matrix.tall, segments.most)
            crossbars = crossbars + (matrix.crossbars * copies).sum(axis=0)
            weights = weights + (matrix.rows * columns * copies).sum(axis=0)
            weight_rows = weight_rows + (matrix.rows * (columns > 0) * copies).sum(axis=0)
            energy = energy + (segments.mean * matrix.calls_pj(context)).sum(axis=0)

            # Multiply each segment, and swap the products at the tile's edges with its neighbours.
            additions_ns = (matrix.tall - 1) * context.sums.vector(columns, 2)
            segment_ns = matrix.calls_ns(context, segments.most, parts.interleave) + additions_ns
            edge = taps * segments.borrowed_reach * parts.outputs
            exchange_ns = segments.borrowed * context.exchange(edge, pieces=taps)
            compute_ns = compute_ns + (segments.most * segment_ns + exchange_ns).sum(axis=0)

            # An input row's products stay until the kernel's last tap has passed over that row,
            # and one row longer for a neighbour. Adding up row tiles takes a vector more, or all of
            # their products if they are interleaved.
            rows = min(dilated_span(taps, window.dilations[0]), geometry.rows + taps)
            rows = rows * parts.tiles_per_band + self.shares_edges
            per_row = segments.most * columns + segments.borrowed * edge
            addends = np.where(
                parts.interleave > 1, segments.most * (matrix.tall - 1), matrix.tall > 1
            )
            held_sums = held_sums + (rows * per_row + columns * addends).sum(axis=0)
        return LaneCost(
            compute_ns,
            scratch_bytes=held_sums * context.sums.element_bytes,
            crossbars=np.asarray(crossbars, np.int64),
            crossbar_pj=energy,
            keeps_rows=True,
            weights=weights,
            weight_rows=weight_rows,
            strip_pixels=parts.tile * window.strides[1] if self.shares_edges else None,
        )

    def lower(self, layer: Layer) -> SSAValue:
        if layer.mapping.patch_parts > 1:
            raise PimError(f"{self.name} builds no patches; use input_parts, not patch_parts")
        columns = self._phases(layer.geometry, layer.mapping.pack, layer.mapping.tile)
        if columns is None:
            raise PimError("tiles of this width and pack cannot share their edges")
        return emit_layer(replace(layer, pads_in_bias=True), columns)


def _packs(geometry: Geometry, crossbar_rows: int) -> Ints:
    """Pixels to a segment: powers of two, and as many as just fill one to three crossbars' rows."""
    filling = np.arange(1, 4) * crossbar_rows // geometry.channels
    most = int(np.clip(filling[-1], 2, min(geometry.reach(geometry.width), MOST_PACKED)))
    packs = np.clip(np.append(geometric_counts(most, 2), filling), 1, most)
    # Segments of a whole number of strides all meet the same taps, and so share one matrix.
    stride = geometry.window.strides[1]
    return np.unique(np.where(packs >= stride, packs // stride * stride, 1))


def _adding_ns(parts: Partitions, segments: _Segments, context: Context) -> Amount:
    """A tile starts as the bias. Each tap of the kernel's height then adds every segment to it."""
    costs = context.sums
    own_ns = segments.most * costs.vector(np.ceil(segments.reach_inside * parts.outputs), 2)
    borrowed_ns = segments.borrowed * costs.vector(segments.borrowed_reach * parts.outputs, 2)
    tap_ns = (own_ns + borrowed_ns).sum(axis=0)
    return costs.copy(parts.tile_outputs) + parts.geometry.window.kernel[0] * tap_ns
