"""The operands of the op that is being converted."""

from collections.abc import Mapping

import numpy as np
from xdsl.dialects import tensor
from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from pimdsl.analysis.layout_rules import has_layout
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.spatial import Function
from pimdsl.ir.shapes import shape_of, tensor_of
from pimdsl.transforms.convert_linalg_to_spatial.builder import PlanBuilder, Value, expect, is_all

_NEUTRAL = {Function.ADD: 0, Function.MAX: -np.inf, Function.MIN: np.inf}


def expect_floats(value: SSAValue) -> None:
    kind = value.type
    is_tensor = has_layout(value) and kind == tensor_of(shape_of(kind))
    expect(is_tensor or kind == f32, f"{kind} is no static tensor of f32")


class Builder(PlanBuilder):
    def __init__(self, converted: Mapping[SSAValue, Value]):
        super().__init__()
        self.converted = converted

    def read(self, value: SSAValue) -> Value:
        """An operand, without its repeats."""
        if value in self.converted:
            return self.converted[value]
        expect_floats(value)
        if isinstance(value.owner, tensor.EmptyOp):
            return np.zeros([1] * max(len(shape_of(value)), 1), np.float32)
        if (constant := constant_array(value)) is not None:
            constant = np.atleast_1d(constant)
            return constant[*(slice(None if step else 1) for step in constant.strides)]
        expect(value.type != f32, "a scalar operand must be a constant")
        if shape_of(value):
            return value
        scalar = self.emit(tensor.ExtractOp(value, [], f32))
        return self.emit(tensor.SplatOp(scalar, [], tensor_of([1])))

    def whole(self, value: SSAValue) -> Value:
        return self.broadcast(self.read(value), shape_of(value))

    def start_of(self, init: SSAValue, function: Function) -> Value | None:
        """What a reduction starts from, unless that is undefined or makes no difference."""
        start = self.read(init)
        ignored = isinstance(init.owner, tensor.EmptyOp) or is_all(start, _NEUTRAL[function])
        return None if ignored else start

    def accumulate(self, function: Function, value: Value, start: Value | None) -> Value:
        return value if start is None else self.apply(function, value, start)
