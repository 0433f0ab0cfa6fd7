"""Which nodes a graph's outputs need, and in which order."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from onnx import NodeProto

from pimdsl.errors import PimError
from pimdsl.frontend.source import subgraphs

SHAPE_OPS = ("Shape", "Size")
"""Their results are constant even where their input is not."""


def reads(node: NodeProto) -> list[str]:
    """A node's inputs, and what its subgraphs take from the graph around them."""
    names = list(node.input)
    for graph in subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in reads(inner)]
        names += [name for name in (*used, *(out.name for out in graph.output)) if name not in own]
    return [name for name in names if name]


def layer_names(nodes: Sequence[NodeProto]) -> list[str]:
    """A distinct name for each node: its own, or else its type and its place in the file."""
    taken, seen = {node.name for node in nodes}, {""}
    names: list[str] = []
    for place, node in enumerate(nodes):
        name = node.name
        if name in seen:
            name = f"{name or node.op_type}_{place}"
            while name in taken:
                name += "_"
        taken.add(name)
        seen.add(name)
        names.append(name)
    return names


def needed_in_order(
    nodes: Sequence[NodeProto], given: Collection[str], outputs: Iterable[str]
) -> list[int]:
    """The places of the nodes between `given` and `outputs`; in the file's order where it works."""
    made = [(name, place) for place, node in enumerate(nodes) for name in node.output if name]
    for name, count in Counter(name for name, _ in made).most_common(1):
        if count > 1:
            raise PimError(f"the graph is invalid: {count} nodes produce the tensor {name!r}")
    producers = dict(made)

    def sources(names: Iterable[str]) -> set[int]:
        for name in (wanted := [name for name in names if name not in given]):
            if name not in producers:
                raise PimError(f"the graph is invalid: nothing produces the tensor {name!r}")
        return {producers[name] for name in wanted}

    waits: dict[int, set[int]] = {}
    pending = list(sources(outputs))
    while pending:
        if (place := pending.pop()) not in waits:
            waits[place] = sources(reads(nodes[place]))
            pending += waits[place]
    order = _sorted(waits)
    if len(order) < len(waits):
        name = layer_names(nodes)[_on_a_cycle(waits)]
        raise PimError(f"the graph has a cycle through node {name!r}")
    return order


def _sorted(waits: dict[int, set[int]]) -> list[int]:
    """Takes the edges away as it goes; those that remain lead to cycles."""
    users: dict[int, list[int]] = defaultdict(list)
    for place, sources in waits.items():
        for source in sources:
            users[source].append(place)
    ready = sorted(place for place, sources in waits.items() if not sources)
    order: list[int] = []
    while ready:
        order.append(heapq.heappop(ready))
        for user in users[order[-1]]:
            waits[user].remove(order[-1])
            if not waits[user]:
                heapq.heappush(ready, user)
    return order


def _on_a_cycle(waits: dict[int, set[int]]) -> int:
    place, seen = min(place for place, sources in waits.items() if sources), set[int]()
    while place not in seen:
        seen.add(place)
        place = min(waits[place])
    return place
