"""`manifest.json`: what a program directory holds beyond what pimsim-nn reads."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from pimdsl.errors import PimError
from pimdsl.target.chip import Chip
from pimdsl.target.fields import flatten
from pimdsl.target.image import Port, ProgramImage
from pimdsl.target.isa import opcodes
from pimdsl.target.json_file import json_checksum, read_json
from pimdsl.target.scaling import Scaling

MANIFEST_FILE = "manifest.json"
DATA_FILE = "data.npz"
LAYERS_FILE = "layers.npy"

_VALUES_BY_FORMAT = {1: ("ideal",), 2: ("ideal", "integer")}
_FORMAT_2_OPCODES = opcodes("sld vsign vsin vlut xdef xwr")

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
# A float is any number, or nested lists of them.
_PORT = {"name": str, "shape": [int], "address": int, "order": [int]}
_INTEGER_PORT = _PORT | {"bits": int, "scale": float, "zero_point": float}
_KEY_OR_NULL = str | None
_REQUIRED = {
    "target": {"name": str} | dict.fromkeys(_TARGET_SIZES, int),
    "extensions": [str],
    "global_memory_bytes": int,
    "groups": {str: [_KEY_OR_NULL]},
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


def least_format(image: ProgramImage) -> int:
    """A program is saved in the oldest format that holds it, which the most tools can read."""
    has_types = any(port.dtype != Port.dtype or port.range for port in image.inputs + image.outputs)
    return 2 if image.values != "ideal" or has_types or image.opcodes & _FORMAT_2_OPCODES else 1


def manifest_document(image: ProgramImage) -> dict[str, Any]:
    chip, version = image.chip, least_format(image)
    return {
        "format": version,
        "values": image.values,
        "target": target_summary(chip),
        "extensions": image.extensions,
        "global_memory_bytes": image.global_memory_bytes,
        "inputs": [_port_entry(port, version) for port in image.inputs],
        "outputs": [_port_entry(port, version) for port in image.outputs],
        "groups": {
            f"core{index}": [None if each is None else matrix_key(each) for each in core.groups]
            for index, core in enumerate(image.cores)
        },
        "layer_names": image.layer_names,
        "peak_local_bytes": image.peak_local_bytes,
        "network_rule": network_rule(chip),
        "metadata": image.metadata,
    }


def _port_entry(port: Port, version: int) -> dict[str, Any]:
    entry = {key: getattr(port, key) for key in _PORT}
    if version > 1:
        entry["dtype"] = port.dtype
    if port.range is not None:
        entry["range"] = list(port.range)
    if port.limit is not None:
        entry["limit"] = port.limit
    if port.scaling is not None:
        entry |= {"bits": port.bits, **asdict(port.scaling)}
    return entry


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
        _check_supported(document)
        port = _INTEGER_PORT if document["values"] == "integer" else _PORT
        empty = {key: type(schema)() for key, schema in _OPTIONAL.items()}
        schema = _REQUIRED | _OPTIONAL | {"inputs": [port], "outputs": [port]}
        manifest = _conformed(empty | document, schema, "")
    except PimError as error:
        raise PimError(f"{path}: {error}") from None
    if manifest["crc32"].get(MANIFEST_FILE) not in (None, manifest_checksum(document)):
        raise changed_file_error(path)
    return manifest


def _check_supported(document: dict[str, Any]) -> None:
    version = _conformed(document, {"format": int}, "")["format"]
    way_out = "upgrade pimdsl, or compile the model again"
    if version not in _VALUES_BY_FORMAT:
        raise PimError(f"it has format {version}, but this pimdsl reads formats 1 and 2; {way_out}")
    if document.get("values") not in (allowed := _VALUES_BY_FORMAT[version]):
        choices = " or ".join(f'"{each}"' for each in allowed)
        raise PimError(f"in format {version}, 'values' must be {choices}; {way_out}")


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


def read_port(entry: dict[str, Any], values: str) -> Port:
    name, shape, dtype = entry["name"], tuple(entry["shape"]), entry.get("dtype", Port.dtype)
    port = Port(name, shape, entry["address"], tuple(entry["order"]), dtype)
    if "range" in entry:
        limits = entry["range"]
        if not _is_numbers(limits) or np.shape(limits) != (2,) or not _are_whole(limits):
            raise PimError(f"the range of {name!r} must be two integers, not {limits!r:.40}")
        port = replace(port, range=(int(limits[0]), int(limits[1])))
    if "limit" in entry:
        if type(limit := entry["limit"]) is not int or not 0 < limit < 2**64:
            raise PimError(f"the limit of {name!r} must be a positive integer, not {limit!r:.40}")
        port = replace(port, limit=limit)
    if values == "ideal":
        if stray := entry.keys() & _INTEGER_PORT.keys() - _PORT.keys():
            raise PimError(f"{name!r} has {min(stray)!r}, which needs integer values")
        return port
    # `Scaling.of` makes one number of a list that repeats it, which would hide a wrong shape.
    if fault := Scaling(entry["scale"], entry["zero_point"]).fault(shape):
        raise PimError(f"{name!r}: {fault}")
    return replace(
        port, bits=entry["bits"], scaling=Scaling.of(entry["scale"], entry["zero_point"])
    )


def _is_numbers(value: Any) -> bool:
    try:
        array = np.asarray(value)
    except ValueError:  # lists of unequal lengths
        return False
    return array.dtype.kind in "iuf" and array.size > 0


def _are_whole(numbers: list[float]) -> bool:
    return all(float(each).is_integer() for each in numbers)


def _conformed(value: Any, schema: Any, place: str) -> Any:
    if schema is int:
        if type(value) in (int, float) and 0 <= value < 2**53 and value == int(value):
            return int(value)
    elif schema is float:
        if _is_numbers(value):
            return value
    elif schema is str or schema is _KEY_OR_NULL:
        if isinstance(value, schema):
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
