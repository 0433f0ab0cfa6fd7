"""The pass from collectives to blocking transfers."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from pimdsl.analysis.sharding import require_agreement, require_supported, unused_grids
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial.compute_base import ComputeOp, compute_around
from pimdsl.dialects.spatial.grids import GridUser, grid_users
from pimdsl.ir.diagnostics import IRError
from pimdsl.transforms.lower_spatial_collectives.patterns import PATTERNS


def _lower_all_in(compute: ComputeOp) -> None:
    for frame in compute.frames():
        for op, executions in frame.walk():
            if isinstance(op, GridUser):
                require_agreement(op, executions)
    apply_patterns(compute, PATTERNS, repeat=False)
    for op in grid_users(compute):
        raise IRError(op, "is a collective that pimdsl cannot lower")
    erase_dead_ops(compute)


@dataclass(frozen=True)
class LowerSpatialCollectivesPass(ModulePass):
    """Makes the collectives in scheduled batches trees or rings of blocking channel transfers.

    Lane i of a batch is point i of the grid. The number of ops does not grow with the grid: peers
    come from tables, and queries become lookups. A collective is refused unless all members of a
    group reach it in the same iterations, so the transfers cannot deadlock.

    ```mlir
    shard.grid @grid(shape = 3)
    func.func @main(%x: tensor<3x8xf32>) -> tensor<3x8xf32> {
      %e = tensor.empty() : tensor<3x8xf32>
      %r = spat.scheduled_compute_batch %i = 0 to 3 cores [0, 1, 2] (%in = %x : tensor<3x8xf32>)
          shared_outs(%out = %e : tensor<3x8xf32>) {
        %own = tensor.extract_slice %in[%i, 0] [1, 8] [1, 1] : tensor<3x8xf32> to tensor<8xf32>
        %y = shard.broadcast %own on @grid grid_axes = [0] root = [0]
            : (tensor<8xf32>) -> tensor<8xf32>
        spat.in_parallel {
          spat.parallel_insert_slice %y into %out[%i, 0] [1, 8] [1, 1]
              : tensor<8xf32> into tensor<3x8xf32>
        }
      }
      func.return %r : tensor<3x8xf32>
    }
    ```
    """

    name = "lower-spatial-collectives"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        require_supported(function)
        computes: dict[ComputeOp, None] = {}
        for user in grid_users(function):
            if (compute := compute_around(user)) is None:
                raise IRError(user, "stands in no batch; run convert-shard-to-spatial first")
            computes[compute] = None
        for compute in computes:
            _lower_all_in(compute)
        for grid in unused_grids(function) if computes else ():
            Rewriter.erase_op(grid)
