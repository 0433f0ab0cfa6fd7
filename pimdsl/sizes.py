"""Sizes as users write them, in flags and in the options of passes."""

import re

from pimdsl.errors import PimError
from pimdsl.names import parse_name

_SIZE = "[0-9]{1,18}"


def parse_crossbar_size(size: int | str | tuple[int, int]) -> tuple[int, int]:
    """Rows and columns, from `128`, `"128x64"` or a pair."""
    if isinstance(size, tuple | list):
        return size
    if not (match := re.fullmatch(f"({_SIZE})(?:[xX]({_SIZE}))?", str(size))):
        raise PimError(f"a crossbar size is N or ROWSxCOLUMNS, such as 128x64, not {size!r}")
    return int(match[1]), int(match[2] or match[1])


def parse_input_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    if not name or not re.fullmatch(f"{_SIZE}(x{_SIZE})*", sizes):
        raise PimError(f"an input's shape has the form NAME=1x3x224x224, not {text!r}")
    return parse_name(name), tuple(map(int, sizes.split("x")))
