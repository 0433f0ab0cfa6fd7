"""The time and energy of each instruction: the rules that scheduling and timing share."""

import math
from typing import Any, NamedTuple

from pimdsl.target.chip import Chip
from pimdsl.target.config import MatrixConfig, MemoryConfig
from pimdsl.target.integers import bytes_for
from pimdsl.target.isa import BINARY_VECTOR, Opcode, opcodes

Amount = Any
"""A number, or a numpy array of them. Plain arithmetic serves both, and keeps scalars cheap."""

_MVMUL_READ_FACTOR = 8  # pimsim-nn reads a crossbar's input once per bit of a byte
_ISSUE_CYCLES = 2  # to fetch and to decode
_SOFTMAX_PASSES = 4  # the maximum, the powers, their sum, and the division

_CHARGED_AT_OUTPUT_WIDTH = opcodes("vvmul vvsll vvsra vtanh vsigm vrsu vrsl vlut")
"""pimsim-nn charges the others for a write at the input width, `vvdmul` too."""


class MemoryCosts:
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


class Phases(NamedTuple):
    """The times of a copy or a transfer. It may have to wait before each but the first."""

    before: Amount = 0
    """Local work, such as reading the data to store."""
    travel: Amount = 0
    """On the network: the first flit, or all the data of a store."""
    remote: Amount = 0
    """In global memory, or on the network for the data of a send."""
    after: Amount = 0
    """Local work, such as writing the data that arrived."""


class Stages(NamedTuple):
    """The times of an `mvmul` or a vector instruction, once it is issued."""

    read: Amount
    """Of all its operands, from local memory."""
    compute: Amount
    write: Amount


class Costs:
    """Times in ns and energies in pJ on one chip, for elements of one width.

    Sizes count elements: activations, unless `at` has chosen another width. `costs.at(8).copy(n)`
    is the time to copy n bytes. An instruction's time includes the core cycles that issue it.
    """

    def __init__(self, chip: Chip, bits: int | None = None, output_bits: int | None = None) -> None:
        core = chip.core_config
        self.chip, self.bits = chip, bits or chip.activation_bits
        self.element_bytes = bytes_for(self.bits)
        self.output_bytes = bytes_for(output_bits or self.bits)
        self.local_memory = MemoryCosts(core.local_memory_config)
        self.global_memory = MemoryCosts(chip.global_memory_config)
        self.cycle = float(core.period)
        self.issue = _ISSUE_CYCLES * self.cycle
        self.flit_energy = chip.network.mean_energy
        passes = _passes(chip, self.bits)
        self.array_time = _array_cycles(chip.matrix_config, passes) * chip.matrix_config.period
        self.crossbar_energy = passes * _pass_energy(chip.matrix_config)
        self.mvmul_reads = _MVMUL_READ_FACTOR * chip.crossbar_rows
        """The elements that an `mvmul` is charged for reading."""
        self.mvmul_writes = (
            chip.crossbar_columns * chip.matrix_config.cell_precision // chip.weight_bits
        )
        """The elements that an `mvmul` is charged for writing, per crossbar."""
        self._global_latency = chip.network.mean_global_latency
        self._other_widths: dict[tuple[int, int | None], Costs] = {}

    def at(self, bits: int, output_bits: int | None = None) -> "Costs":
        """The costs after a `setbw`. Results of `mvmul` and `vector` have the output width."""
        if (bits, output_bits) not in self._other_widths:
            self._other_widths[bits, output_bits] = Costs(self.chip, bits, output_bits)
        return self._other_widths[bits, output_bits]

    def local_read(self, n: Amount) -> Amount:
        return self.local_memory.read(n * self.element_bytes)

    def local_write(self, n: Amount) -> Amount:
        return self.local_memory.write(n * self.element_bytes)

    def global_read(self, n: Amount) -> Amount:
        """How long a load occupies global memory."""
        return self.global_memory.read(n * self.element_bytes)

    def global_write(self, n: Amount) -> Amount:
        """How long a store occupies global memory."""
        return self.global_memory.write(n * self.element_bytes)

    def flits(self, n: Amount) -> Amount:
        return -(-n * self.element_bytes // self.chip.network_config.bus_width)

    def flit_interval(self, latency: Amount) -> Amount:
        """From one flit of a message to the next, where a flit's whole journey takes `latency`."""
        return latency

    def journey(self, n: Amount, latency: Amount) -> Amount:
        """From the first flit leaving until the last has arrived."""
        return self.flits(n) * latency

    # The matrix unit and the vector unit.

    def mvmul(self, crossbars: Amount, rows: Amount = None, columns: Amount = None) -> Amount:
        """On an array group whose matrix has `rows` and `columns`, or else fills its crossbars."""
        return sum(self.mvmul_stages(crossbars, rows, columns), self.issue)

    def mvmul_stages(
        self, crossbars: Amount, rows: Amount = None, columns: Amount = None
    ) -> Stages:
        written = self.local_memory.write(crossbars * self.mvmul_writes * self.output_bytes)
        return Stages(self.local_read(self.mvmul_reads), self.cycle + self.array_time, written)

    def array_energy(
        self, crossbars: Amount, rows: Amount = None, columns: Amount = None
    ) -> Amount:
        """Of an `mvmul` in the crossbars and their converters, without local memory."""
        return crossbars * self.crossbar_energy

    def mvmul_energy(
        self, crossbars: Amount, rows: Amount = None, columns: Amount = None
    ) -> Amount:
        memory, written = self.local_memory, crossbars * self.mvmul_writes * self.output_bytes
        energy = crossbars * self.crossbar_energy + memory.write_energy(written)
        return energy + memory.read_energy(self.mvmul_reads * self.element_bytes)

    def vector(self, length: Amount, operands: Amount) -> Amount:
        """One pass of the vector unit over its operands."""
        core = self.chip.core_config
        compute = -(-length // core.vector_width) * float(core.vector_latency_cycle)
        written = self.local_memory.write(length * self.output_bytes)
        return self.issue + operands * self.local_read(length) + compute + written

    def vector_instruction(self, opcode: Opcode, length: Amount) -> Amount:
        costs, operands, passes = self._vector_form(opcode)
        return self.issue + passes * (costs.vector(length, operands) - self.issue)

    def vector_stages(self, opcode: Opcode, length: Amount) -> Stages:
        costs, operands, passes = self._vector_form(opcode)
        core = self.chip.core_config
        compute = -(-length // core.vector_width) * float(core.vector_latency_cycle)
        written = self.local_memory.write(length * costs.output_bytes)
        return Stages(
            passes * operands * self.local_read(length), passes * compute, passes * written
        )

    def vector_instruction_energy(self, opcode: Opcode, length: Amount) -> Amount:
        costs, operands, passes = self._vector_form(opcode)
        core, memory = self.chip.core_config, self.local_memory
        registers = 2 * core.vector_reg_read_dynamic_energy + core.vector_reg_write_dynamic_energy
        energy = -(-length // core.vector_width) * float(core.vector_alu_dynamic_energy + registers)
        energy = energy + memory.write_energy(length * costs.output_bytes)
        return passes * (energy + operands * memory.read_energy(length * self.element_bytes))

    def _vector_form(self, opcode: Opcode) -> tuple["Costs", int, int]:
        """The costs at the width that an instruction writes, its operands, and its passes."""
        costs = self if opcode in _CHARGED_AT_OUTPUT_WIDTH else self.at(self.bits)
        passes = _SOFTMAX_PASSES if opcode == Opcode.VSOFTMAX else 1
        return costs, 2 if opcode in BINARY_VECTOR else 1, passes

    # Copies and transfers.

    def phases(
        self, opcode: Opcode, n: Amount, latency: Amount = 0, whole_ns: bool = False
    ) -> Phases:
        """`latency` is that of one flit. pimsim-nn rounds network time down to `whole_ns`."""
        if opcode == Opcode.LLDI:
            return Phases(before=self.local_write(n))
        if opcode == Opcode.LMV:
            return Phases(before=self.local_read(n) + self.local_write(n))
        one_flit, all_flits = latency, self.journey(n, latency)
        if whole_ns:
            one_flit, all_flits = one_flit // 1, all_flits // 1
        match opcode:
            case Opcode.LD:
                return Phases(0, one_flit, self.global_read(n), self.local_write(n))
            case Opcode.ST:
                return Phases(self.local_read(n), all_flits, self.global_write(n), 0)
            case Opcode.SEND:
                return Phases(0, one_flit, all_flits, self.local_read(n))
            case Opcode.RECV:
                return Phases(0, one_flit, 0, self.local_write(n))
            case _:
                assert opcode == Opcode.SYNC
                return Phases(0, one_flit, 0, self.cycle)

    def transfer_energy(self, opcode: Opcode, n: Amount, flit: Amount = 0) -> Amount:
        """`flit` is the energy of one flit."""
        size, near, far = n * self.element_bytes, self.local_memory, self.global_memory
        match opcode:
            case Opcode.LLDI:
                return near.write_energy(size)
            case Opcode.LMV:
                return near.read_energy(size) + near.write_energy(size)
            case Opcode.LD:
                return flit + far.read_energy(size) + near.write_energy(size)
            case Opcode.ST:
                return near.read_energy(size) + self.flits(n) * flit + far.write_energy(size)
            case Opcode.SEND:
                return near.read_energy(size) + (1 + self.flits(n)) * flit
            case Opcode.RECV:
                return flit + near.write_energy(size)
            case _:
                assert opcode == Opcode.SYNC
                return flit

    def copy(self, n: Amount) -> Amount:
        return self.issue + self.phases(Opcode.LMV, n).before

    def fill(self, n: Amount) -> Amount:
        return self.issue + self.phases(Opcode.LLDI, n).before

    def load(self, n: Amount) -> Amount:
        """On a typical core, while no other core uses global memory."""
        return sum(self.phases(Opcode.LD, n, self._global_latency), self.issue)

    def store(self, n: Amount) -> Amount:
        """On a typical core, while no other core uses global memory."""
        return sum(self.phases(Opcode.ST, n, self._global_latency), self.issue)

    def send(self, n: Amount, latency: Amount) -> Amount:
        """The sender's time once both sides are ready: a flit each way to meet, and a read.

        Its port stays busy for the `journey` more, which holds up its next transfer.
        """
        sending = self.phases(Opcode.SEND, n, latency)
        return self.issue + 2 * sending.travel + sending.after

    def receive(self, n: Amount, latency: Amount) -> Amount:
        """The receiver's time once both sides are ready: the send, the journey, and a write."""
        journey = self.phases(Opcode.SEND, n, latency).remote
        return self.send(n, latency) + journey + self.phases(Opcode.RECV, n, latency).after

    # What every instruction and every moment costs.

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


def _passes(chip: Chip, bits: int) -> int:
    """A pass drives one digit of the inputs into as many rows as there are DACs."""
    matrix = chip.matrix_config
    return max(bits // matrix.dac_resolution, 1) * (chip.crossbar_rows // matrix.dac_count)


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
