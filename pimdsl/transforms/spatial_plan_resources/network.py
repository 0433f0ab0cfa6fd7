"""The plans of a function as a pipeline of stages, each of which makes rows from rows."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Block, SSAValue

from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial.layouts import lies_as, order_of, physical_shape
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.ir.shapes import size_of
from pimdsl.strategies import Geometry
from pimdsl.strategies.layer import WindowOp

Fractions = NDArray[np.float64]

_MOST_ROWS = 256
"""The timing model samples taller tensors."""


@dataclass(eq=False)
class Stage:
    """A plan with cores of its own or, without an `op`, a place where two streams meet."""

    op: PlanOp | None
    sources: "list[Stage]"
    needs: Fractions
    """For each row, how much of the sources' rows must exist before it can be made."""
    followers: list[tuple[PlanOp, int]] = field(default_factory=list)
    """The plans that run on this stage's lanes, each with the input by which it follows."""
    held_inputs: float = 0
    held_addends: float = 0
    """The elements that wait here for a slower branch: of the op's input, and of its followers'."""
    lag: float = 0
    """How far this stage trails the network's input, as a share of its rows."""
    depth: int = 0

    def __post_init__(self) -> None:
        if self.sources:
            ahead = self.needs - np.arange(1, len(self.needs) + 1) / len(self.needs)
            self.lag = min(1.0, max(each.lag for each in self.sources) + max(ahead.max(), 0))
            self.depth = 1 + max(each.depth for each in self.sources)
        if self.op is not None and self.sources:
            lags = [each.lag for each in self.sources]
            self.held_inputs = size_of(self.op.operands[0]) * (max(lags) - min(lags))


def _in_step(value: SSAValue) -> Fractions:
    shape = physical_shape(value)
    rows = min(int(np.prod(shape[:-2])), _MOST_ROWS)
    return np.arange(1, rows + 1) / rows


def _window_needs(geometry: Geometry) -> Fractions:
    window, rows = geometry.window, geometry.rows
    sampled = np.linspace(0, rows - 1, min(rows, _MOST_ROWS)).round()
    image, row = np.divmod(sampled, geometry.result[1])
    bottom = np.clip(
        row * window.strides[0] + window.span(0) - window.pads[0], 1, geometry.image[1]
    )
    return (image + bottom / geometry.image[1]) / geometry.image[0]


def _needs(op: PlanOp) -> Fractions:
    if isinstance(op, WindowOp):
        return _window_needs(Geometry.of(op))
    streams = isinstance(op, PointwisePlanOp | spatial.SoftmaxPlanOp)
    return _in_step(op.result) if streams else np.ones(1)


def _renames(op: PlanOp) -> bool:
    if isinstance(op, spatial.MaterializeLayoutOp):
        return lies_as(op.input, order_of(op.result)) or is_constant(op.input)
    return isinstance(op, spatial.ReshapePlanOp | spatial.TransposePlanOp)


def stages_of(block: Block) -> list[Stage]:
    """The stages in dataflow order."""
    stages: list[Stage] = []
    sources: dict[SSAValue, list[Stage]] = {}
    maker: dict[SSAValue, Stage] = {}
    for op in block.ops:
        feeding = list(dict.fromkeys(s for x in op.operands for s in sources.get(x, ())))
        gathers = isinstance(op, spatial.ConcatPlanOp | spatial.GatherPlanOp | spatial.PadPlanOp)
        if not isinstance(op, PlanOp) or gathers or _renames(op):
            sources.update(dict.fromkeys(op.results, feeding))
            if isinstance(op, PlanOp) and _renames(op) and op.operands[0] in maker:
                maker[op.result] = maker[op.operands[0]]
            continue
        leader = _leader(op, maker, sources)
        if leader is None:
            stages.append(Stage(op, feeding, _needs(op)))
            maker[op.result], sources[op.result] = stages[-1], stages[-1:]
            continue
        owner = maker[op.result] = maker[op.operands[leader]]
        owner.followers.append((op, leader))
        if len(feeding) > 1 or isinstance(op, spatial.ReducePlanOp):
            stages.append(Stage(None, feeding, _needs(op)))
            feeding = stages[-1:]
        sources[op.result] = feeding
        for other in op.operands:
            if not is_constant(other) and size_of(other) == size_of(op.result):
                soonest = min((stage.lag for stage in sources.get(other, ())), default=1)
                owner.held_addends += size_of(other) * max(feeding[0].lag - soonest, 0)
    return stages


def _leader(
    op: PlanOp, maker: dict[SSAValue, Stage], sources: dict[SSAValue, list[Stage]]
) -> int | None:
    """The input on whose lanes an op should run: the full-sized one that is made last."""
    if isinstance(op, spatial.ReducePlanOp):
        return 0 if op.input in maker else None
    if not isinstance(op, PointwisePlanOp):
        return None
    depths = {
        index: max(stage.depth for stage in sources[value])
        for index, value in enumerate(op.inputs)
        if value in maker and size_of(value) == size_of(op.result)
    }
    return max(depths, key=depths.__getitem__, default=None)
