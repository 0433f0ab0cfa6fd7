"""Mapping a network whose buffers the cores cannot hold, so that the scheduler can spill them.

The usual mappings keep everything in local memory. Only where those fail is the network mapped
again: long vectors are cut into pieces, and a layer is charged only for what cannot be spilled.

The planner's figures for memory are rough. So where they are tight, the plans are lowered on trial,
and the scheduler's own figures decide.
"""

from collections.abc import Callable
from contextlib import suppress

from xdsl.context import Context as IRContext
from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.dialects.pim.module import Options, chip_of, entry_function, set_chip
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.errors import PimError
from pimdsl.strategies import Context
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.fit import groups_fit, task_refusal
from pimdsl.transforms.spatial_plan_resources.pieces import CUTS
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable
from pimdsl.transforms.spatial_plan_resources.trials import lowered_copy

_SMALLER_SHARES = (0.5, 0.25)
"""Of local memory. If a task turns out too large, the network is mapped for the next."""

Planner = Callable[[ModuleOp, Options, Chip, bool], CandidateTable | None]
"""Maps a module for a chip, counting on spills or not."""


def map_within_memory(ctx: IRContext, module: ModuleOp, options: Options, plan: Planner) -> None:
    chip = chip_of(module)
    unmapped = [op for op in module.walk() if isinstance(op, PlanOp) and op.mapping is None]
    with suppress(PimError):  # If memory is not the cause, the error comes again.
        table = plan(module, options, chip, False)
        if table is None or not table.has_oversize_groups or groups_fit(lowered_copy(ctx, module)):
            return
    set_chip(module, chip)
    for op in unmapped:
        op.mapping = op.why = None

    def attempt(share: float) -> tuple[PimError | None, ModuleOp]:
        copy, memory = module.clone(), max(int(share * chip.local_memory_bytes), 1)
        smaller = chip.with_fields({"local_memory": memory})
        cuts = [cut(Context(Costs(smaller), options)) for cut in CUTS]
        apply_patterns(entry_function(copy), cuts, repeat=False)
        erase_dead_ops(entry_function(copy))
        plan(copy, options, smaller, True)
        return task_refusal(lowered_copy(ctx, copy)), copy

    refusal, best = attempt(1)
    with suppress(PimError):  # Smaller pieces may take more crossbars than there are.
        for share in _SMALLER_SHARES:
            if refusal:
                refusal, best = attempt(share)
    if refusal:
        raise refusal
    Rewriter.replace_op(entry_function(module), entry_function(best).clone())
    set_chip(module, chip_of(best))
