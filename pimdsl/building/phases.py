"""The phases of a scheduled compute. They say nothing that the order of its ops does not."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Region
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.building.rewriting import apply_patterns, inline_block
from pimdsl.dialects.spatial import BlockYieldOp, InParallelOp, YieldOp
from pimdsl.dialects.spatial.computes import ComputeOp


def merge_phases(function: FuncOp) -> None:
    computes = (op for op in function.body.ops if isinstance(op, ComputeOp))
    if any(isinstance(op.body.blocks[0].last_op, BlockYieldOp) for op in computes):
        apply_patterns(function, [MergePhases()], repeat=False)


class MergePhases(RewritePattern):
    """Makes a body a single block, which ends in `spat.yield` or `spat.in_parallel`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        block = op.body.blocks[0]
        while isinstance(ending := block.last_op, BlockYieldOp):
            values, following = list(ending.values), ending.successor
            if following is None:
                last = InParallelOp(Region(Block())) if op.BATCH else YieldOp(*values)
                rewriter.replace(ending, last)
            else:
                rewriter.erase(ending)
                inline_block(following, InsertPoint.at_end(block), values, rewriter)
                op.body.erase_block(following)
                rewriter.notify_op_modified(op)
