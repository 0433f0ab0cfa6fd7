"""Nested frozen dataclasses, seen as one flat table of dotted keys."""

import difflib
import math
from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from pimdsl.errors import PimError

INT_MAX = 2**31 - 1

NumberOrWord = float | str
"""Infinity is the word "inf", as neither JSON nor MLIR has such a number."""


def flatten(section: Any, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for field in fields(section):
        value = getattr(section, field.name)
        if is_dataclass(value):
            flat |= flatten(value, f"{prefix}{field.name}.")
        else:
            flat[prefix + field.name] = value
    return flat


def field_types(section: Any, prefix: str = "") -> dict[str, Any]:
    types: dict[str, Any] = {}
    for field in fields(section):
        if is_dataclass(field.type):
            types |= field_types(field.type, f"{prefix}{field.name}.")
        else:
            types[prefix + field.name] = field.type
    return types


def unflatten(section: Any, flat: Mapping[str, Any], prefix: str = "") -> Any:
    return section(
        **{
            field.name: unflatten(field.type, flat, f"{prefix}{field.name}.")
            if is_dataclass(field.type)
            else flat[prefix + field.name]
            for field in fields(section)
        }
    )


def keys_ending_in(ending: str, keys: Collection[str]) -> list[str]:
    """The keys that `ending` may stand for. A whole key stands only for itself."""
    return [ending] if ending in keys else [key for key in keys if key.endswith(f".{ending}")]


def shortest_key(key: str, keys: Collection[str]) -> str:
    parts = key.split(".")
    endings = (".".join(parts[start:]) for start in reversed(range(len(parts))))
    return next(ending for ending in endings if keys_ending_in(ending, keys) == [key])


def suggestion(word: str, known: Collection[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, if any is near."""
    close = difflib.get_close_matches(word, known, n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def coerce(key: str, value: Any, kind: Any) -> Any:
    """`value` as a `kind`, where that loses nothing: 128.0 is an int, but 128.5 is not."""
    if kind == NumberOrWord:
        if isinstance(value, str) or (isinstance(value, float) and value == math.inf):
            return str(value)
        kind = float
    if kind in (bool, str):
        if isinstance(value, kind):
            return value
        expected = "true or false" if kind is bool else "text"
    elif kind in (int, float):
        if isinstance(value, int | float | np.integer | np.floating) and type(value) is not bool:
            if not abs(value) < 2**53:
                raise PimError(f"{key} is out of range: {value!r:.40}")
            if kind is float or value == int(value):
                return kind(value)
        expected = "a whole number" if kind is int else "a number"
    else:
        if isinstance(value, list | tuple) and len(value) == 2:
            return tuple(coerce(key, item, int) for item in value)
        expected = "a pair of whole numbers, such as 4x8 in a flag and [4, 8] elsewhere"
    raise PimError(f"{key} must be {expected}, not {value!r:.40}")
