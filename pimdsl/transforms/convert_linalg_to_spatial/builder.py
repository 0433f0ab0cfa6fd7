"""Builds plan ops from values that may be constants, and computes on those at once."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import ConstantOp
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.ir.shapes import Shape, permuted, shape_of

Value = SSAValue | NDArray[Any]
"""A tensor with at least one axis. Where it repeats along an axis, that may have size 1."""


class UnsupportedError(Exception):
    """Why an op cannot become a plan."""


def expect(condition: object, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


def extent(value: Value) -> Shape:
    return shape_of(value) if isinstance(value, SSAValue) else value.shape


def is_all(value: Value, number: float) -> bool:
    return isinstance(value, np.ndarray) and bool((value == number).all())


_ON_CONSTANTS: dict[Function, Callable[..., Any]] = {
    Function.SUB: np.subtract,
    Function.MUL: np.multiply,
    Function.MAX: np.maximum,
    Function.MIN: np.minimum,
    Function.RECIP: np.reciprocal,
    Function.ROUND: np.rint,
    Function.ERF: np.vectorize(math.erf, [np.float32]),
    Function.SIGMOID: lambda x: 1 / (1 + np.exp(-x)),
}
"""The others have their names in numpy."""


class PlanBuilder:
    def __init__(self) -> None:
        self.ops: list[Operation] = []

    def emit(self, op: Operation) -> SSAValue:
        self.ops.append(op)
        return op.results[0]

    def ssa(self, value: Value) -> SSAValue:
        return value if isinstance(value, SSAValue) else self.emit(ConstantOp(value))

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        shape = tuple(shape) or (1,)
        if isinstance(value, np.ndarray):
            return value.reshape(shape)
        if isinstance(value.owner, spatial.ReshapePlanOp):
            value = value.owner.input
        return value if extent(value) == shape else self.emit(spatial.ReshapePlanOp(value, shape))

    def transpose(self, value: Value, permutation: Sequence[int]) -> Value:
        moved = [axis for axis in permutation if extent(value)[axis] != 1]
        if moved == sorted(moved):
            return self.reshape(value, permuted(extent(value), permutation))
        if isinstance(value, np.ndarray):
            return value.transpose(permutation)
        return self.emit(spatial.TransposePlanOp(value, permutation))

    def take(self, value: Value, axis: int, indices: Sequence[int]) -> Value:
        if list(indices) == list(range(extent(value)[axis])):
            return value
        if isinstance(value, np.ndarray):
            return value.take(indices, axis)
        return self.emit(spatial.GatherPlanOp(value, axis, indices))

    def broadcast(self, value: Value, shape: Sequence[int]) -> Value:
        if isinstance(value, np.ndarray):
            return np.broadcast_to(value, shape or (1,))
        for axis, size in enumerate(shape):
            if extent(value)[axis] != size:
                value = self.take(value, axis, [0] * size)
        return value

    def pad(self, value: Value, low: Shape, high: Shape, fill: float) -> Value:
        if isinstance(value, np.ndarray):
            return np.pad(value, list(zip(low, high, strict=True)), constant_values=fill)
        return self.emit(spatial.PadPlanOp(value, low, high, fill))

    def concat(self, values: Sequence[Value], axis: int) -> Value:
        constants = [value for value in values if isinstance(value, np.ndarray)]
        if len(constants) == len(values):
            return np.concatenate(constants, axis)
        return self.emit(spatial.ConcatPlanOp([self.ssa(value) for value in values], axis))

    def apply(self, function: Function, *values: Value) -> Value:
        if all(isinstance(value, np.ndarray) for value in values):
            with np.errstate(all="ignore"):
                return (_ON_CONSTANTS.get(function) or getattr(np, function))(*values)
        for one, other in zip(values, reversed(values), strict=True):
            if function is Function.MAX and is_all(other, 0):
                return self.emit(spatial.ReluPlanOp(self.ssa(one)))
            if function is Function.MUL and is_all(other, 1):
                return one
        if function is Function.ADD:
            return self.emit(spatial.AddPlanOp(*map(self.ssa, values)))
        return self.emit(spatial.ElementwisePlanOp(function, *map(self.ssa, values)))

    def negate(self, value: Value) -> Value:
        return self.apply(Function.MUL, value, np.full([1] * len(extent(value)), -1, np.float32))

    def reduce(self, function: Function, value: Value, axes: Sequence[int]) -> Value:
        """`function` is add, max or min. The axes keep a size of 1."""
        if function is Function.MIN:
            return self.negate(self.reduce(Function.MAX, self.negate(value), axes))
        kind = Reduction.SUM if function is Function.ADD else Reduction.MAX
        if isinstance(value, np.ndarray):
            return getattr(value, kind)(tuple(axes), keepdims=True)
        return self.emit(spatial.ReducePlanOp(kind, value, axes)) if axes else value
