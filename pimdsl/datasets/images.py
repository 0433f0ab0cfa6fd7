"""Image files, and resizing. An image in memory is height x width x channels."""

import os
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from pimdsl.datasets.dataset import Dataset, Size
from pimdsl.datasets.stacks import Array
from pimdsl.errors import PimError, PimNote, first_line

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")

MODES = {1: "L", 3: "RGB", 4: "RGBA"}
"""Pillow's name for each number of channels."""

_LITTER = ("__MACOSX", "Thumbs.db", "desktop.ini")
_STEPS_IN_A_LEVEL = 257  # 65,535 / 255


def entries(folder: Path) -> list[Path]:
    """Sorted, and without what systems hide or leave there."""
    try:
        names = sorted(entry.name for entry in os.scandir(folder))
    except OSError as error:
        raise PimError(f"cannot read {folder}: {error.strerror}") from None
    return [folder / name for name in names if not name.startswith(".") and name not in _LITTER]


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    if (real := folder.resolve()) in above:
        return []  # a link back to a folder that holds it
    return [
        file
        for entry in entries(folder)
        for file in (files_under(entry, above | {real}) if entry.is_dir() else [entry])
    ]


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_image(path: Path, channels: int) -> Array:
    """Upright, with pixels from 0 to 255. A file of floats keeps its own values."""
    pillow = _pillow()
    try:
        with pillow.Image.open(path) as stored:
            picture = pillow.ImageOps.exif_transpose(stored)
            if picture.mode.startswith(("I", "F")):
                return _deep_pixels(picture, channels)
            if channels == 1 and pillow.Image.getmodebase(picture.mode) != "L":
                note = "colour images are turned grey, for an input of one channel"
                warnings.warn(note, PimNote, stacklevel=1)
            if picture.mode == "P":
                picture = picture.convert("RGBA")  # Pillow warns of any other way out of a palette
            return np.atleast_3d(np.asarray(picture.convert(MODES[channels])))
    except Exception as error:  # Pillow's decoders have no base class for their own
        is_unknown = isinstance(error, pillow.UnidentifiedImageError)
        reason = "it is no image" if is_unknown else getattr(error, "strerror", None)
        raise PimError(f"cannot be read: {reason or first_line(error)}; remove it") from None


def _deep_pixels(picture: Any, channels: int) -> Array:
    """Grey of more than 8 bits, which Pillow's own conversion would clip."""
    grey = np.asarray(picture).astype(np.float32)
    if picture.mode != "F":
        warnings.warn(
            "16-bit images are scaled to the 0 to 255 of all others", PimNote, stacklevel=1
        )
        grey /= _STEPS_IN_A_LEVEL
    opaque = np.full_like(grey, 255)
    return np.stack([grey, grey, grey, opaque][:channels], axis=-1)


def size_after(steps: Dataset, height: int, width: int) -> tuple[int, int]:
    """Of an image that has been resized and cropped."""
    height, width = _resized_size(steps.resize, height, width)
    if steps.crop is None:
        return height, width
    rows, columns = _pair(steps.crop)
    if rows > height or columns > width:
        raise PimError(
            f"is {height}x{width}, too small for a crop of {rows}x{columns}; "
            f"give --resize {max(rows, columns)} or more"
        )
    return rows, columns


def resized_and_cropped(steps: Dataset, image: Array) -> Array:
    rows, columns = size_after(steps, *image.shape[:2])
    height, width = _resized_size(steps.resize, *image.shape[:2])
    if (height, width) != image.shape[:2]:
        pillow = _pillow().Image
        planes = np.moveaxis(image if image.dtype == np.uint8 else image.astype(np.float32), 2, 0)
        bilinear = pillow.Resampling.BILINEAR
        image = np.dstack([pillow.fromarray(x).resize((width, height), bilinear) for x in planes])
    top, left = round((height - rows) / 2), round((width - columns) / 2)
    return image[top : top + rows, left : left + columns]


def _resized_size(resize: Size | None, height: int, width: int) -> tuple[int, int]:
    if resize is None:
        return height, width
    if isinstance(resize, tuple | list):
        return _pair(resize)
    shorter = min(height, width)
    return height * resize // shorter, width * resize // shorter


def _pair(size: Size) -> tuple[int, int]:
    return (size[0], size[1]) if isinstance(size, tuple | list) else (size, size)


def _pillow() -> ModuleType:
    try:
        import PIL.Image
        import PIL.ImageOps
    except ImportError:
        raise PimError("needs Pillow: install pimdsl with its `images` extra") from None
    return PIL
