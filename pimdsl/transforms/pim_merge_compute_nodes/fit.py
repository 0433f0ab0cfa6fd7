"""How a graph suits local memory, for the planner to ask before it settles on a mapping."""

from enum import IntEnum

import numpy as np
from xdsl.dialects.func import FuncOp

from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.ir.syntax import Ints
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers
from pimdsl.transforms.pim_merge_compute_nodes.order import needed_groups, reference_order
from pimdsl.transforms.pim_merge_compute_nodes.resources import MemoryBudget
from pimdsl.transforms.pim_merge_compute_nodes.spilling import SCRATCH_FACTOR


class Fit(IntEnum):
    NONE = 0
    """A task works on more than a core holds."""
    BARELY = 1
    """Each task fits, unless it has more scratch space than was estimated."""
    WITH_SPILLS = 2


def buffers_alone(
    graph: TaskGraph, memory: MemoryBudget, task_phase: Ints | None = None
) -> Buffers:
    """With a core for each group, in the usual reference order unless that takes too much."""
    order = reference_order(graph, task_phase=task_phase)
    task_group = needed_groups(graph, order)
    alone = Buffers(graph, order, task_core=task_group)
    if memory.least(alone).max() > memory.per_core:
        order = reference_order(graph, lanes_in_turn=True, task_phase=task_phase)
        in_turn = Buffers(graph, order, task_core=task_group)
        alone = min(alone, in_turn, key=lambda buffers: memory.least(buffers).max())
    return alone


def groups_fit(function: FuncOp) -> bool:
    """Whether each group could keep all its buffers on a core of its own."""
    graph = TaskGraph(function)
    if not (graph.result_moves.source >= 0).any():
        return True
    memory = MemoryBudget(graph)
    return bool(memory.least(buffers_alone(graph, memory)).max() <= memory.per_core)


def tasks_fit(function: FuncOp) -> Fit:
    graph = TaskGraph(function)
    if not graph.task_count:
        return Fit.WITH_SPILLS
    memory, tasks = MemoryBudget(graph), np.arange(graph.task_count)
    needs = (memory.largest_task(tasks, factor)[0] for factor in (1, SCRATCH_FACTOR))
    return Fit(sum(need <= memory.per_core for need in needs))


def require_tasks_fit(function: FuncOp) -> None:
    graph = TaskGraph(function)
    MemoryBudget(graph).require_room_for(np.arange(graph.task_count))
