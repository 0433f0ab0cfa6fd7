"""pimsim-nn's chip file and network file, read and written.

What pimsim-nn has no key for goes into a section of our own, which it passes over.
"""

import json
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pimdsl.errors import PimError, PimNote
from pimdsl.target.chip import Chip, full_key
from pimdsl.target.config import WRITE_COSTS
from pimdsl.target.fields import INT_MAX, flatten, suggestion
from pimdsl.target.json_file import json_checksum, read_json
from pimdsl.target.manifest import MANIFEST_FILE, chip_fields, read_manifest
from pimdsl.target.network import MAX_TABLE_CORES, Floats, LinkCost
from pimdsl.target.notes import note_fields
from pimdsl.target.presets import PRESETS, preset
from pimdsl.target.toml_file import MAX_CHIP_FILE_BYTES, is_toml, read_toml

CHIP_FILE = "chip.json"
NETWORK_FILE = "network.json"

_OWN_SECTION = "pimdsl"
_OPTIONAL = ("rules", "instruction_memory", "analog", "parts")
"""What that section leaves out while it has its default."""
_CHECKSUM = "crc32"
_NETWORK_PATH_KEY = "network_config.net_config_file_path"
_LAYOUT_KEY = "network_config.layout"
_TABLES = {"flit_latency": "latency", "flit_energy": "energy"}
"""The chip's fields for the tables of a network file."""


@dataclass(frozen=True)
class ChipFile:
    """A chip file by itself. Its network file lists all pairs of cores, and is slow to read."""

    path: Path
    chip: Chip
    """With the network's rules as they are stated. Where the network file differs, that counts."""
    network_path: Path
    ruled: frozenset[str]
    """Which of the network's costs have a rule in this file."""
    is_as_compiled: bool

    def with_network(self) -> Chip:
        matrices = _read_network(self.network_path, self.chip)
        return replace(self.chip, **{key: self._link_cost(key, matrices[key]) for key in _TABLES})

    def note_fields(self, chip: Chip) -> None:
        """A person has set those that differ from the preset of that name, or from the defaults."""
        if self.is_as_compiled:
            return
        usual = flatten(PRESETS.get(chip.name) or Chip())
        keys = {key for key, value in flatten(chip).items() if value != usual[key]}
        note_fields(chip, keys - {_LAYOUT_KEY}, f"chip file {self.path}")  # pimsim-nn demands one

    def _link_cost(self, key: str, matrix: Floats) -> LinkCost:
        rule, columns = getattr(self.chip, key), self.chip.network_config.layout[1]
        if rule.gives(matrix, columns):
            return rule
        if key in self.ruled:
            warnings.warn(
                f"chip file {self.path}: {key} has no effect, as {self.network_path.name} gives "
                f"other costs; delete it, and use --set {key}.base=N and the like for a rule",
                PimNote,
                stacklevel=2,
            )
        return LinkCost.from_matrix(matrix, columns)


def read_chip_file(path: Path) -> Chip:
    """The chip of a TOML file, or of pimsim-nn's chip file and the network file that it names."""
    if is_toml(path):
        return _read_toml_chip(path)
    file = open_chip_file(path)
    chip = file.with_network()
    file.note_fields(chip)
    return chip


def _read_toml_chip(path: Path) -> Chip:
    base_name, fields = read_toml(path)
    try:
        base = Chip() if base_name is None else preset(base_name)
        chip = replace(base, name=path.stem).with_fields(fields)
    except PimError as error:
        raise PimError(f"chip file {path}: {error}") from None
    values, usual = flatten(chip), flatten(base)
    changed = [key for key in map(full_key, fields) if values[key] != usual[key]]
    note_fields(chip, changed, f"chip file {path}")
    return chip


def open_chip_file(path: Path) -> ChipFile:
    document = read_json(path, "chip file", MAX_CHIP_FILE_BYTES)
    if not isinstance(document, dict) or "chip_config" not in document:
        raise PimError(f"{path} is not a pimsim-nn chip file: it has no 'chip_config'")
    try:
        values = _values(document)
        if _OWN_SECTION in document:
            is_as_compiled = values.pop(_CHECKSUM, None) == _checksum(document)
        else:
            recorded = _fields_in_manifest(path, values)
            values |= recorded
            is_as_compiled = bool(recorded)
        network_file = values.pop(_NETWORK_PATH_KEY, "")
        chip = Chip(name=path.stem).with_fields(_implied_write_costs(values.get("name")) | values)
        if not isinstance(network_file, str) or not network_file:
            raise PimError(f"chip_config.{_NETWORK_PATH_KEY} must name the network file")
    except PimError as error:
        raise PimError(f"chip file {path}: {error}") from None
    ruled = frozenset(document.get(_OWN_SECTION, ())).intersection(_TABLES)
    return ChipFile(path, chip, path.parent / network_file, ruled, is_as_compiled)


def _fields_in_manifest(path: Path, values: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1 wrote a program's chip file without our section, but with every other field."""
    is_copy = values.get(_NETWORK_PATH_KEY) == NETWORK_FILE and values.keys() >= _pimsim_keys()
    if (is_copy or path.name == CHIP_FILE) and path.with_name(MANIFEST_FILE).exists():
        return chip_fields(read_manifest(path.parent))
    if is_copy:
        warnings.warn(
            f"chip file {path} looks like a program's, whose widths are in a {MANIFEST_FILE} that "
            "is not beside it; they are 8 bits unless --set gives them, or you add "
            f'"{_OWN_SECTION}": {{"activation_bits": N, "weight_bits": N}}',
            PimNote,
            stacklevel=2,
        )
    return {}


def _implied_write_costs(name: object) -> dict[str, float]:
    """A file that states a preset's name, and no write costs, has those of that preset."""
    chip = (PRESETS.get(name) if isinstance(name, str) else None) or Chip()
    return {full_key(key): getattr(chip.matrix_config, key) for key in WRITE_COSTS}


def chip_document(chip: Chip, *, rewrites: bool = False) -> dict[str, Any]:
    """The chip file's contents: every field, for a single run, beside `NETWORK_FILE`.

    Unless the program `rewrites` crossbars, implied write costs are left out. Earlier releases do
    not know their keys, and can then read the file.
    """
    document = _whole_document(chip)
    matrix = document["chip_config"]["core_config"]["matrix_config"]
    for key, implied in zip(WRITE_COSTS, _implied_write_costs(chip.name).values(), strict=True):
        if not rewrites and matrix[key] == implied:
            del matrix[key]
    for key in _OPTIONAL:
        if getattr(chip, key) == getattr(Chip, key):
            del document[_OWN_SECTION][key]
    document[_OWN_SECTION][_CHECKSUM] = _checksum(document)
    return document


def _whole_document(chip: Chip) -> dict[str, Any]:
    """With every key that a file may have."""
    values = asdict(chip)
    values["network_config"]["net_config_file_path"] = NETWORK_FILE
    for key in _TABLES:
        if values[key].pop("table"):
            del values[key]  # the network file says it all
    sections = "core_config", "global_memory_config", "network_config"
    return {
        "chip_config": {
            key: values.pop(key) for key in ("core_cnt", "global_memory_switch_id", *sections)
        },
        "sim_config": {"sim_mode": 1, **values.pop("sim_config")},
        _OWN_SECTION: values | {_CHECKSUM: 0},
    }


def _checksum(document: dict[str, Any]) -> int:
    """It only tells whether someone has edited the file, and so should get notes on its fields."""
    return json_checksum(document | {_OWN_SECTION: document[_OWN_SECTION] | {_CHECKSUM: 0}})


def network_text(chip: Chip) -> Iterator[str]:
    """The network file, a row at a time: it lists all pairs, so it can be large."""
    nodes = [*map(str, range(chip.cores)), str(chip.global_memory_switch_id)]
    keys = [f'"{node}":' for node in nodes]

    def row_text(key: str, costs: Floats) -> str:
        distinct, which = np.unique(costs, return_inverse=True)
        texts = np.array([json.dumps(_plain_number(cost)) for cost in distinct.tolist()], object)
        return key + "{" + ",".join(map(str.__add__, keys, texts[which].tolist())) + "}"

    for start, links in (
        ('{"latency":{', chip.network.time_links),
        ('},\n"energy":{', chip.network.energy_links),
    ):
        yield start + "\n"
        for core in range(chip.cores):
            yield row_text(keys[core], links.row(core)) + ",\n"
        yield row_text(keys[-1], links.to_memory)
    yield "}}\n"


def _plain_number(value: float) -> float:
    """A whole number as an int, so that it is written without a fraction."""
    return int(value) if value == int(value) else value


def _values(document: dict[str, Any]) -> dict[str, Any]:
    """The file's fields by their keys in a `Chip`, once every key is known to be spelt right."""
    values = {
        key.removeprefix("chip_config.").removeprefix(f"{_OWN_SECTION}."): value
        for key, value in _leaves(document, _whole_document(Chip()), "")
    }
    values.pop("sim_config.sim_mode", None)
    if values.get(_LAYOUT_KEY) == [0, 0]:  # pimsim-nn's own default, which stands for none
        del values[_LAYOUT_KEY]
    return values


def _pimsim_keys() -> set[str]:
    return set(_values(chip_document(Chip()) | {_OWN_SECTION: {}}))


def _leaves(section: Any, known: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    place = prefix.rstrip(".") or "the top level"
    if not isinstance(section, dict):
        raise PimError(f"{place} must be a JSON object")
    for key, value in section.items():
        if key not in known:
            hint = _home_of(key) or suggestion(key, known)
            raise PimError(f"unknown key {key!r:.60} in {place}{hint}")
        if isinstance(known[key], dict):
            yield from _leaves(value, known[key], f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _home_of(key: str) -> str:
    """The end of a message about a key that is in the wrong section."""
    known = _whole_document(Chip())
    places = (place.removeprefix("chip_config.") for place, _ in _leaves(known, known, ""))
    homes = [place for place in places if place.endswith(f".{key}")]
    return f"; it belongs at {' or '.join(homes)}" if homes else ""


def _read_network(path: Path, chip: Chip) -> dict[str, Floats]:
    if chip.cores > MAX_TABLE_CORES:
        raise PimError(
            f"network file {path}: a table holds at most {MAX_TABLE_CORES} cores, not "
            f"{chip.cores}; describe fewer, and set the number with --cores"
        )
    document = read_json(path, "network file")
    if not isinstance(document, dict) or document.keys() != set(_TABLES.values()):
        raise PimError(f"network file {path} must hold two tables, 'latency' and 'energy'")
    return {
        key: _read_table(document[name], chip, f"network file {path}: {name}")
        for key, name in _TABLES.items()
    }


def _read_table(table: Any, chip: Chip, place: str) -> Floats:
    if not isinstance(table, dict) or not all(isinstance(row, dict) for row in table.values()):
        raise PimError(f"{place} must map each node to an object of costs by node")
    nodes = [*range(chip.cores), chip.global_memory_switch_id]
    index_of = {str(node): index for index, node in enumerate(nodes)}
    for key in set(table).union(*table.values()) - index_of.keys():
        # Nodes that the chip lacks share one more row and column, which are dropped.
        index_of[key] = index_of.get(str(_node(key, place)), len(nodes))
    matrix = np.full((len(nodes) + 1, len(nodes) + 1), np.nan)
    for source, row in table.items():
        for destination, cost in row.items():
            if type(cost) not in (int, float) or not 0 <= cost <= INT_MAX:
                raise PimError(
                    f"{place} from {source:.20} to {destination:.20} must be a number from 0 to "
                    f"{INT_MAX}, not {cost!r:.40}"
                )
        matrix[index_of[source], [index_of[key] for key in row]] = list(row.values())
    matrix = matrix[: chip.cores, :-1]  # what global memory sends back is free
    np.fill_diagonal(matrix, 0)
    if missing := int(np.isnan(matrix).sum()):
        message = f"{place} leaves out {missing} links; as in pimsim-nn, they cost nothing"
        warnings.warn(message, PimNote, stacklevel=2)
    return np.nan_to_num(matrix)


def _node(key: str, place: str) -> int:
    try:
        return int(key)
    except ValueError:
        raise PimError(f"{place} has the node {key!r:.40}, which is not a number") from None
