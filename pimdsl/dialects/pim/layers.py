"""What is left of the plans once they are lowered: a record of each layer, for reports."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, StringAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.syntax import text_of

LAYERS = "pim.layers"

LayerRecord = dict[str, str | int]


def set_layers(function: FuncOp, records: Sequence[LayerRecord]) -> None:
    def stored(value: str | int) -> Attribute:
        return StringAttr(value) if isinstance(value, str) else IntegerAttr(value, i64)

    function.attributes[LAYERS] = ArrayAttr(
        DictionaryAttr({key: stored(value) for key, value in record.items()}) for record in records
    )


def layers_of(function: FuncOp) -> list[LayerRecord]:
    """The keys come sorted, since other tools may reorder them."""
    error = "must be a list of dictionaries of strings and integers"

    def read(value: Attribute) -> str | int:
        plain = value.value.data if isinstance(value, IntegerAttr) else text_of(value)
        if plain is None:
            raise IRError(function, f"{LAYERS} {error}")
        return plain

    records = function.attributes.get(LAYERS, ArrayAttr([]))
    if not (isinstance(records, ArrayAttr) and all(isinstance(r, DictionaryAttr) for r in records)):
        raise IRError(function, f"{LAYERS} {error}")
    return [{key: read(record.data[key]) for key in sorted(record.data)} for record in records]
