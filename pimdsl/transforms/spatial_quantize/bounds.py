"""The least and the greatest value of each integer tensor, whatever the network's input.

A convolution with the weights [3, -2] on an i8 gives from 3 * -128 - 2 * 127 = -638 to 637, and so
needs 11 bits. Widths come from such bounds and never from calibration, so nothing can overflow.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import scf, tensor
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.ir.elements import range_of
from pimdsl.ir.shapes import shape_of, size_of
from pimdsl.target.integers import bits_for


class Interval(NamedTuple):
    """Arrays of Python's integers, which cannot overflow. They broadcast to the tensor."""

    low: NDArray[Any]
    high: NDArray[Any]

    @staticmethod
    def of(*candidates: Any) -> "Interval":
        """The least one that holds all the candidates."""
        arrays = [np.array(each, object, ndmin=1) for each in candidates]
        return Interval(reduce(np.minimum, arrays), reduce(np.maximum, arrays))

    @property
    def ends(self) -> tuple[int, int]:
        """Over the whole tensor."""
        return int(self.low.min()), int(self.high.max())

    @property
    def bits(self) -> int:
        return bits_for(self.ends)

    def times(self, other: "Interval") -> "Interval":
        return Interval.of(*(first * second for first in self for second in other))

    def summed(self, count: int) -> "Interval":
        """Of a sum of up to so many terms, so that partial sums are covered too."""
        return Interval.of(0, *(end * count for end in self.ends))


class Bounds:
    """Works out the interval of a value from the ops that make it, once."""

    def __init__(self) -> None:
        self._known: dict[SSAValue, Interval] = {}

    def __call__(self, value: SSAValue) -> Interval:
        if value not in self._known:
            if (constant := constant_array(value)) is not None:
                self._known[value] = Interval.of(constant)
            elif isinstance(value.owner, tensor.ExtractSliceOp):
                self._known[value] = Interval.of(*self(value.owner.source).ends)
            elif isinstance(value.owner, Operation) and not isinstance(value.owner, scf.ForOp):
                self._known[value] = self._of_result(value.owner)
            else:  # An input, or what a loop carries, can be anything that its type holds.
                self._known[value] = Interval.of(*range_of(value))
        return self._known[value]

    def _of_result(self, op: Operation) -> Interval:
        first = self(op.operands[0])
        match op:
            case spat.Conv2DPlanOp():
                taken = Interval.of(*first.ends, op.padding)
                return _of_products(taken, op.weight, op.bias, (1, 2, 3), (-1, 1, 1))
            case spat.GemmPlanOp():
                return _of_products(first, op.weight, op.bias, (0,), (-1,))
            case spat.MatMulPlanOp():
                terms = Interval.of(*first.ends).times(Interval.of(*self(op.rhs).ends))
                return terms.summed(shape_of(op.lhs)[-1])
            case spat.PoolPlanOp() if op.kind.data == Reduction.SUM:
                return Interval.of(*first.ends, op.padding).summed(int(np.prod(op.window.kernel)))
            case spat.PoolPlanOp():
                return Interval.of(*first.ends, op.padding)
            case spat.ReducePlanOp() if op.kind.data == Reduction.SUM:
                return first.summed(size_of(op.input) // size_of(op.result))
            case spat.PadPlanOp():
                return Interval.of(*first.ends, int(op.value.value.data))
            case spat.EmbeddingPlanOp():
                table = constant_array(op.table)
                ends = self(op.table).ends if table is None else (table.min(), table.max())
                return Interval.of(*map(int, ends))
            case spat.TablePlanOp():
                return Interval.of(int(op.entries.min()), int(op.entries.max()))
            case spat.RequantizePlanOp():
                constants = [self(each).low for each in op.inputs[1:]]
                return Interval.of(*(op.kernel(end, *constants) for end in first))
            case PointwisePlanOp():
                return self._of_function(op)
            case _:  # It only picks elements.
                return Interval.of(*(end for each in op.operands for end in self(each).ends))

    def _of_function(self, op: PointwisePlanOp) -> Interval:
        first, second = map(self, op.inputs)
        if op.function == Function.MUL and op.inputs[0] is op.inputs[1]:
            return Interval.of(0, *(end * end for end in first))
        # Sums, products, maxima and minima all have their extremes at the corners.
        return Interval.of(*(op.kernel(a, b) for a in first for b in second))


def _of_products(
    inputs: Interval,
    weight: SSAValue,
    bias: SSAValue | None,
    summed_axes: tuple[int, ...],
    channel_shape: tuple[int, ...],
) -> Interval:
    """For each output channel. Any term may be missing, as it is from a partial sum."""
    weights, (least, greatest) = constant_array(weight), Interval.of(0, *inputs.ends).ends
    assert weights is not None
    positive = weights.clip(0).sum(summed_axes, np.int64).astype(object)
    negative = weights.sum(summed_axes, np.int64).astype(object) - positive
    added = Interval.of(0) if bias is None else Interval.of(0, constant_array(bias))
    low = positive * least + negative * greatest + added.low
    high = positive * greatest + negative * least + added.high
    return Interval(low.reshape(channel_shape), high.reshape(channel_shape))
