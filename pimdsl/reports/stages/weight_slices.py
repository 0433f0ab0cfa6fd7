"""Which weight of its layer each cell of a bank holds.

Strategies cut, repeat and pad weights as they like, and say nothing of it. So the plans are lowered
a second time, with each weight replaced by its own number, and the banks then tell.
"""

from collections import defaultdict
from hashlib import sha256
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.dialects.pim.constants import ConstantOp, Floats, constant_array, is_constant
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial import Conv2DPlanOp, GemmPlanOp
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import LAYER, layer_of
from pimdsl.ir.shapes import Shape, shape_of
from pimdsl.transforms.lower_spatial_plans import LowerSpatialPlansPass

AXES = ("output_channel", "input_channel", "kernel_row", "kernel_column")

_FIRST = int(np.float32(1).view(np.int32))
"""Weights are numbered by the floats from 1 upward, one by one, so that each number is exact."""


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


def digest(values: Floats) -> bytes:
    return sha256(np.ascontiguousarray(values).data).digest()


class WeightSlices:
    def __init__(self) -> None:
        self._banks = defaultdict[bytes, list[Bank]](list)

    def trace(self, planned: ModuleOp) -> None:
        module = planned.clone()
        function = entry_function(module)
        originals: dict[str | None, tuple[str, Shape, int, Floats]] = {}
        for op in list(function.body.ops):
            if isinstance(op, Conv2DPlanOp | GemmPlanOp) and all(map(is_constant, op.operands[1:])):
                groups = op.group.value.data if isinstance(op, Conv2DPlanOp) else 1
                tag = f"\0{len(originals)}"  # names may repeat, or be missing
                originals[tag] = layer_of(op) or "", shape_of(op.weight), groups, _number(op)
                op.attributes[LAYER] = StringAttr(tag)
        try:
            LowerSpatialPlansPass().apply(Context(), module)
        except PimError:
            return  # the compiler is about to say the same, with the layer's own name
        for op in function.body.ops:
            if isinstance(op, GraphOp) and layer_of(op) in originals:
                layer, shape, groups, values = originals[layer_of(op)]
                for bank in op.weights:
                    numbers = values_of(bank).ravel().view(np.int32) - _FIRST
                    real = np.where(numbers >= 0, values.take(numbers, mode="clip"), np.float32(0))
                    self._banks[digest(real)].append(Bank(layer, shape, groups, numbers))

    def banks_like(self, values: Floats) -> list[Bank]:
        """There is none if the values are no plain rearrangement of a traced layer's."""
        return self._banks.get(digest(values), [])


def values_of(constant: SSAValue) -> Floats:
    values = constant_array(constant)
    assert values is not None
    return values


def _number(op: Conv2DPlanOp | GemmPlanOp) -> Floats:
    """Replaces the weights and the biases by their numbers, and gives their values end to end."""
    values, first = list(map(values_of, op.operands[1:])), _FIRST
    for position, own in enumerate(values, 1):
        numbers = np.arange(first, first + own.size, dtype=np.int32)
        first += own.size
        constant = ConstantOp(numbers.view(np.float32).reshape(own.shape))
        Rewriter.insert_op(constant, InsertPoint.before(op))
        op.operands[position] = constant.result
    return np.concatenate(values, axis=None)
