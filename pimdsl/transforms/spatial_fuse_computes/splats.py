"""Making constants with a single value where they are used."""

from xdsl.dialects import tensor
from xdsl.ir import BlockArgument, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.loops import steps_of
from pimdsl.building.emitter import Emitter
from pimdsl.dialects.pim.constants import splat_value
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import shape_of
from pimdsl.transforms.spatial_fuse_computes.joining import join


class PullInSplat(RewritePattern):
    """Makes a constant with a single value in the body, if that is no dearer than keeping it."""

    has_matched = False

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GraphOp, rewriter: PatternRewriter) -> None:
        runs_once = op.lane_count * steps_of(op.parent) == 1
        splats = [
            (argument, fill)
            for fill, argument in zip(map(splat_value, op.inputs), op.input_args, strict=True)
            if fill is not None and (fill == 0 or runs_once) and argument.uses
        ]
        for argument, fill in splats:
            _replace_reads(argument, fill, rewriter)
        if splats:
            join([op], rewriter)
            self.has_matched = True


def _replace_reads(argument: BlockArgument, fill: float, rewriter: PatternRewriter) -> None:
    """Fills just the slices that the body takes, if it takes nothing else."""

    def filled(like: SSAValue, point: InsertPoint) -> SSAValue:
        return Emitter(point, rewriter).filled(fill, *shape_of(like), element=element_of(like))

    users = [use.operation for use in argument.uses]
    if all(isinstance(each, tensor.ExtractSliceOp) and not each.sizes for each in users):
        for user in users:
            rewriter.replace(user, [], [filled(user.results[0], InsertPoint.before(user))])
    else:
        whole = filled(argument, InsertPoint.at_start(argument.block))
        rewriter.replace_all_uses_with(argument, whole)
