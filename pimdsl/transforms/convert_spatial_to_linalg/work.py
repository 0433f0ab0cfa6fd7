"""The work inside computes."""

from collections.abc import Sequence
from math import inf
from typing import Any

from xdsl.dialects import arith, math, tensor
from xdsl.dialects.builtin import IndexType, f32, i64
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Operation, SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.spatial.elementwise import FUNCTION_OPS
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of, is_integer
from pimdsl.ir.executions import Box
from pimdsl.ir.shapes import Shape, is_static, shape_of, size_of
from pimdsl.target.functions import Function
from pimdsl.transforms.convert_spatial_to_linalg.upstream import (
    Formula,
    ToUpstream,
    elementwise,
    empty,
    extracted,
    filled,
    generic,
    number,
    reshaped,
    resized,
    transposed,
)


def _reciprocal(x: SSAValue | Operation) -> Operation:
    return arith.DivfOp(number(1), x)


def _sign(x: SSAValue) -> Operation:
    unless_positive = arith.SelectOp(arith.CmpfOp(x, number(0), "olt"), number(-1), x)
    return arith.SelectOp(arith.CmpfOp(x, number(0), "ogt"), number(1), unless_positive)


_COMPOSED: dict[Function, Formula] = {
    Function.RELU: lambda x: arith.MaximumfOp(x, number(0)),
    Function.SIGMOID: lambda x: _reciprocal(arith.AddfOp(number(1), math.ExpOp(arith.NegfOp(x)))),
    Function.RECIP: _reciprocal,
    Function.SIGN: _sign,
}
_SCALAR_OPS = {op.name: op for op in (*arith.Arith.operations, *math.Math.operations)}
_FORMULAS: dict[type[Operation], Any] = {
    op: _SCALAR_OPS[function.scalar_op] if function.scalar_op else _COMPOSED[function]
    for function, op in FUNCTION_OPS.items()
    if function.scalar_op or function in _COMPOSED
}
_ON_INTEGERS: dict[type[Operation], Formula] = {
    spat.VAddOp: arith.AddiOp,
    spat.VSubOp: arith.SubiOp,
    spat.VMulOp: arith.MuliOp,
    spat.VMaxOp: arith.MaxSIOp,
    spat.ReluOp: lambda x: arith.MaxSIOp(x, number(0, i64)),
}


def _working_type(value: SSAValue) -> Attribute:
    """Integers are worked on as i64. A result that does not fit its own width is undefined."""
    return i64 if is_integer(value) else f32


def _formula(op: Operation, kind: type[Operation]) -> Formula:
    """What an op of that kind does to numbers like those of `op`."""
    if not is_integer(op.results[0]):
        return _FORMULAS[kind]
    if kind not in _ON_INTEGERS:
        raise IRError(op, "has no counterpart in linalg for integers")
    return _ON_INTEGERS[kind]


def _mapped(formula: Formula, inputs: Sequence[SSAValue], result: SSAValue) -> SSAValue:
    """`formula`, in the working type, on each element."""
    working, element = _working_type(result), element_of(result)

    def in_working_type(*scalars: SSAValue) -> SSAValue:
        return resized(formula(*(resized(each, working) for each in scalars)), element)

    return elementwise(in_working_type, *inputs, element=element)


def _sums_of_products(op: Operation, factors: Sequence[SSAValue], shape: Shape) -> SSAValue:
    """In the working type, over the axes on which `shape` has size 1."""
    multiply, add = _formula(op, spat.VMulOp), _formula(op, spat.VAddOp)
    working = _working_type(op.results[0])

    def step(a: SSAValue, b: SSAValue, total: SSAValue) -> Operation | SSAValue:
        return add(multiply(resized(a, working), resized(b, working)), total)

    return generic(step, factors, filled(shape, 0, working))


def _as_result(value: SSAValue, op: Operation) -> SSAValue:
    value = reshaped(value, shape_of(result := op.results[0]))
    return value if value.type == result.type else _mapped(lambda x: x, [value], result)


class ConvertElementwise(ToUpstream):
    OP = tuple(_FORMULAS)

    def convert(self, op: Operation) -> SSAValue:
        return _mapped(_formula(op, type(op)), op.operands, op.results[0])


class ConvertClamp(ToUpstream):
    OP = spat.AtMostOp | spat.AtLeastOp

    def convert(self, op: spat.AtMostOp | spat.AtLeastOp) -> SSAValue:
        if isinstance(op, spat.AtMostOp):
            clamp = arith.MinSIOp if is_integer(op.result) else arith.MinimumfOp
        else:
            clamp = arith.MaxSIOp if is_integer(op.result) else arith.MaximumfOp
        bound = op.bound.value.data
        return _mapped(lambda x: clamp(x, number(bound, x.type)), [op.input], op.result)


def _static_shape(op: Operation) -> Shape:
    if not all(map(is_static, (*op.operands, *op.results))):
        raise IRError(op, "needs static shapes to become linalg")
    return shape_of(op.results[0])


class ConvertVmm(ToUpstream):
    OP = spat.VmmOp

    def convert(self, op: spat.VmmOp) -> SSAValue:
        shape, (depth, width) = _static_shape(op), shape_of(op.matrix)
        if is_integer(op.result):
            factors = [reshaped(op.vector, [depth, 1]), op.matrix]
            product = _sums_of_products(op, factors, (1, width))
        else:
            factors = [reshaped(op.vector, [1, depth]), op.matrix]
            product = linalg.MatmulOp(factors, [filled([1, width], 0)]).results[0]
        if op.relu is None:
            return _as_result(product, op)
        return _mapped(_formula(op, spat.ReluOp), [reshaped(product, shape)], op.result)


class ConvertMatmul(ToUpstream):
    OP = spat.MatmulOp

    def convert(self, op: spat.MatmulOp) -> SSAValue:
        (count, width), depth = _static_shape(op), shape_of(op.matrix)[0]
        if not is_integer(op.result):
            return linalg.MatmulOp(op.operands, [filled([count, width], 0)]).results[0]
        factors = [reshaped(op.vectors, [count, depth, 1]), reshaped(op.matrix, [1, depth, width])]
        return _as_result(_sums_of_products(op, factors, (count, 1, width)), op)


class ConvertSoftmax(ToUpstream):
    OP = spat.SoftmaxOp

    def convert(self, op: spat.SoftmaxOp) -> SSAValue:
        rows = (*_static_shape(op)[:-1], 1)
        largest = generic(arith.MaximumfOp, [op.input], filled(rows, -inf))
        powers = elementwise(lambda x, top: math.ExpOp(arith.SubfOp(x, top)), op.input, largest)
        return elementwise(arith.DivfOp, powers, generic(arith.AddfOp, [powers], filled(rows, 0)))


class ConvertDot(ToUpstream):
    OP = spat.VVDMulOp

    def convert(self, op: spat.VVDMulOp) -> SSAValue:
        _static_shape(op)
        vectors = [reshaped(value, [size_of(value)]) for value in op.inputs]
        return _as_result(_sums_of_products(op, vectors, (1,)), op)


class ConvertMean(ToUpstream):
    OP = spat.VAvgOp

    def convert(self, op: spat.VAvgOp) -> SSAValue:
        shape, size = _static_shape(op), size_of(op.inputs[0])
        total = generic(arith.AddfOp, [reshaped(op.inputs[0], [size])], filled([1], 0))
        return reshaped(elementwise(lambda x: arith.DivfOp(x, number(size)), total), shape)


class ConvertBroadcast(ToUpstream):
    OP = spat.BroadcastOp

    def convert(self, op: spat.BroadcastOp) -> SSAValue:
        return generic(lambda x, _: x, [op.input], empty(_static_shape(op), element_of(op.result)))


class ConvertTranspose(ToUpstream):
    OP = spat.TransposeOp

    def convert(self, op: spat.TransposeOp) -> SSAValue:
        _static_shape(op)
        return transposed(op.input, op.permutation.get_values())


class ConvertConcat(ToUpstream):
    OP = spat.ConcatOp

    def convert(self, op: spat.ConcatOp) -> SSAValue:
        return tensor.ConcatOp.build(
            operands=[op.inputs], result_types=op.result_types, properties={"dim": op.axis}
        ).result


class ConvertLoadRows(ToUpstream):
    OP = spat.LoadRowsOp

    def convert(self, op: spat.LoadRowsOp) -> SSAValue:
        def element(row: SSAValue, _: SSAValue) -> Operation:
            whole = row if is_integer(op.indices) else arith.FPToSIOp(row, i64)
            position = arith.IndexCastOp(whole, IndexType()).result, linalg.IndexOp(1).result
            return tensor.ExtractOp(op.table, position, element_of(op.table))

        column = reshaped(op.indices, [size_of(op.indices), 1])
        return generic(element, [column], empty(shape_of(op.result), element_of(op.result)))


class ConvertExtractRows(ToUpstream):
    OP = spat.ExtractRowsOp

    def convert(self, op: spat.ExtractRowsOp) -> list[SSAValue]:
        sizes = _static_shape(op)
        return [
            extracted(op.input, Box([row.index, 0], [*sizes], [1, 1]), row.type) for row in op.rows
        ]


PATTERNS = (
    ConvertElementwise(),
    ConvertClamp(),
    ConvertVmm(),
    ConvertMatmul(),
    ConvertSoftmax(),
    ConvertDot(),
    ConvertMean(),
    ConvertBroadcast(),
    ConvertTranspose(),
    ConvertConcat(),
    ConvertLoadRows(),
    ConvertExtractRows(),
)
