"""pimsim-nn's cost rules, with all their oddities, so that figures compare with its own."""

import math

from pimdsl.target.chip import Chip
from pimdsl.target.isa import Opcode, opcodes
from pimdsl.target.rules.protocol import Amount, Energy, Group

_READS_PER_INPUT = 8  # it reads a crossbar's input once per bit of a byte


class PimsimRules:
    """A crossbar is one array that always works in full, and quotients are rounded down."""

    widening = opcodes("vvmul vvsll vvsra vtanh vsigm vrsu vrsl vlut")  # but not vvdmul
    reducing = frozenset[Opcode]()
    has_whole_ns_network = True
    has_load_reply = False
    sld_is_load = False

    def __init__(self, chip: Chip) -> None:
        self._chip, self._core, self._matrix = chip, chip.core_config, chip.matrix_config
        self.local_memory = self._core.local_memory_config
        self.global_memory = chip.global_memory_config
        self.network = chip.network
        self.vector_step_time = float(self._core.vector_latency_cycle)  # whatever the period

    def product_elements(self, group: Group) -> tuple[Amount, Amount]:
        chip = self._chip
        results = chip.crossbar_columns * self._matrix.cell_precision // chip.weight_bits
        return _READS_PER_INPUT * chip.crossbar_rows, group.crossbars * results

    def product_time(self, group: Group, bits: int) -> Amount:
        (front, back), passes = self._stage_cycles(), self._passes(bits)
        return (front + back + (passes - 1) * self._pass_cycles()) * self._matrix.period

    def product_interval(self, bits: int) -> float:
        return self._passes(bits) * self._pass_cycles() * self._matrix.period

    def product_energy(self, group: Group, bits: int) -> Energy:
        matrix, columns = self._matrix, self._chip.crossbar_columns

        def part(name: str) -> float:
            power = getattr(matrix, f"{name}_dynamic_power")
            return matrix.period * power * getattr(matrix, f"{name}_latency_cycle")

        passes = group.crossbars * self._passes(bits)
        each_round = part("adc") * matrix.adc_count + part("shift_adder") + part("output_buffer")
        return Energy(
            array=passes * (matrix.xbar_read_power * matrix.xbar_latency),
            dac=passes * (part("dac") * matrix.dac_count),
            adc=passes * (part("sample_hold") * columns + columns // matrix.adc_count * each_round),
        )

    def _passes(self, bits: int) -> int:
        """A pass drives one digit of the inputs into as many rows as there are DACs."""
        digits = max(bits // self._matrix.dac_resolution, 1)
        return digits * (self._chip.crossbar_rows // self._matrix.dac_count)

    def _stage_cycles(self) -> tuple[int, int]:
        """Of a pass: to drive the array, and to convert its columns."""
        matrix = self._matrix
        # pimsim-nn never reads input_buffer_latency_cycle, so that buffer takes no time or energy.
        front = (
            matrix.dac_latency_cycle
            + math.ceil(matrix.xbar_latency / matrix.period)
            + matrix.sample_hold_latency_cycle
        )
        convert = matrix.adc_latency_cycle
        collect = matrix.shift_adder_latency_cycle + matrix.output_buffer_latency_cycle
        rounds = self._chip.crossbar_columns // matrix.adc_count
        return front, convert + collect + (rounds - 1) * max(convert, collect)

    def _pass_cycles(self) -> int:
        stages = self._stage_cycles()
        return max(stages) if self._matrix.pipeline_mode else sum(stages)

    def vector_energy(self, length: Amount, element_bytes: int) -> Amount:
        core = self._core
        registers = 2 * core.vector_reg_read_dynamic_energy + core.vector_reg_write_dynamic_energy
        return -(-length // core.vector_width) * float(core.vector_alu_dynamic_energy + registers)

    def flit_interval(self, latency: Amount) -> Amount:
        """A flit leaves only when the one before it has arrived."""
        return latency

    def journey(self, flits: Amount, latency: Amount) -> Amount:
        return flits * latency

    def control_energy(self, scalars: Amount, others: Amount) -> Amount:
        core = self._core
        each = core.inst_fetch_dynamic_power + core.reg_file_read_dynamic_power
        each += core.inst_decode_dynamic_power + core.inst_decode_offset_dynamic_power
        scalar = each + core.scalar_dynamic_power + core.reg_file_write_dynamic_power
        return scalars * (scalar * core.period) + others * (each * core.period)

    def static_power(self, cores: int) -> float:
        """Without the matrix unit, the controller, and the cores that the program leaves out."""
        core = self._core
        parts = "inst_fetch inst_decode inst_decode_offset reg_file scalar vector_alu vector_reg"
        per_core = sum(getattr(core, f"{part}_static_power") for part in parts.split())
        per_core += core.transfer_static_power + self.local_memory.static_power
        return cores * per_core + self.global_memory.static_power
