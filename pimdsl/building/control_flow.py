"""Control flow between layers. Each layer gets cores of its own, so none of it can remain."""

from collections.abc import Sequence

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.building.rewriting import erase_dead_ops
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame

MOST_UNROLLED_OPS = 20_000


def inline_control_flow(function: FuncOp) -> None:
    """Unrolls each `scf.for` and inlines each `scf.if` that stands outside the computes."""
    budget = MOST_UNROLLED_OPS
    while found := [op for op in function.body.ops if op.dialect_name() == "scf"]:
        for op in found:
            if isinstance(op, scf.ForOp):
                budget -= _unroll(op, budget)
            elif isinstance(op, scf.IfOp):
                _inline_branch(op)
            else:
                raise IRError(op, "only scf.for and scf.if can stand outside a compute")
        erase_dead_ops(function)


def iterations_of(loop: scf.ForOp) -> range | None:
    """The values of the loop's counter, if they are known at compile time."""
    first, end, step = (_known(loop, bound) for bound in (loop.lb, loop.ub, loop.step))
    if first is None or end is None or step is None or step <= 0:
        return None
    return range(first, end, step)


def _known(user: Operation, value: SSAValue) -> int | None:
    assert user.parent is not None
    try:
        return int(Frame.of_lanes(user.parent, None, 1)(value)[0])
    except IRError:
        return None


def _unroll(loop: scf.ForOp, budget: int) -> int:
    """Returns the number of ops that it made."""
    iterations = iterations_of(loop)
    if iterations is None:
        raise IRError(loop, "a loop outside a compute needs constant bounds and a positive step")
    count = len(iterations) * len(list(loop.body.walk()))
    if count > budget:
        raise IRError(
            loop,
            f"loops outside computes are unrolled, here to more than {MOST_UNROLLED_OPS:,} ops; "
            "use fewer iterations, or move the loop into a compute",
        )
    carried: Sequence[SSAValue] = loop.iter_args
    for iteration in iterations:
        counter = arith.ConstantOp(IntegerAttr(iteration, loop.lb.type))  # pyright: ignore
        Rewriter.insert_op(counter, InsertPoint.before(loop))
        carried = _copy_before(loop, loop.body.block, [counter.result, *carried])
    Rewriter.replace_op(loop, [], carried)
    return count


def _inline_branch(branch: scf.IfOp) -> None:
    condition = _known(branch, branch.cond)
    if condition is None:
        raise IRError(branch, "a core cannot branch on data, so the condition must be constant")
    taken = branch.true_region if condition else branch.false_region
    Rewriter.replace_op(branch, [], _copy_before(branch, taken.block, []) if taken.blocks else [])


def _copy_before(place: Operation, block: Block, arguments: Sequence[SSAValue]) -> list[SSAValue]:
    """Copies the work of `block`, and returns what it yields."""
    values: dict[SSAValue, SSAValue] = dict(zip(block.args, arguments, strict=True))
    for op in block.ops:
        if isinstance(op, scf.YieldOp):
            return [values.get(value, value) for value in op.operands]
        Rewriter.insert_op(op.clone(values), InsertPoint.before(place))
    return []
