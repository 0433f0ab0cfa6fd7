"""Keeps integers exact while they are carried as float32, which holds all those up to 2^24.

A result of 16 bits or fewer wraps around, as its type does. A wider one must stay small enough.
Where that depends on an input, its port gets a `limit`: for `3 * x + 1` the host refuses an `x`
beyond 5,592,405.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from xdsl.ir import Operation, SSAValue

from pimdsl.building.logic import LARGEST_DIVIDED
from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.elementwise import INTEGER_RANGES
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.pim.module import PortInfo
from pimdsl.frontend.intervals import Interval, Intervals, origins, whole_range
from pimdsl.frontend.node import Node
from pimdsl.frontend.readers.quantization import LARGEST_EXACT
from pimdsl.frontend.source import is_float

_EXACT = Interval(-LARGEST_EXACT, LARGEST_EXACT)
_BELOW_ROUNDED = Interval(1 - LARGEST_EXACT, LARGEST_EXACT - 1)
"""No integer that a float32 rounds lands in here."""
_DIVISIBLE = Interval(-LARGEST_DIVIDED, LARGEST_DIVIDED)

_GROWING = (onnx.AddOp, onnx.SubOp, onnx.MulOp, onnx.PowOp, onnx.ReduceSumOp, onnx.MatMulOp)
_DIVIDING = (onnx.FloorDivOp, onnx.ModOp)
_LEAVING_THE_TYPE = (*_GROWING, onnx.NegOp, onnx.AbsOp)


@dataclass(frozen=True)
class Demand:
    """A layer is right only while a value stays within an interval."""

    layer: str
    value: SSAValue
    allowed: Interval
    fault: str = ""
    """Why the layer is refused if nothing ensures that. Without a fault, it gets a note."""

    def is_met(self, intervals: Intervals) -> bool:
        return self.allowed.holds(intervals[self.value])


Ports = Sequence[tuple[SSAValue, PortInfo]]


class Exactness:
    def __init__(self, values: str):
        self._values = values
        self._stated: dict[SSAValue, Interval] = {}
        self.intervals = Intervals(self._stated)
        """For any inputs that their types hold."""
        self._demands: list[Demand] = []
        self._unsigned: list[Demand] = []

    def state(self, value: SSAValue, dtype: str) -> None:
        if (held := whole_range(dtype)) is not None:
            self._stated[value] = held

    def in_its_type(self, layer: str, node: Node, result: SSAValue, is_cast: bool) -> SSAValue:
        """A node's result, wrapped around if need be. Notes what that and its ops demand."""
        dtype = node.result_dtype
        if (held := whole_range(dtype)) is None:
            return result
        may_leave = is_cast or any(isinstance(op, _LEAVING_THE_TYPE) for op in node.ops)
        if may_leave and dtype in INTEGER_RANGES and not held.holds(self.intervals[result]):
            result = _wrapped(node, result, held)
        if is_cast and is_float(node.dtype(0)):
            return result  # It is exact, and ONNX leaves open what a float beyond the type gives.
        if may_leave and dtype not in (*INTEGER_RANGES, "bool"):
            self._demands.append(Demand(layer, result, Interval(-held.reach, held.high)))
            if held.low == 0:
                fault = f"its {dtype} result may wrap around below 0; use a signed type"
                self._unsigned.append(Demand(layer, result, Interval(0, np.inf), fault))
        for op in node.ops:
            self._demands += self._demands_of(layer, node, op)
        return result

    def _demands_of(self, layer: str, node: Node, op: Operation) -> Iterator[Demand]:
        for place, operand in enumerate(op.operands):
            if operand in node.rounded and not _is_no_bound(op, place, node):
                fault = f"its constant {node.rounded[operand]} is beyond what float32 holds exactly"
                is_comparison = isinstance(op, onnx.EqualOp | onnx.LessOp)
                value = op.operands[1 - place] if is_comparison else op.results[0]
                yield Demand(layer, value, _BELOW_ROUNDED, fault)
        if isinstance(op, _DIVIDING) and not _is_power_of_two(op.operands[1]):
            yield from (Demand(layer, operand, _DIVISIBLE) for operand in op.operands)
        # With integer values, the int32 sums of a quantised model keep all their bits.
        is_kept = self._values == "integer" and node.result_dtype == "int32"
        is_kept &= isinstance(op, onnx.AddOp | onnx.SubOp)
        if isinstance(op, _GROWING) and not is_kept and node.result_dtype != "bool":
            yield Demand(layer, op.results[0], _EXACT)

    def unmet_demands(self, inputs: Sequence[SSAValue], outputs: Ports) -> list[Demand]:
        """Those that no limit on the inputs can meet."""
        least = self._within({value: 1 for value in inputs if value in self._stated})
        signed = {value for value, port in outputs if not port.dtype.startswith("uint")}

        def is_seen_by_host(value: SSAValue) -> bool:
            """It refuses an unsigned output that is below 0."""
            return value not in signed and not any(use.operation.results for use in value.uses)

        hidden = (each for each in self._unsigned if not is_seen_by_host(each.value))
        return [each for each in (*self._demands, *hidden) if not each.is_met(least)]

    def limited_inputs(self, inputs: Ports, unmet: Sequence[Demand]) -> list[PortInfo]:
        at_risk = [
            each for each in self._demands if not each.is_met(self.intervals) and each not in unmet
        ]
        causes = self._stated.keys() & origins(*(each.value for each in at_risk))
        limits = self._widest_limits([value for value, _ in inputs if value in causes], at_risk)
        return [replace(port, limit=limits.get(value)) for value, port in inputs]

    def limited_outputs(self, outputs: Ports, unmet: Sequence[Demand]) -> list[PortInfo]:
        """The host can at least refuse a result that is large enough to have been rounded."""
        doubtful = {each.value for each in unmet if self._values == "ideal"}

        def may_be_rounded(value: SSAValue, port: PortInfo) -> bool:
            is_wide = whole_range(port.dtype) and not _EXACT.holds(self.intervals[value])
            return bool(is_wide and doubtful.intersection(origins(value)))

        return [
            replace(port, limit=LARGEST_EXACT - 1) if may_be_rounded(value, port) else port
            for value, port in outputs
        ]

    def _within(self, limits: Mapping[SSAValue, int]) -> Intervals:
        narrowed = {
            value: self._stated[value].within(Interval(-n, n)) for value, n in limits.items()
        }
        return Intervals(self._stated | narrowed)

    def _widest_limits(self, inputs: list[SSAValue], demands: list[Demand]) -> dict[SSAValue, int]:
        """One limit for all, and then each input in turn takes what room is left."""
        limits = dict.fromkeys(inputs, 1)
        for raised in [inputs, *([each] for each in inputs if len(inputs) > 1)] if inputs else []:
            fits, fails = limits[raised[0]], int(max(self._stated[x].reach for x in raised)) + 1
            while fails - fits > 1:
                middle = (fits + fails) // 2
                intervals = self._within(limits | dict.fromkeys(raised, middle))
                is_met = all(each.is_met(intervals) for each in demands)
                fits, fails = (middle, fails) if is_met else (fits, middle)
            limits |= dict.fromkeys(raised, fits)
        return {value: n for value, n in limits.items() if n < self._stated[value].reach}


def _wrapped(node: Node, x: SSAValue, held: Interval) -> SSAValue:
    count = held.high - held.low + 1
    if not held.low:
        return node.emit(onnx.ModOp, x, count)
    from_zero = node.emit(onnx.ModOp, node.emit(onnx.SubOp, x, held.low), count)
    return node.emit(onnx.AddOp, from_zero, held.low)


def _is_power_of_two(divisor: SSAValue) -> bool:
    known = constant_array(divisor)
    return known is not None and bool((np.frexp(known)[0] == 0.5).all())


def _is_no_bound(op: Operation, place: int, node: Node) -> bool:
    """Whether a constant is an upper bound at the end of its type, as INT64_MAX is for a Clip."""
    is_upper = isinstance(op, onnx.MinOp) or isinstance(op, onnx.ClipOp) and place == 2
    return is_upper and node.rounded[op.operands[place]] == np.iinfo(node.result_dtype).max
