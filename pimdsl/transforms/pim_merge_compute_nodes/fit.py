"""How a graph suits local memory, for the planner to ask before it settles on a mapping."""

import numpy as np
from xdsl.dialects.func import FuncOp

from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.errors import PimError
from pimdsl.ir.syntax import Ints
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers
from pimdsl.transforms.pim_merge_compute_nodes.order import needed_groups, reference_order
from pimdsl.transforms.pim_merge_compute_nodes.resources import MemoryBudget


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


def task_refusal(function: FuncOp) -> PimError | None:
    """The error, if a task works on more than a core holds."""
    graph = TaskGraph(function)
    return (
        MemoryBudget(graph).refusal_for(np.arange(graph.task_count)) if graph.task_count else None
    )
