"""The syntax that MLIR's own tools write and xDSL's parser lacks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from math import prod
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    NoneAttr,
    StringAttr,
    UnregisteredAttr,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind

from pimdsl.dialects.upstream.ops import ATTRIBUTES, STAND_INS, StandInOp, assemble
from pimdsl.dialects.upstream.syntax import Parts

_FRONT_END_DIALECTS = ("linalg", "tensor", "arith", "math")
"""Their other ops are read from the generic form, so that they can be named or left to the host."""

_ALIGNMENT_BYTES = 4
"""A resource starts with its alignment, as a 32-bit number."""

# Strings and comments are matched only to be skipped.
_LATE_DEFINITIONS = re.compile(
    r'"(?:[^"\\\n]++|\\.)*+"?|//.*|(?P<metadata>\{-#)|(?P<alias>#[\w$.-]++)\s*+=\s*+(?=loc\b)'
)


class _WithStandIns(Context):
    """Another view of a context, in which linalg's missing attributes are known."""

    def get_optional_attr(self, name: str) -> type[Attribute] | None:
        known = super().get_optional_attr(name)
        is_missing = known is None or issubclass(known, UnregisteredAttr)
        return ATTRIBUTES.get(name, known) if is_missing else known


class MLIRParser(Parser):
    """Reads all of linalg, resources, and any location. The context learns nothing from it."""

    def __init__(self, context: Context, text: str, name: str = "<text>"):
        super().__init__(_WithStandIns(**vars(context)), text, name)
        self._locations: dict[str, LocationAttr] = {}

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if name in STAND_INS:
            return STAND_INS[name]
        if name.partition(".")[0] not in _FRONT_END_DIALECTS:
            return super()._get_op_by_name(name)
        known = self.ctx.get_optional_op(name)
        if known is not None and not issubclass(known, UnregisteredOp):
            return known
        before = self.lexer.input.content[: self._current_token.span.start]
        if not before.rstrip().endswith('"'):
            self.raise_error(
                f"pimdsl does not know {name}; if MLIR does, write the file with "
                "--mlir-print-op-generic, and leave the op to the host with pim-outline-kernels"
            )
        return known or UnregisteredOp.with_name(name)

    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        read = super()._parse_generic_operation(op_type)
        if not isinstance(read, StandInOp):
            return read
        regions = [read.detach_region(region) for region in read.regions]
        settings = read.attributes | read.properties
        parts = Parts(list(read.operands), settings, regions, read.result_types)
        op = assemble(read.name, parts, self.ctx)
        op.location = read.location
        read.drop_all_references()
        return op

    @cached_property
    def _late_definitions(self) -> list[re.Match[str]]:
        """Resources and aliases of locations may come after their uses."""
        found = _LATE_DEFINITIONS.finditer(self.lexer.input.content)
        return [match for match in found if match.lastgroup]

    @contextmanager
    def _looking_at(self, position: int) -> Iterator[None]:
        back = self._current_token.span.start
        self._resume_from(position)
        yield
        self._resume_from(back)

    @cached_property
    def _resources(self) -> dict[str, str]:
        """xDSL would keep them for the whole process, and rename those of the next file."""
        blobs: dict[str, str] = {}
        for match in self._late_definitions:
            if match["metadata"]:
                with self._looking_at(match.start()):
                    blobs |= self._parse_metadata().get("dialect_resources", {}).get("builtin", {})
        return blobs

    def _parse_metadata(self, brackets: Any = Parser.Delimiter.METADATA_TOKEN) -> dict[str, Any]:
        def parse_entry() -> tuple[str, Any]:
            key = self._parse_key()
            self.parse_punctuation(":")
            token = self._current_token
            if token.kind is MLIRTokenKind.L_BRACE:
                return key, self._parse_metadata(Parser.Delimiter.BRACES)
            return key, self._consume_token().text.strip('"')

        return dict(self.parse_comma_separated_list(brackets, parse_entry))

    def _parse_key(self) -> str:
        return self.expect(self.parse_optional_identifier_or_str_literal, "expected a name")

    def _parse_file_metadata_dictionary(self) -> None:
        self._parse_metadata()

    def _parse_builtin_dense_resource_attr(self) -> Any:
        """The values themselves, if the file has them."""
        start = self._current_token.span
        with self.in_angle_brackets():
            key = self._parse_key()
        self.parse_punctuation(":")
        kind: Any = self.parse_type()
        if key not in self._resources:
            return DenseResourceAttr.from_params(key, kind)
        try:
            data = bytes.fromhex(self._resources[key].removeprefix("0x"))[_ALIGNMENT_BYTES:]
        except ValueError:
            self.raise_error(f"the resource {key!r} is not in hex digits", start)
        needed = prod(kind.get_shape()) * kind.get_element_type().compile_time_size
        if len(data) != needed:
            self.raise_error(f"the resource {key!r} has {len(data)} bytes, not {needed}", start)
        return DenseIntOrFPElementsAttr(kind, BytesAttr(data))

    @cached_property
    def _alias_positions(self) -> dict[str, int]:
        return {match["alias"]: match.end() for match in self._late_definitions if match["alias"]}

    def _parse_location(self) -> LocationAttr:
        token = self._current_token
        if token.kind is MLIRTokenKind.HASH_IDENT and token.text in self._alias_positions:
            self._consume_token()
            if token.text not in self._locations:
                with self._looking_at(self._alias_positions[token.text]):
                    location = self.expect(self.parse_optional_location, "expected a location")
                self._locations[token.text] = location
            return self._locations[token.text]
        if self.parse_optional_keyword("fused"):
            metadata: Attribute = NoneAttr()
            if self.parse_optional_punctuation("<"):
                metadata = self.parse_attribute()
                self.parse_punctuation(">")
            places = self.parse_comma_separated_list(Parser.Delimiter.SQUARE, self._parse_location)
            return FusedLoc(tuple(places), metadata)
        if (file := self.parse_optional_str_literal()) is not None:
            if self.parse_optional_punctuation(":"):
                return self._parse_place_in(file)
            self._resume_from(token.span.start)
        return super()._parse_location()

    def _parse_place_in(self, file: str) -> FileLineColLoc:
        """`7`, `7:3`, `7:3 to :9` or `7:3 to 8:1`. xDSL has no ranges, so only the start stays."""
        line = self.parse_integer()
        column = self.parse_integer() if self.parse_optional_punctuation(":") else 0
        if self.parse_optional_keyword("to"):
            self.parse_optional_integer()
            self.parse_punctuation(":")
            self.parse_integer()
        return FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(column))
