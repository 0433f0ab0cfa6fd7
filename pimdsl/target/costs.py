"""The time and energy of each instruction: the rules that scheduling and timing share."""

import math
from typing import Any

from pimdsl.target.chip import Chip
from pimdsl.target.config import MatrixConfig, MemoryConfig

Amount = Any
"""A number, or a numpy array of them. Plain arithmetic serves both, and keeps scalars cheap."""

_MVMUL_READ_FACTOR = 8  # pimsim-nn reads a crossbar's input once per bit of a byte


class Memory:
    """The time (ns) and energy (pJ) of moving bytes through one memory."""

    def __init__(self, config: MemoryConfig) -> None:
        self._config = config
        self._width = config.data_width
        self._read = config.read_latency_cycle * float(config.period)
        self._write = config.write_latency_cycle * float(config.period)

    def read(self, size: Amount) -> Amount:
        return -(-size // self._width) * self._read

    def write(self, size: Amount) -> Amount:
        return -(-size // self._width) * self._write

    def read_energy(self, size: Amount) -> Amount:
        return -(-size // self._width) * float(self._config.read_dynamic_energy)

    def write_energy(self, size: Amount) -> Amount:
        return -(-size // self._width) * float(self._config.write_dynamic_energy)


class Costs:
    """Times in ns and energies in pJ on one chip. Sizes count elements.

    The time of an instruction includes the core cycles that issue it.
    """

    def __init__(self, chip: Chip) -> None:
        core = chip.core_config
        self.chip = chip
        self.local_memory = Memory(core.local_memory_config)
        self.global_memory = Memory(chip.global_memory_config)
        self.cycle = float(core.period)
        self.issue = 2 * self.cycle
        self.flit_energy = chip.network.mean_energy
        passes = _passes(chip)
        self.array_time = _array_cycles(chip.matrix_config, passes) * chip.matrix_config.period
        self.crossbar_energy = passes * _pass_energy(chip.matrix_config)
        self.mvmul_reads = _MVMUL_READ_FACTOR * chip.crossbar_rows
        """The elements that an `mvmul` is charged for reading."""
        self.mvmul_writes = (
            chip.crossbar_columns * chip.matrix_config.cell_precision // chip.weight_bits
        )
        """The elements that an `mvmul` is charged for writing, per crossbar."""
        self._bytes = chip.element_bytes
        self._bus_width = chip.network_config.bus_width
        self._vector_width = core.vector_width
        self._vector_latency = float(core.vector_latency_cycle)
        self._global_latency = chip.network.mean_global_latency
        self._mvmul_before_write = (
            self.issue + self.cycle + self.local_read(self.mvmul_reads) + self.array_time
        )

    def local_read(self, n: Amount) -> Amount:
        return self.local_memory.read(n * self._bytes)

    def local_write(self, n: Amount) -> Amount:
        return self.local_memory.write(n * self._bytes)

    def global_read(self, n: Amount) -> Amount:
        """How long a load occupies global memory."""
        return self.global_memory.read(n * self._bytes)

    def global_write(self, n: Amount) -> Amount:
        """How long a store occupies global memory."""
        return self.global_memory.write(n * self._bytes)

    def flits(self, n: Amount) -> Amount:
        return -(-n * self._bytes // self._bus_width)

    def mvmul(self, crossbars: Amount) -> Amount:
        return self._mvmul_before_write + self.local_write(crossbars * self.mvmul_writes)

    def vector(self, length: Amount, operands: Amount) -> Amount:
        compute = -(-length // self._vector_width) * self._vector_latency
        return self.issue + operands * self.local_read(length) + compute + self.local_write(length)

    def vector_unit_energy(self, length: Amount) -> Amount:
        """Without the energy of local memory."""
        core = self.chip.core_config
        registers = 2 * core.vector_reg_read_dynamic_energy + core.vector_reg_write_dynamic_energy
        return -(-length // self._vector_width) * float(core.vector_alu_dynamic_energy + registers)

    def copy(self, n: Amount) -> Amount:
        return self.issue + self.local_read(n) + self.local_write(n)

    def fill(self, n: Amount) -> Amount:
        return self.issue + self.local_write(n)

    def load(self, n: Amount) -> Amount:
        """On a typical core, while no other core uses global memory."""
        return self.issue + self._global_latency + self.global_read(n) + self.local_write(n)

    def store(self, n: Amount) -> Amount:
        """On a typical core, while no other core uses global memory."""
        travel = self.flits(n) * self._global_latency
        return self.issue + self.local_read(n) + travel + self.global_write(n)

    def send(self, n: Amount, latency: Amount) -> Amount:
        """The sender's time once both sides are ready; `latency` is that of one flit.

        Its port stays busy for `flits(n) * latency` more, which holds up its next transfer.
        """
        return self.issue + 2 * latency + self.local_read(n)

    def receive(self, n: Amount, latency: Amount) -> Amount:
        """The receiver's time once both sides are ready; `latency` is that of one flit."""
        return self.send(n, latency) + self.flits(n) * latency + self.local_write(n)

    def control_energy(self, scalars: Amount, others: Amount) -> Amount:
        """Of fetching and decoding instructions, of their registers, and of the scalar unit."""
        core = self.chip.core_config
        each = core.inst_fetch_dynamic_power + core.reg_file_read_dynamic_power
        each += core.inst_decode_dynamic_power + core.inst_decode_offset_dynamic_power
        scalar = each + core.scalar_dynamic_power + core.reg_file_write_dynamic_power
        return scalars * (scalar * self.cycle) + others * (each * self.cycle)

    def static_power(self, cores: int) -> float:
        """In mW, of global memory and that many cores. pimsim-nn leaves out the matrix unit."""
        core = self.chip.core_config
        parts = "inst_fetch inst_decode inst_decode_offset reg_file scalar vector_alu vector_reg"
        per_core = sum(getattr(core, f"{part}_static_power") for part in parts.split())
        per_core += core.transfer_static_power + core.local_memory_config.static_power
        return cores * per_core + self.chip.global_memory_config.static_power


def _passes(chip: Chip) -> int:
    matrix = chip.matrix_config
    return (chip.activation_bits // matrix.dac_resolution) * (
        chip.crossbar_rows // matrix.dac_count
    )


def _array_cycles(matrix: MatrixConfig, passes: int) -> int:
    # pimsim-nn never reads input_buffer_latency_cycle, so that buffer takes no time or energy.
    front = (
        matrix.dac_latency_cycle
        + math.ceil(matrix.xbar_latency / matrix.period)
        + matrix.sample_hold_latency_cycle
    )
    convert = matrix.adc_latency_cycle
    collect = matrix.shift_adder_latency_cycle + matrix.output_buffer_latency_cycle
    conversions = matrix.xbar_size[1] // matrix.adc_count
    back = convert + collect + (conversions - 1) * max(convert, collect)
    if matrix.pipeline_mode:
        return front + back + (passes - 1) * max(front, back)
    return passes * (front + back)


def _pass_energy(matrix: MatrixConfig) -> float:
    def part(name: str) -> float:
        power = getattr(matrix, f"{name}_dynamic_power")
        return matrix.period * power * getattr(matrix, f"{name}_latency_cycle")

    columns = matrix.xbar_size[1]
    conversion = part("adc") * matrix.adc_count + part("shift_adder") + part("output_buffer")
    return (
        part("dac") * matrix.dac_count
        + matrix.xbar_read_power * matrix.xbar_latency
        + part("sample_hold") * columns
        + columns // matrix.adc_count * conversion
    )
