"""A compiler from ONNX networks to crossbar processing-in-memory chips."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pimdsl.errors import PimError, PimNote

if TYPE_CHECKING:
    from pimdsl.compiler import compile, lower
    from pimdsl.datasets import Dataset
    from pimdsl.program import Program

__all__ = ["Dataset", "PimError", "PimNote", "Program", "compile", "lower"]

# Every run of `xdsl-opt` imports this package, so the rest loads on first use.
_HOMES = {"Dataset": "datasets", "Program": "program", "compile": "compiler", "lower": "compiler"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
