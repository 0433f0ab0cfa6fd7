"""Checks on the arguments of the Python API, whose callers can pass anything."""

from collections.abc import Callable, Collection, Mapping
from os import PathLike
from typing import Any

from pimdsl.errors import PimError


def require_type(name: str, value: object, kind: Any, expected: str) -> None:
    """`expected` says in words what `kind` allows, best with an example."""
    if not isinstance(value, kind):
        raise _mistyped(name, value, expected)


def require_list(name: str, value: Any, kind: Any, expected: str) -> None:
    """Any collection will do whose items are of that kind. One string is no list of strings."""
    is_list = isinstance(value, Collection) and not isinstance(value, str | bytes)
    if not (is_list and all(isinstance(item, kind) for item in value)):
        raise _mistyped(name, value, expected)


def require_path(name: str, value: object) -> None:
    require_type(name, value, str | PathLike, "a path, as a str or a pathlib.Path")


def require_progress(value: object) -> None:
    require_type("progress", value, Callable | None, "a function of (done, total)")


def require_chip_fields(value: Any) -> None:
    if value is not None:
        expected = "a dict of values by name, such as {'adc_count': 8}"
        require_type("chip_fields", value, Mapping, expected)
        require_list("chip_fields", value, str, expected)


def _mistyped(name: str, value: object, expected: str) -> PimError:
    return PimError(f"{name} must be {expected}, not the {type(value).__name__} {value!r:.60}")
