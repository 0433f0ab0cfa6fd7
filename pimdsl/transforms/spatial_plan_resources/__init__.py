"""The pass that decides how each plan is spread over the chip. docs/mapping.md works an example.

1. `pools.py` moves requantisations behind max pools.
2. `network.py` groups the plans into actors: a layer with the elementwise plans fused to it.
3. `mappings.py` shortlists each actor's mappings, as the strategies and `followers.py` price them.
4. `table.py` lays those side by side, and `refusals.py` gives up if no choice of them can fit.
5. `allocation.py` picks one for each actor, or `phases.py` does if crossbars must be rewritten.
   With `effort`, `trials.py` lets the scheduler choose among the best picks.
6. `small_memory.py` does all that again if local memory falls short, after `pieces.py` has cut up
   what no core could hold.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from xdsl.context import Context as IRContext
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.control_flow import inline_control_flow
from pimdsl.building.rewriting import apply_patterns
from pimdsl.dialects.pim.module import Options, chip_of, entry_function, options_of, set_chip
from pimdsl.dialects.spatial import Conv2DPlanOp, Mapping, MappingAttr
from pimdsl.dialects.spatial.mapping import FOLLOW_USER
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.syntax import Ints
from pimdsl.strategies import Candidates, conv_strategy
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.list_scheduler import Schedule
from pimdsl.transforms.spatial_plan_resources.capacity import most_table_bytes
from pimdsl.transforms.spatial_plan_resources.network import actors_of
from pimdsl.transforms.spatial_plan_resources.phases import Choice, plan_phases
from pimdsl.transforms.spatial_plan_resources.pools import PoolBeforeRequantizing
from pimdsl.transforms.spatial_plan_resources.refusals import (
    table_with_spills,
    table_without_spills,
)
from pimdsl.transforms.spatial_plan_resources.small_memory import map_within_memory
from pimdsl.transforms.spatial_plan_resources.spread import default_tile
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable
from pimdsl.transforms.spatial_plan_resources.trials import allocate_on_trial, schedule_on_trial


@dataclass(frozen=True)
class SpatialPlanResourcesPass(ModulePass):
    """Gives each plan a strategy, replicas and tiles, by the cost model.

    For latency, cores go where they shorten the critical path through the pipeline of rows. For
    throughput, they even out the cores' busy times, and for energy they make fewer and fuller
    calls. Elementwise plans and reductions run on the lanes of their producer, but one that widens
    integers runs on those of its user. A max pool goes before a requantisation where that is
    quicker. Where local memory falls short, a long softmax, product row, table or window is cut
    into pieces, and the rest is left to spill. With
    `rewrite-crossbars`, a network whose weights exceed the chip is cut into phases. A plan that has
    a mapping keeps it. The options override the module's `pim.options`:

    - `objective`: `latency`, `throughput` or `energy`
    - `conv-lowering`: `auto`, or the strategy for all convolutions

    ```mlir
    builtin.module attributes {pim.target = #pim.target<"rram144", cores = 4>} {
      func.func @main(%x: tensor<16x200xf32>) -> tensor<16x10xf32> {
        %w = pim.constant #pim.values<[0.5]> : tensor<200x10xf32>
        %y = spat.gemm_plan %x, %w : (tensor<16x200xf32>, tensor<200x10xf32>) -> tensor<16x10xf32>
        func.return %y : tensor<16x10xf32>
      }
    }
    ```
    """

    name = "spatial-plan-resources"

    objective: str | None = None
    conv_lowering: str | None = None

    @works_on("onnx", "graph")
    def apply(self, ctx: IRContext, op: ModuleOp) -> None:
        function, chip = entry_function(op), chip_of(op)
        options = options_of(op).overridden(
            objective=self.objective, conv_lowering=self.conv_lowering
        )
        if options.conv_lowering != "auto":
            conv_strategy(options.conv_lowering)
        inline_control_flow(function)
        apply_patterns(function, [PoolBeforeRequantizing(Costs(chip))], repeat=False)
        map_within_memory(ctx, op, options, partial(_map, ctx))


def _map(
    ctx: IRContext, module: ModuleOp, options: Options, chip: Chip, spills: bool
) -> CandidateTable | None:
    """Gives the table that it chose from, or None if there was no choice to make."""
    actors = actors_of(entry_function(module).body.block, most_table_bytes(chip, spills))
    for follower, strategy in (each for actor in actors for each in reversed(actor.followers)):
        if follower.mapping is None:
            follower.mapping = MappingAttr(Mapping(strategy, tile=default_tile(chip)))
            if strategy == FOLLOW_USER:
                _put_before_user(follower)
    if not any(actor.unmapped_op for actor in actors):
        return None
    table = (table_with_spills if spills else table_without_spills)(actors, chip, options)
    if table.cores > chip.cores:
        set_chip(module, chip_of(module).with_cores(table.cores))
    plans = [actor.unmapped_op for actor in actors]

    def record(choices: Iterable[Choice]) -> None:
        for plan, found, choice in zip(plans, table.candidates, choices, strict=True):
            if plan is not None:
                _set_mapping(plan, found, choice, options)

    def trial(picks: Ints) -> Schedule | None:
        record(map(Choice, picks.tolist()))
        return schedule_on_trial(ctx, module, options)

    if options.rewrite_crossbars and spills and table.lacks_crossbars:
        record(plan_phases(table))
    else:
        record(map(Choice, allocate_on_trial(table, trial).tolist()))
    return table


def _set_mapping(plan: PlanOp, found: Candidates, choice: Choice, options: Options) -> None:
    pick = choice.pick % len(found)
    mapping = replace(found.mapping(pick), phase=choice.phase, resident=choice.resident)
    plan.mapping = MappingAttr(mapping)
    if isinstance(plan, Conv2DPlanOp):
        plan.why = StringAttr(_reason(found, pick, forced=options.conv_lowering != "auto"))


def _put_before_user(plan: PlanOp) -> None:
    """Plans are lowered in order, and the lanes that this one joins must exist by then."""
    (use,) = plan.result.uses
    plan.detach()
    Rewriter.insert_op(plan, InsertPoint.before(use.operation))


def _reason(found: Candidates, pick: int, forced: bool) -> str:
    """The pick's busy time, and the best of each other strategy on no more groups."""
    groups, name = found.groups[pick], found["strategy"][pick]
    reason = f"{'forced' if forced else 'best trade of time, energy and cores'}: "
    reason += f"about {found['busy'][pick] / 1e3:.1f} us on "
    reason += f"each of {groups} groups" if groups > 1 else "one group"
    rivals = found.where((found.groups <= groups) & (found["strategy"] != name))
    for rival in dict.fromkeys(rivals["strategy"].tolist()):
        reason += f"; {rival} {rivals['busy'][rivals['strategy'] == rival].min() / 1e3:.1f} us"
    return reason
