"""Replacing computes by one that runs their bodies in turn."""

from collections.abc import Iterable, Sequence

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from pimdsl.building.rewriting import move
from pimdsl.dialects.spatial import InParallelOp, ParallelInsertSliceOp, YieldOp
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.ir.diagnostics import LAYER, layer_of


def inherit(new: Operation, old: Operation) -> None:
    new.location = old.location
    if (layer := layer_of(old)) is not None:
        new.attributes[LAYER] = StringAttr(layer)


def writes_of(op: GraphOp, index: int) -> list[tuple[Operation, SSAValue]]:
    """The ops that give a result, each with the value that it gives."""
    if isinstance(last := op.body.block.last_op, YieldOp):
        return [(last, last.values[index])]
    users = (use.operation for use in op.shared_args[index].uses)
    return [(each, each.source) for each in users if isinstance(each, ParallelInsertSliceOp)]


_Binding = tuple[SSAValue, BlockArgument]


def _bind_used(
    block: Block, bindings: Iterable[_Binding], rewriter: PatternRewriter
) -> list[SSAValue]:
    """Gives `block` one argument for each operand that some body uses."""
    arguments: dict[SSAValue, SSAValue] = {}
    for value, old in bindings:
        if old.uses:
            if value not in arguments:
                arguments[value] = _new_argument(block, old)
            rewriter.replace_all_uses_with(old, arguments[value])
    return list(arguments)


def _new_argument(block: Block, old: BlockArgument) -> SSAValue:
    new = block.insert_arg(old.type, len(block.args))
    new.name_hint = old.name_hint
    return new


def _ending(
    writes: Sequence[tuple[Operation, SSAValue]], rewriter: PatternRewriter, *, in_batch: bool
) -> Operation:
    if not in_batch:
        return YieldOp(*(value for _, value in writes))
    move((write for write, _ in writes), InsertPoint.at_end(block := Block()), rewriter)
    return InParallelOp(Region(block))


def join(ops: Sequence[GraphOp], rewriter: PatternRewriter) -> None:
    """The new compute stands where the last one did, and has no unused operands or results."""
    last, block, members = ops[-1], Block(), set(ops)
    kept = [
        (op, result)
        for op in ops
        for result in op.results
        if any(use.operation not in members for use in result.uses)
    ]
    lanes = [op.lane for op in ops if op.lane is not None]
    for lane in lanes:
        shared_lane = block.args[0] if block.args else _new_argument(block, lane)
        rewriter.replace_all_uses_with(lane, shared_lane)
    weight_bindings = (x for op in ops for x in zip(op.weights, op.weight_args, strict=True))
    weights = _bind_used(block, weight_bindings, rewriter)
    input_bindings = (x for op in ops for x in zip(op.inputs, op.input_args, strict=True))
    inputs = _bind_used(block, input_bindings, rewriter)
    writes = [write for op, result in kept for write in writes_of(op, result.index)]
    shared_outs: list[SSAValue] = []
    for op, result in kept if last.BATCH else ():
        old = op.shared_args[result.index]
        rewriter.replace_all_uses_with(old, _new_argument(block, old))
        shared_outs.append(op.shared_outs[result.index])
    for op in ops:
        move(list(op.body.block.ops)[:-1], InsertPoint.at_end(block), rewriter)
    block.add_op(_ending(writes, rewriter, in_batch=last.BATCH))
    phases = [op.lane_phases for op in ops if op.lane_phases]
    joined = type(last)(
        weights,
        inputs,
        Region(block),
        shared_outs=shared_outs,
        result_types=[result.type for _, result in kept],
        lanes=last.lane_count if last.BATCH else None,
        placement=last.places,
        phases=np.max(phases, axis=0).tolist() if phases else None,
    )
    inherit(joined, next(filter(layer_of, ops), ops[0]))
    rewriter.insert(joined, InsertPoint.before(last))
    for (_, result), new in zip(kept, joined.results, strict=True):
        rewriter.replace_all_uses_with(result, new)
    for op in reversed(ops):
        rewriter.erase(op, safe_erase=False)
