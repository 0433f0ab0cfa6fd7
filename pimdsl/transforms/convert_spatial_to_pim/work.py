"""The ops inside a compute, as `pim` ops that write to a destination."""

import numpy as np
from xdsl.dialects import tensor
from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.moves import Moves, moves_of
from pimdsl.analysis.provenance import blueprint_pieces, scalar_of
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.executions import sizes_of
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.shapes import shape_of, size_of
from pimdsl.transforms.building.emitter import RESHAPES, Emitter
from pimdsl.transforms.building.linear import Linear
from pimdsl.transforms.building.moves import Chunk, for_each_chunk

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


def _destination(op: Operation) -> SSAValue:
    return _before(op).empty(*sizes_of(op.results[0]))


def _replace(op: Operation, new: Operation, rewriter: PatternRewriter) -> None:
    new.location, new.attributes = op.location, dict(op.attributes)
    rewriter.replace(op, new)


class FoldReluIntoVmm(RewritePattern):
    """Lets the matrix unit apply a ReLU that is the only user of its result."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.VmmOp, rewriter: PatternRewriter) -> None:
        if isinstance(user := op.result.get_user_of_unique_use(), spatial.ReluOp):
            op.relu = UnitAttr()
            user.result.replace_all_uses_with(op.result)


class ConvertCounterpart(RewritePattern):
    """Gives an op that has a `pim` counterpart an empty tensor to write to."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if counterpart := _COUNTERPARTS.get(type(op)):
            _replace(op, counterpart(op.operands, _destination(op), (), op.properties), rewriter)
        elif isinstance(op, tensor.ConcatOp):
            _replace(op, pim.ConcatOp(op.inputs, _destination(op), (), {"axis": op.dim}), rewriter)
        elif isinstance(op, spatial.ChannelSendOp):
            _replace(op, pim.SendOp(op.data, op.peer), rewriter)
        elif isinstance(op, spatial.ChannelReceiveOp):
            _replace(op, pim.ReceiveOp([], _destination(op), [op.peer]), rewriter)


class ConvertSoftmax(RewritePattern):
    """Makes a softmax a loop over its vectors."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.SoftmaxOp, rewriter: PatternRewriter) -> None:
        emit, length = _before(op), shape_of(op.input)[-1]
        rows = emit.flatten(op.input)
        result = emit.assemble(
            size_of(rows) // length,
            length,
            lambda e, row: e(
                pim.VSoftmaxOp([e.slice(rows, row * length, length)], e.empty(length))
            ),
        )
        rewriter.replace(op, [], [emit.reshape(result, shape_of(op.result))])


class ConvertExtractRows(RewritePattern):
    """Makes each row a slice."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.ExtractRowsOp, rewriter: PatternRewriter) -> None:
        emit = _before(op)
        rows = [emit.box(op.input, [i, 0], shape_of(row)) for i, row in enumerate(op.rows)]
        rewriter.replace(op, [], rows)


class ConvertSplat(RewritePattern):
    """Fills with zero directly, and with any other value by repeating a constant."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.SplatOp, rewriter: PatternRewriter) -> None:
        value = scalar_of(op, op.input)
        if repr(value) == "0.0":
            _replace(op, pim.ZeroOp([], _destination(op)), rewriter)
            return
        emit, ones = _before(op), [1] * len(shape_of(op.result))
        constant = emit(pim.ConstantOp(np.full(ones, value)))
        element = emit(pim.MemcpHostToCoreOp([constant], emit.empty(*ones)))
        _replace(op, pim.BroadcastOp([element], _destination(op)), rewriter)


def _is_on_host(value: SSAValue) -> bool:
    while isinstance(value.owner, (tensor.ExtractSliceOp, *RESHAPES)):
        value = value.owner.operands[0]
    return is_constant(value) or (
        isinstance(value, BlockArgument) and isinstance(value.block.parent_op(), FuncOp)
    )


class LoadFromHost(RewritePattern):
    """Copies a box of an argument or a constant to the core, unless it is a crossbar's matrix."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.ExtractSliceOp, rewriter: PatternRewriter) -> None:
        def needs_copy(use: Use) -> bool:
            user = use.operation
            is_matrix = isinstance(user, spatial.VmmOp) and use.index == 1
            return not is_matrix and not isinstance(
                user, (tensor.ExtractSliceOp, pim.MemcpHostToCoreOp, *RESHAPES)
            )

        if _is_on_host(op.source) and any(map(needs_copy, op.result.uses)):
            emit = Emitter(InsertPoint.after(op))
            copy = emit(pim.MemcpHostToCoreOp([op.result], emit.empty(*sizes_of(op.result))))
            rewriter.replace_uses_with_if(op.result, copy, needs_copy)


class ConvertBlueprint(RewritePattern):
    """Assembles fragments in a core: a loop nest for each operand, over a table of its families."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: spatial.BlueprintOp, rewriter: PatternRewriter) -> None:
        emit, moves = _before(op), moves_of(blueprint_pieces(op))
        result = emit.empty(size_of(op.result))
        if op.coverage.data == spatial.Coverage.PARTIAL:
            result = emit(pim.ZeroOp([], result))
        for index, operand in enumerate(op.inputs):
            result = self._copy_in(
                emit, emit.flatten(operand), moves.where(moves.source == index), result
            )
        rewriter.replace(op, [], [emit.reshape(result, shape_of(op.result))])

    @staticmethod
    def _copy_in(emit: Emitter, source: SSAValue, moves: Moves, result: SSAValue) -> SSAValue:
        def copy(emit: Emitter, chunk: Chunk, result: SSAValue) -> list[SSAValue]:
            return [emit.put(result, chunk.to, emit.slice(source, chunk.origin, chunk.length))]

        def family(emit: Emitter, row: Linear, result: SSAValue) -> SSAValue:
            return for_each_chunk(emit, row, moves, [result], copy)[0]

        return emit.loop(len(moves.to), result, family)


WORK_PATTERNS = (
    LoadFromHost(),
    ConvertCounterpart(),
    ConvertSoftmax(),
    ConvertExtractRows(),
    ConvertSplat(),
    ConvertBlueprint(),
)
