"""The pass from scheduled computes to the programs of cores."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops, sink_into
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.walking import ops_inside
from pimdsl.transforms.convert_spatial_to_pim.work import PATTERNS
from pimdsl.transforms.lower_spatial_blueprints import lower_blueprints

_EXCHANGES = (spatial.DeferredSourceOp, spatial.DeferredCommunicationOp)
_HANDOVERS = (spatial.ParallelInsertSliceOp, spatial.InParallelOp, spatial.YieldOp)


class ConvertCompute(RewritePattern):
    """Makes a scheduled compute a core, which uses arguments and constants directly."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScheduledOp, rewriter: PatternRewriter) -> None:
        block, cores = op.body.block, op.places or []
        inside = ops_inside(op)
        for exchange in (each for each in inside if type(each) in _EXCHANGES):
            raise IRError(exchange, "names no core yet; run spatial-realize-communication first")
        for handover in (each for each in reversed(inside) if type(each) in _HANDOVERS):
            rewriter.erase(handover)
        rewriter.insert(pim.HaltOp(), InsertPoint.at_end(block))
        for operand, argument in reversed(list(zip(op.operands, op.arguments, strict=True))):
            rewriter.replace_all_uses_with(argument, operand)
            rewriter.erase_block_argument(argument)
        body = rewriter.move_region_contents_to_new_regions(op.body)
        core = pim.CoreBatchOp(cores, body) if op.BATCH else pim.CoreOp(cores[0], body)
        core.location, core.attributes = op.location, dict(op.attributes)
        rewriter.insert(core)
        rewriter.erase(op)
        sink_into(core, rewriter)


@dataclass(frozen=True)
class ConvertSpatialToPimPass(ModulePass):
    """Turns scheduled computes into cores, and their ops into destination-passing `pim` ops.

    Blueprints and results that are still there are first lowered as by `lower-spatial-blueprints`.

    ```mlir
    func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
      %y = spat.scheduled_compute cores [2] (%v = %x : tensor<8xf32>) -> tensor<8xf32> {
        %r = spat.relu %v : tensor<8xf32>
        spat.yield %r : tensor<8xf32>
      }
      func.return %y : tensor<8xf32>
    }
    ```
    """

    name = "convert-spatial-to-pim"

    @works_on("channels")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        if any(isinstance(each, CoreBase) for each in function.body.ops):
            return
        lower_blueprints(function)
        apply_patterns(function, [ConvertCompute()], repeat=False)
        erase_dead_ops(function)
        apply_patterns(function, PATTERNS, repeat=False)
        erase_dead_ops(function)
