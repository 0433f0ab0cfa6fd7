"""Folding a ReLU into the crossbar call before it, which then applies it for nothing."""

from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from pimdsl.building.emitter import RESHAPES
from pimdsl.dialects import spatial


def _sole_product(value: SSAValue) -> spatial.VmmOp | None:
    """The `vmm` that makes all of `value` and nothing else, perhaps part by part in loops."""
    op = value.owner
    if not value.has_one_use():
        return None
    if isinstance(op, RESHAPES):
        return _sole_product(op.src)
    if isinstance(op, scf.ForOp) and len(op.results) == 1:
        put = op.body.block.args[1].get_user_of_unique_use()
        if (
            isinstance(op.iter_args[0].owner, tensor.EmptyOp)
            and isinstance(put, tensor.InsertSliceOp)
            and put.result.get_user_of_unique_use() is op.body.block.last_op
        ):
            return _sole_product(put.source)
    return op if isinstance(op, spatial.VmmOp) else None


class FoldReluIntoVmm(RewritePattern):
    """Lets the matrix unit apply a ReLU that is the only user of its results."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.ReluOp, rewriter: PatternRewriter) -> None:
        if op.input.type == op.result.type and (product := _sole_product(op.input)):
            product.relu = UnitAttr()
            rewriter.notify_op_modified(product)
            rewriter.replace(op, [], [op.input])
