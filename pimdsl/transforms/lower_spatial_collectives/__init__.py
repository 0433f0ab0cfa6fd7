"""The pass from collectives to blocking transfers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import shard
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.shard import ReductionKind
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from pimdsl.analysis.sharding import require_agreement, require_supported, unused_grids
from pimdsl.building.linear import Linear
from pimdsl.building.rewriting import erase_dead_ops
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial.collectives import QueryOp
from pimdsl.dialects.spatial.compute_base import ComputeOp, compute_around
from pimdsl.dialects.spatial.grids import GridGroups, GridUser, RootedOp, grid_users, root_of
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import dense_strides, shape_of
from pimdsl.transforms.lower_spatial_collectives import rings, trees
from pimdsl.transforms.lower_spatial_collectives.member import Member
from pimdsl.transforms.lower_spatial_collectives.trees import BinomialTree, Combine

_COMBINES = {
    ReductionKind.SUM: spatial.VAddOp,
    ReductionKind.PRODUCT: spatial.VMulOp,
    ReductionKind.MAX: spatial.VMaxOp,
}


def _zeros(emit: Member, like: SSAValue) -> SSAValue:
    return emit.filled(0.0, *shape_of(like))


def _reduced(
    emit: Member,
    op: shard.ReduceOp | shard.AllReduceOp | spatial.ReduceScatterOp,
    reduce: Callable[[SSAValue, Combine], SSAValue],
) -> SSAValue:
    """The chip has no minimum, so that is the negated maximum of the negated inputs."""

    def negated(value: SSAValue) -> SSAValue:
        return emit(spatial.VSubOp(_zeros(emit, value), value))

    if op.reduction.data == ReductionKind.MIN:
        return negated(reduce(negated(op.input), spatial.VMaxOp))
    return reduce(op.input, _COMBINES[op.reduction.data])


def _root_rank(op: RootedOp) -> Linear:
    terms = zip(root_of(op), dense_strides(GridGroups.of(op).shape), strict=True)
    return sum((Linear.of(at) * stride for at, stride in terms), Linear())


def _lower_collective(emit: Member, op: GridUser) -> SSAValue:
    data, shape = op.operands[0], shape_of(op.results[0])
    match op:
        case shard.AllReduceOp():
            tree = BinomialTree(emit, Linear())
            return tree.broadcast(emit, _reduced(emit, op, lambda x, f: tree.reduce(emit, x, f)))
        case shard.ReduceOp():
            tree = BinomialTree(emit, _root_rank(op))
            total = _reduced(emit, op, lambda x, f: tree.reduce(emit, x, f))
            return emit.choose(tree.node, lambda e: _zeros(e, data), lambda _: total)
        case shard.BroadcastOp():
            return BinomialTree(emit, _root_rank(op)).broadcast(emit, data)
        case shard.GatherOp():
            return trees.gather(emit, _root_rank(op), data, op.gather_axis.value.data, shape)
        case shard.ScatterOp():
            return trees.scatter(emit, _root_rank(op), data, op.scatter_axis.value.data, shape)
        case shard.ShiftOp():
            at_edge = None if "rotate" in op.properties else lambda e: _zeros(e, data)
            return rings.shift(emit, data, op.offset.value.data, at_edge)
        case spatial.AllGatherOp():
            return rings.all_gather(emit, data, op.gather_axis.value.data, shape)
        case spatial.ReduceScatterOp():
            axis = op.scatter_axis.value.data
            return _reduced(emit, op, lambda x, f: rings.reduce_scatter(emit, x, axis, f))
        case spatial.UpdateHaloOp():
            axis, (low, high) = op.halo_axis.value.data, op.halo_sizes.get_values()
            return rings.update_halo(emit, data, axis, low, high, op.rotate is not None)
        case _:
            raise IRError(op, "is a collective that pimdsl cannot lower")


def _lower(op: GridUser, compute: ComputeOp) -> Sequence[SSAValue]:
    emit = Member(op, compute)
    if isinstance(op, QueryOp):
        return list(map(emit.index, emit.lookup(emit.lane, *op.answers())))
    return [_lower_collective(emit, op)]


def _lower_all_in(compute: ComputeOp) -> None:
    for frame in compute.frames():
        for op, executions in frame.walk():
            if isinstance(op, GridUser):
                require_agreement(op, executions)
    for op in list(grid_users(compute)):
        Rewriter.replace_op(op, [], _lower(op, compute))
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
