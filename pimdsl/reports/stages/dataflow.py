"""`dataflow`: who gives data to whom, as tables of nodes and edges that Gephi imports."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument

from pimdsl.analysis.moves import Moves
from pimdsl.analysis.task_costs import lane_times
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.dialects.pim.module import chip_of, ports_of
from pimdsl.ir.elements import bytes_per_element
from pimdsl.ir.syntax import Ints
from pimdsl.program import Program
from pimdsl.reports.placed import NO_LAYER, computed_layers
from pimdsl.reports.text import csv_text
from pimdsl.simulator.timeline import GLOBAL_MEMORY
from pimdsl.target.costs import Costs

_TASK_COLUMNS = ("Id", "Label", "kind", "layer", "compute", "lane", "group", "estimated_ns")
_CORE_COLUMNS = ("Id", "Label", "kind", "layers", "mesh_row", "mesh_column", "crossbars", "busy_ns")
_EDGE_COLUMNS = ("Source", "Target", "Type", "Weight")


def task_graph(function: FuncOp) -> dict[str, str]:
    """Before scheduling: tasks, and the bytes that each takes from another."""
    graph, chip = TaskGraph(function), chip_of(function)
    ports = [
        (f"{kind}{index}", port.name, kind, *[""] * 5)
        for kind, own in zip(("input", "output"), ports_of(function), strict=True)
        for index, port in enumerate(own)
    ]
    edges = [
        (source, target, "Directed", size) for (source, target), size in _task_edges(graph).items()
    ]
    nodes = [*ports, *_tasks(graph, Costs(chip))]
    return {
        "dataflow-graph-nodes.csv": csv_text(_TASK_COLUMNS, nodes),
        "dataflow-graph-edges.csv": csv_text(_EDGE_COLUMNS, edges),
    }


def _tasks(graph: TaskGraph, costs: Costs) -> Iterator[Sequence[object]]:
    for index, compute in enumerate(graph.computes):
        times, layer = lane_times(compute.frame, costs).round(1).tolist(), compute.layer
        for lane, group in enumerate(compute.groups.tolist()):
            node = f"task{compute.first_task + lane}"
            yield node, f"{layer}[{lane}]", "task", layer, index, lane, group, times[lane]


def _task_edges(graph: TaskGraph) -> Counter[tuple[str, str]]:
    """Constants and fills are no nodes, so what comes from them has no edge."""
    makers = {fragment: f"task{task}" for fragment, task in enumerate(graph.fragment_task.tolist())}
    element_bytes = dict(enumerate(graph.element_bytes[graph.fragment_stream].tolist()))
    for index, source in enumerate(graph.provenance.outside):
        if isinstance(source, BlockArgument):
            makers[~index] = f"input{source.index}"
            element_bytes[~index] = bytes_per_element(source, graph.chip)
    edges = Counter[tuple[str, str]]()

    def add(moves: Moves, kind: str, takers: Ints) -> None:
        rows = np.column_stack([moves.source, takers, moves.length * moves.chunks * moves.runs])
        for source, taker, elements in rows.tolist():
            if source in makers:
                edges[makers[source], f"{kind}{taker}"] += elements * element_bytes[source]

    reads, rows = graph.moves_into(graph.reads.strip)
    add(graph.strip_moves.where(rows), "task", graph.reads.task[reads])
    add(graph.result_moves, "output", graph.result_moves.target)
    return edges


def core_graph(program: Program) -> dict[str, str]:
    """After scheduling: cores, and the bytes that each sends to another."""
    image, timing = program.image, program.time()
    nodes: list[Sequence[object]] = [(_node(GLOBAL_MEMORY), "global memory", "memory", *[""] * 5)]
    for index, core in enumerate(image.cores):
        if len(core.code):
            computed = computed_layers(timing.listing.cores[index])
            layers = " ".join(image.layer_names[i] for i in computed if i != NO_LAYER)
            place = divmod(index, image.chip.network_config.layout[1])
            use = sum(image.group_crossbars(index)), round(timing.by_core[index].busy_ns, 1)
            nodes.append((_node(index), f"core {index}", "core", layers, *place, *use))
    edges = [
        (_node(source), _node(target), "Directed", size, messages)
        for source, target, messages, size in timing.timeline().traffic.tolist()
    ]
    return {
        "dataflow-scheduled-nodes.csv": csv_text(_CORE_COLUMNS, nodes),
        "dataflow-scheduled-edges.csv": csv_text((*_EDGE_COLUMNS, "messages"), edges),
    }


def _node(core: int) -> str:
    return "memory" if core == GLOBAL_MEMORY else f"core{core}"
