"""What the lanes of a compute cost: time, crossbars and scratch memory."""

from collections.abc import Collection
from math import prod

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import spatial
from pimdsl.dialects.spatial.work import BinaryOp, ClampOp, ReductionOp, UnaryOp, WorkOp
from pimdsl.ir.executions import Frame
from pimdsl.ir.shapes import shape_of
from pimdsl.target.costs import Amount, Costs

_RESHAPES = (tensor.CollapseShapeOp, tensor.ExpandShapeOp)
_ALLOCATING = (
    WorkOp,
    tensor.EmptyOp,
    tensor.SplatOp,
    tensor.PadOp,
    tensor.ConcatOp,
    spatial.BlueprintOp,
)


def _unshaped(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, _RESHAPES):
        value = value.owner.operands[0]
    return value


def _is_borrowed(value: SSAValue) -> bool:
    """Whether a value lies in another's buffer, so that handing it on takes a copy."""
    return isinstance(_unshaped(value).owner, tensor.ExtractSliceOp)


def _strided_copy(costs: Costs, size: Amount, run: int, last: int) -> Amount:
    """`run` elements are contiguous on both sides; else a gather makes `last` at a time."""
    return size // run * costs.copy(run) if run > 1 else size // last * costs.vector(last, 1)


def _time(op: Operation, frame: Frame, costs: Costs) -> Amount:
    match op:
        case spatial.VmmOp():
            return costs.mvmul(-(-shape_of(op.matrix)[1] // costs.chip.crossbar_columns))
        case spatial.SoftmaxOp():
            return 4 * costs.vector(frame.sizes(op.input), 1)
        case BinaryOp() | UnaryOp() | ClampOp() | ReductionOp():
            return costs.vector(frame.sizes(op.operands[0]), len(op.operands))
        case spatial.TransposeOp() | spatial.BroadcastOp():
            before, after = shape_of(op.input), shape_of(op.result)
            same = [a == b for a, b in zip(before, after, strict=True)]
            if isinstance(op, spatial.TransposeOp):
                same = [axis == i for i, axis in enumerate(op.permutation.get_values())]
            kept = next((i for i, holds in enumerate(reversed(same)) if not holds), len(same))
            run, longest = (
                prod(after[len(after) - kept :]),
                next((n for n in reversed(after) if n > 1), 1),
            )
            return _strided_copy(costs, frame.sizes(op.result), run, longest)
        case tensor.SplatOp():
            return costs.fill(frame.sizes(op.result))
        case tensor.InsertSliceOp() | spatial.ParallelInsertSliceOp() if _is_borrowed(op.source):
            return costs.copy(frame.sizes(op.source))
        case scf.ForOp():
            return sum(costs.copy(frame.sizes(x)) for x in op.iter_args if _is_borrowed(x))
        case tensor.PadOp() | tensor.ConcatOp() | spatial.ConcatOp() | spatial.BlueprintOp():
            return costs.copy(frame.sizes(op.result))
        case _:
            return 0


def lane_times(frame: Frame, costs: Costs) -> NDArray[np.float64]:
    """The ns that each lane of a body takes, once its inputs are in local memory."""
    total = np.zeros(frame.count)
    for op, inner in frame.walk():
        time = _time(op, inner, costs)
        if np.any(time):
            time = np.broadcast_to(time + len(op.operands) * costs.cycle / 2, inner.count)
            total += np.bincount(inner.lanes, time, frame.count)
    return total


def scratch_elements(frame: Frame, handed_over: Collection[SSAValue]) -> int:
    """About the most local memory that a lane's temporaries take at once.

    What is built in place, in one of the values `handed_over` or in another temporary, takes none.
    """
    in_place = {origin for value in handed_over for origin in _built_from(value)}
    peak, live = 0, dict[SSAValue, int]()
    ops = list(frame.block.ops)
    last_use = {x: op for op in ops for inner in op.walk() for x in map(_buffer, inner.operands)}
    in_place.update(
        origin
        for op in ops
        if isinstance(op, tensor.InsertSliceOp)
        for origin in _built_from(op.source)
    )
    for op in ops:
        for result in op.results:
            if (
                isinstance(op, _ALLOCATING)
                and isinstance(result.type, TensorType)
                and result not in in_place
            ):
                live[result] = int(frame.sizes(result).max(initial=0))
        nested = max((scratch_elements(child, ()) for child in frame.children(op)), default=0)
        peak = max(peak, sum(live.values()) + nested)
        live = {value: size for value, size in live.items() if last_use.get(value, op) is not op}
    return peak


def _updated(value: SSAValue) -> SSAValue | None:
    """The tensor of which `value` is a reshaped or a later state."""
    op = value.owner
    if isinstance(op, _RESHAPES):
        return op.operands[0]
    if isinstance(op, tensor.InsertSliceOp):
        return op.dest
    return op.iter_args[op.results.index(value)] if isinstance(op, scf.ForOp) else None


def _built_from(value: SSAValue) -> list[SSAValue]:
    chain = [value]
    while (earlier := _updated(chain[-1])) is not None:
        chain.append(earlier)
    return chain


def _buffer(value: SSAValue) -> SSAValue:
    while isinstance((value := _built_from(value)[-1]).owner, tensor.ExtractSliceOp):
        value = value.owner.source
    return value
