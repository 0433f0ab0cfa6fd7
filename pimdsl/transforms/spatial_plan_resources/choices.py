"""The mappings from which each stage may choose."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from pimdsl import strategies
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant, splat_value
from pimdsl.dialects.spatial import Function
from pimdsl.dialects.spatial.layouts import physical_shape
from pimdsl.dialects.spatial.mapping import SPREAD
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import shape_of, size_of
from pimdsl.strategies import Candidates, Context, Geometry, Strategy
from pimdsl.strategies.candidates import ladder
from pimdsl.strategies.layer import WindowOp
from pimdsl.target.chip import Chip
from pimdsl.transforms.spatial_plan_resources.network import Stage

_USABLE_MEMORY = 0.8
"""Estimates of memory are rough, and the scheduler needs some room to run ahead."""

_LONGEST_TILE = 8192
_LONG_VECTOR = 1024


def usable_memory(chip: Chip) -> int:
    return int(chip.local_memory_bytes // chip.element_bytes * _USABLE_MEMORY)


def default_tile(chip: Chip) -> int:
    """The elements of a lane without a window: enough that overheads do not matter."""
    return int(np.clip(usable_memory(chip) // 16, 1, _LONGEST_TILE))


class Chooser:
    """Works out the candidates of stages, once for all layers that are alike."""

    def __init__(self, context: Context):
        self._context = context
        self._window_candidates = lru_cache(maxsize=None)(self._estimate)

    def candidates(self, stage: Stage) -> Candidates:
        op, chip = stage.op, self._context.chip
        assert op is not None
        context = self._with_followers(stage)
        if isinstance(op, WindowOp):
            geometry = Geometry.of(op)
            offered = self._strategies(op, geometry)
            found = self._window_candidates(geometry, context, offered)
            if not len(found):
                raise IRError(op, _why_none(geometry, context, offered))
        else:
            found = _spread(op, context)
        held = (stage.held_inputs * found["output_parts"] + stage.held_addends) / found.groups
        found = Candidates(found.columns | {"memory": found["memory"] + held})
        fitting = found.where(found["memory"] <= usable_memory(chip))
        if len(fitting):
            return fitting
        # The estimate may be too careful, so the scheduler has the last word.
        leanest = found.where(found["memory"] <= 1.1 * found["memory"].min())
        return Candidates(leanest.columns | {"memory": np.full(len(leanest), usable_memory(chip))})

    def _with_followers(self, stage: Stage) -> Context:
        context, time, vectors = self._context, 0.0, 0.0
        assert stage.op is not None
        for op, _ in stage.followers:
            others = [x for x in op.operands if not is_constant(x)][1:]
            work = context.costs.vector(_LONG_VECTOR, len(op.operands))
            work += len(others) * context.receive(_LONG_VECTOR)
            time += work / _LONG_VECTOR * size_of(op.operands[0]) / size_of(stage.op.result)
            vectors += len(op.operands) - 1 + len(others)
        return replace(
            context,
            fused_ns=time,
            fused_vectors=vectors,
            begins_with_relu=bool(stage.followers) and _is_relu(stage.followers[0][0]),
            from_host=not stage.sources,
        )

    def _strategies(self, op: WindowOp, geometry: Geometry) -> tuple[Strategy, ...]:
        if isinstance(op, spatial.PoolPlanOp):
            return (strategies.POOL,)
        if isinstance(op, spatial.GemmPlanOp):
            return (strategies.STREAMED_PATCH, strategies.STREAMED_WIDE)
        name = self._context.options.conv_lowering
        if name == "auto":
            offered = (each for each in strategies.conv_strategies().values() if each.automatic)
            return tuple(each for each in offered if not each.refusal(geometry, self._context))
        forced = strategies.conv_strategy(name)
        if refusal := forced.refusal(geometry, self._context):
            raise IRError(op, f"{name} cannot apply: {refusal}; try --conv-lowering auto")
        return (forced,)

    @staticmethod
    def _estimate(
        geometry: Geometry, context: Context, offered: tuple[Strategy, ...]
    ) -> Candidates:
        kept = []
        for strategy in offered:
            found = strategy.candidates(geometry, context)
            kept.append(
                _front(found.where(found["crossbars"] <= context.chip.crossbars_per_core), context)
            )
        return Candidates.joined(kept)


def _why_none(geometry: Geometry, context: Context, offered: tuple[Strategy, ...]) -> str:
    name = context.options.conv_lowering
    needs = [each.candidates(geometry, context)["crossbars"] for each in offered]
    if least := min((int(each.min()) for each in needs if len(each)), default=0):
        cause = (
            f"it needs {least} crossbars on one core, which has {context.chip.crossbars_per_core}; "
            "raise --crossbar-count"
        )
    else:
        cause = "none of its mappings suits this layer and these options"
    return cause if name == "auto" else f"{name} cannot apply: {cause}. Try --conv-lowering auto"


def _is_relu(op: PlanOp) -> bool:
    if not isinstance(op, PointwisePlanOp):
        return False
    return op.function == Function.RELU or (
        op.function == Function.MAX and 0 in map(splat_value, op.inputs)
    )


def _front(found: Candidates, context: Context) -> Candidates:
    """For each number of groups, the mappings that are best in some respect."""
    if not len(found):
        return found
    busy, memory, chip = found["busy"], found["memory"], context.chip
    excess = np.where(memory > usable_memory(chip), 1e3 * memory, 1)
    space = np.maximum(found["crossbars"] / chip.crossbars_per_core, memory / usable_memory(chip))
    scores = (busy, found["step"], busy * found["energy"], busy * space, found["crossbars"], space)
    counts, bucket = np.unique(found.groups, return_inverse=True)
    keep = []
    for score in scores:
        score = (score + 1e-3 * busy / busy.max()) * excess
        best = np.full(len(counts), np.inf)
        np.minimum.at(best, bucket, score)
        winners = np.flatnonzero(score == best[bucket])
        keep.append(winners[np.unique(bucket[winners], return_index=True)[1]])
    return found.where(np.unique(np.concatenate(keep)))


def _spread(op: PlanOp, context: Context) -> Candidates:
    """For a plan without a window: boxes that some number of groups take in turn."""
    costs, shape = context.costs, physical_shape(op.result)
    elements = max(size_of(value) for value in (op.result, op.operands[0]))
    replicas, most = ladder(min(context.chip.cores, elements)), default_tile(context.chip)
    rows = (
        int(np.prod(shape[:-2])) if isinstance(op, PointwisePlanOp | spatial.SoftmaxPlanOp) else 1
    )
    tile = np.clip(-(-elements // (rows * replicas)), min(shape[-1], most), most)
    if isinstance(op, spatial.SoftmaxPlanOp):
        tile = np.maximum(tile, shape_of(op.input)[op.axis.value.data])
    lanes = -(-elements // tile)
    inputs = max(sum(not is_constant(value) for value in op.operands), 1)
    work = inputs * context.receive(tile, 2) + costs.vector(tile, 2) + context.send(tile, 2)
    work = work + context.fused_ns * tile
    # A transposition or a product can finish little before all its input has arrived.
    gathered = elements / replicas * isinstance(op, spatial.MaterializeLayoutOp)
    if isinstance(op, spatial.MatMulPlanOp):
        depth = shape_of(op.lhs)[-1]
        gathered = (size_of(op.lhs) + size_of(op.rhs)) / replicas + depth * shape[-1]
        tile = np.full_like(replicas, max(most, depth))
        lanes = np.full_like(replicas, -(-size_of(op.result) * depth**2 * 8 // tile[0] ** 2))
        lanes = np.maximum(lanes, np.prod(shape[:-2], dtype=int))
        work = size_of(op.result) / lanes * costs.vector(depth, 2) + context.receive(tile)
    busy = work * -(-lanes // replicas)
    found = Candidates.of(
        strategy=SPREAD,
        replicas=replicas,
        tile=tile,
        busy=busy,
        step=np.maximum(work, busy / rows),
        crossbars=0,
        memory=gathered + tile * (2 * inputs + 2 + context.fused_vectors),
        energy=lanes * costs.flits(tile) * costs.flit_energy,
    )
    return found.where(replicas <= lanes)
