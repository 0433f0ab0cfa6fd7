"""The kinds of step that a class of cores runs: each is a case of its `scf.index_switch`.

A core that loads 32 rows, convolves each and sends it on has 96 steps of three kinds. The steps of
a kind differ only in numbers, such as a lane or an address, which the case looks up in a table.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from xdsl.dialects import arith, tensor
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.moves import Moves
from pimdsl.building.copies import copy_of
from pimdsl.building.emitter import INDEX, RESHAPES, Emitter
from pimdsl.building.linear import Linear
from pimdsl.building.moves import Chunk, for_each_chunk
from pimdsl.dialects import spatial
from pimdsl.ir.elements import is_data
from pimdsl.ir.shapes import is_static, shape_of
from pimdsl.ir.syntax import Ints
from pimdsl.ir.walking import ops_of
from pimdsl.transforms.pim_merge_compute_nodes.banks import Bank
from pimdsl.transforms.pim_merge_compute_nodes.buffers import HOST
from pimdsl.transforms.pim_merge_compute_nodes.list_scheduler import Schedule
from pimdsl.transforms.pim_merge_compute_nodes.pool_access import load_late, spill, take
from pimdsl.transforms.pim_merge_compute_nodes.write_cases import (
    emit_free,
    emit_write,
    use_written_groups,
)
from pimdsl.transforms.pim_merge_compute_nodes.writes import write_and_is_free

PoolValues = dict[int, SSAValue]
"""The current value of each stream's pool: a tensor, or the memref of a spill area."""


class Action(IntEnum):
    FETCH = 0
    """From host memory, or a fill."""
    RECEIVE = 1
    COPY = 2
    TASK = 3
    SEND = 4
    STORE = 5
    """Hands over a whole fragment, of which a blueprint then takes what a result needs."""
    WRITE = 6
    """Of a matrix to crossbars."""
    FREE = 7


@dataclass(frozen=True, order=True)
class Kind:
    action: Action
    source: int
    """A stream, an outside source, a bank or, for a task, its compute."""
    target: int
    """A stream, a result or, for a task, which pools it reads from."""
    is_rewritten: bool = False
    """Whether the matrices of a task are."""


class Kinds:
    """Sorts the steps of a schedule into kinds, and emits those."""

    def __init__(self, schedule: Schedule):
        self.schedule, self.buffers, self.graph = schedule, schedule.buffers, schedule.buffers.graph
        buffers, graph = self.buffers, self.graph
        sizes = np.array([stream.size for stream in graph.streams])[buffers.stream]
        self._address = np.append(schedule.slot * sizes, 0)
        """Where each buffer starts in its pool, in elements. The last entry serves the host."""
        moves = buffers.moves
        self._moves = moves._replace(
            to=moves.to + self._address[np.maximum(moves.target, -1)],
            origin=moves.origin + self._address[np.maximum(moves.source, -1)],
        )
        self._sender, self._receiver = buffers.sender, buffers.receiver
        # Exchanges are numbered in the global order.
        turn = np.where(buffers.is_remote, schedule.position[graph.task_count :], np.inf)
        self._exchange = np.argsort(np.argsort(turn))

    def steps_of(self, core: int) -> Ints:
        """A core's sequence. Of the moves from one fragment to one result, the first does all."""
        steps, moves = np.array(self.schedule.sequences[core], np.int64), self.buffers.moves
        rows = steps - self.graph.task_count
        stores = np.flatnonzero(rows >= 0)
        stores = stores[self._receiver[rows[stores]] == HOST]
        ends = np.stack([moves.source[rows[stores]], moves.target[rows[stores]]])
        firsts = np.unique(ends, axis=1, return_index=True)[1]
        return np.delete(steps, np.delete(stores, firsts))

    def fragments_of(self, stores: Ints) -> Ints:
        return self.buffers.moves.source[stores - self.graph.task_count]

    def kinds(self, steps: Ints, cores: Ints) -> tuple[list[Kind], Ints]:
        """The distinct kinds, and which of them each step is on its core."""
        keys = np.zeros((4, len(steps)), np.int64)
        is_move = steps >= self.graph.task_count
        is_task = (steps >= 0) & ~is_move
        tasks, rows = steps[is_task], steps[is_move] - self.graph.task_count
        if rewrites := self.schedule.rewrites:
            write, is_free = write_and_is_free(steps[steps < 0])
            keys[:2, steps < 0] = np.where(is_free, Action.FREE, Action.WRITE), rewrites.bank[write]
            keys[3, is_task] = rewrites.phases.is_rewritten[tasks]
        keys[:3, is_task] = (
            np.full(len(tasks), Action.TASK),
            self.graph.task_compute[tasks],
            self.buffers.task_variant[tasks],
        )
        sender, receiver, here = self._sender[rows], self._receiver[rows], cores[is_move]
        action = np.select(
            [sender == HOST, receiver == HOST, sender == receiver, sender == here],
            [Action.FETCH, Action.STORE, Action.COPY, Action.SEND],
            Action.RECEIVE,
        )
        source, target = (
            np.where(ends >= 0, self.buffers.stream[np.maximum(ends, 0)], ~ends)
            for ends in (self._moves.source[rows], self._moves.target[rows])
        )
        keys[:3, is_move] = action, source, np.where(action == Action.SEND, 0, target)
        extent = tuple(keys.max(axis=1) + 1)
        distinct, which = np.unique(np.ravel_multi_index(tuple(keys), extent), return_inverse=True)
        found = np.transpose(np.unravel_index(distinct, extent)).tolist()
        return [Kind(Action(action), *rest) for action, *rest in found], which

    def bank(self, kind: Kind) -> Bank:
        assert self.schedule.rewrites is not None
        return self.schedule.rewrites.phases.banks.banks[kind.source]

    def layer(self, kind: Kind) -> str:
        if kind.action == Action.TASK:
            return self.graph.computes[kind.source].layer
        if kind.action in (Action.WRITE, Action.FREE):
            return self.bank(kind).layer
        return self.stream_layer(kind.source if kind.action > Action.TASK else kind.target)

    def stream_layer(self, stream: int) -> str:
        return self.graph.computes[self.graph.streams[stream].compute].layer

    def emit(
        self,
        emit: Emitter,
        kind: Kind,
        steps: Ints,
        row: Linear,
        pools: Mapping[int, SSAValue],
        outer: dict[object, SSAValue],
    ) -> PoolValues:
        """Emits the case for `steps`, of which it runs number `row`. Gives the pools that change.

        `outer` has the block argument for each weight, host tensor and kind of store.
        """
        if kind.action == Action.TASK:
            return self._emit_task(emit, kind, steps, row, pools, outer)
        if (rewrites := self.schedule.rewrites) and kind.action == Action.WRITE:
            bank = self.bank(kind)
            emit_write(emit, rewrites, steps, row, bank, outer[bank.constant], self.graph.chip)
            return {}
        if rewrites and kind.action == Action.FREE:
            emit_free(emit, rewrites, steps, row)
            return {}
        if kind.action == Action.STORE:
            size = self.graph.streams[kind.source].size
            (address,) = emit.lookup(row, self._address[self.fragments_of(steps)])
            fragment, at = take(emit, pools[kind.source], address, size), emit.mixed([row * size])
            emit.insert(spatial.ParallelInsertSliceOp(fragment, outer[kind], at, [size]))
            return {}
        rows = steps - self.graph.task_count
        moves = self._moves.where(rows)
        outside = (
            self.graph.provenance.outside[kind.source] if kind.action == Action.FETCH else None
        )
        if kind.action == Action.SEND:
            moves = _without(moves, "to", "chunk_to_step", "run_to_step")
        elif kind.action == Action.RECEIVE or isinstance(outside, int | float):
            moves = _without(moves, "origin", "chunk_origin_step", "run_origin_step")

        def data(emit: Emitter, chunk: Chunk) -> SSAValue:
            if kind.action == Action.RECEIVE:
                return self._receive(emit, kind, rows, chunk)
            if isinstance(outside, int | float):
                element = self.graph.streams[kind.target].element
                return emit.filled(outside, chunk.length, element=element)
            whole = pools[kind.source] if outside is None else emit.flatten(outer[outside])
            return take(emit, whole, chunk.origin, chunk.length)

        def deliver(emit: Emitter, chunk: Chunk, *pool: SSAValue) -> list[SSAValue]:
            piece = data(emit, chunk)
            if kind.action == Action.SEND:
                emit.insert(spatial.DeferredSourceOp(piece, emit.index(chunk.extra[0])))
            elif not pool:
                spill(emit, pools[kind.target], chunk.to, piece)
            return [emit.put(each, chunk.to, piece) for each in pool]

        changed = [kind.target] if kind.action < Action.TASK and is_data(pools[kind.target]) else []
        ids = [self._exchange[rows]] if kind.action in (Action.SEND, Action.RECEIVE) else []
        results = for_each_chunk(emit, row, moves, [pools[each] for each in changed], deliver, ids)
        return dict(zip(changed, results, strict=True))

    def _receive(self, emit: Emitter, kind: Kind, rows: Ints, chunk: Chunk) -> SSAValue:
        moves, lane = self.buffers.moves.where(rows), self.graph.task_lane
        table = [
            self._exchange[rows],
            self._sender[rows],
            lane[self.graph.fragment_task[moves.source]],
            self._receiver[rows],
            lane[self.buffers.first_reader[moves.target]],
            moves.origin,
            moves.length * moves.chunks * moves.runs,
        ]
        element = self.graph.streams[kind.source].element
        result_type, sizes = emit.type_and_sizes([chunk.length], element)
        producer = self.stream_layer(kind.source)
        return emit(
            spatial.DeferredCommunicationOp(
                emit.index(chunk.extra[0]), result_type, sizes, producer, np.transpose(table)
            )
        )

    def _emit_task(
        self,
        emit: Emitter,
        kind: Kind,
        tasks: Ints,
        row: Linear,
        pools: Mapping[int, SSAValue],
        outer: dict[object, SSAValue],
    ) -> PoolValues:
        compute = self.graph.computes[kind.source]
        op, lanes, buffers = compute.op, tasks - compute.first_task, self.buffers
        holders = [buffers.read_buffer[read.first + lanes] for read in compute.reads]
        reads = [
            self._address[holder] + buffers.read_offset[read.first + lanes]
            for read, holder in zip(compute.reads, holders, strict=True)
        ]
        writes = [self._address[write.first + lanes] for write in compute.writes]
        lane, *offsets = emit.lookup(row, compute.lanes_of(tasks), *reads, *writes)
        mapper: dict[SSAValue, SSAValue] = {
            argument: weight if kind.is_rewritten else outer["bank", weight]
            for weight, argument in zip(op.weights, op.weight_args, strict=True)
        }
        if op.lane is not None:
            mapper[op.lane] = emit.index(lane)
        for read, holder, offset in zip(compute.reads, holders, offsets, strict=False):
            pool = pools[int(buffers.stream[holder[0]])]
            strip = take(emit, pool, offset, self.graph.streams[read.stream].size)
            is_reshaped = all(_is_reshape_in(op, use.operation) for use in read.value.uses)
            mapper[read.value] = strip if is_reshaped else emit.reshape(strip, shape_of(read.value))
        for inner in ops_of(op.body.block)[:-1]:
            _copy_op(emit, inner, mapper)
        changed: PoolValues = {}
        for write, stream, offset in zip(
            compute.writes, compute.write_streams, offsets[len(reads) :], strict=True
        ):
            fragment = emit.flatten(mapper.get(write.value, write.value))
            if is_data(pools[stream]):
                changed[stream] = emit.put(pools[stream], offset, fragment)
            else:
                spill(emit, pools[stream], offset, fragment)
        if kind.is_rewritten and (rewrites := self.schedule.rewrites):
            use_written_groups(emit, rewrites, tasks, row)
        load_late(emit.point.block)
        return changed


def _without(moves: Moves, *columns: str) -> Moves:
    return moves._replace(**dict.fromkeys(columns, np.zeros_like(moves.to)))


def _is_reshape_in(compute: Operation, op: Operation) -> bool:
    """Whether `_copy_op` makes it anew, from an operand of any shape."""
    return type(op) in RESHAPES and op.parent_op() is compute and is_static(op.results[0])


def _copy_op(emit: Emitter, op: Operation, mapper: dict[SSAValue, SSAValue]) -> None:
    if type(op) is tensor.ExtractSliceOp and op.result in mapper:
        return
    if type(op) is arith.ConstantOp and op.result.type == INDEX:
        mapper[op.result] = emit.index(op.result)
    elif isinstance(op, RESHAPES) and min(shape_of(op.result), default=0) >= 0:
        mapper[op.result] = emit.reshape(mapper.get(op.src, op.src), shape_of(op.result))
    else:
        emit.insert(copy_of(op, mapper))
