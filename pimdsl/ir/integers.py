"""What the integer ops of `arith` compute, on numbers and on arrays of them alike.

An `i1` is held as 0 or 1. Nothing wraps around at its type's width.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import Operation

from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import ceil_div

_Function = Callable[..., Any]


def _truncated_div(a: Any, b: Any) -> Any:
    was_rounded_down = (a % b != 0) & ((a < 0) != (b < 0))
    return a // b + was_rounded_down


def _unsigned(compare: _Function) -> _Function:
    """Read without its sign, a negative number is larger than any other."""
    return lambda a, b: compare(a, b) ^ ((a < 0) != (b < 0))


_UNSIGNED_DIVISIONS: dict[type[Operation], _Function] = {
    arith.DivUIOp: operator.floordiv,
    arith.CeilDivUIOp: ceil_div,
    arith.RemUIOp: operator.mod,
}
_DIVISIONS: dict[type[Operation], _Function] = {
    **_UNSIGNED_DIVISIONS,
    arith.DivSIOp: _truncated_div,
    arith.FloorDivSIOp: operator.floordiv,
    arith.CeilDivSIOp: ceil_div,
    arith.RemSIOp: lambda a, b: a - b * _truncated_div(a, b),
}
_BITWISE: dict[type[Operation], _Function] = {
    arith.AndIOp: operator.and_,
    arith.OrIOp: operator.or_,
    arith.XOrIOp: operator.xor,
}
_FUNCTIONS: dict[type[Operation], _Function] = {
    **_DIVISIONS,
    **_BITWISE,
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.MinSIOp: np.minimum,
    arith.MaxSIOp: np.maximum,
    arith.IndexCastOp: lambda a: a,
}

_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)
_COMPARISONS = (operator.eq, operator.ne, *_ORDERINGS, *map(_unsigned, _ORDERINGS))
"""In the order in which `arith.cmpi` numbers its predicates."""

INTEGER_OPS = frozenset((*_FUNCTIONS, arith.CmpiOp))


def integer_result(op: Operation, operands: Sequence[Any]) -> Any:
    """The result of one of `INTEGER_OPS`, given the values of its operands."""
    kind = type(op)
    if kind not in _BITWISE and element_of(op.operands[0]) == i1:
        operands = [each * -1 for each in operands]  # as a signed number, `true` is -1
    if isinstance(op, arith.CmpiOp):
        return _COMPARISONS[op.predicate.value.data](*operands)
    if kind in _DIVISIONS and not np.all(operands[1]):
        raise IRError(op, "divides by zero")
    if kind in _UNSIGNED_DIVISIONS and any(np.any(each < 0) for each in operands):
        raise IRError(op, "takes no negative numbers")
    return _FUNCTIONS[kind](*operands)
