"""What the lanes of a compute cost: time, crossbars and scratch memory."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from pimdsl.analysis.program_order import program_order
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import ConstantBase
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.dialects.weights import weight_tiles
from pimdsl.ir.elements import bits_per_element, bytes_per_element, is_data
from pimdsl.ir.executions import CONTROL_FLOW, Frame, GivesIndices
from pimdsl.ir.interfaces import HasCost, no_cost
from pimdsl.target.bursts import burst_time
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount, Costs, Stages

_RESHAPES = (tensor.CollapseShapeOp, tensor.ExpandShapeOp)
_WITHOUT_INSTRUCTIONS = (
    *_RESHAPES,
    *CONTROL_FLOW,
    GivesIndices,
    ConstantBase,
    arith.ConstantOp,
    tensor.CastOp,
    tensor.DimOp,
    tensor.EmptyOp,
    tensor.ExtractOp,
    tensor.ExtractSliceOp,
)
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


def _time(op: Operation, frame: Frame, costs: Costs) -> Amount:
    """Our ops say what they cost. Those of other dialects cannot, so their costs are here."""

    def at_width(value: SSAValue) -> Costs:
        return costs.at(bits_per_element(value, costs.chip))

    def copy(value: SSAValue) -> Amount:
        return at_width(value).copy(frame.sizes(value))

    match op:
        case HasCost():
            return op.time(frame, costs)
        case tensor.SplatOp():
            return at_width(op.result).fill(frame.sizes(op.result))
        case tensor.InsertSliceOp() | spatial.ParallelInsertSliceOp():
            return copy(op.source) if _is_borrowed(op.source) else 0
        case scf.ForOp():
            return sum(copy(value) for value in op.iter_args if _is_borrowed(value))
        case tensor.PadOp() | tensor.ConcatOp() | spatial.BlueprintOp():
            return copy(op.result)
    if _is_free(op):
        return 0
    raise no_cost(op)


def _is_free(op: Operation) -> bool:
    """Whether it leaves no instruction: a view, a constant, a branch, or work on indices."""
    return (
        isinstance(op, _WITHOUT_INSTRUCTIONS)
        or op.has_trait(IsTerminator, value_if_unregistered=False)
        or (op.dialect_name() in ("arith", "affine") and not any(map(is_data, op.results)))
    )


def lane_times(frame: Frame, costs: Costs) -> NDArray[np.float64]:
    """The ns that each lane of a body takes, once its inputs are in local memory."""
    total = np.zeros(frame.count)
    for op, inner in frame.walk():
        time = _time(op, inner, costs)
        if np.count_nonzero(time):
            # About every other operand needs an `sldi` for its address.
            time = np.full(inner.count, time + len(op.operands) * costs.cycle / 2)
            total += np.bincount(inner.lanes, time, frame.count)
    return total - _overlapped(frame, costs) if costs.chip.core_config.rob_size > 1 else total


def _overlapped(frame: Frame, costs: Costs) -> Amount:
    """The ns that each lane saves where crossbar calls follow each other with no work between."""
    _, placed = program_order(frame, lambda op: isinstance(op, HasCost))
    columns: list[NDArray[np.float64]] = []
    banks: dict[SSAValue, int] = {}
    for op, inner, positions in placed:
        if isinstance(op, spatial.VmmOp) and inner.count:
            tiles = weight_tiles(inner, op.matrix)
            bank = banks.setdefault(tiles.constant, len(banks))
            each = (positions, inner.lanes, bank, tiles.offsets, *op.stages(costs))
            columns.append(np.stack(np.broadcast_arrays(*each)).astype(float))
    if not columns:
        return 0
    calls = np.concatenate(columns, axis=1)
    positions, lanes, bank, offsets, *stages = calls[:, np.argsort(calls[0])]
    starts_burst = (np.diff(positions, prepend=-2) > 1) | (np.diff(lanes, prepend=-1) > 0)
    burst = np.cumsum(starts_burst) - 1
    counts = np.bincount(burst)
    by_group = np.stack([offsets, bank, burst])
    by_group = by_group[:, np.lexsort(by_group)]
    groups = np.bincount(burst, np.diff(by_group, prepend=-1).any(axis=0))
    mean_call = Stages(*(np.bincount(burst, stage) / counts for stage in stages))
    saved = counts * sum(mean_call, costs.issue) - burst_time(costs, mean_call, counts, groups)
    return np.bincount(lanes[starts_burst].astype(np.int64), saved, frame.count)


def scratch_bytes(frame: Frame, handed_over: Collection[SSAValue], chip: Chip) -> int:
    """About the most local memory that a lane's temporaries take at once."""
    return max(scratch_by_op(frame, handed_over, chip), default=0)


def scratch_by_op(frame: Frame, handed_over: Collection[SSAValue], chip: Chip) -> list[int]:
    """About the local memory that a lane's temporaries take while each op of the block runs.

    What is built in place, in one of the values `handed_over` or in another temporary, takes none.
    """
    in_place = {origin for value in handed_over for origin in built_from(value)}
    taken, live = list[int](), dict[SSAValue, int]()
    ops = list(frame.block.ops)
    last_use = {x: op for op in ops for inner in op.walk() for x in map(_buffer, inner.operands)}
    in_place.update(
        origin
        for op in ops
        if isinstance(op, tensor.InsertSliceOp)
        for origin in built_from(op.source)
    )
    for op in ops:
        for result in op.results:
            if (
                isinstance(op, _ALLOCATING)
                and isinstance(result.type, TensorType)
                and result not in in_place
            ):
                elements = int(frame.sizes(result).max(initial=0))
                live[result] = elements * bytes_per_element(result, chip)
        nested = max((scratch_bytes(child, (), chip) for child in frame.children(op)), default=0)
        taken.append(sum(live.values()) + nested)
        live = {value: size for value, size in live.items() if last_use.get(value, op) is not op}
    return taken


def _updated(value: SSAValue) -> SSAValue | None:
    """The tensor of which `value` is a reshaped or a later state."""
    op = value.owner
    if isinstance(op, _RESHAPES):
        return op.operands[0]
    if isinstance(op, tensor.InsertSliceOp):
        return op.dest
    return op.iter_args[op.results.index(value)] if isinstance(op, scf.ForOp) else None


def built_from(value: SSAValue) -> list[SSAValue]:
    chain = [value]
    while (earlier := _updated(chain[-1])) is not None:
        chain.append(earlier)
    return chain


def _buffer(value: SSAValue) -> SSAValue:
    while isinstance((value := built_from(value)[-1]).owner, tensor.ExtractSliceOp):
        value = value.owner.source
    return value
