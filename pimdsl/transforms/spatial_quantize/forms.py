"""How integers stand for real numbers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl.ir import SSAValue

from pimdsl.ir.shapes import shape_of
from pimdsl.target.integers import MOST_BITS, bits_for, integer_range

Reals = NDArray[np.float64]

_FAR = 1e30
"""Stands in for an infinite offset, as of a mask, so that arithmetic on it stays a number."""


def compressed(values: ArrayLike, rank: int) -> Reals:
    """With that many axes, of which those along which nothing changes have size 1."""
    array: NDArray[Any] = np.array(values, np.float64, ndmin=rank)
    for axis in range(array.ndim):
        if (array == (first := array.take([0], axis))).all():
            array = first
    return array


@dataclass(frozen=True, eq=False)
class Grid:
    """Evenly spaced real numbers: `scale * (stored - zero)`, for `stored` from `low` to `high`."""

    scale: Reals | float
    zero: Reals | float
    low: int
    high: int

    @classmethod
    def covering(cls, least: float, greatest: float, bits: int) -> Self:
        """The finest grid of that width for a range. Zero lies on it, since padding needs that."""
        (low, high), least, greatest = integer_range(bits), min(least, 0), max(greatest, 0)
        scale = (greatest - least) / (high - low) or 1.0
        return cls(scale, round(low - least / scale), low, high)

    @classmethod
    def from_zero(cls, greatest: float, high: int) -> Self:
        """For numbers that are not negative, with no zero point to take out of a product."""
        return cls(greatest / high or 1.0, 0, 0, high)

    @classmethod
    def signed(cls, scale: Reals | float, zero: Reals | float, low: int, high: int) -> Self:
        """The same grid in the fewest signed bits: 0 to 255 is stored as -128 to 127."""
        bits = bits_for(-((high - low) // 2) - 1)
        shift = 0 if bits_for([low, high]) <= bits else low - integer_range(bits)[0]
        return cls(scale, zero - shift, low - shift, high - shift)

    @property
    def bits(self) -> int:
        return bits_for([self.low, self.high])

    @property
    def is_uniform(self) -> bool:
        return np.size(self.scale) == np.size(self.zero) == 1

    def is_same(self, other: "Grid") -> bool:
        alike = np.all(self.scale == other.scale) and np.all(self.zero == other.zero)
        return bool(alike) and (self.low, self.high) == (other.low, other.high)

    def nearest(self, real: ArrayLike) -> NDArray[np.int64]:
        """The integers for some real numbers. NaN has none, and becomes zero."""
        steps = np.rint(np.asarray(real, np.float64) / self.scale)
        steps = np.where(np.isnan(steps), 0, steps)
        return np.clip(steps + self.zero, self.low, self.high).astype(np.int64)

    def real(self, stored: ArrayLike) -> Reals:
        return (np.asarray(stored) - self.zero) * self.scale


@dataclass(frozen=True, eq=False)
class Quantized:
    """A real tensor as integers: `clip(scale * stored + offset, floor, ceiling)`.

    A bias, a batch norm and a ReLU only change these numbers. They cost nothing until the tensor is
    next put on a grid, and that one requantisation then carries out all of them.
    """

    stored: SSAValue
    scale: Reals
    offset: Reals
    """Both have the tensor's rank, and broadcast to it."""
    floor: float = -np.inf
    ceiling: float = np.inf
    is_loose: bool = False
    """Whether the bounds of `stored` lie far beyond its usual values, as for a sum of products."""

    @classmethod
    def of(cls, stored: SSAValue, scale: ArrayLike, offset: ArrayLike = 0, **others: Any) -> Self:
        rank = len(shape_of(stored))
        # The offset of a run-time mask is as large as its scale, and must stay in step with that.
        far = max(_FAR, np.abs(scale).max() * 2.0**MOST_BITS)
        finite = np.clip(np.nan_to_num(offset), -far, far)
        return cls(stored, compressed(scale, rank), compressed(finite, rank), **others)

    @classmethod
    def on(cls, grid: Grid, stored: SSAValue) -> Self:
        return cls.of(stored, grid.scale, -np.multiply(grid.scale, grid.zero))

    @property
    def is_clamped(self) -> bool:
        return self.floor > -np.inf or self.ceiling < np.inf

    @property
    def is_unbounded(self) -> bool:
        """Whether only samples can tell its range. A clamp on both sides, as in ReLU6, tells it."""
        return self.is_loose and not np.isfinite([self.floor, self.ceiling]).all()

    @property
    def is_uniform(self) -> bool:
        """Whether all its elements share one grid."""
        return self.scale.size == self.offset.size == 1 and self.scale.item() > 0

    @property
    def zero(self) -> Reals:
        """What `stored` is where the tensor is 0. It need not be an integer."""
        return -self.offset / self.scale

    def real(self, stored: ArrayLike) -> Reals:
        return np.clip(self.scale * np.asarray(stored) + self.offset, self.floor, self.ceiling)

    def with_stored(self, stored: SSAValue) -> Self:
        return replace(self, stored=stored)

    def affine(self, factor: Reals | float = 1, addend: Reals | float = 0) -> Self:
        """`self * factor + addend`. Under a clamp, each must be one number."""
        floor, ceiling = self.floor, self.ceiling
        if self.is_clamped:
            ends = np.array([floor, ceiling]) * np.ravel(factor)[0] + np.ravel(addend)[0]
            floor, ceiling = sorted(ends.tolist())
        scale, offset = self.scale * factor, self.offset * factor + addend
        return self.of(
            self.stored, scale, offset, floor=floor, ceiling=ceiling, is_loose=self.is_loose
        )

    def clamped(self, floor: float = -np.inf, ceiling: float = np.inf) -> Self:
        low, high = np.clip([self.floor, self.ceiling], floor, ceiling).tolist()
        return replace(self, floor=low, ceiling=high)


def is_whole(numbers: ArrayLike) -> bool:
    """Whether they are integers, but for the rounding of the float32 scales behind them."""
    array = np.asarray(numbers)
    return bool((np.abs(array - np.rint(array)) <= 1e-4).all())
