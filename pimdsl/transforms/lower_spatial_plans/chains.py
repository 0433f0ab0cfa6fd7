"""Chains of elementwise plans, such as `tanh(a + b) * b`, whose work on a tile is done in one go.

Each plan would else become a batch on the same lanes, only to be fused with the one before it.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from pimdsl.building.graph import Batch, GraphEmitter
from pimdsl.building.widths import converted
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial import Function
from pimdsl.dialects.spatial.elementwise import FUNCTION_OPS
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.ir.elements import element_of, integer, is_integer, width_of
from pimdsl.ir.shapes import size_of
from pimdsl.transforms.lower_spatial_plans.lowering import followed_value

FUNCTION_PLANS = (
    spatial.ReluPlanOp,
    spatial.AddPlanOp,
    spatial.BiasAddPlanOp,
    spatial.ElementwisePlanOp,
)


class Link(NamedTuple):
    function: Function
    operands: tuple[SSAValue, ...]
    """The result of the chain's first plan stands for the result so far."""


def take_chain(
    first: PointwisePlanOp, read: Collection[SSAValue], graph: GraphEmitter
) -> list[Link]:
    """Removes the plans that go on with the result of `first`, and need nothing else but `read`."""
    result, links = first.result, list[Link]()
    at_hand = {result, *(x for x in read if x.type == result.type and not is_constant(x))}
    while isinstance(op := first.next_op, FUNCTION_PLANS) and op.function and graph.rewriter:
        is_sole_user = all(use.operation is op for use in result.uses)
        is_alike = followed_value(op) is result and op.result.type == result.type
        if not (is_sole_user and is_alike and at_hand.issuperset(op.operands)):
            break
        links.append(Link(op.function, tuple(op.operands)))
        graph.rewriter.replace(op, [], [result])
    return links


def emit_chain(
    lane: Batch, links: Sequence[Link], result: SSAValue, tiles: Mapping[SSAValue, SSAValue]
) -> SSAValue:
    """`tiles` has the lane's tile of the first plan's `result`, and of each tensor that it read."""
    tiles = dict(tiles)
    for function, operands in links:
        parts = [tiles[each] for each in operands]
        tiles[result] = emit_function(lane, function, parts, result)
    return tiles[result]


def emit_function(
    lane: Batch, function: Function, parts: Sequence[SSAValue], like: SSAValue
) -> SSAValue:
    """A function of tiles, with the element type of `like`."""
    if function == Function.MIN:
        return _minimum(lane, *parts)
    if function.changes_width:
        return lane(FUNCTION_OPS[function](*parts, element_of(like)))
    return lane(FUNCTION_OPS[function](*parts))


def _minimum(lane: Batch, *pair: SSAValue) -> SSAValue:
    """-max(-a, -b). Negating the least integer takes one more bit."""
    element = element_of(pair[0])
    wide = integer(width_of(element) + 1) if is_integer(element) else element
    zero = lane.filled(0, size_of(pair[0]), element=wide)
    negated = (lane(spatial.VSubOp(zero, converted(lane, value, wide))) for value in pair)
    return converted(lane, lane(spatial.VSubOp(zero, lane(spatial.VMaxOp(*negated)))), element)
