"""Getting constants to many cores with little use of global memory.

Say that 32 groups each need 64 multipliers of 3 bytes, repeated for the 14 pixels of a tile. Global
memory serves one core at a time, so those 86 kB hold up the whole chip. Instead a few of the groups
act as relays. Each loads one pixel, repeats it to a tile, and sends that to the groups after it:

    global memory --192 bytes--> group 0 --2,688 bytes--> groups 1 to 7
                  --192 bytes--> group 8 --2,688 bytes--> groups 9 to 15, and so on

The relays are the lanes of one more batch. It waits for no layer, so it runs while its cores idle.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.dialects import tensor
from xdsl.ir import BlockArgument, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.task_costs import lane_times
from pimdsl.analysis.task_graph import is_relay
from pimdsl.building.emitter import Emitter
from pimdsl.building.graph import Batch, GraphEmitter, Groups
from pimdsl.building.linear import Linear
from pimdsl.building.rewriting import set_operand
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.pim.module import options_of
from pimdsl.dialects.spatial.computes import GraphComputeBatchOp
from pimdsl.ir.diagnostics import IRError, layer_of
from pimdsl.ir.elements import bits_per_element, element_of, is_data, is_integer
from pimdsl.ir.shapes import ceil_div, is_static, shape_of, size_of
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.candidates import geometric_counts, send_ns
from pimdsl.target.costs import Amount, Costs
from pimdsl.transforms.spatial_fuse_computes.lanes import read_boxes, reads_of

_GLOBAL_WEIGHT = 4
"""A load delays every core that waits for global memory, so its time counts this often. Tuned."""
_LEAST_GAIN = 1.5
"""Relays add IR for all later passes, so they must be this many times as quick as loads. Tuned."""
_HIDDEN_TASKS = 5
"""Loads that take less than so many of a layer's tasks hardly delay it. Tuned."""
_SHARE_OF_MEMORY = 1 / 16
"""A relay briefly holds its constants twice. Up to this share, the planner's margin covers that."""


def _numbered(rows: Ints) -> tuple[Ints, Ints]:
    """The distinct rows, and which of them each row is. Comparing bytes is far quicker."""
    rows = np.ascontiguousarray(rows)
    as_bytes = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
    _, firsts, numbers = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[firsts], numbers


class _Constant:
    """An input of a batch: the distinct vectors that lanes read of it, and which groups do."""

    def __init__(self, op: GraphComputeBatchOp, argument: BlockArgument, group_of_lane: Ints):
        self.argument, (self.read,) = argument, reads_of(op, argument)
        value = op.inputs[op.input_args.index(argument)]
        array, (boxes, box_of_lane) = constant_array(value), _numbered(read_boxes(op, self.read))
        assert array is not None
        ranges = [
            tuple(slice(at, at + size * step, step) for at, size, step in box.reshape(3, -1).T)
            for box in boxes
        ]
        self.vectors, vector_of_box = _numbered(np.array([array[each].ravel() for each in ranges]))
        vector_of_lane = vector_of_box[box_of_lane]
        self.is_read = np.zeros((group_of_lane.max() + 1, len(self.vectors)), bool)
        """Groups x vectors."""
        self.is_read[group_of_lane, vector_of_lane] = True
        self.slot_of_lane = self.is_read.cumsum(axis=1)[group_of_lane, vector_of_lane] - 1
        """Which of its group's vectors each lane reads."""
        self.slots, self.size = int(self.slot_of_lane.max()) + 1, size_of(self.read)

    def held_by(self, groups: Ints) -> Ints:
        """For each of these groups, its vectors end to end."""
        held = [np.resize(np.flatnonzero(self.is_read[group]), self.slots) for group in groups]
        return self.vectors[held].reshape(len(groups), -1)


class _Blocks(NamedTuple):
    """Rows that are cut into equal blocks, of which each distinct one is stored once."""

    distinct: Ints
    """Rows x blocks x elements."""
    order: Ints
    """For each row, the blocks that make it up."""

    @staticmethod
    def of(rows: Ints, size: int) -> "_Blocks":
        found = [_numbered(row.reshape(-1, size)) for row in rows]
        most = max(len(distinct) for distinct, _ in found)
        stored = [np.resize(distinct, (most, size)) for distinct, _ in found]
        return _Blocks(np.array(stored), np.array([order for _, order in found]))

    def time(self, costs: Costs, relays: Amount) -> Amount:
        """For so many relays to load the blocks, and for each to put its row together."""
        (_, stored, size), count = self.distinct.shape, self.order.shape[1]
        loads_ns = _GLOBAL_WEIGHT * relays * costs.global_read(stored * size)
        return loads_ns + (count > 1) * count * costs.copy(size)


def _cuts(constant: _Constant, groups: Ints, costs: Costs) -> list[_Blocks]:
    """The ways to cut these groups' vectors whose copies take less time than loading all would."""
    rows, size = constant.held_by(groups), constant.size
    whole, limit_ns = _Blocks.of(rows, rows.shape[1]), _loads_ns(constant, costs)
    sizes = np.flatnonzero(size % np.arange(1, size) == 0) + 1
    quick = sizes[rows.shape[1] // sizes * costs.copy(sizes) < limit_ns]
    return [whole, *(_Blocks.of(rows, block) for block in quick.tolist())]


def _loads_ns(constant: _Constant, costs: Costs) -> float:
    """If each group loads its own vectors."""
    return _GLOBAL_WEIGHT * constant.is_read.sum() * costs.global_read(constant.size)


class _Plan(NamedTuple):
    relays: Ints
    """The groups that act as such."""
    relay_of_group: Ints
    row_of_relay: Ints
    blocks: list[_Blocks]
    """For each constant."""


def _plan(constants: list[_Constant], costs: list[Costs]) -> _Plan | None:
    """The quickest number of relays and size of blocks, if those are worth it."""
    # Groups that read the same vectors are a team, and can share relays.
    needs, team_of_group = _numbered(np.hstack([each.is_read for each in constants]))
    teams = [np.flatnonzero(team_of_group == team) for team in range(len(needs))]
    firsts, sizes = np.array([team[0] for team in teams]), np.array(list(map(len, teams)))
    served = geometric_counts(sizes.max())
    relay_counts = ceil_div(sizes[:, None], served).sum(axis=0)

    total_ns, choices = np.zeros(len(served)), []
    for constant, own in zip(constants, costs, strict=True):
        cuts = _cuts(constant, firsts, own)
        times = np.array([cut.time(own, relay_counts) for cut in cuts])
        sends_ns = (served - 1) * constant.slots * send_ns(own, constant.size)
        total_ns += times.min(axis=0) + sends_ns
        choices.append([cuts[best] for best in times.argmin(axis=0)])
    best = int(total_ns.argmin())
    if _LEAST_GAIN * total_ns[best] > sum(map(_loads_ns, constants, costs)):
        return None

    leader = np.zeros_like(team_of_group)
    for team in teams:
        leader[team] = team[np.arange(len(team)) // served[best] * served[best]]
    relays, relay_of_group = np.unique(leader, return_inverse=True)
    return _Plan(relays, relay_of_group, team_of_group[relays], [each[best] for each in choices])


def _is_relayable(op: GraphComputeBatchOp, value: SSAValue, argument: BlockArgument) -> bool:
    if constant_array(value) is None or not is_data(value) or not shape_of(value):
        return False
    reads = reads_of(op, argument)
    return len(reads) == 1 and is_static(reads[0]) and size_of(reads[0]) > 0


def _loads_matter(op: GraphComputeBatchOp, constants: list[_Constant], costs: Costs) -> bool:
    """Ideal values take one byte each and have no multipliers, so most layers load them while
    they wait for their first rows. With `throughput`, that holds up the next sample's input."""
    if options_of(op).objective == "throughput" or any(is_integer(x.read) for x in constants):
        return True
    loads_ns = sum(_loads_ns(each, costs) for each in constants) / _GLOBAL_WEIGHT
    try:
        return loads_ns > _HIDDEN_TASKS * lane_times(op.frame(), costs).max()
    except IRError:  # An op without a cost may still be lowered before the scheduler needs one.
        return False


@dataclass
class RelayConstants(RewritePattern):
    """Lets a few groups of a batch load its constants, and pass them on to the others."""

    costs: Costs
    groups: Groups

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GraphComputeBatchOp, rewriter: PatternRewriter) -> None:
        bindings = zip(op.inputs, op.input_args, strict=True)
        arguments = [argument for value, argument in bindings if _is_relayable(op, value, argument)]
        if not arguments or not op.places or is_relay(op):
            return
        groups, group_of_lane = np.unique(op.places, return_inverse=True)
        constants = [_Constant(op, argument, group_of_lane) for argument in arguments]
        costs = [
            self.costs.at(bits_per_element(argument, self.costs.chip)) for argument in arguments
        ]
        held_bytes = sum(
            each.slots * each.size * own.element_bytes
            for each, own in zip(constants, costs, strict=True)
        )
        is_small = held_bytes <= _SHARE_OF_MEMORY * self.costs.chip.local_memory_bytes
        if not is_small or not _loads_matter(op, constants, self.costs):
            return
        if (plan := _plan(constants, costs)) is None:
            return

        graph = GraphEmitter(op, self.groups, layer_of(op), rewriter)
        lane = graph.batch(groups[plan.relays])
        for constant, blocks in zip(constants, plan.blocks, strict=True):
            own = _Blocks(*(each[plan.row_of_relay] for each in blocks))
            row = _load_row(graph, lane, own, constant.argument)
            size = constant.slots * constant.size
            lane.write(row, (len(plan.relays), size), [lane.at[0], 0], (1, size))
        for constant, relayed in zip(constants, lane.finish(), strict=True):
            _read_instead(op, constant, relayed, plan.relay_of_group[group_of_lane], rewriter)


def _load_row(graph: GraphEmitter, lane: Batch, blocks: _Blocks, like: SSAValue) -> SSAValue:
    """Each lane loads the distinct blocks of its row, and copies them into place."""
    (relays, stored, size), count = blocks.distinct.shape, blocks.order.shape[1]
    rows, row_of_relay = _numbered(blocks.distinct.reshape(relays, -1))
    source = graph.constant(rows, element=element_of(like))
    loaded = lane.read(source, [*lane.lookup(lane.at[0], row_of_relay), 0], (1, stored * size))

    def block(emit: Emitter, index: Linear) -> SSAValue:
        (start,) = emit.lookup(lane.at[0] * count + index, blocks.order.ravel() * size)
        return emit.slice(loaded, start, size)

    return loaded if count == 1 else lane.assemble(count, size, block)


def _read_instead(
    op: GraphComputeBatchOp,
    constant: _Constant,
    relayed: SSAValue,
    relay_of_lane: Ints,
    rewriter: PatternRewriter,
) -> None:
    old, emit = constant.argument, Emitter(InsertPoint.at_start(op.body.block), rewriter)
    set_operand(op, op.arguments.index(old), relayed, rewriter)
    new = rewriter.insert_block_argument(op.body.block, old.index, relayed.type)
    new.name_hint = old.name_hint
    assert op.lane is not None
    corner = emit.lookup(Linear.of(op.lane), relay_of_lane, constant.slot_of_lane * constant.size)
    vector = emit.box(new, corner, (1, constant.size), rank=1)
    rewriter.replace_all_uses_with(constant.read, emit.reshape(vector, shape_of(constant.read)))
    if isinstance(constant.read.owner, tensor.ExtractSliceOp):
        rewriter.erase(constant.read.owner)
    rewriter.erase_block_argument(old)
