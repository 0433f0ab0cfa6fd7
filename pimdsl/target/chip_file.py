"""pimsim-nn's chip file and network file, read and written."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from pimdsl.errors import PimError, PimNote
from pimdsl.target.chip import FIELD_TYPES, Chip
from pimdsl.target.fields import INT_MAX, suggestion
from pimdsl.target.json_file import read_json
from pimdsl.target.network import MAX_TABLE_CORES, Floats, LinkCost

CHIP_FILE = "chip.json"
NETWORK_FILE = "network.json"

_MAX_CHIP_FILE_BYTES = 2**20
_NETWORK_PATH_KEY = "network_config.net_config_file_path"
_LAYOUT_KEY = "network_config.layout"


def read_chip_file(path: Path) -> Chip:
    """The chip that a file, and the network file that it names, describe."""
    return with_network(*read_chip_section(path, {"name": path.stem}))


def read_chip_section(path: Path, further_fields: dict[str, Any]) -> tuple[Chip, Path]:
    """The chip without its network, and the path of its network file."""
    values = _read_values(path)
    network_file = values.pop(_NETWORK_PATH_KEY, "")
    if values.get(_LAYOUT_KEY) == [0, 0]:  # pimsim-nn's own default, which stands for none
        del values[_LAYOUT_KEY]
    try:
        chip = Chip().with_fields(values | further_fields)
        if not isinstance(network_file, str) or not network_file:
            raise PimError(f"chip_config.{_NETWORK_PATH_KEY} must name the network file")
    except PimError as error:
        raise PimError(f"chip file {path}: {error}") from None
    return chip, path.parent / network_file


def chip_document(chip: Chip) -> dict[str, Any]:
    """The chip file's contents: every field, for a single run, beside `NETWORK_FILE`."""
    values = asdict(chip)
    values["network_config"]["net_config_file_path"] = NETWORK_FILE
    sections = "core_config", "global_memory_config", "network_config"
    return {
        "chip_config": {
            key: values[key] for key in ("core_cnt", "global_memory_switch_id", *sections)
        },
        "sim_config": {"sim_mode": 1, **values["sim_config"]},
    }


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


def _read_values(path: Path) -> dict[str, Any]:
    """The file's fields by their keys in a `Chip`, once every key is known to be spelt right."""
    document = read_json(path, "chip file", _MAX_CHIP_FILE_BYTES)
    if not isinstance(document, dict) or "chip_config" not in document:
        raise PimError(f"{path} is not a pimsim-nn chip file: it has no 'chip_config'")
    try:
        values = dict(_leaves(document, chip_document(Chip()), ""))
    except PimError as error:
        raise PimError(f"chip file {path}: {error}") from None
    values.pop("sim_config.sim_mode", None)
    return values


def _leaves(section: Any, known: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    place = prefix.rstrip(".") or "the top level"
    if not isinstance(section, dict):
        raise PimError(f"{place} must be a JSON object")
    for key, value in section.items():
        if key not in known:
            homes = [home for home in FIELD_TYPES if home.endswith(f".{key}")]
            hint = f"; it belongs at {' or '.join(homes)}" if homes else suggestion(key, known)
            raise PimError(f"unknown key {key!r:.60} in {place}{hint}")
        if isinstance(known[key], dict):
            yield from _leaves(value, known[key], f"{prefix}{key}.")
        else:
            yield (prefix + key).removeprefix("chip_config."), value


def with_network(chip: Chip, path: Path) -> Chip:
    if chip.cores > MAX_TABLE_CORES:
        raise PimError(
            f"network file {path}: a table holds at most {MAX_TABLE_CORES} cores, not "
            f"{chip.cores}; describe fewer, and set the number with --cores"
        )
    document = read_json(path, "network file")
    if not isinstance(document, dict) or document.keys() != {"latency", "energy"}:
        raise PimError(f"network file {path} must hold two tables, 'latency' and 'energy'")
    latency, energy = (
        LinkCost.from_matrix(
            _read_table(document[name], chip, f"network file {path}: {name}"),
            chip.network_config.layout[1],
        )
        for name in ("latency", "energy")
    )
    return replace(chip, flit_latency=latency, flit_energy=energy)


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
