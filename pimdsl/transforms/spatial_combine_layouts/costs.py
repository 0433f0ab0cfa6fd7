"""What a choice of layouts costs, in ns on the module's chip.

On rram144, changing the layout of 1,024 elements counts as 3,268 ns, and a ReLU on them as 930. So
it is cheaper to compute that ReLU a second time, in the other layout, than to copy its result.
Costs are whole numbers, so that the search can add and subtract them exactly.
"""

from math import ceil, prod

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import Block, SSAValue

from pimdsl.analysis.loops import iterations_of
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.ir.elements import bits_per_element
from pimdsl.ir.shapes import Shape, shape_of, size_of
from pimdsl.ir.syntax import ints_of
from pimdsl.target.costs import Costs

_COPY_TRANSFERS = 2
"""Once to move a tensor, and about as much again because the layers on both sides overlap less."""
_STALL_TRANSFERS = 12
"""Any copy is one more step in the pipeline, which counts as this many short transfers. Tuned."""
SHORT_RUN = 16
"""Elements. A shorter transfer is nearly all overhead; longer ones count as free. Tuned."""
_GUESSED_ITERATIONS = 8
"""For a loop with unknown bounds: a guess, which favours a copy outside over one inside."""


def frequency(block: Block | None) -> int:
    """How often a block runs. Each branch counts in full, since either may be the one taken."""
    parent = block.parent_op() if block is not None else None
    if parent is None:
        return 1
    if not isinstance(parent, scf.ForOp):
        return frequency(parent.parent)
    iterations = iterations_of(parent)
    count = _GUESSED_ITERATIONS if iterations is None else max(len(iterations), 1)
    return count * frequency(parent.parent)


def _transfer_ns(costs: Costs, value: SSAValue, elements: int) -> float:
    own = costs.at(bits_per_element(value, costs.chip))
    return own.receive(elements, costs.chip.network.mean_latency)


def copy_cost(value: SSAValue, costs: Costs) -> int:
    """Of changing the layout of `value`, right where it is defined."""
    if is_constant(value):
        return 0
    block = value.owner if isinstance(value.owner, Block) else value.owner.parent
    moving_ns = _COPY_TRANSFERS * _transfer_ns(costs, value, size_of(value))
    stall_ns = _STALL_TRANSFERS * _transfer_ns(costs, value, 1)
    return frequency(block) * ceil(moving_ns + stall_ns)


def work_cost(op: PlanOp, order: Shape, costs: Costs) -> int:
    """Of one run of `op` with its result in `order`; zero for layers, which are never copied."""
    if isinstance(op, PointwisePlanOp):
        return ceil(costs.at(bits_per_element(op.result, costs.chip)).vector(size_of(op.result), 1))
    if isinstance(op, spatial.ConcatPlanOp):
        lengths = np.array([shape_of(value)[op.axis.value.data] for value in op.inputs])
    elif isinstance(op, spatial.GatherPlanOp):
        starts = np.flatnonzero(np.diff(ints_of(op.indices), prepend=-2) != 1)
        lengths = np.diff(starts, append=len(op.indices))
    else:
        return 0
    # A concat or a gather is a view, but its reader gets each contiguous run by a transfer.
    sizes = [shape_of(op.result)[axis] for axis in order]
    place = order.index(op.axis.value.data)
    short = np.count_nonzero(lengths * prod(sizes[place + 1 :]) < SHORT_RUN)
    return ceil(_transfer_ns(costs, op.result, SHORT_RUN)) * int(short) * prod(sizes[:place])
