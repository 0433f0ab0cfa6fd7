"""Control flow between layers. A core has no branches, so only loops with equal steps remain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import is_side_effect_free

from pimdsl.analysis.loops import (
    block_of,
    can_stay_rolled,
    captured_by,
    iterations_of,
    known_index,
    layer_ops,
)
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.limits import MOST_STEPS

MOST_UNROLLED_OPS = 20_000


def inline_control_flow(
    function: FuncOp, stays: Callable[[scf.ForOp], bool] = can_stay_rolled
) -> None:
    """Inlines each `scf.if` outside computes, and unrolls each `scf.for` but those that stay."""

    def must_go(op: Operation) -> bool:
        return op.dialect_name() == "scf" and not (isinstance(op, scf.ForOp) and stays(op))

    patterns = [UnrollLoop(stays), InlineBranch()]
    while found := list(filter(must_go, function.body.ops)):
        for op in found:
            if not isinstance(op, scf.ForOp | scf.IfOp):
                raise IRError(op, "only scf.for and scf.if can stand outside a compute")
        apply_patterns(function, patterns, repeat=False)
        erase_dead_ops(function)
    hoist_invariants(function)


def hoist_invariants(function: FuncOp) -> None:
    """Moves what is the same in all steps, such as weights, out of the loops between layers."""
    loops = [op for op in layer_ops(function.body.block) if isinstance(op, scf.ForOp)]
    for loop in reversed(loops):
        for op in list(loop.body.block.ops)[:-1]:
            is_invariant = all(block_of(value) is not loop.body.block for value in captured_by(op))
            if is_invariant and is_side_effect_free(op):
                op.detach()
                Rewriter.insert_op(op, InsertPoint.before(loop))


@dataclass
class UnrollLoop(RewritePattern):
    """A loop that stands directly in the function becomes a copy of its body for each iteration."""

    stays: Callable[[scf.ForOp], bool]
    ops_left: int = MOST_UNROLLED_OPS

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.ForOp, rewriter: PatternRewriter) -> None:
        if not isinstance(op.parent_op(), FuncOp) or self.stays(op):
            return
        if (iterations := iterations_of(op)) is None:
            raise IRError(op, "a loop outside a compute needs constant bounds and a positive step")
        self.ops_left -= len(iterations) * len(list(op.body.walk()))
        if self.ops_left < 0:
            raise IRError(
                op,
                f"a loop is unrolled if its steps differ or exceed {MOST_STEPS:,}, here to more "
                f"than {MOST_UNROLLED_OPS:,} ops; use fewer iterations, or move it into a compute",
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
        if (condition := known_index(op, op.cond)) is None:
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
