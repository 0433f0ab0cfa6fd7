"""Shorthands for upstream ops. They insert where the current `ImplicitBuilder` does."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from numpy.typing import ArrayLike
from xdsl.builder import ImplicitBuilder
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    f32,
    i32,
    i64,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.utils import split_dynamic_index_list
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from pimdsl.dialects.pim.constants import table_attr
from pimdsl.ir.executions import Box
from pimdsl.ir.shapes import is_static, permuted, shape_of, size_of, tensor_of
from pimdsl.ir.syntax import int_list

Formula = Callable[..., Operation | SSAValue]
"""Builds the scalar ops of a body."""


class ToUpstream(RewritePattern):
    """Replaces an op of one kind by what `convert` builds, with the rewriter as its builder."""

    OP: ClassVar[Any]

    @abstractmethod
    def convert(self, op: Any) -> SSAValue | Sequence[SSAValue]: ...

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, self.OP):
            with ImplicitBuilder(rewriter):
                results = self.convert(op)
            rewriter.replace(op, [], [results] if isinstance(results, SSAValue) else results)


def number(value: float) -> SSAValue:
    return arith.ConstantOp(FloatAttr(float(value), f32)).result


def index(value: int) -> SSAValue:
    return arith.ConstantOp(IntegerAttr(value, IndexType())).result


def empty(shape: Sequence[int]) -> SSAValue:
    return tensor.EmptyOp([], tensor_of(shape)).tensor


def filled(shape: Sequence[int], value: float) -> SSAValue:
    return linalg.FillOp([number(value)], [empty(shape)]).results[0]


def table_row(table: ArrayLike, row: SSAValue) -> list[SSAValue]:
    constant = arith.ConstantOp(table_attr(table)).result
    columns = range(shape_of(constant)[1])
    cells = [tensor.ExtractOp(constant, [row, index(column)], i32) for column in columns]
    return [arith.IndexCastOp(cell, IndexType()).result for cell in cells]


def generic(formula: Formula, inputs: Sequence[SSAValue], output: SSAValue) -> SSAValue:
    """The operands have one rank. Where an axis has size 1, an input repeats and `output` gathers.

    `formula` takes an element of each input, and then one of `output`.
    """
    shapes = [shape_of(value) for value in (*inputs, output)]
    wide = [any(size != 1 for size in sizes) for sizes in zip(*shapes, strict=True)]

    def indexing(shape: Sequence[int]) -> AffineMapAttr:
        indices = [
            AffineConstantExpr(0) if size == 1 and wide[axis] else AffineDimExpr(axis)
            for axis, size in enumerate(shape)
        ]
        return AffineMapAttr(AffineMap(len(shape), 0, tuple(indices)))

    kinds = [
        IteratorTypeAttr.reduction() if size == 1 and is_wide else IteratorTypeAttr.parallel()
        for size, is_wide in zip(shapes[-1], wide, strict=True)
    ]
    with ImplicitBuilder(body := Block(arg_types=[f32] * len(shapes))) as elements:
        linalg.YieldOp(formula(*elements))
    maps = [indexing(shape) for shape in shapes]
    return linalg.GenericOp(inputs, [output], Region(body), maps, kinds, [output.type]).results[0]


def elementwise(formula: Formula, *inputs: SSAValue) -> SSAValue:
    """The result has the shape of the first input."""
    output = empty(shape_of(inputs[0])) if is_static(inputs[0]) else inputs[0]
    return generic(lambda *elements: formula(*elements[:-1]), inputs, output)


def transposed(value: SSAValue, permutation: Sequence[int]) -> SSAValue:
    if list(permutation) == sorted(permutation):
        return value
    output = empty(permuted(shape_of(value), permutation))
    return linalg.TransposeOp(value, output, int_list(permutation)).results[0]


def reshaped(value: SSAValue, shape: Sequence[int]) -> SSAValue:
    if shape_of(value) == tuple(shape):
        return value
    return _regrouped(_regrouped(value, [size_of(value)]), shape)


def _regrouped(value: SSAValue, shape: Sequence[int]) -> SSAValue:
    """From or to a single axis."""
    low, high = sorted((len(shape_of(value)), len(shape)))
    if low == high:
        return value
    if not shape_of(value):  # xDSL refuses to expand rank 0
        return tensor.SplatOp(tensor.ExtractOp(value, [], f32).result, [], tensor_of(shape)).result
    groups = ArrayAttr([ArrayAttr(IntegerAttr(axis, i64) for axis in range(high))] * low)
    if len(shape) == high:
        return tensor.ExpandShapeOp(value, [], groups, shape, tensor_of(shape)).result
    return tensor.CollapseShapeOp.build(
        operands=[value], result_types=[tensor_of(shape)], properties={"reassociation": groups}
    ).result


def extracted(source: SSAValue, box: Box, result_type: Attribute) -> SSAValue:
    return _slice_op(tensor.ExtractSliceOp, [source], box, result_type)


def inserted(source: SSAValue, dest: SSAValue, box: Box) -> SSAValue:
    return _slice_op(tensor.InsertSliceOp, [source, dest], box, dest.type)


def _slice_op(
    kind: type[tensor.ExtractSliceOp | tensor.InsertSliceOp],
    tensors: Sequence[SSAValue],
    box: Box,
    result_type: Attribute,
) -> SSAValue:
    lists = {k: split_dynamic_index_list(v, DYNAMIC_INDEX) for k, v in box._asdict().items()}
    return kind.build(
        operands=[*tensors, *(dynamic for _, dynamic in lists.values())],
        result_types=[result_type],
        properties={f"static_{name}": int_list(static) for name, (static, _) in lists.items()},
    ).result
