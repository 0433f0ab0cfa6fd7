"""From the samples of one input as they are stored, to what the network takes."""

import math
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from pimdsl.datasets import images
from pimdsl.datasets.dataset import Dataset
from pimdsl.datasets.stacks import Array, Rows, Stack
from pimdsl.errors import PimError, PimNote

Shape = tuple[int, ...]

_FIRST, _LAST = 0, -1
_USUAL_CHANNELS = (1, 3)


class AnyPort(Protocol):
    """Of a program, or of its IR."""

    @property
    def name(self) -> str: ...
    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> str: ...
    @property
    def range(self) -> tuple[int, int] | None: ...


class _Frame(NamedTuple):
    """One way to see an input as images."""

    shape: Shape
    """Of a sample: the input's own, or that without its batch axis."""
    channel_axis: int | None

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else self.shape[self.channel_axis]

    @property
    def size(self) -> Shape:
        """Height and width, or the number of pixels for an input that takes them in one row."""
        return {None: self.shape, _FIRST: self.shape[1:], _LAST: self.shape[:-1]}[self.channel_axis]

    def takes(self, height: int, width: int) -> bool:
        return self.size in ((height, width), (height * width,))

    def arranged(self, image: Array) -> Array:
        image = np.moveaxis(image, _LAST, _FIRST) if self.channel_axis == _FIRST else image
        return image.reshape(self.shape)


def _sample_shapes(port: AnyPort) -> list[Shape]:
    return [port.shape, port.shape[1:]] if len(port.shape) > 1 else [port.shape]


def _frames(port: AnyPort) -> Iterator[_Frame]:
    """The likeliest first."""
    for shape in _sample_shapes(port):
        if len(shape) == 3:
            usual = [axis for axis in (_FIRST, _LAST) if shape[axis] in _USUAL_CHANNELS]
            for axis in usual or sorted((_FIRST, _LAST), key=lambda axis: shape[axis]):
                yield _Frame(shape, axis)
        elif len(shape) in (1, 2):
            yield _Frame(shape, None)


class Input(ABC):
    count: int
    place: str
    sample_shape: Shape

    def __init__(self, port: AnyPort, steps: Dataset):
        self.port, self._steps = port, steps

    @property
    def per_run(self) -> int:
        """The samples that the network takes at once."""
        return 1 if self.sample_shape == self.port.shape else self.port.shape[0]

    def read(self, rows: Rows) -> Array:
        values = self._stored(rows)
        self._refuse(rows, ~np.isfinite(values), "holds NaN or infinity; leave it out")
        if self._steps.changes_values:
            values = self._normalized(values)
        dtype = np.dtype(self.port.dtype)
        with np.errstate(all="ignore"):
            converted = values.astype(np.float32 if dtype.kind == "f" else dtype)
        misfits = ~np.isfinite(converted) if dtype.kind == "f" else converted != values
        for value in values[misfits][:1]:
            problem = f"has the value {value:g}, and input {self.port.name!r} takes {dtype}"
            self._refuse(rows, misfits, problem)
        if self.port.range is not None:
            least, greatest = self.port.range
            outside = (values < least) | (values > greatest)
            for value in values[outside][:1]:
                problem = f"has the value {value}, outside its range of {least} to {greatest}"
                self._refuse(rows, outside, problem)
        return converted

    def note_order(self) -> None:  # noqa: B027
        """Called where labels come in a list of their own, which must have the samples' order."""

    @abstractmethod
    def _stored(self, rows: Rows) -> Array:
        """Each of `sample_shape`."""

    @abstractmethod
    def _sample_name(self, row: int) -> str: ...

    def _settle(self, shape: Shape, channel_axis: int | None, are_pixels: bool) -> None:
        """Fixes what a sample is, and holds the steps against that."""
        # Counted from the end, since a batch or a stack of samples may lie before an image's axes.
        self.sample_shape, self._channel_axis = shape, -3 if channel_axis == _FIRST else _LAST
        name, steps = self.port.name, self._steps
        channels = 1 if channel_axis is None else shape[self._channel_axis]
        for flag, numbers in (("--mean", steps.mean), ("--std", steps.std)):
            if (count := np.size(0 if numbers is None else numbers)) not in (1, channels):
                allowed = " or ".join(map(str, sorted({1, channels})))
                raise PimError(f"{flag} has {count} numbers, and input {name!r} needs {allowed}")
        if are_pixels and np.dtype(self.port.dtype).kind == "f" and not steps.changes_values:
            _note(
                f"input {name!r} gets pixels from 0 to 255; if the model was trained on others, "
                "give --scale, --mean and --std"
            )

    def _normalized(self, values: Array) -> Array:
        steps, axis = self._steps, self._channel_axis
        scale, mean, std = (
            np.asarray(default if given is None else given, np.float64)
            for given, default in ((steps.scale, 1), (steps.mean, 0), (steps.std, 1))
        )
        return np.moveaxis((np.moveaxis(values, axis, _LAST) * scale - mean) / std, _LAST, axis)

    def _refuse(self, rows: Rows, is_bad: Array, problem: str) -> None:
        for row in rows[is_bad.reshape(len(rows), -1).any(axis=1)][:1]:
            raise PimError(f"{self._sample_name(row)} {problem}")

    @contextmanager
    def _naming(self, row: int) -> Iterator[None]:
        try:
            yield
        except PimError as error:
            raise PimError(f"{self._sample_name(row)} {error}") from None


class ArrayInput(Input):
    def __init__(self, port: AnyPort, steps: Dataset, stack: Stack):
        super().__init__(port, steps)
        self._stack, self.place = stack, stack.place
        self._frame: _Frame | None = None
        stored = stack.shape[1:]
        if stack.shape and stored in _sample_shapes(port) and not steps.changes_size:
            self._take_as_stored(stored)
        elif not self._take_as_images(
            stored[1:] if len(stored) == 4 and stored[0] == 1 else stored
        ):
            raise PimError(f"{stack.place}: {self._misfit()}")
        self.count = stack.shape[0]
        if not self.count:
            raise PimError(f"{stack.place}: input {port.name!r} has no samples")

    def _take_as_stored(self, shape: Shape) -> None:
        if shape == self.port.shape and len(shape) > 1 and shape[0] == 1:
            shape = shape[1:]
        image = shape[1:] if shape == self.port.shape and len(shape) == 4 else shape  # of a batch
        frames = [each for each in _frames(self.port) if each.shape == image and len(image) == 3]
        axis = frames[0].channel_axis if frames else _LAST if shape else None
        self._settle(shape, axis, len(shape) > 1 and self._stack.dtype == np.uint8)

    def _take_as_images(self, stored: Shape) -> bool:
        """Whether they fit with their channels elsewhere, with none, or at another size."""
        if len(stored) not in (2, 3) or 0 in stored:
            return False
        for frame in _frames(self.port):
            own_axis_first = sorted((_FIRST, _LAST), key=lambda axis: axis != frame.channel_axis)
            for axis in own_axis_first if len(stored) == 3 else [None]:
                found = _Frame(stored, axis)
                with self._naming(0):
                    if found.channels != frame.channels:
                        continue
                    if not frame.takes(*images.size_after(self._steps, *found.size)):
                        continue
                self._frame, self._found = frame, found
                self._note_reading(frame, found)
                self._settle(frame.shape, frame.channel_axis, self._stack.dtype == np.uint8)
                return True
        return False

    def _note_reading(self, frame: _Frame, found: _Frame) -> None:
        ways = {
            None: "no channel axis",
            _FIRST: "their channels first",
            _LAST: "their channels last",
        }
        samples = f"the samples of {self.port.name!r} ({_by(self._stack.shape)})"
        if len(frame.size) == 1:
            _note(f"{samples} are read as images, and flattened row by row")
        elif found.channel_axis != frame.channel_axis:
            _note(f"{samples} are read as images with {ways[found.channel_axis]}")

    def _misfit(self) -> str:
        port, shape = self.port, self._stack.shape
        wanted = " or ".join(_by(("N", *each)) for each in _sample_shapes(port))
        text = f"input {port.name!r} needs N samples as {wanted}, not {_by(shape) or 'one number'}"
        if self._steps.changes_size:
            return f"{text}; --resize and --crop do not give that, and need images"
        if len(port.shape) == 4 and len(shape) in (3, 4):
            return f"{text}; --resize and --crop change the size of images"
        return text

    def _stored(self, rows: Rows) -> Array:
        values = self._stack.take(rows)
        if self._frame is None:
            return values.reshape(len(rows), *self.sample_shape)
        values = values.reshape(len(rows), *self._found.shape)
        if self._found.channel_axis == _FIRST:
            values = np.moveaxis(values, 1, _LAST)
        prepared = []
        for row, image in zip(rows, values, strict=True):
            with self._naming(row):
                image = images.resized_and_cropped(self._steps, np.atleast_3d(image))
            prepared.append(self._frame.arranged(image))
        return np.stack(prepared)

    def _sample_name(self, row: int) -> str:
        return f"{self.place}: sample {row} of {self.port.name!r}"


class ImageInput(Input):
    def __init__(self, port: AnyPort, steps: Dataset, place: Path, files: list[Path]):
        super().__init__(port, steps)
        self._files, self.place, self.count = files, str(place), len(files)
        frames = [each for each in _frames(port) if each.channels in images.MODES]
        if not frames:
            raise PimError(
                f"{place} has images, and input {port.name!r}, of {_by(port.shape)}, takes none "
                "with 1, 3 or 4 channels; give its samples as an .npz file"
            )
        self._frame = self._fitting(frames)
        self._settle(self._frame.shape, self._frame.channel_axis, are_pixels=True)

    def _fitting(self, frames: list[_Frame]) -> _Frame:
        """1x784 takes one row of 784 pixels, or any image of so many. The first image tells."""
        with suppress(PimError):  # The error comes when that sample is read.
            size = images.size_after(self._steps, *images.read_image(self._files[0], 3).shape[:2])
            return next((frame for frame in frames if frame.takes(*size)), frames[0])
        return frames[0]

    def note_order(self) -> None:
        for earlier, later in pairwise(self._files):
            if _with_numbers(earlier) > _with_numbers(later):
                order = f"in the order of their names, so {earlier} is before {later}"
                _note(f"the labels are given to the images {order}")
                return

    def _stored(self, rows: Rows) -> Array:
        return np.stack([self._image(row) for row in rows])

    def _image(self, row: int) -> Array:
        with self._naming(row):
            image = images.read_image(self._files[row], self._frame.channels)
            image = images.resized_and_cropped(self._steps, image)
            if not self._frame.takes(*image.shape[:2]):
                raise PimError(self._misfit(image.shape[:2]))
        return self._frame.arranged(image)

    def _misfit(self, size: Shape) -> str:
        wanted = self._frame.size
        state = "becomes" if self._steps.changes_size else "is"
        text = f"{state} {_by(size)}, and input {self.port.name!r} takes"
        if len(wanted) == 1 or 1 in wanted:
            return f"{text} {math.prod(wanted)} pixels; give --resize HxW"
        return (
            f"{text} {_by(wanted)}; give --resize {_by(wanted)} to stretch it, or "
            f"--resize {max(wanted)} --crop {_by(wanted)} to keep its centre"
        )

    def _sample_name(self, row: int) -> str:
        return f"{self._files[row]} (sample {row})"


def _with_numbers(path: Path) -> list[str]:
    """Compares as people count: 2.png before 10.png."""
    return [re.sub("[0-9]+", lambda number: number[0].zfill(20), part) for part in path.parts]


def _by(sizes: tuple[int | str, ...]) -> str:
    return "x".join(map(str, sizes))


def _note(text: str) -> None:
    warnings.warn(text, PimNote, stacklevel=2)
