"""The syntax of plans: `kind operands clauses {attributes} : (types) -> type`.

A clause is a property's name and its value, such as `strides [2, 2]` or `axis 1`.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from xdsl.dialects.builtin import DenseArrayBase, FloatAttr, FunctionType, IntegerAttr, f32, i64
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer

from pimdsl.ir.syntax import (
    float_text,
    int_list,
    ints_of,
    parse_float,
    parse_int,
    parse_ints,
    parse_settings,
    print_ints,
)

Clauses = Mapping[str, Attribute | None]


class ClauseSyntaxOp(IRDLOperation):
    KIND: ClassVar[type[EnumAttribute[Any]] | None] = None
    """The class of the `kind` property, if the op has one."""
    CLAUSES: ClassVar[Clauses] = {}
    """The properties that are clauses, each with the value that is left out, if there is one."""

    def print(self, printer: Printer) -> None:
        rest: dict[str, Any] = dict(self.properties)
        if self.KIND is not None:
            printer.print_string(f" {rest.pop('kind').data}")
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        for name, default in self.CLAUSES.items():
            if (value := rest.pop(name)) != default:
                printer.print_string(f" {name} ")
                _print_value(printer, value)
        printer.print_op_attributes(self.attributes | rest)
        printer.print_string(" : ")
        self.print_signature(printer)

    def print_signature(self, printer: Printer) -> None:
        printer.print_function_type(self.operand_types, self.result_types)

    @classmethod
    def parse_signature(cls, parser: Parser) -> FunctionType:
        return parser.parse_function_type()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        properties = {name: value for name, value in cls.CLAUSES.items() if value is not None}
        if cls.KIND is not None:
            properties["kind"] = cls.KIND(cls.KIND.parse_parameter(parser))
        names = parser.parse_comma_separated_list(
            Parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        remaining = dict(cls.CLAUSES)
        while name := parser.parse_optional_keyword_in(tuple(remaining)):
            properties[name] = _parse_value(parser, remaining.pop(name))
        settings, attributes = parse_settings(parser, cls)
        parser.parse_punctuation(":")
        signature = cls.parse_signature(parser)
        return cls.create(
            operands=parser.resolve_operands(names, signature.inputs.data, position),
            result_types=signature.outputs.data,
            properties=properties | settings,
            attributes=attributes,
        )


def _print_value(printer: Printer, value: Any) -> None:
    if isinstance(value, DenseArrayBase):
        print_ints(printer, ints_of(value))
    elif isinstance(value, FloatAttr):
        printer.print_string(float_text(np.float32(value.value.data)))
    else:
        printer.print_string(str(value.value.data))


def _parse_value(parser: Parser, default: Attribute | None) -> Attribute:
    if isinstance(default, FloatAttr):
        return FloatAttr(parse_float(parser), f32)
    if parser.lexer.input.at(parser.pos) == "[":
        return int_list(parse_ints(parser))
    return IntegerAttr(parse_int(parser), i64)
