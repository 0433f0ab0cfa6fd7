"""The rules that all four computes follow."""

from collections import defaultdict

import numpy as np
from xdsl.dialects import tensor
from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.slice_rules import require_slice
from pimdsl.dialects.spatial.compute_base import ComputeOp
from pimdsl.dialects.spatial.elementwise import BinaryOp
from pimdsl.dialects.spatial.work import VmmOp, WorkOp
from pimdsl.dialects.spatial.yields import (
    BlockYieldOp,
    InParallelOp,
    ParallelInsertSliceOp,
    YieldOp,
)
from pimdsl.dialects.weights import weight_tiles
from pimdsl.ir.boxes import box_runs, first_overlap
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame, box_of, sizes_of
from pimdsl.ir.limits import MOST_OPERATIONS, MOST_TASKS, excess, least_operations
from pimdsl.ir.shapes import is_static, require, require_addressable, shape_of

Executions = list[tuple[Operation, Frame]]


def executions_of(op: ComputeOp) -> Executions:
    return [each for frame in op.frames() for each in frame.walk()]


def verify_compute(op: ComputeOp) -> Executions:
    """Returns each op of the body with its frame, for further rules."""
    _verify_signature(op)
    _verify_placement(op)
    _verify_terminators(op)
    _verify_captures(op)
    _verify_shared_outs(op)
    _verify_size(op)
    executions = executions_of(op)
    for inner, frame in executions:
        _verify_execution(inner, frame)
    _verify_writes(op, executions)
    # A scheduled compute follows its matrices anyway, to count crossbars.
    for inner, frame in executions:
        if isinstance(inner, VmmOp) and not op.SCHEDULED:
            weight_tiles(frame, inner.matrix)
    return executions


def _verify_signature(op: ComputeOp) -> None:
    require(op.body.blocks, "needs a body")
    expected = (*[IndexType()] * op.BATCH, *op.operand_types)
    require(op.body.blocks[0].arg_types == expected, "block arguments must match the operands")
    require(all(map(is_constant, op.weights)), "weights must be constants")
    require((op.lanes is not None) == op.BATCH, "a batch has lanes, and no other compute does")
    require(op.lane_count > 0, "needs at least 1 lane")
    for value in (*op.operands, *op.results):
        require(is_static(value), "its operands and results need static shapes")
        require_addressable(value)


def _verify_placement(op: ComputeOp) -> None:
    places = op.places
    if places is not None:
        count = len(places)
        require(count == op.lane_count, f"has {count} {op.PLACEMENT} for {op.lane_count} lanes")
    if (phases := op.lane_phases) is not None:
        require(not op.SCHEDULED, "takes no list of phases; it writes crossbars with its own ops")
        require(len(phases) == op.lane_count, f"has {len(phases)} phases for {op.lane_count} lanes")
        require(min(phases) >= 0, "a phase must be at least 1, or 0 for resident weights")


def _verify_terminators(op: ComputeOp) -> None:
    *earlier, last = (block.last_op for block in op.body.blocks)
    require(op.SCHEDULED or not earlier, "only a scheduled compute has several blocks")
    require(
        all(isinstance(each, BlockYieldOp) for each in earlier),
        "each phase before the last must end in spat.block_yield",
    )
    ending = InParallelOp if op.BATCH else YieldOp
    require(isinstance(last, ending | BlockYieldOp), f"must end in {ending.name}")
    assert last is not None
    if op.BATCH:
        require(op.result_types == op.shared_outs.types, "results must match shared_outs")
        require(not last.operands, "a batch yields nothing: its results are its shared_outs")
    else:
        require(not op.shared_outs, "only a batch has shared_outs")
        require(last.operand_types == op.result_types, "yields must match the results")


def _verify_captures(op: ComputeOp) -> None:
    # Once its blueprints are lowered, a core stores results in the function's host buffers.
    outer = op.parent.args if op.SCHEDULED and op.parent else ()
    defined: set[SSAValue] = {each for each in outer if isinstance(each.type, MemRefType)}
    for block in op.body.blocks:
        defined.update(block.args)
        for inner in block.walk():
            if isinstance(inner, ComputeOp):
                raise IRError(inner, "cannot stand inside another compute")
            for number, operand in enumerate(inner.operands):
                if operand not in defined and not is_constant(operand):
                    raise IRError(
                        inner,
                        f"operand #{number} comes from outside its compute, "
                        "which may capture only constants; pass it as an input",
                    )
            defined.update(inner.results)
            defined.update(arg for part in inner.regions for b in part.blocks for arg in b.args)


def _verify_shared_outs(op: ComputeOp) -> None:
    for argument in op.shared_args:
        for use in argument.uses:
            if not isinstance(use.operation, ParallelInsertSliceOp) or use.index != 1:
                raise IRError(use.operation, "reads a shared output, which lanes may only write")


def _verify_size(op: ComputeOp) -> None:
    """The rules after this one hold arrays with an element for each execution."""
    require(op.lane_count <= MOST_TASKS, excess(op.lane_count, "tasks", MOST_TASKS))
    count = op.lane_count * least_operations(op, lambda each: isinstance(each, WorkOp))
    require(count <= MOST_OPERATIONS, excess(count, "operations or more", MOST_OPERATIONS))


def _verify_execution(op: Operation, frame: Frame) -> None:
    if isinstance(op, tensor.ExtractSliceOp):
        require_slice(op, frame, op.result, op.source)
    elif isinstance(op, tensor.InsertSliceOp | ParallelInsertSliceOp):
        require_slice(op, frame, op.source, op.dest)
    elif isinstance(op, BinaryOp) and not is_static(op.result):
        lhs, rhs = (frame.stacked(sizes_of(operand)) for operand in op.operands)
        for bad in np.flatnonzero((lhs != rhs).any(axis=1))[:1]:
            raise IRError(op, f"its inputs have shapes {lhs[bad].tolist()} and {rhs[bad].tolist()}")


def _verify_writes(op: ComputeOp, executions: Executions) -> None:
    writes: defaultdict[SSAValue, Executions] = defaultdict(list)
    for inner, frame in executions:
        if isinstance(inner, ParallelInsertSliceOp):
            if inner.dest not in op.shared_args:
                raise IRError(inner, "can only write into one of its batch's shared_outs")
            writes[inner.dest].append((inner, frame))
    for shared, each in writes.items():
        _require_disjoint(shared, each)


def _require_disjoint(shared: SSAValue, writes: Executions) -> None:
    offsets = np.concatenate([frame.stacked(box_of(op).offsets) for op, frame in writes])
    sizes = np.concatenate([frame.stacked(box_of(op).sizes) for op, frame in writes])
    if (clash := first_overlap(box_runs(shape_of(shared), offsets, sizes))) is None:
        return
    first, second = np.concatenate([frame.lanes for _, frame in writes])[list(clash)]
    writer = np.searchsorted(np.cumsum([frame.count for _, frame in writes]), clash[1], "right")
    who = f"lane {first} writes" if first == second else f"lanes {first} and {second} write"
    corners = " and ".join(str(offsets[box].tolist()) for box in clash)
    raise IRError(writes[writer][0], f"{who} boxes at {corners} that overlap")
