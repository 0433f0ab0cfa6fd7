"""Blueprints whose result a core works on: their fragments are copied to its local memory."""

from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.moves import Moves, moves_of
from pimdsl.analysis.provenance import blueprint_pieces
from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Linear
from pimdsl.building.moves import Chunk, for_each_chunk
from pimdsl.building.rewriting import sink_into
from pimdsl.dialects.spatial import BlueprintOp, Coverage
from pimdsl.dialects.spatial.compute_base import ComputeOp, compute_around
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.ir.elements import element_of, is_data
from pimdsl.ir.shapes import shape_of, size_of
from pimdsl.ir.syntax import segment_sizes


class AssembleInCore(RewritePattern):
    """A blueprint in a compute becomes a loop nest for each operand, over a table of families."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: BlueprintOp, rewriter: PatternRewriter) -> None:
        if compute_around(op) is None:
            return
        emit, moves = Emitter(InsertPoint.before(op), rewriter), moves_of(blueprint_pieces(op))
        size, element = size_of(op.result), element_of(op.result)
        if op.coverage.data == Coverage.PARTIAL:
            whole = emit.filled(0, size, element=element)
        else:
            whole = emit.empty(size, element=element)
        for index, operand in enumerate(op.inputs):
            whole = _copy_in(emit, emit.flatten(operand), moves.where(moves.source == index), whole)
        rewriter.replace(op, [], [emit.reshape(whole, shape_of(op.result))])


def _copy_in(emit: Emitter, source: SSAValue, moves: Moves, whole: SSAValue) -> SSAValue:
    def copy(emit: Emitter, chunk: Chunk, whole: SSAValue) -> list[SSAValue]:
        return [emit.put(whole, chunk.to, emit.slice(source, chunk.origin, chunk.length))]

    def family(emit: Emitter, row: Linear, whole: SSAValue) -> SSAValue:
        return for_each_chunk(emit, row, moves, [whole], copy)[0]

    return emit.loop(len(moves.to), whole, family)


class SinkBlueprints(RewritePattern):
    """A core that takes a blueprint of arguments and constants assembles it for itself."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScheduledOp, rewriter: PatternRewriter) -> None:
        bindings = zip(op.inputs, op.input_args, strict=True)
        if assembled := [(x, argument) for x, argument in bindings if _is_assembled(x)]:
            for value, argument in assembled:
                rewriter.replace_all_uses_with(argument, value)
            sink_into(op, rewriter)
            take_arguments_as_inputs(op, rewriter)


def _is_assembled(value: SSAValue) -> bool:
    while isinstance(op := value.owner, Operation) and op.operands:
        if isinstance(op, BlueprintOp):
            return True
        value = op.operands[0]
    return False


def take_arguments_as_inputs(op: ComputeOp, rewriter: PatternRewriter) -> None:
    """Passes in the tensor arguments of the function that a body names, as it may not capture."""
    assert op.parent is not None
    for argument in filter(is_data, op.parent.args):
        users = {use.operation for use in argument.uses if compute_around(use.operation) is op}
        if users:
            inner = _add_input(op, argument, rewriter)
            rewriter.replace_uses_with_if(argument, inner, lambda use, x=users: use.operation in x)


def _add_input(op: ComputeOp, value: SSAValue, rewriter: PatternRewriter) -> BlockArgument:
    weights, inputs, shared = op.weights, [*op.inputs, value], op.shared_outs
    op.operands = [*weights, *inputs, *shared]
    op.properties |= segment_sizes(len(weights), len(inputs), len(shared))
    rewriter.notify_op_modified(op)
    position = len(op.body.block.args) - len(shared)
    return rewriter.insert_block_argument(op.body.block, position, value.type)
