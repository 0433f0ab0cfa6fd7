"""What a chip adds up to, whatever program it runs. An operation is a multiply or an add."""

from dataclasses import asdict, dataclass
from typing import Any

from pimdsl.target.chip import Chip
from pimdsl.target.config import MemoryConfig
from pimdsl.target.costs import Costs
from pimdsl.target.inventory import area_of, counts_of, figures_of, static_power_of
from pimdsl.target.isa import Opcode
from pimdsl.target.rules.physical import PhysicalRules
from pimdsl.target.rules.protocol import Energy, Group

OPERATIONS_PER_WEIGHT = 2
_ROUTER_PORTS = 5  # to four neighbours, and to the core


@dataclass(frozen=True)
class PartTotals:
    """Of all the units of a part. A figure that the chip does not give is None."""

    count: int
    area_mm2: float | None
    peak_power_w: float | None
    static_power_w: float | None
    """Which the peak includes."""


@dataclass(frozen=True)
class Datasheet:
    """A figure that the chip does not give is None. pimsim-nn's rules give no area or power."""

    name: str
    rules: str
    weights: int
    area_mm2: float | None
    peak_power_w: float | None
    """With every part busy at once."""
    static_power_w: float | None
    peak_tops: float | None
    """With every crossbar full and busy."""
    peak_tops_per_w: float | None
    peak_tops_per_mm2: float | None
    crossbar_tops_per_w: float | None
    """From the dynamic energy of a crossbar and its converters alone, as papers give a macro's."""
    parts: dict[str, PartTotals]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def datasheet_of(chip: Chip) -> Datasheet:
    costs, parts = Costs(chip), _part_totals(chip) if chip.is_physical else {}
    crossbar_weights = chip.crossbar_rows * chip.crossbar_columns
    weights = chip.cores * chip.crossbars_per_core * crossbar_weights
    area, power, static = (
        sum(getattr(part, figure) or 0 for part in parts.values()) or None
        for figure in ("area_mm2", "peak_power_w", "static_power_w")
    )
    tops = tops_of(OPERATIONS_PER_WEIGHT * weights, costs.crossbar_interval)
    return Datasheet(
        name=chip.name,
        rules=chip.rules,
        weights=weights,
        area_mm2=area,
        peak_power_w=power,
        static_power_w=static,
        peak_tops=tops,
        peak_tops_per_w=ratio(tops, power),
        peak_tops_per_mm2=ratio(tops, area),
        crossbar_tops_per_w=ratio(OPERATIONS_PER_WEIGHT * crossbar_weights, costs.crossbar_energy),
        parts=parts,
    )


def ratio(amount: float | None, other: float | None) -> float | None:
    """None where either is unknown or 0. Operations per pJ are TOPS/W, and pJ per ns are mW."""
    return amount / other if amount and other else None


def tops_of(operations: float | None, nanoseconds: float) -> float | None:
    return ratio(operations, 1000 * nanoseconds)


def unpriced_parts(chip: Chip, *, rewrites: bool = False) -> list[str]:
    """The parts of a program's energy that the chip's figures make free."""
    costs = Costs(chip)
    flit = costs.flit_energy + costs.network.energy_links.mean_to_memory
    probes = (
        costs.mvmul_energy(1),
        costs.vector_instruction_energy(Opcode.VRELU, 1),
        costs.transfer_energy(Opcode.LD, 1, flit),
        costs.transfer_energy(Opcode.ST, 1, flit),
        costs.write_energy(1, 1),
    )
    prices = {name: sum(getattr(each, name) for each in probes) for name in Energy._fields}
    prices |= {"control": costs.control_energy(1, 1), "static": costs.static_power(1)}
    return [name for name, price in prices.items() if not price and (rewrites or name != "write")]


def _part_totals(chip: Chip) -> dict[str, PartTotals]:
    figures, areas, static = vars(figures_of(chip)), area_of(chip), static_power_of(chip)
    rates, totals = _peak_rates(chip), {}
    for name, count in counts_of(chip).items():
        peak_mw = static[name] + rates[name] * figures[name].energy_pj
        given = (areas[name], peak_mw / 1000, static[name] / 1000)
        totals[name] = PartTotals(count, *(figure or None for figure in given))
    return totals


def _peak_rates(chip: Chip) -> dict[str, float]:
    """The uses of each part in a ns, in the whole chip, when it is always busy."""
    costs, core = Costs(chip), chip.core_config
    products = ratio(chip.cores * chip.crossbars_per_core, costs.crossbar_interval) or 0
    full = Group(1, chip.crossbar_rows, chip.crossbar_columns)
    uses = PhysicalRules(chip).product_uses(full, chip.activation_bits)
    local_bytes = chip.cores * _bytes_per_ns(core.local_memory_config)
    global_bytes = _bytes_per_ns(chip.global_memory_config)
    vector_bytes = core.vector_width * chip.element_bytes / max(core.vector_latency_cycle, 1)
    return {name: products * count for name, count in uses.items()} | {
        "vector": chip.cores * vector_bytes / costs.cycle,
        "local_memory": local_bytes,
        "bus": local_bytes,
        "control": chip.cores / costs.cycle,
        "router": chip.cores * _ROUTER_PORTS * chip.network_config.bus_width / costs.cycle,
        "global_memory": global_bytes,
        "links": global_bytes,
    }


def _bytes_per_ns(memory: MemoryConfig) -> float:
    cycles = max(min(memory.read_latency_cycle, memory.write_latency_cycle), 1)
    return memory.data_width / (cycles * memory.period)
