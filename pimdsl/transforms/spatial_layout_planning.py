"""Gives every plan op layouts in which it can be lowered."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.layout_rules import (
    dense_order,
    has_layout,
    laid_out_operands,
    orders_for_input,
    orders_for_result,
    suits,
)
from pimdsl.analysis.stage_guard import works_on
from pimdsl.dialects.pim.constants import ConstantBase, ConstantOp, constant_array
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial import MaterializeLayoutOp
from pimdsl.dialects.spatial.layouts import lies_as, order_of, with_order
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.diagnostics import LAYER
from pimdsl.ir.shapes import size_of

_DENSE_DIALECTS = ("spat", "tensor")


@dataclass(frozen=True)
class SpatialLayoutPlanningPass(ModulePass):
    """Gives every plan op layouts in which it can be lowered.

    An op whose layouts suit it stays as it is. Any other works in the layout of its largest input
    if it can, and else gets a `spat.materialize_layout` before it. Computes, blueprints and
    `tensor` ops take and give dense tensors. The types of the function, of loops and of foreign ops
    stay as they are.

    ```mlir
    func.func @main(%x: tensor<1x3x8x8xf32>) -> tensor<1x3x4x4xf32> {
      %y = spat.pool_plan max %x kernel [2, 2] strides [2, 2]
          : (tensor<1x3x8x8xf32>) -> tensor<1x3x4x4xf32>
      func.return %y : tensor<1x3x4x4xf32>
    }
    ```
    """

    name = "spatial-layout-planning"

    @works_on("onnx", "graph")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        plan_layouts(entry_function(op))


def plan_layouts(function: FuncOp) -> None:
    ops = list(function.body.walk())
    for op in ops:
        if not isinstance(op, PlanOp) and op.dialect_name() in _DENSE_DIALECTS:
            _make_dense(op)
    planner = _Planner()
    for op in ops:
        if not isinstance(op, PlanOp):
            planner.restore_operands(op)
        elif not suits(op):
            planner.make_suit(op)


def in_layout(value: SSAValue, wanted: Attribute, user: Operation) -> SSAValue:
    """`value` with the type `wanted`, made right where it is defined: outside any further loop."""
    owner = value.owner
    if isinstance(owner, ConstantBase):
        op = ConstantOp.create(properties=dict(owner.properties), result_types=[wanted])
    elif (values := constant_array(value)) is not None:
        op = ConstantOp(values, wanted)
    else:
        op = MaterializeLayoutOp.create(operands=[value], result_types=[wanted])
        for neighbour in (owner, user):
            if isinstance(neighbour, Operation) and LAYER in neighbour.attributes:
                op.attributes[LAYER] = neighbour.attributes[LAYER]
    op.location = user.location
    place = InsertPoint.at_start(owner) if isinstance(owner, Block) else InsertPoint.after(owner)
    Rewriter.insert_op(op, place)
    return op.result


def _is_reordered(value: SSAValue) -> bool:
    return has_layout(value) and order_of(value) != dense_order(value)


def _make_dense(outer: Operation) -> None:
    """Makes all tensors in and around `outer` dense. Its users see the types that they saw."""
    for index, value in enumerate(outer.operands):
        if _is_reordered(value):
            outer.operands[index] = in_layout(value, with_order(value, dense_order(value)), outer)
    for op in outer.walk():
        blocks = [block for region in op.regions for block in region.blocks]
        for value in (*op.results, *(argument for block in blocks for argument in block.args)):
            if _is_reordered(value):
                uses = list(value.uses) if value.owner is outer else []
                dense = with_order(value, dense_order(value))
                new = Rewriter.replace_value_with_new_type(value, dense)
                if uses:
                    as_before = in_layout(new, value.type, outer)
                    for use in uses:
                        use.operation.operands[use.index] = as_before


class _Planner:
    def __init__(self) -> None:
        self._former_types: dict[SSAValue, Attribute] = {}
        self._copies: dict[tuple[SSAValue, Attribute], SSAValue] = {}

    def make_suit(self, op: PlanOp) -> None:
        inputs = {index: op.operands[index] for index in laid_out_operands(op)}
        if inputs:
            orders = orders_for_input(op, order_of(max(inputs.values(), key=size_of)))
        else:
            orders = orders_for_result(op, order_of(op.result))
        for index, value in inputs.items():
            if not lies_as(value, orders.inputs):
                self._convert(op, index, with_order(value, orders.inputs))
        former = op.result.type
        if order_of(former) != orders.result:
            new = Rewriter.replace_value_with_new_type(op.result, with_order(former, orders.result))
            self._former_types[new] = former

    def restore_operands(self, op: Operation) -> None:
        for index, value in enumerate(op.operands):
            if value in self._former_types:
                self._convert(op, index, self._former_types[value])

    def _convert(self, op: Operation, index: int, wanted: Attribute) -> None:
        key = (op.operands[index], wanted)
        if key not in self._copies:
            self._copies[key] = in_layout(*key, op)
        op.operands[index] = self._copies[key]
