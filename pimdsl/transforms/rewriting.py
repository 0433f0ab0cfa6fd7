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
from xdsl.transforms.dead_code_elimination import is_trivially_dead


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
    """Erases the ops inside `root` that have no effect and no user."""
    for region in root.regions:
        for block in reversed(region.blocks):
            for op in reversed(list(block.ops)):
                if is_trivially_dead(op):
                    block.erase_op(op)
                else:
                    erase_dead_ops(op)
