"""The right class of each sample, from an array or from the folder that an image is in."""

import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from pimdsl.datasets.stacks import Array, FileStack, HeldStack, Rows, Stack
from pimdsl.errors import PimError, PimNote
from pimdsl.files import read_file
from pimdsl.target.fields import suggestion

Shape = tuple[int, ...]

_WHOLE_NUMBER = re.compile("-?[0-9]{1,18}")
_ONE_HOT_TOLERANCE = 1e-2  # float16 shares do not add up more exactly


def squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


class Labels(ABC):
    """`scores` is the shape of what the network gives for a sample, without its axes of size 1."""

    place: str
    count: int

    @abstractmethod
    def class_axis(self, scores: Shape) -> int | None:
        """The axis along which the classes lie, or None if these are no labels for such scores."""

    @abstractmethod
    def read(self, rows: Rows, scores: Shape) -> Array:
        """Numbers of classes, of the shape of the scores without that axis."""


class ArrayLabels(Labels):
    """N, Nx1 or one-hot NxC. Where a sample has many rows or pixels of scores, one for each."""

    def __init__(self, stack: Stack):
        self._stack, self.place = stack, stack.place
        if not stack.shape:
            raise PimError(f"{stack.place} is one number, and each sample needs a label")
        self.count, self.shape = stack.shape[0], squeezed(stack.shape[1:])

    def class_axis(self, scores: Shape) -> int | None:
        if scores and self.shape in (scores, scores[:-1]):
            return len(scores) - 1
        return 0 if scores and self.shape == scores[1:] else None

    def read(self, rows: Rows, scores: Shape) -> Array:
        given = self._stack.take(rows).reshape(len(rows), *self.shape).astype(np.float64)
        if self.shape == scores:
            is_one_hot = (abs(given.sum(axis=-1) - 1) < _ONE_HOT_TOLERANCE) & (given >= 0).all(-1)
            is_one_hot &= (given == given.max(axis=-1, keepdims=True)).sum(axis=-1) == 1
            for row, *_ in np.argwhere(~is_one_hot)[:1]:
                raise PimError(f"{self.place}: the label of sample {rows[row]} is not one-hot")
            return given.argmax(axis=-1)
        classes = scores[self.class_axis(scores) or 0]
        is_class = (given >= 0) & (given < classes) & (given == np.floor(given))
        for at in np.argwhere(~is_class)[:1]:
            label = given[tuple(at)]
            hint = "; do yours count from 1?" if label == classes else ""
            raise PimError(
                f"{self.place}: sample {rows[at[0]]} has the label {label:g}, and the network's "
                f"classes are 0 to {classes - 1}{hint}"
            )
        return given.astype(np.intp)


class FolderLabels(Labels):
    def __init__(
        self,
        root: Path,
        folders: Sequence[Path],
        sizes: Sequence[int],
        classes: Sequence[str] | str | Path | None,
    ):
        """`sizes` has the number of images in each folder."""
        self.place, self.count = str(root), sum(sizes)
        self._folders, self._classes = folders, classes
        self._folder_of = np.repeat(np.arange(len(folders)), sizes)
        self._numbers: dict[int, Array] = {}

    def class_axis(self, scores: Shape) -> int | None:
        return 0 if len(scores) == 1 else None

    def read(self, rows: Rows, scores: Shape) -> Array:
        [classes] = scores
        if classes not in self._numbers:
            self._numbers[classes] = np.array(self._class_of_each_folder(classes))
        return self._numbers[classes][self._folder_of[rows]]

    def _class_of_each_folder(self, classes: int) -> list[int]:
        names = [folder.name for folder in self._folders]
        way_out = "give --classes FILE, with a line for each score that names its folder"
        if self._classes is not None:
            return self._as_listed(self._classes, classes)
        if all(map(_WHOLE_NUMBER.fullmatch, names)):
            numbers = list(map(int, names))
            for folder, number in zip(self._folders, numbers, strict=True):
                if not 0 <= number < classes:
                    raise PimError(f"{folder}: the classes are 0 to {classes - 1}; {way_out}")
            if numbers != sorted(numbers):
                note = f"each folder of {self.place} is the class of its number, so 2 is before 10"
                warnings.warn(note, PimNote, stacklevel=1)
            return numbers
        if len(names) != classes:
            shown = ", ".join(map(repr, names[:3])) + ", ..." * (len(names) > 3)
            raise PimError(
                f"{self.place} has {len(names)} class folders ({shown}), and the network has "
                f"{classes} scores; name each folder by its class's number, or {way_out}"
            )
        return list(range(classes))

    def _as_listed(self, listed: Sequence[str] | str | Path, classes: int) -> list[int]:
        is_file = isinstance(listed, str | PathLike)
        place, lines = (str(listed), _lines(Path(listed))) if is_file else ("classes", list(listed))
        if len(lines) != classes:
            raise PimError(f"{place} has {len(lines)} names, and the network has {classes} scores")
        first_words = [(line.split() or [""])[0] for line in lines]  # as in "n01440764 tench"
        numbers = []
        for folder in self._folders:
            names = lines if folder.name in lines else first_words
            if (times := names.count(folder.name)) != 1:
                hint = "" if times else suggestion(folder.name, lines)
                raise PimError(f"{place} must name {folder} once, and does so {times} times{hint}")
            numbers.append(names.index(folder.name))
        return numbers


def given_labels(given: object) -> ArrayLabels:
    """From an array, an .npy file, or a text file with a number on each line."""
    if not isinstance(given, str | PathLike):
        return ArrayLabels(HeldStack("labels", given))  # pyright: ignore[reportArgumentType]
    if (path := Path(given)).suffix.lower() == ".npy":
        return ArrayLabels(FileStack(path))
    lines = _lines(path)
    for number, line in enumerate(lines):
        if not _WHOLE_NUMBER.fullmatch(line):
            raise PimError(f"{path}:{number + 1}: sample {number} needs a number, not {line!r:.40}")
    return ArrayLabels(HeldStack(str(path), np.array(list(map(int, lines)), np.int64)))


def _lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in read_file(path).decode("utf-8-sig").rstrip().splitlines()]
    except UnicodeDecodeError:
        raise PimError(f"{path} is no text in UTF-8") from None
