"""Samples of a network's inputs, as users have them."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pimdsl.errors import PimError, PimNote
from pimdsl.target.arrays import read_npz
from pimdsl.target.fields import suggestion

Source = str | Path | Mapping[str, ArrayLike]
"""The path of an .npz file, or its arrays."""

LABELS = "labels"
"""An array that a data set may hold beside the inputs."""


def read_samples(source: Source, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, NDArray[Any]]:
    """For each input, its samples stacked on one more leading axis.

    100 images for an input of 1x3x32x32 may come as 100x3x32x32 or as 100x1x3x32x32.
    """
    place = "the samples" if isinstance(source, Mapping) else str(source)
    arrays = source if isinstance(source, Mapping) else read_npz(Path(source))
    try:
        samples = {
            name: _stacked(name, arrays[_key(name, list(arrays), len(shapes))], shape)
            for name, shape in shapes.items()
        }
        if len(counts := {len(each): name for name, each in samples.items()}) > 1:
            listed = " and ".join(f"{count} for {name!r}" for count, name in counts.items())
            raise PimError(f"every input needs equally many samples, and there are {listed}")
    except PimError as error:
        raise PimError(f"{place}: {error}") from None
    return samples


def _key(name: str, keys: list[str], input_count: int) -> str:
    """An only input takes an array of any name."""
    candidates = [key for key in keys if key != LABELS]
    if name in keys or (input_count == 1 and len(candidates) == 1):
        return name if name in keys else candidates[0]
    hint = suggestion(name, keys) or f"; there are {', '.join(map(repr, keys)) or 'none'}"
    raise PimError(f"no array is named after the input {name!r}{hint}")


def _stacked(name: str, given: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    try:
        array = np.asarray(given)
    except (ValueError, TypeError) as error:
        raise PimError(f"the samples of {name!r} are no array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise PimError(f"the samples of {name!r} must be real numbers, not {array.dtype}")
    forms = [shape, shape[1:]] if shape[:1] == (1,) else [shape]
    if array.shape[1:] not in forms:
        array = _as_images(name, array, forms[-1])
    if not array.ndim or array.shape[1:] not in forms:
        wanted = " or ".join("x".join(["N", *map(str, form)]) for form in forms)
        found = "x".join(map(str, array.shape)) or "one number"
        raise PimError(f"input {name!r} needs N samples as {wanted}, not {found}")
    if not len(array):
        raise PimError(f"input {name!r} has no samples")
    for sample in np.flatnonzero(~np.isfinite(array).reshape(len(array), -1).all(axis=1))[:1]:
        raise PimError(f"sample {sample} of {name!r} holds NaN or infinity; leave it out")
    return array.reshape(len(array), *shape)


def _as_images(name: str, array: NDArray[Any], wanted: tuple[int, ...]) -> NDArray[Any]:
    """Images with their channels elsewhere, or with none, if there is just one way to read them."""
    if len(wanted) != 3 or array.ndim not in (3, 4):
        return array
    if array.ndim == 3:
        ways = {"no channel axis": [array[:, None], array[..., None]]}
    else:
        ways = {"their channels last": [np.moveaxis(array, 3, 1)]}
        ways["their channels first"] = [np.moveaxis(array, 1, 3)]
    fitting = {
        way: each for way, forms in ways.items() for each in forms if each.shape[1:] == wanted
    }
    if len(fitting) != 1:
        return array
    ((way, images),) = fitting.items()
    found = "x".join(map(str, array.shape))
    warnings.warn(
        f"the samples of {name!r} ({found}) are read as images with {way}", PimNote, stacklevel=1
    )
    return images
