"""The least and the greatest value that a tensor of the `onnx` dialect can hold.

For a uint8 `x`, `2 * x - 1` lies from -1 to 509. An op with no rule here can give anything.
"""

from collections.abc import Callable, Iterator, Mapping
from math import inf, isnan, prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import scf, tensor
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from pimdsl.analysis.loops import yield_of
from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.elementwise import INTEGER_RANGES
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.pim.module import PORT_DTYPES
from pimdsl.ir.shapes import shape_of, size_of


class Interval(NamedTuple):
    low: float
    high: float

    @staticmethod
    def of(*candidates: float) -> "Interval":
        """The least one that holds all the candidates. NaN stands for any number."""
        return ANY if any(map(isnan, candidates)) else Interval(min(candidates), max(candidates))

    @property
    def reach(self) -> float:
        """The greatest magnitude."""
        return max(-self.low, self.high)

    def holds(self, other: "Interval") -> bool:
        return self.low <= other.low and other.high <= self.high

    def within(self, other: "Interval") -> "Interval":
        return Interval(*(min(max(end, other.low), other.high) for end in self))


ANY = Interval(-inf, inf)
_UNIT, _SIGNED_UNIT = Interval(0, 1), Interval(-1, 1)


def whole_range(dtype: str) -> Interval | None:
    """What a type of integers or booleans holds. Any other type has None."""
    if dtype == "bool":
        return _UNIT
    if dtype in INTEGER_RANGES:
        return Interval(*INTEGER_RANGES[dtype])
    if dtype in PORT_DTYPES and np.dtype(dtype).kind in "iu":
        return Interval(float(np.iinfo(dtype).min), float(np.iinfo(dtype).max))
    return None


def _at_corners(function: Callable[..., Any]) -> Callable[..., Interval]:
    """For a function that is monotonic in each operand, while the others stay."""

    def rule(_: Operation, *operands: Interval) -> Interval:
        with np.errstate(all="ignore"):
            return Interval.of(*function(*np.meshgrid(*np.array(operands, float))).ravel().tolist())

    return rule


def _product(x: Interval, y: Interval) -> Interval:
    return Interval.of(*(a * b if a and b else 0 for a in x for b in y))


def _times(op: Operation, x: Interval, y: Interval) -> Interval:
    product = _product(x, y)
    return product.within(Interval(0, inf)) if op.operands[0] is op.operands[1] else product


def _sum_of(count: int, term: Interval) -> Interval:
    """It covers partial sums too."""
    return Interval.of(0, count * term.low, count * term.high)


def _power(op: Operation, x: Interval, exponent: Interval) -> Interval:
    if exponent.low < 0:
        return ANY
    with np.errstate(over="ignore"):
        reach = float(np.float64(max(x.reach, 1)) ** exponent.high)
    is_even = exponent.low == exponent.high and exponent.low % 2 == 0
    return Interval(0 if is_even or x.low >= 0 else -reach, reach)


def _quotient(op: Operation, x: Interval, y: Interval) -> Interval:
    return _at_corners(np.divide)(op, x, y) if y.low > 0 or y.high < 0 else ANY


def _whole_quotient(op: Operation, x: Interval, y: Interval) -> Interval:
    if y.low < 0:
        return Interval(-x.reach, x.reach)
    return Interval(*np.floor(_quotient(op, x, y.within(Interval(1, inf)))).tolist())


def _any_operand(_: Operation, *operands: Interval) -> Interval:
    return Interval.of(*(end for each in operands for end in each))


_BETWEEN_OPERANDS = (
    *(onnx.ReshapeOp, onnx.FlattenOp, onnx.TransposeOp, onnx.ConcatOp, onnx.SliceOp),
    *(onnx.GatherOp, onnx.TileOp, onnx.ExpandOp, onnx.DepthToSpaceOp, onnx.SpaceToDepthOp),
    *(onnx.ReduceMaxOp, onnx.GlobalMaxPoolOp, onnx.MaxPoolSingleOutOp, onnx.ReduceMeanOp),
)

_FROM_OPERANDS: dict[type[Operation], Callable[..., Interval]] = {
    **dict.fromkeys(_BETWEEN_OPERANDS, _any_operand),
    tensor.ExtractSliceOp: lambda _, x, *offsets: x,
    onnx.EmbeddingOp: lambda _, table, indices: table,
    onnx.PadOp: lambda op, x: Interval.of(*x, op.constant_value.value.data),
    onnx.WhereOp: lambda op, _, x, y: _any_operand(op, x, y),
    onnx.AddOp: _at_corners(np.add),
    onnx.SubOp: _at_corners(np.subtract),
    onnx.MaxOp: _at_corners(np.maximum),
    onnx.MinOp: _at_corners(np.minimum),
    onnx.ClipOp: _at_corners(np.clip),
    onnx.NegOp: _at_corners(np.negative),
    onnx.FloorOp: _at_corners(np.floor),
    onnx.RoundOp: _at_corners(np.rint),
    onnx.SignOp: _at_corners(np.sign),
    onnx.SqrtOp: lambda _, x: Interval(*(max(end, 0) ** 0.5 for end in x)),
    onnx.ReluOp: lambda _, x: x.within(Interval(0, inf)),
    onnx.AbsOp: lambda _, x: Interval(max(x.low, -x.high, 0), x.reach),
    onnx.MulOp: _times,
    onnx.DivOp: _quotient,
    onnx.FloorDivOp: _whole_quotient,
    onnx.ModOp: lambda _, x, y: Interval(min(y.low + 1, 0), max(y.high - 1, 0)),
    onnx.PowOp: _power,
    onnx.ReduceSumOp: lambda op, x: _sum_of(size_of(op.inputs[0]) // max(size_of(op.result), 1), x),
    onnx.MatMulOp: lambda op, x, y: _sum_of(prod(shape_of(op.inputs[0])[-1:]), _product(x, y)),
}

_FIXED: dict[type[Operation], Interval] = {
    **dict.fromkeys((onnx.EqualOp, onnx.LessOp, onnx.SigmoidOp, onnx.SoftmaxOp), _UNIT),
    onnx.HardSigmoidOp: _UNIT,
    onnx.ExpOp: Interval(0, inf),
    onnx.TanhOp: _SIGNED_UNIT,
}


class Intervals:
    """Works out the interval of each value that it is asked for, once."""

    def __init__(self, stated: Mapping[SSAValue, Interval]):
        self._stated = stated
        """For the inputs, and for the results of ops that have no rule."""
        self._known: dict[SSAValue, Interval] = {}

    def __getitem__(self, value: SSAValue) -> Interval:
        waiting = [value]  # A chain of ops may be longer than Python's stack.
        while waiting:
            if missing := [each for each in _needs(waiting[-1]) if each not in self._known]:
                waiting += missing
            elif (ready := waiting.pop()) not in self._known:
                self._known[ready] = self._by_rule(ready)
        return self._known[value]

    def _by_rule(self, value: SSAValue) -> Interval:
        op = value.owner
        if (known := constant_array(value)) is not None:
            return Interval.of(float(known.min()), float(known.max())) if known.size else _UNIT
        if isinstance(op, onnx.ArgMaxOp):
            return Interval(0, op.shapes[0][op.front_axis()] - 1)
        if not isinstance(op, Operation):
            return self._stated.get(value, ANY)
        if type(op) in _FROM_OPERANDS:
            return _FROM_OPERANDS[type(op)](op, *(self._known[each] for each in op.operands))
        return _FIXED.get(type(op)) or self._stated.get(value, ANY)


def _needs(value: SSAValue) -> tuple[SSAValue, ...]:
    op = value.owner
    return tuple(op.operands) if isinstance(op, Operation) and type(op) in _FROM_OPERANDS else ()


def _sources(value: SSAValue) -> tuple[SSAValue, ...]:
    """What `_needs` gives, and what a loop hands on from step to step and to its results."""
    if isinstance(value, BlockArgument) and value.index:
        if isinstance(loop := value.block.parent_op(), scf.ForOp):
            return loop.iter_args[value.index - 1], yield_of(loop).operands[value.index - 1]
    elif isinstance(value, OpResult) and isinstance(value.op, scf.ForOp):
        return (yield_of(value.op).operands[value.index],)
    elif isinstance(value.owner, tensor.InsertSliceOp):
        return (value.owner.source,)
    return _needs(value)


def origins(*values: SSAValue) -> Iterator[SSAValue]:
    """The values, and all from which integer arithmetic computes them."""
    waiting, seen = list(values), set(values)
    while waiting:
        yield (value := waiting.pop())
        waiting += [each for each in dict.fromkeys(_sources(value)) if each not in seen]
        seen.update(_sources(value))
