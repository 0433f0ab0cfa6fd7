"""The pass that puts all work into computes, and joins those that run on the same lanes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects import tensor
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, BlockArgument, Operation, OpResult, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.dialects import spatial
from pimdsl.dialects.diagnostics import LAYER, IRError, layer_of
from pimdsl.dialects.executions import box_of
from pimdsl.dialects.pim.constants import is_constant, splat_value
from pimdsl.dialects.pim.module import chip_of, entry_function
from pimdsl.dialects.shapes import is_static, shape_of
from pimdsl.dialects.spatial import GraphComputeOp, InParallelOp, ParallelInsertSliceOp, YieldOp
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.dialects.weights import crossbars_used
from pimdsl.transforms.building.emitter import INDEX, RESHAPES, Emitter
from pimdsl.transforms.rewriting import apply_patterns, erase_dead_ops


class WrapLooseOp(RewritePattern):
    """Gives an op that stands directly in the function a compute of its own."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, WorkOp) or not isinstance(op.parent_op(), FuncOp):
            return
        body, weights, inputs = [op], list[SSAValue](), list(op.operands)
        if isinstance(op, spatial.VmmOp):
            weights = [inputs.pop()]
            while isinstance(view := weights[0].owner, (tensor.ExtractSliceOp, *RESHAPES)):
                body.insert(0, view)
                weights = [view.operands[0]]
            if not is_constant(weights[0]):
                raise IRError(op, "its matrix must be a constant, since crossbars are written once")
        operands = [*weights, *dict.fromkeys(inputs)]
        block = Block(arg_types=[value.type for value in operands])
        mapper: dict[SSAValue, SSAValue] = dict(zip(operands, block.args, strict=True))
        block.add_ops(each.clone(mapper) for each in body)
        block.add_op(YieldOp(*(mapper[result] for result in op.results)))
        compute = GraphComputeOp(
            weights, operands[len(weights) :], Region(block), result_types=op.result_types
        )
        _inherit(compute, op)
        rewriter.replace(op, compute)


def _inherit(new: Operation, old: Operation) -> None:
    new.location = old.location
    if (layer := layer_of(old)) is not None:
        new.attributes[LAYER] = StringAttr(layer)


class PullInSplat(RewritePattern):
    """Makes a constant with a single value where it is used, if that is no dearer than keeping it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GraphOp, rewriter: PatternRewriter) -> None:
        for value, argument in zip(op.inputs, op.input_args, strict=True):
            fill = splat_value(value)
            if fill is None or (fill != 0 and op.lane_count > 1) or not argument.uses:
                continue
            users = [use.operation for use in argument.uses]
            sliced = all(
                isinstance(each, tensor.ExtractSliceOp) and not each.sizes for each in users
            )
            for read in [each.results[0] for each in users] if sliced else [argument]:
                emit = Emitter(InsertPoint.at_start(op.body.block))
                if isinstance(read, OpResult):
                    emit = Emitter(InsertPoint.before(read.op))
                read.replace_all_uses_with(emit.filled(fill, *shape_of(read)))
                if isinstance(read, OpResult):
                    rewriter.erase(read.op)
            _rebuild([op], rewriter)
            return


def _written(op: GraphOp, index: int) -> list[tuple[Operation, SSAValue]]:
    """The ops that give a result, each with the value that it gives."""
    if isinstance(last := op.body.block.last_op, YieldOp):
        return [(last, last.values[index])]
    users = (use.operation for use in op.shared_args[index].uses)
    return [(each, each.source) for each in users if isinstance(each, ParallelInsertSliceOp)]


def _boxes(op: GraphOp, user: Operation | None, whole: SSAValue) -> np.ndarray:
    """For each lane, the offsets, sizes and strides of what `user` takes from or puts in `whole`."""
    shape = shape_of(whole)
    if isinstance(user, tensor.ExtractSliceOp | ParallelInsertSliceOp):
        return op.frame().stacked([index for indices in box_of(user) for index in indices])
    return op.frame().stacked([*[0] * len(shape), *shape, *[1] * len(shape)])


def _reads(consumer: GraphOp, argument: BlockArgument) -> list[SSAValue]:
    users = [use.operation for use in argument.uses]
    body = consumer.body.block
    if all(isinstance(each, tensor.ExtractSliceOp) and each.parent is body for each in users):
        return [each.results[0] for each in users]
    return [argument]


def _links(producer: GraphOp, consumer: GraphOp) -> list[tuple[SSAValue, SSAValue]] | None:
    """Each value that the consumer reads, with the one that the same lane wrote, if that holds."""
    links = []
    for value, argument in zip(consumer.inputs, consumer.input_args, strict=True):
        if not isinstance(value, OpResult) or value.op is not producer:
            continue
        writes = _written(producer, value.index)
        if len(writes) != 1 or not is_static(writes[0][1]):
            return None
        made = _boxes(producer, writes[0][0], value)
        for read in _reads(consumer, argument):
            taken = _boxes(consumer, read.op if isinstance(read, OpResult) else None, value)
            if not is_static(read) or not np.array_equal(made, taken):
                return None
            links.append((read, writes[0][1]))
    return links


def _crossbars_suffice(ops: Sequence[GraphOp]) -> bool:
    chip, frames = chip_of(ops[0]), [pair for op in ops for pair in op.frame().walk()]
    uses = [(frame, op.matrix) for op, frame in frames if isinstance(op, spatial.VmmOp)]
    return (
        max(crossbars_used(uses, ops[0].lane_count, chip.crossbar_columns))
        <= chip.crossbars_per_core
    )


def _dependents_between(producer: GraphOp, consumer: GraphOp) -> list[Operation] | None:
    """The ops between the two that need the producer; None if the consumer needs one of those."""
    dependents: dict[Operation | Block, Operation] = {}
    op = producer.next_op
    while op is not consumer and op is not None:
        if any(x.owner is producer or x.owner in dependents for x in op.operands):
            dependents[op] = op
        op = op.next_op
    return (
        None if any(x.owner in dependents for x in consumer.operands) else list(dependents.values())
    )


class FuseWithProducer(RewritePattern):
    """Joins two computes if each lane of one reads just what the same lane of the other wrote."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GraphOp, rewriter: PatternRewriter) -> None:
        for producer in dict.fromkeys(value.owner for value in op.inputs):
            if not isinstance(producer, type(op)) or producer.lane_count != op.lane_count:
                continue
            if producer.places != op.places or any(x.owner is producer for x in op.shared_outs):
                continue
            links, dependents = _links(producer, op), _dependents_between(producer, op)
            if links is None or dependents is None:
                continue
            if op.places is None and not _crossbars_suffice([producer, op]):
                continue
            for dependent in reversed(dependents):
                dependent.detach()
                Rewriter.insert_op(dependent, InsertPoint.after(op))
            for read, written in links:
                emit = Emitter(InsertPoint.at_start(op.body.block))
                read.replace_all_uses_with(emit.reshape(written, shape_of(read)))
                if isinstance(read, OpResult):
                    rewriter.erase(read.op)
            _rebuild([producer, op], rewriter)
            return


def _rebuild(ops: Sequence[GraphOp], rewriter: PatternRewriter) -> None:
    """Replaces computes by one that runs their bodies in turn, less unused operands and results."""
    last = ops[-1]
    block = Block(arg_types=[INDEX] * last.BATCH)

    def bind(pairs: list[tuple[SSAValue, BlockArgument]], *, share: bool = True) -> list[SSAValue]:
        bound: dict[object, tuple[SSAValue, BlockArgument]] = {}
        for value, old in (pair for pair in pairs if pair[1].uses or not share):
            key = value if share else old
            if key not in bound:
                bound[key] = value, block.insert_arg(value.type, len(block.args))
                bound[key][1].name_hint = old.name_hint
            old.replace_all_uses_with(bound[key][1])
        return [value for value, _ in bound.values()]

    kept = [r for op in ops for r in op.results if any(use.operation not in ops for use in r.uses)]
    writes = [pair for r in kept for pair in _written(r.op, r.index)]  # pyright: ignore
    weights = bind([pair for op in ops for pair in zip(op.weights, op.weight_args, strict=True)])
    inputs = bind([pair for op in ops for pair in zip(op.inputs, op.input_args, strict=True)])
    pairs = {
        r: pair
        for op in ops
        for r, *pair in zip(op.results, op.shared_outs, op.shared_args, strict=False)
    }
    shared = bind([tuple(pairs[r]) for r in kept if r in pairs], share=False)
    for op in ops:
        if op.lane is not None:
            op.lane.replace_all_uses_with(block.args[0])
            block.args[0].name_hint = op.lane.name_hint
        for inner in list(op.body.block.ops)[:-1]:
            inner.detach()
            block.add_op(inner)
    if last.BATCH:
        for write, _ in writes:
            write.detach()
        block.add_op(InParallelOp(Region(Block([write for write, _ in writes]))))
    else:
        block.add_op(YieldOp(*(value for _, value in writes)))
    fused = type(last)(
        weights,
        inputs,
        Region(block),
        shared_outs=shared,
        result_types=[result.type for result in kept],
        lanes=last.lane_count if last.BATCH else None,
        placement=last.places,
    )
    _inherit(fused, ops[0])
    rewriter.insert(fused, InsertPoint.before(last))
    for old, new in zip(kept, fused.results, strict=True):
        rewriter.replace_all_uses_with(old, new)
    for op in reversed(ops):
        rewriter.erase(op, safe_erase=False)


@dataclass(frozen=True)
class SpatialFuseComputesPass(ModulePass):
    """Wraps loose ops in computes, merges computes, and pulls cheap constants inside.

    Two computes merge if they have the same lanes and groups, each lane of the second reads exactly
    what the same lane of the first wrote, no cycle results, and a core's crossbars suffice.

    ```mlir
    func.func @main(%x: tensor<8xf32>) -> tensor<4xf32> {
      %w = pim.constant #pim.values<[0.5]> : tensor<8x4xf32>
      %y = spat.vmm %x, %w : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
      %z = spat.tanh %y : tensor<4xf32>
      func.return %z : tensor<4xf32>
    }
    ```
    """

    name = "spatial-fuse-computes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        apply_patterns(function, [WrapLooseOp()], repeat=False)
        erase_dead_ops(function)
        apply_patterns(function, [FuseWithProducer(), PullInSplat()])
        erase_dead_ops(function)
