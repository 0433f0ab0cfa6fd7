"""The operands of the op that is being converted."""

from collections.abc import Mapping, Sequence

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import tensor
from xdsl.dialects.builtin import f32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.layout_rules import has_layout
from pimdsl.building.plans import Operand, PlanBuilder
from pimdsl.ir.shapes import Shape, require, shape_of, tensor_of
from pimdsl.transforms.convert_linalg_to_spatial.constants import Array, literal, without_repeats

Value = SSAValue | Array
"""A tensor with at least one axis. Where it repeats along an axis, that may have size 1.

What is known before the run is an array, of any element type. All else is f32, a boolean too.
"""


def extent(value: Value) -> Shape:
    return shape_of(value) if isinstance(value, SSAValue) else value.shape


def is_all(value: Value | None, number: float) -> bool:
    return isinstance(value, np.ndarray) and bool((value == number).all())


def settled(value: Value) -> Value:
    """A constant as an array, without its repeats."""
    array = literal(value) if isinstance(value, SSAValue) else value
    return value if array is None else without_repeats(np.atleast_1d(array))


def is_float_tensor(value: SSAValue) -> bool:
    return has_layout(value) and value.type == tensor_of(shape_of(value))


def require_floats(value: SSAValue) -> None:
    require(is_float_tensor(value), f"{value.type} is no static tensor of f32")


class Draft(PlanBuilder):
    """The plans for one op. They wait in a block of their own until all ops have been tried."""

    def __init__(self, origin: Operation, converted: Mapping[SSAValue, Value]):
        self.block, self._converted = Block(), converted
        super().__init__(origin, Builder(InsertPoint.at_end(self.block)))

    def add_op(self, op: Operation) -> SSAValue:
        self.block.add_op(op)
        return op.results[0]

    def reshape(self, x: Operand, shape: Sequence[int]) -> SSAValue:
        """A tensor in the right shape stays the same value, so that its uses can be matched."""
        if isinstance(x, SSAValue) and shape_of(x) == tuple(shape):
            return x
        return super().reshape(x, shape)

    def known(self, value: SSAValue) -> Array | None:
        """The elements of an operand in its own shape, if they are constant."""
        array = self._converted.get(value)
        if not isinstance(array, np.ndarray):
            return literal(value)
        shape = getattr(value.type, "get_shape", tuple)()
        return np.broadcast_to(array, shape) if shape else array.reshape(())

    def read(self, value: SSAValue) -> Value:
        """An operand, without its repeats."""
        if value in self._converted:
            return self._converted[value]
        if (array := literal(value)) is not None:
            return settled(array)
        require(value.type != f32, "a scalar operand must be a constant")
        require_floats(value)
        if shape_of(value):
            return value
        scalar = self.add_op(tensor.ExtractOp(value, [], f32))
        return self.add_op(tensor.SplatOp(scalar, [], tensor_of([1])))

    def spread(self, value: Value, shape: Sequence[int]) -> Value:
        """With its repeats."""
        if isinstance(value, np.ndarray):
            return np.broadcast_to(value, shape or (1,))
        return self.expand(value, shape or (1,))

    def whole(self, value: SSAValue) -> SSAValue:
        """An operand as plans take it."""
        require_floats(value)
        return self.value(self.spread(self.read(value), shape_of(value)))

    def choose(self, mask: Array, yes: Value, no: Value) -> SSAValue:
        """`yes` where the constant mask is true, and `no` elsewhere."""
        if isinstance(yes, np.ndarray):
            mask, yes, no = ~mask, no, yes
        if isinstance(no, np.ndarray):
            return self.where(mask, self.value(yes), no)
        return self.add(self.where(mask, self.value(yes), 0), self.where(~mask, no, 0))
