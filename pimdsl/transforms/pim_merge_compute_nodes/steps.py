"""The steps of a schedule, as plain lists for the scheduler's inner loop.

Steps are the tasks and, numbered on from those, the rows of `Buffers.moves`.
"""

from typing import NamedTuple

import numpy as np

from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.buffers import HOST, Buffers
from pimdsl.transforms.pim_merge_compute_nodes.groups import Times
from pimdsl.transforms.pim_merge_compute_nodes.order import grouped


class Steps:
    """What each step takes, which buffers it reads and writes, and the reverse of that."""

    def __init__(self, buffers: Buffers, task_time: Times, task_rest: Times, costs: Costs):
        self.buffers, self.task_time = buffers, task_time.tolist()
        self.moves = _timed_moves(buffers, costs)
        self.priority = (-task_rest).tolist()
        """The lowest goes first: the task with the longest rest, up to the network's end."""
        moves, graph = buffers.moves, buffers.graph
        count, steps = len(buffers.core), graph.task_count + np.arange(len(moves.to))
        live, sent = buffers.read_buffer >= 0, moves.source >= 0
        made = np.flatnonzero(buffers.pool[: buffers.fragments] >= 0)
        arriving = sent & (moves.target >= 0)
        reading = np.concatenate([graph.reads.task[live], steps[sent]])
        read = np.concatenate([buffers.read_buffer[live], moves.source[sent]])
        writing = np.concatenate([graph.fragment_task[made], steps[arriving]])
        written = np.concatenate([made, moves.target[arriving]])
        total = graph.task_count + len(steps)
        self.reads, self.readers = grouped(reading, read, total), grouped(read, reading, count)
        self.writes, self.writers = (
            grouped(writing, written, total),
            grouped(written, writing, count),
        )
        self.fetches = grouped(moves.target[~sent], steps[~sent], count)
        """The loads and fills of each buffer. They are made just before its first reader runs."""


class Move(NamedTuple):
    """Times are in ns, from when both sides are ready."""

    sender: int
    receiver: int
    first_reader: int
    lasts: float
    sender_busy: float
    port_busy: float
    host_busy: float
    padding: tuple[int, ...] | None
    """For a fill: what it writes where."""


def _timed_moves(buffers: Buffers, costs: Costs) -> list[Move]:
    moves = buffers.moves
    sender, receiver = buffers.core_of(moves.source), buffers.core_of(moves.target)
    latency = costs.chip.network.latency_between(np.maximum(sender, 0), np.maximum(receiver, 0))
    size, repeats = moves.length, moves.chunks * moves.runs
    fills = np.isin(moves.source, buffers.graph.provenance.fill_sources)
    cases = [fills, sender == HOST, receiver == HOST, sender == receiver]
    times = [costs.fill(size), costs.load(size), costs.store(size), costs.copy(size)]
    lasts = repeats * np.select(cases, times, costs.receive(size, latency))
    port = lasts - costs.local_write(size)
    host = repeats * np.select(cases[:3], [0, costs.global_read(size), costs.global_write(size)])
    padding: list[tuple[int, ...] | None] = [None] * len(size)
    for row, fill in zip(
        np.flatnonzero(fills), np.transpose(moves[1:])[fills].tolist(), strict=True
    ):
        padding[row] = tuple(fill)
    reader = buffers.first_reader[np.maximum(moves.target, 0)]
    columns = (sender, receiver, reader, lasts, port - costs.flits(size) * latency, port, host)
    return list(map(Move, *(column.tolist() for column in columns), padding))
