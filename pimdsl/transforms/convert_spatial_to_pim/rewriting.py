"""Work on rewritten crossbars, as `xdef`, `xwr` and `xmul`."""

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.building.emitter import Emitter
from pimdsl.building.fills import empty_like
from pimdsl.building.linear import Linear
from pimdsl.building.rewriting import replace_keeping_origin, with_origin
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.pim.rewriting import BORROWED_GROUP
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import shape_of


class ConvertGroupOp(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(
        self,
        op: spatial.DefineGroupOp | spatial.WriteRowsOp | spatial.GroupVmmOp,
        rewriter: PatternRewriter,
    ) -> None:
        if isinstance(op, spatial.DefineGroupOp):
            replace_keeping_origin(op, pim.XDefOp(*op.operands), rewriter)
        elif isinstance(op, spatial.WriteRowsOp):
            replace_keeping_origin(op, pim.XWrOp(*op.operands), rewriter)
        else:
            dest = empty_like(Emitter(InsertPoint.before(op), rewriter), op.result)
            new = pim.XMulOp([op.vector], dest, [op.group], op.properties)
            replace_keeping_origin(op, new, rewriter)


class ConvertMatmul(RewritePattern):
    """Takes a group, writes it, multiplies in a loop, and frees the group."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.MatmulOp, rewriter: PatternRewriter) -> None:
        emit = Emitter(InsertPoint.before(op), rewriter)
        (count, rows), (_, columns) = map(shape_of, op.operands)
        group, zero, height = map(emit.index, (BORROWED_GROUP, 0, rows))

        def product(emit: Emitter, row: Linear) -> SSAValue:
            vector = emit.box(op.vectors, [row, 0], [1, rows], rank=1)
            dest = emit.empty(columns, element=element_of(op.result))
            return emit(with_origin(op, pim.XMulOp([vector], dest, [group])))

        emit.insert(with_origin(op, pim.XDefOp(group, height, emit.index(columns))))
        emit.insert(with_origin(op, pim.XWrOp(op.matrix, group, zero, height)))
        result = emit.assemble(count, columns, product)
        emit.insert(with_origin(op, pim.XDefOp(group, zero, zero)))
        rewriter.replace(op, [], [emit.reshape(result, shape_of(op.result))])
