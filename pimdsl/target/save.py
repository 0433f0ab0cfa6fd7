"""Writing a program directory."""

import io
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from types import MappingProxyType
from typing import Any

import numpy as np

from pimdsl.errors import PimError
from pimdsl.files import atomic_directory, recover_directory
from pimdsl.target import encoding
from pimdsl.target.arrays import write_npz
from pimdsl.target.chip_file import CHIP_FILE, NETWORK_FILE, chip_document, network_text
from pimdsl.target.data_rules import check_data
from pimdsl.target.image import ProgramImage
from pimdsl.target.integers import narrowest
from pimdsl.target.json_file import json_text, read_json
from pimdsl.target.listing import CONFIG_FILE, CORE_FILE, Listing
from pimdsl.target.manifest import (
    DATA_FILE,
    LAYERS_FILE,
    MANIFEST_FILE,
    manifest_checksum,
    manifest_document,
    matrix_key,
)
from pimdsl.target.network import MAX_TABLE_CORES

_OWN_FILES = (CONFIG_FILE, CHIP_FILE, NETWORK_FILE, DATA_FILE, LAYERS_FILE, MANIFEST_FILE)
_FILE_BROWSER_LITTER = (".DS_Store", "Thumbs.db")


def save_program(
    image: ProgramImage,
    directory: str | Path,
    *,
    emit_json: bool = False,
    extra_files: Mapping[str, bytes] = MappingProxyType({}),
) -> None:
    """Write the directory whole or not at all. It may replace a program, but nothing else.

    `extra_files` are contents by relative path, such as `reports/conv.txt`.
    """
    check_destination(directory)
    listing = _checked_listing(image)
    extra_files = {_extra_name(name): contents for name, contents in extra_files.items()}
    with atomic_directory(directory) as staged:
        checksums = {
            name: _write(staged / name, chunks)
            for name, chunks in _checksummed_files(image, listing)
        }
        if emit_json:
            for index, core in enumerate(image.cores):
                _write(staged / f"core_{index}.json", [encoding.to_json(core.code).encode()])
        for name, contents in extra_files.items():
            _write(staged / name, [contents])
        _write_data(image, staged / DATA_FILE)
        manifest = manifest_document(image)
        manifest |= {"crc32": checksums, "extra_files": sorted(extra_files)}
        checksums[MANIFEST_FILE] = manifest_checksum(manifest)
        chip = chip_document(image.chip, rewrites=listing.rewrites)
        _write(staged / CHIP_FILE, [_json(chip, indent=2)])
        _write(staged / MANIFEST_FILE, [_json(manifest)])


def check_destination(directory: str | Path) -> None:
    """Refuse a place where saving would destroy anything but an earlier program."""
    directory = Path(directory)
    try:
        recover_directory(directory)
        if directory.exists() and not directory.is_dir():
            raise PimError(f"{directory} is a file; a program needs a directory")
        stranger = next(_strangers(directory, program_files(directory)), None)
    except OSError as error:
        raise PimError(f"cannot write {directory}: {error.strerror}") from None
    if stranger is not None:
        raise PimError(
            f"{directory} holds {stranger!r}, which is no part of a compiled program; "
            "choose a new or empty directory, or move that away"
        )


def program_files(directory: Path) -> set[str]:
    """The paths that belong to a program already in the directory, even a damaged one."""
    if not (directory / MANIFEST_FILE).is_file():
        return set()
    cores = {path.name for path in directory.iterdir() if CORE_FILE.fullmatch(path.name)}
    if not cores:
        return set()
    try:
        extras = {str(n) for n in read_json(directory / MANIFEST_FILE, "manifest")["extra_files"]}
    except (PimError, KeyError, TypeError):
        extras = set()
    return {*_OWN_FILES, *cores, *extras}


def _strangers(directory: Path, known: set[str], prefix: str = "") -> Iterator[str]:
    for path in sorted(directory.iterdir()) if directory.exists() else ():
        name = prefix + path.name
        if not path.is_dir():
            if name not in known and path.name not in _FILE_BROWSER_LITTER:
                yield name
        elif any(other.startswith(f"{name}/") for other in known):
            yield from _strangers(path, known, f"{name}/")
        else:
            yield name


def _checked_listing(image: ProgramImage) -> Listing:
    if image.chip.cores > MAX_TABLE_CORES:
        raise PimError(
            f"{NETWORK_FILE} lists all pairs of cores, so a saved program's chip has at most "
            f"{MAX_TABLE_CORES}, not {image.chip.cores}; use fewer cores, with more crossbars each"
        )
    check_data(image)
    listing = Listing.from_image(image)
    listing.check_fits(image.chip)
    return listing


def _extra_name(name: str) -> str:
    path = PurePosixPath(name)
    if not path.parts or path.is_absolute() or ".." in path.parts or "\\" in name or "\0" in name:
        raise PimError(f"extra file {name!r} must lie inside the program directory")
    if path.parts[0] in _OWN_FILES or path.parts[0].startswith("core_"):
        raise PimError(f"extra file {name!r} has a name that the program itself needs")
    return str(path)


def _checksummed_files(
    image: ProgramImage, listing: Listing
) -> Iterator[tuple[str, Iterable[bytes]]]:
    for index, core in enumerate(image.cores):
        yield f"core_{index}.pim", [encoding.to_binary(core.code)]
    yield CONFIG_FILE, [_json(listing.config_document())]
    yield NETWORK_FILE, map(str.encode, network_text(image.chip))
    yield LAYERS_FILE, [_layer_runs(image)]


def _layer_runs(image: ProgramImage) -> bytes:
    """Rows of (layer, instruction count), through all the cores in order."""
    layers = np.concatenate([core.layers for core in image.cores])
    starts = np.flatnonzero(np.diff(layers, prepend=np.int32(-2)))
    runs = np.stack([layers[starts], np.diff(starts, append=len(layers))], axis=1)
    buffer = io.BytesIO()
    np.save(buffer, runs.astype("<i4"))
    return buffer.getvalue()


def _write_data(image: ProgramImage, path: Path) -> None:
    if image.values == "integer":
        constants, matrices = image.constants, map(narrowest, image.matrices)
    else:
        constants, *matrices = (np.asarray(a, "<f4") for a in (image.constants, *image.matrices))
    arrays = {matrix_key(index): matrix for index, matrix in enumerate(matrices)}
    with path.open("wb") as stream:
        write_npz(stream, {"constants": constants.ravel()} | arrays)


def _write(path: Path, chunks: Iterable[bytes]) -> int:
    """Write a file, and return its CRC-32."""
    path.parent.mkdir(parents=True, exist_ok=True)
    checksum = 0
    with path.open("wb") as file:
        for chunk in chunks:
            file.write(chunk)
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def _json(document: dict[str, Any], indent: int | None = None) -> bytes:
    """Without `indent`, each top-level key gets one line."""
    if indent:
        return f"{json_text(document, indent)}\n".encode()
    lines = (f"  {json_text(key)}: {json_text(value)}" for key, value in document.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()
