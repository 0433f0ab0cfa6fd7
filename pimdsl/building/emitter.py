"""Emitting indices, tables, loops and slices at one place in the IR."""

from collections import ChainMap
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from functools import lru_cache
from math import prod
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects import affine, arith, scf, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    IndexType,
    IntegerAttr,
    TensorType,
    f32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.building.linear import Expression, Linear
from pimdsl.dialects.pim.constants import LookupOp
from pimdsl.ir.elements import element_of, scalar_attr
from pimdsl.ir.executions import Index, sizes_of
from pimdsl.ir.shapes import Shape, shape_of, size_of, tensor_of
from pimdsl.ir.syntax import int_list, segment_sizes

_Op = TypeVar("_Op", bound=Operation)

INDEX = IndexType()


class Emitter:
    """Appends ops at one point. It folds what is static, and reuses indices that are in scope.

    In a rewrite pattern it needs the pattern's `rewriter`, whose listeners then hear of each op.
    """

    def __init__(self, point: InsertPoint, rewriter: PatternRewriter | None = None):
        self.point, self.rewriter = point, rewriter
        self._outermost = point.block
        self._constants: dict[int, SSAValue] = {}
        self._indices: ChainMap[Hashable, SSAValue] = ChainMap()

    def inside(self, block: Block) -> Self:
        """An emitter for the end of a block that will be nested at this point."""
        nested = copy(self)
        nested.point, nested._indices = InsertPoint.at_end(block), self._indices.new_child()
        return nested

    def insert(self, op: _Op) -> _Op:
        self._insert_at(op, self.point)
        return op

    def _insert_at(self, op: Operation, point: InsertPoint) -> None:
        (Rewriter.insert_op if self.rewriter is None else self.rewriter.insert)(op, point)

    def __call__(self, op: Operation, name: str | None = None) -> SSAValue:
        """Inserts an op with one result, and gives that."""
        result = self.insert(op).results[0]
        if name:
            result.name_hint = name
        return result

    def index(self, expression: Expression) -> SSAValue:
        linear = Linear.of(expression)
        if not linear.terms:
            return self._constant(linear.constant)
        if linear.constant == 0 and len(linear.terms) == 1 and linear.terms[0][1] == 1:
            return linear.terms[0][0]
        return self._applied(linear)

    def mixed(self, expressions: Sequence[Expression]) -> list[Index]:
        """Numbers where static, and values elsewhere, as slices take them."""
        linears = map(Linear.of, expressions)
        return [self.index(each) if each.terms else each.constant for each in linears]

    def _constant(self, number: int) -> SSAValue:
        if number not in self._constants:
            op = arith.ConstantOp.create(result_types=[INDEX], properties=_index_value(number))
            self._insert_at(op, InsertPoint.at_start(self._outermost))
            (result,) = op.results
            result.name_hint = f"c{number}".replace("-", "m")
            self._constants[number] = result
        return self._constants[number]

    def _applied(self, linear: Linear, divisor: int = 1, modulus: int = 0) -> SSAValue:
        """`linear // divisor`, and the remainder of that if there is a modulus."""
        if (known := self._indices.get(key := (linear, divisor, modulus))) is None:
            operands, factors = zip(*linear.terms, strict=True)
            function = _affine_map(factors, linear.constant, divisor, modulus)
            op = affine.ApplyOp.create(
                operands=operands, result_types=[INDEX], properties={"map": function}
            )
            known = self._indices[key] = self(op)
        return known

    def coordinates(self, position: Expression, grid: Sequence[int]) -> list[Linear]:
        """Where `position` is in a row-major grid that holds it."""
        linear, coordinates = Linear.of(position), []
        for axis, size in enumerate(grid):
            inner, wraps = prod(grid[axis + 1 :]), prod(grid[:axis]) > 1
            if size == 1 or not linear.terms:
                coordinates.append(Linear(linear.constant // inner % size))
            elif inner == 1 and not wraps:
                coordinates.append(linear)
            else:
                coordinates.append(Linear.of(self._applied(linear, inner, size * wraps)))
        return coordinates

    def remainder(self, position: Expression, divisor: int) -> Linear:
        linear = Linear.of(position)
        if not linear.terms:
            return Linear(linear.constant % divisor)
        return Linear.of(self._applied(linear, modulus=divisor))

    def product(self, first: Expression, second: Expression) -> Linear:
        first, second = Linear.of(first), Linear.of(second)
        if not second.terms:
            return first * second.constant
        if not first.terms:
            return second * first.constant
        return Linear.of(self(arith.MuliOp(self.index(first), self.index(second))))

    def lookup(self, row: Expression, *columns: ArrayLike) -> list[Linear]:
        """Each column's entry in `row`. Only columns that are not linear go into a table."""
        row, table = Linear.of(row), np.array(columns, np.int64)
        if not columns:
            return []
        if not row.terms or table.shape[1] == 1:
            return list(map(Linear, table[:, 0 if row.terms else row.constant].tolist()))
        steps = table[:, 1:] - table[:, :-1]
        is_linear = (steps == steps[:, :1]).all(axis=1).tolist()
        found, irregular = list[Linear | int](), dict[bytes, int]()
        for number, (first, *second) in enumerate(table[:, :2].tolist()):
            if is_linear[number]:
                found.append(row * (second[0] - first if second else 0) + first)
            else:
                found.append(irregular.setdefault(table[number].tobytes(), len(irregular)))
        results: Sequence[SSAValue] = ()
        if irregular:
            table = np.frombuffer(b"".join(irregular), np.int64).reshape(len(irregular), -1).T
            results = self.insert(LookupOp(self.index(row), table)).results
        return [each if isinstance(each, Linear) else Linear.of(results[each]) for each in found]

    def loop_carrying(
        self,
        bounds: Expression | tuple[Expression, Expression],
        carried: Sequence[SSAValue],
        body: Callable[..., Sequence[SSAValue] | None],
    ) -> Sequence[SSAValue]:
        """Repeats `body(emitter, counter, *carried)`, which gives the next carried values."""
        first, end = map(Linear.of, bounds if isinstance(bounds, tuple) else (0, bounds))
        trips = (end - first).static
        if trips is not None and trips <= 1:
            return carried if trips <= 0 else body(self, first, *carried) or ()
        block = Block(arg_types=[INDEX, *(value.type for value in carried)])
        for argument, value in zip(block.args[1:], carried, strict=True):
            argument.name_hint = value.name_hint
        inner = self.inside(block)
        limits = self.index(first), self.index(end), self.index(1)
        yielded = body(inner, Linear.of(block.args[0]), *block.args[1:]) or ()
        inner.insert(scf.YieldOp.create(operands=yielded))
        return self.insert(for_op(limits, carried, Region(block))).results

    def loop(
        self,
        bounds: Expression | tuple[Expression, Expression],
        carried: SSAValue,
        body: Callable[[Self, Linear, SSAValue], SSAValue],
    ) -> SSAValue:
        """A loop that carries one tensor."""
        return self.loop_carrying(bounds, [carried], lambda *args: [body(*args)])[0]

    def type_and_sizes(
        self, sizes: Sequence[Expression], element: Attribute = f32
    ) -> tuple[TensorType, list[SSAValue]]:
        """The type of a tensor of these sizes, and those of them that are dynamic."""
        mixed = self.mixed(sizes)
        return tensor_of(_static(mixed), element), _dynamic(mixed)

    def empty(self, *sizes: Expression, element: Attribute = f32) -> SSAValue:
        result_type, dynamic = self.type_and_sizes(sizes, element)
        return self(tensor.EmptyOp.create(operands=dynamic, result_types=[result_type]))

    def filled(self, value: float, *sizes: Expression, element: Attribute = f32) -> SSAValue:
        result_type, dynamic = self.type_and_sizes(sizes, element)
        scalar = self(arith.ConstantOp(scalar_attr(value, element)))
        return self(tensor.SplatOp(scalar, dynamic, result_type))

    def box(
        self,
        source: SSAValue,
        offsets: Sequence[Expression],
        sizes: Sequence[Expression],
        rank: int | None = None,
    ) -> SSAValue:
        """A box of `source`, less the leading axes of size 1 beyond `rank`."""
        at, extent = self.mixed(offsets), self.mixed(sizes)
        shape = list(_static(extent)[-(rank or len(sizes)) :])
        if extent == shape == list(shape_of(source)):
            return source
        result_type = tensor_of(shape, element_of(source))
        return self(_slice_op(tensor.ExtractSliceOp, [source], at, extent, result_type))

    def slice(self, vector: SSAValue, offset: Expression, size: Expression) -> SSAValue:
        return self.box(vector, [offset], [size])

    def put(self, vector: SSAValue, offset: Expression, part: SSAValue) -> SSAValue:
        """`vector`, with `part` at `offset`."""
        sizes = sizes_of(part)
        if sizes == list(shape_of(vector)) and type(vector.owner) is tensor.EmptyOp:
            return part
        op = _slice_op(
            tensor.InsertSliceOp, [part, vector], self.mixed([offset]), sizes, vector.type
        )
        return self(op, vector.name_hint)

    def assemble(self, count: int, size: int, part: Callable[[Self, Linear], SSAValue]) -> SSAValue:
        """`count` vectors of `size` elements, end to end."""
        if count == 1:
            return part(self, Linear())
        # Only the finished body tells the type of the elements, and so that of the carried vector.
        block = Block(arg_types=[INDEX])
        inner, counter = self.inside(block), Linear.of(block.args[0])
        limits = self.index(0), self.index(count), self.index(1)
        made = part(inner, counter)
        start = self.empty(count * size, element=element_of(made))
        inner.insert(scf.YieldOp(inner.put(block.insert_arg(start.type, 1), counter * size, made)))
        return self.insert(for_op(limits, [start], Region(block))).results[0]

    def reshape(self, value: SSAValue, shape: Sequence[int]) -> SSAValue:
        shape, element = tuple(shape), element_of(value)
        while shape_of(value) != shape and isinstance(value.owner, RESHAPES):
            value = value.owner.operands[0]
        if shape_of(value) == shape:
            return value
        # xDSL's reshapes cannot add or drop the last axis, but its slices can.
        if not shape_of(value):
            one = self.empty(1, element=element)
            value = self(tensor.InsertSliceOp.get(value, one, static_sizes=[1], static_offsets=[0]))
        elif len(shape_of(value)) > 1:
            collapse = tensor.CollapseShapeOp.create(
                operands=[value],
                properties={"reassociation": _one_group(len(shape_of(value)))},
                result_types=[tensor_of([size_of(value)], element)],
            )
            value = self(collapse)
        if shape_of(value) == shape:
            return value
        if not shape:
            return self(tensor.ExtractSliceOp(value, [0], [1], [1], tensor_of((), element)))
        properties = {
            "reassociation": _one_group(len(shape)),
            "static_output_shape": int_list(shape),
        }
        expand = tensor.ExpandShapeOp.create(
            operands=[value], properties=properties, result_types=[tensor_of(shape, element)]
        )
        return self(expand)

    def flatten(self, value: SSAValue) -> SSAValue:
        return value if len(shape_of(value)) == 1 else self.reshape(value, [size_of(value)])


RESHAPES = (tensor.CollapseShapeOp, tensor.ExpandShapeOp)


def for_op(limits: Sequence[SSAValue], carried: Sequence[SSAValue], body: Region) -> scf.ForOp:
    """`limits` are the start, the end and the step. xDSL's constructor would take twice as long."""
    types = [value.type for value in carried]
    return scf.ForOp.create(operands=[*limits, *carried], result_types=types, regions=[body])


def _static(indices: Sequence[Index]) -> Shape:
    return tuple(index if isinstance(index, int) else DYNAMIC_INDEX for index in indices)


def _dynamic(indices: Sequence[Index]) -> list[SSAValue]:
    return [index for index in indices if not isinstance(index, int)]


def _slice_op(
    kind: type[Operation],
    tensors: list[SSAValue],
    offsets: Sequence[Index],
    sizes: Sequence[Index],
    result_type: Attribute,
) -> Operation:
    """Slices are common and come in few shapes, so their properties are built once."""
    return kind.create(
        operands=[*tensors, *_dynamic(offsets), *_dynamic(sizes)],
        result_types=[result_type],
        properties=_slice_properties(len(tensors), _static(offsets), _static(sizes)),
    )


@lru_cache(1024)
def _slice_properties(tensors: int, offsets: Shape, sizes: Shape) -> dict[str, Attribute]:
    return {
        "static_offsets": int_list(offsets),
        "static_sizes": int_list(sizes),
        "static_strides": int_list([1] * len(offsets)),
    } | segment_sizes(*[1] * tensors, offsets.count(DYNAMIC_INDEX), sizes.count(DYNAMIC_INDEX), 0)


@lru_cache(4096)
def _affine_map(factors: Shape, constant: int, divisor: int, modulus: int) -> AffineMapAttr:
    parts = [AffineExpr.dimension(i) * factor for i, factor in enumerate(factors)]
    total = sum(parts[1:], parts[0]) + constant
    quotient = total // divisor if divisor > 1 else total
    return AffineMapAttr(AffineMap(len(parts), 0, (quotient % modulus if modulus else quotient,)))


@lru_cache(1024)
def _index_value(number: int) -> dict[str, Attribute]:
    return {"value": IntegerAttr(number, INDEX)}


@lru_cache
def _one_group(rank: int) -> ArrayAttr[ArrayAttr[IntegerAttr]]:
    return ArrayAttr([ArrayAttr([IntegerAttr(axis, i64) for axis in range(rank)])])
