"""Putting loose ops into computes, and matrices where a compute can keep them."""

from xdsl.dialects import tensor
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.building.emitter import RESHAPES
from pimdsl.building.rewriting import sink_into
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial import GraphComputeOp, YieldOp
from pimdsl.dialects.spatial.compute_base import compute_around
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import is_static
from pimdsl.transforms.spatial_fuse_computes.joining import inherit


class WrapLooseOp(RewritePattern):
    """Gives an op that stands in the function, or in a loop there, a compute of its own."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: WorkOp, rewriter: PatternRewriter) -> None:
        if compute_around(op) is not None:
            return
        if not all(map(is_static, (*op.operands, *op.results))):
            raise IRError(op, "an op outside a compute needs static shapes")
        is_product = isinstance(op, spatial.VmmOp)
        inputs = list(dict.fromkeys(op.operands[:1] if is_product else op.operands))
        block = Block(arg_types=[value.type for value in inputs])
        inner = op.clone(dict(zip(inputs, block.args, strict=True)))
        block.add_ops([inner, YieldOp(*inner.results)])
        weights = [_take_in_matrix(op, inner, rewriter)] if is_product else []
        compute = GraphComputeOp(weights, inputs, Region(block), result_types=op.result_types)
        inherit(compute, op)
        rewriter.replace(op, compute)
        sink_into(compute, rewriter)


def _take_in_matrix(op: Operation, inner: Operation, rewriter: PatternRewriter) -> SSAValue:
    """Repeats in the body the views that lead to a product's matrix, and gives their constant."""
    constant, user, index = op.operands[1], inner, 1
    while isinstance(view := constant.owner, (tensor.ExtractSliceOp, *RESHAPES)):
        copy = rewriter.insert(view.clone(), InsertPoint.before(user))
        user.operands[index] = copy.results[0]
        constant, user, index = view.operands[0], copy, 0
    if not is_constant(constant):
        raise IRError(op, "its matrix must be a constant, since crossbars are written once")
    assert inner.parent is not None
    user.operands[index] = inner.parent.insert_arg(constant.type, 0)
    return constant


class CaptureMatrixInputs(RewritePattern):
    """An input is fetched at run time, so a body must name the constant behind a matrix itself."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GraphOp, rewriter: PatternRewriter) -> None:
        for value, argument in zip(op.inputs, op.input_args, strict=True):
            if _is_matrix(argument):
                rewriter.replace_all_uses_with(argument, value)
                sink_into(op, rewriter)


def _is_matrix(value: SSAValue) -> bool:
    return any(
        _is_matrix(use.operation.results[0])
        if isinstance(use.operation, (tensor.ExtractSliceOp, *RESHAPES))
        else isinstance(use.operation, spatial.VmmOp) and use.index == 1
        for use in value.uses
    )
