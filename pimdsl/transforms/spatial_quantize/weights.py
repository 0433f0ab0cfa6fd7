"""Weights as integers, with a scale for each output channel."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.target.integers import integer_range, narrowest
from pimdsl.transforms.spatial_quantize.forms import Reals

_LEAST_SHARE = 2.0**-8
"""No channel's scale is less than this share of the largest. One that small hardly shows in the
layer's result, and would make every multiplier after it wide."""

_MOST_LEVELS = 255
"""On each side of zero, in a grid that is looked for: that of uint8 with any zero point."""

_ON_GRID = 2e-4
"""In steps. Float32 rounds 255 steps by a tenth of that."""

_PROBES = 8
"""A grid is tried on so many weights of a channel before it is tried on all."""

_SHRINKS = np.linspace(1, 0.2, 17)


class IntegerWeights(NamedTuple):
    terms: list[NDArray[Any]]
    """They add up to the integer weights. Only a zero point can make more than one necessary."""
    scale: Reals
    """For each output channel."""
    is_exact: bool
    """Whether the weights were on a grid already, and have kept it."""
    lost_bits: int | None = None
    """The width of a grid that they were on, but that is too wide for the chip."""

    @property
    def total(self) -> NDArray[Any]:
        return sum(self.terms[1:], self.terms[0].astype(np.int32))


def quantize_weights(weights: NDArray[np.float32], bits: int) -> IntegerWeights:
    """`weights` has a row for each output channel.

    The weights of a quantised model keep their grid. Unsigned ones, less their zero point, can take
    one bit more than the chip has; they stay exact as a sum of two matrices.
    """
    peaks, (low, high) = np.abs(weights).max(axis=1).astype(np.float64), integer_range(bits)
    lost_bits = None
    if (scale := _own_scales(weights, peaks)) is not None:
        whole = np.rint(weights / scale[:, None])
        spans = np.maximum(whole.max(axis=1), 0) - np.minimum(whole.min(axis=1), 0)
        if spans.max() <= high - low:
            return IntegerWeights(_split(whole, low, high), scale, is_exact=True)
        lost_bits = int(spans.max()).bit_length()
    scale = np.maximum(peaks * _best_shrinks(weights, peaks, bits), peaks.max() * _LEAST_SHARE)
    rounded = np.clip(np.rint(weights / (scale / high)[:, None].astype(np.float32)), low, high)
    return IntegerWeights([narrowest(rounded)], scale / high, False, lost_bits)


def _own_scales(weights: NDArray[np.float32], peaks: Reals) -> Reals | None:
    """For each channel, the coarsest step of which its weights are multiples, if all have one."""
    if peaks.max() <= _MOST_LEVELS and (weights == np.rint(weights)).all():
        return np.ones(len(weights))
    scales = np.zeros(len(weights))
    for channel in np.flatnonzero(peaks):
        steps = peaks[channel] / np.arange(1, _MOST_LEVELS + 1)
        row = weights[channel][weights[channel] != 0]
        likely = steps[_are_multiples(row[:_PROBES], steps[:, None])]
        scales[channel] = next((step for step in likely if _are_multiples(row, step)), 0)
        if not scales[channel]:
            return None
    return np.where(peaks > 0, scales, scales.max())


def _are_multiples(values: NDArray[np.float32], step: Any) -> Any:
    counts = values.astype(np.float64) / step
    return (np.abs(counts - np.rint(counts)) <= _ON_GRID).all(axis=-1)


def _split(whole: Reals, low: int, high: int) -> list[NDArray[Any]]:
    terms = [narrowest(np.clip(whole, low, high))]
    while (whole := whole - terms[-1]).any():
        terms.append(narrowest(np.clip(whole, low, high)))
    return terms


def _best_shrinks(weights: NDArray[np.float32], peaks: Reals, bits: int) -> Reals | float:
    """The share of each channel's largest weight at which clipping gives the least error."""
    if bits >= 8:
        return 1.0  # steps are so fine that clipping gains nothing
    low, high = integer_range(bits)
    errors = []
    for shrink in _SHRINKS:
        step = (np.where(peaks, peaks, 1) * shrink / high)[:, None].astype(np.float32)
        rounded = np.clip(np.rint(weights / step), low, high) * step
        errors.append(np.square(rounded - weights).sum(axis=1))
    return _SHRINKS[np.argmin(errors, axis=0)]
