"""The description of a chip."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pimdsl.errors import PimError, PimNote
from pimdsl.target import fields
from pimdsl.target.analog import AnalogConfig
from pimdsl.target.config import CoreConfig, MatrixConfig, MemoryConfig, NetworkConfig, SimConfig
from pimdsl.target.network import LinkCost, Links, Network
from pimdsl.target.parts import Parts

MAX_CORES = 65536
MAX_CROSSBARS_PER_CORE = 65536
MAX_CROSSBAR_SIDE = 65536
MAX_LOCAL_MEMORY = 2**31 - 1  # addresses are 32-bit signed immediates
MAX_BITS = 64
RULES = ("pimsim", "physical")

_MATRIX = "core_config.matrix_config."
_LAYOUT = "network_config.layout"
_LINKS = ("flit_latency", "flit_energy")

ALIASES = {
    "cores": "core_cnt",
    "crossbar_size": _MATRIX + "xbar_size",
    "crossbar_count": _MATRIX + "xbar_array_count",
    "local_memory": "core_config.local_memory_config.memory_size",
}
"""The names that the command line gives to chip fields."""

_LIMITS = {
    ALIASES["cores"]: MAX_CORES,
    ALIASES["crossbar_size"]: MAX_CROSSBAR_SIDE,
    ALIASES["crossbar_count"]: MAX_CROSSBARS_PER_CORE,
    ALIASES["local_memory"]: MAX_LOCAL_MEMORY,
    "global_memory_config.memory_size": math.inf,  # only passed on to pimsim-nn
    "analog.on_off_ratio": math.inf,
    "analog.adc_range": math.inf,
    "parts.dac.at_bits": MAX_BITS,
    "parts.adc.at_bits": MAX_BITS,
    "weight_bits": MAX_BITS,
    "activation_bits": MAX_BITS,
}
_COUNTS = ("_cnt", "_count", "_size", "_width", "_bits", "_resolution", "_precision", "_ms")
_DURATIONS = (".period", ".sim_time")
_SHORTEST_DURATION = 0.001


@dataclass(frozen=True)
class Chip:
    """Every field of a pimsim-nn chip file, its network, and the widths of the numbers."""

    name: str = "chip"
    rules: str = "pimsim"
    """Whose cost rules apply: pimsim-nn's, or the `physical` ones of a chip as it is built."""
    core_cnt: int = 1
    weight_bits: int = 8
    activation_bits: int = 8
    instruction_memory: int = 0
    """In bytes, in each core; 0 stands for no limit."""
    global_memory_switch_id: int = -10
    core_config: CoreConfig = CoreConfig()
    global_memory_config: MemoryConfig = MemoryConfig()
    network_config: NetworkConfig = NetworkConfig()
    sim_config: SimConfig = SimConfig()
    flit_latency: LinkCost = LinkCost()
    flit_energy: LinkCost = LinkCost()
    analog: AnalogConfig = AnalogConfig()
    parts: Parts = Parts()

    def __post_init__(self) -> None:
        for key, value in fields.flatten(self).items():
            _check_range(key, value)
        if self.rules not in RULES:
            raise PimError(f"rules must be {' or '.join(RULES)}, not {self.rules!r:.40}")
        self._check_matrix_unit()
        self._check_network()

    @property
    def is_physical(self) -> bool:
        return self.rules == "physical"

    @property
    def cores(self) -> int:
        return self.core_cnt

    @property
    def matrix_config(self) -> MatrixConfig:
        return self.core_config.matrix_config

    @property
    def crossbars_per_core(self) -> int:
        return self.matrix_config.xbar_array_count

    @property
    def crossbar_rows(self) -> int:
        return self.matrix_config.xbar_size[0]

    @property
    def crossbar_columns(self) -> int:
        return self.matrix_config.xbar_size[1]

    @property
    def local_memory_bytes(self) -> int:
        return self.core_config.local_memory_config.memory_size

    @property
    def element_bytes(self) -> int:
        return -(-self.activation_bits // 8)

    @cached_property
    def network(self) -> Network:
        columns = self.network_config.layout[1]
        return Network(
            Links(self.flit_latency, self.cores, columns),
            Links(self.flit_energy, self.cores, columns),
        )

    def with_cores(self, cores: int) -> "Chip":
        return self.with_fields({"cores": cores})

    def with_fields(self, changes: Mapping[str, object]) -> "Chip":
        """A copy with fields changed, each named by an alias or a unique end of its dotted key.

        Unless they are given too, the layout and a network table follow the number of cores, and
        the converter counts shrink with the crossbar.
        """
        given: dict[str, Any] = {}
        for name, value in changes.items():
            key = full_key(name)
            given[key] = fields.coerce(name, value, FIELD_TYPES[key])
            _check_range(key, given[key])
        values = fields.flatten(self) | given
        values |= self._dependent_fields(values) | given
        if (values["core_cnt"], values[_LAYOUT]) != (self.cores, self.network_config.layout):
            for links in _LINKS:
                if not any(key.startswith(links) for key in given):
                    values |= fields.flatten(self._resized(links, values), f"{links}.")
        return fields.unflatten(Chip, values)

    def differences_from(self, base: "Chip") -> dict[str, Any]:
        """The fewest changes for which `base.with_fields(changes)` is this chip."""
        values, old = fields.flatten(self), fields.flatten(base)
        old |= base._dependent_fields(old | {key: values[key] for key in ALIASES.values()})
        changed = {key for key in values if values[key] != old[key]}
        if self.cores != base.cores:
            changed |= {f"{links}.table" for links in _LINKS if old[f"{links}.table"]}
        return {short_key(key): value for key, value in values.items() if key in changed}

    def _dependent_fields(self, values: Mapping[str, Any]) -> dict[str, Any]:
        rows, columns = values[_MATRIX + "xbar_size"]
        cores = values["core_cnt"]
        return {
            _MATRIX + "dac_count": min(self.matrix_config.dac_count, rows),
            _MATRIX + "adc_count": min(self.matrix_config.adc_count, columns),
            _LAYOUT: self.network_config.layout if cores == self.cores else square_layout(cores),
        }

    def _resized(self, links: str, values: Mapping[str, Any]) -> LinkCost:
        cost: LinkCost = getattr(self, links)
        resized = cost.resized(values["core_cnt"], max(1, values[_LAYOUT][1]))
        if cost.table and values["core_cnt"] > self.cores:
            warnings.warn(
                f"the {links.removeprefix('flit_')} table of {self.name!r} covers {self.cores} "
                "cores; each link of a further core costs the table's mean",
                PimNote,
                stacklevel=4,
            )
        return resized

    def _check_matrix_unit(self) -> None:
        matrix = self.matrix_config
        for name, value, bound_name, bound in (
            ("dac_count", matrix.dac_count, "the crossbar's rows", self.crossbar_rows),
            ("adc_count", matrix.adc_count, "the crossbar's columns", self.crossbar_columns),
            ("dac_resolution", matrix.dac_resolution, "activation_bits", self.activation_bits),
        ):
            if value > bound:
                raise PimError(f"{name} must be at most {bound_name} ({bound}), not {value}")
        if self.is_physical and (bits := matrix.adc_resolution) > MAX_BITS:
            raise PimError(f"adc_resolution must be at most {MAX_BITS}, not {bits}")

    def _check_network(self) -> None:
        rows, columns = self.network_config.layout
        if min(rows, columns) < 1 or rows * columns < self.cores:
            raise PimError(f"layout {rows}x{columns} has no room for {self.cores} cores")
        switch = self.global_memory_switch_id
        if switch != self.core_config.global_memory_switch_id or 0 <= switch < self.cores:
            raise PimError(
                "global_memory_switch_id must be the same in chip_config and core_config, "
                "and no core's id; -10 is usual"
            )
        for links in _LINKS:
            cost: LinkCost = getattr(self, links)
            if cost.table and (cost.base or cost.per_hop or cost.global_memory):
                raise PimError(f"{links} is a table, so its rule cannot be set")
            if cost.table and cost.matrix.shape != (self.cores, self.cores + 1):
                raise PimError(f"the {links} table is not one for {self.cores} cores")


FIELD_TYPES = fields.field_types(Chip)
"""The type of each field, by its dotted key."""


def full_key(name: str) -> str:
    """The dotted key that an alias, or the end of a key, stands for."""
    keys = fields.keys_ending_in(ALIASES.get(name, name), FIELD_TYPES)
    if not keys:
        known = [short_key(key) for key in FIELD_TYPES] + list(FIELD_TYPES)
        raise PimError(f"a chip has no field {name!r}{fields.suggestion(name, known)}")
    if len(keys) > 1:
        choices = ", ".join(map(short_key, keys))
        raise PimError(f"chip field {name!r} is ambiguous; use one of: {choices}")
    return keys[0]


def short_key(key: str) -> str:
    """The handiest name for a dotted key."""
    if key.startswith((*_LINKS, "analog.", "parts.")):
        return key
    aliases = (alias for alias, aliased in ALIASES.items() if aliased == key)
    return next(aliases, None) or fields.shortest_key(key, FIELD_TYPES)


def square_layout(cores: int) -> tuple[int, int]:
    """The rows and columns of the squarest mesh that holds the cores."""
    columns = math.isqrt(cores - 1) + 1
    return -(-cores // columns), columns


def _check_range(key: str, value: Any) -> None:
    if isinstance(value, str) or key.endswith("switch_id"):
        return
    low = 1 if key.endswith(_COUNTS) else _SHORTEST_DURATION if key.endswith(_DURATIONS) else 0
    high = _LIMITS.get(key, fields.INT_MAX)
    for number in value if isinstance(value, tuple) else (value,):
        if not low <= number <= high:
            bound = f"at most {high}" if number > high else f"at least {low}"
            name = fields.shortest_key(key, FIELD_TYPES)
            alias = short_key(key)
            shown = alias if alias.endswith(name) else f"{name} ({alias})"
            raise PimError(f"{shown} must be {bound}, not {number}")
