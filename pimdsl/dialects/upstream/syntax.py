"""The custom syntax of linalg ops. One grammar covers them all:

name { payload }? kind=..? indexing_maps=..? {attributes}? dimension(n)? ins(..)? outs(..)
    dimensions=..? permutation=..? {attributes}? body? -> types?
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    StringAttr,
    TensorType,
    i64,
)
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from pimdsl.dialects.upstream import catalog
from pimdsl.dialects.upstream.bodies import element_types, named_body
from pimdsl.dialects.upstream.catalog import NAMED, Named
from pimdsl.ir.shapes import require
from pimdsl.ir.syntax import segment_sizes

SEGMENTS = "operandSegmentSizes"

_RESULTS_ARE_IMPLIED = (catalog.MAP, catalog.REDUCE, catalog.BROADCAST, catalog.TRANSPOSE)
_AXIS_LISTS = ("dimensions", "permutation")


@dataclass
class Parts:
    """An op as it was written, with its properties among its attributes."""

    operands: list[SSAValue] = field(default_factory=list[SSAValue])
    attributes: dict[str, Attribute] = field(default_factory=dict[str, Attribute])
    regions: list[Region] = field(default_factory=list[Region])
    result_types: Sequence[Attribute] = ()


def parse_parts(name: str, parser: Parser) -> Parts:
    payload = _parse_payload(parser) if name in (catalog.MAP, catalog.REDUCE) else None
    attributes = _parse_clauses(parser, ("kind", "indexing_maps"))
    attributes |= parser.parse_optional_attr_dict()
    if name == catalog.SOFTMAX:
        parser.parse_keyword("dimension")
        with parser.in_parens():
            attributes["dimension"] = IntegerAttr(parser.parse_integer(), i64)
    attributes |= _parse_clauses(parser, ("indexing_maps",))
    inputs, outputs = _parse_operands(parser, "ins"), _parse_operands(parser, "outs")
    parts = Parts([*inputs, *outputs], attributes)
    attributes |= _parse_clauses(parser, _AXIS_LISTS)
    if parser.parse_optional_keyword("attrs"):
        parser.parse_punctuation("=")
        attributes |= parser.parse_optional_attr_dict()
    elif name != catalog.GENERIC:
        attributes |= parser.parse_optional_attr_dict()
    if name != catalog.GENERIC and not outputs:
        parser.raise_error("expected outs(...)")
    if name != catalog.SOFTMAX:
        parts.regions = [_parse_body(name, parser, parts, payload)]
    if name in _RESULTS_ARE_IMPLIED:
        parts.result_types = [each.type for each in outputs if isinstance(each.type, TensorType)]
        return parts
    if name != catalog.SOFTMAX:
        attributes |= segment_sizes(len(inputs), len(outputs))
    if isinstance(kinds := attributes.get("iterator_types"), ArrayAttr):
        attributes["iterator_types"] = ArrayAttr(map(_iterator_type, kinds))
    if parser.parse_optional_punctuation("->"):
        listed = parser.parse_optional_comma_separated_list(
            Parser.Delimiter.PAREN, parser.parse_type
        )
        parts.result_types = _parse_types(parser) if listed is None else listed
    return parts


def _iterator_type(kind: Attribute) -> Attribute:
    return IteratorTypeAttr(IteratorType(kind.data)) if isinstance(kind, StringAttr) else kind


def _parse_types(parser: Parser) -> Sequence[Attribute]:
    return parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)


def _parse_clauses(parser: Parser, keywords: Sequence[str]) -> dict[str, Attribute]:
    found: dict[str, Attribute] = {}
    for keyword in keywords:
        if not parser.parse_optional_keyword(keyword):
            continue
        parser.parse_punctuation("=")
        if keyword in _AXIS_LISTS:
            axes = parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, parser.parse_integer)
            found[keyword] = DenseArrayBase.from_list(i64, axes)
        else:
            found[keyword] = parser.parse_attribute()
    return found


def _parse_operands(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    if not parser.parse_optional_keyword(keyword):
        return []
    start = parser.pos
    with parser.in_parens():
        names = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        if not names:
            return []
        parser.parse_punctuation(":")
        return parser.resolve_operands(names, _parse_types(parser), start)


_Payload = tuple[type[Operation], dict[str, Attribute]]


def _parse_payload(parser: Parser) -> _Payload | None:
    """The `{ arith.addf }` that stands for a body of that one op."""
    if not parser.parse_optional_punctuation("{"):
        return None
    payload = parser.ctx.get_op(parser.parse_identifier()), parser.parse_optional_attr_dict()
    parser.parse_punctuation("}")
    return payload


def _parse_body(name: str, parser: Parser, parts: Parts, payload: _Payload | None) -> Region:
    if name == catalog.GENERIC:
        return parser.parse_region()
    if payload:
        return Region(_payload_body(name, parts.operands, *payload))
    if name not in (catalog.MAP, catalog.REDUCE):
        return Region(named_body(_described(name, parts.attributes), parts.operands))

    def parse_argument() -> Parser.Argument:
        return replace(parser.parse_argument(), location=parser.parse_optional_location())

    return parser.parse_region(
        parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parse_argument)
    )


def _payload_body(
    name: str, operands: Sequence[SSAValue], op_type: type[Operation], given: dict[str, Attribute]
) -> Block:
    block = Block(arg_types=element_types(operands))
    *inputs, so_far = block.args
    arguments = [so_far, *inputs] if name == catalog.REDUCE else inputs
    op = op_type.create(operands=arguments, result_types=[so_far.type], properties=given)
    block.add_ops([op, YieldOp(*op.results)])
    return block


def _described(name: str, attributes: dict[str, Attribute]) -> Named:
    def word(key: str) -> str:
        """Such as `add`, from `#linalg.elementwise_kind<add>`."""
        return str(getattr(attributes.get(key), "data", ""))

    if name == catalog.ELEMENTWISE:
        function, _, sign = word("kind").partition("_")
        require(
            f"linalg.{function}" in NAMED, "needs a kind, such as #linalg.elementwise_kind<add>"
        )
        return Named(function, is_unsigned=sign == "unsigned")
    named = NAMED.get(name, NAMED["linalg.copy"])  # a transpose and a broadcast copy too
    return replace(named, is_unsigned=True) if word("cast") == "cast_unsigned" else named


def print_parts(op: Operation, printer: Printer) -> None:
    attributes: dict[str, Any] = op.properties | op.attributes
    attributes.pop(SEGMENTS, None)
    for keyword in ("kind", "indexing_maps"):
        if keyword in op.properties:
            printer.print_string(f" {keyword} = ")
            printer.print_attribute(attributes.pop(keyword))
    if op.name not in _RESULTS_ARE_IMPLIED:
        printer.print_op_attributes(attributes, reserved_attr_names=["dimension"])
    if op.name == catalog.SOFTMAX:
        printer.print_string(f" dimension({attributes['dimension'].value.data})")
    first_output = len(op.operands) - max(len(op.results), 1)
    _print_operands(printer, "ins", op.operands[:first_output])
    _print_operands(printer, "outs", op.operands[first_output:])
    if op.name in _RESULTS_ARE_IMPLIED:
        if op.name == catalog.REDUCE:
            printer.print_string(f" dimensions = {list(attributes.pop('dimensions').get_values())}")
        printer.print_op_attributes(attributes)
        with printer.delimited(" (", ") "):
            printer.print_list(op.regions[0].block.args, printer.print_block_argument)
        printer.print_region(op.regions[0], print_entry_block_args=False)
    elif op.results:
        printer.print_string(" -> ")
        printer.print_list(op.result_types, printer.print_attribute)


def _print_operands(printer: Printer, keyword: str, values: Sequence[SSAValue]) -> None:
    if values:
        with printer.delimited(f" {keyword}(", ")"):
            printer.print_list(values, printer.print_ssa_value)
            printer.print_string(" : ")
            printer.print_list([value.type for value in values], printer.print_attribute)
