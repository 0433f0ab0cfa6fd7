"""Numpy kernels that several dialects share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ContainerType, Float16Type, Float32Type, Float64Type, i1
from xdsl.ir import Attribute

from pimdsl.interpreters.windows import Array

Kernel = Callable[..., Any]

_FLOATS = {Float16Type: np.float16, Float32Type: np.float32, Float64Type: np.float64}


def dtype_of(value_type: Attribute) -> type[np.generic]:
    """The numpy type of a scalar, or of the elements of a tensor or memref."""
    if isinstance(value_type, ContainerType):
        value_type = value_type.get_element_type()
    return np.bool_ if value_type == i1 else _FLOATS.get(type(value_type), np.int64)


def uninitialized(shape: Sequence[int], dtype: type[np.generic] = np.float32) -> Array:
    """NaN, so that reading memory before writing it shows in the result."""
    return np.full(shape, np.nan if issubclass(dtype, np.floating) else 0, dtype)


def relu(values: Array) -> Array:
    return np.maximum(values, 0)


def sigmoid(values: Array) -> Array:
    return 1 / (1 + np.exp(-values))


def erf(values: Array) -> Array:
    return np.vectorize(math.erf, [np.asarray(values).dtype])(values)


def softmax(values: Array, axis: int = -1) -> Array:
    powers = np.exp(values - values.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def vector_times_matrix(vector: Array, matrix: Array, with_relu: bool) -> Array:
    return relu(vector @ matrix) if with_relu else vector @ matrix
