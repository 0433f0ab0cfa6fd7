"""What the plans that run on a layer's lanes cost it.

With ideal values each is one instruction. A requantisation is about four, on elements of up to
eight bytes, and so often takes longer than the crossbars do. It also needs its multipliers, which
each group holds as a whole tile.
"""

from dataclasses import replace
from typing import NamedTuple

from xdsl.ir import SSAValue

from pimdsl.analysis.requantization import Action, requantization_steps
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.ir.elements import bits_per_element, is_integer, width_of
from pimdsl.ir.shapes import size_of
from pimdsl.strategies import Context
from pimdsl.target.costs import Amount, Costs
from pimdsl.target.integers import bytes_for
from pimdsl.target.isa import BINARY_VECTOR, Opcode

LONG_VECTOR = 1024
"""Followers are priced per element on a vector this long, since the tile is not chosen yet."""

_TAKE_CONSTANTS = (Action.MULTIPLY, Action.ADD, Action.SHIFT)


class _Instruction(NamedTuple):
    costs: Costs
    operands: int
    constant_bytes: int = 0
    """Of each element of an operand that is a constant."""


def _integer_instructions(op: PlanOp, costs: Costs) -> list[_Instruction]:
    if isinstance(op, spatial.RequantizePlanOp):
        found = []
        for action, bits, result_bits in requantization_steps(op):
            # A gather reads only the bytes that it keeps.
            own = costs.at(result_bits if action == Action.DROP_BYTES else bits, result_bits)
            constant_bytes = own.element_bytes * (action in _TAKE_CONSTANTS)
            found.append(_Instruction(own, 1 + (action.opcode in BINARY_VECTOR), constant_bytes))
        return found
    bits, result_bits = width_of(op.operands[0]), width_of(op.result)
    if isinstance(op, spatial.ReducePlanOp):
        widening = [_Instruction(costs.at(bits, result_bits), 1)] * (bits != result_bits)
        return [*widening, _Instruction(costs.at(result_bits), 2)]
    operands = 2 if isinstance(op, spatial.TablePlanOp) else len(op.operands)
    constant_bytes = bytes_for(bits) * any(map(is_constant, op.operands))
    return [_Instruction(costs.at(bits, result_bits), operands, constant_bytes)]


def integer_ns(op: PlanOp, costs: Costs, length: Amount) -> Amount:
    """The time of an integer plan without a window, on a vector of that length."""
    instructions = _integer_instructions(op, costs)
    return sum(each.costs.vector(length, each.operands) for each in instructions)


def table_bytes_of(op: PlanOp) -> int:
    if not isinstance(op, spatial.TablePlanOp):
        return 0
    return op.entries.size * bytes_for(width_of(op.result))


def _receive_ns(value: SSAValue, costs: Costs) -> float:
    own = costs.at(bits_per_element(value, costs.chip))
    return own.receive(LONG_VECTOR, costs.chip.network.mean_latency)


def with_followers(context: Context, op: PlanOp, followers: list[PlanOp]) -> Context:
    """`context`, with what the followers of `op` cost."""
    if is_integer(op.result):
        return _with_integer_followers(context, op, followers)
    element_ns, vectors = 0.0, 0.0
    for follower in followers:
        # One operand is on these lanes already. Any other that is no constant is sent here.
        sent = sum(not is_constant(value) for value in follower.operands) - 1
        first = follower.operands[0]
        costs = context.costs.at(bits_per_element(first, context.chip))
        vector_ns = costs.vector(LONG_VECTOR, len(follower.operands))
        if isinstance(follower, spatial.SoftmaxPlanOp):
            vector_ns = costs.vector_instruction(Opcode.VSOFTMAX, LONG_VECTOR)
        vector_ns += sent * _receive_ns(first, costs)
        element_ns += vector_ns / LONG_VECTOR * size_of(first) / size_of(op.result)
        vectors += len(follower.operands) - 1 + sent
    return replace(context, fused_ns=element_ns, fused_vectors=vectors)


def _with_integer_followers(context: Context, op: PlanOp, followers: list[PlanOp]) -> Context:
    """A pointwise `op` is priced with them, since it may be as many instructions."""
    costs, here = context.costs, {each.result for each in (op, *followers)}
    element_ns = lane_ns = constant_bytes = sent_bytes = scratch_bytes = table_bytes = 0
    for plan in [op] * isinstance(op, PointwisePlanOp) + followers:
        share = size_of(plan.operands[0]) / size_of(op.result)
        sent = [x for x in plan.operands if plan is not op and x not in here and not is_constant(x)]
        # Each instruction reads and writes whole lines of memory, however short its vectors are.
        least_ns = integer_ns(plan, costs, 1)
        vector_ns = integer_ns(plan, costs, LONG_VECTOR) - least_ns / 2
        vector_ns += sum(_receive_ns(value, costs) for value in sent)
        element_ns += share * vector_ns / LONG_VECTOR
        lane_ns += least_ns / 2
        # One tile arrives while another is in use.
        sent_bytes += 2 * share * sum(bytes_for(width_of(value)) for value in sent)
        for each in _integer_instructions(plan, costs):
            constant_bytes += share * each.constant_bytes
            both_bytes = each.costs.element_bytes + each.costs.output_bytes
            scratch_bytes = max(scratch_bytes, share * both_bytes)
        # Tables that are spilled take turns in local memory.
        own_bytes = table_bytes_of(plan)
        table_bytes = max(table_bytes, own_bytes) if context.spills else table_bytes + own_bytes
    return replace(
        context,
        fused_ns=element_ns,
        fused_lane_ns=lane_ns,
        fused_vectors=(sent_bytes + scratch_bytes) / context.results.element_bytes,
        constant_bytes=constant_bytes,
        table_bytes=table_bytes,
    )
