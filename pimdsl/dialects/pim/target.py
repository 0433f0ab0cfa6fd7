"""The chip as an attribute."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from pimdsl.errors import PimError
from pimdsl.target.chip import Chip, full_key
from pimdsl.target.notes import note_fields
from pimdsl.target.presets import PRESETS, preset


@irdl_attr_definition
class TargetAttr(Data[Chip]):
    """A chip: an optional preset, and the fields that differ from it or from the defaults.

    ```mlir
    #pim.target<"rram144">
    #pim.target<"rram144", cores = 4, crossbar_size = [32, 16]>
    #pim.target<name = "mine", cores = 16, flit_latency.base = 2, flit_latency.per_hop = 1>
    ```
    """

    name = "pim.target"

    @staticmethod
    def from_chip(chip: Chip) -> "TargetAttr":
        return TargetAttr(chip)

    @property
    def chip(self) -> Chip:
        return self.data

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Chip:
        with parser.in_angle_brackets():
            start = parser.pos
            name = _parse_optional_text(parser)
            try:
                base = Chip() if name is None else preset(name)
                has_fields = name is None or parser.parse_optional_punctuation(",")
                fields = _parse_fields(parser) if has_fields else {}
                chip = base.with_fields(fields)
            except PimError as error:
                parser.raise_error(str(error), start, parser.pos)
        note_fields(chip, fields)
        return chip

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_list(self._entries(), lambda entry: _print_entry(printer, *entry))

    def _entries(self) -> Iterator[tuple[str | None, Any]]:
        name = self.chip.name
        base = PRESETS.get(name)
        yield (None if base else "name"), name
        yield from self.chip.differences_from(base or Chip(name=name)).items()


def _parse_fields(parser: AttrParser) -> dict[str, object]:
    fields: dict[str, object] = {}

    def parse_field() -> None:
        name = parser.parse_identifier()
        if full_key(name) in map(full_key, fields):
            raise PimError(f"chip field {name!r} is given twice")
        parser.parse_punctuation("=")
        fields[name] = _parse_value(parser)

    parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_field)
    return fields


def _parse_optional_text(parser: AttrParser) -> str | None:
    # xDSL lexes a string with escapes beyond ASCII as bytes.
    encoded = parser.parse_optional_bytes_literal()
    return (
        parser.parse_optional_str_literal() if encoded is None else encoded.decode(errors="replace")
    )


def _parse_value(parser: AttrParser) -> object:
    alternatives = (
        lambda: _parse_optional_text(parser),
        parser.parse_optional_boolean,
        lambda: parser.parse_optional_comma_separated_list(
            parser.Delimiter.SQUARE, parser.parse_number
        ),
    )
    for parse in alternatives:
        if (value := parse()) is not None:
            return value
    return parser.parse_number()


def _print_entry(printer: Printer, key: str | None, value: Any) -> None:
    if key:
        printer.print_string(f"{key} = ")
    match value:
        case str():
            printer.print_string_literal(value)
        case float():
            printer.print_string(np.format_float_positional(value, trim="-"))
        case tuple():
            printer.print_string(str(list(value)))
        case _:
            printer.print_string(str(value).lower())
