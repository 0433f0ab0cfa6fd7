"""Convolutions and pooling, in any of linalg's orders of axes."""

from collections.abc import Sequence
from math import prod

import numpy as np
from xdsl.dialects import tensor
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.abstract_ops import ConvOperation, PoolingOperation
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import spatial
from pimdsl.dialects.spatial import Function, Reduction, Window
from pimdsl.ir.shapes import Shape, shape_of
from pimdsl.transforms.convert_linalg_to_spatial.builder import Value, expect, extent
from pimdsl.transforms.convert_linalg_to_spatial.operands import Builder
from pimdsl.transforms.convert_linalg_to_spatial.views import padding_of

CONVOLUTIONS: dict[type[Operation], tuple[str, str]] = {
    linalg.Conv2DNchwFchwOp: ("nchw", "fchw"),
    linalg.Conv2DNgchwFgchwOp: ("ngchw", "fgchw"),
    linalg.Conv2DNgchwGfchwOp: ("ngchw", "gfchw"),
    linalg.Conv2DNhwc_FhwcOp: ("nhwc", "fhwc"),
    linalg.Conv2DNhwc_HwcfOp: ("nhwc", "hwcf"),
    linalg.Conv2DNhwgcGfhwcOp: ("nhwgc", "gfhwc"),
}
"""The axes of the images, both in and out, and those of the filter."""

_IMAGE = ("n", "gc", "h", "w")
_WEIGHT = ("gf", "c", "h", "w")


def convert_convolution(builder: Builder, op: ConvOperation) -> list[Value]:
    axes, filter_axes = CONVOLUTIONS[type(op)]
    (source, kernel), init = op.inputs, op.outputs[0]
    weight = _arranged(builder, builder.whole(kernel), filter_axes, _WEIGHT)
    expect(isinstance(weight, np.ndarray), "its filter must be a constant")
    image, window = _padded_input(builder, op, axes, extent(weight)[2:], 0)
    start, bias = builder.start_of(init, Function.ADD), None
    if isinstance(start, np.ndarray) and all(start.shape[axes.index(a)] == 1 for a in "nhw"):
        sizes = [n if axis in "gc" else 1 for axis, n in zip(axes, shape_of(init), strict=True)]
        start, bias = None, builder.ssa(np.broadcast_to(start, sizes).reshape(-1))
    group = shape_of(source)[axes.index("g")] if "g" in axes else 1
    plan = spatial.Conv2DPlanOp(image, builder.ssa(weight), bias, window, group)
    result = _like(builder, builder.emit(plan), init, axes)
    return [builder.accumulate(Function.ADD, result, start)]


def convert_max_pool(builder: Builder, op: PoolingOperation) -> list[Value]:
    init = op.outputs[0]
    image, window = _padded_input(builder, op, "nchw", shape_of(op.inputs[1]), -np.inf)
    plan = spatial.PoolPlanOp(Reduction.MAX, image, window)
    result = _like(builder, builder.emit(plan), init, "nchw")
    return [builder.accumulate(Function.MAX, result, builder.start_of(init, Function.MAX))]


def _padded_input(
    builder: Builder, op: ConvOperation | PoolingOperation, axes: str, kernel: Shape, fill: float
) -> tuple[SSAValue, Window]:
    """The NCHW input, and a window that takes over a `tensor.pad` with `fill` before it."""
    source, pads = op.inputs[0], (0, 0, 0, 0)
    if isinstance(source.owner, tensor.PadOp) and source in builder.converted:
        low, high, value = padding_of(builder, source.owner)
        borders = tuple(side[axes.index(axis)] for side in (low, high) for axis in "hw")
        if value == fill and sum(borders) == sum(low + high):
            source, pads = source.owner.source, borders
    strides, dilations = (tuple(each.get_values()) for each in (op.strides, op.dilations))
    expect(min(strides + dilations) > 0, "its strides and dilations must be positive")
    image = _arranged(builder, builder.whole(source), axes, _IMAGE)
    return builder.ssa(image), Window(kernel, pads, strides, dilations)


def _arranged(builder: Builder, value: Value, axes: str, groups: Sequence[str]) -> Value:
    """`value`, whose axes have these letters, with one axis for each group of letters."""
    sizes = dict(zip(axes, extent(value), strict=True))
    value = builder.transpose(value, [axes.index(a) for a in "".join(groups) if a in axes])
    return builder.reshape(value, [prod(sizes.get(a, 1) for a in group) for group in groups])


def _like(builder: Builder, image: Value, init: SSAValue, axes: str) -> Value:
    """An NCHW result in the shape of `init`, which may leave out the last rows and columns."""
    sizes = dict(zip(axes, shape_of(init), strict=True))
    image = builder.take(builder.take(image, 2, range(sizes["h"])), 3, range(sizes["w"]))
    present = [axis for axis in "".join(_IMAGE) if axis in axes]
    image = builder.reshape(image, [sizes[axis] for axis in present])
    return builder.transpose(image, [present.index(axis) for axis in axes])
