"""Scalar arithmetic, as in the body of a `linalg.generic`, done on whole tensors."""

from collections.abc import Callable
from math import log

import numpy as np
from xdsl.dialects import arith, cf, math, tensor
from xdsl.dialects.builtin import UnregisteredOp, f32, i1
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.building import logic
from pimdsl.building.division import precise_quotient
from pimdsl.building.layers import leaky, power, reciprocal
from pimdsl.dialects.onnx.elementwise import POW_RULE, is_computable_power
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial import Function
from pimdsl.ir.shapes import require, shape_of
from pimdsl.transforms.convert_linalg_to_spatial.constants import Array, evaluate
from pimdsl.transforms.convert_linalg_to_spatial.last_bits import is_floored
from pimdsl.transforms.convert_linalg_to_spatial.loop_axes import LoopAxes, Looped
from pimdsl.transforms.convert_linalg_to_spatial.operands import Draft, Value, is_all, settled

FUNCTIONS: dict[str, Function] = {
    **{each.scalar_op: each for each in Function if each.scalar_op},
    arith.MaxnumfOp.name: Function.MAX,
    arith.MinnumfOp.name: Function.MIN,
}


def _power(build: Draft, base: SSAValue, exponent: SSAValue) -> SSAValue:
    known = constant_array(exponent)
    require(is_computable_power(constant_array(base), known), f"a power {POW_RULE}")
    if known is None:
        return build.apply(Function.EXP, build.mul(exponent, build.apply(Function.LOG, base)))
    return power(build, base, known)


_COMPOSITES: dict[type[Operation], Callable[..., SSAValue]] = {
    arith.DivfOp: lambda build, x, y: build.mul(x, reciprocal(build, y)),
    arith.NegfOp: lambda build, x: build.mul(x, -1),
    math.AbsFOp: lambda build, x: build.max(x, build.mul(x, -1)),
    math.RsqrtOp: lambda build, x: power(build, x, -0.5),
    math.FmaOp: lambda build, x, y, z: build.add(build.mul(x, y), z),
    math.PowFOp: _power,
    math.FPowIOp: _power,
    math.Exp2Op: lambda build, x: build.apply(Function.EXP, build.mul(x, log(2))),
    math.ExpM1Op: lambda build, x: build.sub(build.apply(Function.EXP, x), 1),
    math.Log1pOp: lambda build, x: build.apply(Function.LOG, build.add(x, 1)),
    math.Log2Op: lambda build, x: build.mul(build.apply(Function.LOG, x), 1 / log(2)),
    math.FloorOp: logic.floor,
    math.CeilOp: lambda build, x: build.mul(logic.floor(build, build.mul(x, -1)), -1),
    math.Log10Op: lambda build, x: build.mul(build.apply(Function.LOG, x), 1 / log(10)),
}
_ON_BOOLEANS: dict[type[Operation], Callable[..., SSAValue]] = {
    arith.AndIOp: Draft.mul,
    arith.OrIOp: Draft.max,
    arith.XOrIOp: lambda build, x, y: logic.negation(build, logic.equal(build, x, y)),
    arith.UIToFPOp: lambda _, x: x,
}
"""A boolean that is known only at run time is 0 or 1, as f32."""


def _compare(build: Draft, op: arith.CmpfOp, x: SSAValue, y: SSAValue) -> SSAValue:
    """Ordered and unordered comparisons differ only for NaN, for which the chip has no test."""
    predicate = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
    relation = predicate[1:]
    require(relation in ("eq", "ne", "lt", "ge", "gt", "le"), f"it compares by {predicate}")
    if relation in ("gt", "le"):
        x, y = y, x
    holds = (logic.equal if relation in ("eq", "ne") else logic.less)(build, x, y)
    return holds if relation in ("eq", "lt", "gt") else logic.negation(build, holds)


def _name_of(op: Operation) -> str:
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


class Body:
    """Evaluates the scalars of a block on demand, as tensors with an axis for each loop."""

    def __init__(self, axes: LoopAxes, block: Block, argument: Callable[[int], Looped]):
        self._axes, self._build, self._block, self._argument = axes, axes.build, block, argument
        self._rank = max(len(axes.sizes), 1)
        self._known: dict[SSAValue, Value] = {}

    def require_no_effects(self) -> None:
        """Ops that no result needs are dropped, so they must do nothing else."""
        for op in list(self._block.ops)[:-1]:
            if isinstance(op, cf.AssertOp):
                holds = self._is_constant(op.arg) and is_all(self(op.arg), True)
                require(holds, "its body holds a cf.assert that may fail")
            elif not isinstance(op, IndexOp | tensor.ExtractOp):
                is_pure = op.dialect_name() in ("arith", "math") and len(op.results) == 1
                require(is_pure, f"its body holds {_name_of(op)}")

    def __call__(self, scalar: SSAValue) -> Value:
        self._compute(scalar)
        if scalar not in self._known:  # A comparison waits, as it is often just part of a maximum.
            assert isinstance(op := scalar.owner, arith.CmpfOp)
            self._known[scalar] = _compare(self._build, op, *self._values(op))
        return self._known[scalar]

    def _values(self, op: Operation) -> list[SSAValue]:
        return [self._build.value(self(operand)) for operand in op.operands]

    def _is_constant(self, scalar: SSAValue) -> bool:
        self._compute(scalar)
        return isinstance(self._known.get(scalar), np.ndarray)

    def _compute(self, scalar: SSAValue) -> None:
        """All that `scalar` needs, in order. A run-time comparison gets no value yet."""
        if scalar in self._known:
            return
        if scalar.owner is self._block:
            looped = self._argument(self._block.args.index(scalar))
            self._known[scalar] = self._axes.aligned(looped)
        elif scalar.owner.parent is not self._block:
            self._known[scalar] = self._axes.aligned(Looped(self._build.read(scalar), [None]))
        else:
            for op in self._missing_ops(scalar):
                if (value := self._evaluate(op)) is not None:
                    self._known[op.results[0]] = self._with_all_axes(value)

    def _missing_ops(self, scalar: SSAValue) -> list[Operation]:
        needed, ops = {scalar}, list[Operation]()
        for op in reversed(self._block.ops):
            if any(result in needed and result not in self._known for result in op.results):
                needed.update(op.operands)
                ops.append(op)
        return ops[::-1]

    def _with_all_axes(self, value: Value) -> Value:
        if isinstance(value, SSAValue):
            return settled(self._build.with_rank(value, self._rank))
        return value.reshape((1,) * (self._rank - value.ndim) + value.shape)

    def _evaluate(self, op: Operation) -> Value | None:
        build = self._build
        if isinstance(op, IndexOp):
            return self._axes.counters()[op.dim.value.data]
        if isinstance(op, tensor.ExtractOp):
            source, indices = build.read(op.tensor), list(map(self._constant, op.indices))
            return self._axes.aligned(self._axes.indexed(source, shape_of(op.tensor), indices))
        if all(map(self._is_constant, op.operands)):
            return evaluate(op, {operand: self._constant(operand) for operand in op.operands})[0]
        if isinstance(op, arith.CmpfOp):
            return None
        if isinstance(op, arith.SelectOp):
            return self._select(op)
        if (x := self._sigmoid_of(op)) is not None:
            return build.apply(Function.SIGMOID, build.value(self(x)))
        if type(op) in _ON_BOOLEANS and op.operands[0].type == i1 and _is_carried(op):
            return _ON_BOOLEANS[type(op)](build, *self._values(op))
        function = FUNCTIONS.get(op.name)
        require(function or type(op) in _COMPOSITES, f"its body holds {op.name}")
        if function and function.arity == 2:
            return build.binary(function, *map(self, op.operands))
        operands = self._values(op)
        if function:
            return build.apply(function, *operands)
        if isinstance(op, arith.DivfOp) and not build.is_for_integers and is_floored(op.result):
            return precise_quotient(build, *operands)
        return _COMPOSITES[type(op)](build, *operands)

    def _constant(self, scalar: SSAValue) -> Array:
        value = self(scalar)
        assert isinstance(value, np.ndarray)  # Only f32 and i1 are computed at run time.
        return value

    def _is(self, scalar: SSAValue, number: float) -> bool:
        return self._is_constant(scalar) and is_all(self(scalar), number)

    def _sigmoid_of(self, op: Operation) -> SSAValue | None:
        """The x of 1 / (1 + exp(-x)), for which every chip has an instruction."""
        if not isinstance(op, arith.DivfOp) or not self._is(op.lhs, 1):
            return None
        if not isinstance(total := op.rhs.owner, arith.AddfOp) or total.parent is not self._block:
            return None
        match [term.owner for term in total.operands if not self._is(term, 1)]:
            case [math.ExpOp(operand=SSAValue(owner=arith.NegfOp() as negation))]:
                return negation.operand
        return None

    def _select(self, op: arith.SelectOp) -> SSAValue:
        if self._is_constant(op.cond):
            return self._build.choose(self._constant(op.cond), self(op.lhs), self(op.rhs))
        if function := extremum_of(op, self._are_equal):
            return self._build.binary(function, self(op.lhs), self(op.rhs))
        match _ordered(op):
            case (larger, smaller) if self._is(smaller, 0):
                x, positive, negative = larger, op.lhs, op.rhs
            case (larger, smaller) if self._is(larger, 0):
                x, positive, negative = smaller, op.rhs, op.lhs
            case _:
                x = positive = negative = op.cond
        product = negative.owner
        is_leaky = positive is x and isinstance(product, arith.MulfOp) and x in product.operands
        if not is_leaky:
            require(_is_carried(op), f"its arith.select gives {op.result.type} at run time")
            return logic.select(self._build, *self._values(op))
        assert isinstance(product, arith.MulfOp)
        slope = product.rhs if product.lhs is x else product.lhs
        return leaky(self._build, *(self._build.value(self(each)) for each in (x, slope)))

    def _are_equal(self, first: SSAValue, second: SSAValue) -> bool:
        if first is second:
            return True
        both_known = self._is_constant(first) and self._is_constant(second)
        return both_known and np.array_equal(self._constant(first), self._constant(second))


def _is_carried(op: Operation) -> bool:
    return op.results[0].type in (f32, i1)


def _ordered(op: arith.SelectOp) -> tuple[SSAValue, SSAValue] | None:
    """The larger and the smaller value, given that the op's condition holds."""
    test = op.cond.owner
    if not isinstance(test, arith.CmpfOp):
        return None
    relation = arith.CMPF_COMPARISON_OPERATIONS[test.predicate.value.data][1:]
    if relation in ("gt", "ge"):
        return test.lhs, test.rhs
    return (test.rhs, test.lhs) if relation in ("lt", "le") else None


def extremum_of(
    op: arith.SelectOp, are_equal: Callable[[SSAValue, SSAValue], bool]
) -> Function | None:
    """Max or min, if the op picks one of two values by comparing them."""
    if (pair := _ordered(op)) is not None:
        for function, order in ((Function.MAX, pair), (Function.MIN, pair[::-1])):
            if all(map(are_equal, (op.lhs, op.rhs), order)):
                return function
    return None
