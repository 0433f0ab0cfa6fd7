"""Reading a program directory."""

import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.errors import PimError
from pimdsl.target.arrays import read_npy, read_npz, read_npz_shapes
from pimdsl.target.chip import Chip
from pimdsl.target.chip_file import CHIP_FILE, NETWORK_FILE, open_chip_file, read_chip_file
from pimdsl.target.data_rules import check_data
from pimdsl.target.fit import Footprint
from pimdsl.target.image import CoreImage, ProgramImage
from pimdsl.target.listing import CONFIG_FILE, Listing, read_listing
from pimdsl.target.manifest import (
    DATA_FILE,
    LAYERS_FILE,
    MANIFEST_FILE,
    changed_file_error,
    network_rule,
    read_manifest,
    read_port,
    target_summary,
)

Manifest = dict[str, Any]


def load_program(directory: str | Path) -> ProgramImage:
    directory = Path(directory)
    manifest = read_manifest(directory)
    chip = _read_chip(directory, manifest)
    listing = _read_listing(directory, manifest)
    arrays = read_npz(directory / DATA_FILE)
    try:
        return _assemble(manifest, chip, listing, arrays)
    except PimError as error:
        raise PimError(f"the program in {directory} is damaged: {error}") from None


def load_listing(path: str | Path) -> Listing:
    """The instructions of any pimsim-nn program, with layers and shapes if pimdsl compiled it."""
    path = Path(path)
    if not (path / MANIFEST_FILE).exists():
        return read_listing(path)
    manifest = read_manifest(path)
    listing = _read_listing(path, manifest).with_records(manifest["metadata"])
    if not (path / DATA_FILE).exists():
        return listing
    shapes = _read_shapes(path, manifest, listing)
    cores = (replace(c, shapes=tuple(own)) for c, own in zip(listing.cores, shapes, strict=True))
    return replace(listing, cores=tuple(cores))


def load_chip(path: str | Path) -> Chip | None:
    """The chip that a program carries with it, if it does."""
    path = Path(path)
    if (path / MANIFEST_FILE).exists():
        return _read_chip(path, read_manifest(path))
    return read_chip_file(path / CHIP_FILE) if (path / CHIP_FILE).exists() else None


def load_footprint(path: str | Path, listing: Listing) -> Footprint | None:
    """None for a program of another compiler that does not even carry its chip."""
    path = Path(path)
    if (path / MANIFEST_FILE).exists():
        return _read_footprint(path, read_manifest(path), listing)
    if (path / CHIP_FILE).exists():
        return Footprint.filling(listing, open_chip_file(path / CHIP_FILE).chip)
    return None


def _read_footprint(directory: Path, manifest: Manifest, listing: Listing) -> Footprint:
    target, matrices = manifest["target"], _read_shapes(directory, manifest, listing)
    local_bytes = max(manifest["peak_local_bytes"], default=target["local_memory_bytes"])
    return Footprint(matrices, local_bytes, target["activation_bits"], target["weight_bits"])


def _read_shapes(
    directory: Path, manifest: Manifest, listing: Listing
) -> list[list[tuple[int, ...]]]:
    """For each core, of the matrix in each array group."""
    shapes, matrices = read_npz_shapes(directory / DATA_FILE), []
    for index, core in enumerate(listing.cores):
        keys = manifest["groups"].get(f"core{index}", ())
        own = [(0, 0) if key is None else shapes.get(key, ()) for key in keys]
        if list(map(len, own)) != [2] * len(core.crossbars):
            raise PimError(f"{directory / DATA_FILE} lacks the matrices of core {index}")
        if [key is None for key in keys] != [count == 0 for count in core.crossbars]:
            raise PimError(f"{directory}: its files disagree on the groups of core {index}")
        matrices.append(own)
    return matrices


def _read_chip(directory: Path, manifest: Manifest) -> Chip:
    file = open_chip_file(directory / CHIP_FILE)
    # All pairs of cores are slow to parse, so the rule stands in for a file that is unchanged.
    rule_holds = (
        file.network_path == directory / NETWORK_FILE
        and manifest["network_rule"] == network_rule(file.chip)
        and _is_as_written(directory, NETWORK_FILE, manifest)
    )
    chip = file.chip if rule_holds else file.with_network()
    for key, value in target_summary(chip).items():
        if key != "name" and value != (compiled := manifest["target"][key]):
            raise PimError(
                f"{directory}: {key} is {value} in {CHIP_FILE}, but the program was compiled for "
                f"{compiled}; compile it again for that chip"
            )
    file.note_fields(chip)
    return chip


def _is_as_written(directory: Path, name: str, manifest: Manifest) -> bool:
    checksum = 0
    try:
        with (directory / name).open("rb") as file:
            while chunk := file.read(2**22):
                checksum = zlib.crc32(chunk, checksum)
    except OSError:
        return False
    return checksum == manifest["crc32"].get(name)


def _read_listing(directory: Path, manifest: Manifest) -> Listing:
    listing = read_listing(directory)
    if len(manifest["groups"]) != len(listing.cores):
        raise PimError(f"the program in {directory} is damaged: its files disagree on its cores")
    core_files = (f"core_{core}.pim" for core in range(len(listing.cores)))
    for name in (*core_files, CONFIG_FILE, LAYERS_FILE):
        if name in manifest["crc32"] and not _is_as_written(directory, name, manifest):
            raise changed_file_error(directory / name)
    if not manifest["layer_names"]:
        return listing
    lengths = [len(core.code) for core in listing.cores]
    layers = _read_layers(directory / LAYERS_FILE, sum(lengths), len(manifest["layer_names"]))
    pieces = np.split(layers, np.cumsum(lengths)[:-1])
    cores = (replace(c, layers=piece) for c, piece in zip(listing.cores, pieces, strict=True))
    return Listing(tuple(cores), tuple(manifest["layer_names"]))


def _read_layers(path: Path, instructions: int, names: int) -> NDArray[np.int32]:
    runs = read_npy(path)
    if runs.dtype == np.int32 and runs.shape[1:] == (2,):
        layers, counts = runs.T
        in_range = np.all((layers >= -1) & (layers < names) & (counts >= 0))
        if in_range and counts.sum(dtype=np.int64) == instructions:
            return np.repeat(layers, counts)
    raise PimError(f"{path} does not match the program's instructions; compile the model again")


def _assemble(
    manifest: Manifest, chip: Chip, listing: Listing, arrays: dict[str, NDArray[Any]]
) -> ProgramImage:
    values = manifest["values"]
    for key, array in arrays.items():
        if values == "ideal" and array.dtype != np.float32:
            raise PimError(f"{key!r:.40} in {DATA_FILE} is {array.dtype}, not float32")
    if (constants := arrays.pop("constants", None)) is None:
        raise PimError(f"{DATA_FILE} has no 'constants'")
    index_of = {key: index for index, key in enumerate(arrays)} | {None: None}
    cores = []
    for index, core in enumerate(listing.cores):
        keys = manifest["groups"].get(f"core{index}")
        if keys is None or not index_of.keys() >= set(keys):
            raise PimError(f"{DATA_FILE} lacks the matrices of core {index}")
        layers = np.full(len(core.code), -1, np.int32) if core.layers is None else core.layers
        cores.append(CoreImage(core.code, tuple(index_of[key] for key in keys), layers))
    image = ProgramImage(
        chip,
        tuple(cores),
        tuple(arrays.values()),
        constants.ravel(),
        tuple(read_port(entry, values) for entry in manifest["inputs"]),
        tuple(read_port(entry, values) for entry in manifest["outputs"]),
        manifest["global_memory_bytes"],
        listing.layer_names,
        tuple(manifest["peak_local_bytes"]),
        manifest["metadata"],
        values,
    )
    check_data(image)
    listing.check_fits(chip)
    for index, core in enumerate(listing.cores):
        if core.crossbars != image.group_crossbars(index):
            raise PimError(f"the array groups of core {index} do not match its matrices")
    return image
