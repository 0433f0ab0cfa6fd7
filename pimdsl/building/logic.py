"""Comparisons, choices and rounding as plans, on a chip whose only test is the sign of a number.

A boolean is 0 or 1. So `x < y` is `relu(sign(y - x))`, and a choice is `c * x + (1 - c) * y`. Both
give NaN on infinities, so a tensor that may hold one takes a few plans more.
"""

from functools import cache

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.building.layers import reciprocal
from pimdsl.building.plans import Operand, PlanBuilder
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import Floats, constant_array, is_constant
from pimdsl.dialects.pim.module import PortInfo, ports_of
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.ir.shapes import broadcast, require, shape_of

LARGEST = float(np.finfo(np.float32).max)

LARGEST_DIVIDED = 1 << 23
"""Up to here, a product with a reciprocal is less than a half from the quotient."""

_HUGE = 1e30
"""A constant beyond this is a mask, and two of those add up to infinity."""

_WITH_POLES = (Function.RECIP, Function.LOG, Function.EXP)
_FINITE_OR_NAN = (spat.Conv2DPlanOp, spat.GemmPlanOp, spat.MatMulPlanOp, spat.SoftmaxPlanOp)
"""An infinity does not get through these in any network that works."""


def _may_be_infinite(build: PlanBuilder, value: SSAValue) -> bool:
    """Whether a mask, an input of floats or a pole can reach it, with no layer in between.

    With integer values only a mask can, since all else is clamped.
    """
    if (known := constant_array(value)) is not None:
        return bool(np.isinf(known).any())
    waiting, seen = [value], {value}
    while waiting:
        op = (value := waiting.pop()).owner
        if _holds_mask(value) or not build.is_for_integers and _is_unbounded(value):
            return True
        stops = _is_bounded(function_of(op)) or isinstance(op, _FINITE_OR_NAN)
        if isinstance(op, Operation) and not stops:
            waiting += [each for each in op.operands if each not in seen]
            seen.update(op.operands)
    return False


@cache
def _is_bounded(function: Function | None) -> bool:
    """Whether it makes both infinities finite, as tanh does."""
    if function is None or function.arity > 1 or function in _WITH_POLES:
        return False
    with np.errstate(all="ignore"):
        return bool(np.isfinite(function.kernel(np.array([-np.inf, np.inf]))).all())


def _holds_mask(value: SSAValue) -> bool:
    if isinstance(value.owner, spat.PadPlanOp):
        return abs(value.owner.value.value.data) > _HUGE
    known = constant_array(value)
    return known is not None and bool(known.max() > _HUGE or known.min() < -_HUGE)


def _is_unbounded(value: SSAValue) -> bool:
    if isinstance(op := value.owner, Block):
        return not is_integer_port(value, op)
    return bool(op.regions) or function_of(op) in _WITH_POLES


def function_of(op: object) -> Function | None:
    return op.function if isinstance(op, PointwisePlanOp) else None


def is_integer_port(argument: SSAValue, block: Block) -> bool:
    function = block.parent_op()
    if not isinstance(function, FuncOp):
        return False
    return ports_of(function)[0][block.args.index(argument)].dtype != PortInfo.dtype


def _finite(build: PlanBuilder, x: SSAValue) -> SSAValue:
    return build.clip(x, -LARGEST, LARGEST)


def order(build: PlanBuilder, x: SSAValue, y: SSAValue) -> SSAValue:
    """-1, 0 or 1, where `x` is less than `y`, equal to it or greater."""
    # With integer values, the infinity of a mask is gone by the time that two tensors meet.
    is_plain = build.is_for_integers and not (is_constant(x) or is_constant(y))
    if is_plain or not (_may_be_infinite(build, x) and _may_be_infinite(build, y)):
        return build.apply(Function.SIGN, build.sub(x, y))
    # Equal infinities give 1 and -1, which cancel. For any other pair the two signs agree, or one
    # of them is 0.
    first = build.apply(Function.SIGN, build.sub(x, _finite(build, y)))
    second = build.apply(Function.SIGN, build.sub(_finite(build, x), y))
    return build.apply(Function.SIGN, build.add(first, second))


def less(build: PlanBuilder, x: SSAValue, y: SSAValue) -> SSAValue:
    return build.apply(Function.RELU, order(build, y, x))


def equal(build: PlanBuilder, x: SSAValue, y: SSAValue) -> SSAValue:
    sign = order(build, x, y)
    return negation(build, build.mul(sign, sign))


def negation(build: PlanBuilder, condition: SSAValue) -> SSAValue:
    op = condition.owner
    if isinstance(op, PointwisePlanOp) and op.function == Function.SUB:
        minuend = constant_array(op.inputs[0])
        if minuend is not None and minuend.size == 1 and minuend.item() == 1:
            return op.inputs[1]
    return build.sub(1, condition)


def select(build: PlanBuilder, condition: SSAValue, x: SSAValue, y: SSAValue) -> SSAValue:
    """`x` where the condition is 1, and `y` where it is 0."""
    shape = broadcast(*map(shape_of, (condition, x, y)))
    if (mask := constant_array(condition)) is not None:
        return build.expand(_select_by_mask(build, mask != 0, x, y), shape)
    sides = (condition, x), (negation(build, condition), y)
    terms = [_kept(build, *side) for side in sides if not _is_zero(side[1])]
    return build.expand(build.add(*terms or [0]), shape)


def _is_zero(value: SSAValue) -> bool:
    return (known := constant_array(value)) is not None and not known.any()


def _kept(build: PlanBuilder, condition: SSAValue, x: SSAValue) -> SSAValue:
    """`x` where the condition is 1, and else 0. An infinity is made last, by an overflow."""
    if (known := constant_array(x)) is not None:
        require(not np.isnan(known).any(), "cannot choose NaN by a condition that is not constant")
        finite = build.mul(condition, np.clip(known, -LARGEST, LARGEST))
        return build.mul(finite, np.where(np.isinf(known), 2, 1))
    if not _may_be_infinite(build, x):
        return build.mul(x, condition)
    if build.is_for_integers:
        return build.mul(_finite(build, x), condition)
    largest = build.mul(condition, LARGEST)
    return build.clip(x, build.mul(largest, -2), build.mul(largest, 2))


def _select_by_mask(build: PlanBuilder, mask: Floats, x: SSAValue, y: SSAValue) -> SSAValue:
    if constant_array(x) is not None:
        mask, x, y = mask == 0, y, x
    if (known := constant_array(y)) is None:
        return build.add(_masked(build, mask, x, 0), _masked(build, mask == 0, y, 0))
    return _masked(build, mask, x, known)


def _masked(build: PlanBuilder, mask: Floats, x: SSAValue, otherwise: Operand) -> SSAValue:
    if _may_be_infinite(build, x):
        if not build.is_for_integers:
            return build.where(mask, x, np.asarray(otherwise))
        x = _finite(build, x)
    rest = np.where(mask, 0, np.asarray(otherwise))
    is_absorbed = np.isinf(rest) | (mask != 0)  # x plus an infinity is that infinity
    return build.add(x if is_absorbed.all() else build.mul(x, mask.astype(np.float32)), rest)


def nearest(build: PlanBuilder, x: SSAValue) -> SSAValue:
    """With halves to even. On integers they round up, so there it starts from an even number."""
    if not build.is_for_integers:
        return build.apply(Function.ROUND, x)
    even = build.mul(build.apply(Function.ROUND, build.mul(x, 0.5)), 2)
    rest, half = build.sub(x, even), build.value(0.5)
    return build.sub(build.add(even, less(build, half, rest)), less(build, rest, build.value(-0.5)))


def floor(build: PlanBuilder, x: SSAValue) -> SSAValue:
    guess = build.apply(Function.ROUND, x)
    excess = build.sub(guess, _finite(build, x) if _may_be_infinite(build, x) else x)
    return build.sub(guess, build.apply(Function.RELU, build.apply(Function.SIGN, excess)))


def floor_division(build: PlanBuilder, x: SSAValue, y: SSAValue) -> tuple[SSAValue, SSAValue]:
    """The quotient and the remainder of whole numbers of at most 2^23.

    A product with the reciprocal, rounded, is the quotient or one more. Its remainder tells which.
    """
    divisors = constant_array(y)
    if build.is_for_integers and divisors is None:
        guess = _long_division(build, x, y)  # A table's reciprocal is too coarse.
    else:
        guess = build.apply(Function.ROUND, build.mul(x, reciprocal(build, y)))
    remainder = build.sub(x, build.mul(guess, y))
    # It was rounded up if the remainder and the divisor have opposite signs.
    against = build.mul(build.apply(Function.SIGN, y), -1)
    excess = build.apply(Function.RELU, build.mul(build.apply(Function.SIGN, remainder), against))
    remainder = build.add(remainder, build.mul(excess, y))
    if build.is_for_integers:  # Widths follow from bounds, which do not see that terms cancel.
        ends = [-LARGEST_DIVIDED, LARGEST_DIVIDED] if divisors is None else divisors
        remainder = build.clip(remainder, min(np.min(ends) + 1, 0), max(np.max(ends) - 1, 0))
    return build.sub(guess, excess), remainder


def _long_division(build: PlanBuilder, x: SSAValue, y: SSAValue) -> SSAValue:
    """The quotient, rounded towards 0, from its highest bit down."""
    signs = [build.apply(Function.SIGN, each) for each in (x, y)]
    rest, divisor = build.mul(x, signs[0]), build.mul(y, signs[1])
    digits: list[SSAValue] = []
    for place in reversed(range(LARGEST_DIVIDED.bit_length())):
        is_short = less(build, rest, build.mul(divisor, 1 << place))
        digits.append(build.mul(negation(build, is_short), 1 << place))
        rest = build.sub(rest, build.mul(digits[-1], divisor))
    return build.mul(build.add(*digits), *signs)


def argmax(build: PlanBuilder, x: SSAValue, axis: int, last_wins: bool) -> SSAValue:
    """Each position has a rank, by which ties are broken. The greatest elements keep theirs."""
    shape = shape_of(x)
    count = shape[axis]
    positions = np.arange(count).reshape(count, *[1] * (len(shape) - axis - 1))
    ranks = positions if last_wins else count - 1 - positions
    is_greatest = build.add(order(build, x, build.reduce(Reduction.MAX, x, [axis])), 1)
    best = build.reduce(Reduction.MAX, build.mul(is_greatest, ranks), [axis])
    return best if last_wins else build.sub(count - 1, best)
