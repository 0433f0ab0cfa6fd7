"""The pass that decides how each plan is spread over the chip."""

from dataclasses import dataclass

from xdsl.context import Context as IRContext
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from pimdsl.building.control_flow import inline_control_flow
from pimdsl.dialects.pim.module import chip_of, entry_function, options_of, set_chip
from pimdsl.dialects.spatial import Conv2DPlanOp, Mapping, MappingAttr
from pimdsl.dialects.spatial.mapping import FOLLOW
from pimdsl.strategies import Candidates, Context, conv_strategy
from pimdsl.target.costs import Costs
from pimdsl.transforms.spatial_plan_resources.allocation import allocate
from pimdsl.transforms.spatial_plan_resources.choices import Chooser, default_tile
from pimdsl.transforms.spatial_plan_resources.network import stages_of
from pimdsl.transforms.spatial_plan_resources.offers import Offers


@dataclass(frozen=True)
class SpatialPlanResourcesPass(ModulePass):
    """Gives each plan a strategy, replicas and tiles, by the cost model.

    For latency, cores go where they shorten the critical path through the pipeline of rows. For
    throughput, they even out the cores' busy times. Elementwise plans and reductions run on the
    lanes of their producer. A plan that has a mapping keeps it. The options override the module's
    `pim.options`:

    - `objective`: `latency` or `throughput`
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

    def apply(self, ctx: IRContext, op: ModuleOp) -> None:
        function, chip = entry_function(op), chip_of(op)
        options = options_of(op).overridden(
            objective=self.objective, conv_lowering=self.conv_lowering
        )
        if options.conv_lowering != "auto":
            conv_strategy(options.conv_lowering)
        inline_control_flow(function)
        stages = stages_of(function.body.block)
        for follower, leader in (each for stage in stages for each in stage.followers):
            if follower.mapping is None:
                follower.mapping = MappingAttr(Mapping(FOLLOW[leader], tile=default_tile(chip)))
        chooser = Chooser(Context(Costs(chip), options))
        open_stages = [stage for stage in stages if stage.op and stage.op.mapping is None]
        choices = {stage: chooser.candidates(stage) for stage in open_stages}
        if not choices:
            return
        offers = Offers(stages, choices, chip)
        if options.auto_cores and (cores := offers.comfortable_cores()) > chip.cores:
            set_chip(op, chip := chip.with_cores(cores))
        picks = allocate(offers, chip.cores, options.objective)
        for stage, pick in zip(stages, picks.tolist(), strict=True):
            if stage.op is not None and stage in choices:
                found = choices[stage]
                stage.op.mapping = MappingAttr(found.mapping(pick % len(found)))
                if isinstance(stage.op, Conv2DPlanOp):
                    forced = options.conv_lowering != "auto"
                    stage.op.why = StringAttr(_reason(found, pick % len(found), forced))


def _reason(found: Candidates, pick: int, forced: bool) -> str:
    groups, name = found.groups[pick], found["strategy"][pick]
    reason = f"{'forced' if forced else 'best trade of time, energy and cores'}: "
    reason += f"about {found['busy'][pick] / 1e3:.1f} us on "
    reason += f"each of {groups} groups" if groups > 1 else "one group"
    rivals = found.where((found.groups <= groups) & (found["strategy"] != name))
    for rival in dict.fromkeys(rivals["strategy"].tolist()):
        reason += f"; {rival} {rivals['busy'][rivals['strategy'] == rival].min() / 1e3:.1f} us"
    return reason
