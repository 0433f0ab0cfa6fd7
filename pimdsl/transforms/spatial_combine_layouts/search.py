"""Local search for cheaper layouts.

A move gives one node an order that a neighbour has, which pushes a copy to the node's other edges.
It goes on pushing the dearest of those copies through the nodes behind them, and in the end keeps
as many steps as made the total cost lowest.
"""

import heapq
from collections.abc import Iterator
from itertools import count

from pimdsl.analysis.layout_rules import Orders
from pimdsl.ir.shapes import Shape
from pimdsl.transforms.spatial_combine_layouts.graph import Edge, LayoutGraph, Node

Step = tuple[Node, Orders]

_REPEATED_STEPS = 8
"""How far a move may follow earlier ones. Without a limit, large regions take quadratic time."""


def improve(graph: LayoutGraph) -> bool:
    """Makes moves until none lowers the cost, and returns whether any did."""
    improved = False
    while _sweep(graph):
        improved = True
    return improved


def _sweep(graph: LayoutGraph) -> bool:
    tried: set[Step] = set()
    return sum(_move(step, tried) for step in _first_steps(graph)) > 0


def _first_steps(graph: LayoutGraph) -> Iterator[Step]:
    for edge in graph.edges.values():
        offers = [edge.writer.orders.result, *(node.orders.inputs for node in edge.readers)]
        for order in dict.fromkeys(offers):
            if edge.cost():
                yield from _steps_towards(edge, order)
    for node in graph.nodes:
        for orders in node.own_wishes():
            yield node, orders


def _steps_towards(edge: Edge, order: Shape) -> Iterator[Step]:
    """A step for each node on `edge` that does not have it in `order`, but could."""
    wanted = edge.effective(order)
    if edge.effective(edge.writer.orders.result) != wanted:
        orders = edge.writer.writing(order)
        if edge.effective(orders.result) == wanted:
            yield edge.writer, orders
    for node in edge.readers:
        if edge.effective(node.orders.inputs) != wanted:
            orders = node.reading(order)
            if edge.effective(orders.inputs) == wanted:
                yield node, orders


def _move(first: Step, tried: set[Step]) -> bool:
    former: dict[Node, Orders] = {}
    rise = best_rise = best_length = repeats = 0
    for step in _spread(first):
        repeats += step in tried
        if repeats > _REPEATED_STEPS:
            break
        tried.add(step)
        node, orders = step
        former[node] = node.orders
        rise += node.change(orders)
        if rise < best_rise:
            best_rise, best_length = rise, len(former)
    while len(former) > best_length:
        node, orders = former.popitem()
        node.change(orders)
    return best_length > 0


def _spread(first: Step) -> Iterator[Step]:
    """The steps of a move, at most one for each node."""
    arrival = count()
    queue = [(0, next(arrival), first)]
    reached: set[Node | Edge] = set()
    while queue:
        *_, (node, orders) = heapq.heappop(queue)
        if node in reached:
            continue
        reached.add(node)
        yield node, orders
        for edges, order in zip((node.inputs, node.outputs), orders, strict=True):
            for edge in edges:
                if edge not in reached and edge.cost():
                    reached.add(edge)
                    for step in _steps_towards(edge, order):
                        heapq.heappush(queue, (-edge.copy_cost, next(arrival), step))
