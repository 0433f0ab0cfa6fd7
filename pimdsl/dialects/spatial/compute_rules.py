"""The verifier of the four computes."""

from xdsl.dialects.builtin import IndexType

from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.cores import require_cores
from pimdsl.dialects.shapes import require
from pimdsl.dialects.spatial.computes import ComputeOp, InParallelOp, ScheduledOp, YieldOp


def verify_compute(op: ComputeOp) -> None:
    _verify_signature(op)
    _verify_placement(op)
    _verify_terminator(op)


def _verify_signature(op: ComputeOp) -> None:
    require(op.body.blocks, "needs a body")
    expected = (*[IndexType()] * op.BATCH, *op.operand_types)
    require(op.body.blocks[0].arg_types == expected, "block arguments must match the operands")
    require(all(map(is_constant, op.weights)), "weights must be constants")
    require((op.lanes is not None) == op.BATCH, "a batch has lanes, and no other compute does")
    require(op.lane_count > 0, "needs at least one lane")


def _verify_placement(op: ComputeOp) -> None:
    if isinstance(op, ScheduledOp):
        require_cores(op, op.places or [])
    if op.places is not None:
        count = len(op.places)
        require(count == op.lane_count, f"has {count} {op.PLACEMENT} for {op.lane_count} lanes")


def _verify_terminator(op: ComputeOp) -> None:
    last = op.body.blocks[-1].last_op
    if op.BATCH:
        require(isinstance(last, InParallelOp), "must end in spat.in_parallel")
        require(op.result_types == op.shared_outs.types, "results must match shared_outs")
    else:
        require(not op.shared_outs, "only a batch has shared_outs")
        require(isinstance(last, YieldOp), "must end in spat.yield")
        require(last and last.operand_types == op.result_types, "yields must match the results")
