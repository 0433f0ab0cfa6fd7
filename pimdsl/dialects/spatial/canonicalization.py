"""What `canonicalize` does to computes."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.dialects.spatial.compute_base import ComputeOp
from pimdsl.dialects.spatial.yields import InParallelOp, ParallelInsertSliceOp, YieldOp


def _terminator(op: ComputeOp) -> Operation:
    last = op.body.blocks[-1].last_op
    assert last is not None
    return last


def _replace(
    op: ComputeOp,
    rewriter: PatternRewriter,
    *,
    arguments: Sequence[BlockArgument],
    results: Sequence[SSAValue],
    plain: type[ComputeOp] | None = None,
) -> None:
    """Keeps only these arguments and results. A batch that becomes `plain` has only inputs."""
    operand = dict(zip(op.arguments, op.operands, strict=True))
    weights, inputs, shared = (
        [operand[each] for each in group if each in arguments]
        for group in (op.weight_args, op.input_args, op.shared_args)
    )
    entry = op.body.blocks[0]
    for argument in entry.args[op.BATCH and plain is None :]:
        if argument not in arguments:
            rewriter.erase_block_argument(argument)
    new = (plain or type(op))(
        weights,
        inputs + shared if plain else inputs,
        rewriter.move_region_contents_to_new_regions(op.body),
        shared_outs=() if plain else shared,
        result_types=[result.type for result in results],
        lanes=op.lane_count if op.BATCH and not plain else None,
        placement=op.places,
        phases=op.lane_phases,
    )
    new.attributes.update(op.attributes)
    new.location = op.location
    replacement = dict(zip(results, new.results, strict=True))
    rewriter.replace(op, new, [replacement.get(result) for result in op.results])


class ForwardYieldedArguments(RewritePattern):
    """A result that is just an operand needs no core. If all are, the compute is dead."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        if op.BATCH or op.SCHEDULED:
            return
        for result, value in zip(op.results, _terminator(op).operands, strict=True):
            if result.uses and isinstance(value, BlockArgument):
                rewriter.replace_all_uses_with(result, op.operands[value.index])


class DropUnusedResults(RewritePattern):
    """Drops a result that nothing uses, with the yield or the writes that give it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        used = [result for result in op.results if result.uses]
        if len(used) == len(op.results):
            return
        unused = [
            shared
            for shared, result in zip(op.shared_args, op.results, strict=False)
            if not result.uses
        ]
        for use in [use for shared in unused for use in shared.uses]:
            rewriter.erase(use.operation)
        if not op.BATCH:
            terminator = _terminator(op)
            terminator.operands = [terminator.operands[result.index] for result in used]
            rewriter.notify_op_modified(terminator)
        arguments = [each for each in op.arguments if each not in unused]
        _replace(op, rewriter, arguments=arguments, results=used)


class DropUnusedOperands(RewritePattern):
    """Drops the weights and inputs that the body does not use."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        kept = [each for each in op.arguments if each.uses or each in op.shared_args]
        if len(kept) < len(op.arguments):
            _replace(op, rewriter, arguments=kept, results=op.results)


@dataclass
class UnbatchSingleLane(RewritePattern):
    """A batch of one lane is a plain compute, unless a core hands over its results in parts."""

    graph: type[ComputeOp]
    scheduled: type[ComputeOp]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        ending = _terminator(op)
        if op.lane is None or op.lane_count != 1 or not isinstance(ending, InParallelOp):
            return
        writes = [each for each in op.walk() if isinstance(each, ParallelInsertSliceOp)]
        whole = [each for each in writes if each.parent_op() is ending and _is_whole(each)]
        if op.SCHEDULED and not len(whole) == len(writes) == len(op.results):
            return
        start = InsertPoint.at_start(op.body.blocks[0])
        zero = rewriter.insert(arith.ConstantOp(IntegerAttr(0, IndexType())), start)
        rewriter.replace_all_uses_with(op.lane, zero.result)
        values: dict[SSAValue, SSAValue] = {}
        for shared, initial in zip(op.shared_args, op.shared_outs, strict=True):
            # There is nothing to fetch from an empty tensor.
            is_empty = isinstance(initial.owner, tensor.EmptyOp)
            empty = tensor.EmptyOp((), shared.type)
            values[shared] = rewriter.insert(empty, start).tensor if is_empty else shared
        for write in writes:
            values[write.dest] = _inserted(write, values[write.dest], rewriter, ending)
        rewriter.replace(ending, YieldOp(*values.values()))
        plain = self.scheduled if op.SCHEDULED else self.graph
        _replace(op, rewriter, arguments=op.arguments, results=op.results, plain=plain)


def _is_whole(write: ParallelInsertSliceOp) -> bool:
    return write.source.type == write.dest.type


def _inserted(
    write: ParallelInsertSliceOp, dest: SSAValue, rewriter: PatternRewriter, before: Operation
) -> SSAValue:
    if _is_whole(write):
        return write.source
    insert = tensor.InsertSliceOp.create(
        operands=[write.source, dest, *write.operands[2:]],
        result_types=[dest.type],
        properties=dict(write.properties),
    )
    return rewriter.insert(insert, InsertPoint.before(before)).result
