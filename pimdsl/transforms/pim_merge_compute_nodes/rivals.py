"""Placing the groups in several ways, where only their schedules can tell which is best.

- For `throughput` with shared cores: neighbouring layers together, so that each core is a stage of
  a pipeline. Or as for `latency`, which evens out the work better but overlaps samples less.
- On a nearly full chip: the most urgent groups first, or the largest.
- For `energy`: on as few cores as hold the groups, and then on more for as long as that gains.
  Each core adds static power, but shortens the time for which all draw it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil
from operator import attrgetter
from typing import TypeVar

import numpy as np

from pimdsl.target.costs import Amount, Costs
from pimdsl.target.isa import Opcode
from pimdsl.transforms.pim_merge_compute_nodes.buffers import HOST
from pimdsl.transforms.pim_merge_compute_nodes.list_scheduler import Schedule
from pimdsl.transforms.pim_merge_compute_nodes.placement import PlacementProblem

Try = TypeVar("Try")

_MORE_CORES = 1.3
"""From one try to the next. Energy is flat near its least, so finer steps gain nothing."""
_NEARLY_FULL = 0.82
"""A share of the chip's space. Below it, the last groups still have a choice of cores. Tuned."""


def last_to_gain(tries: Iterator[Try], figure: Callable[[Try], float]) -> Try:
    """Takes tries for as long as each has a lower figure than the one before."""
    best = next(tries)
    for rival in tries:
        if figure(rival) >= figure(best):
            break
        best = rival
    return best


def idle_cores_are_free(costs: Costs) -> bool:
    """Under pimsim-nn's rules, only a core with a program draws static power."""
    return costs.static_power(1) < costs.static_power(2)


def frugal_core_counts(least: int, most: int, costs: Costs) -> Iterator[int]:
    """The cores to try for the least energy. All but the last are the same on any larger chip."""
    while idle_cores_are_free(costs) and least < most:
        yield least
        least = ceil(least * _MORE_CORES)
    yield most


def rival_problems(problem: PlacementProblem) -> Iterator[PlacementProblem]:
    if problem.turns:  # Each phase uses all cores, and its latency sets the period as well.
        yield problem
    elif problem.objective == "energy":
        least = int(problem.packed.max()) + 1
        for cores in frugal_core_counts(least, problem.core_count, problem.costs):
            yield replace(problem, most_cores=cores)
    else:
        yield problem
        groups, cores = len(problem.needs), problem.core_count
        if problem.objective == "throughput" and groups > cores:
            yield replace(problem, objective="latency")
        if groups > cores and problem.sizes.sum() > _NEARLY_FULL * cores:
            yield replace(problem, objective="latency", space_first=True)


def best_of(schedules: Iterator[Schedule], objective: str, costs: Costs) -> Schedule:
    if objective == "energy":
        return last_to_gain(schedules, lambda each: _changing_energy(each, costs))
    return min(
        schedules, key=attrgetter("longest_span" if objective == "throughput" else "latency")
    )


def _changing_energy(schedule: Schedule, costs: Costs) -> float:
    """The static energy and that of the moves. No placement changes the tasks' own."""
    buffers = schedule.buffers

    def each_pj(opcode: Opcode) -> Amount:
        return sum(costs.at(bits=8).transfer_energy(opcode, buffers.chunk_bytes, costs.flit_energy))

    chunk_pj = np.select(
        [buffers.is_remote, buffers.sender == HOST, buffers.receiver == HOST],
        [each_pj(Opcode.SEND) + each_pj(Opcode.RECV), each_pj(Opcode.LD), each_pj(Opcode.ST)],
        each_pj(Opcode.LMV),
    )
    moves_pj = float(chunk_pj @ (buffers.moves.chunks * buffers.moves.runs))
    return moves_pj + costs.static_power(len(schedule.ends)) * schedule.latency
