"""The pass from blueprints to loops of copies."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.stage_guard import works_on
from pimdsl.building.phases import merge_phases
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial.canonicalization import DropUnusedResults
from pimdsl.dialects.spatial.computes import GraphOp, ScheduledOp
from pimdsl.ir.walking import ops_inside
from pimdsl.transforms.lower_spatial_blueprints.in_cores import AssembleInCore, SinkBlueprints
from pimdsl.transforms.lower_spatial_blueprints.results import StoreResults


@dataclass(frozen=True)
class LowerSpatialBlueprintsPass(ModulePass):
    """Turns each blueprint into loops of copies: to local memory or, for a result, to the host.

    Fragments are cut into the longest contiguous *chunks*. Chunks with a constant step form a
    *run*, which is one loop. Runs with a constant step form a *family*, which is a loop nest, and
    a table lists the families.

    Results become trailing arguments in host memory. Each core stores its fragments there itself,
    through whatever blueprints and views stand between its compute and the return. Before
    scheduling, only the blueprints inside computes are lowered.

    ```mlir
    func.func @main(%x: tensor<4xf32>) -> tensor<8xf32> {
      %a = spat.scheduled_compute cores [0] (%v = %x : tensor<4xf32>) -> tensor<4xf32> {
        %r = spat.relu %v : tensor<4xf32>
        spat.yield %r : tensor<4xf32>
      }
      %b = spat.scheduled_compute cores [1] (%v = %x : tensor<4xf32>) -> tensor<4xf32> {
        %r = spat.tanh %v : tensor<4xf32>
        spat.yield %r : tensor<4xf32>
      }
      %y = spat.blueprint fragment_assembly %a, %b disjoint complete
          operand [0, 0, 1] source [0, 2, 0] offsets [0, 6, 2] sizes [2, 2, 4]
          : tensor<4xf32>, tensor<4xf32> -> tensor<8xf32>
      func.return %y : tensor<8xf32>
    }
    ```
    """

    name = "lower-spatial-blueprints"

    @works_on("graph", "channels")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        if any(isinstance(each, GraphOp | CoreBase) for each in function.body.ops):
            apply_patterns(function, [AssembleInCore()], repeat=False)
        else:
            lower_blueprints(function)


def lower_blueprints(function: FuncOp) -> None:
    """Leaves a function of scheduled computes with no blueprint, and with nothing to return."""
    merge_phases(function)
    if not any(isinstance(op, ScheduledOp) for op in function.body.ops):
        idle = spatial.ScheduledComputeOp([], [], Region(Block([spatial.YieldOp()])), placement=[0])
        Rewriter.insert_op(idle, InsertPoint.at_start(function.body.block))
    if any(map(_is_left_to_lower, ops_inside(function))):
        for patterns in (
            [SinkBlueprints(), StoreResults()],
            [DropUnusedResults(), AssembleInCore()],
        ):
            apply_patterns(function, patterns, repeat=False)
            erase_dead_ops(function)


def _is_left_to_lower(op: Operation) -> bool:
    return type(op) in (spatial.BlueprintOp, ReturnOp) and bool(op.operands)
