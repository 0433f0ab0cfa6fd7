"""Cuts that take unwanted nodes off a graph, for messages to advise."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

from pimdsl.frontend.graph import Cut, Graph
from pimdsl.frontend.ordering import SHAPE_OPS, reads
from pimdsl.frontend.ports import Input, known_tensors

Attempt = Callable[[Cut], Collection[str] | None]
"""Imports a cut. Gives the layers that are refused, if any, or None if something else is wrong."""

_MOST_ATTEMPTS = 4
"""For one piece of advice. Some faults show only once the faults before them are cut off."""


def cut_before(graph: Graph, layers: Collection[str]) -> Cut | None:
    """Ends the graph at the last computed tensors that depend on none of the layers."""
    nodes = {_node_of(graph, layer) for layer in layers}
    if not nodes or "" in nodes:
        return None
    return _cut_between(graph, _last_before(graph, nodes), blocked=())


def _node_of(graph: Graph, layer: str) -> str:
    """A layer `choice/inner` belongs to the `If` named `choice`. An unknown one gives ""."""
    while layer and layer not in graph.nodes:
        layer = layer.rpartition("/")[0]
    return layer


def advice_around(graph: Graph, refused: Collection[str], attempt: Attempt) -> list[str]:
    """Lines that advise cuts without these layers or unfit inputs. Each has been tried."""
    around = partial(_working_cut, graph, refused, cache(attempt))
    cuts = [around(0), around(len(graph.nodes))]
    if not any(cuts) and len(refused) > 1:
        places = [place for place, layer in enumerate(graph.nodes) if layer in refused]
        _, end_of_widest_gap = max((after - before, after) for before, after in pairwise(places))
        cuts = [around(end_of_widest_gap)]
    lines = [
        f"To compile {_part(cut, graph.cut)}, use {cut.flags(given=graph.cut)}"
        for cut in dict.fromkeys(cuts)
        if cut
    ]
    return lines or ["No cut of the graph was found that leaves something to compile"]


def _part(cut: Cut, given: Cut) -> str:
    if cut.inputs == given.inputs:
        return "what comes before"
    return "what comes after" if cut.outputs == given.outputs else "a part that is supported"


def _working_cut(
    graph: Graph, refused: Collection[str], attempt: Attempt, place: int
) -> Cut | None:
    """Starts after the refused layers ahead of the node at `place`, and ends before the rest."""
    refused, early = set(refused), set(list(graph.nodes)[:place])
    for _ in range(_MOST_ATTEMPTS):
        late = refused - early
        outputs = _last_before(graph, late) if late else graph.outputs
        cut = _cut_between(graph, outputs, _blocked(graph, refused & early))
        if cut is None or (more := attempt(cut)) is None:
            return None
        if not more:
            return cut
        refused.update(more)
    return None


def _last_before(graph: Graph, layers: Collection[str]) -> list[str]:
    inputs = {each.name for each in graph.inputs}
    kept, lost, last = set(inputs), set[str](), list[str]()
    for layer, node in graph.nodes.items():
        operands = reads(node)
        if layer in layers or lost.intersection(operands):
            lost.update(node.output)
            last += operands
        elif node.op_type not in SHAPE_OPS and kept.intersection(operands):
            kept.update(node.output)
    computed = kept - inputs
    return [name for name in dict.fromkeys([*last, *graph.outputs]) if name in computed]


def _blocked(graph: Graph, layers: Collection[str]) -> set[str]:
    """What the chip cannot compute: from these layers or inputs, on to what a port can hold."""
    blocked = {each.name for each in graph.inputs if not each.can_be_port}
    if not blocked and not layers:
        return blocked
    known = known_tensors(graph.model, graph.inputs, graph.initializers, graph.nodes.values())

    def can_be_given(tensor: Input | None, op_type: str) -> bool:
        return tensor is not None and (tensor.can_be_port or op_type in SHAPE_OPS)

    for layer, node in graph.nodes.items():
        missing = blocked.intersection(reads(node))
        if layer in layers or not all(can_be_given(known.get(n), node.op_type) for n in missing):
            blocked.update(node.output)
    return blocked


def _cut_between(graph: Graph, outputs: Sequence[str], blocked: Collection[str]) -> Cut | None:
    """The cut that computes those outputs that it can, and takes blocked tensors as inputs."""
    ports = [each.name for each in graph.inputs]
    outputs = [name for name in outputs if name not in blocked and name not in ports]
    if not outputs:
        return None
    needed, starts = set(outputs), list[str]()
    for node in reversed(graph.nodes.values()):
        results = [name for name in node.output if name in needed and name not in ports]
        starts[:0] = [name for name in results if name in blocked]
        if any(name not in blocked for name in results):
            needed.update(reads(node))
    inputs = [name for name in graph.cut.inputs if name in needed] + starts
    if graph.cut.inputs and not inputs:  # An advised flag replaces the given one, or leaves it.
        inputs = [name for name in ports if name in needed]
    cut = replace(graph.cut, inputs=tuple(inputs))
    return cut if outputs == graph.outputs else replace(cut, outputs=tuple(outputs))
