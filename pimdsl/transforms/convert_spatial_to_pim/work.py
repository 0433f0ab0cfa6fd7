"""The ops inside a compute, as `pim` ops that write to a destination."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects import tensor
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.moves import Moves, moves_of
from pimdsl.analysis.provenance import blueprint_pieces, is_zero, scalar_of
from pimdsl.building.emitter import RESHAPES, Emitter
from pimdsl.building.linear import Linear
from pimdsl.building.moves import Chunk, for_each_chunk
from pimdsl.building.rewriting import replace_keeping_origin
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import is_data
from pimdsl.ir.executions import sizes_of
from pimdsl.ir.shapes import is_static, shape_of, size_of

_VIEWS = (tensor.ExtractSliceOp, *RESHAPES)
_COUNTERPARTS: dict[type[Operation], type[DestinationOp]] = {
    spatial.VmmOp: pim.VmmOp,
    spatial.VAddOp: pim.VVAddOp,
    spatial.VSubOp: pim.VVSubOp,
    spatial.VMulOp: pim.VVMulOp,
    spatial.VMaxOp: pim.VVMaxOp,
    spatial.VVDMulOp: pim.VVDMulOp,
    spatial.VAvgOp: pim.VAvgOp,
    spatial.ReluOp: pim.VReluOp,
    spatial.TanhOp: pim.VTanhOp,
    spatial.SigmoidOp: pim.VSigmOp,
    spatial.ExpOp: pim.VExpOp,
    spatial.LogOp: pim.VLogOp,
    spatial.RecipOp: pim.VRecipOp,
    spatial.SqrtOp: pim.VSqrtOp,
    spatial.ErfOp: pim.VErfOp,
    spatial.RoundOp: pim.VRoundOp,
    spatial.AtMostOp: pim.VRsuOp,
    spatial.AtLeastOp: pim.VRslOp,
    spatial.BroadcastOp: pim.BroadcastOp,
    spatial.TransposeOp: pim.TransposeOp,
    spatial.ConcatOp: pim.ConcatOp,
}


def _before(op: Operation) -> Emitter:
    return Emitter(InsertPoint.before(op))


def _empty_like(emit: Emitter, value: SSAValue) -> SSAValue:
    """Of the very same type, even where a dynamic size is a constant."""
    dynamic = [size for size in sizes_of(value) if not isinstance(size, int)]
    return emit(tensor.EmptyOp(dynamic, value.type))


def _destination(op: Operation) -> SSAValue:
    return _empty_like(_before(op), op.results[0])


class ConvertWork(RewritePattern):
    """Converts an op by its entry in a table, which is quicker than trying a pattern for each."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        convert = _CONVERSIONS.get(type(op))
        if convert and all(map(is_data, op.results)):
            convert(op)


def _counterpart(op: Operation) -> None:
    new = _COUNTERPARTS[type(op)](op.operands, _destination(op), (), op.properties)
    replace_keeping_origin(op, new)


def _concat(op: tensor.ConcatOp) -> None:
    replace_keeping_origin(op, pim.ConcatOp(op.inputs, _destination(op), (), {"axis": op.dim}))


def _send(op: spatial.ChannelSendOp) -> None:
    replace_keeping_origin(op, pim.SendOp(op.data, op.peer))


def _receive(op: spatial.ChannelReceiveOp) -> None:
    replace_keeping_origin(op, pim.ReceiveOp([], _destination(op), [op.peer]))


def _refuse_exchange(op: Operation) -> None:
    raise IRError(op, "names no core yet; run spatial-realize-communication first")


def _require_static(op: Operation) -> None:
    if not is_static(op.operands[0]):
        raise IRError(op, "needs a static shape")


def _softmax(op: spatial.SoftmaxOp) -> None:
    """A loop over its vectors."""
    if len(shape_of(op.input)) == 1:
        replace_keeping_origin(op, pim.VSoftmaxOp([op.input], _destination(op)))
        return
    _require_static(op)
    emit, (*outer, length) = _before(op), shape_of(op.input)
    rows = emit.flatten(op.input)

    def one_row(emit: Emitter, row: Linear) -> SSAValue:
        return emit(pim.VSoftmaxOp([emit.slice(rows, row * length, length)], emit.empty(length)))

    result = emit.assemble(prod(outer), length, one_row)
    Rewriter.replace_op(op, [], [emit.reshape(result, shape_of(op.result))])


def _extract_rows(op: spatial.ExtractRowsOp) -> None:
    _require_static(op)
    emit = _before(op)
    rows = [emit.box(op.input, [i, 0], shape_of(row)) for i, row in enumerate(op.rows)]
    Rewriter.replace_op(op, [], rows)


def _splat(op: tensor.SplatOp) -> None:
    """Fills with zero directly, and with any other value by repeating a constant."""
    if is_zero(value := scalar_of(op, op.input)):
        replace_keeping_origin(op, pim.ZeroOp([], _destination(op)))
        return
    emit, ones = _before(op), [1] * len(shape_of(op.result))
    constant = emit(pim.ConstantOp(np.full(ones, value)))
    element = emit(pim.MemcpHostToCoreOp([constant], emit.empty(*ones)))
    replace_keeping_origin(op, pim.BroadcastOp([element], _destination(op)))


def _is_on_host(value: SSAValue) -> bool:
    while isinstance(value.owner, _VIEWS):
        value = value.owner.operands[0]
    is_argument = isinstance(value, BlockArgument) and isinstance(value.block.parent_op(), FuncOp)
    return is_argument or is_constant(value)


def _needs_local_copy(use: Use) -> bool:
    is_matrix = isinstance(use.operation, spatial.VmmOp) and use.index == 1
    return not is_matrix and not isinstance(use.operation, _VIEWS)


def _load_from_host(op: tensor.ExtractSliceOp) -> None:
    """Copies a box of an argument or a constant to the core, unless it is a crossbar's matrix."""
    if _is_on_host(op.source) and (uses := list(filter(_needs_local_copy, op.result.uses))):
        emit = Emitter(InsertPoint.after(op))
        copy = emit(pim.MemcpHostToCoreOp([op.result], _empty_like(emit, op.result)))
        for use in uses:
            use.operation.operands[use.index] = copy


def _blueprint(op: spatial.BlueprintOp) -> None:
    """Assembles fragments in a core: a loop nest for each operand, over a table of its families."""
    emit, moves = _before(op), moves_of(blueprint_pieces(op))
    result = emit.empty(size_of(op.result))
    if op.coverage.data == spatial.Coverage.PARTIAL:
        result = emit(pim.ZeroOp([], result))
    for index, operand in enumerate(op.inputs):
        result = _copy_in(emit, emit.flatten(operand), moves.where(moves.source == index), result)
    Rewriter.replace_op(op, [], [emit.reshape(result, shape_of(op.result))])


def _copy_in(emit: Emitter, source: SSAValue, moves: Moves, result: SSAValue) -> SSAValue:
    def copy(emit: Emitter, chunk: Chunk, result: SSAValue) -> list[SSAValue]:
        return [emit.put(result, chunk.to, emit.slice(source, chunk.origin, chunk.length))]

    def family(emit: Emitter, row: Linear, result: SSAValue) -> SSAValue:
        return for_each_chunk(emit, row, moves, [result], copy)[0]

    return emit.loop(len(moves.to), result, family)


_CONVERSIONS: dict[type[Operation], Callable[[Any], None]] = {
    **dict.fromkeys(_COUNTERPARTS, _counterpart),
    spatial.SoftmaxOp: _softmax,
    spatial.ExtractRowsOp: _extract_rows,
    spatial.BlueprintOp: _blueprint,
    spatial.ChannelSendOp: _send,
    spatial.ChannelReceiveOp: _receive,
    spatial.DeferredSourceOp: _refuse_exchange,
    spatial.DeferredCommunicationOp: _refuse_exchange,
    tensor.ConcatOp: _concat,
    tensor.SplatOp: _splat,
    tensor.ExtractSliceOp: _load_from_host,
}
