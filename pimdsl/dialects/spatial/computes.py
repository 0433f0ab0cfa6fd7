"""Computes: the work of one core, or of equal lanes, before and after scheduling."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition, traits_def
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import HasCanonicalizationPatternsTrait, Pure

from pimdsl.dialects.spatial.canonicalization import (
    DropUnusedOperands,
    DropUnusedResults,
    ForwardYieldedArguments,
    UnbatchSingleLane,
)
from pimdsl.dialects.spatial.compute_base import ComputeOp
from pimdsl.dialects.spatial.compute_rules import verify_compute
from pimdsl.dialects.spatial.schedule_rules import verify_scheduled
from pimdsl.dialects.spatial.yields import (
    BlockYieldOp,
    InParallelOp,
    ParallelInsertSliceOp,
    YieldOp,
)

__all__ = [
    "BlockYieldOp",
    "ComputeOp",
    "GraphComputeBatchOp",
    "GraphComputeOp",
    "GraphOp",
    "InParallelOp",
    "ParallelInsertSliceOp",
    "ScheduledComputeBatchOp",
    "ScheduledComputeOp",
    "ScheduledOp",
    "YieldOp",
]


class _Canonicalizes(HasCanonicalizationPatternsTrait):
    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        return (
            ForwardYieldedArguments(),
            DropUnusedResults(),
            DropUnusedOperands(),
            UnbatchSingleLane(GraphComputeOp, ScheduledComputeOp),
        )


class GraphOp(ComputeOp):
    """A compute before scheduling. Lanes of one group share a core and its crossbars."""

    SCHEDULED: ClassVar = False
    PLACEMENT: ClassVar = "groups"

    traits = traits_def(Pure(), _Canonicalizes())

    def verify_(self) -> None:
        verify_compute(self)


class ScheduledOp(ComputeOp):
    """All that one or more cores do. It exchanges data with others, so it is never dead code."""

    SCHEDULED: ClassVar = True
    PLACEMENT: ClassVar = "cores"

    traits = traits_def(_Canonicalizes())

    def verify_(self) -> None:
        verify_scheduled(self, verify_compute(self))


@irdl_op_definition
class GraphComputeOp(GraphOp):
    """Work for one core, with constant `[weights]` for its crossbars and `(inputs)`.

    Computes that name the same group share a core. One that names none has a group of its own.
    With `phases [2]` after its group, its weights are written to crossbars in phase 2 of each run.

    ```mlir
    %m = pim.constant #pim.values<[0.5]> : tensor<8x4xf32>
    %r = spat.graph_compute [%w = %m : tensor<8x4xf32>] (%v = %a : tensor<8xf32>) -> tensor<4xf32> {
      %y = spat.vmm %v, %w : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
      spat.yield %y : tensor<4xf32>
    }
    ```
    """

    name = "spat.graph_compute"

    BATCH: ClassVar = False


@irdl_op_definition
class GraphComputeBatchOp(GraphOp):
    """Equal, independent lanes, which write disjoint boxes of the shared outputs.

    A lane fetches only the boxes that it takes from an input with `tensor.extract_slice` at the top
    level of the body. For any other use, it needs the whole input.

    ```mlir
    %e = tensor.empty() : tensor<4x8xf32>
    %r = spat.graph_compute_batch %lane = 0 to 4 groups [0, 0, 1, 1] (%x = %a : tensor<4x8xf32>)
        shared_outs(%out = %e : tensor<4x8xf32>) {
      %row = tensor.extract_slice %x[%lane, 0] [1, 8] [1, 1] : tensor<4x8xf32> to tensor<8xf32>
      %y = spat.relu %row : tensor<8xf32>
      spat.in_parallel {
        spat.parallel_insert_slice %y into %out[%lane, 0] [1, 8] [1, 1]
            : tensor<8xf32> into tensor<4x8xf32>
      }
    }
    ```
    """

    name = "spat.graph_compute_batch"

    BATCH: ClassVar = True


@irdl_op_definition
class ScheduledComputeOp(ScheduledOp):
    """All that one core does. Its inputs are the function's arguments and constants.

    ```mlir
    %r = spat.scheduled_compute cores [3] (%x = %a : tensor<8xf32>) -> tensor<8xf32> {
      %y = spat.relu %x : tensor<8xf32>
      spat.yield %y : tensor<8xf32>
    }
    ```
    """

    name = "spat.scheduled_compute"

    BATCH: ClassVar = False


@irdl_op_definition
class ScheduledComputeBatchOp(ScheduledOp):
    """All that several cores do, a lane each.

    A `parallel_insert_slice` may stand anywhere in the body, so that a core can hand over each part
    of a result as soon as it has it.

    ```mlir
    %e = tensor.empty() : tensor<2x8xf32>
    %r = spat.scheduled_compute_batch %lane = 0 to 2 cores [4, 5] (%x = %a : tensor<2x8xf32>)
        shared_outs(%out = %e : tensor<2x8xf32>) {
      %row = tensor.extract_slice %x[%lane, 0] [1, 8] [1, 1] : tensor<2x8xf32> to tensor<8xf32>
      %y = spat.relu %row : tensor<8xf32>
      spat.in_parallel {
        spat.parallel_insert_slice %y into %out[%lane, 0] [1, 8] [1, 1]
            : tensor<8xf32> into tensor<2x8xf32>
      }
    }
    ```
    """

    name = "spat.scheduled_compute_batch"

    BATCH: ClassVar = True
