"""The `arith` and `math` dialects, `affine.apply` and `cf.assert`."""

import operator
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects import affine, arith, cf, math
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    i1,
)
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, impl, register_impls
from xdsl.ir import Attribute, Operation

from pimdsl.dialects.pim.constants import constant_array
from pimdsl.interpreters.engine import impl_each
from pimdsl.interpreters.kernels import dtype_of
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of, width_of
from pimdsl.ir.integers import INTEGER_OPS, integer_result
from pimdsl.ir.shapes import shape_of
from pimdsl.target.functions import Function, Kernel


def _select(condition: Any, yes: Any, no: Any) -> Any:
    return np.where(condition, yes, no) if np.ndim(condition) else yes if condition else no


def _wrapped(number: Any, kind: Attribute) -> Any:
    """An integer wraps around at its width, alone or in a tensor. An index never does."""
    if isinstance(kind, IndexType) or not isinstance(element := element_of(kind), IntegerType):
        return number
    if element == i1:
        return (number & 1) != 0
    if element.bitwidth >= 64 and not isinstance(number, int):
        return number  # numpy has wrapped it
    half = 1 << element.bitwidth - 1
    return ((number + half) & (2 * half - 1)) - half


_BY_NAME = {op.name: op for op in (*arith.Arith.operations, *math.Math.operations)}
_KERNELS: dict[type[Operation], Kernel] = {
    arith.SelectOp: _select,
    **{_BY_NAME[each.scalar_op]: each.kernel for each in Function if each.scalar_op},
    arith.DivfOp: operator.truediv,
    arith.NegfOp: operator.neg,
    arith.MaxnumfOp: np.fmax,
    arith.MinnumfOp: np.fmin,
    math.AbsFOp: np.abs,
    math.CeilOp: np.ceil,
    math.CosOp: np.cos,
    math.Exp2Op: np.exp2,
    math.ExpM1Op: np.expm1,
    math.FloorOp: np.floor,
    math.FmaOp: lambda x, y, z: x * y + z,
    math.FPowIOp: lambda x, n: np.power(x, n, dtype=np.asarray(x).dtype),
    math.Log10Op: np.log10,
    math.Log1pOp: np.log1p,
    math.Log2Op: np.log2,
    math.PowFOp: np.power,
    math.RoundOp: lambda x: np.trunc(x) + np.trunc(2 * (x - np.trunc(x))),  # halves away from zero
    math.RsqrtOp: lambda x: 1 / np.sqrt(x),
}

_UNSIGNED_CASTS = (arith.ExtUIOp, arith.UIToFPOp)
_CASTS = (
    arith.ExtFOp, arith.TruncFOp, arith.ExtSIOp, arith.SIToFPOp, arith.FPToSIOp, arith.FPToUIOp,
    arith.TruncIOp, *_UNSIGNED_CASTS,
)  # fmt: skip


@register_impls
class ScalarFunctions(InterpreterFunctions):
    """Index arithmetic, and floating-point arithmetic on scalars or whole tensors."""

    def __init__(self) -> None:
        self._constant = cache(_constant)

    @impl(arith.ConstantOp)
    def run_constant(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (self._constant(op),)

    @impl_each(*_KERNELS)
    def run_kernel(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (_KERNELS[type(op)](*args),)

    @impl_each(*INTEGER_OPS)
    def run_integers(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (_wrapped(integer_result(op, args), op.results[0].type),)

    @impl_each(*_CASTS)
    def run_cast(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        number, source = np.asarray(args[0]), op.operands[0]
        if isinstance(op, _UNSIGNED_CASTS):
            number = number.astype(np.uint64) & np.uint64((1 << width_of(source)) - 1)
        elif element_of(op.results[0]) == i1:
            number = number.astype(np.int64) & 1
        elif element_of(source) == i1:
            number = -number.astype(np.int64)  # Its one bit is the sign.
        result = op.results[0].type
        return (_wrapped(number.astype(dtype_of(result))[()], result),)

    @impl(cf.AssertOp)
    def run_assert(self, _: Interpreter, op: cf.AssertOp, args: PythonValues) -> PythonValues:
        if not np.all(args[0]):
            raise IRError(op, "this assertion fails")
        return ()

    @impl(arith.CmpfOp)
    def run_compare_floats(
        self, _: Interpreter, op: arith.CmpfOp, args: PythonValues
    ) -> PythonValues:
        predicate = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
        unordered = np.isnan(args[0]) | np.isnan(args[1])
        relation = getattr(operator, predicate[1:], lambda *_: predicate in ("ord", "true"))
        return (np.where(unordered, predicate[0] in "ut", relation(*args))[()],)

    @impl(affine.ApplyOp)
    def run_apply(self, _: Interpreter, op: affine.ApplyOp, args: PythonValues) -> PythonValues:
        function = op.map.data
        return (function.results[0].eval(args[: function.num_dims], args[function.num_dims :]),)


def _constant(op: arith.ConstantOp) -> Any:
    value, dtype = op.value, dtype_of(op.result.type)
    if isinstance(value, IntegerAttr):
        return value.value.data & 1 if value.type == i1 else value.value.data
    if isinstance(value, FloatAttr):
        return np.array(value.value.data, dtype)[()]
    if not isinstance(value, DenseIntOrFPElementsAttr):
        raise IRError(op, "the interpreter cannot read this kind of constant")
    if (known := constant_array(op.result)) is not None:
        return known.astype(dtype, copy=False)
    return np.resize(np.array(value.get_values(), dtype), shape_of(op.result))
