"""The cost rules of a chip as it is built."""

from dataclasses import replace

import numpy as np

from pimdsl.target.chip import Chip
from pimdsl.target.config import MemoryConfig
from pimdsl.target.inventory import arrays_of, figures_of, static_power_of
from pimdsl.target.isa import opcodes
from pimdsl.target.network import LinkCost, Links, Network
from pimdsl.target.rules.protocol import Amount, Energy, Group

_DRIVING = ("input_buffer", "dac")
_CONVERTING = ("sample_hold", "adc", "shift_adder", "output_buffer")


class PhysicalRules:
    """A crossbar is several arrays, of which only the rows and columns in use work.

    Quotients are rounded up, and the flits of a message follow each other a cycle apart.
    """

    widening = opcodes("vvmul vvdmul vvsll vvsra vrsu vrsl vlut")
    reducing = opcodes("vvdmul vavg")
    has_whole_ns_network = False
    has_load_reply = True
    sld_is_load = True

    def __init__(self, chip: Chip) -> None:
        core, parts = chip.core_config, figures_of(chip)
        self._chip, self._matrix, self._parts = chip, chip.matrix_config, parts
        self._cycle = float(core.period)
        local_byte = parts.local_memory.energy_pj + parts.bus.energy_pj
        self.local_memory = _with_energy(core.local_memory_config, local_byte)
        self.global_memory = _with_energy(chip.global_memory_config, parts.global_memory.energy_pj)
        self.network = _network(chip)
        self.vector_step_time = core.vector_latency_cycle * self._cycle

    def product_elements(self, group: Group) -> tuple[Amount, Amount]:
        return group.rows, group.columns

    def product_time(self, group: Group, bits: int) -> Amount:
        """A group's crossbars work side by side, so the fullest sets the time."""
        columns = np.minimum(group.columns, self._chip.crossbar_columns)
        first, further = self._pass_times(columns)
        return first + (self._passes(group.rows, bits) - 1) * further

    def product_interval(self, bits: int) -> float:
        _, further = self._pass_times(self._chip.crossbar_columns)
        return float(self._passes(self._chip.crossbar_rows, bits) * further)

    def product_energy(self, group: Group, bits: int) -> Energy:
        uses, figures = self.product_uses(group, bits), vars(self._parts)

        def spent(parts: tuple[str, ...]) -> Amount:
            return sum(uses[name] * figures[name].energy_pj for name in parts)

        return Energy(array=spent(("cell",)), dac=spent(_DRIVING), adc=spent(_CONVERTING))

    def product_uses(self, group: Group, bits: int) -> dict[str, Amount]:
        """How often a product uses each part of the crossbars."""
        arrays = arrays_of(self._chip)
        # Each row gets every digit of its input once. Each column is converted in every pass.
        row_passes = self._digits(bits) * group.rows * float(arrays.total)
        conversions = self._passes(group.rows, bits) * group.columns * float(arrays.slices)
        return {
            "cell": row_passes * group.columns,
            **dict.fromkeys(_DRIVING, row_passes * group.crossbars),
            **dict.fromkeys(_CONVERTING, conversions),
        }

    def _digits(self, bits: int) -> int:
        return -(-bits // self._matrix.dac_resolution)

    def _passes(self, rows: Amount, bits: int) -> Amount:
        """A pass drives one digit of the inputs into as many rows as there are DACs."""
        return self._digits(bits) * -(-rows // self._matrix.dac_count)

    def _pass_times(self, columns: Amount) -> tuple[Amount, Amount]:
        """Of the first pass, and what each further one adds."""
        matrix = self._matrix
        drive = matrix.xbar_latency + matrix.period * (
            matrix.input_buffer_latency_cycle
            + matrix.dac_latency_cycle
            + matrix.sample_hold_latency_cycle
        )
        # A successive-approximation ADC finds one bit at a time.
        bit_time = matrix.period * matrix.adc_latency_cycle / self._chip.parts.adc.at_bits
        convert = bit_time * matrix.adc_resolution
        collect_cycles = matrix.shift_adder_latency_cycle + matrix.output_buffer_latency_cycle
        collect = matrix.period * collect_cycles
        # One round's results are collected while the next round is converted.
        rounds = -(-columns // matrix.adc_count) * max(convert, collect)
        whole = drive + rounds + min(convert, collect)
        return whole, np.maximum(drive, rounds) if matrix.pipeline_mode else whole

    def vector_energy(self, length: Amount, element_bytes: int) -> Amount:
        return length * (element_bytes * self._parts.vector.energy_pj)

    def flit_interval(self, latency: Amount) -> Amount:
        return self._cycle

    def journey(self, flits: Amount, latency: Amount) -> Amount:
        return latency + np.maximum(flits - 1, 0) * self._cycle

    def control_energy(self, scalars: Amount, others: Amount) -> Amount:
        return (scalars + others) * self._parts.control.energy_pj

    def static_power(self, cores: int) -> float:
        """Of the whole chip: a core leaks whether or not it has a program."""
        return sum(static_power_of(self._chip).values())


def _with_energy(memory: MemoryConfig, byte_energy: float) -> MemoryConfig:
    """An access moves a whole word, however little of it is wanted."""
    word = byte_energy * memory.data_width
    return replace(memory, read_dynamic_energy=word, write_dynamic_energy=word)


def _network(chip: Chip) -> Network:
    """With the energy of routers and links in place of `flit_energy`, if the chip gives it."""
    flit_bytes, parts = chip.network_config.bus_width, chip.parts
    router, link = flit_bytes * parts.router.energy_pj, flit_bytes * parts.links.energy_pj
    if not (router or link):
        return chip.network
    # A route of n hops passes n + 1 routers.
    rule = LinkCost(base=router, per_hop=router, global_memory=router + link)
    return replace(
        chip.network, energy_links=Links(rule, chip.cores, chip.network_config.layout[1])
    )
