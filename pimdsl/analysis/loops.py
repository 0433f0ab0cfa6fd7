"""Loops between layers: which of them stay rolled, and what runs inside those.

The layers in a rolled loop are mapped once. Every iteration, or step, runs on the same groups and
the same crossbars, and only the data differs. A recurrent layer of 20 steps looks like this:

    %last, %all = scf.for %t = 0 to 20 iter_args(%h = %h0, %ys = %zeros) {
      %x = tensor.extract_slice %xs[%t, 0] [1, 8] [1, 1]          // this step's input
      %next = ...                                                 // layers on %x and %h
      %more = tensor.insert_slice %next into %ys[%t, 0] [1, 8] [1, 1]
      scf.yield %next, %more
    }

`%h` is a state. `%ys` is a collector: no step reads it, and each adds its own part.
"""

from collections.abc import Iterator, Sequence
from math import prod

from xdsl.dialects import scf, tensor
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial.compute_base import ComputeOp, compute_around
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import is_data
from pimdsl.ir.executions import Frame
from pimdsl.ir.limits import MOST_STEPS
from pimdsl.ir.shapes import is_static

_MATRIX_VIEWS = (tensor.ExtractSliceOp, tensor.CollapseShapeOp, tensor.ExpandShapeOp)


def iterations_of(loop: scf.ForOp) -> range | None:
    """The values of the loop's counter, if they are known at compile time."""
    first, end, step = (known_index(loop, bound) for bound in (loop.lb, loop.ub, loop.step))
    if first is None or end is None or step is None or step <= 0:
        return None
    return range(first, end, step)


def known_index(user: Operation, value: SSAValue) -> int | None:
    assert user.parent is not None
    try:
        return int(Frame.of_lanes(user.parent, None, 1)(value)[0])
    except IRError:
        return None


def layer_ops(block: Block) -> Iterator[Operation]:
    """The ops of a block, with each loop followed by those of its body. No compute is entered."""
    for op in block.ops:
        yield op
        if isinstance(op, scf.ForOp):
            yield from layer_ops(op.body.block)


def loops_around(block: Block | None) -> list[scf.ForOp]:
    """The loops of which a block is the body, directly or not, from the outermost in."""
    loop = block and block.parent_op()
    return [*loops_around(loop.parent), loop] if isinstance(loop, scf.ForOp) else []


def steps_of(block: Block | None) -> int:
    """How often a block between layers runs. A loop whose bounds are unknown counts once."""
    return prod(len(iterations_of(loop) or [0]) for loop in loops_around(block))


def block_of(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.parent


def yield_of(loop: scf.ForOp) -> Operation:
    last = loop.body.block.last_op
    assert last is not None
    return last


def carried_by(loop: scf.ForOp) -> Sequence[BlockArgument]:
    return loop.body.block.args[1:]


def captured_by(op: Operation) -> list[SSAValue]:
    """What an op, and all inside it, takes from outside."""
    values = dict.fromkeys(value for inner in op.walk() for value in inner.operands)
    return [value for value in values if not op.is_ancestor(value.owner)]


def collecting_op(carried: BlockArgument) -> tensor.InsertSliceOp | None:
    """If a carried value is a collector: the op that adds each step's part to it."""
    put, ending = carried.get_user_of_unique_use(), carried.block.last_op
    if not isinstance(put, tensor.InsertSliceOp) or put.dest is not carried or ending is None:
        return None
    is_handed_on = put.result.has_one_use() and ending.operands[carried.index - 1] is put.result
    return put if is_handed_on else None


def can_stay_rolled(loop: scf.ForOp) -> bool:
    """Whether it has several steps, and all of them are the same work with the same weights."""
    return (
        len(iterations_of(loop) or ()) > 1
        and steps_of(loop.body.block) <= MOST_STEPS
        and all(is_data(value) and is_static(value) for value in loop.results)
        and all(map(_is_alike_in_all_steps, loop.body.block.ops))
    )


def _is_alike_in_all_steps(op: Operation) -> bool:
    if isinstance(op, scf.ForOp):
        return can_stay_rolled(op)
    if op.dialect_name() == "scf":
        return isinstance(op, scf.YieldOp)
    if isinstance(op, spatial.Conv2DPlanOp | spatial.GemmPlanOp):
        return all(map(is_constant, op.operands[1:]))
    if isinstance(op, WorkOp) and not all(map(is_data, op.operands)):
        return False
    matrices = (each.matrix for each in op.walk() if isinstance(each, spatial.VmmOp))
    has_fixed_sizes = all(map(is_static, filter(is_data, op.results)))
    return has_fixed_sizes and all(map(_is_fixed_matrix, matrices))


def _is_fixed_matrix(value: SSAValue) -> bool:
    """Whether it is a constant, or a part of one that the step does not choose."""
    owner = value.owner
    if isinstance(owner, Block):
        compute = owner.parent_op()
        if not isinstance(compute, ComputeOp) or value not in compute.arguments:
            return False
        return _is_fixed_matrix(compute.operands[compute.arguments.index(value)])
    if not isinstance(owner, _MATRIX_VIEWS):
        return is_constant(value)
    may_follow_step = compute_around(owner) is None and len(owner.operands) > 1
    return not may_follow_step and _is_fixed_matrix(owner.operands[0])
