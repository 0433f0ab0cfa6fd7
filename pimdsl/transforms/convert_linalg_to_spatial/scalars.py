"""Scalar arithmetic, as in the body of a `linalg.generic`, done on whole tensors."""

from collections.abc import Callable

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f32
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.dialects.pim.constants import constant_array, is_constant
from pimdsl.dialects.spatial import Function
from pimdsl.transforms.convert_linalg_to_spatial.builder import UnsupportedError, Value, expect
from pimdsl.transforms.convert_linalg_to_spatial.operands import Builder

FUNCTIONS: dict[type[Operation], Function] = {
    arith.AddfOp: Function.ADD,
    arith.SubfOp: Function.SUB,
    arith.MulfOp: Function.MUL,
    arith.MaximumfOp: Function.MAX,
    arith.MaxnumfOp: Function.MAX,
    arith.MinimumfOp: Function.MIN,
    arith.MinnumfOp: Function.MIN,
    math.TanhOp: Function.TANH,
    math.ExpOp: Function.EXP,
    math.LogOp: Function.LOG,
    math.SqrtOp: Function.SQRT,
    math.ErfOp: Function.ERF,
    math.RoundEvenOp: Function.ROUND,
}

_COMPOSITES: dict[type[Operation], Callable[..., Value]] = {
    arith.DivfOp: lambda b, x, y: b.apply(Function.MUL, x, b.apply(Function.RECIP, y)),
    arith.NegfOp: lambda b, x: b.negate(x),
    math.AbsFOp: lambda b, x: b.apply(Function.MAX, x, b.negate(x)),
    math.RsqrtOp: lambda b, x: b.apply(Function.RECIP, b.apply(Function.SQRT, x)),
}


class Body:
    """Evaluates the scalars of a block on demand, given a tensor for each argument."""

    def __init__(self, builder: Builder, block: Block, argument: Callable[[int], Value], rank: int):
        self._builder, self._block, self._argument, self._rank = builder, block, argument, rank
        self._known: dict[SSAValue, Value] = {}
        for op in list(block.ops)[:-1]:
            expect(op.dialect_name() in ("arith", "math"), f"its body holds {op.name}")

    def __call__(self, scalar: SSAValue) -> Value:
        if scalar not in self._known:
            expect(scalar.type == f32, f"its body computes in {scalar.type}")
            self._known[scalar] = self._evaluate(scalar)
        return self._known[scalar]

    def _evaluate(self, scalar: SSAValue) -> Value:
        op, builder = scalar.owner, self._builder
        if op is self._block:
            return self._argument(self._block.args.index(scalar))
        if isinstance(op, Block) or op.parent is not self._block or is_constant(scalar):
            return builder.reshape(builder.read(scalar), [1] * self._rank)
        if (x := _sigmoid_of(op)) is not None:
            return builder.apply(Function.SIGMOID, self(x))
        if isinstance(op, arith.SelectOp):
            return builder.apply(_chosen_by(op), self(op.lhs), self(op.rhs))
        if type(op) in _COMPOSITES:
            return _COMPOSITES[type(op)](builder, *map(self, op.operands))
        expect(type(op) in FUNCTIONS, f"its body holds {op.name}")
        return builder.apply(FUNCTIONS[type(op)], *map(self, op.operands))


def _is_one(scalar: SSAValue) -> bool:
    return is_constant(scalar) and np.array_equal(constant_array(scalar), 1)  # pyright: ignore


def _sigmoid_of(op: Operation) -> SSAValue | None:
    """The x of 1 / (1 + exp(-x)), for which every chip has an instruction."""
    if not isinstance(op, arith.DivfOp) or not _is_one(op.lhs):
        return None
    if not isinstance(total := op.rhs.owner, arith.AddfOp):
        return None
    match [term.owner for term in total.operands if not _is_one(term)]:
        case [math.ExpOp(operand=SSAValue(owner=arith.NegfOp() as negation))]:
            return negation.operand
    return None


def _chosen_by(op: arith.SelectOp) -> Function:
    """Max or min, if the op picks one of two values by comparing them."""
    test = op.cond.owner
    if isinstance(test, arith.CmpfOp) and {test.lhs, test.rhs} == {op.lhs, op.rhs}:
        relation = arith.CMPF_COMPARISON_OPERATIONS[test.predicate.value.data][1:]
        if relation in ("gt", "ge", "lt", "le"):
            picks_larger = relation.startswith("g") == (test.lhs is op.lhs)
            return Function.MAX if picks_larger else Function.MIN
    raise UnsupportedError("its arith.select is neither a maximum nor a minimum")
