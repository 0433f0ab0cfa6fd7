"""Choosing the range of an activation from samples of it.

A range that ends at the extremes spends most of its steps on a few outliers. A narrower one clips
those, and rounds all the others more finely. The range with the least squared error wins.
"""

import numpy as np
from numpy.typing import NDArray

_BINS = 2048
_TAIL = 16
"""The outermost values, from which the fall of each tail is estimated."""

_CANDIDATES = np.geomspace(0.02, 3, 146)
"""Ends to try, as multiples of the extreme, 3.5% apart."""


def extremes(samples: NDArray[np.floating]) -> tuple[float, float]:
    """Of the finite values."""
    low, high = samples.min(), samples.max()
    if not np.isfinite([low, high]).all():
        finite = samples[np.isfinite(samples)]
        low, high = finite.min(initial=0), finite.max(initial=0)
    return float(low), float(high)


def reach_of(samples: NDArray[np.floating]) -> float:
    """The largest finite value, without its sign."""
    return max(map(abs, extremes(samples)))


def least_error_range(
    samples: NDArray[np.float32], bits: int, limits: tuple[float, float]
) -> tuple[float, float]:
    """The best range for a grid of that width. No value can lie beyond the `limits`."""
    is_finite = np.isfinite(samples)
    values = np.clip(samples.ravel() if is_finite.all() else samples[is_finite], *limits)
    low_ends, low_errors = _clipping(-values, -limits[0])
    high_ends, high_errors = _clipping(values, limits[1])
    step = np.add.outer(low_ends, high_ends) / (2**bits - 1)
    # Zero is on the grid, so the zeros after a ReLU are not rounded.
    rounding = np.count_nonzero(values) * step**2 / 12
    errors = rounding + np.add.outer(low_errors, high_errors)
    low, high = np.unravel_index(errors.argmin(), errors.shape)
    return -float(low_ends[low]), float(high_ends[high])


def _clipping(values: NDArray[np.float32], limit: float) -> tuple[NDArray, NDArray]:
    """Candidates for the upper end, and the squared error that clipping at each would make."""
    positive = values.compress(values > 0)  # much quicker than a mask, where signs are random
    if not len(positive):
        return np.zeros(1), np.zeros(1)
    top = float(positive.max())
    ends = np.minimum(np.append(top * _CANDIDATES, top), limit)
    counts, edges = np.histogram(positive / top, _BINS, (0, 1))
    # Each value counts as the upper edge of its bin, so the greatest is clipped only below itself.
    filled = np.flatnonzero(counts)
    seen = np.maximum(top * edges[filled + 1] - ends[:, None], 0) ** 2 @ counts[filled]
    return ends, seen + _unseen(positive, top, ends) * (ends < limit)


def _unseen(positive: NDArray[np.float32], top: float, ends: NDArray) -> NDArray:
    """New inputs go beyond the samples' greatest value about once in as many again.

    Taking the tail to be exponential says how far. That matters for a small tensor, such as logits.
    """
    count = min(_TAIL, len(positive))
    tail = np.partition(positive, -count)[-count:].astype(np.float64)
    fall = (tail - tail.min()).mean() if count > 1 else top
    if not fall:
        return np.zeros(len(ends))  # the values saturate, as pixels do
    return 2 * fall**2 * np.exp(-np.maximum(ends - top, 0) / fall)
