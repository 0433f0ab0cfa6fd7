"""The rules of upstream ops that MLIR holds and xDSL does not: types that agree, and bounds."""

from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.dialects import arith, memref, scf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerAttr, ShapedType
from xdsl.dialects.utils.reshape_ops_utils import verify_reshape_like_types
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsolatedFromAbove

from pimdsl.dialects.pim.constants import LookupOp
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.spatial.computes import ComputeOp
from pimdsl.ir.boxes import first_outside
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame, Index, box_of, require_box_inside, sizes_of
from pimdsl.ir.shapes import is_static, require, require_shape, shape_of, size_of


def verify_types(op: Operation) -> None:
    match op:
        case tensor.ExtractSliceOp() | memref.SubviewOp():
            _require_part(op, op.result, op.source)
        case tensor.InsertSliceOp():
            _require_part(op, op.source, op.dest)
            require(op.result.type == op.dest.type, "the result must have the destination's type")
        case tensor.CollapseShapeOp():
            _require_same_elements(op.src, op.result)
            assert isinstance(op.src.type, ShapedType) and isinstance(op.result.type, ShapedType)
            verify_reshape_like_types(op.result.type, op.src.type, op.reassociation)
        case tensor.ExpandShapeOp():
            _require_same_elements(op.src, op.result)
            require_shape("the result", op.result, op.static_output_shape.get_values())
        case tensor.PadOp():
            _require_same_elements(op.source, op.result)
            amounts = (*op.static_low.get_values(), *op.static_high.get_values())
            require(all(n >= 0 or n == DYNAMIC_INDEX for n in amounts), "pads cannot be negative")
        case tensor.EmptyOp():
            unknown = shape_of(op.tensor).count(DYNAMIC_INDEX)
            require(len(op.operands) == unknown, f"needs {unknown} sizes, one for each `?`")
        case arith.ConstantOp(value=IntegerAttr(type=IndexType()) as number):
            require(-(2**63) <= number.value.data < 2**63, "an index has at most 64 bits")
        case scf.IfOp():
            for region in op.regions:
                last = region.block.last_op if region.blocks else None
                yielded = last.operand_types if last else ()
                require(yielded == op.result_types, "each branch must yield its result types")
        case scf.ForOp():
            carried = tuple(value.type for value in op.iter_args)
            require(carried == op.result_types, "the results must have the carried values' types")


def _require_same_elements(first: SSAValue, second: SSAValue) -> None:
    kinds = {getattr(value.type, "element_type", None) for value in (first, second)}
    require(len(kinds) == 1, "cannot change the element type")


def _require_part(op: Operation, part: SSAValue, whole: SSAValue) -> None:
    _require_same_elements(part, whole)
    box, rank = box_of(op), len(shape_of(whole))
    require(all(len(each) == rank for each in box), f"needs {rank} offsets, sizes and strides")
    sizes = [size if isinstance(size, int) else DYNAMIC_INDEX for size in box.sizes]
    require(
        _drops_only_ones(sizes, shape_of(part)),
        f"{part.type} does not have the box's sizes, with or without those that are 1",
    )


def _drops_only_ones(sizes: Sequence[int], shape: Sequence[int]) -> bool:
    remaining = list(shape)
    for size in sizes:
        if remaining[:1] == [size]:
            remaining.pop(0)
        elif size != 1:
            return False
    return not remaining


def executed_ops(root: Operation) -> Iterator[tuple[Operation, Frame]]:
    """Each op inside `root`, with all its executions. Unknown control flow counts as one."""
    for frame in _outermost_frames(root):
        yield from _ops_in(frame)


def _outermost_frames(op: Operation) -> list[Frame]:
    if isinstance(op, ComputeOp):
        return [Frame.of_lanes(block, op.lane, op.lane_count) for block in op.body.blocks]
    if isinstance(op, CoreBase):
        return [Frame.of_lanes(op.body.block, op.lane, len(op.core_ids))]
    return [Frame.of_lanes(block, None, 1) for region in op.regions for block in region.blocks]


def _ops_in(frame: Frame) -> Iterator[tuple[Operation, Frame]]:
    for op in frame.block.ops:
        yield op, frame
        for child in _inner_frames(op, frame):
            yield from _ops_in(child)


def _inner_frames(op: Operation, frame: Frame) -> list[Frame]:
    if isinstance(op, ComputeOp | CoreBase) or op.has_trait(IsolatedFromAbove):
        return _outermost_frames(op)
    try:
        return frame.children(op)
    except IRError:
        return _outermost_frames(op)


def verify_bounds(op: Operation, frame: Frame) -> None:
    """Holds wherever the indices are known. Host code may have others, and cores refuse them."""
    match op:
        case tensor.ExtractSliceOp() | memref.SubviewOp():
            _verify_box(op, frame, op.source)
        case tensor.InsertSliceOp():
            _verify_box(op, frame, op.dest)
        case memref.ReinterpretCastOp():
            _verify_cast(op, frame)
        case tensor.ExtractOp() if is_static(op.tensor) and _are_known(frame, op.indices):
            at = frame.stacked(op.indices)
            require(at.shape[1] == len(shape_of(op.tensor)), "needs an index for each axis")
            if (bad := first_outside(shape_of(op.tensor), at, np.ones_like(at))) is not None:
                raise IRError(op, f"reads {at[bad].tolist()}, which is outside its tensor")
        case LookupOp() if op.columns and _are_known(frame, [op.row]):
            frame(op.columns[0])


def _are_known(frame: Frame, indices: Sequence[Index]) -> bool:
    try:
        frame.stacked(indices)
    except IRError:
        return False
    return True


def _verify_box(op: Operation, frame: Frame, whole: SSAValue) -> None:
    try:
        limits = sizes_of(whole)
    except IRError:
        return
    if all(_are_known(frame, indices) for indices in (*box_of(op), limits)):
        require_box_inside(op, frame, whole)


def _verify_cast(op: memref.ReinterpretCastOp, frame: Frame) -> None:
    box, buffer = box_of(op), op.source
    # A cast counts from the start of the whole buffer, whatever view of it is given.
    while isinstance(buffer.owner, memref.SubviewOp | memref.ReinterpretCastOp):
        buffer = buffer.owner.source
    if not (is_static(buffer) and all(_are_known(frame, indices) for indices in box)):
        return
    offsets, sizes, strides = map(frame.stacked, box)
    reach = (sizes - 1) * strides
    first = offsets[:, 0] + np.minimum(reach, 0).sum(axis=1)
    last = offsets[:, 0] + np.maximum(reach, 0).sum(axis=1)
    outside = ((first < 0) | (last >= size_of(buffer))) & sizes.all(axis=1)
    for bad in np.flatnonzero(outside)[:1]:
        raise IRError(
            op, f"covers elements {first[bad]} to {last[bad]} of a buffer of {size_of(buffer)}"
        )
