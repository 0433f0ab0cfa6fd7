"""Running rewrite patterns, and the changes for which xDSL's rewriter has no method.

Every change that a pattern makes goes through its rewriter, so that a walker and its listeners hear
of it. The rewriter's own `inline_block` tells them nothing, so patterns use the one here.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from inspect import getclosurevars
from typing import Any

from xdsl.dialects import affine, arith, memref, tensor
from xdsl.dialects.builtin import UnknownLoc
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriterListener,
    PatternRewriteWalker,
    RewritePattern,
)
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from pimdsl.analysis.accesses import VIEWS
from pimdsl.dialects.pim.constants import ConstantOp, LookupOp, is_constant, table_of
from pimdsl.dialects.spatial.computes import ComputeOp, InParallelOp
from pimdsl.ir.executions import CONTROL_FLOW
from pimdsl.ir.syntax import segment_sizes
from pimdsl.ir.walking import ops_inside

_WITHOUT_EFFECT = VIEWS | {
    memref.AllocOp,
    arith.ConstantOp,
    affine.ApplyOp,
    LookupOp,
    tensor.EmptyOp,
    tensor.ExtractSliceOp,
    tensor.CollapseShapeOp,
    tensor.ExpandShapeOp,
    ConstantOp,
}


class _Escape(BaseException):
    """Carries an error past xDSL's walker, which would add the whole printed module to it."""

    def __init__(self, error: Exception):
        self.error = error


class TypedPattern(RewritePattern):
    """A pattern that tells its types of op, where `op_type_rewrite_pattern` cannot."""

    @classmethod
    @abstractmethod
    def matches(cls, op_type: type[Operation]) -> bool: ...


@cache
def _may_match(pattern: type[RewritePattern], op_type: type[Operation]) -> bool:
    if issubclass(pattern, TypedPattern):
        return pattern.matches(op_type)
    return issubclass(op_type, _declared_type(pattern))


@cache
def _declared_type(pattern: type[RewritePattern]) -> Any:
    """What `op_type_rewrite_pattern` lets through, or any op for a pattern without it."""
    return getclosurevars(pattern.match_and_rewrite).nonlocals.get("expected_type", Operation)


class _Applier(GreedyRewritePatternApplier):
    """Shows an op only to the patterns for its type, as MLIR does. Most ops have none."""

    def __init__(self, patterns: Sequence[RewritePattern]):
        super().__init__(list(patterns), dce_enabled=False)
        self._by_type: dict[type[Operation], list[RewritePattern]] = {}

    def patterns_for(self, op_type: type[Operation]) -> list[RewritePattern]:
        if op_type not in self._by_type:
            self._by_type[op_type] = [
                each for each in self.rewrite_patterns if _may_match(type(each), op_type)
            ]
        return self._by_type[op_type]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        try:
            for pattern in self.patterns_for(type(op)):
                pattern.match_and_rewrite(op, rewriter)
                if rewriter.has_done_action:
                    return
        except Exception as error:
            raise _Escape(error) from None


def _keep_location(old: Operation, new_results: Sequence[SSAValue | None]) -> None:
    for value in new_results:
        if isinstance(value, OpResult) and isinstance(value.op.location, UnknownLoc):
            value.op.location = old.location


def apply_patterns(
    root: Operation, patterns: Sequence[RewritePattern], *, repeat: bool = True
) -> None:
    """Rewrites the ops inside `root`: until nothing matches, or else once each in program order."""
    applier = _Applier(patterns)
    listener = PatternRewriterListener(operation_replacement_handler=[_keep_location])
    try:
        if repeat:
            for region in root.regions:
                PatternRewriteWalker(applier, listener=listener).rewrite_region(region)
        else:
            _apply_once(root, applier, listener)
    except _Escape as escape:
        raise escape.error from None


def _apply_once(root: Operation, applier: _Applier, listener: PatternRewriterListener) -> None:
    """As xDSL's walker would, whose worklist costs more than most of these patterns."""
    rewriter = PatternRewriter(InsertPoint.at_end(Block()))
    rewriter.extend_from_listener(listener)
    for op in ops_inside(root):
        # An op without a block has been erased meanwhile.
        if applier.patterns_for(type(op)) and (block := op.parent) is not None:
            rewriter.has_done_action, rewriter.insertion_point = False, InsertPoint(block, op)
            applier.match_and_rewrite(op, rewriter)


def with_origin(old: Operation, new: Operation) -> Operation:
    """The new op, with the location and the attributes of the old one, such as its layer."""
    new.location, new.attributes = old.location, dict(old.attributes)
    return new


def replace_keeping_origin(old: Operation, new: Operation, rewriter: PatternRewriter) -> None:
    rewriter.replace(old, with_origin(old, new))


def set_operand(op: Operation, index: int, value: SSAValue, rewriter: PatternRewriter) -> None:
    op.operands[index] = value
    rewriter.notify_op_modified(op)


def move(ops: Iterable[Operation], point: InsertPoint, rewriter: PatternRewriter) -> None:
    """Listeners hear of a move as of an insertion, as they do in MLIR."""
    for op in list(ops):
        op.detach()
        rewriter.insert(op, point)


def inline_block(
    block: Block, point: InsertPoint, arguments: Sequence[SSAValue], rewriter: PatternRewriter
) -> None:
    """Moves the ops of a block to `point`, with these values in place of its arguments."""
    for argument, value in zip(block.args, arguments, strict=True):
        rewriter.replace_all_uses_with(argument, value)
    move(block.ops, point, rewriter)


def erase_dead_ops(root: Operation) -> None:
    """Erases the ops inside `root` that have no effect and no user.

    Table columns and inputs of computes go too, once nothing uses them.
    """
    for region in root.regions:
        for block in reversed(region.blocks):
            following = block.last_op
            while (op := following) is not None:
                following = op.prev_op
                if type(op) in CONTROL_FLOW and not op.results:
                    erase_dead_ops(op)  # what is left then has an effect
                    if all(map(_is_idle, op.regions)):
                        block.erase_op(op)
                elif _is_dead(op):
                    block.erase_op(op)
                elif op.regions:
                    erase_dead_ops(op)
                elif type(op) is LookupOp:
                    _drop_unused_columns(op)
    if isinstance(root, ComputeOp):
        _drop_unused_inputs(root)


def _is_idle(region: Region) -> bool:
    """Whether it holds no more than a terminator."""
    return (block := region.first_block) is None or block.first_op is block.last_op


def _is_dead(op: Operation) -> bool:
    """xDSL's test is slow, so the usual cases come first."""
    for result in op.results:
        if result.first_use is not None:
            return False
    if not op.results and (not op.regions or type(op) is InParallelOp):
        return False
    return type(op) in _WITHOUT_EFFECT or is_trivially_dead(op)


def _drop_unused_inputs(op: ComputeOp) -> None:
    if unused := {argument for argument in op.input_args if not argument.uses}:
        counts = [len(op.weights), len(op.inputs) - len(unused), len(op.shared_outs)]
        bindings = zip(op.operands, op.arguments, strict=True)
        op.operands = [value for value, argument in bindings if argument not in unused]
        op.properties |= segment_sizes(*counts)
        for argument in unused:
            argument.block.erase_arg(argument)


def _drop_unused_columns(op: LookupOp) -> None:
    used = [column for column in op.results if column.first_use is not None]
    if len(used) < len(op.results):
        narrow = LookupOp(op.row, table_of(op.table)[:, [column.index for column in used]])
        narrow.location, kept = op.location, dict(zip(used, narrow.columns, strict=True))
        Rewriter.replace_op(op, narrow, [kept.get(column) for column in op.columns])


def sink_into(op: Operation, rewriter: PatternRewriter) -> None:
    """Gives an op's body its own copy of what it captures, but for constants and buffers."""
    captured = [use for use in _uses_in(ops_inside(op)) if _is_sinkable(use[2], op)]
    needed, pending = set[Operation | Block](), [value for _, _, value in captured]
    while pending:
        if isinstance(owner := pending.pop().owner, Operation) and owner not in needed:
            needed.add(owner)
            pending += [value for _, _, value in _uses_in(owner.walk()) if _is_sinkable(value, op)]
    point, copies = InsertPoint.at_start(op.regions[0].block), dict[SSAValue, SSAValue]()
    for outer in op.parent.ops if needed and op.parent else ():
        if outer in needed:
            rewriter.insert(outer.clone(copies), point)
    for user, index, value in captured:
        set_operand(user, index, copies[value], rewriter)


def _uses_in(ops: Iterable[Operation]) -> Iterator[tuple[Operation, int, SSAValue]]:
    return ((op, index, value) for op in ops for index, value in enumerate(op.operands))


def _is_sinkable(value: SSAValue, op: Operation) -> bool:
    owner = value.owner
    is_outer = owner.parent is op.parent
    return is_outer and not is_constant(value) and not isinstance(owner, memref.AllocOp)
