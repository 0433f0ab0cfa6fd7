"""Recomputes cheap producers, where a choice of layouts alone cannot avoid a copy."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from pimdsl.analysis.layout_rules import laid_out_operands, orders_for_result
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.spatial.layouts import lies_as, order_of, with_order
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.ir.shapes import Shape
from pimdsl.target.costs import Costs
from pimdsl.transforms.spatial_combine_layouts.costs import copy_cost, frequency, work_cost
from pimdsl.transforms.spatial_combine_layouts.graph import original
from pimdsl.transforms.spatial_layout_planning import in_layout

_Cheap = (
    PointwisePlanOp
    | spatial.ConcatPlanOp
    | spatial.GatherPlanOp
    | spatial.PadPlanOp
    | spatial.TransposePlanOp
    | spatial.ReshapePlanOp
)


def recompute_producers(function: FuncOp) -> bool:
    """Runs a cheap op once more in another layout, where that costs less than a copy of it."""
    copies = [op for op in function.body.walk() if isinstance(op, spatial.MaterializeLayoutOp)]
    costs = Costs(chip_of(function))
    return sum(_recompute(copy, costs) for copy in copies) > 0


def _recompute(copy: spatial.MaterializeLayoutOp, costs: Costs) -> bool:
    op, order = copy.input.owner, order_of(copy.result)
    if not isinstance(op, _Cheap) or lies_as(copy.input, order):
        return False
    orders = orders_for_result(op, order)
    sources = {index: original(op.operands[index]) for index in laid_out_operands(op)}
    missing = {value for value in sources.values() if not _exists_in(value, orders.inputs)}
    cost = frequency(op.parent) * work_cost(op, order, costs)
    cost += sum(copy_cost(value, costs) for value in missing)
    if orders.result != order or cost >= copy_cost(copy.input, costs):
        return False
    twin = op.clone()
    for index, value in sources.items():
        twin.operands[index] = in_layout(value, with_order(value, orders.inputs), op)
    Rewriter.replace_value_with_new_type(twin.result, copy.result.type)
    Rewriter.replace_op(copy, twin)
    return True


def _exists_in(value: SSAValue, order: Shape) -> bool:
    users = (use.operation for use in value.uses)
    copies = (op.result for op in users if isinstance(op, spatial.MaterializeLayoutOp))
    return any(lies_as(each, order) for each in (value, *copies))
