"""The ops inside a compute, as `pim` ops that write to a destination."""

from math import prod

from xdsl.dialects import tensor
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.provenance import scalar_of
from pimdsl.building.emitter import RESHAPES, Emitter
from pimdsl.building.fills import empty_like, fill_like
from pimdsl.building.linear import Linear
from pimdsl.building.rewriting import replace_keeping_origin, set_operand
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial.embeddings import is_view_of_constant
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of, is_data
from pimdsl.ir.shapes import is_static, shape_of
from pimdsl.transforms.convert_spatial_to_pim.embeddings import ConvertLoadRows
from pimdsl.transforms.convert_spatial_to_pim.rewriting import ConvertGroupOp, ConvertMatmul

_VIEWS = (tensor.ExtractSliceOp, *RESHAPES)


def _before(op: Operation, rewriter: PatternRewriter) -> Emitter:
    return Emitter(InsertPoint.before(op), rewriter)


def _destination(op: Operation, rewriter: PatternRewriter) -> SSAValue:
    return empty_like(_before(op, rewriter), op.results[0])


def _require_static(op: Operation) -> None:
    if not is_static(op.operands[0]):
        raise IRError(op, "needs a static shape")


class ConvertToCounterpart(RewritePattern):
    """An op that has a counterpart in `pim` becomes that, with a destination of its own."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: WorkOp, rewriter: PatternRewriter) -> None:
        if op.INSTRUCTION and not isinstance(op, spatial.SoftmaxOp):
            new = op.INSTRUCTION(op.operands, _destination(op, rewriter), (), op.properties)
            replace_keeping_origin(op, new, rewriter)


class ConvertSoftmax(RewritePattern):
    """The instruction takes one vector, so several need a loop."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.SoftmaxOp, rewriter: PatternRewriter) -> None:
        if len(shape_of(op.input)) == 1:
            new = pim.VSoftmaxOp([op.input], _destination(op, rewriter))
            replace_keeping_origin(op, new, rewriter)
            return
        _require_static(op)
        emit, (*outer, length) = _before(op, rewriter), shape_of(op.input)
        rows = emit.flatten(op.input)

        def one_row(emit: Emitter, row: Linear) -> SSAValue:
            vector = emit.slice(rows, row * length, length)
            return emit(pim.VSoftmaxOp([vector], emit.empty(length, element=element_of(op.result))))

        result = emit.assemble(prod(outer), length, one_row)
        rewriter.replace(op, [], [emit.reshape(result, shape_of(op.result))])


class ConvertExtractRows(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.ExtractRowsOp, rewriter: PatternRewriter) -> None:
        _require_static(op)
        emit = _before(op, rewriter)
        rows = [emit.box(op.input, [row.index, 0], shape_of(row)) for row in op.rows]
        rewriter.replace(op, [], rows)


class ConvertSend(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.ChannelSendOp, rewriter: PatternRewriter) -> None:
        replace_keeping_origin(op, pim.SendOp(op.data, op.peer), rewriter)


class ConvertReceive(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.ChannelReceiveOp, rewriter: PatternRewriter) -> None:
        new = pim.ReceiveOp([], _destination(op, rewriter), [op.peer])
        replace_keeping_origin(op, new, rewriter)


class ConvertTensorConcat(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.ConcatOp, rewriter: PatternRewriter) -> None:
        if is_data(op.result):
            new = pim.ConcatOp(op.inputs, _destination(op, rewriter), (), {"axis": op.dim})
            replace_keeping_origin(op, new, rewriter)


class ConvertSplat(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.SplatOp, rewriter: PatternRewriter) -> None:
        if is_data(op.result):
            new = fill_like(_before(op, rewriter), scalar_of(op, op.input), op.result)
            replace_keeping_origin(op, new, rewriter)


class LoadFromHost(RewritePattern):
    """Copies a box of an argument or a constant to the core, unless it is a crossbar's matrix."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.ExtractSliceOp, rewriter: PatternRewriter) -> None:
        if not (_is_on_host(op.source) and is_data(op.result)):
            return
        if uses := list(filter(_needs_local_copy, op.result.uses)):
            emit = Emitter(InsertPoint.after(op), rewriter)
            copy = emit(pim.MemcpHostToCoreOp([op.result], empty_like(emit, op.result)))
            for use in uses:
                set_operand(use.operation, use.index, copy, rewriter)


def _is_on_host(value: SSAValue) -> bool:
    while isinstance(value.owner, _VIEWS):
        value = value.owner.operands[0]
    is_argument = isinstance(value, BlockArgument) and isinstance(value.block.parent_op(), FuncOp)
    return is_argument or is_constant(value)


def _needs_local_copy(use: Use) -> bool:
    if isinstance(use.operation, spatial.LoadRowsOp | pim.LoadRowOp) and use.index == 1:
        return not is_view_of_constant(use.operation.operands[1])
    is_matrix = isinstance(use.operation, spatial.VmmOp | pim.VmmOp) and use.index == 1
    return not is_matrix and not isinstance(use.operation, (*_VIEWS, pim.MemcpHostToCoreOp))


PATTERNS = (
    LoadFromHost(),
    ConvertToCounterpart(),
    ConvertGroupOp(),
    ConvertMatmul(),
    ConvertLoadRows(),
    ConvertSend(),
    ConvertReceive(),
    ConvertSplat(),
    ConvertSoftmax(),
    ConvertExtractRows(),
    ConvertTensorConcat(),
)
