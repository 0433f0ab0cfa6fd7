"""Puts a choice of layouts back into the IR."""

from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import Rewriter

from pimdsl.analysis.layout_rules import suits
from pimdsl.building.rewriting import erase_dead_ops
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial import MaterializeLayoutOp
from pimdsl.dialects.spatial.layouts import order_of, with_order
from pimdsl.ir.shapes import Shape
from pimdsl.transforms.spatial_combine_layouts.graph import (
    Edge,
    FixedNode,
    LayoutGraph,
    MatrixNode,
    PlanNode,
    Read,
)
from pimdsl.transforms.spatial_combine_layouts.weights import Flattening
from pimdsl.transforms.spatial_layout_planning import in_layout


def write_layouts(graph: LayoutGraph) -> None:
    """Retypes the tensors, and gives each one copy for each other order in which it is read."""
    former_types = [read.op.operands[read.index].type for read in graph.reads]
    for edge in graph.edges.values():
        if order_of(edge.value) != (order := edge.writer.orders.result):
            new_type = with_order(edge.value, order)
            edge.value = Rewriter.replace_value_with_new_type(edge.value, new_type)
    copies = _Copies()
    for read, former_type in zip(graph.reads, former_types, strict=True):
        read.op.operands[read.index] = copies.operand(read, former_type)
    graph.function.update_function_type()
    erase_dead_ops(graph.function)
    for node in graph.nodes:
        if isinstance(node, PlanNode) and not suits(node.op):
            flattening = Flattening.of(node.op)
            assert flattening is not None
            flattening.fold_into_weights()


class _Copies:
    def __init__(self) -> None:
        self._made: dict[tuple[Edge, Shape | Attribute], SSAValue] = {}

    def operand(self, read: Read, former_type: Attribute) -> SSAValue:
        value = read.edge.value
        if read.node is None:
            return value
        if isinstance(read.node, PlanNode | MatrixNode):
            return self._in_order(read, with_order(value, read.node.orders.inputs))
        # Other ops need the very type, even where it differs only in name or in axes of size 1.
        fixed = isinstance(read.node, FixedNode)
        wanted = former_type if fixed else read.node.outputs[0].value.type
        if not is_constant(value):
            value = self._in_order(read, wanted)
        return value if value.type == wanted else self._copy(read, wanted, value, wanted)

    def _in_order(self, read: Read, wanted: Attribute) -> SSAValue:
        edge = read.edge
        order = edge.effective(order_of(wanted))
        if order == edge.effective(order_of(edge.value)):
            return edge.value
        return self._copy(read, order, edge.value, wanted)

    def _copy(
        self, read: Read, kind: Shape | Attribute, value: SSAValue, wanted: Attribute
    ) -> SSAValue:
        if (read.edge, kind) not in self._made:
            copy = self._made[read.edge, kind] = in_layout(value, wanted, read.op)
            _inherit(copy, read.op.operands[read.index])
        return self._made[read.edge, kind]


def _inherit(copy: SSAValue, former: SSAValue) -> None:
    """A copy that stays keeps its name, its layer and its mapping."""
    new, old = copy.owner, former.owner
    if not isinstance(new, MaterializeLayoutOp) or not isinstance(old, MaterializeLayoutOp):
        return
    if (new.input, copy.type) == (old.input, former.type):
        new.attributes, new.properties = dict(old.attributes), dict(old.properties)
        new.location, copy.name_hint = old.location, former.name_hint
