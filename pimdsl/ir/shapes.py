"""Shorthands for the static tensors that all three dialects work on."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any, overload

import numpy as np
from xdsl.dialects.builtin import TensorType, f32
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

Shape = tuple[int, ...]


def shape_of(value: SSAValue | Attribute) -> Shape:
    shaped: Any = getattr(value, "type", value)  # `isinstance` is slow on xDSL's abstract classes
    return tuple([size.data for size in shaped.shape.data])


def size_of(value: SSAValue | Attribute) -> int:
    return prod(shape_of(value))


def is_static(value: SSAValue | Attribute) -> bool:
    return min(shape_of(value), default=0) >= 0


def tensor_of(shape: Sequence[int], element: Attribute = f32) -> TensorType:
    return _tensor_type(tuple(map(int, shape)), element)


@lru_cache(4096)
def _tensor_type(shape: Shape, element: Attribute) -> TensorType:
    """A network has few types, and xDSL verifies each attribute that it builds."""
    return TensorType(element, shape)


def dense_strides(shape: Sequence[int]) -> Shape:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def permuted(values: Sequence[int], order: Sequence[int]) -> Shape:
    return tuple(values[axis] for axis in order)


def inverse(order: Sequence[int]) -> Shape:
    return tuple(order.index(axis) for axis in range(len(order)))


def kept_axes(box: Sequence[int], shape: Sequence[int]) -> list[int]:
    """The axes of a box that remain in a slice of `shape`, which may leave out those of size 1."""
    kept: list[int] = []
    for axis, size in enumerate(box):
        if len(kept) < len(shape) and (size != 1 or shape[len(kept)] == 1):
            kept.append(axis)
    return kept


@overload
def ceil_div(dividend: int, divisor: int) -> int: ...
@overload
def ceil_div(dividend: Any, divisor: Any) -> Any: ...
def ceil_div(dividend: Any, divisor: Any) -> Any:
    """Of numbers, or of numpy arrays."""
    return -(-dividend // divisor)


def require(condition: object, message: str) -> None:
    """One verifier rule."""
    if not condition:
        raise VerifyException(message)


def require_shape(what: str, value: SSAValue, expected: Sequence[int]) -> None:
    actual = shape_of(value)
    require(actual == tuple(expected), f"{what} has shape {list(actual)}, not {list(expected)}")


def require_addressable(value: SSAValue | Attribute) -> None:
    require(size_of(value) < 1 << 31, f"{list(shape_of(value))} is more than a chip can address")


def require_permutation(order: Sequence[int], rank: int) -> None:
    require(sorted(order) == list(range(rank)), f"{list(order)} is no permutation of {rank} axes")


@lru_cache(4096)
def broadcast(*shapes: Shape) -> Shape:
    """The shape that numpy's broadcasting gives."""
    try:
        return np.broadcast_shapes(*shapes)
    except (ValueError, RuntimeError):  # the second is for more axes than numpy has
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise VerifyException(f"cannot broadcast {listed}") from None


def require_broadcast_to(shape: Shape, *others: Shape) -> None:
    for other in others:
        fits = broadcast(other, shape) == shape
        require(fits, f"cannot broadcast {list(other)} to {list(shape)}")
