"""Removing the reshapes that are left where two computes were joined."""

from xdsl.dialects import tensor
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from pimdsl.building.emitter import RESHAPES
from pimdsl.ir.shapes import is_static


class CancelReshapes(RewritePattern):
    """Replaces a reshape that undoes earlier ones by the value before those."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: tensor.CollapseShapeOp | tensor.ExpandShapeOp, rewriter: PatternRewriter
    ) -> None:
        value = op.src
        while value.type != op.result.type and isinstance(value.owner, RESHAPES):
            value = value.owner.src
        if value.type == op.result.type and is_static(value):
            rewriter.replace(op, [], [value])
