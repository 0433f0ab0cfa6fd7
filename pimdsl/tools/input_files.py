"""The `--input NAME=FILE.npy` flag."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from pimdsl.errors import PimError
from pimdsl.names import written
from pimdsl.target.arrays import read_npy


def add_input_flag(add_argument: Any, purpose: str) -> None:
    add_argument(
        "--input",
        dest="input_files",
        action="append",
        default=[],
        metavar="NAME=FILE.npy",
        help=f"{purpose}; repeat it for each input. An only input needs no NAME=",
    )


def read_inputs(args: argparse.Namespace, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {}
    for argument in args.input_files:
        name, path = _name_and_path(argument, names)
        if name in arrays:
            raise PimError(f"the input {name!r} is given twice")
        arrays[name] = read_npy(Path(path))
    return arrays


def _name_and_path(argument: str, names: Sequence[str]) -> tuple[str, str]:
    """Either may hold a "=" of its own."""
    spellings = {f"{text}=": name for name in names for text in (written(name), name)}
    if matches := [start for start in spellings if argument.startswith(start)]:
        start = max(matches, key=len)
        return spellings[start], argument.removeprefix(start)
    if len(names) == 1 and ("=" not in argument or Path(argument).exists()):
        return names[0], argument
    raise PimError(f"--input {argument} names none of the inputs, which are {list(names)}")
