"""What all patterns of the pass share: the step from logical tensors to physical ones."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar, cast

import numpy as np
from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from pimdsl.analysis.layout_rules import suits
from pimdsl.building.graph import GraphEmitter, Groups
from pimdsl.dialects.pim.constants import Values, constant_array
from pimdsl.dialects.spatial import Mapping
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.dialects.spatial.layouts import order_of, physical_shape
from pimdsl.dialects.spatial.mapping import FOLLOW, FOLLOW_USER, SPREAD
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError, layer_of
from pimdsl.ir.elements import element_of
from pimdsl.ir.shapes import permuted, shape_of
from pimdsl.ir.syntax import int_list
from pimdsl.target.chip import Chip

_Plan = TypeVar("_Plan", bound=PlanOp)


def as_logical(graph: GraphEmitter, value: SSAValue, logical: Attribute) -> SSAValue:
    """Stands for a physical tensor until all its users have been lowered too."""
    if value.type == logical:
        return value
    return graph(UnrealizedConversionCastOp.get([value], [logical]))


def physical(graph: GraphEmitter, value: SSAValue, order: Sequence[int] | None = None) -> SSAValue:
    """The tensor with its axes in `order`, which is how it lies unless it is a constant."""
    order = order_of(value) if order is None else order
    if (constant := constant_array(value)) is not None:
        return graph.constant(constant.transpose(order), element=element_of(value))
    shape = permuted(shape_of(value), order)
    if isinstance(value.owner, UnrealizedConversionCastOp):
        value = value.owner.inputs[0]
    return graph.reshape(value, shape)


def constant_operand(value: SSAValue, what: str) -> Values:
    if (constant := constant_array(value)) is None:
        raise PimError(f"its {what} must be a constant; for a run-time one, use spat.matmul_plan")
    return constant


def mapping_of(op: PlanOp, strategies: Collection[str] = (SPREAD, *FOLLOW)) -> Mapping:
    """The plan's mapping, which must name one of `strategies`."""
    if op.mapping is None:
        raise PimError("it has no mapping; run spatial-plan-resources first")
    mapping = op.mapping.data
    if mapping.strategy not in strategies:
        raise PimError(f"it has no strategy {mapping.strategy!r}; use {', '.join(strategies)}")
    return mapping


def followed_value(op: PlanOp) -> SSAValue | None:
    """The tensor on whose lanes a plan's mapping tells it to run, if there is one."""
    strategy = op.mapping and op.mapping.data.strategy
    if strategy == FOLLOW_USER:
        user = op.result.get_user_of_unique_use()
        if not isinstance(user, PointwisePlanOp) or shape_of(user.result) != shape_of(op.result):
            return None
        found = followed_value(user)
        return None if found is op.result else found
    if strategy in FOLLOW:
        return op.operands[min(FOLLOW.index(strategy), len(op.operands) - 1)]
    return None


def _set_phases(plan: PlanOp, earlier: Operation | None, mapping: Mapping) -> None:
    """On the computes with weights that were emitted for a plan: those since `earlier`."""
    op = plan
    while (op := op.prev_op) is not earlier and op is not None:
        if isinstance(op, GraphOp) and op.weights:
            groups = np.array(op.places or range(op.lane_count))
            is_rewritten = groups >= groups.min() + mapping.resident
            op.properties["phases"] = int_list(mapping.phase * is_rewritten)


@dataclass
class Lowering(RewritePattern, Generic[_Plan]):
    """Replaces one kind of plan by what `lower` emits."""

    PLAN: ClassVar[type | tuple[type, ...]]

    chip: Chip
    groups: Groups

    @abstractmethod
    def lower(self, op: _Plan, graph: GraphEmitter) -> SSAValue:
        """Gives the result's elements in their physical order, in any shape."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, PlanOp) or not isinstance(op, self.PLAN):
            return
        if not suits(op):
            raise IRError(op, "cannot work in these layouts; run spatial-layout-planning first")
        graph = GraphEmitter(op, self.groups, layer_of(op), rewriter)
        earlier = op.prev_op
        try:
            result = self.lower(cast(_Plan, op), graph)
        except PimError as error:
            raise (error if isinstance(error, IRError) else IRError(op, str(error))) from None
        if op.mapping is not None and op.mapping.data.phase:
            _set_phases(op, earlier, op.mapping.data)
        result = graph.reshape(result, physical_shape(op.result))
        rewriter.replace(op, [], [as_logical(graph, result, op.result.type)])
