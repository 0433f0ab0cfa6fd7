"""The work inside computes."""

from math import inf
from typing import Any

from xdsl.dialects import arith, math, tensor
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.spatial.elementwise import FUNCTION_OPS
from pimdsl.ir.diagnostics import IRError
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
    transposed,
)


def _reciprocal(x: SSAValue | Operation) -> Operation:
    return arith.DivfOp(number(1), x)


_COMPOSED: dict[Function, Formula] = {
    Function.RELU: lambda x: arith.MaximumfOp(x, number(0)),
    Function.SIGMOID: lambda x: _reciprocal(arith.AddfOp(number(1), math.ExpOp(arith.NegfOp(x)))),
    Function.RECIP: _reciprocal,
}
_SCALAR_OPS = {op.name: op for op in (*arith.Arith.operations, *math.Math.operations)}
_FORMULAS: dict[type[Operation], Any] = {
    op: _SCALAR_OPS[function.scalar_op] if function.scalar_op else _COMPOSED[function]
    for function, op in FUNCTION_OPS.items()
    if function.scalar_op or function in _COMPOSED
}


class ConvertElementwise(ToUpstream):
    OP = tuple(_FORMULAS)

    def convert(self, op: Operation) -> SSAValue:
        return elementwise(_FORMULAS[type(op)], *op.operands)


class ConvertClamp(ToUpstream):
    OP = spat.AtMostOp | spat.AtLeastOp

    def convert(self, op: spat.AtMostOp | spat.AtLeastOp) -> SSAValue:
        clamp = arith.MinimumfOp if isinstance(op, spat.AtMostOp) else arith.MaximumfOp
        return elementwise(lambda x: clamp(x, number(op.bound.value.data)), op.input)


def _static_shape(op: Operation) -> Shape:
    if not all(map(is_static, (*op.operands, *op.results))):
        raise IRError(op, "needs static shapes to become linalg")
    return shape_of(op.results[0])


class ConvertVmm(ToUpstream):
    OP = spat.VmmOp

    def convert(self, op: spat.VmmOp) -> SSAValue:
        shape, (depth, width) = _static_shape(op), shape_of(op.matrix)
        matmul = linalg.MatmulOp(
            [reshaped(op.vector, [1, depth]), op.matrix], [filled([1, width], 0)]
        )
        product = reshaped(matmul.results[0], shape)
        return product if op.relu is None else elementwise(_FORMULAS[spat.ReluOp], product)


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
        shape = _static_shape(op)
        vectors = [reshaped(value, [size_of(value)]) for value in op.inputs]
        total = generic(
            lambda a, b, s: arith.AddfOp(arith.MulfOp(a, b), s), vectors, filled([1], 0)
        )
        return reshaped(total, shape)


class ConvertMean(ToUpstream):
    OP = spat.VAvgOp

    def convert(self, op: spat.VAvgOp) -> SSAValue:
        shape, size = _static_shape(op), size_of(op.inputs[0])
        total = generic(arith.AddfOp, [reshaped(op.inputs[0], [size])], filled([1], 0))
        return reshaped(elementwise(lambda x: arith.DivfOp(x, number(size)), total), shape)


class ConvertBroadcast(ToUpstream):
    OP = spat.BroadcastOp

    def convert(self, op: spat.BroadcastOp) -> SSAValue:
        return generic(lambda x, _: x, [op.input], empty(_static_shape(op)))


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
    ConvertSoftmax(),
    ConvertDot(),
    ConvertMean(),
    ConvertBroadcast(),
    ConvertTranspose(),
    ConvertConcat(),
    ConvertExtractRows(),
)
