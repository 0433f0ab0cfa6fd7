"""The values that `--constant` gives to a model's inputs, as users write them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pimdsl.errors import PimError
from pimdsl.names import parse_name
from pimdsl.target.arrays import read_npy

Constants = Mapping[str, ArrayLike | Path]
"""For each input, a number, a list, an array, or the path of an .npy file."""


def parse_constant(text: str) -> tuple[str, Any]:
    """From `sr=16000`, `training=false`, `sizes=1,3,8,8`, `mask=[[1,0]]` or `mask=FILE.npy`."""
    cuts = [place for place, character in enumerate(text) if character == "=" and place]
    if cuts and text.lower().endswith(".npy"):  # Both the name and the path may hold a "=".
        cut = next((cut for cut in cuts if Path(text[cut + 1 :]).is_file()), cuts[-1])
        return parse_name(text[:cut]), Path(text[cut + 1 :])
    name, _, value = text.rpartition("=")
    try:
        if name:
            return parse_name(name), _numbers(value)
    except (ValueError, RecursionError):
        pass
    forms = "NAME=16000, NAME=1,2,3, NAME=[[1,2],[3,4]], NAME=true or NAME=FILE.npy"
    raise PimError(f"a constant has the form {forms}, not {text!r}")


def _numbers(text: str) -> Any:
    if text.startswith("["):
        return json.loads(text.lower())
    numbers = [_number(word.strip().lower()) for word in text.split(",")]
    return numbers if len(numbers) > 1 else numbers[0]


def _number(word: str) -> float:
    if word in ("true", "false"):
        return word == "true"
    return int(word) if word.lstrip("+-").isdecimal() else float(word)


def constant_arrays(constants: Constants | None) -> dict[str, NDArray[Any]]:
    """Callers in Python can pass anything."""
    given: Any = {} if constants is None else constants
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise PimError(f"constants has the form {{'sr': 16000}}, not {constants!r:.60}")
    return {name: _array(name, value) for name, value in given.items()}


def _array(name: str, value: ArrayLike | Path) -> NDArray[Any]:
    if isinstance(value, str | Path):
        return read_npy(Path(value))
    try:
        if (array := np.asarray(value)).dtype.kind in "biuf":
            return array
    except ValueError:  # lists of unequal lengths
        pass
    raise PimError(f"--constant: the value of {name!r} is no array of real numbers: {value!r:.60}")
