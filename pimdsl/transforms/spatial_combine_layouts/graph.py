"""A function as a choice of layouts, with every `materialize_layout` taken out.

A node chooses the orders in which it reads and writes. An edge is a tensor, and costs a copy for
each order in which it is read but not written.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.calls import is_called
from pimdsl.analysis.layout_rules import (
    Orders,
    has_layout,
    laid_out_operands,
    orders_for_input,
    orders_for_result,
    with_axis_at,
)
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.spatial.layouts import order_of
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.shapes import Shape, shape_of
from pimdsl.target.costs import Costs
from pimdsl.transforms.spatial_combine_layouts.costs import (
    SHORT_RUN,
    copy_cost,
    frequency,
    work_cost,
)
from pimdsl.transforms.spatial_combine_layouts.weights import Flattening


class Node:
    """Reads and writes in any one order: an argument, or what a loop or a branch hands on."""

    def __init__(self, orders: Orders):
        self.orders = orders
        self.inputs: list[Edge] = []
        self.outputs: list[Edge] = []

    def reading(self, order: Shape) -> Orders:
        """The orders that it would have, were it asked to read in `order`."""
        return Orders(order, order)

    def writing(self, order: Shape) -> Orders:
        return Orders(order, order)

    def own_cost(self) -> int:
        return 0

    def own_wishes(self) -> Iterator[Orders]:
        """Orders that may lower its own cost."""
        return iter(())

    def change(self, orders: Orders) -> int:
        """Takes other orders, and returns by how much the total cost rises."""
        edges = dict.fromkeys(self.inputs + self.outputs)
        before = self.own_cost() + sum(edge.cost() for edge in edges)
        for edge in self.inputs:
            edge.demand[edge.effective(self.orders.inputs)] -= 1
            edge.demand[edge.effective(orders.inputs)] += 1
        self.orders = orders
        return self.own_cost() + sum(edge.cost() for edge in edges) - before


class FixedNode(Node):
    """An operand or a result of an op whose types must stay as they are."""

    def reading(self, order: Shape) -> Orders:
        return self.orders

    def writing(self, order: Shape) -> Orders:
        return self.orders


class PlanNode(Node):
    def __init__(self, op: PlanOp, costs: Costs):
        order = order_of(op.result)
        super().__init__(orders_for_result(op, order))
        self.op = op
        self._frequency = frequency(op.parent)
        self._work_cost = cache(partial(work_cost, op, costs=costs))
        self._flattening = Flattening.of(op)

    def reading(self, order: Shape) -> Orders:
        if self._flattening and (orders := self._flattening.reading(order)):
            return orders
        return orders_for_input(self.op, order)

    def writing(self, order: Shape) -> Orders:
        if self._flattening and (orders := self._flattening.writing(order)):
            return orders
        return orders_for_result(self.op, order)

    def own_cost(self) -> int:
        return self._frequency * self._work_cost(self.orders.result)

    def own_wishes(self) -> Iterator[Orders]:
        if isinstance(self.op, spatial.ConcatPlanOp | spatial.GatherPlanOp) and self.own_cost():
            order, axis = self.orders.result, self.op.axis.value.data
            for position in reversed(range(order.index(axis))):
                yield self.writing(with_axis_at(order, axis, position))


class MatrixNode(Node):
    """The right side of a product that can read it by rows or by columns, and in any batch order.

    Each run along the innermost axis is a transfer, so that is an axis of the matrix, and no short
    one if it can be helped.
    """

    def __init__(self, matrix: SSAValue):
        self._shape = shape_of(matrix)
        super().__init__(self.reading(order_of(matrix)))

    def reading(self, order: Shape) -> Orders:
        last, shape = len(order) - 1, self._shape
        innermost = next((axis for axis in reversed(order) if shape[axis] > 1), last)
        if innermost != last - 1 or shape[innermost] < min(SHORT_RUN, shape[last]):
            order = order if innermost == last else with_axis_at(order, last, last)
        return Orders(order, order)


@dataclass(eq=False)
class Edge:
    value: SSAValue
    writer: Node
    costs: Costs
    readers: list[Node] = field(default_factory=list)
    demand: Counter[Shape] = field(default_factory=Counter)
    """How many reads there are in each effective order."""

    @cached_property
    def copy_cost(self) -> int:
        return copy_cost(self.value, self.costs)

    @cached_property
    def effective(self) -> Callable[[Shape], Shape]:
        """An order without the axes of size 1."""
        shape = shape_of(self.value)
        return cache(lambda order: tuple(axis for axis in order if shape[axis] != 1))

    def cost(self) -> int:
        written = self.effective(self.writer.orders.result)
        return self.copy_cost * sum(n > 0 and order != written for order, n in self.demand.items())


@dataclass(frozen=True)
class Read:
    """An operand. One without a node takes its tensor in whichever layout that has."""

    op: Operation
    index: int
    edge: Edge
    node: Node | None


class LayoutGraph:
    def __init__(self, function: func.FuncOp):
        self.function, self._costs = function, Costs(chip_of(function))
        self.nodes: list[Node] = []
        self.edges: dict[SSAValue, Edge] = {}
        self.reads: list[Read] = []
        self._ports_are_free = not is_called(function)
        for argument in function.args:
            self._add_node([argument], Node if self._ports_are_free else FixedNode)
        for op in function.body.walk():
            self._add(op)

    def cost(self) -> int:
        copies = sum(edge.cost() for edge in self.edges.values())
        return copies + sum(node.own_cost() for node in self.nodes)

    def _add(self, op: Operation) -> None:
        parent = op.parent_op()
        if isinstance(op, spatial.MaterializeLayoutOp):
            return
        if isinstance(op, PlanOp):
            node, laid_out = PlanNode(op, self._costs), set(laid_out_operands(op))
            for index in range(len(op.operands)):
                self._add_read(
                    op, index, node if index in laid_out else self._free_reader(op, index)
                )
            self._add_outputs(node, [op.result])
        elif isinstance(op, scf.ForOp):
            for result, argument in zip(op.results, op.body.block.args[1:], strict=True):
                self._add_node([result, argument], Node)
            self._hand_on(op, op.results)
        elif isinstance(op, scf.IfOp):
            for result in op.results:
                self._add_node([result], Node)
        elif isinstance(op, scf.YieldOp) and isinstance(parent, scf.ForOp | scf.IfOp):
            self._hand_on(op, parent.results)
        elif isinstance(op, func.ReturnOp) and parent is self.function and self._ports_are_free:
            for index in range(len(op.operands)):
                self._add_read(op, index, None)
        else:
            self._add_fixed(op)

    def _free_reader(self, op: PlanOp, index: int) -> Node | None:
        """For an operand whose layout does not follow from the result's."""
        if not isinstance(op, spatial.MatMulPlanOp) or is_constant(op.operands[index]):
            return None
        self.nodes.append(MatrixNode(op.rhs))
        return self.nodes[-1]

    def _hand_on(self, op: Operation, results: Sequence[SSAValue]) -> None:
        """Adds the last operands of `op`, which become `results`."""
        for index, result in enumerate(results, len(op.operands) - len(results)):
            if result in self.edges:
                self._add_read(op, index, self.edges[result].writer)

    def _add_fixed(self, op: Operation) -> None:
        for index, value in enumerate(op.operands):
            if has_layout(value):
                self._add_read(op, index, FixedNode(Orders(order_of(value), order_of(value))))
        blocks = [block for region in op.regions for block in region.blocks]
        for value in (*op.results, *(argument for block in blocks for argument in block.args)):
            self._add_node([value], FixedNode)

    def _add_node(self, outputs: Sequence[SSAValue], kind: type[Node]) -> None:
        if has_layout(outputs[0]):
            order = order_of(outputs[0])
            self._add_outputs(kind(Orders(order, order)), outputs)

    def _add_outputs(self, node: Node, outputs: Sequence[SSAValue]) -> None:
        self.nodes.append(node)
        for value in outputs:
            self.edges[value] = Edge(value, node, self._costs)
            node.outputs.append(self.edges[value])

    def _add_read(self, op: Operation, index: int, node: Node | None) -> None:
        if (edge := self.edges.get(original(op.operands[index]))) is None:
            return
        self.reads.append(Read(op, index, edge, node))
        if node is not None:
            node.inputs.append(edge)
            edge.readers.append(node)
            edge.demand[edge.effective(node.orders.inputs)] += 1


def original(value: SSAValue) -> SSAValue:
    """The tensor of which `value` is a copy in another layout, or else `value` itself."""
    while isinstance(value.owner, spatial.MaterializeLayoutOp):
        value = value.owner.input
    return value
