"""The scheduler: from a graph of computes to the program of each core."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from pimdsl.analysis.task_costs import lane_times
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.building.graph import GraphEmitter, Groups
from pimdsl.building.rewriting import erase_dead_ops
from pimdsl.building.tiling import copy_through_cores
from pimdsl.dialects.pim.module import Options, chip_of, entry_function, options_of
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.syntax import Ints
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers
from pimdsl.transforms.pim_merge_compute_nodes.checking import check_schedule
from pimdsl.transforms.pim_merge_compute_nodes.emission import emit_schedule
from pimdsl.transforms.pim_merge_compute_nodes.groups import GroupGraph, Times
from pimdsl.transforms.pim_merge_compute_nodes.list_scheduler import best_schedule
from pimdsl.transforms.pim_merge_compute_nodes.order import streaming_order
from pimdsl.transforms.pim_merge_compute_nodes.placers import place
from pimdsl.transforms.pim_merge_compute_nodes.resources import Memory, crossbars_of
from pimdsl.transforms.pim_merge_compute_nodes.steps import Steps


def _task_graph(function: FuncOp, chip: Chip) -> TaskGraph:
    """Only a core can write a result, so one that has parts from outside is copied by a compute."""
    graph, last = TaskGraph(function), function.body.block.last_op
    indirect = np.unique(graph.result_moves.target[graph.result_moves.source < 0]).tolist()
    if not indirect or last is None:
        return graph
    emit = GraphEmitter(last, Groups(function.body.block), None)
    elements = max(chip.local_memory_bytes // chip.element_bytes // 16, 1)
    for index in indirect:
        last.operands[index] = copy_through_cores(emit, last.operands[index], elements)
    return TaskGraph(function)


def _place(
    graph: TaskGraph, order: Ints, times: Times, memory: Memory, costs: Costs, options: Options
) -> tuple[Ints, Times]:
    """The core of each task, and the least time from its start to the end of the network."""
    chip = costs.chip
    groups = np.zeros(graph.task_count, np.int64)
    groups[order] = np.unique(graph.task_group[order], return_inverse=True)[1]
    alone, crossbars = Buffers(graph, order, groups), crossbars_of(graph, order, groups, chip)
    if crossbars.max() > chip.crossbars_per_core:
        task = order[groups[order] == crossbars.argmax()][0]
        raise IRError(
            graph.computes[graph.task_compute[task]].op,
            f"a group needs {crossbars.max()} crossbars, and a core has {chip.crossbars_per_core}; "
            "split the group, or raise --crossbar-count",
        )
    needs = np.column_stack([crossbars, memory.least(alone)])
    capacity = chip.crossbars_per_core, memory.elements
    group_graph = GroupGraph.of(alone, times, costs)
    cores = place(options.placer, group_graph, needs, capacity, costs, options.objective)
    if cores.max() >= chip.cores:
        raise PimError(
            f"the network does not fit: its {crossbars.sum():,} crossbars and "
            f"{needs[:, 1].sum() * chip.element_bytes:,} bytes of local memory take "
            f"{cores.max() + 1} cores, and the chip has {chip.cores}. "
            "Raise --cores, --crossbar-count or --local-memory"
        )
    return cores[groups], group_graph.task_rest


@dataclass(frozen=True)
class PimMergeComputeNodesPass(ModulePass):
    """Places the graph's groups on cores, and orders each core's tasks and transfers.

    Cores that run the same computes become one `scheduled_compute_batch`: a loop over a table of
    steps, with a case for each kind of step. Strips and fragments live in pools of slots, which the
    loop carries. Lanes that no result depends on are dropped.

    - `objective`: `latency` or `throughput`; it overrides the module's `pim.options`
    - `placer`: `peft`, or one that another package adds; it overrides them too

    ```mlir
    func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
      %y = spat.graph_compute (%v = %x : tensor<8xf32>) -> tensor<8xf32> {
        %r = spat.relu %v : tensor<8xf32>
        spat.yield %r : tensor<8xf32>
      }
      func.return %y : tensor<8xf32>
    }
    ```
    """

    name = "pim-merge-compute-nodes"

    objective: str | None = None
    placer: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function, chip = entry_function(op), chip_of(op)
        options = options_of(op).overridden(objective=self.objective, placer=self.placer)
        if any(isinstance(each, ScheduledOp) for each in function.body.ops):
            return
        erase_dead_ops(function)
        graph, costs = _task_graph(function, chip), Costs(chip)
        last = function.body.block.last_op
        if not len(graph.result_moves.to) or last is None:
            return
        order, memory = streaming_order(graph), Memory(graph, chip)
        times = np.concatenate([lane_times(compute.frame, costs) for compute in graph.computes])
        cores, rests = _place(graph, order, times, memory, costs, options)
        buffers = Buffers(graph, order, cores)
        capacities = memory.capacities(buffers)
        schedule = best_schedule(Steps(buffers, times, rests, costs), capacities, options.objective)
        check_schedule(schedule, capacities)
        last.operands = emit_schedule(schedule, memory.room(buffers), last)
        erase_dead_ops(function)
