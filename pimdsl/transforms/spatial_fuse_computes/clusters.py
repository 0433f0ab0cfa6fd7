"""Deciding which computes merge, without changing the IR.

Joining a chain two computes at a time would move its first ops once for each later compute. So all
decisions come first, on clusters that stand for the merged computes.
"""

from collections.abc import Iterator
from itertools import count
from typing import Self

import numpy as np
from xdsl.ir import Block, Operation, OpResult, SSAValue

from pimdsl.analysis.task_graph import is_relay
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.dialects.weights import crossbars_used
from pimdsl.ir.shapes import is_static
from pimdsl.transforms.spatial_fuse_computes.joining import writes_of
from pimdsl.transforms.spatial_fuse_computes.lanes import lane_boxes, read_boxes, reads_of

Links = list[tuple[SSAValue, SSAValue]]
"""Values that a compute reads, each with the one that the same lane of its producer wrote."""


def _links(producer: GraphOp, consumer: GraphOp) -> Links | None:
    """None if a lane reads anything else of the producer's."""
    if is_relay(producer) or any(value.owner is producer for value in consumer.shared_outs):
        return None
    links = []
    for value, argument in zip(consumer.inputs, consumer.input_args, strict=True):
        if not isinstance(value, OpResult) or value.op is not producer:
            continue
        writes = writes_of(producer, value.index)
        if len(writes) != 1 or not is_static(writes[0][1]):
            return None
        made = lane_boxes(producer, writes[0][0], value)
        for read in reads_of(consumer, argument):
            taken = read_boxes(consumer, read)
            if not is_static(read) or not np.array_equal(made, taken):
                return None
            links.append((read, writes[0][1]))
    return links


def _crossbars_suffice(ops: list[GraphOp]) -> bool:
    chip, frames = chip_of(ops[0]), [pair for op in ops for pair in op.frame().walk()]
    uses = [(frame, op.matrix) for op, frame in frames if isinstance(op, spatial.VmmOp)]
    needs = crossbars_used(uses, ops[0].lane_count, chip.crossbar_columns)
    return max(needs) <= chip.crossbars_per_core


def _alike_producers(op: GraphOp) -> Iterator[GraphOp]:
    """The computes that give it operands, and have the same lanes."""
    lanes = op.lane_count, op.places
    for owner in dict.fromkeys(value.owner for value in (*op.inputs, *op.shared_outs)):
        is_sibling = type(owner) is type(op) and owner.parent is op.parent
        if isinstance(owner, GraphOp) and is_sibling and (owner.lane_count, owner.places) == lanes:
            yield owner


class Cluster:
    """Computes that will be one, or any other single op."""

    def __init__(self, op: Operation, position: int):
        self.ops = [op]
        self.position: tuple[int, ...] = (position,)
        """Sorts the clusters of a block. A longer tuple fits between two others."""
        self.users: set[Operation] = set()
        """The ops of other clusters that need its results."""
        self.edges: list[tuple[GraphOp, GraphOp, Links | None]] = []
        """From a producer in another cluster, with the same lanes, to a consumer in this one."""
        self.links: dict[Operation, Links] = {}
        """For each op: its links to the producers in this cluster."""
        self.unplaced_products: list[GraphOp] = []
        """The ops that use crossbars, unless the planner has found room for them already."""
        self._merged_into: Self | None = None
        if isinstance(op, GraphOp):
            self.edges = [(each, op, _links(each, op)) for each in _alike_producers(op)]
            if op.places is None and any(isinstance(x, spatial.VmmOp) for x in op.walk()):
                self.unplaced_products.append(op)

    def current(self) -> Self:
        """The cluster that holds its ops now."""
        cluster = self
        while cluster._merged_into is not None:
            cluster = cluster._merged_into
        if cluster is not self:
            self._merged_into = cluster
        return cluster

    def append(self, consumer: Self) -> None:
        """Takes in a later cluster, and its position."""
        consumer._merged_into, self.position = self, consumer.position
        self.ops += consumer.ops
        self.users |= consumer.users
        self.users.difference_update(consumer.ops)
        self.edges += consumer.edges
        self.links |= consumer.links
        self.unplaced_products += consumer.unplaced_products


class _Clustering:
    def __init__(self, block: Block):
        self._clusters = {op: Cluster(op, position) for position, op in enumerate(block.ops)}
        self._moves = count()
        for op in block.ops:
            # A compute captures nothing, but a foreign op may.
            for user in (op,) if isinstance(op, GraphOp) else op.walk():
                for owner in (value.owner for value in user.operands):
                    if isinstance(owner, Operation) and owner in self._clusters:
                        self._clusters[owner].users.add(op)

    def run(self) -> list[Cluster]:
        for op in self._clusters:
            while self._merge_with_a_producer(self._of(op)):
                pass
        return sorted(set(map(self._of, self._clusters)), key=lambda each: each.position)

    def _of(self, op: Operation) -> Cluster:
        return self._clusters[op].current()

    def _merge_with_a_producer(self, consumer: Cluster) -> bool:
        producers = [self._of(op) for op, _, _ in consumer.edges]
        edges = list(zip(producers, consumer.edges, strict=True))
        unlinked = {producer for producer, (_, _, links) in edges if links is None}
        for producer in dict.fromkeys(each for each in producers if each not in unlinked):
            dependents = self._dependents_between(producer, consumer)
            products = producer.unplaced_products + consumer.unplaced_products
            if dependents is None or (products and not _crossbars_suffice(products)):
                continue
            move = -next(self._moves)  # these go right behind it, before those of earlier moves
            for number, dependent in enumerate(dependents):
                dependent.position = (*consumer.position, move, number)
            consumer.edges = [edge for owner, edge in edges if owner is not producer]
            for owner, (_, op, links) in edges:
                if owner is producer and links:
                    consumer.links.setdefault(op, []).extend(links)
            producer.append(consumer)
            return True
        return False

    def _dependents_between(self, producer: Cluster, consumer: Cluster) -> list[Cluster] | None:
        """Those between the two that need the producer; None if the consumer needs one of them."""
        dependents, pending = set[Cluster](), [producer]
        while pending:
            cluster = pending.pop()
            for user in map(self._of, cluster.users):
                if user is consumer and cluster is not producer:
                    return None
                if user.position < consumer.position and user not in dependents:
                    dependents.add(user)
                    pending.append(user)
        return sorted(dependents, key=lambda each: each.position)


def clusters_of(block: Block) -> list[Cluster]:
    """All ops of the block, in an order in which each cluster can run as one op."""
    return _Clustering(block).run()
