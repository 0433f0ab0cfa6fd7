"""Evaluating ops on constants, and replacing ops without keeping their old weights in memory."""

from numpy.typing import ArrayLike
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from pimdsl.building.plans import constant_operands, insert_for
from pimdsl.dialects import onnx
from pimdsl.dialects.pim.constants import ConstantBase
from pimdsl.interpreters.onnx import evaluate
from pimdsl.ir.shapes import size_of


def constant_for(origin: Operation, values: ArrayLike, rewriter: PatternRewriter) -> SSAValue:
    return insert_for(origin, onnx.ConstantOp(values), rewriter)


def replace(op: Operation, value: SSAValue, rewriter: PatternRewriter) -> None:
    """Replaces an op, and erases what only it used."""
    sources = [operand.owner for operand in op.operands]
    rewriter.replace(op, [], [value])
    while sources:
        source = sources.pop()
        if not isinstance(source, onnx.OnnxOp | ConstantBase):
            continue
        if source.parent is not None and not source.result.uses:
            sources += [operand.owner for operand in source.operands]
            rewriter.erase(source)
            source.properties.clear()  # Else a weight lives on until the cycle collector runs.


class FoldConstants(RewritePattern):
    """An op on constants is a constant."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: onnx.OnnxOp, rewriter: PatternRewriter) -> None:
        if (arrays := constant_operands(op)) and all(map(size_of, (*op.operands, op.result))):
            replace(op, constant_for(op, evaluate(op, arrays), rewriter), rewriter)
