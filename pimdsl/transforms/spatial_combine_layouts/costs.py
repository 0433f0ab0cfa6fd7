"""What a choice of layouts costs, roughly in nanoseconds."""

from math import prod

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import Block, SSAValue

from pimdsl.building.control_flow import iterations_of
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.ir.shapes import Shape, shape_of, size_of
from pimdsl.ir.syntax import ints_of

_COPY_PER_ELEMENT = 2
"""Once to move it, and about as much again because the layers on both sides overlap less."""
_COPY_STALL = 1000
_SHORT_RUN = 16
_PER_SHORT_RUN = 100
_GUESSED_ITERATIONS = 8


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


def copy_cost(value: SSAValue) -> int:
    """Of changing the layout of `value`, right where it is defined."""
    if is_constant(value):
        return 0
    block = value.owner if isinstance(value.owner, Block) else value.owner.parent
    return frequency(block) * (_COPY_PER_ELEMENT * size_of(value) + _COPY_STALL)


def work_cost(op: PlanOp, order: Shape) -> int:
    """Of one run of `op` with its result in `order`; zero for layers, which are never copied."""
    if isinstance(op, PointwisePlanOp):
        return size_of(op.result)
    if isinstance(op, spatial.ConcatPlanOp):
        lengths = np.array([shape_of(value)[op.axis.value.data] for value in op.inputs])
    elif isinstance(op, spatial.GatherPlanOp):
        starts = np.flatnonzero(np.diff(ints_of(op.indices), prepend=-2) != 1)
        lengths = np.diff(starts, append=len(op.indices))
    else:
        return 0
    sizes = [shape_of(op.result)[axis] for axis in order]
    place = order.index(op.axis.value.data)
    short = np.count_nonzero(lengths * prod(sizes[place + 1 :]) < _SHORT_RUN)
    return _PER_SHORT_RUN * int(short) * prod(sizes[:place])
