"""Control flow between layers. Each layer gets cores of its own, so none of it can remain."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame

MOST_UNROLLED_OPS = 20_000


def inline_control_flow(function: FuncOp) -> None:
    """Unrolls each `scf.for` and inlines each `scf.if` that stands outside the computes."""
    patterns = [UnrollLoop(), InlineBranch()]
    while found := [op for op in function.body.ops if op.dialect_name() == "scf"]:
        for op in found:
            if not isinstance(op, scf.ForOp | scf.IfOp):
                raise IRError(op, "only scf.for and scf.if can stand outside a compute")
        apply_patterns(function, patterns, repeat=False)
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


@dataclass
class UnrollLoop(RewritePattern):
    """A loop that stands directly in the function becomes a copy of its body for each iteration."""

    ops_left: int = MOST_UNROLLED_OPS

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.ForOp, rewriter: PatternRewriter) -> None:
        if not isinstance(op.parent_op(), FuncOp):
            return
        if (iterations := iterations_of(op)) is None:
            raise IRError(op, "a loop outside a compute needs constant bounds and a positive step")
        self.ops_left -= len(iterations) * len(list(op.body.walk()))
        if self.ops_left < 0:
            raise IRError(
                op,
                f"loops outside computes are unrolled, here to more than {MOST_UNROLLED_OPS:,} "
                "ops; use fewer iterations, or move the loop into a compute",
            )
        carried: Sequence[SSAValue] = op.iter_args
        for iteration in iterations:
            counter = arith.ConstantOp(IntegerAttr(iteration, op.lb.type))  # pyright: ignore
            carried = _copy(op.body.block, [rewriter.insert(counter).result, *carried], rewriter)
        rewriter.replace(op, [], carried)


class InlineBranch(RewritePattern):
    """An `scf.if` that stands directly in the function becomes the branch that it takes."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.IfOp, rewriter: PatternRewriter) -> None:
        if not isinstance(op.parent_op(), FuncOp):
            return
        if (condition := _known(op, op.cond)) is None:
            raise IRError(op, "a core cannot branch on data, so the condition must be constant")
        taken = op.true_region if condition else op.false_region
        rewriter.replace(op, [], _copy(taken.block, [], rewriter) if taken.blocks else [])


def _copy(block: Block, arguments: Sequence[SSAValue], rewriter: PatternRewriter) -> list[SSAValue]:
    """Copies the work of `block`, and returns what it yields."""
    values: dict[SSAValue, SSAValue] = dict(zip(block.args, arguments, strict=True))
    for op in block.ops:
        if isinstance(op, scf.YieldOp):
            return [values.get(value, value) for value in op.operands]
        rewriter.insert(op.clone(values))
    return []
