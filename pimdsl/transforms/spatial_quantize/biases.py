"""Folding the constant that a requantisation adds into the bias of the layer before it."""

import numpy as np
from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.dialects import pim
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial import Function
from pimdsl.ir.elements import is_integer
from pimdsl.ir.shapes import shape_of, tensor_of

_Layer = spat.Conv2DPlanOp | spat.GemmPlanOp


def _layer_behind(value: SSAValue) -> _Layer | None:
    """A layer that is a term of `value`, and of nothing else."""
    op = value.owner
    if not value.has_one_use():
        return None
    if isinstance(op, spat.ElementwisePlanOp) and op.function == Function.ADD:
        terms = (each for each in op.inputs if shape_of(each) == shape_of(value))
        return next(filter(None, map(_layer_behind, terms)), None)
    return op if isinstance(op, _Layer) else None


class FoldAddendIntoBias(RewritePattern):
    """A layer starts its sums from the bias, so a constant for each channel is free there."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spat.ElementwisePlanOp, rewriter: PatternRewriter) -> None:
        if op.function != Function.ADD or not is_integer(op.result):
            return
        sums, addend = op.inputs[0], constant_array(op.inputs[1])
        if addend is None or (layer := _layer_behind(sums)) is None:
            return
        axis = 1 if isinstance(layer, spat.Conv2DPlanOp) else -1
        if addend.size != addend.shape[axis] or shape_of(sums) != shape_of(op.result):
            return
        channels = shape_of(sums)[axis]
        bias = np.broadcast_to(addend.ravel(), channels).astype(np.int64)
        if layer.bias is not None:
            bias = bias + np.asarray(constant_array(layer.bias))
        constant = pim.ConstantOp(bias, tensor_of([channels], i64))
        rewriter.insert(constant, InsertPoint.before(layer))
        layer.operands = [layer.input, layer.weight, constant.result]
        rewriter.notify_op_modified(layer)
        rewriter.replace(op, [], [sums])
