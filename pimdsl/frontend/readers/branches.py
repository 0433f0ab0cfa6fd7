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
        if value not in done and depth and isinstance(op, _ELEMENTWISE):
            operands = [rebuilt(each, depth - 1) for each in op.inputs]
            if (place := _risky_operand(node, op)) is not None:
                operands[place] = where_chosen(operands[place])
            is_same = operands == list(op.inputs)
            done[value] = value if is_same else node.emit(type(op), *operands, **op.properties)
        return done.get(value, value)

    return rebuilt(branch, _DEEPEST)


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
