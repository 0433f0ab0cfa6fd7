"""The chip files that people write: TOML, with the keys that `--set` takes.

```toml
base = "isaac"
cores = 64
flit_latency = { base = 2, per_hop = 1 }
```
"""

import json
import re
import tomllib
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from pimdsl.errors import PimError
from pimdsl.sizes import parse_crossbar_size
from pimdsl.target.chip import ALIASES, FIELD_TYPES, Chip, full_key, short_key, square_layout
from pimdsl.target.fields import flatten, keys_ending_in, suggestion
from pimdsl.target.json_file import read_bytes
from pimdsl.target.notes import is_seldom_used
from pimdsl.target.parts import UNITS

MAX_CHIP_FILE_BYTES = 2**20

_HEADER = """\
# A chip for `pimdsl compile --target FILE`; `pimdsl chip FILE` shows what it adds up to.
# To give only what differs from a preset, begin with a line such as: base = "isaac"
"""
_UNITS_BY_ENDING = {
    ("period", "xbar_latency"): "ns",
    ("xbar_write_latency",): "ns a row",
    ("xbar_write_energy",): "pJ a weight",
    ("_power",): "mW",
    ("_energy",): "pJ an access or a step",
    ("data_width",): "bytes an access",
    ("bus_width",): "bytes a flit",
    ("vector_width",): "elements a step",
    ("memory_size",): "bytes",
    ("instruction_memory",): "bytes in each core; 0 is no limit",
    ("_resolution", "_precision"): "bits",
    ("dac_count", "adc_count"): "for each array",
    ("xbar_size",): "rows and columns of weights",
    ("xbar_array_count",): "in each core",
    ("rob_size",): "instructions that a core has in flight",
}
_TABLE_NOTES = {
    "flit_latency": "ns: base + per_hop x hops between cores",
    "flit_energy": "pJ: base + per_hop x hops between cores",
    **{f"parts.{name}": f"of {unit}; energy for {use}" for name, (unit, use) in UNITS.items()},
}


def is_toml(path: Path) -> bool:
    """By its suffix or, where that says nothing, by a first line that JSON could not have."""
    if path.suffix.lower() in (".toml", ".json") or not path.is_file():
        return path.suffix.lower() == ".toml"
    return bool(re.match(r"\s*(#|\[\w|[\w.]+\s*=)", _read_text(path)))


def read_toml(path: Path) -> tuple[str | None, dict[str, Any]]:
    """The preset that a chip file builds on, if any, and the fields that it sets."""
    text = _read_text(path)
    try:
        return parse_toml(text)
    except PimError as error:
        raise PimError(f"chip file {path}: {error}") from None


def _read_text(path: Path) -> str:
    data = read_bytes(path, "chip file", MAX_CHIP_FILE_BYTES)
    try:
        text = data.decode(json.detect_encoding(data))  # which knows UTF-16, and byte order marks
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return re.sub("\r\n?", "\n", text)


def parse_toml(text: str) -> tuple[str | None, dict[str, Any]]:
    try:
        document = tomllib.loads(text)
        base = document.pop("base", None)
        leaves = list(_leaves(document, ""))
    except RecursionError:
        raise PimError("it is nested too deeply") from None
    except ValueError as error:
        raise PimError(f"it is not valid TOML: {error!s:.120}{_bad_line(text, error)}") from None
    if not isinstance(base, str | None):
        raise PimError(f'base must name a preset, such as "isaac", not {base!r:.40}')
    if not (base or leaves):
        raise PimError('it is empty; begin with a line such as base = "isaac"')
    names: dict[str, str] = {}
    for name, _ in leaves:
        if (twin := names.setdefault(_key(name), name)) != name:
            raise PimError(f"{twin!r} and {name!r} set the same field; give only one")
    fields = {name: _value(name, value) for name, value in leaves}
    if len(fields) < len(leaves):
        raise PimError("it gives a key twice, once in quotes")
    return base, fields


def _bad_line(text: str, error: ValueError) -> str:
    """The end of a message about syntax."""
    if not (place := re.search(r"at line (\d+)", str(error))):
        return ""
    line = text.split("\n")[int(place[1]) - 1].strip()
    hint = "; text needs straight quotes" if re.match(r"[\w.]+\s*=\s*[^\d\s\"'[{+-]", line) else ""
    return f", in {line!r:.60}{hint}"


def _leaves(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _key(name: str) -> str:
    if keys_ending_in(ALIASES.get(name, name), FIELD_TYPES):
        return full_key(name)
    table, _, last = name.rpartition(".")
    is_table = any(f".{table}." in f".{key}" for key in FIELD_TYPES)
    stands_alone = last in ("base", *ALIASES) or len(keys_ending_in(last, FIELD_TYPES)) == 1
    if table and stands_alone and (is_table or last != "base"):
        raise PimError(f"{last} is under [{table:.60}]; move it above the first [table]")
    if hint := suggestion(name, ["base"]):
        raise PimError(f"a chip has no field {name!r}{hint}")
    return full_key(name)  # which refuses it, with a suggestion


def _value(name: str, value: Any) -> Any:
    """A pair may be spelt as in a flag, too."""
    is_pair = FIELD_TYPES[full_key(name)] == tuple[int, int]
    if is_pair and isinstance(value, str) and re.fullmatch("[0-9]{1,18}[xX][0-9]{1,18}", value):
        return parse_crossbar_size(value)
    return value


def toml_text(chip: Chip) -> str:
    """A file that gives the chip, but for its name, which is the file's."""
    values, defaults = flatten(chip), flatten(Chip())
    defaults[full_key("layout")] = square_layout(chip.cores)
    del values["name"]
    entries = [
        (*_place(key), key, value)
        for key, value in values.items()
        if value != defaults[key] or not is_seldom_used(chip, key)
    ]
    entries.sort(key=lambda entry: entry[0] != "")
    lines = [_HEADER]
    for table, group in groupby(entries, lambda entry: entry[0]):
        if table:
            lines.append("\n" + _commented(f"[{table}]", _TABLE_NOTES.get(table)))
        for _, name, key, value in group:
            unit = next((u for ends, u in _UNITS_BY_ENDING.items() if key.endswith(ends)), None)
            lines.append(_commented(f"{name} = {json.dumps(value, ensure_ascii=False)}", unit))
    return "\n".join(lines)


def _place(key: str) -> tuple[str, str]:
    """A field's table, and its name there."""
    if key in ALIASES.values():
        return "", short_key(key)
    table, _, name = key.rpartition(".")
    return table.removeprefix("core_config."), name


def _commented(line: str, comment: str | None) -> str:
    return f"{line}  # {comment}" if comment else line
