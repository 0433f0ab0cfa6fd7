"""Emitting the `graph` stage: views of whole tensors, and batches of lanes that work on them."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import StringAttr, f32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.loops import layer_ops
from pimdsl.building.emitter import INDEX, Emitter
from pimdsl.building.linear import Expression
from pimdsl.dialects.pim.constants import ConstantOp
from pimdsl.dialects.spatial.computes import (
    GraphComputeBatchOp,
    GraphOp,
    InParallelOp,
    ParallelInsertSliceOp,
)
from pimdsl.ir.diagnostics import LAYER
from pimdsl.ir.elements import element_of, scalar_attr
from pimdsl.ir.limits import require_few_tasks
from pimdsl.ir.shapes import shape_of, tensor_of
from pimdsl.ir.syntax import Ints, int_list


class Groups:
    """Hands out placement groups that no compute in a block has yet."""

    def __init__(self, block: Block):
        taken = [max(op.places or [-1]) for op in layer_ops(block) if isinstance(op, GraphOp)]
        self._next = max(taken, default=-1) + 1
        self._tasks = 0

    def add_tasks(self, count: int) -> None:
        """Keeps count of the lanes that are put into groups, and holds them to their limit."""
        self._tasks += count
        require_few_tasks(self._tasks)

    def fresh(self, count: int) -> Ints:
        self._next += count
        return np.arange(self._next - count, self._next)


class GraphEmitter(Emitter):
    """Emits one layer of the graph, before a given op."""

    def __init__(
        self,
        before: Operation,
        groups: Groups,
        layer: str | None,
        rewriter: PatternRewriter | None = None,
    ):
        super().__init__(InsertPoint.before(before), rewriter)
        self.groups, self.layer = groups, layer

    def constant(
        self, values: ArrayLike, name: str | None = None, element: Attribute = f32
    ) -> SSAValue:
        return self(ConstantOp(values, tensor_of(np.shape(values), element)), name)

    def window(
        self, source: SSAValue, offsets: Sequence[int], sizes: Sequence[int], fill: float = 0
    ) -> SSAValue:
        """A box that may reach past `source`, where it holds `fill`."""
        if not any(offsets) and tuple(sizes) == shape_of(source):
            return source
        shape = np.array(shape_of(source))
        low = np.maximum(np.negative(offsets), 0)
        high = np.maximum(np.add(offsets, sizes) - shape, 0)
        if low.any() or high.any():
            scalar = self(arith.ConstantOp(scalar_attr(fill, element_of(source))))
            body = Block([tensor.YieldOp.create(operands=[scalar])], arg_types=[INDEX] * len(shape))
            padded = tensor_of((low + shape + high).tolist(), element_of(source))
            pads = int_list(low), int_list(high)
            source = self(tensor.PadOp(source, [], [], Region(body), *pads, padded))
        return self.box(source, list(low + offsets), sizes)

    def resized(self, source: SSAValue, shape: Sequence[int], fill: float = 0) -> SSAValue:
        """`source`, cropped or padded at the end of each axis."""
        return self.window(source, [0] * len(shape), shape, fill)

    def batch(self, groups: Ints) -> "Batch":
        """Begins a batch with a lane for each element of `groups`."""
        self.groups.add_tasks(groups.size)
        return Batch(self, groups)


class Batch(Emitter):
    """The body of a `graph_compute_batch`, which works on flat vectors.

    Its lanes form a grid, and `at` holds a lane's coordinates in it.
    """

    def __init__(self, graph: GraphEmitter, groups: Ints):
        self._block = Block(arg_types=[INDEX])
        super().__init__(InsertPoint.at_end(self._block), graph.rewriter)
        self._graph, self._groups = graph, groups
        self._weights: dict[SSAValue, SSAValue] = {}
        self._inputs: dict[SSAValue, SSAValue] = {}
        self._outputs: list[SSAValue] = []
        self._writes: list[Operation] = []
        self._block.args[0].name_hint = "lane"
        self.at = self.coordinates(self._block.args[0], groups.shape)

    def _argument(self, value: SSAValue, position: int, name: str) -> SSAValue:
        argument = self._block.insert_arg(value.type, 1 + position)
        argument.name_hint = name
        return argument

    def read(
        self, source: SSAValue, offsets: Sequence[Expression], sizes: Sequence[int]
    ) -> SSAValue:
        """This lane's box of a tensor, flattened."""
        if source not in self._inputs:
            position = len(self._weights) + len(self._inputs)
            self._inputs[source] = self._argument(source, position, "in")
        return self.flatten(self.box(self._inputs[source], offsets, sizes, _least_rank(sizes)))

    def bank(
        self, matrices: ArrayLike, element: Attribute = f32
    ) -> Callable[[Emitter, Expression], SSAValue]:
        """Adds a stack of matrices as a weight, and gives the function that picks one."""
        constant = self._graph.constant(matrices, "weights", element)
        bank = self._weights[constant] = self._argument(constant, len(self._weights), "bank")
        size = shape_of(bank)[1:]
        return lambda emitter, index: emitter.box(bank, [index, 0, 0], [1, *size], rank=2)

    def write(
        self,
        value: SSAValue,
        shape: Sequence[int],
        offsets: Sequence[Expression],
        sizes: Sequence[int],
    ) -> None:
        """Adds a result of `shape`, of which `value` is this lane's box."""
        self._outputs.append(self._graph.empty(*shape, element=element_of(value)))
        shared = self._argument(self._outputs[-1], len(self._block.args) - 1, "out")
        source = self.reshape(value, sizes[-_least_rank(sizes) :])
        self._writes.append(ParallelInsertSliceOp(source, shared, self.mixed(offsets), sizes))

    def write_tile(self, value: SSAValue, sizes: Sequence[int]) -> None:
        """Adds a result that the lanes' boxes tile, in the order of the lanes' grid."""
        shape = [count * size for count, size in zip(self._groups.shape, sizes, strict=True)]
        self.write(value, shape, self.corner(sizes), sizes)

    def corner(self, sizes: Sequence[int]) -> list[Expression]:
        """Where this lane's box starts, if boxes of `sizes` tile a tensor."""
        return [position * size for position, size in zip(self.at, sizes, strict=True)]

    def finish(self) -> Sequence[SSAValue]:
        self.insert(InParallelOp(Region(Block(self._writes))))
        op = GraphComputeBatchOp(
            list(self._weights),
            list(self._inputs),
            Region(self._block),
            shared_outs=self._outputs,
            lanes=prod(self._groups.shape),
            placement=self._groups.ravel().tolist(),
        )
        if self._graph.layer is not None:
            op.attributes[LAYER] = StringAttr(self._graph.layer)
        return self._graph.insert(op).results


def _least_rank(sizes: Sequence[int]) -> int:
    leading = next((axis for axis, size in enumerate(sizes) if size != 1), len(sizes) - 1)
    return len(sizes) - leading
