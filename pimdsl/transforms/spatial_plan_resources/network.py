"""The plans of a function as a dataflow graph, whose actors make rows from rows.

A residual block has two actors with cores, and a join:

    x -> [conv1, relu] -> [conv2, add, relu] -> (join) ->
    `---------------------------------------------^

The elementwise plans are followers: they run on the lanes that made their input, and are priced
with them. The join says that a row of the sum needs that row of both branches. Plans that only
rename or gather elements are views, and no actors. A loop's body is there once, between two joins.
"""

from dataclasses import dataclass, field
from math import prod

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import scf
from xdsl.ir import Block, SSAValue

from pimdsl.analysis.loops import block_of, carried_by, layer_ops
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.module import options_of
from pimdsl.dialects.spatial.layouts import lies_as, order_of, physical_shape
from pimdsl.dialects.spatial.mapping import FOLLOW, FOLLOW_USER
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.ir.elements import is_integer, width_of
from pimdsl.ir.shapes import size_of
from pimdsl.strategies import Geometry
from pimdsl.strategies.layer import WindowOp
from pimdsl.target.integers import bytes_for
from pimdsl.transforms.spatial_plan_resources.followers import table_bytes_of

Fractions = NDArray[np.float64]

_MOST_ROWS = 256
"""The pipeline model samples taller tensors, which bounds the time that it takes."""


@dataclass(eq=False)
class Actor:
    """A plan with cores of its own or, without an `op`, a join: a place where streams meet."""

    op: PlanOp | None
    sources: "list[Actor]"
    needs: Fractions
    """For each row, the share of the sources' rows that must exist before it can be made."""
    followers: list[tuple[PlanOp, str]] = field(default_factory=list)
    """The plans that run on this actor's lanes, each with its strategy."""
    table_bytes: int = 0
    """Of its followers' tables, which each of its groups holds whole."""
    suppliers: "list[Actor]" = field(default_factory=list)
    """Those on whose lanes the op's first input was made: several, after a concatenation."""
    readers: int = 0
    """The plans that read its result on other lanes."""
    waiting_inputs: float = 0
    waiting_addends: float = 0
    """The elements that wait here for a slower branch: of the op's input, and of its followers'."""
    lag: float = 0
    """How far this actor trails the network's input, as a share of its rows."""
    depth: int = 0
    """The most actors on a path from the network's input to this one."""
    memory_charge: float | None = None
    """If it may spill: the share of its groups' memory that counts when those are packed."""

    def __post_init__(self) -> None:
        if self.sources:
            ahead = self.needs - _evenly(self.rows)
            self.lag = min(1.0, max(each.lag for each in self.sources) + max(ahead.max(), 0))
            self.depth = 1 + max(each.depth for each in self.sources)
        if self.op is not None and self.sources:
            lags = [each.lag for each in self.sources]
            self.waiting_inputs = size_of(self.op.operands[0]) * (max(lags) - min(lags))

    @property
    def rows(self) -> int:
        return len(self.needs)

    @property
    def unmapped_op(self) -> PlanOp | None:
        """Its plan, if the planner has to choose that plan's mapping."""
        return self.op if self.op is not None and self.op.mapping is None else None


def streamed_rows(op: PlanOp) -> int:
    """The rows that a plan without a window makes one by one, or 1 if it needs all its input."""
    streams = isinstance(op, PointwisePlanOp | spatial.SoftmaxPlanOp)
    return prod(physical_shape(op.result)[:-2]) if streams else 1


def _evenly(rows: int) -> Fractions:
    return np.arange(1, rows + 1) / rows


def _needs(op: PlanOp) -> Fractions:
    if not isinstance(op, WindowOp):
        return _evenly(min(streamed_rows(op), _MOST_ROWS))
    # A row needs all earlier images of the batch, and its own down to the bottom of its windows.
    geometry = Geometry.of(op)
    window, rows, (images, height, *_) = geometry.window, geometry.rows, geometry.image
    sampled = np.linspace(0, rows - 1, min(rows, _MOST_ROWS)).round()
    image, row = np.divmod(sampled, geometry.result[1])
    bottom = np.clip(row * window.strides[0] + window.span(0) - window.pads[0], 1, height)
    return (image + bottom / height) / images


def _renames(op: PlanOp) -> bool:
    if isinstance(op, spatial.MaterializeLayoutOp):
        return lies_as(op.input, order_of(op.result)) or is_constant(op.input)
    return isinstance(op, spatial.ReshapePlanOp | spatial.TransposePlanOp)


def actors_of(block: Block, most_table_bytes: float = np.inf) -> list[Actor]:
    """The actors in dataflow order. A chain of followers with more tables than one actor may hold
    goes on in another."""
    actors: list[Actor] = []
    # For each tensor: the actors whose rows it waits for, and the one on whose lanes it lies.
    sources: dict[SSAValue, list[Actor]] = {}
    maker: dict[SSAValue, Actor] = {}
    joined: dict[SSAValue, list[Actor]] = {}

    def makers(value: SSAValue) -> list[Actor]:
        return [maker[value]] if value in maker else joined.get(value, [])

    for op in layer_ops(block):
        if isinstance(op, scf.ForOp | scf.YieldOp):
            actors.append(_loop_join(op, sources))
            continue
        feeding = list(dict.fromkeys(s for x in op.operands for s in sources.get(x, ())))
        gathers = isinstance(op, spatial.ConcatPlanOp | spatial.GatherPlanOp | spatial.PadPlanOp)
        if not isinstance(op, PlanOp) or gathers or _renames(op):
            sources.update(dict.fromkeys(op.results, feeding))
            if isinstance(op, PlanOp) and _renames(op) and op.operands[0] in maker:
                maker[op.result] = maker[op.operands[0]]
            elif isinstance(op, spatial.ConcatPlanOp):
                joined[op.result] = [each for value in op.operands for each in makers(value)]
            continue
        leader = _leader(op, maker, sources)
        if leader is not None and _overfills(op, maker[op.operands[leader]], most_table_bytes):
            leader = None
        for value in op.operands:
            for each in makers(value):
                each.readers += leader is None or each is not maker[op.operands[leader]]
        if leader is None:
            actors.append(Actor(op, feeding, _needs(op), suppliers=makers(op.operands[0])))
            maker[op.result], sources[op.result] = actors[-1], actors[-1:]
            continue
        owner = maker[op.result] = maker[op.operands[leader]]
        for other in op.operands:
            if maker.get(other, owner) is not owner and size_of(other) == size_of(op.result):
                _take_over(_widening(other), maker[other], owner)
        owner.followers.append((op, FOLLOW[leader]))
        owner.table_bytes += table_bytes_of(op)
        # A reduction is a join too, since its result waits for all rows.
        if len(feeding) > 1 or isinstance(op, spatial.ReducePlanOp):
            actors.append(Actor(None, feeding, _needs(op)))
            feeding = actors[-1:]
        sources[op.result] = feeding
        # The rows by which a full-sized operand is ahead of the result wait on the owner's cores.
        for other in op.operands:
            if not is_constant(other) and size_of(other) == size_of(op.result):
                soonest = min((actor.lag for actor in sources.get(other, ())), default=1)
                owner.waiting_addends += size_of(other) * max(feeding[0].lag - soonest, 0)
    return actors


def _overfills(follower: PlanOp, actor: Actor, most_table_bytes: float) -> bool:
    """The first table stays however large it is, since another actor could not hold it either."""
    held, more = actor.table_bytes, table_bytes_of(follower)
    return min(held, more) > 0 and held + more > most_table_bytes


def _loop_join(op: scf.ForOp | scf.YieldOp, sources: dict[SSAValue, list[Actor]]) -> Actor:
    """Where a loop's carried values meet: before its first step, or after its last."""
    loop = op if isinstance(op, scf.ForOp) else op.parent_op()
    assert isinstance(loop, scf.ForOp)
    feeding = dict.fromkeys(s for x in op.operands for s in sources.get(x, ()))
    join = Actor(None, list(feeding), _evenly(1))
    sources.update({value: [join] for value in (carried_by(loop) if op is loop else loop.results)})
    return join


def _widening(value: SSAValue) -> list[PlanOp]:
    """The pointwise plans that make `value`, and nothing else, of a narrower tensor.

    A residual's skip is multiplied to the scale of the sums that it joins. Before that it takes
    one byte to send, and after it three.
    """
    chain, narrowest = list[PlanOp](), 0
    least_bytes = bytes_for(width_of(value)) if is_integer(value) else 0
    while isinstance(op := value.owner, PointwisePlanOp) and value.has_one_use():
        variables = [each for each in op.inputs if not is_constant(each)]
        if not least_bytes or len(variables) != 1 or size_of(variables[0]) != size_of(value):
            break
        if op.mapping is not None and op.mapping.data.strategy != FOLLOW_USER:
            break
        value, chain = variables[0], [op, *chain]
        if (size := bytes_for(width_of(value))) < least_bytes:
            least_bytes, narrowest = size, len(chain)
    return chain[len(chain) - narrowest :]


def _take_over(plans: list[PlanOp], maker: Actor, user: Actor) -> None:
    """Moves followers from the lanes that made their input to those that use their result."""
    runs_as_often = all(user.op and plan.parent is user.op.parent for plan in plans)
    if runs_as_often and maker.op not in plans:
        maker.followers = [each for each in maker.followers if each[0] not in plans]
        user.followers += [(plan, FOLLOW_USER) for plan in plans]


def _ends_attention_scores(op: PlanOp, maker: dict[SSAValue, Actor]) -> bool:
    """Whether it is a softmax of a product that may be on crossbars, and so makes whole rows."""
    if not isinstance(op, spatial.SoftmaxPlanOp) or op.input not in maker:
        return False
    return isinstance(maker[op.input].op, spatial.MatMulPlanOp) and options_of(op).rewrite_crossbars


def _leader(
    op: PlanOp, maker: dict[SSAValue, Actor], sources: dict[SSAValue, list[Actor]]
) -> int | None:
    """The input on whose lanes an op should run: the full-sized one that is made last."""
    if isinstance(op, spatial.ReducePlanOp) or _ends_attention_scores(op, maker):
        value = op.operands[0]
        return 0 if value in maker and block_of(value) is op.parent else None
    if not isinstance(op, PointwisePlanOp):
        return None
    depths = {
        index: max(actor.depth for actor in sources[value])
        for index, value in enumerate(op.inputs)
        if value in maker and size_of(value) == size_of(op.result) and block_of(value) is op.parent
    }
    return max(depths, key=depths.__getitem__, default=None)
