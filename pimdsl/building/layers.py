"""Powers, products, convolutions and pools of any rank, out of the few plans that there are."""

from math import prod

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import SSAValue

from pimdsl.building.plans import Operand, PlanBuilder, weight_of
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array, is_constant
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.ir.shapes import broadcast, inverse, permuted, require, shape_of
from pimdsl.ir.syntax import Ints
from pimdsl.ir.windows import Slide, Window


def reciprocal(build: PlanBuilder, x: SSAValue) -> SSAValue:
    result = build.apply(Function.RECIP, x)
    if (inverses := constant_array(result)) is not None:
        overflows = np.isinf(inverses) & (constant_array(x) != 0)
        require(not overflows.any(), "a divisor is too small for its reciprocal to fit float32")
    return result


def leaky(build: PlanBuilder, x: SSAValue, slope: Operand) -> SSAValue:
    known = constant_array(slope) if isinstance(slope, SSAValue) else np.asarray(slope)
    if known is not None and not known.any():
        return build.max(x, 0)
    if known is not None and known.all() and (known <= 1).all():
        return build.max(x, build.mul(x, slope))
    return build.add(build.max(x, 0), build.mul(build.min(x, 0), slope))


def _whole_power(build: PlanBuilder, x: SSAValue, exponent: Ints) -> SSAValue:
    """Squares and multiplies, from the exponent's highest bit down."""
    result = None
    for bit in reversed(range(int(exponent.max()).bit_length())):
        factors = [] if result is None else [result, result]
        if (is_set := (exponent >> bit & 1).astype(bool)).any():
            factors.append(build.where(is_set, x, 1))
        result = build.mul(*factors)
    return build.value(1) if result is None else result


def power(build: PlanBuilder, x: SSAValue, exponent: ArrayLike) -> SSAValue:
    """Whole exponents are products, which are right for a negative `x` too."""
    exponent = np.asarray(exponent, np.float32)
    if (np.abs(exponent) == 0.5).all() and np.ptp(exponent) == 0:
        root = build.apply(Function.SQRT, x)
        return root if exponent.max() > 0 else build.apply(Function.RECIP, root)
    is_whole = exponent == np.rint(exponent)
    whole = np.where(is_whole, exponent, 0).astype(np.int64)
    factors = [_whole_power(build, x, whole.clip(0))] if (whole > 0).any() else []
    if (whole < 0).any():
        factors.append(_whole_power(build, build.apply(Function.RECIP, x), (-whole).clip(0)))
    if not is_whole.all():
        logarithm = build.apply(Function.LOG, build.where(~is_whole, x, 1))
        factors.append(build.apply(Function.EXP, build.mul(logarithm, exponent)))
    return build.mul(*factors or [1])


def _by_each_matrix(build: PlanBuilder, x: SSAValue, weight: SSAValue) -> SSAValue:
    """A batch of constant matrices is the groups of a 1x1 convolution."""
    rank = max(len(shape_of(x)), len(shape_of(weight)))
    x, matrices = build.with_rank(x, rank), np.array(weight_of(weight), ndmin=rank, copy=None)
    batch = broadcast(shape_of(x)[:-2], matrices.shape[:-2])
    rows, (depth, width) = shape_of(x)[-2], matrices.shape[-2:]
    own = [axis for axis in range(rank - 2) if matrices.shape[axis] > 1]
    shared = [axis for axis in range(rank - 2) if axis not in own]
    groups, order = prod(permuted(batch, own)), (*own, rank - 1, *shared, rank - 2)
    full, result = (*batch, rows, depth), (*batch, rows, width)
    image_shape = (1, groups * depth, prod(batch) // groups, rows)
    image = build.shuffle(build.expand(x, full), full, order, image_shape)
    kernels = build.reshape(matrices.swapaxes(-1, -2), (groups * width, depth, 1, 1))
    product = build.plan(spat.Conv2DPlanOp(image, kernels, None, spat.Window((1, 1)), groups))
    return build.shuffle(product, permuted(result, order), inverse(order), result)


def matrix_product(build: PlanBuilder, x: SSAValue, y: SSAValue) -> SSAValue:
    """Both sides have at least rank 2."""
    if is_constant(y) and prod(shape_of(y)[:-2]) == 1:
        return build.plan(spat.GemmPlanOp(x, build.reshape(y, shape_of(y)[-2:])))
    if is_constant(y):
        return _by_each_matrix(build, x, y)
    if is_constant(x):
        swap = build.swap_last_axes
        return swap(matrix_product(build, swap(y), swap(x)))
    rank = max(len(shape_of(x)), len(shape_of(y)))
    columns = build.swap_last_axes(build.with_rank(y, rank))
    return build.plan(spat.MatMulPlanOp(build.with_rank(x, rank), columns))


def convolve(
    build: PlanBuilder,
    x: SSAValue,
    weight: SSAValue,
    bias: SSAValue | None,
    slides: list[Slide],
    group: int,
) -> SSAValue:
    (batch, channels, _, *image), (outputs, depth, _, *kernel) = shape_of(x), shape_of(weight)
    if len(slides) == 2:
        return build.plan(spat.Conv2DPlanOp(x, weight, bias, Window.of(slides), group))
    first, *rest = slides
    if not rest:  # An image of one row.
        x = build.reshape(x, (batch, channels, 1, first.size))
        weight = build.reshape(weight, (outputs, depth, 1, first.kernel))
        return convolve(build, x, weight, bias, [Slide(1, 1), first], group)
    # Along the first image axis, the positions join the batch and the taps join the channels.
    count, taps = first.positions, first.kernel
    places = np.arange(count)[:, None] * first.stride + np.arange(taps) * first.dilation
    x = build.gather(build.pad(x, {2: (first.low, first.high)}), 2, places)
    split = (batch, channels, count, taps, prod(image))
    x = build.shuffle(x, split, (0, 2, 1, 3, 4), (batch * count, channels * taps, *image))
    weight = build.reshape(weight, (outputs, depth * taps, *kernel))
    result = convolve(build, x, weight, bias, rest, group)
    positions = [slide.positions for slide in rest]
    split = (batch, count, outputs, prod(positions))
    return build.shuffle(result, split, (0, 2, 1, 3), (batch, outputs, count, *positions))


def pooled(build: PlanBuilder, kind: Reduction, x: SSAValue, slides: list[Slide]) -> SSAValue:
    batch, channels, *image = shape_of(x)
    if all(each.kernel == each.size == each.slack + each.span for each in slides):
        return build.reduce(kind, x, range(2, 2 + len(slides)))
    if len(slides) == 2:
        return build.plan(spat.PoolPlanOp(kind, x, Window.of(slides)))
    first, *rest = slides
    if not rest:
        row = build.reshape(x, (batch, channels, 1, first.size))
        return pooled(build, kind, row, [Slide(1, 1), first])
    # A pool is separable: the first image axis, and then the others.
    planes = build.reshape(x, (batch, channels, first.size, prod(image[1:])))
    planes = pooled(build, kind, planes, [first, Slide(prod(image[1:]), 1)])
    stacked = build.reshape(planes, (batch, channels * first.positions, *image[1:]))
    return pooled(build, kind, stacked, rest)
