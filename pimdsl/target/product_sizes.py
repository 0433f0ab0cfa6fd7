"""What a network's convolutions and matrix products ask for, however they are mapped."""

from dataclasses import dataclass, fields
from typing import Any

from pimdsl.target.chip import MAX_BITS


@dataclass(frozen=True)
class ProductSize:
    """A 3x3 convolution from 16 to 32 channels has 144 terms, and a reuse of 288."""

    macs: int
    """Multiply-accumulates, without those of a zero weight or of padding."""
    outputs: int
    terms: int
    """The most products that one output sums."""
    reuse: int
    """The most products that one input is in, with those of other layers that read it."""
    input_bits: int
    sum_bits: int


def recorded_products(metadata: dict[str, Any]) -> tuple[ProductSize, ...]:
    """A program's metadata is free-form, so records that make no sense are left out."""
    records = metadata.get("products")
    sound = filter(_is_sound, records if isinstance(records, list) else [])
    return tuple(ProductSize(**record) for record in sound)


def _is_sound(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and record.keys() == {field.name for field in fields(ProductSize)}
        and all(type(value) is int and 1 <= value < 2**63 for value in record.values())
        and max(record["input_bits"], record["sum_bits"]) <= MAX_BITS
    )
