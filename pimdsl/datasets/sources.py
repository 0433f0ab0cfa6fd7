"""Finding the samples of each input, and the labels, in what a user points at."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pimdsl.datasets import images
from pimdsl.datasets.dataset import Dataset
from pimdsl.datasets.inputs import AnyPort, ArrayInput, ImageInput, Input
from pimdsl.datasets.labels import ArrayLabels, FolderLabels, Labels
from pimdsl.datasets.stacks import FileStack, HeldStack, Stack, npz_members
from pimdsl.errors import PimError, PimNote
from pimdsl.target.fields import suggestion

LABELS = "labels"
"""An array that a data set may hold beside the inputs."""

Found = tuple[list[Input], Callable[[], Labels] | None]
"""Labels are opened only for those who need them."""

_Openers = Mapping[str, Callable[[], Stack]]
"""An array that no input takes is never opened, so it may hold anything, such as names."""


def find(dataset: Dataset, ports: Sequence[AnyPort]) -> Found:
    source = dataset.source
    if isinstance(source, np.ndarray):
        source = {"samples": source}
    if isinstance(source, Mapping):
        openers = {name: partial(_given_stack, name, each) for name, each in source.items()}
        return _in_arrays(dataset, ports, "the samples", openers)
    path = Path(source)
    if path.is_dir():
        return _in_folder(dataset, ports, path)
    if images.is_image(path):
        return [_images(dataset, ports, path, [path])], None
    if path.suffix.lower() == ".npy":
        _require_one_input(
            ports, f"{path} has one array", "give NAME=FILE.npy for each, or an .npz"
        )
        return [ArrayInput(ports[0], dataset, FileStack(path))], None
    members = npz_members(path)
    openers = {name: partial(FileStack, path, member) for name, member in members.items()}
    return _in_arrays(dataset, ports, str(path), openers)


def _given_stack(name: str, given: Any) -> Stack:
    if isinstance(given, str | PathLike):
        return FileStack(Path(given))
    return HeldStack(f"the array {name!r}", given)


def _in_arrays(dataset: Dataset, ports: Sequence[AnyPort], place: str, openers: _Openers) -> Found:
    keys, names = list(openers), [port.name for port in ports]
    inputs: list[Input] = []
    for port in ports:
        key = _only_key(port.name, openers) if len(ports) == 1 else port.name
        if key not in openers:
            hint = suggestion(key, keys) or f"; there are {', '.join(map(repr, keys)) or 'none'}"
            if len(ports) == 1 and LABELS not in keys and len(keys) > 1:
                hint += f". Labels must be called {LABELS!r}"
            raise PimError(f"{place}: no array is named after the input {key!r}{hint}")
        inputs.append(ArrayInput(port, _steps_for(port, dataset, ports), openers[key]()))
    has_labels = LABELS in openers and LABELS not in names
    return inputs, (lambda: ArrayLabels(openers[LABELS]())) if has_labels else None


def _only_key(name: str, openers: _Openers) -> str:
    """An only input takes an array of any name. Lists, as of class names, may lie beside it."""

    def has_rows(key: str) -> bool:
        with suppress(PimError):
            return len(openers[key]().shape) > 1
        return False

    keys = [key for key in openers if key != LABELS]
    if len(keys) > 1 and name not in openers:
        keys = list(filter(has_rows, keys))
    return keys[0] if len(keys) == 1 and name not in openers else name


def _steps_for(port: AnyPort, dataset: Dataset, ports: Sequence[AnyPort]) -> Dataset:
    """Of several inputs, only the images are prepared: those with four axes."""
    if len(ports) == 1 or len(port.shape) == 4:
        return dataset
    is_prepared = dataset.changes_size or dataset.changes_values
    if is_prepared and not any(len(each.shape) == 4 for each in ports):
        raise PimError(
            "of several inputs, only images with four axes are resized or scaled, and this "
            "network has none; prepare the arrays yourself"
        )
    return replace(dataset, resize=None, crop=None, scale=None, mean=None, std=None)


def _in_folder(dataset: Dataset, ports: Sequence[AnyPort], root: Path) -> Found:
    entries = images.entries(root)
    folders = [entry for entry in entries if entry.is_dir()]
    loose = [entry for entry in entries if not entry.is_dir()]
    inside = [images.files_under(folder) for folder in folders]
    by_class = [list(filter(images.is_image, files)) for files in inside]
    unlabelled = list(filter(images.is_image, loose))
    labelled = [file for files in by_class for file in files]
    if not (labelled or unlabelled):
        if arrays := {x.stem: partial(FileStack, x) for x in loose if x.suffix.lower() == ".npy"}:
            return _in_arrays(dataset, ports, str(root), arrays)
        raise PimError(f"{root} has no .npy files, and no images ({', '.join(images.SUFFIXES)})")
    if labelled and unlabelled:
        raise PimError(f"{unlabelled[0]} lies beside the class folders; move it into one of them")
    beside = [file for files in inside for file in files] if labelled else loose
    if skipped := [file for file in beside if not images.is_image(file)]:
        note = f"files that are not named like images are left out: {skipped[0]}"
        warnings.warn(note + f" and {len(skipped) - 1} more" * (len(skipped) > 1), PimNote, 1)
    labels = partial(FolderLabels, root, folders, list(map(len, by_class)), dataset.classes)
    return [_images(dataset, ports, root, labelled or unlabelled)], labels if labelled else None


def _images(dataset: Dataset, ports: Sequence[AnyPort], place: Path, files: list[Path]) -> Input:
    _require_one_input(ports, f"{place} has images", "give an .npz with an array for each")
    return ImageInput(ports[0], dataset, place, files)


def _require_one_input(ports: Sequence[AnyPort], what: str, way_out: str) -> None:
    if len(ports) != 1:
        names = ", ".join(repr(port.name) for port in ports)
        raise PimError(f"{what}, and the network has {len(ports)} inputs ({names}); {way_out}")
