"""Merging ops that only move elements."""

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from pimdsl.building.plans import insert_for
from pimdsl.dialects import onnx
from pimdsl.ir.shapes import permuted, shape_of
from pimdsl.ir.windows import Window
from pimdsl.transforms.onnx_simplify.constants import replace

_RESHAPES = onnx.ReshapeOp | onnx.FlattenOp


def _changes_nothing(op: onnx.OnnxOp) -> bool:
    if op.result.type != op.inputs[0].type:
        return False
    match op:
        case onnx.TransposeOp():
            return list(op.perm.get_values()) == sorted(op.perm.get_values())
        case onnx.PadOp():
            return not any(op.pads.get_values())
        case onnx.SliceOp():
            return set(op.steps.get_values()) <= {1}
        case _:
            return isinstance(op, _RESHAPES | onnx.ExpandOp | onnx.TileOp | onnx.ConcatOp)


class DropIdentity(RewritePattern):
    """An op that leaves every element in its place is its input."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: onnx.OnnxOp, rewriter: PatternRewriter) -> None:
        if _changes_nothing(op):
            replace(op, op.inputs[0], rewriter)


class MergeReshapes(RewritePattern):
    """Of two reshapes in a row, only the second counts."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: onnx.OnnxOp, rewriter: PatternRewriter) -> None:
        if isinstance(op, _RESHAPES) and isinstance(first := op.inputs[0].owner, _RESHAPES):
            merged = onnx.ReshapeOp(first.inputs[0], shape=shape_of(op.result))
            replace(op, insert_for(op, merged, rewriter), rewriter)


class MergeTransposes(RewritePattern):
    """Two transposes in a row are one."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: onnx.TransposeOp, rewriter: PatternRewriter) -> None:
        if isinstance(first := op.inputs[0].owner, onnx.TransposeOp):
            order = permuted(first.perm.get_values(), op.perm.get_values())
            merged = onnx.TransposeOp(first.inputs[0], perm=order)
            replace(op, insert_for(op, merged, rewriter), rewriter)


class FoldPadIntoConv(RewritePattern):
    """Zeros around an image are the convolution's own pads."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: onnx.ConvOp, rewriter: PatternRewriter) -> None:
        pad = op.inputs[0].owner
        if not isinstance(pad, onnx.PadOp) or pad.mode.data != "constant":
            return
        margins = np.array(pad.margins())
        if pad.constant_value.value.data != 0 or margins[:2].any() or margins.min() < 0:
            return
        pads = margins[2:].T.ravel() + Window.of(op.slides()).pads
        merged = onnx.ConvOp(pad.inputs[0], *op.inputs[1:], **op.properties | {"pads": pads})
        replace(op, insert_for(op, merged, rewriter), rewriter)
