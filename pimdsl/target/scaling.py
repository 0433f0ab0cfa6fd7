"""What the integers of a port stand for, and the host's part in an integer program."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pimdsl.target.integers import integer_range

Numbers = float | tuple["Numbers", ...]
"""A number, or nested tuples of them that broadcast to a port's shape."""


def _numbers(values: ArrayLike) -> Numbers:
    array = np.asarray(values, np.float64)
    if (array == (first := float(array.flat[0]))).all():
        return int(first) if first.is_integer() and abs(first) < 2**53 else first
    return _tuples(array.tolist())


def _tuples(nested: Any) -> Numbers:
    return tuple(map(_tuples, nested)) if isinstance(nested, list) else nested


@dataclass(frozen=True)
class Scaling:
    """real = scale x (stored - zero_point)."""

    scale: Numbers = 1
    zero_point: Numbers = 0

    @classmethod
    def of(cls, scale: ArrayLike, zero_point: ArrayLike) -> Self:
        """From numbers, nested lists or arrays. An array that holds one value becomes that."""
        return cls(_numbers(scale), _numbers(zero_point))

    def fault(self, shape: tuple[int, ...]) -> str | None:
        """Why it cannot be that of a port of this shape, if it cannot."""
        for name, numbers in (("scale", self.scale), ("zero_point", self.zero_point)):
            try:
                np.broadcast_to(array := np.asarray(numbers, np.float64), shape)
            except ValueError:
                return f"its {name} does not broadcast to {list(shape)}"
            if not np.isfinite(array).all():
                return f"its {name} must be finite"
        return None if np.all(self.scale) else "its scale cannot be 0"

    def quantize(self, real: ArrayLike, bits: int) -> NDArray[np.int64]:
        """Rounds halves to even, and then clamps."""
        steps = np.rint(np.asarray(real, np.float64) / np.asarray(self.scale))
        low, high = integer_range(bits)
        # Above 2^53 a float cannot hold `high`, and must not round it up.
        top = high if float(high) == high else np.nextafter(float(high), 0)
        return np.clip(steps + np.asarray(self.zero_point), low, top).astype(np.int64)

    def dequantize(self, stored: ArrayLike) -> NDArray[Any]:
        """Plain integers stay exact. Others become float64, since an int64 product could wrap."""
        if self == Scaling():
            return np.asarray(stored)
        return (np.asarray(stored, np.float64) - np.asarray(self.zero_point)) * self.scale
