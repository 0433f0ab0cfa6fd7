"""The integer forms of layers that sum: convolutions, matrix products, pools and reductions."""

import warnings
from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import constant_array
from pimdsl.dialects.pim.module import options_of
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.dialects.spatial.plans import WindowPlanOp
from pimdsl.errors import PimError, PimNote
from pimdsl.ir.diagnostics import place_of
from pimdsl.ir.shapes import shape_of, size_of
from pimdsl.transforms.spatial_quantize.forms import Quantized, Reals
from pimdsl.transforms.spatial_quantize.quantizer import Quantizer
from pimdsl.transforms.spatial_quantize.samples import Stack
from pimdsl.transforms.spatial_quantize.weights import IntegerWeights, quantize_weights


def convolution(quantizer: Quantizer, op: spat.Conv2DPlanOp) -> Quantized:
    x, weight = quantizer.activation(op.input), _constant(op.weight, "weight")

    def product(term: NDArray) -> SSAValue:
        weights = quantizer.build.constant(term.reshape(weight.shape))
        new = spat.Conv2DPlanOp(x.stored, weights, None, op.window, op.group.value.data, i64)
        return quantizer.build.plan(_padded_with_zero(new, x))

    return _weighted_sums(quantizer, op, x, weight.reshape(len(weight), -1), product, axis=1)


def matrix_product(quantizer: Quantizer, op: spat.GemmPlanOp) -> Quantized:
    x, build = quantizer.by_channel(op.input), quantizer.build

    def product(term: NDArray) -> SSAValue:
        return build.plan(spat.GemmPlanOp(x.stored, build.constant(term.T), None, i64))

    return _weighted_sums(quantizer, op, x, _constant(op.weight, "weight").T, product, axis=-1)


def _constant(value: SSAValue, what: str) -> NDArray[np.float32]:
    if (array := constant_array(value)) is None:
        raise PimError(f"its {what} must be a constant; for a run-time one, use spat.matmul_plan")
    if not np.isfinite(array).all():
        raise PimError(f"its {what} holds NaN or infinity, for which there is no integer")
    return array


def _padded_with_zero(op: WindowPlanOp, x: Quantized) -> WindowPlanOp:
    """Real zero is stored as the zero point."""
    if any(op.window.pads) and (zero := round(x.zero.item())):
        op.pad_value = IntegerAttr(zero, i64)
    return op


def _weighted_sums(
    quantizer: Quantizer,
    op: spat.Conv2DPlanOp | spat.GemmPlanOp,
    x: Quantized,
    rows: NDArray[np.float32],
    product: Callable[[NDArray], SSAValue],
    axis: int,
) -> Quantized:
    """With x = s * q + o and w = t * v, the sum of w * x is t * s * sum(v * q) + t * o * sum(v).

    So the crossbars take the stored integers as they are, and the zero point joins the bias.
    `rows` has the weights of each output channel, and `axis` is that of the channels.
    """
    _note_rounded_input(quantizer, op)
    if not x.is_uniform:  # The weights take over each channel's share of the scale.
        rows = rows * (x.scale / x.scale.max()).ravel().astype(np.float32)
    weights = quantize_weights(rows, quantizer.chip.weight_bits)
    quantizer.records.add_weights(op.result, rows, weights)
    _note_wide_weights(quantizer, op, weights)
    sums = reduce(
        lambda a, b: quantizer.build.binary(Function.ADD, a, b), map(product, weights.terms)
    )
    scale = weights.scale * x.scale.max()
    if x.is_uniform:
        offset = weights.scale * x.offset.item() * weights.total.sum(axis=1, dtype=np.int64)
    else:
        offset = -scale * (weights.total @ np.broadcast_to(x.zero.ravel(), rows.shape[1]))
    if op.bias is not None:
        offset += _constant(op.bias, "bias")
    if quantizer.samples is not None and not weights.is_exact:
        means = [_channel_means(quantizer.samples[each], axis) for each in (op.result, sums)]
        offset += _bias_correction(means[0] - (means[1] * scale + offset))
    by_channel = [1] * len(shape_of(sums))
    by_channel[axis] = -1
    return Quantized.of(sums, scale.reshape(by_channel), offset.reshape(by_channel), is_loose=True)


def _note_rounded_input(quantizer: Quantizer, op: spat.Conv2DPlanOp | spat.GemmPlanOp) -> None:
    """A quantised model should stay exact, but its integers may be wider than the chip's."""
    form, bits = quantizer.form(op.input), quantizer.chip.activation_bits
    grid = quantizer.own_grid(form, quantizer.wide_bits) if quantizer.is_stated else None
    if grid is not None and grid.bits > bits and not form.is_loose:
        cause = f"its input has {grid.bits} bits, and is rounded to the chip's {bits}"
        way_out = f"--activation-bits {grid.bits} keeps it exact"
        warnings.warn(f"{place_of(op)}: {cause}; {way_out}", PimNote, stacklevel=1)


def _note_wide_weights(quantizer: Quantizer, op: Operation, weights: IntegerWeights) -> None:
    bits = quantizer.chip.weight_bits
    if len(weights.terms) > 1:
        cause = f"less their zero point, its weights do not fit {bits} bits"
        effect = f"so they take {len(weights.terms)} times the crossbars; symmetric ones would not"
        warnings.warn(f"{place_of(op)}: {cause}, {effect}", PimNote, stacklevel=1)
    elif weights.lost_bits and quantizer.is_stated:
        cause = f"its weights have {weights.lost_bits} bits, and are rounded to the chip's {bits}"
        way_out = f"--weight-bits {weights.lost_bits} keeps them exact"
        warnings.warn(f"{place_of(op)}: {cause}; {way_out}", PimNote, stacklevel=1)


def _channel_means(stack: Stack, axis: int) -> Reals:
    """A row for each sample."""
    channel = axis % (stack.ndim - 1) + 1
    return stack.mean(tuple(each for each in range(1, stack.ndim) if each != channel), np.float64)


def _bias_correction(errors: Reals) -> Reals:
    """Rounded weights and clipped inputs shift each channel's mean. This shifts it back.

    `errors` has a row for each sample. Their mean is trusted as far as it exceeds its own noise.
    """
    if len(errors) < 2 or not np.isfinite(errors).all():
        return np.zeros(errors.shape[1])
    mean, noise = errors.mean(axis=0), errors.var(axis=0, ddof=1) / len(errors)
    return mean * np.clip(1 - noise / np.where(mean, mean**2, 1), 0, 1)


def run_time_product(quantizer: Quantizer, op: spat.MatMulPlanOp) -> Quantized:
    """The vector unit does it, so the operands may be wider than activations."""
    if options_of(op).rewrite_crossbars:
        return _written_product(quantizer, op)
    lhs, rhs = (quantizer.build.centred(quantizer.wide(each)) for each in op.operands)
    sums = quantizer.build.plan(spat.MatMulPlanOp(lhs.stored, rhs.stored, i64))
    return Quantized.of(sums, lhs.scale.item() * rhs.scale.item(), is_loose=True)


def _written_product(quantizer: Quantizer, op: spat.MatMulPlanOp) -> Quantized:
    """The right side fits the chip's weights, whichever unit the planner then gives it to.

    Taking out its zero point z would need another bit. So the sum of x * (w - z) is that of x * w,
    less z times that of x.
    """
    build = quantizer.build
    lhs, rhs = build.centred(quantizer.wide(op.lhs)), quantizer.weights(op.rhs)
    sums = build.plan(spat.MatMulPlanOp(lhs.stored, rhs.stored, i64))
    if zero := round(rhs.zero.item()):
        last = [len(shape_of(op.lhs)) - 1]
        totals = build.plan(spat.ReducePlanOp(Reduction.SUM, lhs.stored, last, i64))
        sums = build.binary(Function.ADD, sums, build.binary(Function.MUL, totals, -zero))
    return Quantized.of(sums, lhs.scale.item() * rhs.scale.item(), is_loose=True)


def pool(quantizer: Quantizer, op: spat.PoolPlanOp) -> Quantized:
    if op.kind.data == Reduction.MAX:
        x = quantizer.for_users(op.result, op.input)
        return x.with_stored(
            quantizer.build.plan(spat.PoolPlanOp(Reduction.MAX, x.stored, op.window))
        )
    x = quantizer.activation(op.input)
    new = _padded_with_zero(spat.PoolPlanOp(Reduction.SUM, x.stored, op.window, i64), x)
    return _summed(x, quantizer.build.plan(new), op.kind.data, int(np.prod(op.window.kernel)))


def reduced_form(quantizer: Quantizer, op: spat.ReducePlanOp) -> Quantized:
    """Of its input, with one scale and offset along the axes that it reduces."""
    kind, axes, x = op.kind.data, op.axes.get_values(), quantizer.unclamped(op.input)
    varies = any(each.shape[axis] > 1 for each in (x.scale, x.offset) for axis in axes)
    if varies or (kind == Reduction.MAX and (x.scale <= 0).any()):
        return (quantizer.exact if op.input in quantizer.whole else quantizer.wide)(op.input)
    return x


def reduction(quantizer: Quantizer, op: spat.ReducePlanOp) -> Quantized:
    kind, axes, x = op.kind.data, op.axes.get_values(), reduced_form(quantizer, op)
    if kind == Reduction.MAX:
        return x.with_stored(quantizer.build.plan(spat.ReducePlanOp(kind, x.stored, axes)))
    sums = quantizer.build.plan(spat.ReducePlanOp(Reduction.SUM, x.stored, axes, i64))
    return _summed(x, sums, kind, size_of(op.input) // size_of(op.result))


def _summed(x: Quantized, sums: SSAValue, kind: Reduction, count: int) -> Quantized:
    """A mean is a sum with another scale."""
    total = Quantized.of(sums, x.scale, x.offset * count, is_loose=x.is_loose)
    return total.affine(1 / count) if kind == Reduction.MEAN else total
