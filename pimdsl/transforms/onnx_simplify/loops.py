"""Dropping what a loop collects for nobody, such as Y where only an LSTM's last state is used."""

from xdsl.dialects import scf
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from pimdsl.analysis.loops import carried_by, collecting_op, yield_of


class DropUnusedCollector(RewritePattern):
    """Removes a tensor that a loop carries, if no step reads it and nothing after uses it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.ForOp, rewriter: PatternRewriter) -> None:
        for place, (carried, result) in enumerate(zip(carried_by(op), op.results, strict=True)):
            if result.uses or (put := collecting_op(carried)) is None:
                continue
            ending = yield_of(op)
            rewriter.replace(
                ending, scf.YieldOp(*ending.operands[:place], *ending.operands[place + 1 :])
            )
            rewriter.erase(put)
            rewriter.erase_block_argument(carried)
            initial = [*op.iter_args[:place], *op.iter_args[place + 1 :]]
            body = rewriter.move_region_contents_to_new_regions(op.body)
            loop = scf.ForOp(op.lb, op.ub, op.step, initial, body)
            loop.attributes, loop.location = dict(op.attributes), op.location
            rewriter.replace(op, loop, [*loop.results[:place], None, *loop.results[place:]])
            return
