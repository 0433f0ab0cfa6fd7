"""Pads, in terms of ops that bufferization knows."""

from xdsl.dialects import tensor
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.provenance import pad_value
from pimdsl.building.emitter import Emitter
from pimdsl.building.fills import fill_like
from pimdsl.building.rewriting import replace_keeping_origin
from pimdsl.ir.elements import is_data
from pimdsl.ir.shapes import shape_of


class ExpandPad(RewritePattern):
    """A pad is a fill, into which its source is inserted."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.PadOp, rewriter: PatternRewriter) -> None:
        if not is_data(op.result):
            return
        emit = Emitter(InsertPoint.before(op), rewriter)
        fill = emit.insert(fill_like(emit, pad_value(op), op.result))
        fill.attributes.update(op.attributes)
        fill.dest.name_hint = op.result.name_hint
        corner, sizes = op.static_low.get_values(), shape_of(op.source)
        insertion = tensor.InsertSliceOp.get(
            op.source, fill.results[0], static_sizes=sizes, static_offsets=corner
        )
        replace_keeping_origin(op, insertion, rewriter)
