"""The time and energy of each instruction: the model that planning, scheduling and timing share.

Where pimsim-nn's rules and the physical ones differ, it asks `pimdsl.target.rules`.
"""

from typing import NamedTuple

from pimdsl.target.chip import Chip
from pimdsl.target.config import MemoryConfig
from pimdsl.target.integers import bytes_for
from pimdsl.target.isa import BINARY_VECTOR, INDEX_BYTES, Opcode
from pimdsl.target.rules import rules_of
from pimdsl.target.rules.protocol import Amount as Amount
from pimdsl.target.rules.protocol import Energy, Group

ISSUE_CYCLES = 2  # to fetch and to decode
_SOFTMAX_PASSES = 4  # the maximum, the powers, their sum, and the division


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
    """On the network: the first flit, a store's data, or a load's request and its reply."""
    remote: Amount = 0
    """In global memory, or on the network for the data of a send."""
    after: Amount = 0
    """Local work, such as writing the data that arrived."""


class Stages(NamedTuple):
    """The times of an `mvmul`, an `xwr` or a vector instruction, once it is issued."""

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
        self.chip, self.bits = chip, bits or chip.activation_bits
        self._rules = rules = rules_of(chip)
        self.element_bytes = bytes_for(self.bits)
        self.output_bytes = bytes_for(output_bits or self.bits)
        self.local_memory = MemoryCosts(rules.local_memory)
        self.global_memory = MemoryCosts(rules.global_memory)
        self.network = rules.network
        """The chip's, with the energies that its rules give a flit."""
        self.sld_is_load = rules.sld_is_load
        self.cycle = float(chip.core_config.period)
        self.issue = ISSUE_CYCLES * self.cycle
        self.flit_energy = self.network.mean_energy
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
        return self._rules.flit_interval(latency)

    def journey(self, n: Amount, latency: Amount) -> Amount:
        """From the first flit leaving until the last has arrived."""
        return self._rules.journey(self.flits(n), latency)

    # The matrix unit and the vector unit.

    def mvmul(self, crossbars: Amount, rows: Amount = None, columns: Amount = None) -> Amount:
        """On an array group whose matrix has `rows` and `columns`, or else fills its crossbars."""
        return sum(self.mvmul_stages(crossbars, rows, columns), self.issue)

    def mvmul_stages(
        self, crossbars: Amount, rows: Amount = None, columns: Amount = None
    ) -> Stages:
        group = self._group(crossbars, rows, columns)
        reads, writes = self._rules.product_elements(group)
        compute = self.cycle + self._rules.product_time(group, self.bits)
        written = self.local_memory.write(writes * self.output_bytes)
        return Stages(self.local_read(reads), compute, written)

    def mvmul_energy(
        self, crossbars: Amount, rows: Amount = None, columns: Amount = None
    ) -> Energy:
        group, memory = self._group(crossbars, rows, columns), self.local_memory
        reads, writes = self._rules.product_elements(group)
        moving = memory.read_energy(reads * self.element_bytes)
        moving = moving + memory.write_energy(writes * self.output_bytes)
        return self._rules.product_energy(group, self.bits)._replace(memory=moving)

    def array_energy(
        self, crossbars: Amount, rows: Amount = None, columns: Amount = None
    ) -> Amount:
        """Of an `mvmul` in the crossbars and their converters, without local memory."""
        return sum(self._rules.product_energy(self._group(crossbars, rows, columns), self.bits))

    @property
    def crossbar_energy(self) -> float:
        """Of a product in one full crossbar and its converters."""
        return float(self.array_energy(1))

    @property
    def crossbar_interval(self) -> float:
        """From one product to the next in a full crossbar, were it never to wait."""
        return self._rules.product_interval(self.bits)

    def define_group(self) -> float:
        """An `xdef`, which like a scalar instruction takes no time to issue."""
        return self.cycle

    def write_rows(self, rows: Amount, columns: Amount) -> Amount:
        """An `xwr`. The crossbars of its group are written side by side."""
        return sum(self.write_stages(rows, columns), self.issue)

    def write_stages(self, rows: Amount, columns: Amount) -> Stages:
        writing = rows * float(self.chip.matrix_config.xbar_write_latency)
        return Stages(self.local_read(rows * columns), writing, 0)

    def write_energy(self, rows: Amount, columns: Amount) -> Energy:
        return Energy(
            memory=self.local_memory.read_energy(rows * columns * self.element_bytes),
            write=rows * columns * float(self.chip.matrix_config.xbar_write_energy),
        )

    def _group(self, crossbars: Amount, rows: Amount, columns: Amount) -> Group:
        return Group(
            crossbars,
            self.chip.crossbar_rows if rows is None else rows,
            crossbars * self.chip.crossbar_columns if columns is None else columns,
        )

    def vector(self, length: Amount, operands: Amount) -> Amount:
        """One pass of the vector unit over its operands."""
        read, written = operands * self.local_read(length), length * self.output_bytes
        return self.issue + read + self._vector_steps(length) + self.local_memory.write(written)

    def vector_instruction(self, opcode: Opcode, length: Amount) -> Amount:
        return sum(self.vector_stages(opcode, length), self.issue)

    def vector_stages(self, opcode: Opcode, length: Amount) -> Stages:
        operands, written, passes = self._vector_form(opcode, length)
        return Stages(
            passes * operands * self.local_read(length),
            passes * self._vector_steps(length),
            passes * self.local_memory.write(written),
        )

    def vector_instruction_energy(self, opcode: Opcode, length: Amount) -> Energy:
        operands, written, passes = self._vector_form(opcode, length)
        reading = operands * self.local_memory.read_energy(length * self.element_bytes)
        return Energy(
            vector=passes * self._rules.vector_energy(length, self.element_bytes),
            memory=passes * (reading + self.local_memory.write_energy(written)),
        )

    def _vector_steps(self, length: Amount) -> Amount:
        return -(-length // self.chip.core_config.vector_width) * self._rules.vector_step_time

    def _vector_form(self, opcode: Opcode, length: Amount) -> tuple[int, Amount, int]:
        """An instruction's operands, the bytes that it pays to write, and its passes."""
        results = 1 if opcode in self._rules.reducing else length
        each = self.output_bytes if opcode in self._rules.widening else self.element_bytes
        passes = _SOFTMAX_PASSES if opcode == Opcode.VSOFTMAX else 1
        return 2 if opcode in BINARY_VECTOR else 1, results * each, passes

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
        if whole_ns and self._rules.has_whole_ns_network:
            one_flit, all_flits = one_flit // 1, all_flits // 1
        match opcode:
            case Opcode.LD:
                travel = one_flit + self._rules.has_load_reply * all_flits
                return Phases(0, travel, self.global_read(n), self.local_write(n))
            case Opcode.ST:
                return Phases(self.local_read(n), all_flits, self.global_write(n), 0)
            case Opcode.SEND:
                return Phases(0, one_flit, all_flits, self.local_read(n))
            case Opcode.RECV:
                return Phases(0, one_flit, 0, self.local_write(n))
            case _:
                assert opcode == Opcode.SYNC
                return Phases(0, one_flit, 0, self.cycle)

    def transfer_energy(self, opcode: Opcode, n: Amount, flit: Amount = 0) -> Energy:
        """`flit` is the energy of one flit."""
        size, near, far = n * self.element_bytes, self.local_memory, self.global_memory
        match opcode:
            case Opcode.LLDI:
                memory, flits = near.write_energy(size), 0
            case Opcode.LMV:
                memory, flits = near.read_energy(size) + near.write_energy(size), 0
            case Opcode.LD:
                memory = far.read_energy(size) + near.write_energy(size)
                flits = 1 + self._rules.has_load_reply * self.flits(n)
            case Opcode.ST:
                memory, flits = near.read_energy(size) + far.write_energy(size), self.flits(n)
            case Opcode.SEND:
                memory, flits = near.read_energy(size), 1 + self.flits(n)
            case Opcode.RECV:
                memory, flits = near.write_energy(size), 1
            case _:
                assert opcode == Opcode.SYNC
                memory, flits = 0, 1
        return Energy(memory=memory, network=flits * flit)

    def copy(self, n: Amount) -> Amount:
        return self.issue + self.phases(Opcode.LMV, n).before

    def fill(self, n: Amount) -> Amount:
        return self.issue + self.phases(Opcode.LLDI, n).before

    def load(self, n: Amount) -> Amount:
        """On a typical core, while no other core uses global memory."""
        return sum(self.phases(Opcode.LD, n, self._global_latency), self.issue)

    def index_load(self) -> float:
        """Of an `sld`."""
        return self.at(8).load(INDEX_BYTES) if self.sld_is_load else self.cycle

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
        return self._rules.control_energy(scalars, others)

    def static_power(self, cores: int) -> float:
        """In mW, while a program for that many cores runs."""
        return self._rules.static_power(cores)
