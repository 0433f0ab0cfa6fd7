"""Functions that the vector unit lacks for integers, by tables: curves, powers, and softmax."""

from collections.abc import Callable
from functools import partial
from math import ceil, log, log2

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.ir.shapes import shape_of
from pimdsl.target.integers import integer_range
from pimdsl.transforms.spatial_quantize import coarseness
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized, Reals
from pimdsl.transforms.spatial_quantize.mask_constants import LEAST_MASK
from pimdsl.transforms.spatial_quantize.quantizer import STATED, Quantizer
from pimdsl.transforms.spatial_quantize.ranges import extremes, reach_of

_LEAST_TABLE_BITS, _MOST_TABLE_BITS = 8, 12
"""Every core that uses a table loads and keeps it, so it has at most 4,096 entries."""

_MANTISSA_BITS = 10
"""A power takes three tables on one core. At this size they give 60 dB, in 10 KiB."""

_ENTRY_BITS = 23
"""Of a table for a power, whose entries span up to 12 bits themselves. Three bytes hold it."""

_PROBES = 1025
"""Points at which a curve is looked at, to find where it is flat."""

_MOST_OVERSIZE = 256
"""A curve counts as at most so many times as large as on the samples, which then keep 8 bits."""

_MOST_UNUSED_REACH = 16
"""Entries that no input selects may stretch a table's results so far, which costs 4 bits."""


def _table_bits(quantizer: Quantizer) -> int:
    return int(np.clip(quantizer.chip.activation_bits, _LEAST_TABLE_BITS, _MOST_TABLE_BITS))


def _all_of(grid: Grid) -> Reals:
    """What each index of a table for that grid stands for."""
    low, high = integer_range(grid.bits)
    return grid.real(np.arange(low, high + 1)).ravel()


def curve(quantizer: Quantizer, op: PointwisePlanOp) -> Quantized:
    """Any function of one tensor, such as GELU or x * sigmoid(x), is one look-up."""
    (root,) = quantizer.flow.sources(op)
    # Outliers in its result come from outliers in its input, which leave the others few steps.
    bits = _MOST_TABLE_BITS if quantizer.equalizer_of(op.result) else None
    return _by_table(quantizer, root, op.result, partial(quantizer.flow.curve_at, op.result), bits)


def _by_table(
    quantizer: Quantizer,
    root: SSAValue,
    result: SSAValue,
    function: Callable[[Reals], Reals],
    bits: int | None = None,
) -> Quantized:
    x, bits = quantizer.form(root), bits or _table_bits(quantizer)
    small = np.clip(coarseness.SMALL_VALUES, *quantizer.build.real_range(x))
    if (grid := quantizer.own_grid(x, bits)) is not None:
        small = grid.real(grid.nearest(small))  # It holds no others.
        index = quantizer.build.requantized(x, grid, STATED.steps)
    else:
        seen = 0 if quantizer.samples is None else reach_of(quantizer.samples[result])
        most_size, ends = _MOST_OVERSIZE * seen or np.inf, quantizer.build.real_range(x)
        limits = _where_it_varies(function, *ends, quantizer.wide_bits, most_size)
        # A curve that is flat at both ends, as a sigmoid is, tells the range that matters.
        is_loose = x.is_loose and bool(np.isin(limits, ends).any())
        grid = quantizer.grid_for(root, bits, limits, is_loose)
        index = quantizer.rounded(root, x, grid)
    values = function(_all_of(grid))
    # An index has more values than its tensor: that of a boolean has -2 and -1 too.
    first, last = grid.nearest(quantizer.build.real_range(x)) - integer_range(grid.bits)[0]
    used = values[first : last + 1]
    is_stretched = quantizer.samples is None and reach_of(values) > _MOST_UNUSED_REACH * reach_of(
        used
    )
    limits = extremes(used if is_stretched else values)
    result_grid = quantizer.grid_for(result, quantizer.bits_for_users(result), limits, False)
    if quantizer.samples is None and not quantizer.is_stated:
        coarseness.note_coarse_table(result, function, small, grid, result_grid)
    looked_up = quantizer.build.table(index.stored, result_grid.nearest(values), result_grid.bits)
    form = Quantized.on(result_grid, looked_up)
    quantizer.records.add_rounding(result, result_grid, form, quantizer.samples)
    return form


def _where_it_varies(
    function: Callable[[Reals], Reals], low: float, high: float, bits: int, most_size: float
) -> tuple[float, float]:
    """The range without the ends in which the function is flat, where a clamp changes nothing."""
    while True:
        points = np.linspace(low, high, _PROBES)
        values = function(points)
        # Judged by its size near zero, so that a steep end cannot make the rest look flat.
        near_zero = function(np.clip(np.linspace(-1, 1, _PROBES), low, high))
        flat = min(np.nan_to_num(np.abs(near_zero), posinf=0).max(), most_size) / 2**bits
        left, right = (~(np.abs(values - end) <= flat) for end in values[[0, -1]])
        if not left.any() or not right.any():
            return low, high
        first, last = max(left.argmax() - 1, 0), min(_PROBES - right[::-1].argmax(), _PROBES - 1)
        if last - first > _PROBES // 2 or last <= first:
            return (points.item(first), points.item(last)) if last > first else (low, high)
        low, high = points.item(first), points.item(last)


def power_or_logarithm(quantizer: Quantizer, op: PointwisePlanOp) -> Quantized:
    assert op.function is not None
    (value,) = quantizer.flow.sources(op)
    exponents = {Function.RECIP: -1, Function.SQRT: 0.5}
    exponent = -0.5 if quantizer.flow.is_inverse_root(op) else exponents.get(op.function)
    if exponent is None:
        coarseness.note_logarithm_of_softmax(quantizer, value, op.result)
    x = quantizer.form(value)
    least, greatest = quantizer.build.real_range(x)
    if quantizer.samples is not None:
        seen = extremes(quantizer.samples[value])
        least, greatest = max(least, min(seen[0], seen[0] / 2)), min(greatest, 4 * max(seen[1], 0))
    typical = np.array([least]) if quantizer.samples is None else quantizer.samples[value]

    def function(points: Reals) -> Reals:
        if exponent is not None:
            return points**exponent
        return np.log(np.where(points, points, _below_step(typical, points[1] - points[0]) or 0))

    if quantizer.own_grid(x, _table_bits(quantizer)) is not None:
        return _by_table(quantizer, value, op.result, function)
    if exponent == -1 and least < 0:
        return _by_table(quantizer, value, op.result, function, _MOST_TABLE_BITS)
    return _by_two_tables(quantizer, x, least, greatest, exponent, typical)


def _below_step(typical: ArrayLike, step: float) -> float | None:
    """What a logarithm takes for the values that round to 0: the 1e-10 of log(x + 1e-10)."""
    values = np.asarray(typical)
    small = values[(values > 0) & (values < step / 2)]
    return float(np.exp(np.log(small).mean())) if len(small) else None


def _by_two_tables(
    quantizer: Quantizer,
    x: Quantized,
    least: float,
    greatest: float,
    exponent: float | None,
    typical: ArrayLike = (),
) -> Quantized:
    """`x ** exponent`, or with None its logarithm, for a positive `x` of any order of magnitude.

    It works as floating point does. With tables of 8 bits, x is first put on a grid of 16. Its
    upper half picks a factor that stretches it to fill those 16, and the upper half of that product
    is a mantissa with at least 7 good bits. The function of x follows from those of the mantissa
    and the factor, a table each: by their product for a power, and by their sum for a logarithm.
    """
    build = quantizer.build
    spread_bits = log2(greatest / least) if 0 < least < greatest else np.inf
    # A model's own 8-bit result should seldom round the other way, so it gets bits to spare.
    least_bits = (
        _MANTISSA_BITS if quantizer.is_stated else min(_table_bits(quantizer), _MANTISSA_BITS)
    )
    bits = ceil(np.clip((spread_bits + 8) / 2, least_bits, _MOST_TABLE_BITS))
    size = 1 << bits
    grid = Grid.from_zero(max(greatest, 0), size * size - 1)
    whole = quantizer.rescaled(x, grid).stored
    index = Grid(1.0, -size // 2, *integer_range(bits))
    # Less a half, so that it is rounded down.
    upper = build.requantized(Quantized.of(whole, 1 / size, 0.5 / size - 0.5), index, 0.5 / size)
    factors = size * size // np.arange(1, size + 1)
    stretched = build.binary(Function.MUL, whole, build.table(upper.stored, factors))
    mantissa = build.requantized(Quantized.of(stretched, 1 / size**2), index, 1 / 16)

    mantissas = np.arange(size, dtype=np.float64)
    if exponent is None or exponent < 0:
        mantissas[0] = 0.5  # x is below half a step, and its function must still be finite
    if exponent is None and (small := _below_step(typical, float(grid.scale))):
        mantissas[0] = small / grid.scale
    units = grid.scale * size**2 / factors
    top = integer_range(_ENTRY_BITS)[1]
    if exponent is None:
        parts = np.log(mantissas), np.log(units)
        scales = [max(np.abs(part).max() for part in parts) / top] * 2
    else:
        parts = mantissas**exponent, units**exponent
        scales = [part.max() / top for part in parts]
    first, second = (
        build.table(form.stored, np.rint(part / scale).astype(np.int64))
        for form, part, scale in zip((mantissa, upper), parts, scales, strict=True)
    )
    if exponent is None:
        return Quantized.of(build.binary(Function.ADD, first, second), scales[0])
    product = build.binary(Function.MUL, first, second)
    return Quantized.of(product, scales[0] * scales[1], is_loose=exponent < 0)


def softmax(quantizer: Quantizer, op: spat.SoftmaxPlanOp) -> Quantized:
    """exp(x - max), times the reciprocal of its sum. Each of those has a range that is known."""
    build, axis = quantizer.build, op.axis.value.data
    length, x = shape_of(op.input)[axis], _without_masked(quantizer, op)
    # The reciprocal can be as small as 1 / length, and should keep 8 bits even then.
    bits = max(quantizer.wide_bits, ceil(log2(length)) + 9)
    unit = Grid.from_zero(1.0, integer_range(bits)[1])
    peak = build.plan(spat.ReducePlanOp(Reduction.MAX, x.stored, [axis]))
    below_peak = Quantized.of(build.binary(Function.SUB, x.stored, peak), x.scale, ceiling=0)
    # Further down, the power is less than half a step.
    index_bits = min(_table_bits(quantizer) + 1, _MOST_TABLE_BITS)
    domain = Grid.covering(-log(2 * unit.high), 0, index_bits)
    domain = quantizer.own_grid(below_peak, domain.bits) or domain
    index = quantizer.rescaled(below_peak, domain).stored
    powers = build.table(index, unit.nearest(np.exp(_all_of(domain))))
    total = build.plan(spat.ReducePlanOp(Reduction.SUM, powers, [axis], i64))
    inverse = _by_two_tables(quantizer, Quantized.of(total, unit.scale), 1, length, -1)
    shares = build.binary(Function.MUL, powers, quantizer.rescaled(inverse, unit).stored)
    return Quantized.of(shares, unit.scale**2, floor=0, ceiling=1)


def _without_masked(quantizer: Quantizer, op: spat.SoftmaxPlanOp) -> Quantized:
    """A softmax's input on one grid, which leaves out what a mask has pushed far below the rest."""
    x = quantizer.form(op.input)
    if x.is_uniform and not x.is_clamped and quantizer.build.bounds(x.stored).bits <= 32:
        return x
    # However many terms lie this far below the greatest, they add nothing to the sum.
    depth = quantizer.wide_bits * log(2) + log(shape_of(op.input)[op.axis.value.data])
    if quantizer.samples is not None:
        peaks = quantizer.samples[op.input].max(axis=1 + op.axis.value.data)
        # A row that is masked whole lies below all that the integers can be.
        is_told = peaks >= quantizer.build.real_range(x)[0] - depth
        if op.input in quantizer.masked:
            is_told &= peaks > -LEAST_MASK / 2
        low, high = extremes(peaks[is_told] if is_told.any() else peaks)
        margin = high - low + max(abs(low), abs(high))
        ends, bits = (low - margin - depth, high + margin + depth), quantizer.wide_bits
    else:
        low_ends, high_ends = (
            x.real(end.astype(np.float64)) for end in quantizer.build.bounds(x.stored)
        )
        lows = np.broadcast_to(np.minimum(low_ends, high_ends), shape_of(op.input))
        ends, bits = (lows.max(axis=op.axis.value.data).min() - depth, np.inf), 32
    least, greatest = np.clip(quantizer.build.real_range(x), *ends)
    return quantizer.rescaled(x, Grid.covering(least, greatest, bits))
