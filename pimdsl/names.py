"""Tensors' names as users write them in flags, and as messages advise them.

A name is written as it is, or as a JSON string, which can hold any character: `"a,b",c` is two.
"""

import json
import re
import shlex
from collections.abc import Iterable

from pimdsl.errors import PimError

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_LISTED_NAME = re.compile(f"({_QUOTED}|[^,]*),")


def parse_name(text: str) -> str:
    try:
        return json.loads(text) if re.fullmatch(_QUOTED, text) else text
    except ValueError:
        return text


def parse_names(text: str) -> list[str]:
    names = [parse_name(each) for each in _LISTED_NAME.findall(f"{text},")]
    if not all(names):
        raise PimError(f"expected names with commas between them, not {text!r}")
    return names


def written(name: str) -> str:
    """What `parse_name` reads as this name."""
    is_plain = name.isprintable() and "," not in name and not name.startswith('"')
    return name if is_plain else json.dumps(name)


def flag(option: str, value: str) -> str:
    """A flag as it is typed into a shell. Without the `=`, a value like `-x` would be a flag."""
    return f"{option}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def names_flag(option: str, names: Iterable[str]) -> str:
    return flag(option, ",".join(map(written, names)))
