"""What tasks on given cores keep in local memory, and the moves that fill it.

Say that a task on core 0 writes a row, and tasks on cores 0 and 1 read it. That takes two buffers
and one move. The row's fragment is a buffer on core 0, where its reader finds it in place. Core 1
has a buffer for the strip that it reads, and a move from core 0 fills that.

So a buffer is a fragment on the core that writes it, or a strip on a core that reads it. The
buffers of one stream on one core have one size and type, and take turns in the slots of a pool.
"""

from functools import cached_property

import numpy as np

from pimdsl.analysis.moves import Moves
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.ir.syntax import Ints

HOST = -1
"""Stands for a core where data comes from or goes to host memory."""


class Buffers:
    """Buffers are numbered: first the fragments, under their own numbers, and then the strips."""

    def __init__(self, graph: TaskGraph, order: Ints, task_core: Ints):
        self.graph, self.order, self.task_core = graph, order, task_core
        self.core_count, self.fragment_count = int(task_core.max()) + 1, len(graph.fragment_task)
        needed = np.isin(graph.reads.task, order)
        reads = graph.reads.where(needed)

        # A strip gets one buffer on each core that reads it, however many tasks read it there.
        read_core = task_core[reads.task]
        _, examples, read_strip = np.unique(
            reads.strip * self.core_count + read_core, return_index=True, return_inverse=True
        )
        self.core = np.append(task_core[graph.fragment_task], read_core[examples])
        self.stream = np.append(graph.fragment_stream, reads.stream[examples])
        filled, rows = graph.moves_into(reads.strip[examples])
        moves = graph.strip_moves.where(rows)._replace(target=self.fragment_count + filled)

        # A strip that is one range of a fragment on its own core is read there, without a copy.
        is_whole_strip = (np.bincount(filled)[filled] == 1) & (moves.chunks * moves.runs == 1)
        in_place = is_whole_strip & (self.core_of(moves.source) == self.core[moves.target])
        aliases = moves.where(in_place)
        holder, offset = np.arange(len(self.core)), np.zeros_like(self.core)
        holder[aliases.target], offset[aliases.target] = aliases.source, aliases.origin

        self.reader, self.read = reads.task, holder[self.fragment_count + read_strip]
        """For each read by a needed task: the task, and the buffer in which it finds its strip."""
        self.read_buffer, self.read_offset = np.full((2, len(needed)), -1)
        """For each row of `graph.reads`: that buffer and where in it, or -1 if it is not needed."""
        self.read_buffer[needed] = self.read
        self.read_offset[needed] = offset[self.fragment_count + read_strip]

        stores = graph.result_moves._replace(target=~graph.result_moves.target)
        self.moves = Moves(*map(np.concatenate, zip(moves.where(~in_place), stores, strict=True)))
        """Their ends are buffers or, if negative, `~index` of a result or an outside source."""
        self.sender, self.receiver = map(self.core_of, (self.moves.source, self.moves.target))
        """The cores at the ends of each move."""
        self.is_remote = (np.minimum(self.sender, self.receiver) != HOST) & (
            self.sender != self.receiver
        )
        """Whether each move is a message from one core to another."""
        # The ends of a move have one type, and at least one of them is a buffer.
        local_end = np.where(self.sender == HOST, self.moves.target, self.moves.source)
        self.chunk_bytes = self.moves.length * graph.element_bytes[self.stream[local_end]]
        """What each instruction of each move carries."""

        self.pools = Pools(self, *self._lifetimes())

    def core_of(self, buffers: Ints) -> Ints:
        return np.where(buffers >= 0, self.core[np.maximum(buffers, 0)], HOST)

    @cached_property
    def task_variant(self) -> Ints:
        """Numbers the ways in which a compute's lanes find their strips: in slots, or in place."""
        variants = []
        for compute in self.graph.computes:
            choice = np.zeros(compute.frame.count, np.int64)
            for read in compute.reads:
                stream = self.stream[self.read_buffer[read.first + compute.frame.lanes]]
                choice = choice * len(self.graph.streams) + stream
                choice = np.unique(choice, return_inverse=True)[1]
            variants.append(choice)
        return self.graph.per_task(variants)

    def _lifetimes(self) -> tuple[Ints, Ints]:
        """The first and the last tick at which each buffer holds data, in the reference order.

        Task number n of the order runs at tick 2n, and passes on its fragments at tick 2n + 1.
        An unused buffer is born after its death.
        """
        never = 2 * len(self.order)
        runs_at = np.full(self.graph.task_count, never)
        runs_at[self.order] = np.arange(0, never, 2)
        written_at = runs_at[self.graph.fragment_task]

        first_read, last_read = np.full(len(self.core), never), np.full(len(self.core), -1)
        np.minimum.at(first_read, self.read, runs_at[self.reader])
        np.maximum.at(last_read, self.read, runs_at[self.reader])
        self.first_reader = np.append(self.order, 0)[first_read // 2]
        """The task that first reads each buffer; 0 if none does."""

        # A strip lives from the arrival of its first part, a fragment until it is passed on.
        birth, death = first_read, last_read
        sent = self.moves.where((self.sender != HOST) & (self.receiver != HOST))
        np.minimum.at(birth, sent.target, written_at[sent.source] + 1)
        fragments = np.flatnonzero(written_at < never)
        birth[fragments] = written_at[fragments]
        death[fragments] = np.maximum(death[fragments], written_at[fragments] + 1)
        return birth, death


class Pools:
    """A pool for each stream on each core that holds some of it, sorted by core and stream."""

    def __init__(self, buffers: Buffers, birth: Ints, death: Ints):
        streams, used = buffers.graph.streams, np.flatnonzero(birth <= death)
        keys, pool, self.buffer_counts = np.unique(
            (buffers.core * len(streams) + buffers.stream)[used],
            return_inverse=True,
            return_counts=True,
        )
        self.core, self.stream = np.divmod(keys, len(streams))
        self.slot_size = np.array([stream.size for stream in streams])[self.stream]
        """In elements."""
        self.slot_bytes = self.slot_size * buffers.graph.element_bytes[self.stream]
        self.of_buffer = np.full(len(birth), -1)
        """-1 for a buffer that is not used."""
        self.of_buffer[used] = pool

        by_birth = used[np.lexsort((birth[used], pool))]
        self.members = np.split(by_birth, np.cumsum(self.buffer_counts)[:-1])
        """Each pool's buffers, in the order in which they get their slots."""
        self.least_slots = np.array([_most_alive(birth[own], death[own]) for own in self.members])
        """The slots with which each pool gets through the reference order."""
        self.is_spilled = np.zeros(len(keys), bool)
        """Whether each lies in global memory; see `spilling.py`."""


def _most_alive(sorted_births: Ints, deaths: Ints) -> int:
    """The most lifetimes that overlap. That peak is always reached at a birth."""
    born = np.arange(len(sorted_births)) + 1
    dead = np.searchsorted(np.sort(deaths), sorted_births)
    return int((born - dead).max())
