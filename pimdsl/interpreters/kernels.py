"""How the values of each type are held in numpy."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import AnyFloat, ContainerType, Float16Type, Float32Type, Float64Type, i1
from xdsl.ir import Attribute

from pimdsl.errors import PimError
from pimdsl.interpreters.integers import UNDEFINED
from pimdsl.interpreters.windows import Array

_FLOATS = {Float16Type: np.float16, Float32Type: np.float32, Float64Type: np.float64}


def dtype_of(value_type: Attribute) -> type[np.generic]:
    """The numpy type of a scalar, or of the elements of a tensor or memref."""
    if isinstance(value_type, ContainerType):
        value_type = value_type.get_element_type()
    if type(value_type) in _FLOATS:
        return _FLOATS[type(value_type)]
    if isinstance(value_type, AnyFloat):
        raise PimError(f"the interpreter cannot compute in {value_type}; use f16, f32 or f64")
    return np.bool_ if value_type == i1 else np.int64


def uninitialized(shape: Sequence[int], dtype: type[np.generic] = np.float32) -> Array:
    """NaN or its like, so that reading memory before writing it shows in the result."""
    return np.full(shape, UNDEFINED if dtype is np.int64 else np.nan, dtype)
