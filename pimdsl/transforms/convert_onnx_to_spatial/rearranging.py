"""Ops that move elements, and Resize, which weighs a few moved copies."""

from math import prod

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.plans import Lowering, PlanBuilder
from pimdsl.dialects import onnx
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.onnx.base import axis_in
from pimdsl.dialects.onnx.rearranging import BlockOp
from pimdsl.ir.shapes import shape_of, size_of
from pimdsl.ir.syntax import ints_of
from pimdsl.target.functions import Kernel


def _concat(build: PlanBuilder, op: onnx.ConcatOp, first: SSAValue, *others: SSAValue) -> SSAValue:
    axis = axis_in(op.axis, len(shape_of(op.result)))
    return build.plan(spat.ConcatPlanOp([first, *others], axis)) if others else first


def _slice(build: PlanBuilder, op: onnx.SliceOp, x: SSAValue) -> SSAValue:
    for axis, taken in enumerate(op.ranges()):
        x = build.gather(x, axis, taken)
    return x


def _gather(build: PlanBuilder, op: onnx.GatherOp, x: SSAValue) -> SSAValue:
    axis = axis_in(op.axis, len(shape_of(x)))
    return build.gather(x, axis, ints_of(op.indices) % shape_of(x)[axis])


def _embedding(
    build: PlanBuilder, op: onnx.EmbeddingOp, table: SSAValue, indices: SSAValue
) -> SSAValue:
    """What an index picks becomes one row, so that a load can fetch it."""
    shape, axis, count = shape_of(table), op.front_axis(), size_of(indices)
    before, after = prod(shape[:axis]), prod(shape[axis + 1 :])
    rows = build.shuffle(table, (before, op.rows, after), (1, 0, 2), (op.rows, before * after))
    picked = build.plan(spat.EmbeddingPlanOp(build.reshape(indices, (count, 1)), rows))
    return build.shuffle(picked, (count, before, after), (1, 0, 2), shape_of(op.result) or (1,))


def _pad(build: PlanBuilder, op: onnx.PadOp, x: SSAValue) -> SSAValue:
    margins = dict(enumerate(op.margins()))
    if op.mode.data == "constant":
        return build.pad(x, margins, op.constant_value.value.data)
    pad: Kernel = np.pad
    for axis, (low, high) in margins.items():
        kept = np.arange(max(-low, 0), shape_of(x)[axis] + min(high, 0))
        x = build.gather(x, axis, pad(kept, (max(low, 0), max(high, 0)), op.mode.data))
    return x


def _repeat(build: PlanBuilder, op: onnx.OnnxOp, x: SSAValue) -> SSAValue:
    return build.expand(x, shape_of(op.result))


def _blocks(build: PlanBuilder, op: BlockOp, x: SSAValue) -> SSAValue:
    return build.shuffle(x, *op.shuffle(), shape_of(op.result))


def _resize(build: PlanBuilder, op: onnx.ResizeOp, x: SSAValue) -> SSAValue:
    for taps in op.taps():
        terms = zip(taps.indices, taps.weights, strict=True)
        x = build.add(*[build.mul(build.gather(x, taps.axis, at), weight) for at, weight in terms])
    return build.where(op.inside(), x, op.extrapolation_value.value.data)


LOWERINGS: dict[type[onnx.OnnxOp], Lowering] = {
    onnx.ReshapeOp: lambda build, op, x: x,
    onnx.FlattenOp: lambda build, op, x: x,
    onnx.TransposeOp: lambda build, op, x: build.transpose(x, op.perm.get_values()),
    onnx.ConcatOp: _concat,
    onnx.SliceOp: _slice,
    onnx.GatherOp: _gather,
    onnx.EmbeddingOp: _embedding,
    onnx.PadOp: _pad,
    onnx.TileOp: _repeat,
    onnx.ExpandOp: _repeat,
    onnx.DepthToSpaceOp: _blocks,
    onnx.SpaceToDepthOp: _blocks,
    onnx.ResizeOp: _resize,
}
