"""Parsing IR so that ops know their lines, values keep their bits, and errors stay short."""

import re
from bisect import bisect_right
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import (
    AnyFloat,
    FileLineColLoc,
    IntAttr,
    ModuleOp,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Operation, Region
from xdsl.parser import AttrParser, Parser, ParserState
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

from pimdsl.errors import PimError, first_line
from pimdsl.files import read_file
from pimdsl.ir_files.context import new_context
from pimdsl.ir_files.mlir_syntax import MLIRParser
from pimdsl.ir_files.weights import load_weights

MOST_DENSE_ELEMENTS = 1 << 26

_EXCERPT_REACH = 60


class UnreadableIRError(PimError):
    """Text that does not parse."""


def read_ir(path: str | Path) -> ModuleOp:
    """The module in a file, with its weights. It is not verified yet."""
    module = parse_ir(read_file(path), str(path))
    load_weights(module, Path(path).parent)
    return module


def parse_ir(
    source: str | bytes,
    name: str = "<text>",
    context: Context | None = None,
    *,
    lines_before: int = 0,
    implicit_module: bool = True,
) -> ModuleOp:
    text = source if isinstance(source, str) else _decoded(source, name)
    parser = _Parser(context or new_context(), "\n" * lines_before + text, name)
    try:
        parser.start()
        return parser.parse_module(implicit_module)
    except ParseError as error:
        raise parser.error_at(error.span.start, error.msg) from error
    except RecursionError:
        raise parser.error_at(parser.pos, "the IR is nested too deeply") from None
    except Exception as error:  # xDSL lets through whatever building an op or a type raises
        raise parser.error_at(parser.pos, first_line(error)) from error


def parse_region(text: str, context: Context) -> Region:
    parser = _Parser(context, text, "<text>")
    parser.start()
    return parser.parse_region()


def _decoded(source: bytes, name: str) -> str:
    is_wide = source.startswith((BOM_UTF16_LE, BOM_UTF16_BE))  # as PowerShell's `>` writes it
    try:
        return re.sub("\r\n?", "\n", source.decode("utf-16" if is_wide else "utf-8-sig"))
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise UnreadableIRError(f"{name}:{line}: IR must be text in UTF-8") from None


class _Lexer(MLIRLexer):
    # xDSL's own pattern backtracks, and takes exponential time over a string that is not closed.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"')

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        """xDSL prints a name beyond ASCII with escapes, and would read that back as bytes."""
        token = super()._lex_string_literal(start_pos)
        if token.kind is MLIRTokenKind.BYTES_LIT and isinstance(token.span, StringLiteral):
            with suppress(UnicodeDecodeError):
                token.span.bytes_contents.decode()
                return Token(MLIRTokenKind.STRING_LIT, token.span)
        return token


class _Parser(MLIRParser):
    class _TensorLiteralElement(Parser._TensorLiteralElement):  # pyright: ignore[reportIncompatibleVariableOverride]
        def to_type(self, parser: AttrParser, type: Any) -> Any:
            """In MLIR a hex number among floats is a bit pattern. xDSL would take its value."""
            if not isinstance(type, AnyFloat) or "0x" not in self.span.text.lower():
                return super().to_type(parser, type)
            bits, size = self.to_int(parser, allow_negative=False), type.compile_time_size
            if bits >> 8 * size:
                parser.raise_error(f"this has more bits than an {type}", self.span)
            return type.unpack(bits.to_bytes(size, "little"), 1)[0]

    def __init__(self, context: Context, text: str, name: str):
        super().__init__(context, "", name)
        self._text, self._file = text, StringAttr(name)
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def start(self) -> None:
        """Reads the first token, which can fail like any other."""
        self._parser_state = ParserState(_Lexer(Input(self._text, self._file.data)))
        if self._current_token.kind is MLIRTokenKind.EOF:
            self.raise_error("this holds no IR", 0, 0)

    def parse_operation(self) -> Operation:
        start = self._current_token.span.start
        op = super().parse_operation()
        if isinstance(op.location, UnknownLoc):
            op.location = FileLineColLoc(self._file, *map(IntAttr, self._line_and_column(start)))
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        dialect, _, short = name.partition(".")
        if dialect == "shard" and self.ctx.get_optional_op(name) is None:
            has_own = self.ctx.get_optional_op(f"spat.{short}") is not None
            advice = f"write spat.{short}" if has_own else "docs/collectives.md lists what compiles"
            self.raise_error(f"xDSL has only part of the shard dialect, and no {name}; {advice}")
        return super()._get_op_by_name(name)

    def _parse_dense_literal_type(self) -> Any:
        dense_type = super()._parse_dense_literal_type()
        if prod(dense_type.get_shape()) > MOST_DENSE_ELEMENTS:
            self.raise_error(
                f"dense<...> holds at most {MOST_DENSE_ELEMENTS:,} elements; use pim.constant"
            )
        return dense_type

    def _line_and_column(self, position: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, position)
        return line, position - self._line_starts[line - 1] + 1

    def error_at(self, position: int, cause: str) -> UnreadableIRError:
        line, column = self._line_and_column(min(position, len(self._text)))
        indent = min(column - 1, _EXCERPT_REACH)
        excerpt = self._text[position - indent : position + _EXCERPT_REACH].partition("\n")[0]
        excerpt = "".join(letter if letter.isprintable() else " " for letter in excerpt)
        shown = f"\n  {excerpt}\n  {' ' * indent}^" if excerpt.strip() else ""
        return UnreadableIRError(f"{self._file.data}:{line}:{column}: {cause[:300]}{shown}")
