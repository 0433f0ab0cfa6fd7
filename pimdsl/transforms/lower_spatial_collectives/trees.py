"""Collectives with a root. Data flows along the edges of a tree, so no cycle of waits can form."""

from collections.abc import Callable

import numpy as np
from xdsl.ir import Operation, SSAValue

from pimdsl.building.linear import Linear
from pimdsl.ir.shapes import Shape, shape_of
from pimdsl.transforms.lower_spatial_collectives.member import Member

Combine = Callable[[SSAValue, SSAValue], Operation]


class BinomialTree:
    """A member's place in a tree of depth log2(n), whose nodes count the ranks from the root.

    A node's parent is the node without its lowest bit.
    """

    def __init__(self, emit: Member, root: Linear):
        nodes = np.arange(emit.count)
        parents = nodes & (nodes - 1)
        self.node = emit.wrapped(emit.rank - root + emit.count)
        self._parent, self._children = emit.lookup(
            self.node, parents, np.bincount(parents[1:], minlength=emit.count)
        )
        self._parent += root

    @staticmethod
    def _child(emit: Member, number: Linear) -> Linear:
        """The rank of a child. Their subtrees grow with their number."""
        return emit.rank + emit.lookup(number, 1 << np.arange((emit.count - 1).bit_length()))[0]

    def reduce(self, emit: Member, data: SSAValue, combine: Combine) -> SSAValue:
        """The reduction of the member's subtree, which on the root is the whole group."""

        def add_child(emit: Member, number: Linear, total: SSAValue) -> SSAValue:
            return emit(combine(total, emit.receive(shape_of(data), self._child(emit, number))))

        total = emit.loop(self._children, data, add_child)
        emit.when(self.node, lambda e: e.send(total, self._parent))
        return total

    def broadcast(self, emit: Member, data: SSAValue) -> SSAValue:
        shape, last = shape_of(data), self._children - 1
        data = emit.choose(self.node, lambda e: e.receive(shape, self._parent), lambda _: data)
        emit.loop_carrying(self._children, [], lambda e, i: e.send(data, self._child(e, last - i)))
        return data


# Every part has to pass through the root's port anyway, so these two use a tree of depth 1.


def gather(emit: Member, root: Linear, part: SSAValue, axis: int, shape: Shape) -> SSAValue:
    size = shape_of(part)[axis]

    def hand_in(emit: Member) -> SSAValue:
        emit.send(part, root)
        return emit.constant(0, shape)

    def add_part(emit: Member, distance: Linear, whole: SSAValue) -> SSAValue:
        rank = emit.wrapped(root + distance)
        return emit.put_band(whole, axis, rank * size, emit.receive(shape_of(part), rank))

    def collect(emit: Member) -> SSAValue:
        own = emit.put_band(emit.empty(*shape, element=emit.element), axis, emit.rank * size, part)
        return emit.loop((1, emit.count), own, add_part)

    return emit.choose(emit.wrapped(emit.rank - root + emit.count), hand_in, collect)


def scatter(emit: Member, root: Linear, whole: SSAValue, axis: int, shape: Shape) -> SSAValue:
    size = shape[axis]

    def send_part(emit: Member, distance: Linear) -> None:
        rank = emit.wrapped(root + distance)
        emit.send(emit.band(whole, axis, rank * size, size), rank)

    def hand_out(emit: Member) -> SSAValue:
        emit.loop_carrying((1, emit.count), [], send_part)
        return emit.band(whole, axis, emit.rank * size, size)

    is_other = emit.wrapped(emit.rank - root + emit.count)
    return emit.choose(is_other, lambda e: e.receive(shape, root), hand_out)
