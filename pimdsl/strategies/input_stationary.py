"""Convolution that multiplies each input pixel once, by all the kernel taps that it meets.

One batch turns each input row into products, a call for each segment. A second batch adds those
into the output rows. Each phase has its own matrix, so that a stride wastes no product.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.errors import PimError
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.candidates import Candidates, Context, ladder
from pimdsl.strategies.layer import Geometry, Layer
from pimdsl.strategies.products import emit_layer
from pimdsl.strategies.search import Cuts
from pimdsl.strategies.segments import (
    ColumnPhase,
    overlapping_phases,
    row_phases,
    sharing_phases,
)
from pimdsl.strategies.strategy import Strategy

_MOST_PACKED = 64


@dataclass(frozen=True)
class InputStationary(Strategy):
    name: str = "input-stationary"
    automatic: bool = True
    shares_edges: bool = False
    """Whether neighbouring tiles exchange products, rather than both multiply the same pixels."""

    def refusal(self, geometry: Geometry, context: Context) -> str | None:
        if self.shares_edges and geometry.window.span(1) <= geometry.window.strides[1]:
            return "its windows do not overlap, so tiles have nothing to share"
        return None

    def _phases(self, geometry: Geometry, pack: int, tile: int) -> list[ColumnPhase] | None:
        return (sharing_phases if self.shares_edges else overlapping_phases)(geometry, pack, tile)

    @staticmethod
    def _packs(geometry: Geometry, context: Context) -> Ints:
        stride, rows = geometry.window.strides[1], context.chip.crossbar_rows
        filling = np.arange(1, 4) * rows // geometry.channels
        most = int(np.clip(filling[-1], 2, min(geometry.reach(geometry.width), _MOST_PACKED)))
        packs = np.clip(np.append(ladder(most, 2), filling), 1, most)
        return np.unique(np.where(packs >= stride, packs // stride * stride, 1))

    def _figures(self, geometry: Geometry, cuts: Cuts) -> tuple[Cuts, np.ndarray]:
        """The cuts that are possible, and `_phase_figures` x phases x those cuts."""
        shapes, which = np.unique(cuts.pack * (1 << 32) + cuts.tile, return_inverse=True)
        pairs = [divmod(shape, 1 << 32) for shape in shapes.tolist()]
        found = [self._phases(geometry, *pair) for pair in pairs]
        figures = np.zeros((6, max((len(each or ()) for each in found), default=0), len(pairs)))
        for column, (phases, (_, tile)) in enumerate(zip(found, pairs, strict=True)):
            for row, phase in enumerate(phases or ()):
                figures[:, row, column] = _phase_figures(phase, tile)
        possible = np.array([phases is not None for phases in found], bool)[which]
        return cuts.where(possible), figures[:, :, which[possible]]

    def candidates(self, geometry: Geometry, context: Context) -> Candidates:
        costs, chip, window = context.costs, context.chip, geometry.window
        packs = self._packs(geometry, context)
        cuts = Cuts.of(
            geometry, context, packs, whole_packs=self.shares_edges and window.strides[1] == 1
        )
        cuts = cuts.where(cuts.pack < geometry.reach(cuts.tile) + window.strides[1])
        cuts, (reach, most, mean, added, edges, edge_pixels) = self._figures(geometry, cuts)
        outputs, tall = cuts.outputs, -(-cuts.pack * cuts.inputs // chip.crossbar_rows)
        edge = edge_pixels * outputs
        adds = most * costs.vector(np.ceil(added * outputs), 2) + edges * costs.vector(edge, 2)
        work = costs.copy(cuts.tile * outputs) + window.kernel[0] * adds.sum(axis=0)
        crossbars = calls = memory = 0
        for taps in map(len, row_phases(geometry)):
            columns = taps * reach * outputs
            wide = -(-columns // chip.crossbar_columns)
            segment = tall * costs.mvmul(wide) + (tall - 1) * costs.vector(columns, 2)
            exchange = context.exchange(taps * edge, taps)
            work = work + (most * segment + edges * exchange).sum(axis=0)
            crossbars = crossbars + (tall * wide).sum(axis=0)
            calls = calls + (mean * tall * wide).sum(axis=0)
            span = (taps - 1) * window.dilations[0] + 1
            rows = min(span, geometry.rows + taps) * -(-cuts.tiles // cuts.replicas)
            kept = columns * most + edges * taps * edge
            memory = memory + ((rows + self.shares_edges) * kept + columns * (tall > 1)).sum(axis=0)
        return cuts.candidates(
            context,
            work=work,
            crossbars=np.asarray(crossbars, np.int64),
            calls=calls,
            memory=memory,
            keeps_rows=True,
            pixels=cuts.tile * window.strides[1] if self.shares_edges else None,
            strategy=self.name,
        )

    def lower(self, layer: Layer) -> SSAValue:
        if layer.mapping.patch_parts > 1:
            raise PimError(f"{self.name} builds no patches; use input_parts, not patch_parts")
        columns = self._phases(layer.geometry, layer.mapping.pack, layer.mapping.tile)
        if columns is None:
            raise PimError("tiles of this width and pack cannot share their edges")
        return emit_layer(layer, columns)


def _phase_figures(phase: ColumnPhase, tile: int) -> tuple[float, ...]:
    """A segment's reach; the most and the mean segments of a tile; the outputs that one adds to;
    the borrowed segments, and the outputs that one of those adds to."""
    counts, borrowed = phase.end - phase.first, [each.pixels for each in phase.borrowed]
    added = phase.inside(tile)[1].mean()
    return phase.reach, counts.max(), counts.mean(), added, len(borrowed), max(borrowed, default=0)
