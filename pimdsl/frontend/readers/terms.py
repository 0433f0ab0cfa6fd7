"""Formulas for readers: `(x * 2 + 1).apply(onnx.LogOp)` emits three ops of the `onnx` dialect."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import ArrayLike
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.frontend.node import Node
from pimdsl.ir.shapes import Shape, shape_of

Operand: TypeAlias = "Term | ArrayLike"


@dataclass(frozen=True)
class Term:
    """A value, with the node to which all that is computed from it is added."""

    node: Node
    value: SSAValue

    @staticmethod
    def input(node: Node, position: int = 0) -> "Term":
        return Term(node, node.value(position))

    @property
    def shape(self) -> Shape:
        return shape_of(self.value)

    def apply(self, op_type: type[onnx.OnnxOp], *others: Operand, **attributes: Any) -> "Term":
        operands = [each.value if isinstance(each, Term) else each for each in others]
        return Term(self.node, self.node.emit(op_type, self.value, *operands, **attributes))

    def constant(self, values: ArrayLike) -> "Term":
        return Term(self.node, self.node.as_value(values))

    def __add__(self, other: Operand) -> "Term":
        return self.apply(onnx.AddOp, other)

    def __sub__(self, other: Operand) -> "Term":
        return self.apply(onnx.SubOp, other)

    def __rsub__(self, other: float) -> "Term":
        return self.constant(other) - self

    def __mul__(self, other: Operand) -> "Term":
        return self.apply(onnx.MulOp, other)

    def __truediv__(self, other: Operand) -> "Term":
        return self.apply(onnx.DivOp, other)

    def __pow__(self, exponent: float) -> "Term":
        return self.apply(onnx.PowOp, exponent)

    def __matmul__(self, other: Operand) -> "Term":
        return self.apply(onnx.MatMulOp, other)

    def __neg__(self) -> "Term":
        return self.apply(onnx.NegOp)

    def __abs__(self) -> "Term":
        return self.apply(onnx.AbsOp)

    def exp(self) -> "Term":
        return self.apply(onnx.ExpOp)

    def log(self) -> "Term":
        return self.apply(onnx.LogOp)

    def tanh(self) -> "Term":
        return self.apply(onnx.TanhOp)

    def max(self, other: Operand) -> "Term":
        return self.apply(onnx.MaxOp, other)

    def min(self, other: Operand) -> "Term":
        return self.apply(onnx.MinOp, other)

    def clip(self, low: float, high: float) -> "Term":
        return self.apply(onnx.ClipOp, low, high)

    def sum(self, axes: Sequence[int]) -> "Term":
        """The axes stay, with a size of 1. So they do in `mean` and `greatest`."""
        return self.apply(onnx.ReduceSumOp, axes=axes)

    def mean(self, axes: Sequence[int]) -> "Term":
        return self.apply(onnx.ReduceMeanOp, axes=axes)

    def greatest(self, axes: Sequence[int]) -> "Term":
        return self.apply(onnx.ReduceMaxOp, axes=axes)

    def reshape(self, *shape: int) -> "Term":
        return self if shape == self.shape else self.apply(onnx.ReshapeOp, shape=shape)

    def transpose(self, *order: int) -> "Term":
        return self if list(order) == sorted(order) else self.apply(onnx.TransposeOp, perm=order)

    def take(self, axis: int, indices: Sequence[int]) -> "Term":
        return self.apply(onnx.GatherOp, axis=axis, indices=indices)

    def part(self, axis: int, start: int, end: int, step: int = 1) -> "Term":
        """The positions of `range(start, end, step)` along one axis."""
        ranges = [range(size) for size in self.shape]
        ranges[axis] = range(start, end, step)
        starts, ends, steps = zip(*((r.start, r.stop, r.step) for r in ranges), strict=True)
        return self.apply(onnx.SliceOp, starts=starts, ends=ends, steps=steps)

    def pad(self, axis: int, before: int, after: int, fill: float) -> "Term":
        low, high = [0] * len(self.shape), [0] * len(self.shape)
        low[axis], high[axis] = before, after
        return self.apply(onnx.PadOp, pads=low + high, constant_value=float(fill))

    def concat(self, other: "Term", axis: int) -> "Term":
        """Either may be empty."""
        if 0 in (self.shape[axis], other.shape[axis]):
            return self if self.shape[axis] else other
        return self.apply(onnx.ConcatOp, other, axis=axis)


def formula(build: Callable[..., Term], **defaults: Any) -> Callable[[Node], SSAValue]:
    """Reads a node as a function of its inputs, and of the attributes that have defaults here."""

    def read(node: Node) -> SSAValue:
        attributes = {name: node.attributes.get(name, each) for name, each in defaults.items()}
        return build(*(Term(node, value) for value in node.values()), **attributes).value

    return read
