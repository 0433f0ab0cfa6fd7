"""The mappings from which each actor may choose.

The strategies may offer one convolution thousands of mappings. Those that exceed a
core's crossbars are dropped, and of the rest only a few for each number of groups are kept: the
quickest, the smallest, and so on.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from pimdsl import strategies
from pimdsl.analysis.loops import steps_of
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import splat_value
from pimdsl.dialects.spatial import Function
from pimdsl.dialects.spatial.mapping import WRITTEN
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import bits_per_element
from pimdsl.strategies import Candidates, Context, Geometry, Strategy
from pimdsl.strategies.layer import WindowOp
from pimdsl.strategies.strategy import refusal_for
from pimdsl.transforms.spatial_plan_resources.capacity import NEAR_MISS, core_share, usable_bytes
from pimdsl.transforms.spatial_plan_resources.followers import with_followers
from pimdsl.transforms.spatial_plan_resources.loaders import with_loaders
from pimdsl.transforms.spatial_plan_resources.network import Actor
from pimdsl.transforms.spatial_plan_resources.products import product_candidates
from pimdsl.transforms.spatial_plan_resources.spread import spread_candidates

_NEARLY_LEAST = 1.1
"""Where no mapping fits local memory, those within this factor of the smallest stay."""
_TIE_BREAK = 1e-3
"""The weight of busy time in every score, so that the quickest of equals wins."""
_OVERSIZE_PENALTY = 1e3
"""Per byte. A mapping that exceeds local memory loses to any that fits, and to smaller ones."""
_OF_EACH_STEP = ("busy", "step", "energy", "receiving", "sending", "strips")


class Shortlister:
    """Works out the candidates of actors, once for all layers that are alike."""

    def __init__(self, context: Context):
        self._context = context
        self._window_candidates = cache(_window_candidates)

    def candidates(self, op: PlanOp, actor: Actor) -> Candidates:
        context = self._context_of(op, actor)
        if isinstance(op, WindowOp):
            geometry = Geometry.of(op)
            offered = self._strategies(op)
            found = self._window_candidates(geometry, context, offered)
            if not len(found):
                raise IRError(op, _why_none(geometry, context, offered))
        elif isinstance(op, spatial.MatMulPlanOp) and context.options.rewrite_crossbars:
            found = product_candidates(op, context)
        else:
            found = spread_candidates(op, context)

        # The groups share what waits for a slower branch, but each output part needs all inputs.
        waiting = actor.waiting_inputs * context.inputs.element_bytes * found["output_parts"]
        waiting = waiting + actor.waiting_addends * context.results.element_bytes
        memory = found["memory_bytes"] + (0 if context.spills else waiting / found.groups)
        # The steps of a loop run in series, each on the same groups.
        steps = steps_of(op.parent)
        repeated = {name: found[name] * steps for name in _OF_EACH_STEP}
        found = Candidates(found.columns | repeated | {"memory_bytes": memory})
        fits = memory <= usable_bytes(context.chip)
        # The estimate may be too careful, so the scheduler has the last word if none fits.
        if actor.memory_charge is not None:
            charged = np.minimum(memory, usable_bytes(context.chip)) * actor.memory_charge
            charged = np.where(NEAR_MISS * memory > usable_bytes(context.chip), memory, charged)
            found = Candidates(found.columns | {"memory_bytes": charged})
        kept = fits if fits.any() else memory <= _NEARLY_LEAST * memory.min()
        if (found["strategy"][kept] == WRITTEN).all():  # There may be no crossbar to spare.
            kept[np.where(found["strategy"] == WRITTEN, np.inf, memory).argmin()] = True
        return found.where(kept)

    def _context_of(self, op: PlanOp, actor: Actor) -> Context:
        """With the actor's widths, and what its followers cost."""
        chip, followers = self._context.chip, [follower for follower, _ in actor.followers]
        context = replace(
            self._context,
            input_bits=bits_per_element(op.operands[0], chip),
            sum_bits=bits_per_element(op.result, chip),
            spills=actor.memory_charge is not None,
            result_bits=bits_per_element([op, *followers][-1].result, chip),
        )
        return replace(
            with_followers(context, op, followers),
            begins_with_relu=bool(followers) and _is_relu(followers[0]),
            from_host=not actor.sources,
            pads_count=isinstance(op, spatial.Conv2DPlanOp) and bool(op.padding),
        )

    def _strategies(self, op: WindowOp) -> tuple[Strategy, ...]:
        if isinstance(op, spatial.PoolPlanOp):
            return (strategies.POOL,)
        if isinstance(op, spatial.GemmPlanOp):
            return (strategies.STREAMED_PATCH, strategies.STREAMED_WIDE)
        name = self._context.options.conv_lowering
        if name == "auto":
            offered = (each for each in strategies.conv_strategies().values() if each.automatic)
            return tuple(each for each in offered if not refusal_for(each, op, self._context))
        forced = strategies.conv_strategy(name)
        if refusal := refusal_for(forced, op, self._context):
            raise IRError(op, f"{name} cannot apply: {refusal}")
        return (forced,)


def _window_candidates(
    geometry: Geometry, context: Context, offered: tuple[Strategy, ...]
) -> Candidates:
    chip, kept = context.chip, []
    for strategy in offered:
        found = strategy.candidates(geometry, context).in_bytes(chip.element_bytes)
        found = found.where(found["crossbars"] <= chip.crossbars_per_core)
        found = with_loaders(found, geometry, context)
        kept.append(_shortlist(found, context) if len(found) else found)
    return Candidates.joined(kept)


def _shortlist(found: Candidates, context: Context) -> Candidates:
    """For each number of groups, the first mapping that is best by each of a few scores."""
    busy, memory, crossbars = found["busy"], found["memory_bytes"], found["crossbars"]
    space = core_share(context.chip, crossbars, memory)
    penalty = np.where(memory > usable_bytes(context.chip), _OVERSIZE_PENALTY * memory, 1)
    counts, bucket = np.unique(found.groups, return_inverse=True)
    keep = []
    scores = [busy, found["step"], busy * found["energy"], busy * space, crossbars, space]
    for score in scores + [busy + found["loads"]] * context.from_host:
        score = (score + _TIE_BREAK * busy / busy.max()) * penalty
        best = np.full(len(counts), np.inf)
        np.minimum.at(best, bucket, score)
        winners = np.flatnonzero(score == best[bucket])
        keep.append(winners[np.unique(bucket[winners], return_index=True)[1]])
    return found.where(np.unique(np.concatenate(keep)))


def _why_none(geometry: Geometry, context: Context, offered: tuple[Strategy, ...]) -> str:
    needs = [each.candidates(geometry, context)["crossbars"] for each in offered]
    cause = "none of its mappings suits this layer and these options"
    if least := min((int(each.min()) for each in needs if len(each)), default=0):
        cause = (
            f"it needs {least} crossbars on one core, which has {context.chip.crossbars_per_core}"
        )
    return f"{offered[0].name} cannot apply: {cause}" if len(offered) == 1 else cause


def _is_relu(op: PlanOp) -> bool:
    if not isinstance(op, PointwisePlanOp):
        return False
    return op.function == Function.RELU or (
        op.function == Function.MAX and 0 in map(splat_value, op.inputs)
    )
