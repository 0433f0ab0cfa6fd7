"""`spat.load_rows` as stores and loads, since an `sld` reads only global memory."""

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Linear
from pimdsl.building.rewriting import with_origin
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.spatial.embeddings import is_view_of_constant
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import shape_of


class ConvertLoadRows(RewritePattern):
    """The indices go through an area that only this core uses, so rounds cannot race."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.LoadRowsOp, rewriter: PatternRewriter) -> None:
        emit, (count, length) = Emitter(InsertPoint.before(op), rewriter), shape_of(op.result)

        def in_global_memory(value: SSAValue) -> SSAValue:
            area = with_origin(op, pim.SpillAreaOp(shape_of(value), element_of(value)))
            rewriter.insert(area, InsertPoint.at_start(_core_around(op).body.block))
            emit.insert(with_origin(op, pim.MemcpCoreToHostOp([value], area.results[0])))
            return area.results[0]

        indices = in_global_memory(op.indices)
        table = op.table if is_view_of_constant(op.table) else in_global_memory(op.table)

        def one_row(emit: Emitter, number: Linear) -> SSAValue:
            row = emit.empty(length, element=element_of(table))
            return emit(with_origin(op, pim.LoadRowOp([indices, table], row, [emit.index(number)])))

        rows = emit.assemble(count, length, one_row)
        rewriter.replace(op, [], [emit.reshape(rows, shape_of(op.result))])


def _core_around(op: Operation) -> CoreBase:
    outer = op.parent_op()
    while outer is not None and not isinstance(outer, CoreBase):
        outer = outer.parent_op()
    if outer is None:
        raise IRError(op, "must be inside a compute")
    return outer
