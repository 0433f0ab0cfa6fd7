"""What a user says about a data set: where it is, and how to prepare it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pimdsl.arguments import require_list, require_type
from pimdsl.errors import PimError

Files: TypeAlias = str | Path | Mapping[str, ArrayLike | Path] | np.ndarray
Size: TypeAlias = int | tuple[int, int]

_FILE_TYPES = str | PathLike | Mapping | np.ndarray
_FILES_IN_WORDS = "the path of an .npz, an .npy or a folder, or a dict of arrays"

_LONGEST_SIDE = 1 << 14


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples, with the steps that turn them into a network's inputs.

    An image is resized and then cropped, and a value x becomes (x * scale - mean) / std:

        Dataset("val", resize=256, crop=224, scale=1 / 255, mean=0.45, std=(0.23, 0.22, 0.22))
    """

    source: Files
    """An .npz, an .npy, a folder of images or of .npy files; or arrays or .npy files by name."""
    _: KW_ONLY
    labels: ArrayLike | Path | None = None
    """An array, an .npy or a text file. They take the place of the source's own."""
    classes: Sequence[str] | str | Path | None = None
    """The names of the class folders in the order of the scores, or a file with one a line."""
    resize: Size | None = None
    """The shorter side, or the height and the width."""
    crop: Size | None = None
    """Of the part in the centre that is kept."""
    scale: float | None = None
    mean: float | Sequence[float] | None = None
    """One number, or one for each channel. So is `std`."""
    std: float | Sequence[float] | None = None
    limit: int | None = None
    """Use only so many samples, evenly spaced."""

    def __post_init__(self) -> None:
        require_type("the data", self.source, _FILE_TYPES, _FILES_IN_WORDS)
        if not isinstance(self.classes, str | PathLike | None):
            require_list("classes", self.classes, str, "a list of names, or a file's path")
        _require_size("resize", self.resize)
        _require_size("crop", self.crop)
        require_type("scale", self.scale, Real | None, "a number, such as 1 / 255")
        for name in ("scale", "mean", "std"):
            _require_numbers(name, getattr(self, name), may_be_zero=name == "mean")
        require_type("limit", self.limit, Integral | None, "a whole number")
        if self.limit is not None and self.limit < 1:
            raise PimError(f"limit must be at least 1, not {self.limit}")

    @property
    def changes_size(self) -> bool:
        return self.resize is not None or self.crop is not None

    @property
    def changes_values(self) -> bool:
        return any(step is not None for step in (self.scale, self.mean, self.std))

    @property
    def paths(self) -> list[Path]:
        """The files and folders that it names."""
        sources = self.source.values() if isinstance(self.source, Mapping) else [self.source]
        named = (*sources, self.labels, self.classes)
        return [Path(each) for each in named if isinstance(each, str | PathLike)]


Source: TypeAlias = Files | Dataset
"""What stands for data wherever the Python API takes some."""

SOURCE_TYPES = _FILE_TYPES | Dataset, f"{_FILES_IN_WORDS}, or a pimdsl.Dataset"
"""For `require_type`."""


def _require_size(name: str, size: Any) -> None:
    if size is None:
        return
    sides = size if isinstance(size, tuple | list) and len(size) == 2 else [size]
    if not all(isinstance(side, int | np.integer) and 0 < side <= _LONGEST_SIDE for side in sides):
        raise PimError(
            f"{name} must be a side, or a height and a width, of 1 to {_LONGEST_SIDE} pixels, "
            f"not {size!r:.60}"
        )


def _require_numbers(name: str, given: Any, may_be_zero: bool) -> None:
    if given is None:
        return
    numbers: Any = [given] if isinstance(given, Real) else given
    require_list(name, numbers, Real, "a number, or one for each channel")
    if not len(numbers) or not all(math.isfinite(x) and (x or may_be_zero) for x in numbers):
        raise PimError(f"{name} must be finite{' and not 0' * (not may_be_zero)}, not {given}")
