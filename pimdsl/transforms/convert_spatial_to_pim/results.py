"""The function's results: each part goes from the core that has it straight to host memory."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.moves import Moves, Pieces, moves_of
from pimdsl.analysis.provenance import Provenance, Write
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.boxes import ranks_within
from pimdsl.dialects.executions import box_of, sizes_of
from pimdsl.dialects.shapes import dense_strides, shape_of, size_of
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.transforms.building.emitter import Emitter
from pimdsl.transforms.building.linear import Expression, Linear
from pimdsl.transforms.building.moves import Chunk, for_each_chunk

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
    emit.insert(
        pim.MemcpCoreToHostOp([data], result, [emit.index(x) for x in (origin, to, length)])
    )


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


def _emitter_at(op: Operation) -> Emitter:
    parent = op.parent_op()
    return Emitter(InsertPoint.before(parent if isinstance(parent, spatial.InParallelOp) else op))


def _store_write(write: Write, moves: Moves, result: SSAValue) -> None:
    """Stores what the executions of one write contribute; `moves.source` is the execution."""
    emit, frame = _emitter_at(write.op), write.frame
    corner, corners = Linear(), np.zeros(frame.count, np.int64)
    if isinstance(write.op, spatial.ParallelInsertSliceOp):
        offsets, strides = box_of(write.op).offsets, dense_strides(shape_of(write.result))
        corner = sum(
            (Linear.of(at) * stride for at, stride in zip(offsets, strides, strict=True)), corner
        )
        corners = frame.stacked(offsets) @ np.array(strides, np.int64)
    whole = np.array_equal(moves.source, np.arange(frame.count)) and np.array_equal(
        moves.length, frame.sizes(write.value)
    )
    if whole and len(shifts := np.unique(moves.to - corners)) == 1:
        length = reduce(emit.product, sizes_of(write.value), Linear(1))
        _store(emit, write.value, result, 0, corner + shifts[0], length)
        return
    # A table needs an index that tells executions apart. Boxes are disjoint, so a corner does.
    key, keys = corner, corners
    compute = write.result.op
    if (
        isinstance(compute, ScheduledOp)
        and compute.lane
        and np.array_equal(frame.lanes, np.arange(compute.lane_count))
    ):
        key, keys = Linear.of(compute.lane), frame.lanes
    ranges = np.zeros((2, keys.max() + 1), np.int64)
    live = np.flatnonzero(frame.sizes(write.value))
    ranges[:, keys[live]] = [np.searchsorted(moves.source, live + i) for i in (0, 1)]
    first, end = emit.lookup(key, *ranges)
    _store_moves(emit, (first, end), moves, write.value, result)


def _short(pieces: Pieces) -> Pieces:
    counts = -(-pieces.length // _LONGEST_BOUNCE)
    cut, skipped = (
        pieces.where(np.repeat(np.arange(len(counts)), counts)),
        ranks_within(counts) * _LONGEST_BOUNCE,
    )
    return cut._replace(
        to=cut.to + skipped,
        origin=cut.origin + skipped,
        length=np.minimum(cut.length - skipped, _LONGEST_BOUNCE),
    )


def _store_outside(
    emit: Emitter, source: SSAValue | float, pieces: Pieces, result: SSAValue
) -> None:
    pieces = _short(pieces)

    def store(emit: Emitter, row: Linear) -> None:
        to, origin, length = emit.lookup(row, pieces.to, pieces.origin, pieces.length)
        data = (
            emit.filled(source, length)
            if isinstance(source, float)
            else emit.slice(emit.flatten(source), origin, length)
        )
        _store(emit, data, result, 0, to, length)

    emit.loop_carrying(len(pieces.to), [], store)


def store_results(
    function: FuncOp, computes: Sequence[ScheduledOp], results: Sequence[SSAValue]
) -> None:
    """Adds the stores to the computes. The first lane of the first also stores what none makes."""
    provenance, last = Provenance(), function.body.block.last_op
    assert last is not None
    for compute in computes:
        provenance.add_compute(compute, compute.frame())
    for value, result in zip(last.operands, results, strict=True):
        if not size_of(value):
            continue
        pieces = provenance.of(value).pieces()
        for write in provenance.writes:
            own = pieces.where(
                (pieces.source >= write.first) & (pieces.source < write.first + write.frame.count)
            )
            if len(own.to):
                _store_write(write, moves_of(own._replace(source=own.source - write.first)), result)
        for source in np.unique(pieces.source[pieces.source < 0]).tolist():
            ending, lane = computes[0].body.block.last_op, computes[0].lane
            assert ending is not None
            _emitter_at(ending).loop_carrying(
                (lane or 0, 1),
                [],
                lambda emit, _, s=source, r=result, p=pieces: _store_outside(
                    emit, provenance.outside[~s], p.where(p.source == s), r
                ),
            )
