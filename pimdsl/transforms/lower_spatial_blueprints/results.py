"""The function's results: each part goes from the core that has it straight to host memory."""

from bisect import bisect_right
from functools import reduce

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.moves import Moves, Pieces, families_of, longest_chunks, moves_of
from pimdsl.analysis.provenance import Provenance, Write
from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Expression, Linear
from pimdsl.building.moves import Chunk, for_each_chunk
from pimdsl.building.rewriting import move
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.module import ports_of, set_ports
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.ir.boxes import ranks_within
from pimdsl.ir.elements import element_of
from pimdsl.ir.executions import box_of, sizes_of
from pimdsl.ir.shapes import dense_strides, shape_of, size_of
from pimdsl.ir.syntax import Ints
from pimdsl.transforms.lower_spatial_blueprints.in_cores import take_arguments_as_inputs

_LONGEST_BOUNCE = 256
"""What no core makes passes through local memory in pieces of at most so many elements."""


def _store(
    emit: Emitter,
    data: SSAValue,
    result: SSAValue,
    origin: Expression,
    to: Expression,
    length: Expression,
) -> None:
    indices = [emit.index(each) for each in (origin, to, length)]
    emit.insert(pim.MemcpCoreToHostOp([data], result, indices))


def _store_moves(
    emit: Emitter,
    bounds: tuple[Expression, Expression],
    moves: Moves,
    data: SSAValue,
    result: SSAValue,
) -> None:
    def store(emit: Emitter, chunk: Chunk) -> None:
        _store(emit, data, result, chunk.origin, chunk.to, chunk.length)

    emit.loop_carrying(bounds, [], lambda emit, row: for_each_chunk(emit, row, moves, [], store))


def _emitter_at(op: Operation, rewriter: PatternRewriter) -> Emitter:
    parent = op.parent_op()
    place = parent if isinstance(parent, spatial.InParallelOp) else op
    return Emitter(InsertPoint.before(place), rewriter)


def _store_write(emit: Emitter, write: Write, moves: Moves, result: SSAValue) -> None:
    """Stores what the executions of one write contribute; `moves.source` is the execution."""
    frame = write.frame
    corner, corners = _corner(write)
    length, lengths = _length(emit, write.value), frame.sizes(write.value)
    in_one_piece = (
        np.array_equal(moves.source, np.arange(frame.count))
        and np.array_equal(moves.length, lengths)
        and (moves.chunks * moves.runs == 1).all()
    )
    if in_one_piece and len(shifts := np.unique(moves.to - corners)) == 1:
        _store(emit, write.value, result, 0, corner + shifts[0], length)
        return
    # A table needs an index that tells executions apart. Boxes are disjoint, so a corner does.
    compute = write.result.op
    assert isinstance(compute, ScheduledOp)
    if compute.lane and np.array_equal(frame.lanes, np.arange(compute.lane_count)):
        key, keys = Linear.of(compute.lane), frame.lanes
    else:
        pitch = max(int(np.gcd.reduce(corners)), 1)  # a row for each box, not for each element
        keys = corners // pitch
        key = emit.coordinates(corner, [int(keys.max()) + 1, pitch])[0]
    ranges, live = np.zeros((2, keys.max() + 1), np.int64), np.flatnonzero(lengths)
    ranges[:, keys[live]] = [np.searchsorted(moves.source, live + i) for i in (0, 1)]
    first, end = emit.lookup(key, *ranges)
    if len(live) < frame.count:  # an empty box can have the corner of another
        is_live = emit(arith.MinSIOp(emit.index(length), emit.index(1)))
        end = first + emit.product(end - first, is_live)
    _store_moves(emit, (first, end), moves, write.value, result)


def _corner(write: Write) -> tuple[Linear, Ints]:
    """The first element of the write's box, as an index and in each execution."""
    if not isinstance(write.op, spatial.ParallelInsertSliceOp):
        return Linear(), write.frame(0)
    offsets, strides = box_of(write.op).offsets, dense_strides(shape_of(write.result))
    terms = (Linear.of(at) * stride for at, stride in zip(offsets, strides, strict=True))
    return sum(terms, Linear()), write.frame.stacked(offsets) @ np.array(strides, np.int64)


def _length(emit: Emitter, value: SSAValue) -> Linear:
    return reduce(emit.product, sizes_of(value), Linear(1))


def _short(pieces: Pieces) -> Pieces:
    counts = -(-pieces.length // _LONGEST_BOUNCE)
    cut = pieces.where(np.repeat(np.arange(len(counts)), counts))
    skipped = ranks_within(counts) * _LONGEST_BOUNCE
    return cut._replace(
        to=cut.to + skipped,
        origin=cut.origin + skipped,
        length=np.minimum(cut.length - skipped, _LONGEST_BOUNCE),
    )


def _store_outside(
    emit: Emitter, lane: Expression, source: SSAValue | float, pieces: Pieces, result: SSAValue
) -> None:
    """Lets the first lane of a compute store what lies on the host already, or is a fill."""
    is_fill = not isinstance(source, SSAValue)
    pieces = _short(longest_chunks(pieces._replace(origin=pieces.to) if is_fill else pieces))
    moves = families_of(pieces._replace(origin=pieces.origin * 0) if is_fill else pieces)

    def store(emit: Emitter, chunk: Chunk) -> None:
        if isinstance(source, SSAValue):
            data = emit.slice(emit.flatten(source), chunk.origin, chunk.length)
        else:
            data = emit.filled(source, chunk.length, element=element_of(result))
        _store(emit, data, result, 0, chunk.to, chunk.length)

    def store_all(emit: Emitter, _: Linear) -> None:
        emit.loop_carrying(len(moves.to), [], lambda e, i: for_each_chunk(e, i, moves, [], store))

    emit.loop_carrying((lane, 1), [], store_all)


class StoreResults(RewritePattern):
    """Each result becomes an argument, and the computes that make its parts store them there."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ReturnOp, rewriter: PatternRewriter) -> None:
        function = op.parent_op()
        if not isinstance(function, FuncOp) or not op.operands:
            return
        block, ports, provenance = function.body.block, ports_of(function), Provenance()
        computes = [each for each in block.ops if isinstance(each, ScheduledOp)]
        for compute in computes:
            provenance.add_compute(compute, compute.frame())
        # A store may need a constant that is defined after its compute.
        constants = [each for each in block.ops if each.results and is_constant(each.results[0])]
        for constant in reversed(constants):
            if constant is not block.first_op:
                move([constant], InsertPoint.at_start(block), rewriter)
        for value in op.operands:
            on_host = pim.Space.HOST.memref(shape_of(value), element_of(value))
            result = rewriter.insert_block_argument(block, len(block.args), on_host)
            result.name_hint = "result"
            if size_of(value):
                _store_result(value, result, provenance, computes[0], rewriter)
        take_arguments_as_inputs(computes[0], rewriter)
        rewriter.replace(op, ReturnOp())
        set_ports(function, *ports)
        function.update_function_type()
        rewriter.notify_op_modified(function)


def _store_result(
    value: SSAValue,
    result: SSAValue,
    provenance: Provenance,
    first: ScheduledOp,
    rewriter: PatternRewriter,
) -> None:
    """The `first` compute also stores the parts that none makes."""
    pieces, ending = provenance.of(value).pieces(), first.body.block.last_op
    assert ending is not None
    writes, made = provenance.writes, np.unique(pieces.source[pieces.source >= 0]).tolist()
    numbers = {bisect_right(writes, fragment, key=lambda each: each.first) - 1 for fragment in made}
    for write in (writes[number] for number in sorted(numbers)):
        own = pieces._replace(source=pieces.source - write.first)
        own = own.where((own.source >= 0) & (own.source < write.frame.count))
        _store_write(_emitter_at(write.op, rewriter), write, moves_of(own), result)
    for source in np.unique(pieces.source[pieces.source < 0]).tolist():
        emit, own = _emitter_at(ending, rewriter), pieces.where(pieces.source == source)
        _store_outside(emit, first.lane or 0, provenance.outside[~source], own, result)
