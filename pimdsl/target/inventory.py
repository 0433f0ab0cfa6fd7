"""What a physical chip is built from: how many of each part, and the figures of one."""

from dataclasses import astuple, replace
from functools import lru_cache
from typing import Any, NamedTuple

from pimdsl.target.chip import Chip
from pimdsl.target.config import MemoryConfig
from pimdsl.target.parts import UNITS, Converter, Part, Parts

# A successive-approximation ADC has logic that grows with its bits, and capacitors that double
# with each bit. These are the capacitors' shares at 8 bits. They fit the table of ISAAC's ADC at 4
# to 10 bits in Accelergy's library plug-in.
_CAPACITOR_SHARE_OF_ENERGY = 0.063
_CAPACITOR_SHARE_OF_AREA = 0.455
_BITS_OF_SHARES = 8


class Arrays(NamedTuple):
    """The physical arrays of one crossbar."""

    slices: int
    """Each holds one digit of the weights, and has ADCs of its own."""
    total: int
    """With differential encoding a slice is two arrays, whose currents are subtracted."""


def arrays_of(chip: Chip) -> Arrays:
    slices = -(-chip.weight_bits // chip.matrix_config.cell_precision)
    return Arrays(slices, slices * (2 if chip.analog.encoding == "differential" else 1))


def counts_of(chip: Chip) -> dict[str, int]:
    """The units of each part in the whole chip."""
    core, matrix, arrays = chip.core_config, chip.matrix_config, arrays_of(chip)
    rows, columns = chip.crossbar_rows, chip.crossbar_columns
    in_crossbar = {
        "cell": arrays.total * rows * columns,
        "input_buffer": arrays.total * rows,
        "dac": arrays.total * matrix.dac_count,
        "sample_hold": arrays.slices * columns,
        "adc": arrays.slices * matrix.adc_count,
        "shift_adder": arrays.slices * matrix.adc_count,
        "output_buffer": columns,
    }
    in_core = {name: count * chip.crossbars_per_core for name, count in in_crossbar.items()} | {
        "vector": core.vector_width,
        "local_memory": chip.local_memory_bytes + chip.instruction_memory,
        "bus": core.local_memory_config.data_width,
        "control": 1,
        "router": chip.network_config.bus_width,
    }
    in_cores = {name: count * chip.cores for name, count in in_core.items()}
    return in_cores | {"global_memory": 1, "links": 1}


def area_of(chip: Chip) -> dict[str, float]:
    """In mm², by part."""
    figures, counts = vars(figures_of(chip)), counts_of(chip)
    return {name: counts[name] * figures[name].area_um2 / 1e6 for name in UNITS}


def static_power_of(chip: Chip) -> dict[str, float]:
    """In mW, by part."""
    figures, counts = vars(figures_of(chip)), counts_of(chip)
    return {name: counts[name] * figures[name].static_mw for name in UNITS}


@lru_cache(maxsize=64)
def figures_of(chip: Chip) -> Parts:
    """The chip's `parts`, with the converters scaled to their resolutions.

    A power or an energy that is not given there comes from pimsim-nn's fields, so that a
    pimsim-nn chip keeps its figures under physical rules.
    """
    stand_ins, matrix = _pimsim_figures(chip), chip.matrix_config
    given = {name: _filled(part, stand_ins.get(name)) for name, part in vars(chip.parts).items()}
    parts = Parts(**given)
    return replace(
        parts,
        dac=_scaled_dac(parts.dac, matrix.dac_resolution),
        adc=_scaled_adc(parts.adc, matrix.adc_resolution),
    )


def _filled(part: Any, stand_in: Part | None) -> Any:
    _, static, energy = astuple(stand_in or Part())
    return replace(part, static_mw=part.static_mw or static, energy_pj=part.energy_pj or energy)


def _scaled_dac(dac: Converter, bits: int) -> Converter:
    """A DAC has a unit element for each step between its levels."""
    growth = (2**bits - 1) / (2**dac.at_bits - 1)
    return Converter(dac.area_um2 * growth, dac.static_mw * growth, dac.energy_pj * growth, bits)


def _scaled_adc(adc: Converter, bits: int) -> Converter:
    def growth(capacitors: float) -> float:
        def size(bits: int) -> float:
            logic = (1 - capacitors) * bits / _BITS_OF_SHARES
            return logic + capacitors * 2.0 ** (bits - _BITS_OF_SHARES)

        return size(bits) / size(adc.at_bits)

    area, energy = growth(_CAPACITOR_SHARE_OF_AREA), growth(_CAPACITOR_SHARE_OF_ENERGY)
    return Converter(adc.area_um2 * area, adc.static_mw * area, adc.energy_pj * energy, bits)


def _pimsim_figures(chip: Chip) -> dict[str, Part]:
    """What pimsim-nn's fields say of one unit of each part. They have no areas."""
    core, matrix, local = chip.core_config, chip.matrix_config, chip.core_config.local_memory_config

    def in_matrix_unit(name: str, units: int = 1, uses: int = 1) -> Part:
        """Its fields are for that many units together, and for that many uses at once."""
        time = matrix.period * getattr(matrix, f"{name}_latency_cycle")
        energy = time * getattr(matrix, f"{name}_dynamic_power") / uses
        return Part(0, getattr(matrix, f"{name}_static_power") / units, energy)

    def byte_energy(memory: MemoryConfig) -> float:
        return (memory.read_dynamic_energy + memory.write_dynamic_energy) / 2 / memory.data_width

    def total(ending: str, parts: str) -> float:
        return sum(getattr(core, f"{part}_{ending}") for part in parts.split())

    driven_cells = matrix.dac_count * chip.crossbar_columns
    vector_step = total("dynamic_energy", "vector_alu vector_reg_write")
    vector_step += 2 * core.vector_reg_read_dynamic_energy
    control = "controller inst_fetch inst_decode inst_decode_offset"
    return {
        "cell": Part(0, 0, matrix.xbar_read_power * matrix.xbar_latency / driven_cells),
        "input_buffer": in_matrix_unit("input_buffer", chip.crossbar_rows, matrix.dac_count),
        "dac": in_matrix_unit("dac"),
        "sample_hold": in_matrix_unit("sample_hold"),
        "adc": in_matrix_unit("adc"),
        "shift_adder": in_matrix_unit("shift_adder", matrix.adc_count, matrix.adc_count),
        "output_buffer": in_matrix_unit("output_buffer", chip.crossbar_columns, matrix.adc_count),
        "vector": Part(
            0,
            total("static_power", "vector_alu vector_reg") / core.vector_width,
            vector_step / (core.vector_width * chip.element_bytes),
        ),
        "local_memory": Part(0, local.static_power / local.memory_size, byte_energy(local)),
        "control": Part(
            0,
            total("static_power", f"{control} reg_file scalar"),
            total("dynamic_power", f"{control} reg_file_read") * core.period,
        ),
        "router": Part(0, core.transfer_static_power / chip.network_config.bus_width, 0),
        "global_memory": Part(
            0, chip.global_memory_config.static_power, byte_energy(chip.global_memory_config)
        ),
    }
