"""The steps of a schedule, as plain lists for the scheduler's inner loop.

Steps are the tasks and, numbered on from those, the rows of `Buffers.moves`. Those that write and
free crossbars are in `writes.py`.
"""

from functools import cache
from typing import NamedTuple, cast

import numpy as np

from pimdsl.analysis.provenance import is_zero
from pimdsl.dialects.pim import FillOp
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.buffers import HOST, Buffers
from pimdsl.transforms.pim_merge_compute_nodes.groups import Times
from pimdsl.transforms.pim_merge_compute_nodes.order import grouped
from pimdsl.transforms.pim_merge_compute_nodes.spilling import Mask, move_detours, task_detours
from pimdsl.transforms.pim_merge_compute_nodes.writes import Writes


class Steps:
    """What each step takes, which buffers it reads and writes, and the reverse of that."""

    def __init__(
        self,
        buffers: Buffers,
        task_time: Times,
        bottom_level: Times,
        costs: Costs,
        rewrites: Writes | None = None,
    ):
        self.rewrites = rewrites
        if (is_spilled := buffers.pools.is_spilled).any():
            task_time = task_time + task_detours(buffers, costs).by_step(is_spilled, len(task_time))
        self.buffers, self.task_time = buffers, task_time.tolist()
        self.moves = _timed_moves(buffers, costs)
        self.priority = (-bottom_level).tolist()
        """The lowest goes first: the task with the longest path to the network's end."""
        moves, graph = buffers.moves, buffers.graph
        move_steps = graph.task_count + np.arange(len(moves.to))
        step_count, buffer_count = graph.task_count + len(move_steps), len(buffers.core)
        from_core = buffers.sender != HOST
        on_chip = from_core & (buffers.receiver != HOST)
        fragments = np.flatnonzero(buffers.pools.of_buffer[: buffers.fragment_count] >= 0)

        reader = np.append(buffers.reader, move_steps[from_core])
        read = np.append(buffers.read, moves.source[from_core])
        self.reads = grouped(reader, read, step_count)
        self.readers = grouped(read, reader, buffer_count)
        writer = np.append(graph.fragment_task[fragments], move_steps[on_chip])
        written = np.append(fragments, moves.target[on_chip])
        self.writes = grouped(writer, written, step_count)
        self.writers = grouped(written, writer, buffer_count)
        self.fetches = grouped(moves.target[~from_core], move_steps[~from_core], buffer_count)
        """The loads and fills of each buffer. They are made just before its first reader runs."""

    def busy_ns(self) -> Times:
        """Of each core, with its tasks and its ends of moves."""
        buffers, busy = self.buffers, [0.0] * (self.buffers.core_count + 1)  # The last is the host.
        for move in self.moves:
            is_message = move.sender != move.receiver and HOST not in (move.sender, move.receiver)
            busy[move.sender] += move.sender_busy if is_message else move.duration
            busy[move.receiver] += move.duration * (move.sender != move.receiver)
        tasks = buffers.order
        computing = np.bincount(buffers.task_core[tasks], np.take(self.task_time, tasks))
        return computing.astype(float) + np.array(busy[:-1], np.float64)


class Move(NamedTuple):
    """Times are in ns, from when both sides are ready."""

    sender: int
    receiver: int
    first_reader: int
    duration: float
    sender_busy: float
    """The sender goes on while its flits travel."""
    port_busy: float
    """But its port can begin no other transfer until they have arrived."""
    host_busy: float
    """How long it occupies global memory."""
    padding: tuple[int, ...] | None
    """For a fill: what it writes where."""


def _is_spread(buffers: Buffers, is_fill: Mask) -> Mask:
    """Whether each move is a fill that takes more than one instruction."""
    graph, moves, found = buffers.graph, buffers.moves.where(is_fill), is_fill.copy()

    @cache
    def is_spread(source: int, stream: int) -> bool:
        value = cast(float, graph.provenance.outside[~source])
        return not is_zero(value) and not FillOp.can_write(value, graph.streams[stream].element)

    streams = buffers.stream[moves.target]
    found[is_fill] = list(map(is_spread, moves.source.tolist(), streams.tolist()))
    return found


def _timed_moves(buffers: Buffers, costs: Costs) -> list[Move]:
    costs = costs.at(bits=8)  # so that sizes count bytes
    moves, sender, receiver = buffers.moves, buffers.sender, buffers.receiver
    latency = costs.chip.network.latency_between(np.maximum(sender, 0), np.maximum(receiver, 0))
    size, repeats = buffers.chunk_bytes, moves.chunks * moves.runs
    is_fill = np.isin(moves.source, buffers.graph.provenance.fill_sources)
    is_load, is_store = (sender == HOST) & ~is_fill, receiver == HOST
    duration = repeats * np.select(
        [is_fill, is_load, is_store, buffers.is_remote],
        [costs.fill(size), costs.load(size), costs.store(size), costs.receive(size, latency)],
        costs.copy(size),
    )
    port_busy = duration - costs.local_write(size)
    sender_busy = port_busy - costs.journey(size, latency)
    host_busy = repeats * (is_load * costs.global_read(size) + is_store * costs.global_write(size))
    # A value that `lldi` cannot write is loaded once, and then doubled until it fills its range.
    is_spread, doublings = _is_spread(buffers, is_fill), np.ceil(np.log2(np.maximum(size, 1)))
    duration += is_spread * repeats * (costs.load(1) + doublings * costs.copy(1))
    host_busy += is_spread * repeats * costs.global_read(1)
    if (is_spilled := buffers.pools.is_spilled).any():
        load, store = (each.by_step(is_spilled, len(size)) for each in move_detours(buffers, costs))
        duration, port_busy, sender_busy = (
            duration + load + store,
            port_busy + load,
            sender_busy + load,
        )
        host_busy += repeats * (load > 0) * costs.global_read(size)
        host_busy += repeats * (store > 0) * costs.global_write(size)
    padding: list[tuple[int, ...] | None] = [None] * len(size)
    fills = np.transpose(moves._replace(target=0 * moves.target))[is_fill].tolist()
    for row, fill in zip(np.flatnonzero(is_fill), fills, strict=True):
        padding[row] = tuple(fill)
    reader = buffers.first_reader[np.maximum(moves.target, 0)]
    columns = (sender, receiver, reader, duration, sender_busy, port_busy, host_busy)
    return list(map(Move, *(column.tolist() for column in columns), padding))
