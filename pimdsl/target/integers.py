"""The chip's integers: signed, in two's complement, little-endian, in whole bytes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEAST_BITS, MOST_BITS = 2, 64


def bytes_for(bits: int) -> int:
    return -(-bits // 8)


def integer_range(bits: int) -> tuple[int, int]:
    """The least and the greatest integer of that width."""
    return -(1 << bits - 1), (1 << bits - 1) - 1


def bits_for(values: ArrayLike) -> int:
    """The least width that holds all these integers."""
    array = np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    low, high = int(array.min(initial=0)), int(array.max(initial=0))
    return max(max(-low - 1, high).bit_length() + 1, LEAST_BITS)


def narrowest(values: ArrayLike) -> NDArray[np.signedinteger[Any]]:
    """The same integers, in the smallest of numpy's types that holds them."""
    size = next(size for size in (1, 2, 4, 8) if 8 * size >= bits_for(values))
    return np.asarray(values).astype(f"<i{size}", copy=False)


def to_bytes(values: ArrayLike, bits: int) -> NDArray[np.uint8]:
    """Integers as they lie in memory, end to end."""
    wide = np.ascontiguousarray(values, "<i8").reshape(-1, 1).view(np.uint8)
    return wide[:, : bytes_for(bits)].ravel()
