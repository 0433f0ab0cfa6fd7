"""Building a value where it will end up, so that putting it there takes no copy.

An empty tensor stands for any contents, so whatever lies in that place can take over its role.
"""

from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import ShapedType
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.building.emitter import RESHAPES, Emitter
from pimdsl.building.rewriting import move, set_operand
from pimdsl.dialects import pim
from pimdsl.dialects.pim.bufferizable import Bufferizable
from pimdsl.ir.elements import is_data
from pimdsl.ir.executions import box_of
from pimdsl.ir.shapes import is_static, shape_of
from pimdsl.ir.syntax import segment_sizes
from pimdsl.transforms.bufferize_pim.conflicts import is_undefined


class SplitEmptyTensor(RewritePattern):
    """Gives each use an empty tensor of its own. After `cse`, all would compete for one buffer."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.EmptyOp, rewriter: PatternRewriter) -> None:
        if op.parent is None or not op.results[0].has_more_than_one_use():
            return
        uses = sorted(op.tensor.uses, key=lambda use: use.index)
        users = {use.operation for use in uses}
        first = next(filter(users.__contains__, op.parent.walk()))
        uses.remove(next(use for use in uses if use.operation is first))
        for use in uses:
            own = rewriter.insert(op.clone(), InsertPoint.before(use.operation))
            set_operand(use.operation, use.index, own.tensor, rewriter)


def _operand(use: Use) -> SSAValue:
    return use.operation.operands[use.index]


def _earlier_state(value: OpResult) -> int | None:
    """The operand that an op updates to give `value`."""
    if isinstance(op := value.op, Bufferizable):
        tensors = (index for index, operand in enumerate(op.operands) if is_data(operand))
        return next((index for index in tensors if op.usage(index).alias == value.index), None)
    if type(op) is scf.ForOp:
        return len(op.operands) - len(op.results) + value.index
    return 1 if type(op) is tensor.InsertSliceOp else None


def _first_write(value: SSAValue, block: Block | None) -> Use | None:
    """Where a block starts to work on the tensor of which `value` is a later state."""
    first = None
    while type(value) is OpResult and value.op.parent is block:
        if (index := _earlier_state(value)) is not None:
            value = _operand(first := Use(value.op, index))
        elif isinstance(value.op, RESHAPES) and is_static(value):
            value = value.op.operands[0]
        else:
            break
    return first


def _make_available(value: SSAValue, user: Operation, rewriter: PatternRewriter) -> bool:
    """Moves the index arithmetic behind `value` before `user`, if only that stands in the way."""
    op = value.owner
    if not isinstance(op, Operation) or op.parent is not user.parent or op.is_before_in_block(user):
        return True
    if op is user or op.regions or any(isinstance(each, ShapedType) for each in op.result_types):
        return False
    if not all(_make_available(operand, user, rewriter) for operand in op.operands):
        return False
    move([op], InsertPoint.before(user), rewriter)
    return True


def _build_in(place: SSAValue, write: Use, rewriter: PatternRewriter) -> None:
    start, emit = _operand(write), Emitter(InsertPoint.before(write.operation), rewriter)
    place = emit.reshape(place, shape_of(start))
    if not is_undefined(start):
        place = emit(pim.MemcpOp([start], place))
    set_operand(write.operation, write.index, place, rewriter)


class BuildInSlice(RewritePattern):
    """Lets the ops that build a vector work in the slice into which it is inserted."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.InsertSliceOp, rewriter: PatternRewriter) -> None:
        source, dest, *_ = op.operands
        write = _first_write(source, op.parent) if is_data(source) else None
        if write is None or box_of(op).strides != [1]:
            return
        start, user = _operand(write), write.operation
        # A loop that starts from part of another tensor has to copy that somewhere anyway.
        must_copy = (
            isinstance(user, scf.ForOp)
            and isinstance(start.owner, tensor.ExtractSliceOp)
            and start.owner.source is not dest
        )
        fits = start.type == source.type or (is_static(start) and is_static(source))
        if not fits or not (is_undefined(start) or must_copy):
            return
        if all(_make_available(value, user, rewriter) for value in op.operands[1:]):
            window = _window_read_by(user, op)
            window = window or rewriter.insert(_window(op), InsertPoint.before(user)).results[0]
            _build_in(window, write, rewriter)


def _window_read_by(user: Operation, op: tensor.InsertSliceOp) -> SSAValue | None:
    """The slice that an insertion replaces, if the user has it already, as one that adds to it."""
    source, dest, *_ = op.operands
    for value in user.operands if isinstance(user, Bufferizable) else ():
        if type(taken := value.owner) is not tensor.ExtractSliceOp or value.type != source.type:
            continue
        if taken.operands[0] is dest and box_of(taken) == box_of(op):
            return value
    return None


def _window(op: tensor.InsertSliceOp) -> Operation:
    """The slice that an insertion replaces. xDSL's constructor would be much slower."""
    counts = (sum(not isinstance(index, int) for index in each) for each in box_of(op))
    properties = op.properties | segment_sizes(1, *counts)
    source, *others = op.operands
    return tensor.ExtractSliceOp.create(
        operands=others, result_types=[source.type], properties=properties
    )


class BuildInCarriedValue(RewritePattern):
    """Lets the ops that build a loop's next value work in the buffer of its current one.

    That goes for the loop's body, and for a branch beside one that passes the current value on.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: scf.ForOp | scf.IfOp | scf.IndexSwitchOp, rewriter: PatternRewriter
    ) -> None:
        if not all(map(is_data, op.results)):
            return
        ends = [end for region in op.regions for block in region.blocks if (end := block.last_op)]
        yielded = [tuple(end.operands) for end in ends]
        for index in (result.index for result in op.results if is_static(result)):
            values = [each[index] for each in yielded]
            if isinstance(op, scf.ForOp):
                current = op.body.block.args[1 + index]
            elif (current := next(filter(_is_carried, values), None)) is None:
                continue
            for end, value in zip(ends, values, strict=True):
                write = _first_write(value, end.parent)
                if write and is_undefined(_operand(write)) and is_static(_operand(write)):
                    _build_in(current, write, rewriter)


def _is_carried(value: SSAValue) -> bool:
    return isinstance(value, BlockArgument) and isinstance(value.block.parent_op(), scf.ForOp)
