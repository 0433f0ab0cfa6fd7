"""Building the `scf.for` that stands for a Loop, a Scan or a recurrent layer."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerAttr
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.dialects import onnx
from pimdsl.frontend.node import Node
from pimdsl.ir.limits import require_within_limits
from pimdsl.ir.shapes import Shape, shape_of, tensor_of


def picked(node: Node, value: SSAValue, axis: int, indices: Sequence[int]) -> SSAValue:
    """A Gather, unless it would leave everything in its place."""
    if list(indices) == list(range(shape_of(value)[axis])):
        return value
    return node.emit(onnx.GatherOp, value, axis=axis, indices=list(indices))


def reshaped(node: Node, value: SSAValue, shape: Sequence[int]) -> SSAValue:
    if shape_of(value) == tuple(shape):
        return value
    return node.emit(onnx.ReshapeOp, value, shape=shape)


def _carried_shape(value: SSAValue) -> Shape:
    """Plans have no scalars, so a loop carries one as a vector."""
    return shape_of(value) or (1,)


class RolledLoop:
    """A loop while its body is built. `node` emits the ops around it, and `inside` those in it."""

    def __init__(self, node: Node, steps: int, initial: Sequence[SSAValue]):
        self._node, self._steps, self._initial = node, steps, initial
        self.inside = node.with_own_ops()
        self._body = Block(arg_types=[IndexType(), *map(tensor_of, map(_carried_shape, initial))])
        self._counter, *carried = self._body.args
        self._counter.name_hint = "step"
        self.states = [
            reshaped(self.inside, argument, shape_of(value))
            for argument, value in zip(carried, initial, strict=True)
        ]
        """As a step finds them."""

    def _add(self, op: Operation) -> SSAValue:
        self.inside.ops.append(op)
        return op.results[0]

    def part_of(self, sequence: SSAValue, axis: int = 0) -> SSAValue:
        """This step's element of a tensor that has one for each step along an axis, less that."""
        before, after = shape_of(sequence)[:axis], shape_of(sequence)[axis + 1 :]
        offsets = [*[0] * len(before), self._counter, *[0] * len(after)]
        sizes = [*before, 1, *after]
        box = tensor.ExtractSliceOp(sequence, offsets, sizes, [1] * len(sizes), tensor_of(sizes))
        return reshaped(self.inside, self._add(box), (*before, *after))

    def _collect(self, part: SSAValue) -> SSAValue:
        """Adds a carried tensor, of which each step fills one element along a new first axis."""
        shape = shape_of(part)
        require_within_limits("the result", (self._steps, *shape))
        whole = self._body.insert_arg(tensor_of((self._steps, *shape)), len(self._body.args))
        put = tensor.InsertSliceOp.get(
            reshaped(self.inside, part, (1, *shape)),
            whole,
            static_offsets=[DYNAMIC_INDEX, *[0] * len(shape)],
            offsets=[self._counter],
            static_sizes=[1, *shape],
            static_strides=[1] * (1 + len(shape)),
        )
        return self._add(put)

    def finish(
        self, states: Sequence[SSAValue], parts: Sequence[SSAValue]
    ) -> tuple[list[SSAValue], list[SSAValue]]:
        """From what a step leaves: the states after the last step, and the parts of all steps."""
        node, count = self._node, len(states)
        handed_on = [reshaped(self.inside, each, _carried_shape(each)) for each in states]
        collected = list(map(self._collect, parts))
        self._body.add_ops([*self.inside.ops, scf.YieldOp(*handed_on, *collected)])
        initial = [reshaped(node, each, _carried_shape(each)) for each in self._initial]
        blanks = [node.as_value(np.broadcast_to(np.float32(0), shape_of(x))) for x in collected]
        bounds = [arith.ConstantOp(IntegerAttr(n, IndexType())) for n in (0, self._steps, 1)]
        first, end, step = bounds
        loop = scf.ForOp(first, end, step, [*initial, *blanks], self._body)
        node.ops += [*bounds, loop]
        finals = zip(loop.results[:count], states, strict=True)
        return [reshaped(node, x, shape_of(like)) for x, like in finals], [*loop.results[count:]]

    def abandon(self) -> None:
        for op in self.inside.ops:
            op.drop_all_references()
