"""Index arithmetic that costs no op until its value is needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import index as as_int
from typing import SupportsIndex

from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
)


@dataclass(slots=True, unsafe_hash=True)
class Linear:
    """A constant, plus a multiple of each of some indices. It is never changed.

    A frozen class would take three times as long to build.
    """

    constant: int = 0
    terms: tuple[tuple[SSAValue, int], ...] = ()

    @staticmethod
    def of(value: "Expression") -> "Linear":
        if isinstance(value, Linear):
            return value
        if type(value) is int or not isinstance(value, SSAValue):
            return Linear(as_int(value))
        owner = value.owner
        if type(owner) is arith.ConstantOp and isinstance(owner.value, IntegerAttr):
            return Linear(owner.value.value.data)
        return Linear(0, ((value, 1),))

    @staticmethod
    def of_affine(op: affine.ApplyOp, operands: "Sequence[Linear]") -> "Linear | None":
        """The value of an `affine.apply`, unless that divides."""

        def convert(expression: AffineExpr) -> Linear | None:
            if isinstance(expression, AffineConstantExpr):
                return Linear(expression.value)
            if isinstance(expression, AffineDimExpr):
                return operands[expression.position]
            if not isinstance(expression, AffineBinaryOpExpr):
                return None
            lhs, rhs = convert(expression.lhs), convert(expression.rhs)
            if lhs is None or rhs is None:
                return None
            if expression.kind == AffineBinaryOpKind.Add:
                return lhs + rhs
            is_scaling = expression.kind == AffineBinaryOpKind.Mul and not rhs.terms
            return lhs * rhs.constant if is_scaling else None

        return convert(op.map.data.results[0])

    @property
    def static(self) -> int | None:
        return None if self.terms else self.constant

    def __add__(self, other: "Expression") -> "Linear":
        other = Linear.of(other)
        if not self.terms or not other.terms:
            return Linear(self.constant + other.constant, self.terms or other.terms)
        factors = dict(self.terms)
        for value, factor in other.terms:
            factors[value] = factors.get(value, 0) + factor
        terms = tuple(term for term in factors.items() if term[1])
        return Linear(self.constant + other.constant, terms)

    def __mul__(self, factor: SupportsIndex) -> "Linear":
        if (factor := as_int(factor)) == 1:
            return self
        terms = tuple([(value, own * factor) for value, own in self.terms if factor])
        return Linear(self.constant * factor, terms)

    def __sub__(self, other: "Expression") -> "Linear":
        return self + Linear.of(other) * -1

    __radd__ = __add__
    __rmul__ = __mul__


Expression = Linear | SSAValue | SupportsIndex
