"""The pass from scheduled computes to the programs of cores."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.building.phases import merge_phases
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops, sink_into
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.module import entry_function, ports_of, set_ports
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.ir.shapes import shape_of
from pimdsl.transforms.convert_spatial_to_pim.results import store_results
from pimdsl.transforms.convert_spatial_to_pim.work import ConvertWork

_HANDOVERS = (spatial.ParallelInsertSliceOp, spatial.InParallelOp, spatial.YieldOp)


class ConvertCompute(RewritePattern):
    """Makes a scheduled compute a core, which uses arguments and constants directly."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, ScheduledOp):
            return
        block, cores = op.body.block, op.places or []
        for inner in [each for each in block.walk(reverse=True) if type(each) in _HANDOVERS]:
            rewriter.erase(inner)
        block.add_op(pim.HaltOp())
        for operand, argument in zip(op.operands, op.arguments, strict=True):
            argument.replace_all_uses_with(operand)
            block.erase_arg(argument)
        body = rewriter.move_region_contents_to_new_regions(op.body)
        core = pim.CoreBatchOp(cores, body) if op.BATCH else pim.CoreOp(cores[0], body)
        core.location, core.attributes = op.location, dict(op.attributes)
        rewriter.insert(core)
        rewriter.erase(op)
        sink_into(core)


def _return_through_arguments(function: FuncOp) -> None:
    block, ports = function.body.block, ports_of(function)
    last = block.last_op
    assert last is not None
    computes = [op for op in block.ops if isinstance(op, ScheduledOp)]
    if not computes:
        idle = spatial.ScheduledComputeOp([], [], Region(Block([spatial.YieldOp()])), placement=[0])
        Rewriter.insert_op(idle, InsertPoint.before(last))
        computes = [idle]
    for compute in computes:
        merge_phases(compute)
    # A store may need a constant that is defined after its compute.
    for constant in reversed([op for op in block.ops if op.results and is_constant(op.results[0])]):
        constant.detach()
        Rewriter.insert_op(constant, InsertPoint.at_start(block))
    results = [
        block.insert_arg(pim.Space.HOST.memref(shape_of(x)), len(block.args)) for x in last.operands
    ]
    for result in results:
        result.name_hint = "result"
    store_results(function, computes, results)
    last.operands = []
    set_ports(function, *ports)
    function.update_function_type()


@dataclass(frozen=True)
class ConvertSpatialToPimPass(ModulePass):
    """Turns scheduled computes into cores, and their ops into destination-passing `pim` ops.

    Results become trailing arguments in host memory. Each core stores its part of a result there
    directly, through whatever blueprints and views stand between its compute and the return.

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

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        if any(isinstance(each, CoreBase) for each in function.body.ops):
            return
        _return_through_arguments(function)
        erase_dead_ops(function)
        apply_patterns(function, [ConvertCompute()], repeat=False)
        erase_dead_ops(function)
        apply_patterns(function, [ConvertWork()], repeat=False)
        erase_dead_ops(function)
