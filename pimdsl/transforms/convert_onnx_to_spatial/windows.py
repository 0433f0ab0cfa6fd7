"""Convolutions and pools of any rank, as 2-D ones."""

from math import prod

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.building.division import precise_quotient
from pimdsl.building.layers import convolve, pooled
from pimdsl.building.plans import Lowering, PlanBuilder, weight_of
from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.windows import PoolOp
from pimdsl.dialects.pim.constants import Floats, constant_array, is_constant
from pimdsl.dialects.spatial import Reduction
from pimdsl.ir.shapes import ceil_div, require, shape_of
from pimdsl.ir.windows import Slide
from pimdsl.transforms.convert_onnx_to_spatial.quotients import needs_last_bit


def _add_bias(build: PlanBuilder, op: onnx.OnnxOp, x: SSAValue, bias: SSAValue) -> SSAValue:
    shape = shape_of(op.result)
    per_channel = build.reshape(bias, (shape[1], *[1] * len(shape[2:])))
    return build.add(build.reshape(x, shape), per_channel)


def _conv(
    build: PlanBuilder, op: onnx.ConvOp, x: SSAValue, weight: SSAValue, bias: SSAValue | None = None
) -> SSAValue:
    require(is_constant(weight), "the weight must be constant")
    if bias is not None and not is_constant(bias):
        return _add_bias(build, op, _conv(build, op, x, weight), bias)
    return convolve(build, x, weight, bias, op.slides(), op.group.value.data)


def _phase_slide(slide: Slide) -> Slide:
    """The convolution that gives `stride` neighbouring outputs of a transposed one at a time."""
    first, last = slide.low, slide.low + slide.transposed_size - 1
    taps, dilation = ceil_div(slide.span, slide.stride), 1
    if slide.stride == 1:
        taps, dilation = slide.kernel, slide.dilation
    low = (taps - 1) * dilation - first // slide.stride
    return Slide(slide.size, taps, 1, dilation, low, last // slide.stride - slide.size + 1)


def _phase_weight(weight: Floats, slides: list[Slide], group: int) -> Floats:
    """The weight of that convolution. Its output channels are group x phases x channels."""
    counts = [_phase_slide(slide).kernel for slide in slides]
    pairs = [(count, slide.stride) for count, slide in zip(counts, slides, strict=True)]
    spread = np.zeros((*weight.shape[:2], *map(prod, pairs)), np.float32)
    steps = [slide.dilation if slide.stride > 1 else 1 for slide in slides]
    places = [np.arange(slide.kernel) * step for slide, step in zip(slides, steps, strict=True)]
    spread[:, :, *np.ix_(*places)] = weight
    split = spread.reshape(group, len(weight) // group, weight.shape[1], *np.ravel(pairs))
    taps, phases = range(3, split.ndim, 2), range(4, split.ndim, 2)
    ordered = np.flip(split, tuple(taps)).transpose(0, *phases, 2, 1, *taps)
    return ordered.reshape(-1, len(weight) // group, *counts)


def _conv_transpose(
    build: PlanBuilder,
    op: onnx.ConvTransposeOp,
    x: SSAValue,
    weight: SSAValue,
    bias: SSAValue | None = None,
) -> SSAValue:
    """Each phase of the stride has its own channels, so no inserted zero is ever multiplied."""
    if bias is not None and not is_constant(bias):
        return _add_bias(build, op, _conv_transpose(build, op, x, weight), bias)
    slides, group, (batch, outputs, *_) = op.slides(), op.group.value.data, shape_of(op.result)
    strides, inner = [slide.stride for slide in slides], list(map(_phase_slide, slides))
    if bias is not None and (offsets := constant_array(bias)) is not None:
        bias = build.value(offsets.reshape(group, 1, -1).repeat(prod(strides), 1).ravel())
    kernels = build.value(_phase_weight(weight_of(weight), slides, group))
    if any(min(each.low, each.high) < 0 for each in inner):
        x = build.pad(x, {axis: (each.low, each.high) for axis, each in enumerate(inner, 2)})
        inner = [Slide(each.slack + each.span, each.kernel, 1, each.dilation) for each in inner]
    phases = convolve(build, x, kernels, bias, inner, group)

    rank, positions = len(slides), [each.positions for each in inner]
    split = (batch, group, *strides, outputs // group, *positions)
    woven = [axis for i in range(rank) for axis in (rank + 3 + i, 2 + i)]
    shape = (batch, outputs, *np.multiply(positions, strides).tolist())
    result = build.shuffle(phases, split, (0, 1, rank + 2, *woven), shape)
    for axis, slide in enumerate(slides, 2):
        kept = np.arange(slide.transposed_size) + slide.low % slide.stride
        result = build.gather(result, axis, kept)
    return result


def _max_pool(build: PlanBuilder, op: PoolOp, x: SSAValue) -> SSAValue:
    return pooled(build, Reduction.MAX, x, op.padded_slides())


def _average_pool(build: PlanBuilder, op: onnx.AveragePoolOp, x: SSAValue) -> SSAValue:
    divisors = op.divisors()
    is_precise = needs_last_bit(op, x, divisors)
    if not is_precise and (divisors == prod(op.kernel())).all():
        return pooled(build, Reduction.MEAN, x, op.padded_slides())
    sums = build.reshape(pooled(build, Reduction.SUM, x, op.padded_slides()), shape_of(op.result))
    if is_precise:
        return precise_quotient(build, sums, build.value(divisors))
    return build.mul(sums, 1 / divisors)


LOWERINGS: dict[type[onnx.OnnxOp], Lowering] = {
    onnx.ConvOp: _conv,
    onnx.ConvTransposeOp: _conv_transpose,
    onnx.MaxPoolSingleOutOp: _max_pool,
    onnx.AveragePoolOp: _average_pool,
}
