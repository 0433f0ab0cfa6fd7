"""The scheduler: from a graph of computes to the program of each core.

docs/scheduling.md follows a small network through its steps:

1. `TaskGraph`: the tasks, and the data that passes between them.
   `phases` gives each task a phase, if groups take turns on the crossbars.
2. `order`, `buffers`, `resources`: a reference order, and the memory that it takes.
3. `groups`, `placers`: the ideal schedule, and from that a core for each group.
   `spilling` then moves to global memory what a core cannot hold.
4. `steps`, `list_scheduler`: the order of each core's tasks and moves, and of its `writes`.
   `tries` does that several times, and `rivals` for several placements.
5. `checking`, then `emission` and `kinds`: a check of the schedule, and its IR.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from pimdsl.analysis.stage_guard import works_on
from pimdsl.analysis.task_costs import lane_times
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.building.control_flow import hoist_invariants
from pimdsl.building.graph import GraphEmitter, Groups
from pimdsl.building.rewriting import erase_dead_ops
from pimdsl.building.tiling import copy_through_cores
from pimdsl.dialects.pim.module import Options, chip_of, entry_function, options_of
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.errors import PimError
from pimdsl.ir.elements import bytes_per_element
from pimdsl.ir.syntax import Ints
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Costs
from pimdsl.transforms.pim_merge_compute_nodes.buffers import Buffers
from pimdsl.transforms.pim_merge_compute_nodes.checking import check_schedule
from pimdsl.transforms.pim_merge_compute_nodes.emission import emit_schedule
from pimdsl.transforms.pim_merge_compute_nodes.fit import buffers_alone
from pimdsl.transforms.pim_merge_compute_nodes.groups import GroupGraph
from pimdsl.transforms.pim_merge_compute_nodes.list_scheduler import Schedule
from pimdsl.transforms.pim_merge_compute_nodes.phases import Phases, lend_crossbars, phases_of
from pimdsl.transforms.pim_merge_compute_nodes.placement import NoRoomError
from pimdsl.transforms.pim_merge_compute_nodes.placers import (
    PlacementProblem,
    no_room,
    place,
    place_with_spills,
)
from pimdsl.transforms.pim_merge_compute_nodes.records import record_phases
from pimdsl.transforms.pim_merge_compute_nodes.resources import MemoryBudget, group_needs
from pimdsl.transforms.pim_merge_compute_nodes.rivals import best_of, rival_problems
from pimdsl.transforms.pim_merge_compute_nodes.steps import Steps
from pimdsl.transforms.pim_merge_compute_nodes.tries import best_schedule
from pimdsl.transforms.pim_merge_compute_nodes.writes import Writes


def _task_graph(function: FuncOp, chip: Chip) -> TaskGraph:
    """Only a core can write a result, so one that has parts from outside is copied by a compute."""
    graph, last = TaskGraph(function), function.body.block.last_op
    indirect = np.unique(graph.result_moves.target[graph.result_moves.source < 0]).tolist()
    if not indirect or last is None:
        return graph
    emit = GraphEmitter(last, Groups(function.body.block), None)
    for index in indirect:
        result = last.operands[index]
        # Boxes take a small part of a core's memory, so that the copy can share a core.
        elements = max(chip.local_memory_bytes // 16 // bytes_per_element(result, chip), 1)
        last.operands[index] = copy_through_cores(emit, result, elements)
    return TaskGraph(function)


def _placements(
    alone: Buffers,
    groups: GroupGraph,
    phases: Phases | None,
    memory: MemoryBudget,
    costs: Costs,
    options: Options,
) -> Iterator[Buffers]:
    """The buffers, for each way in which the placer moves the groups to the chip's cores."""

    @lru_cache(maxsize=1)
    def buffers_on(*cores: int) -> Buffers:
        return Buffers(alone.graph, alone.order, np.array(cores)[alone.task_core])

    def memory_suffices(cores: Ints) -> bool:
        return memory.least(buffers_on(*cores.tolist())).max() <= memory.per_core

    needs = group_needs(alone, memory, phases and phases.is_rewritten)
    capacity = costs.chip.crossbars_per_core, memory.per_core
    problem = PlacementProblem(
        groups, needs, capacity, costs, options.objective, memory_suffices, phases and phases.turns
    )
    found = set[tuple[int, ...]]()
    for rival in rival_problems(problem) if needs[:, 1].max() <= memory.per_core else ():
        with suppress(NoRoomError):
            if (cores := tuple(place(options.placer, rival).tolist())) not in found:
                found.add(cores)
                yield buffers_on(*cores)
    if found:
        return
    if refusal := memory.refusal_for(alone.order):
        raise refusal
    try:
        buffers = buffers_on(*place_with_spills(options.placer, problem).tolist())
    except NoRoomError:
        phases_help = not options.rewrite_crossbars and phases_of(alone.graph, may_rewrite=True)
        advice = ", or use --rewrite-crossbars" if phases_help else ""
        raise PimError(no_room(problem) + advice) from None
    memory.spill(buffers, costs)
    yield buffers


def schedule_of(graph: TaskGraph, memory: MemoryBudget, costs: Costs, options: Options) -> Schedule:
    task_time = np.concatenate([lane_times(compute.frame, costs) for compute in graph.computes])
    task_phase, write_time = None, 0
    if phases := phases_of(graph, options.rewrite_crossbars):
        task_phase, write_time = phases.of_task, phases.write_times(costs)
        memory.reserve(phases.staging_bytes(graph.chip))
    alone = buffers_alone(graph, memory, task_phase)
    groups = GroupGraph.of(alone, task_time + write_time, costs, task_phase)

    def scheduled(buffers: Buffers) -> Schedule:
        rewrites = phases and Writes(phases, buffers, costs)
        steps = Steps(buffers, task_time, groups.task_bottom_level, costs, rewrites)
        return best_schedule(steps, memory.slot_limits(buffers), options.objective)

    schedules = map(scheduled, _placements(alone, groups, phases, memory, costs, options))
    best = best_of(schedules, options.objective, costs)
    check_schedule(best, memory.slot_limits(best.buffers))
    return best


def schedule_function(function: FuncOp, options: Options) -> tuple[Schedule, MemoryBudget] | None:
    """All but the IR of the result. There is none if no result has an element to compute."""
    erase_dead_ops(function)
    hoist_invariants(function)  # The cores' programs will name the weights.
    graph = _task_graph(function, chip_of(function))
    if not len(graph.result_moves.to):
        return None
    lend_crossbars(graph)
    memory = MemoryBudget(graph)
    return schedule_of(graph, memory, Costs(graph.chip), options), memory


@dataclass(frozen=True)
class PimMergeComputeNodesPass(ModulePass):
    """Places the graph's groups on cores, and orders each core's tasks and transfers.

    Cores that run the same computes become one `scheduled_compute_batch`: a loop over a table of
    steps, with a case for each kind of step. Strips and fragments live in pools of slots, which the
    loop carries. A pool for which its core has no room becomes a `pim.spill_area`. Lanes that no
    result depends on are dropped. Computes with `phases` take turns on the crossbars: steps write
    their weights, and free those crossbars again. A phase that exceeds the chip is split.

    - `objective`: `latency`, `throughput` or `energy`; it overrides the module's `pim.options`
    - `placer`: `min-contention`, `peft`, or one from another package; it overrides them too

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

    @works_on("graph")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        options = options_of(op).overridden(objective=self.objective, placer=self.placer)
        if any(isinstance(each, ScheduledOp) for each in function.body.ops):
            return
        last = function.body.block.last_op
        if (found := schedule_function(function, options)) is None or last is None:
            return
        schedule, memory = found
        if schedule.rewrites:
            record_phases(function, schedule.rewrites, schedule.buffers)
        last.operands = emit_schedule(schedule, memory.for_pools(schedule.buffers), last)
        erase_dead_ops(function)
