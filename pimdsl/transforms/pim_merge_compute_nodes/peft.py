"""The placer `peft`: Predict Earliest Finish Time (Arabnejad and Barbosa, 2014).

Task A feeds task B. A takes 10 on processor 0 and 12 on processor 1, B takes 50 and 20, and sending
A's data takes 15. Processor 0 finishes A sooner, but from there the rest takes at least 35, and
from processor 1 only 20. Those two numbers are A's row of the optimistic cost table (OCT). PEFT
adds them to the finish times, and gives A processor 1, since 12 + 20 is less than 10 + 35.

The first half of this module is that algorithm, and `dag_of` presents placement groups to it.
"""

from bisect import insort
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from pimdsl.ir.syntax import Ints
from pimdsl.transforms.pim_merge_compute_nodes import min_contention
from pimdsl.transforms.pim_merge_compute_nodes.groups import Times
from pimdsl.transforms.pim_merge_compute_nodes.placement import (
    UNPLACED,
    PlacementProblem,
    Room,
    first_that_fits,
    pinned_placements,
)


class Edge(NamedTuple):
    source: int
    target: int
    data: float
    overlap: float = 0.0
    """How long before the source's finish the target may start, on another processor."""

    def cost(self, time_per_datum: Times | float) -> Times | float:
        """From the source's finish to the target's start, if they are on different processors."""
        return self.data * time_per_datum - self.overlap


@dataclass(frozen=True)
class Dag:
    times: Times
    """The paper's w: a row for each task, and a column for each processor."""
    edges: list[Edge]
    link_times: Callable[[int], Times]
    """The time that one datum takes from a processor to each processor."""
    mean_link_time: float

    @cached_property
    def incoming(self) -> list[list[Edge]]:
        edges: list[list[Edge]] = [[] for _ in self.times]
        for edge in self.edges:
            edges[edge.target].append(edge)
        return edges

    def sorter(self) -> TopologicalSorter[int]:
        return TopologicalSorter(
            {task: [edge.source for edge in edges] for task, edges in enumerate(self.incoming)}
        )


def optimistic_cost_table(dag: Dag) -> Times:
    """For each task and processor, the least time from its finish there to the end of the graph.

        OCT(t, p) = max over successors s of min over processors q of OCT(s, q) + w(s, q) + c

    c is the edge's mean cost, or 0 if q is p, and an exit task has 0. The table is optimistic
    because it takes every processor to be free.
    """
    table = np.zeros_like(dag.times)
    for successor in reversed(list(dag.sorter().static_order())):
        staying = table[successor] + dag.times[successor]
        moving = _least_of_the_others(staying)
        for edge in dag.incoming[successor]:
            best = np.minimum(staying, moving + edge.cost(dag.mean_link_time))
            table[edge.source] = np.maximum(table[edge.source], best)
    return table


def _least_of_the_others(values: Times) -> Times:
    """[3, 1, 2] gives [1, 2, 1]."""
    least = np.full(len(values), values.min())
    least[values.argmin()] = np.delete(values, values.argmin()).min(initial=np.inf)
    return least


def rank_oct(table: Times) -> Times:
    return table.mean(axis=1)


class _IdleSlots:
    """The spans of time in which processors are idle. A task may be inserted into any of them."""

    def __init__(self, processors: int):
        self.processor = np.arange(processors)
        self.begin, self.end = np.zeros(processors), np.full(processors, np.inf)

    def occupy(self, slot: int, start: float, finish: float) -> None:
        """Splits a slot into what is left before the task, and what is left after it."""
        self.processor = np.insert(self.processor, slot, self.processor[slot])
        self.begin = np.insert(self.begin, slot + 1, finish)
        self.end = np.insert(self.end, slot, start)


def _ready_list(dag: Dag, ranks: Times) -> Iterator[int]:
    """Each time, the task of highest rank among those whose predecessors have all been given."""
    sorter, ready = dag.sorter(), list[int]()
    sorter.prepare()
    while sorter.is_active():
        for task in sorter.get_ready():
            insort(ready, task, key=lambda each: (ranks[each], -each))
        yield (task := ready.pop())
        sorter.done(task)


def schedule(dag: Dag, room: Room | None = None) -> tuple[Ints, Times] | None:
    """The processor and the finish time of each task, or None if one finds no room."""
    table, slots = optimistic_cost_table(dag), _IdleSlots(dag.times.shape[1])
    processors, finishes = np.full(len(table), UNPLACED), np.zeros(len(table))
    for task in _ready_list(dag, rank_oct(table)):
        data_ready = np.zeros(dag.times.shape[1])
        for edge in dag.incoming[task]:
            sender = int(processors[edge.source])
            delay = np.array(edge.cost(dag.link_times(sender)))
            delay[sender] = 0
            data_ready = np.maximum(data_ready, finishes[edge.source] + delay)

        # The earliest start and finish times (EST, EFT) in every idle slot, and then O_EFT.
        start = np.maximum(slots.begin, data_ready[slots.processor])
        finish = start + dag.times[task, slots.processor]
        optimistic_finish = finish + table[task, slots.processor]
        optimistic_finish[finish > slots.end] = np.inf
        if room:
            optimistic_finish[room.lacking(task)[slots.processor]] = np.inf
        if np.isinf(optimistic_finish[slot := int(optimistic_finish.argmin())]):
            return None
        processors[task], finishes[task] = slots.processor[slot], finish[slot]
        slots.occupy(slot, start[slot], finish[slot])
        if room:
            room.take(task, processors[task])
    return processors, finishes


def dag_of(problem: PlacementProblem, pinned: Ints) -> Dag:
    """Groups as tasks, and cores as processors.

    - A group is one task that takes its busy time, on any core. A pinned group takes forever on
      all cores but its own; only then do the columns of the table differ.
    - Groups that exchange data get an edge, from the one that ends first in the ideal schedule.
      So there is no cycle, even where they send to each other.
    - Groups run as a pipeline. Each one's work is taken as a block that ends when the group does
      in the ideal schedule, and an edge's overlap is the time that its two blocks share there.
      It also has the flits' time over an average link, which the busy times hold already.
      Overlap is the one addition to the paper's model, in which no edge costs less than 0.
    """
    groups, mean_latency = problem.groups, problem.costs.chip.network.mean_latency
    ends, starts = groups.end.tolist(), (groups.end - groups.busy).tolist()
    edges = [
        Edge(source, target, flits, max(ends[source] - starts[target], 0) + flits * mean_latency)
        for source, partners in enumerate(groups.flits)
        for target, flits in partners.items()
        if (ends[source], source) < (ends[target], target)
    ]
    allowed = (pinned[:, None] == UNPLACED) | (pinned[:, None] == np.arange(problem.core_count))
    times = np.where(allowed, groups.busy[:, None], np.inf)
    return Dag(times, edges, problem.latencies_from, mean_latency)


def peft(problem: PlacementProblem) -> Ints:
    """PEFT minimises the makespan of one sample, whatever the objective."""
    return first_that_fits(problem, _attempts(problem))


def _attempts(problem: PlacementProblem) -> Iterator[Ints | None]:
    """PEFT knows no capacities. It skips full cores, and tries again with the large groups pinned
    if it runs out of room. Where even that fails, space decides, as for `min-contention`."""
    pins = [np.full(len(problem.needs), UNPLACED)]
    if problem.packed.max() < problem.core_count:
        pins += pinned_placements(problem)
    for pinned in pins:
        if found := schedule(dag_of(problem, pinned), Room(problem, pinned)):
            yield found[0]
    yield from min_contention.attempts(problem)
