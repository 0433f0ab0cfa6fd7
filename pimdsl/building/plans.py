"""A numpy-like way to write plan ops, which leaves out those that would do nothing."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import groupby
from math import prod

import numpy as np
from numpy.typing import ArrayLike
from xdsl.builder import Builder
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.interpreter import Interpreter
from xdsl.ir import Attribute, Operation, SSAValue

from pimdsl.dialects import pim
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import Floats, constant_array, is_constant
from pimdsl.dialects.pim.module import options_of
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.interpreters.plans import PlanFunctions
from pimdsl.ir.diagnostics import LAYER
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import Shape, broadcast, permuted, require, shape_of, tensor_of

Operand = SSAValue | ArrayLike

Lowering = Callable[..., SSAValue]
"""Takes a builder, an op and its operands; returns the result's elements in any shape."""

_NEUTRAL = {
    Function.ADD: 0,
    Function.SUB: 0,
    Function.MUL: 1,
    Function.MAX: -np.inf,
    Function.MIN: np.inf,
}


def insert_for(origin: Operation, new: Operation, rewriter: Builder) -> SSAValue:
    """Inserts an op that belongs to the same layer as `origin`."""
    if LAYER in origin.attributes:
        new.attributes[LAYER] = origin.attributes[LAYER]
    new.location = origin.location
    return rewriter.insert(new).results[0]


def constant_operands(op: Operation, first: int = 0) -> list[Floats] | None:
    """The values of the operands from `first` on, if all are constant."""
    arrays = [constant_array(operand) for operand in op.operands[first:]]
    known = [array for array in arrays if array is not None]
    return known if len(known) == len(arrays) else None


def weight_of(value: SSAValue) -> Floats:
    array = constant_array(value)
    require(array is not None, "the weight must be constant")
    assert array is not None
    return array


def _is_known(operand: Operand) -> bool:
    return not isinstance(operand, SSAValue) or is_constant(operand)


def _is_all(operand: Operand, number: float) -> bool:
    array = constant_array(operand) if isinstance(operand, SSAValue) else np.asarray(operand)
    return array is not None and bool((array == number).all())


def _shape(operand: Operand) -> Shape:
    return shape_of(operand) if isinstance(operand, SSAValue) else np.shape(operand)


class PlanBuilder:
    """Inserts the plans that stand for one op. A plan on constants alone is computed at once."""

    def __init__(self, origin: Operation, rewriter: Builder):
        self._origin, self._rewriter = origin, rewriter

    @property
    def is_for_integers(self) -> bool:
        """Whether `spatial-quantize` will take these plans."""
        return options_of(self._origin).values == "integer"

    def value(self, operand: Operand, element: Attribute = f32) -> SSAValue:
        if isinstance(operand, SSAValue):
            return operand
        array = np.atleast_1d(operand)
        return self._rewriter.insert(pim.ConstantOp(array, tensor_of(array.shape, element))).result

    def plan(self, op: PlanOp) -> SSAValue:
        if (arrays := constant_operands(op)) is None:
            return insert_for(self._origin, op, self._rewriter)
        interpreter = Interpreter(ModuleOp([]))
        interpreter.register_implementations(PlanFunctions())
        (result,) = interpreter.run_op(op, tuple(arrays))
        element = element_of(op.result)
        op.erase()
        return self.value(result, element)

    def reshape(self, x: Operand, shape: Sequence[int]) -> SSAValue:
        if not isinstance(x, SSAValue):
            return self.value(np.reshape(x, shape))
        if isinstance(x.owner, spat.ReshapePlanOp):
            x = x.owner.input
        if shape_of(x) == tuple(shape):
            return x
        if isinstance(x.owner, pim.ConstantOp):  # Share the bytes.
            shared = {"value": x.owner.value}
            reshaped = pim.ConstantOp.create(
                properties=shared, result_types=[tensor_of(shape, element_of(x))]
            )
            return self._rewriter.insert(reshaped).result
        return self.plan(spat.ReshapePlanOp(x, shape))

    def with_rank(self, x: Operand, rank: int) -> SSAValue:
        shape = _shape(x)
        return self.reshape(x, (1,) * (rank - len(shape)) + shape)

    def transpose(self, x: SSAValue, order: Sequence[int]) -> SSAValue:
        if list(order) == sorted(order):
            return x
        return self.plan(spat.TransposePlanOp(x, order))

    def swap_last_axes(self, x: SSAValue) -> SSAValue:
        *leading, rows, columns = range(len(shape_of(x)))
        return self.transpose(x, (*leading, columns, rows))

    def shuffle(
        self, x: SSAValue, split: Sequence[int], order: Sequence[int], shape: Sequence[int]
    ) -> SSAValue:
        """Reshapes to `split`, transposes with as few axes as will do, and reshapes to `shape`."""
        wide = [axis for axis, size in enumerate(split) if size > 1]
        moved = [wide.index(axis) for axis in order if axis in wide]
        together = groupby(moved, key=lambda axis: axis - moved.index(axis))
        runs = [[wide[axis] for axis in run] for _, run in together]
        if len(runs) > 1:
            x = self.reshape(x, [prod(permuted(split, run)) for run in sorted(runs)])
            x = self.transpose(x, [sorted(runs).index(run) for run in runs])
        return self.reshape(x, shape)

    def gather(self, x: SSAValue, axis: int, indices: ArrayLike) -> SSAValue:
        listed = np.ravel(indices)
        if np.array_equal(listed, np.arange(shape_of(x)[axis])):
            return x
        return self.plan(spat.GatherPlanOp(x, axis, listed.tolist()))

    def expand(self, x: SSAValue, shape: Sequence[int]) -> SSAValue:
        """Repeats each axis up to its size in `shape`."""
        x = self.with_rank(x, len(shape))
        for axis, size in reversed(list(enumerate(shape_of(x)))):
            x = self.gather(x, axis, np.arange(shape[axis]) % size)
        return x

    def pad(self, x: SSAValue, margins: dict[int, tuple[int, int]], value: float = 0) -> SSAValue:
        """Extends some axes at their start and end; a negative margin crops instead."""
        shape = shape_of(x)
        low, high = np.array([margins.get(axis, (0, 0)) for axis in range(len(shape))]).T
        starts, ends = np.maximum(-low, 0), shape + np.minimum(high, 0)
        if (starts >= ends).any():
            return self.value(np.full(low + shape + high, value))
        for axis in margins:
            x = self.gather(x, axis, np.arange(starts[axis], ends[axis]))
        if max(*low, *high) <= 0:
            return x
        return self.plan(spat.PadPlanOp(x, low.clip(0).tolist(), high.clip(0).tolist(), value))

    def reduce(self, kind: Reduction, x: SSAValue, axes: Sequence[int]) -> SSAValue:
        wide = sorted(axis for axis in axes if shape_of(x)[axis] > 1)
        return self.plan(spat.ReducePlanOp(kind, x, wide)) if wide else x

    def apply(self, function: Function, x: SSAValue) -> SSAValue:
        is_relu = function == Function.RELU
        return self.plan(spat.ReluPlanOp(x) if is_relu else spat.ElementwisePlanOp(function, x))

    def binary(self, function: Function, x: Operand, y: Operand) -> SSAValue:
        """Broadcasts as numpy does. Where the order is free, a constant comes second."""
        if _is_known(x) and not _is_known(y) and function != Function.SUB:
            x, y = y, x
        shape = broadcast(_shape(x), _shape(y), (1,))
        x = self.with_rank(x, len(shape))
        if shape_of(x) == shape and _is_all(y, _NEUTRAL[function]):
            return x
        if shape_of(x) == shape and function == Function.MAX and _is_all(y, 0):
            return self.apply(Function.RELU, x)
        y = self.with_rank(y, len(shape))
        is_add = function == Function.ADD
        return self.plan(spat.AddPlanOp(x, y) if is_add else spat.ElementwisePlanOp(function, x, y))

    def add(self, *terms: Operand) -> SSAValue:
        return self.value(reduce(lambda x, y: self.binary(Function.ADD, x, y), terms))

    def mul(self, *factors: Operand) -> SSAValue:
        return self.value(reduce(lambda x, y: self.binary(Function.MUL, x, y), factors))

    def sub(self, x: Operand, y: Operand) -> SSAValue:
        return self.binary(Function.SUB, x, y)

    def max(self, x: Operand, y: Operand) -> SSAValue:
        return self.binary(Function.MAX, x, y)

    def min(self, x: Operand, y: Operand) -> SSAValue:
        return self.binary(Function.MIN, x, y)

    def clip(self, x: Operand, low: Operand, high: Operand) -> SSAValue:
        return self.min(self.max(x, low), high)

    def where(self, mask: ArrayLike, x: SSAValue, otherwise: ArrayLike) -> SSAValue:
        """`x` where the constant mask is true. Unlike a product with 0, it copes with infinity."""
        return self.clip(x, np.where(mask, -np.inf, otherwise), np.where(mask, np.inf, otherwise))
