"""Syntax shared by several ops: names, floats, and lists in which runs are compressed.

    [0 to 7]  [0 to 96 by 32]  [5 x 100]  [(0 to 3) x 56]  [1, 2 x 3, 9]

Ranges include both ends, and up to four numbers are always written out.
Types repeat in the same way: `tensor<4xf32> x 100`.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseArrayBase,
    IntegerAttr,
    IntegerType,
    StringAttr,
    i32,
    i64,
)
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

Ints = NDArray[np.int64]
IntList = DenseArrayBase[IntegerType]
INT_LIST = DenseArrayBase.constr(i64)

_T = TypeVar("_T")
_SHORTEST_RUN = 4
_LONGEST_LIST = 1 << 26
_SHORT_LIST_BYTES = 64
"""Lists with a number for each axis recur, and are worth building once."""
_FLOAT_LIMIT = 2**128 - 2**103
"""The smallest number that rounds to infinity."""


@lru_cache(4096)
def int_attr(number: int) -> IntegerAttr[IntegerType]:
    return IntegerAttr(number, i64)


def int_list(values: ArrayLike) -> IntList:
    data = np.asarray(values, "<i8").tobytes()
    return (_short_list if len(data) <= _SHORT_LIST_BYTES else _list)(data)


def _list(data: bytes) -> IntList:
    return DenseArrayBase(i64, BytesAttr(data))


_short_list = lru_cache(4096)(_list)


def ints_of(attribute: IntList) -> Ints:
    return np.frombuffer(attribute.data.data, "<i8")


def segment_sizes(*counts: int) -> dict[str, Attribute]:
    """The property that says how many operands each of an op's groups has."""
    return {"operandSegmentSizes": _segment_sizes(counts)}


@lru_cache(1024)
def _segment_sizes(counts: tuple[int, ...]) -> Attribute:
    return DenseArrayBase(i32, BytesAttr(np.array(counts, "<i4").tobytes()))


def segment_counts(op: Operation) -> tuple[int, ...]:
    """What `segment_sizes` was given. xDSL would decode it anew for each group that is read."""
    return _segment_counts(op.properties["operandSegmentSizes"].data.data)  # pyright: ignore


@lru_cache(1024)
def _segment_counts(data: bytes) -> tuple[int, ...]:
    return tuple(np.frombuffer(data, "<i4").tolist())


def _period(values: Ints) -> int:
    """The length of the shortest list that `values` repeats."""
    for length in np.flatnonzero(values[: len(values) // 2 + 1] == values[0])[1:].tolist():
        if len(values) % length == 0 and (values[length:] == values[:-length]).all():
            return length
    return len(values)


def _runs(values: list[int]) -> str:
    items: list[str] = []
    start = 0
    while start < len(values):
        end = min(start + 1, len(values) - 1)
        step = values[end] - values[start]
        while end + 1 < len(values) and values[end + 1] - values[end] == step:
            end += 1
        if end - start + 1 < _SHORTEST_RUN:
            end = start
            items.append(str(values[start]))
        elif step == 0:
            items.append(f"{values[start]} x {end - start + 1}")
        else:
            items.append(f"{values[start]} to {values[end]}" + f" by {step}" * (step != 1))
        start = end + 1
    return ", ".join(items)


def print_ints(printer: Printer, values: ArrayLike) -> None:
    array = np.asarray(values, np.int64)
    if len(array) <= _SHORTEST_RUN:
        printer.print_string(str(array.tolist()))
    elif 1 < (period := _period(array)) < len(array):
        printer.print_string(f"[({_runs(array[:period].tolist())}) x {len(array) // period}]")
    else:
        printer.print_string(f"[{_runs(array.tolist())}]")


def _require_short(parser: AttrParser, length: int) -> None:
    if length > _LONGEST_LIST:
        parser.raise_error(f"a list may hold at most {_LONGEST_LIST} items")


def _repeated(parser: AttrParser, items: list[_T]) -> list[_T]:
    count = parser.parse_integer(allow_negative=False) if parser.parse_optional_keyword("x") else 1
    _require_short(parser, count * max(len(items), 1))
    return items * count


def _joined(
    parser: AttrParser, delimiter: Parser.Delimiter, parse_run: Callable[[], list[_T]]
) -> list[_T]:
    items: list[_T] = []

    def extend() -> None:
        items.extend(parse_run())
        _require_short(parser, len(items))

    parser.parse_comma_separated_list(delimiter, extend)
    return items


def parse_int(parser: AttrParser) -> int:
    value = parser.parse_integer(allow_boolean=False)
    if not -(1 << 63) <= value < 1 << 63:
        parser.raise_error(f"{value} is too large")
    return value


def parse_ints(parser: AttrParser) -> list[int]:
    def run() -> list[int]:
        if parser.parse_optional_punctuation("("):
            items = _joined(parser, Parser.Delimiter.NONE, run)
            parser.parse_punctuation(")")
            return _repeated(parser, items)
        first = parse_int(parser)
        if not parser.parse_optional_keyword("to"):
            return _repeated(parser, [first])
        last = parse_int(parser)
        step = parse_int(parser) if parser.parse_optional_keyword("by") else 1
        if step == 0 or (last - first) % step or not 0 <= (last - first) // step < _LONGEST_LIST:
            parser.raise_error(f"steps of {step} do not lead from {first} to {last}")
        return list(range(first, last + step, step))

    return _joined(parser, Parser.Delimiter.SQUARE, run)


def print_types(printer: Printer, types: Sequence[Attribute]) -> None:
    def print_run(run: list[Attribute]) -> None:
        printer.print_attribute(run[0])
        if len(run) > 1:
            printer.print_string(f" x {len(run)}")

    printer.print_list((list(run) for _, run in groupby(types)), print_run)


def parse_types(parser: AttrParser) -> list[Attribute]:
    return _joined(parser, Parser.Delimiter.NONE, lambda: _repeated(parser, [parser.parse_type()]))


def text_of(attribute: Attribute | None) -> str | None:
    """The text of a string attribute. xDSL reads one that goes beyond ASCII back as bytes."""
    if isinstance(attribute, BytesAttr):
        return attribute.data.decode(errors="replace")
    return attribute.data if isinstance(attribute, StringAttr) else None


def parse_text(parser: AttrParser) -> str:
    encoded = parser.parse_optional_bytes_literal()
    return parser.parse_str_literal() if encoded is None else encoded.decode(errors="replace")


def parse_settings(
    parser: Parser, op_type: type[IRDLOperation]
) -> tuple[dict[str, Attribute], dict[str, Attribute]]:
    """An optional dictionary, as the op's properties and its other attributes."""
    attributes = parser.parse_optional_attr_dict()
    known = [key for key in attributes if key in op_type.get_irdl_definition().properties]
    return {key: attributes.pop(key) for key in known}, attributes


def float_text(value: np.float32 | np.float64) -> str:
    """The shortest text that reads back as `value`, with the point that MLIR's lexer needs."""
    if not np.isfinite(value):
        return str(value)
    mantissa, marker, exponent = str(value).partition("e")
    return mantissa + ".0" * ("." not in mantissa) + marker + exponent


def parse_float(parser: AttrParser) -> float:
    """A float32: a number, `inf`, `-inf` or `nan`."""
    sign = -1.0 if parser.parse_optional_punctuation("-") else 1.0
    if word := parser.parse_optional_keyword_in(("inf", "nan")):
        return sign * float(word)
    number = parser.parse_number()
    if number >= _FLOAT_LIMIT:
        parser.raise_error("this number is too large for a float32")
    return sign * float(np.float32(number))
