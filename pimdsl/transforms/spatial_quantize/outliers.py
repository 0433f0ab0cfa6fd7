"""A scale for each channel of a matrix product's input, where a few channels dwarf the others.

Say that one channel reaches 16, and all others 1. On one grid, those others use 4 of its 8 bits.
Dividing each channel by the root of its reach leaves 4 against 1, and gives them 6. The weights
take the factors back, and so lose some bits of their own; the exponent balances the two errors.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.target.chip import Chip
from pimdsl.transforms.spatial_quantize.forms import Grid, Reals
from pimdsl.transforms.spatial_quantize.ranges import extremes

_EXPONENTS = (0.25, 0.5)
"""Beyond these the small channels come to fill the grid, and new inputs are clipped."""

_LEAST_VECTORS = 256
"""Fewer say too little about the reach of a single channel."""

_LEAST_GAIN = 2
"""In the power of the error. For less, it does not pay to keep the tensor wide for longer."""

_LEAST_REACH = 2.0**-6
"""As a share of the greatest. A channel that is idle in the samples need not stay so."""


class Equalizer(NamedTuple):
    """The channels of `(x - means) / factors` are more alike than those of `x`."""

    means: Reals
    factors: Reals

    def grid(self, samples: NDArray[np.float32], bits: int) -> Grid:
        """It clips nothing: the outliers are few, but the layers after them rely on them."""
        grid = Grid.covering(*extremes((samples - self.means) / self.factors), bits)
        scale = grid.scale * self.factors
        return Grid(scale, grid.zero - np.rint(self.means / scale), grid.low, grid.high)


def equalizer_for(
    samples: NDArray[np.float32], matrices: list[NDArray[np.float32]], chip: Chip
) -> Equalizer | None:
    """For a tensor whose last axis these matrices multiply. None if it gains little."""
    vectors = samples.reshape(-1, samples.shape[-1])
    if len(vectors) < _LEAST_VECTORS or not np.isfinite(vectors).all():
        return None
    means, variances = vectors.mean(axis=0, dtype=np.float64), vectors.var(axis=0, dtype=np.float64)
    lows, highs = vectors.min(axis=0) - means, vectors.max(axis=0) - means
    if not (reach := np.maximum(-lows, highs)).any():
        return None
    shares = np.maximum(reach / reach.max(), _LEAST_REACH)
    weights = np.abs(np.concatenate(matrices, axis=1))
    weight_powers = np.square(weights).sum(axis=1, dtype=np.float64)

    def error(factors: Reals) -> float:
        """Of the products, from rounding their inputs and from rounding their weights."""
        input_step = ((highs / factors).max() - (lows / factors).min()) / 2**chip.activation_bits
        peaks = (weights * factors[:, None].astype(np.float32)).max(axis=0)
        weight_steps = peaks.astype(np.float64) / 2 ** (chip.weight_bits - 1)
        of_inputs = input_step**2 * (factors**2 @ weight_powers)
        return of_inputs + np.square(weight_steps).sum() * (variances / factors**2).sum()

    best = min((shares**exponent for exponent in _EXPONENTS), key=error)
    return Equalizer(means, best) if _LEAST_GAIN * error(best) < error(shares**0) else None
