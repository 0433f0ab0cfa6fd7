"""Which weight of its layer each cell of a bank holds.

Strategies cut, repeat and pad weights as they like, and say nothing of it. So the plans are lowered
a second time, with each weight replaced by its own number, and the banks then tell.
"""

from collections import defaultdict
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.dialects.diagnostics import LAYER, layer_of
from pimdsl.dialects.pim.constants import ConstantOp, Floats, constant_array
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.shapes import Shape
from pimdsl.dialects.spatial import Conv2DPlanOp, GemmPlanOp
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.transforms.lower_spatial_plans import LowerSpatialPlansPass

AXES = ("output_channel", "input_channel", "kernel_row", "kernel_column")

_FIRST = int(np.float32(1).view(np.int32))
"""Weights are numbered by the floats from 1 upward, one by one, so that each number is exact."""


class Bank(NamedTuple):
    layer: str
    numbers: NDArray[np.int32]
    """For each cell, its weight's position in the layer's; negative for padding."""
    shape: Shape
    """Of the layer's weight."""
    groups: int

    def ranges(self, numbers: NDArray[np.int32]) -> list[int]:
        """The first and the last index of these weights along each of `AXES`."""
        indices = list(np.unravel_index(numbers, self.shape))
        if len(indices) == 2:
            indices = [indices[1], indices[0], np.zeros(1, np.intp), np.zeros(1, np.intp)]
        elif self.groups > 1:
            indices[1] += indices[0] // (self.shape[0] // self.groups) * self.shape[1]
        return [int(end) for axis in indices for end in (axis.min(), axis.max())]


def digest(values: Floats) -> bytes:
    return sha256(np.ascontiguousarray(values)).digest()


class WeightSlices:
    def __init__(self) -> None:
        self._banks = defaultdict[bytes, list[Bank]](list)

    def trace(self, planned: ModuleOp) -> None:
        module = planned.clone()
        function = entry_function(module)
        originals: dict[str | None, tuple[str, Floats, int]] = {}
        for op in list(function.body.ops):
            if isinstance(op, Conv2DPlanOp | GemmPlanOp):
                if (weight := constant_array(op.weight)) is None:
                    return  # the compiler is about to refuse it
                tag = f"\0{len(originals)}"  # names may repeat, or be missing
                groups = op.group.value.data if isinstance(op, Conv2DPlanOp) else 1
                originals[tag] = layer_of(op) or "", weight, groups
                _number_weights(op, weight.shape, tag)
        LowerSpatialPlansPass().apply(Context(), module)
        for op in function.body.ops:
            if isinstance(op, GraphOp) and (original := originals.get(layer_of(op))):
                for bank in op.weights:
                    self._add(bank, *original)

    def _add(self, numbered: SSAValue, layer: str, weight: Floats, groups: int) -> None:
        floats = constant_array(numbered)
        assert floats is not None
        numbers = floats.ravel().view(np.int32) - _FIRST
        real = np.where(numbers >= 0, weight.take(numbers, mode="clip"), np.float32(0))
        self._banks[digest(real)].append(Bank(layer, numbers, weight.shape, groups))

    def banks_like(self, values: Floats) -> list[Bank]:
        """None, if the values are no plain rearrangement of a traced layer's weights."""
        return self._banks.get(digest(values), [])


def _number_weights(op: Conv2DPlanOp | GemmPlanOp, shape: Shape, tag: str) -> None:
    numbers = np.arange(_FIRST, _FIRST + np.prod(shape), dtype=np.int32)
    constant = ConstantOp(numbers.view(np.float32).reshape(shape))
    Rewriter.insert_op(constant, InsertPoint.before(op))
    op.operands[1] = constant.result
    op.attributes[LAYER] = StringAttr(tag)
