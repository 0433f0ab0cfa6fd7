"""Building a value where it will end up, so that putting it there takes no copy."""

from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.dialects import pim
from pimdsl.dialects.executions import box_of
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.shapes import is_static, shape_of
from pimdsl.transforms.building.emitter import RESHAPES, Emitter


def _first_write(value: SSAValue, block: Block) -> tuple[Operation, int] | None:
    """The earliest op that works on the tensor of which `value` is a later state; its operand."""
    found = None
    while isinstance(value, OpResult) and (op := value.op).parent is block:
        if isinstance(op, DestinationOp):
            found = op, len(op.inputs)
        elif isinstance(op, tensor.InsertSliceOp):
            found = op, 1
        elif isinstance(op, scf.ForOp):
            found = op, 3 + value.index
        elif not isinstance(op, RESHAPES):
            break
        value = op.operands[0] if isinstance(op, RESHAPES) else op.operands[found[1]]  # pyright: ignore
    return found


def _make_available(value: SSAValue, user: Operation) -> bool:
    """Moves the index arithmetic behind `value` before `user`, if only that stands in the way."""
    op = value.owner
    if not isinstance(op, Operation) or op.parent is not user.parent or op.is_before_in_block(user):
        return True
    if op is user or op.regions or any(isinstance(each, TensorType) for each in op.result_types):
        return False
    if not all(_make_available(operand, user) for operand in op.operands):
        return False
    op.detach()
    Rewriter.insert_op(op, InsertPoint.before(user))
    return True


def _build_in(target: SSAValue, op: Operation, index: int) -> None:
    start = op.operands[index]
    emit = Emitter(InsertPoint.before(op))
    target = target if target.type == start.type else emit.reshape(target, shape_of(start))
    op.operands[index] = (
        target if isinstance(start.owner, tensor.EmptyOp) else emit(pim.MemcpOp([start], target))
    )


class ForwardIntoSlice(RewritePattern):
    """Lets the ops that build a vector work in the slice into which it is inserted."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.InsertSliceOp, rewriter: PatternRewriter) -> None:
        box = box_of(op)
        found = _first_write(op.source, op.parent) if op.parent and box.strides == [1] else None
        if found is None:
            return
        user, index = found
        start = user.operands[index].owner
        # A loop that starts from part of another tensor has to copy that somewhere anyway.
        must_copy = (
            isinstance(user, scf.ForOp)
            and isinstance(start, tensor.ExtractSliceOp)
            and start.source is not op.dest
        )
        if not (isinstance(start, tensor.EmptyOp) or must_copy):
            return
        if user.operands[index].type != op.source.type and not is_static(op.source):
            return
        if all(_make_available(value, user) for value in op.operands[1:]):
            window = tensor.ExtractSliceOp(op.dest, *box, op.source.type)
            Rewriter.insert_op(window, InsertPoint.before(user))
            _build_in(window.result, user, index)


class ForwardIntoLoopArgument(RewritePattern):
    """Lets the ops that build a loop's next value work in the buffer of its current one."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.ForOp, rewriter: PatternRewriter) -> None:
        block = op.body.block
        assert block.last_op is not None
        for argument, value in zip(block.args[1:], block.last_op.operands, strict=True):
            found = _first_write(value, block)
            if (
                found
                and is_static(value)
                and isinstance(found[0].operands[found[1]].owner, tensor.EmptyOp)
            ):
                _build_in(argument, *found)
