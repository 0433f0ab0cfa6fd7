"""A pattern for each collective, which picks its tree or ring."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from xdsl.dialects import shard
from xdsl.dialects.shard import ReductionKind
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from pimdsl.building.linear import Linear
from pimdsl.dialects import spatial
from pimdsl.dialects.spatial.collectives import QueryOp
from pimdsl.dialects.spatial.compute_base import compute_around
from pimdsl.dialects.spatial.grids import GridGroups, GridUser, RootedOp, root_of
from pimdsl.ir.elements import is_integer
from pimdsl.ir.shapes import dense_strides, shape_of
from pimdsl.transforms.lower_spatial_collectives import rings, trees
from pimdsl.transforms.lower_spatial_collectives.member import Member
from pimdsl.transforms.lower_spatial_collectives.trees import BinomialTree, Combine

_COMBINES = {
    ReductionKind.SUM: spatial.VAddOp,
    ReductionKind.PRODUCT: spatial.VMulOp,
    ReductionKind.MAX: spatial.VMaxOp,
}


def _reduced(
    emit: Member,
    op: shard.ReduceOp | shard.AllReduceOp | spatial.ReduceScatterOp,
    reduce: Callable[[SSAValue, Combine], SSAValue],
) -> SSAValue:
    """The chip has no minimum, so that is the mirrored maximum of the mirrored inputs."""

    def mirrored(value: SSAValue) -> SSAValue:
        """-x or, as the least integer has no negative, -1 - x."""
        pivot = emit.constant(-1 if is_integer(value) else 0, shape_of(value))
        return emit(spatial.VSubOp(pivot, value))

    if op.reduction.data == ReductionKind.MIN:
        return mirrored(reduce(mirrored(op.input), spatial.VMaxOp))
    return reduce(op.input, _COMBINES[op.reduction.data])


def _root_rank(op: RootedOp) -> Linear:
    terms = zip(root_of(op), dense_strides(GridGroups.of(op).shape), strict=True)
    return sum((Linear.of(at) * stride for at, stride in terms), Linear())


class LowerGridUser(RewritePattern):
    """Replaces an op of one kind, in a batch, by what each member of its group does."""

    OP: ClassVar[Any]

    @abstractmethod
    def lower(self, op: Any, emit: Member) -> SSAValue | Sequence[SSAValue]: ...

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GridUser, rewriter: PatternRewriter) -> None:
        if isinstance(op, self.OP) and (compute := compute_around(op)):
            results = self.lower(op, Member(op, compute, rewriter))
            rewriter.replace(op, [], [results] if isinstance(results, SSAValue) else results)


class LowerQuery(LowerGridUser):
    OP = QueryOp

    def lower(self, op: QueryOp, emit: Member) -> list[SSAValue]:
        return list(map(emit.index, emit.lookup(emit.lane, *op.answers())))


class LowerAllReduce(LowerGridUser):
    OP = shard.AllReduceOp

    def lower(self, op: shard.AllReduceOp, emit: Member) -> SSAValue:
        tree = BinomialTree(emit, Linear())
        return tree.broadcast(emit, _reduced(emit, op, lambda x, f: tree.reduce(emit, x, f)))


class LowerReduce(LowerGridUser):
    OP = shard.ReduceOp

    def lower(self, op: shard.ReduceOp, emit: Member) -> SSAValue:
        tree = BinomialTree(emit, _root_rank(op))
        total = _reduced(emit, op, lambda x, f: tree.reduce(emit, x, f))
        return emit.choose(tree.node, lambda e: e.constant(0, shape_of(total)), lambda _: total)


class LowerBroadcast(LowerGridUser):
    OP = shard.BroadcastOp

    def lower(self, op: shard.BroadcastOp, emit: Member) -> SSAValue:
        return BinomialTree(emit, _root_rank(op)).broadcast(emit, op.input)


class LowerGather(LowerGridUser):
    OP = shard.GatherOp

    def lower(self, op: shard.GatherOp, emit: Member) -> SSAValue:
        axis = op.gather_axis.value.data
        return trees.gather(emit, _root_rank(op), op.input, axis, shape_of(op.result))


class LowerScatter(LowerGridUser):
    OP = shard.ScatterOp

    def lower(self, op: shard.ScatterOp, emit: Member) -> SSAValue:
        axis = op.scatter_axis.value.data
        return trees.scatter(emit, _root_rank(op), op.input, axis, shape_of(op.result))


class LowerShift(LowerGridUser):
    OP = shard.ShiftOp

    def lower(self, op: shard.ShiftOp, emit: Member) -> SSAValue:
        at_edge = None if "rotate" in op.properties else lambda e: e.constant(0, shape_of(op.input))
        return rings.shift(emit, op.input, op.offset.value.data, at_edge)


class LowerAllGather(LowerGridUser):
    OP = spatial.AllGatherOp

    def lower(self, op: spatial.AllGatherOp, emit: Member) -> SSAValue:
        return rings.all_gather(emit, op.input, op.gather_axis.value.data, shape_of(op.result))


class LowerReduceScatter(LowerGridUser):
    OP = spatial.ReduceScatterOp

    def lower(self, op: spatial.ReduceScatterOp, emit: Member) -> SSAValue:
        axis = op.scatter_axis.value.data
        return _reduced(emit, op, lambda x, f: rings.reduce_scatter(emit, x, axis, f))


class LowerUpdateHalo(LowerGridUser):
    OP = spatial.UpdateHaloOp

    def lower(self, op: spatial.UpdateHaloOp, emit: Member) -> SSAValue:
        axis, (low, high) = op.halo_axis.value.data, op.halo_sizes.get_values()
        return rings.update_halo(emit, op.input, axis, low, high, op.rotate is not None)


PATTERNS = (
    LowerQuery(),
    LowerAllReduce(),
    LowerReduce(),
    LowerBroadcast(),
    LowerGather(),
    LowerScatter(),
    LowerShift(),
    LowerAllGather(),
    LowerReduceScatter(),
    LowerUpdateHalo(),
)
