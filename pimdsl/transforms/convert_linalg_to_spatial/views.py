"""The `tensor` ops that stand between linalg ops."""

from math import prod

import numpy as np
from xdsl.dialects import tensor
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.ir.executions import box_of
from pimdsl.ir.shapes import require, shape_of, size_of
from pimdsl.ir.syntax import Ints
from pimdsl.transforms.convert_linalg_to_spatial.operands import (
    Draft,
    Value,
    extent,
    require_floats,
)


def convert_reshape(build: Draft, op: Operation) -> list[Value | None]:
    source, result = op.operands[0], op.results[0]
    require_floats(result)
    require_floats(source)
    require(size_of(source) == size_of(result), "it changes the number of elements")
    if (known := build.known(source)) is not None:
        return [known.reshape(shape_of(result))]  # keeps the repeats that it can
    return [build.reshape(build.whole(source), shape_of(result) or (1,))]


def convert_splat(build: Draft, op: tensor.SplatOp) -> list[Value | None]:
    require_floats(op.result)
    return [build.reshape(build.read(op.input), [1] * max(len(shape_of(op.result)), 1))]


def convert_concat(build: Draft, op: tensor.ConcatOp) -> list[Value | None]:
    require_floats(op.result)
    parts = [build.whole(value) for value in op.inputs]
    return [build.plan(spat.ConcatPlanOp(parts, op.dim.value.data))]


def _box_indices(op: Operation, whole: SSAValue) -> list[Ints]:
    """For each axis of `whole`, the indices that the op's box covers."""
    covered = []
    for box, limit in zip(zip(*box_of(op), strict=True), shape_of(whole), strict=True):
        numbers = [index for index in box if isinstance(index, int)]
        require(len(numbers) == len(box), "its box must be static")
        offset, size, stride = numbers
        covered.append(offset + np.arange(size) * stride)
        require(covered[-1].min() >= 0 and covered[-1].max() < limit, "it is out of bounds")
    return covered


def convert_slice(build: Draft, op: tensor.ExtractSliceOp) -> list[Value | None]:
    require_floats(op.result)
    value = build.whole(op.source)
    for axis, indices in enumerate(_box_indices(op, op.source)):
        value = build.gather(value, axis, indices)
    return [build.reshape(value, shape_of(op.result) or (1,))]


def convert_insert_slice(build: Draft, op: tensor.InsertSliceOp) -> list[Value | None]:
    """Into a tensor of one constant, it is a pad. Gaps between strides are copies of that pad."""
    require_floats(op.result)
    part, shape = build.whole(op.source), shape_of(op.result)
    box, rest = _box_indices(op, op.dest), build.read(op.dest)
    part = build.reshape(part, [len(indices) for indices in box] or (1,))
    fill = rest.item() if isinstance(rest, np.ndarray) and prod(extent(rest)) == 1 else None
    margins, inside = dict[int, tuple[int, int]](), np.array(True)
    for axis, (indices, size) in enumerate(zip(box, shape, strict=True)):
        sources = np.full(size, len(indices))
        sources[indices] = np.arange(len(indices))
        inside = inside[..., None] & (sources < len(indices)) if fill is None else inside
        if (np.diff(indices) == 1).all():
            margins[axis] = int(indices[0]), size - int(indices[-1]) - 1
        else:
            part = build.gather(build.pad(part, {axis: (0, 1)}, fill or 0), axis, sources)
    part = build.pad(part, margins, fill or 0)
    if fill is not None:
        return [part]
    return [build.add(part, build.choose(inside, np.zeros(1, np.float32), build.whole(op.dest)))]


def convert_pad(build: Draft, op: tensor.PadOp) -> list[Value | None]:
    require_floats(op.result)
    low, high = op.static_low.get_values(), op.static_high.get_values()
    require(min(low + high, default=0) >= 0, "its pads must be static, and not negative")
    ending = op.region.block.last_op
    assert ending is not None
    fill = build.known(ending.operands[0])
    require(fill is not None, "it must pad with a constant")
    assert fill is not None
    margins = dict(enumerate(zip(low, high, strict=True)))
    return [build.pad(build.whole(op.source), margins, fill.item())]


VIEWS = {
    tensor.CastOp.name: convert_reshape,
    tensor.CollapseShapeOp.name: convert_reshape,
    tensor.ExpandShapeOp.name: convert_reshape,
    tensor.ReshapeOp.name: convert_reshape,
    tensor.ConcatOp.name: convert_concat,
    tensor.ExtractSliceOp.name: convert_slice,
    tensor.InsertSliceOp.name: convert_insert_slice,
    tensor.PadOp.name: convert_pad,
    tensor.SplatOp.name: convert_splat,
}
