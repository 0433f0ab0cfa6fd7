"""Keeps NaN out of the branch that a `Where` does not choose.

The chip computes both branches, and no instruction gets rid of a NaN. So `Where(x > 0, Log(x), 0)`
is read as `Where(x > 0, Log(Where(x > 0, x, 1)), 0)`.
"""

from collections.abc import Callable

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.elementwise import BinaryOp
from pimdsl.dialects.pim.constants import constant_array, is_constant
from pimdsl.frontend.node import Node

_ELEMENTWISE = (
    *(BinaryOp, onnx.NegOp, onnx.AbsOp, onnx.ClipOp, onnx.FloorOp, onnx.WhereOp),
    *(onnx.LeakyReluOp, onnx.HardSigmoidOp, onnx.HardSwishOp, onnx.GeluOp),
    *onnx.FUNCTION_OPS,
)
_DEEPEST = 12
"""How many ops back a branch is followed. Formulas are short, and a residual path is not."""


def without_nan(
    node: Node, branch: SSAValue, where_chosen: Callable[[SSAValue], SSAValue]
) -> SSAValue:
    """The same where it is chosen. `where_chosen` gives a tensor there, and 1 elsewhere."""
    done: dict[SSAValue, SSAValue] = {}

    def rebuilt(value: SSAValue, depth: int) -> SSAValue:
        op = value.owner
        if value not in done and isinstance(op, onnx.SoftmaxOp) and hiding_choice(op):
            finite = node.emit(onnx.MaxOp, op.inputs[0], np.finfo(np.float32).min)
            done[value] = node.emit(onnx.SoftmaxOp, finite, **op.properties)
        if value not in done and depth and isinstance(op, _ELEMENTWISE):
            operands = [rebuilt(each, depth - 1) for each in op.inputs]
            if (place := _risky_operand(node, op)) is not None:
                operands[place] = where_chosen(operands[place])
            is_same = operands == list(op.inputs)
            done[value] = value if is_same else node.emit(type(op), *operands, **op.properties)
        return done.get(value, value)

    return rebuilt(branch, _DEEPEST)


def hiding_choice(softmax: onnx.SoftmaxOp) -> onnx.WhereOp | None:
    """The run-time choice of -infinity that masks its input. A row of nothing else gives NaN."""
    source = softmax.inputs[0].owner
    terms = source.inputs if isinstance(source, onnx.AddOp) else softmax.inputs
    for op in (term.owner for term in terms):
        if not isinstance(op, onnx.WhereOp) or is_constant(op.inputs[0]):
            continue
        if any(map(is_minus_infinity, op.inputs[1:])):
            return op
    return None


def is_minus_infinity(value: SSAValue) -> bool:
    return (known := constant_array(value)) is not None and bool((known == -np.inf).all())


def _risky_operand(node: Node, op: onnx.OnnxOp) -> int | None:
    """The one that may leave the op's domain."""
    place = int(isinstance(op, onnx.DivOp | onnx.FloorDivOp | onnx.ModOp))
    if isinstance(op, onnx.PowOp):
        exponent = constant_array(op.inputs[1])
        is_partial = exponent is not None and ((exponent < 0) | (exponent % 1 != 0)).any()
    else:
        is_partial = place or isinstance(op, onnx.LogOp | onnx.SqrtOp | onnx.ReciprocalOp)
    if not is_partial or is_constant(op.inputs[place]):
        return None
    low, high = node.intervals[op.inputs[place]]
    is_safe = low >= 0 if isinstance(op, onnx.SqrtOp) else low > 0
    # In exp(x) / (1 + exp(x)), both overflow.
    is_safe &= not (place and high == np.inf and isinstance(op.inputs[0].owner, onnx.ExpOp))
    return None if is_safe else place
