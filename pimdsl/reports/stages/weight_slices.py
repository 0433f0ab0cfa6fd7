"""Which weight of its layer each cell of a bank holds.

Strategies cut, repeat and pad weights as they like, and say nothing of it. So the plans are lowered
a second time, with each weight replaced by its own number, and the banks then tell.

The numbers are plain values of the weights' own type. Where that is too narrow for them, the plans
are lowered once for each digit: an 8-bit integer carries a number's digits in base 128.
"""

from collections import defaultdict
from hashlib import sha256
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.loops import layer_ops
from pimdsl.dialects.pim.constants import ConstantOp, constant_array, is_constant
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial import Conv2DPlanOp, GemmPlanOp
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import LAYER, layer_of
from pimdsl.ir.elements import element_of, integer, is_integer, width_of
from pimdsl.ir.shapes import Shape, shape_of, tensor_of
from pimdsl.target.integers import narrowest
from pimdsl.transforms.lower_spatial_plans import LowerSpatialPlansPass

AXES = ("output_channel", "input_channel", "kernel_row", "kernel_column")

Values = NDArray[Any]
_Weighted = Conv2DPlanOp | GemmPlanOp


class Bank(NamedTuple):
    layer: str
    shape: Shape
    """Of the layer's weight."""
    groups: int
    numbers: NDArray[np.int32]
    """For each cell, a position in the layer's weights and then biases; negative for padding."""

    def contents(self, numbers: NDArray[np.int32]) -> list[int]:
        """How many weights and biases these are, and the weights' ends along each of `AXES`."""
        is_bias = numbers >= prod(self.shape)
        weights = numbers[(numbers >= 0) & ~is_bias]
        indices = list(np.unravel_index(weights, self.shape))
        if len(indices) == 2:
            indices = [indices[1], indices[0], indices[0] * 0, indices[0] * 0]
        elif self.groups > 1:
            indices[1] += indices[0] // (self.shape[0] // self.groups) * self.shape[1]
        ends = [int(end) for axis in indices if len(axis) for end in (axis.min(), axis.max())]
        return [len(weights), int(is_bias.sum()), *ends]


class _NumberedBank(NamedTuple):
    plan: int
    """An index into `_weighted_plans`."""
    numbers: NDArray[np.int32]
    """For each cell. The plan's weights and then its biases count from 1."""


def digest(values: Values) -> bytes:
    """Integers count by their values, as each constant is stored in as few bytes as it needs."""
    values = narrowest(values) if values.dtype.kind == "i" else values
    return sha256(np.ascontiguousarray(values).data).digest()


class WeightSlices:
    def __init__(self) -> None:
        self._banks = defaultdict[bytes, list[Bank]](list)

    def trace(self, planned: ModuleOp) -> None:
        plans = _weighted_plans(planned)
        try:
            numbered = _numbered_banks(planned)
        except PimError:
            return  # the compiler is about to say the same, with the layer's own name
        for index, numbers in numbered:
            op = plans[index]
            groups = op.group.value.data if isinstance(op, Conv2DPlanOp) else 1
            bank = Bank(layer_of(op) or "", shape_of(op.weight), groups, numbers - 1)
            # Number 0 is padding, whose value is 0 too.
            by_number = np.concatenate([np.zeros(1, np.int8), *_parameters(op)], axis=None)
            self._banks[digest(by_number[numbers])].append(bank)

    def banks_like(self, values: Values) -> list[Bank]:
        """There is none if the values are no plain rearrangement of a traced layer's."""
        return self._banks.get(digest(values), [])


def values_of(constant: SSAValue) -> Values:
    values = constant_array(constant)
    assert values is not None
    return values


def _weighted_plans(module: ModuleOp) -> list[_Weighted]:
    ops = layer_ops(entry_function(module).body.block)
    return [
        op for op in ops if isinstance(op, _Weighted) and all(map(is_constant, op.operands[1:]))
    ]


def _parameters(op: _Weighted) -> list[Values]:
    """The weights, and the biases if there are any."""
    return [values_of(operand) for operand in op.operands[1:]]


def _digit_element(parameter: SSAValue) -> Attribute:
    """Its own, but of at least a byte: every digit costs a lowering."""
    return integer(max(width_of(parameter), 8)) if is_integer(parameter) else element_of(parameter)


def _radix(element: Attribute) -> int:
    """How many whole numbers from 0 upward the type holds exactly, as far as an int32 does too."""
    bits = width_of(element) - 1 if is_integer(element) else np.finfo(np.float32).nmant + 1
    return 2 ** min(bits, 30)


def _numbered_banks(planned: ModuleOp) -> list[_NumberedBank]:
    parameters = [_parameters(op) for op in _weighted_plans(planned)]
    if not parameters:
        return []
    operands = (each for op in _weighted_plans(planned) for each in op.operands[1:])
    radix = min(_radix(_digit_element(each)) for each in operands)
    highest = max(sum(each.size for each in own) for own in parameters)
    banks, place = _digit_banks(planned, radix, 1), radix
    while place <= highest:
        for bank, digit in zip(banks, _digit_banks(planned, radix, place), strict=True):
            bank.numbers[:] += digit.numbers * place
        place *= radix
    return banks


def _digit_banks(planned: ModuleOp, radix: int, place: int) -> list[_NumberedBank]:
    """Lowers a copy in which each weight is one digit of its number, the one worth `place`."""
    module = planned.clone()
    indices: dict[str | None, int] = {}
    for index, op in enumerate(_weighted_plans(module)):
        tag = f"\0{index}"  # names may repeat, or be missing
        op.attributes[LAYER], indices[tag] = StringAttr(tag), index
        first = 1
        for position, own in enumerate(_parameters(op), 1):
            digits = np.arange(first, first + own.size, dtype=np.int32) // place % radix
            first += own.size
            element = _digit_element(op.operands[position])
            constant = ConstantOp(digits.reshape(own.shape), tensor_of(own.shape, element))
            Rewriter.insert_op(constant, InsertPoint.before(op))
            op.operands[position] = constant.result
    LowerSpatialPlansPass().apply(Context(), module)
    return [
        _NumberedBank(indices[layer_of(op)], cells.astype(np.int32).ravel())
        for op in layer_ops(entry_function(module).body.block)
        if isinstance(op, GraphOp) and layer_of(op) in indices
        for cells in map(values_of, op.weights)
    ]
