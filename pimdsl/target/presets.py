"""The chips that are known by name.

Another package adds one with an entry point in the group `pimdsl.presets`, which names a `Chip`.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.resources import files

from pimdsl.errors import PimError, PimNote
from pimdsl.plugins import load_plugin, plugin_names
from pimdsl.target.chip import Chip
from pimdsl.target.fields import suggestion
from pimdsl.target.toml_file import parse_toml

ENTRY_POINT_GROUP = "pimdsl.presets"

# PUMA's simulator takes 10.97 µs and about 21 nJ to write an array of 128x128 cells. pimsim-nn's
# rules charge one array for each crossbar, so a weight counts as one cell.
_PUMA_WRITES = {"xbar_write_latency": 85.7, "xbar_write_energy": 1.28}

RRAM144 = Chip(name="rram144").with_fields(
    {
        "cores": 144,
        "crossbar_count": 64,
        "matrix_config.period": 1,
        "xbar_latency": 7,
        "xbar_read_power": 22.24,
        "adc_resolution": 8,
        "adc_latency_cycle": 20,
        "adc_static_power": 0.322,
        "adc_dynamic_power": 1.135,
        "adc_count": 16,
        "vector_width": 32,
        "vector_latency_cycle": 4,
        "local_memory_config.data_width": 64,
        "local_memory_config.write_latency_cycle": 30,
        "local_memory_config.read_latency_cycle": 20,
        "global_memory_config.data_width": 32,
        "global_memory_config.write_latency_cycle": 50,
        "global_memory_config.read_latency_cycle": 40,
        "bus_width": 32,
        "flit_latency.base": 10,
        "flit_latency.global_memory": 100,
        "flit_energy.base": 100,
        "flit_energy.global_memory": 100,
        "sim_time": 200,
        **_PUMA_WRITES,
    }
)

MESH64 = Chip(name="mesh64").with_fields(
    {
        "cores": 64,
        "crossbar_count": 64,
        "matrix_config.period": 1,
        "cell_precision": 8,
        "adc_resolution": 8,
        "adc_latency_cycle": 10,
        "adc_count": 2,
        "vector_latency_cycle": 4,
        "local_memory_config.data_width": 64,
        "local_memory_config.write_latency_cycle": 1,
        "local_memory_config.read_latency_cycle": 1,
        "global_memory_config.write_latency_cycle": 1,
        "global_memory_config.read_latency_cycle": 1,
        "bus_width": 8,
        "flit_latency.base": 2,
        "flit_latency.per_hop": 1,
        "flit_latency.global_memory": 15,
        "flit_energy.base": 46,
        "flit_energy.global_memory": 46,
        "sim_time": 100,
        **_PUMA_WRITES,
    }
)


def _from_file(name: str) -> Chip:
    _, fields = parse_toml((files("pimdsl.target") / f"chips/{name}.toml").read_text("utf-8"))
    return Chip(name=name).with_fields(fields)


class _Presets(Mapping[str, Chip]):
    """The built-in presets, then those of other packages, which load only when asked for."""

    def __init__(self, *built_in: Chip) -> None:
        self._built_in = {chip.name: chip for chip in built_in}

    def __getitem__(self, name: str) -> Chip:
        if name in self._built_in:
            return self._built_in[name]
        if name not in plugin_names(ENTRY_POINT_GROUP):
            raise KeyError(name)
        # The notes on its fields are for its author, and not for each of its users.
        with warnings.catch_warnings(action="ignore", category=PimNote):
            return replace(load_plugin(ENTRY_POINT_GROUP, name, Chip), name=name)

    def __iter__(self) -> Iterator[str]:
        yield from self._built_in
        yield from sorted(plugin_names(ENTRY_POINT_GROUP) - self._built_in.keys())

    def __len__(self) -> int:
        return sum(1 for _ in self)


PRESETS: Mapping[str, Chip] = _Presets(RRAM144, MESH64, _from_file("isaac"), _from_file("sram"))


def preset(name: str) -> Chip:
    if name not in PRESETS:
        hint = suggestion(name, list(PRESETS)) or f"; the presets are {', '.join(PRESETS)}"
        raise PimError(f"there is no preset {name!r}{hint}")
    return PRESETS[name]
