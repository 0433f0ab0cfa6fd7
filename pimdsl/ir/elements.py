"""What a tensor holds: ideal values (f32), or signed integers of 2 to 64 bits.

An `i20` takes three bytes on any chip. An `f32` stands for one of the chip's activations whose
rounding is not modelled, so it takes as many bytes as those do: one, on an 8-bit chip.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import (
    ContainerType,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    Signedness,
    TensorType,
    f32,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import AttrConstraint, VerificationContext

from pimdsl.ir.shapes import require, size_of
from pimdsl.target.chip import Chip
from pimdsl.target.integers import LEAST_BITS, MOST_BITS, bytes_for, integer_range


def is_element(element: Attribute) -> bool:
    if type(element) is IntegerType:
        is_signless = element.signedness.data == Signedness.SIGNLESS
        return is_signless and LEAST_BITS <= element.bitwidth <= MOST_BITS
    return element is f32 or element == f32


@dataclass(frozen=True)
class _AnyElement(AttrConstraint):
    def verify(self, attr: Attribute, constraint_context: VerificationContext) -> None:
        if not is_element(attr):
            require(False, f"elements must be f32, or i{LEAST_BITS} to i{MOST_BITS}, not {attr}")

    def mapping_type_vars(self, type_var_mapping: object) -> "_AnyElement":
        return self


TENSOR = TensorType.constr(_AnyElement())
MEMREF = MemRefType.constr(_AnyElement())


@cache
def integer(bits: int) -> IntegerType:
    return IntegerType(bits)


def element_of(value: SSAValue | Attribute) -> Attribute:
    """The element type of a tensor or a memref. A scalar is its own element."""
    own: Any = getattr(value, "type", value)
    if type(own) in (TensorType, MemRefType):  # much quicker than the general test
        return own.element_type
    return own.get_element_type() if isinstance(own, ContainerType) else own


def is_integer(value: SSAValue | Attribute) -> bool:
    return type(element_of(value)) is IntegerType


def width_of(value: SSAValue | Attribute) -> int:
    """The bits of an integer element."""
    element = element_of(value)
    assert isinstance(element, IntegerType)
    return element.bitwidth


def range_of(value: SSAValue | Attribute) -> tuple[float, float]:
    """The least and the greatest value that an element can have."""
    return integer_range(width_of(value)) if is_integer(value) else (-np.inf, np.inf)


def bits_per_element(value: SSAValue | Attribute, chip: Chip) -> int:
    return width_of(value) if is_integer(value) else chip.activation_bits


def bytes_per_element(value: SSAValue | Attribute, chip: Chip) -> int:
    return bytes_for(bits_per_element(value, chip))


def bytes_of(value: SSAValue | Attribute, chip: Chip) -> int:
    """The memory that a static tensor or buffer takes."""
    return size_of(value) * bytes_per_element(value, chip)


def words_of(value: SSAValue | Attribute, chip: Chip) -> int:
    """`bytes_of`, in the unit of a buffer's `address`: the size of one activation."""
    return -(-bytes_of(value, chip) // chip.element_bytes)


def scalar_attr(number: float, element: Attribute) -> FloatAttr | IntegerAttr:
    if isinstance(element, IntegerType):
        return IntegerAttr(int(number), element)
    return FloatAttr(float(number), f32)


def is_index_table(value: SSAValue) -> bool:
    """Whether it is a constant from which `tensor.extract` takes indices, and nothing else."""
    return (
        type(value.owner) is arith.ConstantOp
        and element_of(value) != f32
        and all(isinstance(use.operation, tensor.ExtractOp) for use in value.uses)
    )


def is_data(value: SSAValue) -> bool:
    """Whether it is a tensor that a core could hold, rather than an index or a table of them."""
    own = value.type
    return type(own) is TensorType and is_element(own.element_type) and not is_index_table(value)


def require_same_elements(what: str, *values: SSAValue | Attribute) -> None:
    first, *others = map(element_of, values)
    for other in others:
        if other != first:
            require(False, f"{what} must have one element type, not {first} and {other}")


def require_same_kind(what: str, *values: SSAValue | Attribute) -> None:
    """Widths may differ, but no instruction turns an ideal value into an integer, or back."""
    if len(set(map(is_integer, values))) > 1:
        listed = " and ".join(dict.fromkeys(str(element_of(value)) for value in values))
        require(False, f"{what} must be all f32 or all integers, not {listed}")


def require_fits(what: str, number: float, value: SSAValue | Attribute) -> None:
    """Holds a number to the elements of `value`."""
    if is_integer(value):
        low, high = range_of(value)
        fits = low <= number <= high and number == int(number)
        require(fits, f"{what} is {number}, which is no {element_of(value)}")
