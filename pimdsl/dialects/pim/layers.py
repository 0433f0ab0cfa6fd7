"""What is left of the plans once they are lowered: a record of each layer, for reports."""

from collections.abc import Sequence

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    f32,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.syntax import int_attr, text_of

LAYERS = "pim.layers"
QUANTIZATION = "pim.quantization"
"""The same for what `spatial-quantize` did to each layer."""
PRODUCTS = "pim.products"
"""The same for the size of each product, from which `pimdsl time` gives its lower bound."""

LayerRecord = dict[str, str | int | float]


def set_layers(function: FuncOp, records: Sequence[LayerRecord], key: str = LAYERS) -> None:
    def stored(value: str | int | float) -> Attribute:
        if isinstance(value, float):
            return FloatAttr(value, f32)
        return StringAttr(value) if isinstance(value, str) else int_attr(value)

    function.attributes[key] = ArrayAttr(
        DictionaryAttr({name: stored(value) for name, value in record.items()})
        for record in records
    )


def layers_of(function: FuncOp, key: str = LAYERS) -> list[LayerRecord]:
    """The keys come sorted, since other tools may reorder them."""
    error = "must be a list of dictionaries of strings and numbers"

    def read(value: Attribute) -> str | int | float:
        plain = value.value.data if isinstance(value, IntegerAttr | FloatAttr) else text_of(value)
        if plain is None:
            raise IRError(function, f"{key} {error}")
        return plain

    records = function.attributes.get(key, ArrayAttr([]))
    if not (isinstance(records, ArrayAttr) and all(isinstance(r, DictionaryAttr) for r in records)):
        raise IRError(function, f"{key} {error}")
    return [{name: read(record.data[name]) for name in sorted(record.data)} for record in records]
