"""Running rewrite patterns."""

from collections.abc import Sequence

from xdsl.dialects.builtin import UnknownLoc
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriterListener,
    PatternRewriteWalker,
    RewritePattern,
)
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from pimdsl.dialects.pim.constants import LookupOp, is_constant, table_of


class _Escape(BaseException):
    """Carries an error past xDSL's walker, which would add the whole printed module to it."""

    def __init__(self, error: Exception):
        self.error = error


class _Applier(GreedyRewritePatternApplier):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        try:
            super().match_and_rewrite(op, rewriter)
        except Exception as error:
            raise _Escape(error) from None


def _keep_location(old: Operation, new_results: Sequence[SSAValue | None]) -> None:
    for value in new_results:
        if isinstance(value, OpResult) and isinstance(value.op.location, UnknownLoc):
            value.op.location = old.location


def apply_patterns(
    root: Operation,
    patterns: Sequence[RewritePattern],
    *,
    repeat: bool = True,
    innermost_first: bool = False,
) -> None:
    """Rewrites the ops inside `root`: until nothing matches, or else once each in program order."""
    walker = PatternRewriteWalker(
        _Applier(list(patterns), dce_enabled=False),
        apply_recursively=repeat,
        walk_regions_first=innermost_first,
        listener=PatternRewriterListener(operation_replacement_handler=[_keep_location]),
    )
    try:
        for region in root.regions:
            walker.rewrite_region(region)
    except _Escape as escape:
        raise escape.error from None


def erase_dead_ops(root: Operation) -> None:
    """Erases the ops inside `root` that have no effect and no user, and unused table columns."""
    for region in root.regions:
        for block in reversed(region.blocks):
            for op in reversed(list(block.ops)):
                if is_trivially_dead(op):
                    block.erase_op(op)
                elif isinstance(op, LookupOp):
                    _drop_unused_columns(op)
                else:
                    erase_dead_ops(op)


def _drop_unused_columns(op: LookupOp) -> None:
    used = [column for column in op.columns if column.uses]
    if len(used) < len(op.columns):
        narrow = LookupOp(op.row, table_of(op.table)[:, [column.index for column in used]])
        narrow.location, kept = op.location, dict(zip(used, narrow.columns, strict=True))
        Rewriter.replace_op(op, narrow, [kept.get(column) for column in op.columns])


def sink_into(op: Operation) -> None:
    """Gives an op's body its own copy of each value that it captures, but for constants."""
    block = op.regions[0].block
    point, copies = InsertPoint.at_start(block), dict[SSAValue, SSAValue]()

    def sink(value: SSAValue) -> SSAValue:
        owner = value.owner
        if (
            isinstance(owner, Operation)
            and owner.parent is op.parent
            and not is_constant(value)
            and value not in copies
        ):
            for operand in owner.operands:
                sink(operand)
            Rewriter.insert_op(owner.clone(copies), point)
        return copies.get(value, value)

    for inner in list(block.walk()):
        for index, operand in enumerate(inner.operands):
            if (copy := sink(operand)) is not operand:
                inner.operands[index] = copy
