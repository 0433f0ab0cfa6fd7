"""Ops that only move elements. Their integer operands become attributes."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from math import prod

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.base import axes_in, axis_in
from pimdsl.dialects.onnx.rearranging import BLOCK_MODES, PAD_MODES
from pimdsl.frontend.node import Node, Reader, rounded_by_float32
from pimdsl.frontend.readers.plain import as_is
from pimdsl.frontend.source import Array
from pimdsl.ir.shapes import ceil_div, require, size_of


def _reshaped(node: Node, shape: Sequence[int]) -> SSAValue:
    return node.emit(onnx.ReshapeOp, node.value(0), shape=shape)


def _reshape(node: Node) -> SSAValue:
    old, new = node.shape(0), node.ints("shape", 1) or []
    if not node.attributes.get("allowzero"):
        new = [size or (old[axis] if axis < len(old) else 0) for axis, size in enumerate(new)]
    rest = prod(size for size in new if size != -1)
    if new.count(-1) == 1 and rest > 0 and prod(old) % rest == 0:
        new[new.index(-1)] = prod(old) // rest
    return _reshaped(node, new)


def _squeeze(node: Node) -> SSAValue:
    shape = node.shape(0)
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    axes = axes_in(node.ints("axes", 1) or ones, len(shape))
    require(set(axes) <= set(ones), f"cannot squeeze the axes {list(axes)} of {list(shape)}")
    return _reshaped(node, [size for axis, size in enumerate(shape) if axis not in axes])


def _unsqueeze(node: Node) -> SSAValue:
    shape, axes = list(node.shape(0)), node.ints("axes", 1) or []
    for axis in sorted(axes_in(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return _reshaped(node, shape)


def _transpose(node: Node) -> SSAValue:
    order = node.attributes.get("perm", range(len(node.shape(0)))[::-1])
    return node.emit(onnx.TransposeOp, node.value(0), perm=order)


def _concat(node: Node) -> SSAValue:
    parts = filter(size_of, node.values())
    return node.emit(onnx.ConcatOp, *parts, axis=node.attributes["axis"])


def _sliced(node: Node, taken: dict[int, range]) -> SSAValue:
    ranges = [taken.get(axis, range(size)) for axis, size in enumerate(node.shape(0))]
    return node.emit(
        onnx.SliceOp,
        node.value(0),
        starts=[each.start for each in ranges],
        ends=[each.stop for each in ranges],
        steps=[each.step for each in ranges],
    )


def slice_ranges(node: Node) -> dict[int, range]:
    """The positions that a Slice takes, on each axis that it names."""
    shape, starts, ends = node.shape(0), node.ints("starts", 1) or [], node.ints("ends", 2) or []
    axes = axes_in(node.ints("axes", 3) or range(len(starts)), len(shape))
    steps = node.ints("steps", 4) or [1] * len(starts)
    require(len(starts) == len(ends) == len(axes) == len(steps), "its lists differ in length")
    require(all(steps), "a step cannot be 0")
    taken: dict[int, range] = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Unlike Python, ONNX clamps a start before the axis to its first element.
        taken[axis] = range(shape[axis])[max(start, -shape[axis]) : end : step]
    return taken


def _split(node: Node) -> list[SSAValue]:
    axis = axis_in(node.attributes.get("axis", 0), len(node.shape(0)))
    size, count = node.shape(0)[axis], node.output_count
    stated = node.attributes.get("num_outputs", count)
    require(stated == count, f"num_outputs is {stated}, but it has {count} outputs")
    share = ceil_div(size, count)
    parts = node.ints("split", 1) or [*[share] * (count - 1), size - share * (count - 1)]
    fits = len(parts) == count and sum(parts) == size and min(parts) >= 0
    require(fits, f"cannot split an axis of {size} into {count} parts of {parts}")
    return [_sliced(node, {axis: range(*ends)}) for ends in pairwise(accumulate(parts, initial=0))]


def _gather(node: Node) -> SSAValue:
    shape = node.shape(0)
    axis = axis_in(node.attributes.get("axis", 0), len(shape))
    if not node.is_constant(1):
        require(np.dtype(node.dtype(1)).kind in "iu", f"indices cannot be {node.dtype(1)}")
        return node.emit(onnx.EmbeddingOp, *node.values(), axis=axis)
    taken = node.emit(onnx.GatherOp, node.value(0), axis=axis, indices=node.ints("indices", 1))
    if len(node.shape(1)) == 1:
        return taken
    result_shape = (*shape[:axis], *node.shape(1), *shape[axis + 1 :])
    return node.emit(onnx.ReshapeOp, taken, shape=result_shape)


def _pad(node: Node) -> SSAValue:
    rank, given = len(node.shape(0)), node.ints("pads", 1) or []
    axes = axes_in(node.ints("axes", 3) or range(rank), rank)
    require(len(given) == 2 * len(axes), f"pads must hold {2 * len(axes)} numbers")
    placed = dict(zip([*axes, *(axis + rank for axis in axes)], given, strict=True))
    values = node.constant(2).ravel() if node.has(2) else [node.attributes.get("value", 0)]
    require(len(values) <= 1, "constant_value must be one number")
    require(not rounded_by_float32(np.array(values)), "float32 cannot hold constant_value exactly")
    return node.emit(
        onnx.PadOp,
        node.value(0),
        pads=[placed.get(place, 0) for place in range(2 * rank)],
        mode=node.attributes.get("mode"),
        constant_value=float(values[0]) if len(values) else None,
    )


def _with_list(op_type: type[onnx.OnnxOp], name: str, node: Node) -> SSAValue:
    return node.emit(op_type, node.value(0), **{name: node.ints(name, 1)})


def _dropout(node: Node) -> list[SSAValue | Array]:
    training = node.has(2) and node.constant(2).any()
    drops = not node.has(1) or not node.is_constant(1) or node.constant(1).any()
    require(not (training and drops), "training mode is not supported")
    mask = np.broadcast_to(np.ones((), bool if node.opset >= 10 else np.float32), node.shape(0))
    return [node.value(0), mask]


_moving = partial(Reader, integers=True)

READERS = {
    "Identity": _moving(lambda node: node.value(0)),
    "Dropout": Reader(_dropout, constants=[2], outputs=None, note="not in training mode"),
    "Reshape": _moving(_reshape, constants=[1]),
    "Flatten": _moving(as_is(onnx.FlattenOp)),
    "Squeeze": _moving(_squeeze, constants=[1]),
    "Unsqueeze": _moving(_unsqueeze, constants=[1]),
    "Transpose": _moving(_transpose),
    "Concat": _moving(_concat),
    "Split": _moving(_split, constants=[1], outputs=None),
    "Slice": _moving(lambda node: _sliced(node, slice_ranges(node)), constants=[1, 2, 3, 4]),
    "Gather": _moving(_gather, note="also by [run-time indices](language-models.md#embeddings)"),
    "Pad": _moving(_pad, constants=[1, 2, 3], choices={"mode": PAD_MODES}),
    "Tile": _moving(partial(_with_list, onnx.TileOp, "repeats"), constants=[1]),
    "Expand": _moving(partial(_with_list, onnx.ExpandOp, "shape"), constants=[1]),
    "DepthToSpace": _moving(as_is(onnx.DepthToSpaceOp), choices={"mode": BLOCK_MODES}),
    "SpaceToDepth": _moving(as_is(onnx.SpaceToDepthOp), choices={"mode": BLOCK_MODES}),
}
