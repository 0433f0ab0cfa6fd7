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
from xdsl.dialects.func import FuncOp

from pimdsl.analysis.workload import require_little_work
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.dialects.pim.module import Options, chip_of, entry_function, set_chip
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.errors import PimError
from pimdsl.strategies import Context
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Costs
from pimdsl.transforms.lower_spatial_plans import LowerSpatialPlansPass
from pimdsl.transforms.pim_merge_compute_nodes.fit import (
    Fit,
    groups_fit,
    require_tasks_fit,
    tasks_fit,
)
from pimdsl.transforms.spatial_fuse_computes import SpatialFuseComputesPass
from pimdsl.transforms.spatial_plan_resources.pieces import CUTS
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable

_SMALLER_SHARES = (0.5, 0.25)
"""Of local memory. If a task turns out too large, the network is mapped for the next."""

Planner = Callable[[Chip, bool], CandidateTable | None]
"""Maps the module for a chip, counting on spills or not."""


def map_within_memory(ctx: IRContext, module: ModuleOp, options: Options, plan: Planner) -> None:
    function, chip = entry_function(module), chip_of(module)
    given = {op for op in function.walk() if isinstance(op, PlanOp) and op.mapping}
    with suppress(PimError):  # If memory is not the cause, the error comes again.
        table = plan(chip, False)
        if table is None or not table.has_oversize_groups or groups_fit(_lowered(ctx, module)):
            return

    def plan_with_spills(share: float) -> None:
        for op in function.walk():
            if isinstance(op, PlanOp) and op not in given:
                op.mapping = op.why = None
        set_chip(module, chip)
        memory = max(int(share * chip.local_memory_bytes), 1)
        smaller = chip.with_fields({"local_memory": memory})
        cuts = [cut(Context(Costs(smaller), options)) for cut in CUTS]
        apply_patterns(function, cuts, repeat=False)
        erase_dead_ops(function)
        plan(smaller, True)

    plan_with_spills(1)
    fits: dict[float, Fit] = {1: tasks_fit(_lowered(ctx, module))}
    for share in _SMALLER_SHARES:
        if Fit.WITH_SPILLS in fits.values():
            return
        try:
            plan_with_spills(share)
            fits[share] = tasks_fit(_lowered(ctx, module))
        except PimError:  # Smaller pieces may take more crossbars than there are.
            break
    if Fit.WITH_SPILLS not in fits.values():
        plan_with_spills(max(fits, key=fits.__getitem__))
        require_tasks_fit(_lowered(ctx, module))


def _lowered(ctx: IRContext, module: ModuleOp) -> FuncOp:
    """A copy, as the scheduler would get it."""
    trial = module.clone()
    LowerSpatialPlansPass().apply(ctx, trial)
    require_little_work(entry_function(trial))
    SpatialFuseComputesPass().apply(ctx, trial)
    return entry_function(trial)
