"""`manifest.json`: what a program directory holds beyond what pimsim-nn reads."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pimdsl.errors import PimError
from pimdsl.target.chip import Chip
from pimdsl.target.fields import flatten
from pimdsl.target.image import Port, ProgramImage
from pimdsl.target.json_file import json_checksum, read_json

MANIFEST_FILE = "manifest.json"
DATA_FILE = "data.npz"
LAYERS_FILE = "layers.npy"
FORMAT = 1
MAX_RANK = 32

_TARGET_SIZES = (
    "cores",
    "crossbars_per_core",
    "crossbar_rows",
    "crossbar_columns",
    "weight_bits",
    "activation_bits",
    "local_memory_bytes",
)

# In a schema, `[x]` is a list of x, `{str: x}` maps any keys to x, and ints are not negative.
_PORT = {"name": str, "shape": [int], "address": int, "order": [int]}
_REQUIRED = {
    "target": {"name": str} | dict.fromkeys(_TARGET_SIZES, int),
    "extensions": [str],
    "global_memory_bytes": int,
    "inputs": [_PORT],
    "outputs": [_PORT],
    "groups": {str: [str]},
}
_OPTIONAL = {
    "layer_names": [str],
    "peak_local_bytes": [int],
    "metadata": {},
    "network_rule": {},
    "crc32": {str: int},
    "extra_files": [str],
}


def matrix_key(index: int) -> str:
    return f"m{index}"


def target_summary(chip: Chip) -> dict[str, Any]:
    return {key: getattr(chip, key) for key in ("name", *_TARGET_SIZES)}


def manifest_document(image: ProgramImage) -> dict[str, Any]:
    chip = image.chip
    return {
        "format": FORMAT,
        "values": "ideal",
        "target": target_summary(chip),
        "extensions": image.extensions,
        "global_memory_bytes": image.global_memory_bytes,
        "inputs": [asdict(port) for port in image.inputs],
        "outputs": [asdict(port) for port in image.outputs],
        "groups": {
            f"core{index}": [matrix_key(matrix) for matrix in core.groups]
            for index, core in enumerate(image.cores)
        },
        "layer_names": image.layer_names,
        "peak_local_bytes": image.peak_local_bytes,
        "network_rule": network_rule(chip),
        "metadata": image.metadata,
    }


def network_rule(chip: Chip) -> dict[str, Any]:
    """The chip fields from which the network file follows; none if it is a table."""
    if chip.flit_latency.table or chip.flit_energy.table:
        return {}
    rule = {key: value for key, value in flatten(chip).items() if key.startswith("flit_") and value}
    return rule | {"layout": list(chip.network_config.layout)}


def read_manifest(directory: Path) -> dict[str, Any]:
    """A manifest in which every key is present and has the right type."""
    path = directory / MANIFEST_FILE
    if not directory.is_dir():
        problem = "is not a directory" if directory.exists() else "does not exist"
        raise PimError(f"{directory} {problem}; give a directory that `pimdsl compile` wrote")
    if not path.exists():
        raise PimError(f"{directory} is not a compiled program: it has no {MANIFEST_FILE}")
    document = read_json(path, "manifest")
    try:
        version = _conformed(document, {"format": int}, "")["format"]
        if version != FORMAT:
            raise PimError(
                f"it has format {version}, but this pimdsl reads format {FORMAT}; "
                "upgrade pimdsl, or compile the model again"
            )
        if document.get("values") != "ideal":
            raise PimError("'values' must be \"ideal\"; upgrade pimdsl, or compile the model again")
        empty = {key: type(schema)() for key, schema in _OPTIONAL.items()}
        manifest = _conformed(empty | document, _REQUIRED | _OPTIONAL, "")
    except PimError as error:
        raise PimError(f"{path}: {error}") from None
    if manifest["crc32"].get(MANIFEST_FILE) not in (None, manifest_checksum(document)):
        raise changed_file_error(path)
    return manifest


def manifest_checksum(document: dict[str, Any]) -> int:
    """Of all but the checksums, so that deleting one of those is no change."""
    return json_checksum({key: value for key, value in document.items() if key != "crc32"})


def changed_file_error(path: Path) -> PimError:
    state = "has changed" if path.exists() else "has gone"
    return PimError(
        f"{path} {state} since it was compiled; compile again or, to keep a change, "
        f"delete the entry {path.name!r} under 'crc32' in {MANIFEST_FILE}"
    )


def chip_fields(manifest: dict[str, Any]) -> dict[str, Any]:
    """What the manifest says of the chip, and a pimsim-nn chip file cannot."""
    named = {key: manifest["target"][key] for key in ("name", "weight_bits", "activation_bits")}
    return named | {key: x for key, x in manifest["network_rule"].items() if key != "layout"}


def read_ports(entries: list[dict[str, Any]]) -> tuple[Port, ...]:
    return tuple(
        Port(entry["name"], tuple(entry["shape"]), entry["address"], tuple(entry["order"]))
        for entry in entries
    )


def check_data(image: ProgramImage) -> None:
    """Hold the matrices, constants and ports against the chip and global memory."""
    chip = image.chip
    if not image.cores:
        raise PimError("a program needs at least one core, even if that core is idle")
    for index, matrix in enumerate(image.matrices):
        if matrix.ndim != 2 or not matrix.size or len(matrix) > chip.crossbar_rows:
            raise PimError(f"matrix {index}, of shape {matrix.shape}, fits no array group")
    if image.constants.size * chip.element_bytes > image.global_memory_bytes:
        raise PimError(f"the constants do not fit {image.global_memory_bytes} bytes")
    if len(image.peak_local_bytes) not in (0, len(image.cores)):
        raise PimError("peak_local_bytes must have an entry for each core")
    if len({port.name for port in image.inputs}) < len(image.inputs):
        raise PimError("two inputs have the same name")
    for port in image.inputs + image.outputs:
        if len(port.shape) > MAX_RANK:
            raise PimError(f"{port.name!r} has more than {MAX_RANK} axes")
        if sorted(port.order) != list(range(len(port.shape))):
            raise PimError(f"the order of {port.name!r} must list each of its axes once")
        end = port.address + math.prod(port.shape) * chip.element_bytes
        if port.address % chip.element_bytes or end > image.global_memory_bytes:
            raise PimError(f"{port.name!r} does not lie on elements of global memory")


def _conformed(value: Any, schema: Any, place: str) -> Any:
    if schema is int:
        if type(value) in (int, float) and 0 <= value < 2**53 and value == int(value):
            return int(value)
    elif schema is str:
        if isinstance(value, str):
            return value
    elif isinstance(schema, list):
        if isinstance(value, list):
            return [_conformed(item, schema[0], f"{place}[{i}]") for i, item in enumerate(value)]
    elif isinstance(value, dict):
        entries = dict.fromkeys(value, schema[str]) if str in schema else schema
        return value | {
            key: _conformed(value.get(key), entry, f"{place}.{key}".lstrip("."))
            for key, entry in entries.items()
        }
    problem = "is missing" if value is None else f"cannot be {value!r:.40}"
    raise PimError(f"{place or 'the manifest'} {problem}; compile the model again")
