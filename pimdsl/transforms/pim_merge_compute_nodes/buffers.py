"""What tasks on given cores need in local memory, and the moves that fill it."""

import numpy as np

from pimdsl.analysis.moves import Moves
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.ir.syntax import Ints

HOST = -1
"""Stands for a core where data comes from or goes to host memory."""


class Buffers:
    """A buffer is a fragment on the core that makes it, or a strip on a core that reads it.

    Fragments keep their numbers, and strips follow. A strip that lies whole inside a fragment of
    the same core needs no buffer. The buffers of one stream on one core share a pool of slots.
    """

    def __init__(self, graph: TaskGraph, order: Ints, task_core: Ints):
        self.graph, self.order, self.task_core = graph, order, task_core
        self.rank = np.full(graph.task_count, -1)
        self.rank[order] = np.arange(len(order))
        self.fragments = len(graph.fragment_task)
        self._place_strips()
        self._count_slots()

    def _place_strips(self) -> None:
        graph, cores = self.graph, int(self.task_core.max(initial=0)) + 1
        live = self.rank[graph.reads.task] >= 0
        reads = graph.reads.where(live)
        keys, firsts, copy_of_read = np.unique(
            reads.strip * cores + self.task_core[reads.task], return_index=True, return_inverse=True
        )
        self.core = np.concatenate([self.task_core[graph.fragment_task], keys % cores])
        self.stream = np.concatenate([graph.fragment_stream, reads.stream[firsts]])
        copy, rows = graph.moves_into(keys // cores)
        moves = graph.strip_moves.where(rows)._replace(target=copy + self.fragments)

        alone = (np.bincount(copy)[copy] == 1) & (moves.chunks * moves.runs == 1)
        borrowed = alone & (self.core_of(moves.source) == self.core[moves.target])
        holder, offset = np.arange(len(keys)) + self.fragments, np.zeros(len(keys), np.int64)
        holder[copy[borrowed]], offset[copy[borrowed]] = (
            moves.source[borrowed],
            moves.origin[borrowed],
        )
        self.read_buffer, self.read_offset = np.full((2, len(live)), -1)
        """For each of the graph's reads: where its strip is, or -1 if its task is not needed."""
        self.read_buffer[live], self.read_offset[live] = holder[copy_of_read], offset[copy_of_read]

        results = graph.result_moves._replace(target=~graph.result_moves.target)
        self.moves = Moves(*map(np.concatenate, zip(moves.where(~borrowed), results, strict=True)))
        """Their ends are buffers or, if negative, `~index` of a result or an outside source."""

    def core_of(self, buffers: Ints) -> Ints:
        return np.where(buffers >= 0, self.core[np.maximum(buffers, 0)], HOST)

    def _count_slots(self) -> None:
        """Finds the slots that each pool needs if tasks run in order, and pass on data at once."""
        never, live = 2 * len(self.order), self.read_buffer >= 0
        read_times, read = 2 * self.rank[self.graph.reads.task[live]], self.read_buffer[live]
        made = 2 * self.rank[self.graph.fragment_task]
        first_read = np.full(len(self.core), never)
        np.minimum.at(first_read, read, read_times)
        self.first_reader = np.append(self.order, 0)[first_read // 2]
        birth, death = first_read, np.full(len(self.core), -1)
        birth[: self.fragments] = np.where(made >= 0, made, never)
        death[: self.fragments] = made + 1
        sent = self.moves.where((self.moves.source >= 0) & (self.moves.target >= 0))
        np.minimum.at(birth, sent.target, made[sent.source] + 1)
        np.maximum.at(death, read, read_times)

        self.used = np.flatnonzero(birth < never)
        streams = len(self.graph.streams)
        pools, pool = np.unique((self.core * streams + self.stream)[self.used], return_inverse=True)
        self.pool_core, self.pool_stream = np.divmod(pools, max(streams, 1))
        self.pool_size = np.array([each.size for each in self.graph.streams], np.int64)[
            self.pool_stream
        ]
        self.pool = np.full(len(self.core), -1)
        self.pool[self.used] = pool
        by_birth = np.argsort(pool * never + birth[self.used], kind="stable")
        self.by_birth = self.used[by_birth]
        """The buffers in use, pool by pool, in the order in which they get their slots."""
        deaths = np.sort(pool * never + death[self.used])
        alive = (
            np.arange(len(pool))
            + 1
            - np.searchsorted(deaths, (pool * never + birth[self.used])[by_birth])
        )
        self.least_slots = np.zeros(len(pools), np.int64)
        np.maximum.at(self.least_slots, pool[by_birth], alive)

    def memory(self, slots: Ints, cores: int) -> Ints:
        """The elements that each core's pools take, with so many slots each."""
        return np.bincount(self.pool_core, slots * self.pool_size, cores).astype(np.int64)
