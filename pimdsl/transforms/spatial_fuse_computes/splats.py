"""Making constants with a single value where they are used."""

from xdsl.dialects import tensor
from xdsl.ir import BlockArgument
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.building.emitter import Emitter
from pimdsl.dialects.pim.constants import splat_value
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.ir.shapes import shape_of
from pimdsl.transforms.spatial_fuse_computes.joining import join


class PullInSplat(RewritePattern):
    """Makes a constant with a single value in the body, if that is no dearer than keeping it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GraphOp, rewriter: PatternRewriter) -> None:
        for value, argument in zip(op.inputs, op.input_args, strict=True):
            fill = splat_value(value)
            if fill is None or (fill != 0 and op.lane_count > 1):
                continue
            if argument.uses:
                _replace_reads(argument, fill, rewriter)
                join([op], rewriter)
                return


def _replace_reads(argument: BlockArgument, fill: float, rewriter: PatternRewriter) -> None:
    """Fills just the slices that the body takes, if it takes nothing else."""
    users = [use.operation for use in argument.uses]
    if all(isinstance(each, tensor.ExtractSliceOp) and not each.sizes for each in users):
        for user in users:
            emit = Emitter(InsertPoint.before(user))
            rewriter.replace(user, [], [emit.filled(fill, *shape_of(user.results[0]))])
    else:
        emit = Emitter(InsertPoint.at_start(argument.block))
        argument.replace_all_uses_with(emit.filled(fill, *shape_of(argument)))
