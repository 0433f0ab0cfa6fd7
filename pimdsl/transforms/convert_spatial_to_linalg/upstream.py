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
    IndexType,
    IntegerAttr,
    IntegerType,
    f32,
    i64,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.utils import split_dynamic_index_list
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from pimdsl.dialects.pim.constants import table_attr
from pimdsl.ir.elements import element_of, scalar_attr, width_of
from pimdsl.ir.executions import Box
from pimdsl.ir.shapes import permuted, shape_of, size_of, tensor_of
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


def number(value: float, element: Attribute = f32) -> SSAValue:
    return arith.ConstantOp(scalar_attr(value, element)).result


def resized(scalar: SSAValue | Operation, element: Attribute) -> SSAValue:
    """The same number, as an integer of another width."""
    value = SSAValue.get(scalar)
    if value.type == element:
        return value
    assert isinstance(element, IntegerType)
    cast = arith.ExtSIOp if width_of(value) < width_of(element) else arith.TruncIOp
    return cast(value, element).result


def index(value: int) -> SSAValue:
    return arith.ConstantOp(IntegerAttr(value, IndexType())).result


def empty(shape: Sequence[int], element: Attribute) -> SSAValue:
    return tensor.EmptyOp([], tensor_of(shape, element)).tensor


def filled(shape: Sequence[int], value: float, element: Attribute = f32) -> SSAValue:
    return linalg.FillOp([number(value, element)], [empty(shape, element)]).results[0]


def table_row(table: ArrayLike, row: SSAValue) -> list[SSAValue]:
    constant = arith.ConstantOp(table_attr(table)).result
    columns, element = range(shape_of(constant)[1]), element_of(constant)
    cells = [tensor.ExtractOp(constant, [row, index(column)], element) for column in columns]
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
    body = Block(arg_types=map(element_of, (*inputs, output)))
    with ImplicitBuilder(body) as elements:
        linalg.YieldOp(formula(*elements))
    maps = [indexing(shape) for shape in shapes]
    return linalg.GenericOp(inputs, [output], Region(body), maps, kinds, [output.type]).results[0]


def elementwise(formula: Formula, *inputs: SSAValue, element: Attribute = f32) -> SSAValue:
    """The result has the shape of the first input."""
    first = inputs[0]
    sizes = [tensor.DimOp(first, index(i)) for i, size in enumerate(shape_of(first)) if size < 0]
    output = tensor.EmptyOp([size.result for size in sizes], tensor_of(shape_of(first), element))
    return generic(lambda *elements: formula(*elements[:-1]), inputs, output.tensor)


def transposed(value: SSAValue, permutation: Sequence[int]) -> SSAValue:
    if list(permutation) == sorted(permutation):
        return value
    output = empty(permuted(shape_of(value), permutation), element_of(value))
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
    element = element_of(value)
    result_type = tensor_of(shape, element)
    if not shape_of(value):  # xDSL refuses to expand rank 0
        return tensor.SplatOp(tensor.ExtractOp(value, [], element).result, [], result_type).result
    groups = ArrayAttr([ArrayAttr(IntegerAttr(axis, i64) for axis in range(high))] * low)
    if len(shape) == high:
        return tensor.ExpandShapeOp(value, [], groups, shape, result_type).result
    return tensor.CollapseShapeOp.build(
        operands=[value], result_types=[result_type], properties={"reassociation": groups}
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
