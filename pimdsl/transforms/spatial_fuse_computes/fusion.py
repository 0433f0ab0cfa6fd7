"""Deciding which computes merge."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.task_graph import is_relay
from pimdsl.building.emitter import Emitter
from pimdsl.building.rewriting import move
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.dialects.weights import crossbars_used
from pimdsl.ir.shapes import is_static, shape_of
from pimdsl.transforms.spatial_fuse_computes.joining import join, writes_of
from pimdsl.transforms.spatial_fuse_computes.lanes import lane_boxes, read_boxes, reads_of


def _links(producer: GraphOp, consumer: GraphOp) -> list[tuple[SSAValue, SSAValue]] | None:
    """Each value that the consumer reads, with the one that the same lane wrote, if that holds."""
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


def _crossbars_suffice(ops: Sequence[GraphOp]) -> bool:
    chip, frames = chip_of(ops[0]), [pair for op in ops for pair in op.frame().walk()]
    uses = [(frame, op.matrix) for op, frame in frames if isinstance(op, spatial.VmmOp)]
    needs = crossbars_used(uses, ops[0].lane_count, chip.crossbar_columns)
    return max(needs) <= chip.crossbars_per_core


def _run_alike(producer: GraphOp, consumer: GraphOp) -> bool:
    return (
        type(producer) is type(consumer)
        and producer.parent is consumer.parent
        and not is_relay(producer)
        and (producer.lane_count, producer.places) == (consumer.lane_count, consumer.places)
        and not any(value.owner is producer for value in consumer.shared_outs)
    )


def _dependents_between(producer: GraphOp, consumer: GraphOp) -> list[Operation] | None:
    """The ops between the two that need the producer; None if the consumer needs one of those."""
    dependents: dict[Operation | Block, Operation] = {}
    op = producer.next_op
    while op is not consumer and op is not None:
        # A compute captures nothing, but a foreign op may.
        users = (op,) if isinstance(op, GraphOp) else op.walk()
        owners = (value.owner for user in users for value in user.operands)
        if any(owner is producer or owner in dependents for owner in owners):
            dependents[op] = op
        op = op.next_op
    is_cycle = any(value.owner in dependents for value in consumer.operands)
    return None if is_cycle else list(dependents.values())


class FuseWithProducer(RewritePattern):
    """Joins two computes if each lane of one reads just what the same lane of the other wrote."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GraphOp, rewriter: PatternRewriter) -> None:
        for producer in dict.fromkeys(value.owner for value in op.inputs):
            if not isinstance(producer, GraphOp) or not _run_alike(producer, op):
                continue
            links, dependents = _links(producer, op), _dependents_between(producer, op)
            if links is None or dependents is None:
                continue
            if op.places is None and not _crossbars_suffice([producer, op]):
                continue
            move(dependents, InsertPoint.after(op), rewriter)
            for read, written in links:
                emit = Emitter(InsertPoint.at_start(op.body.block), rewriter)
                rewriter.replace_all_uses_with(read, emit.reshape(written, shape_of(read)))
                if isinstance(read, OpResult):
                    rewriter.erase(read.op)
            join([producer, op], rewriter)
            return
