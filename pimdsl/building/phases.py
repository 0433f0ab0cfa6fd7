"""The phases of a scheduled compute. They say nothing that the order of its ops does not."""

from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.dialects.spatial import BlockYieldOp, InParallelOp, YieldOp
from pimdsl.dialects.spatial.computes import ComputeOp


def merge_phases(op: ComputeOp) -> None:
    """Makes the body a single block, which ends in `spat.yield` or `spat.in_parallel`."""
    block = op.body.blocks[0]
    while isinstance(ending := block.last_op, BlockYieldOp):
        values, following = list(ending.values), ending.successor
        block.erase_op(ending)
        if following is not None:
            Rewriter.inline_block(following, InsertPoint.at_end(block), values)
        else:
            block.add_op(InParallelOp(Region(Block())) if op.BATCH else YieldOp(*values))
