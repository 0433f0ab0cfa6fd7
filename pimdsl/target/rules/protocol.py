"""What a set of cost rules decides. Times are in ns, energies in pJ and powers in mW."""

from typing import Any, NamedTuple, Protocol

from pimdsl.target.config import MemoryConfig
from pimdsl.target.isa import Opcode
from pimdsl.target.network import Network

Amount = Any
"""A number, or a numpy array of them. Plain arithmetic serves both, and keeps scalars cheap."""


class Energy(NamedTuple):
    """Dynamic energy, by the part of the chip that spends it."""

    array: Amount = 0
    dac: Amount = 0
    """With the input buffers."""
    adc: Amount = 0
    """With the sample-and-holds before them, and the shift-adders and output buffers after."""
    vector: Amount = 0
    memory: Amount = 0
    """Local and global."""
    network: Amount = 0
    write: Amount = 0
    """Of writing crossbars."""


class Group(NamedTuple):
    """An array group, and the size of its matrix."""

    crossbars: Amount
    rows: Amount
    columns: Amount


class Rules(Protocol):
    local_memory: MemoryConfig
    global_memory: MemoryConfig
    network: Network
    vector_step_time: float
    """For `vector_width` elements."""
    widening: frozenset[Opcode]
    """The vector instructions that pay for a write at the output width."""
    reducing: frozenset[Opcode]
    """Those that pay for writing one element."""
    has_whole_ns_network: bool
    """Whether the timing rounds a message's time down to whole ns."""
    has_load_reply: bool
    """Whether the data of a load pays for crossing the network."""
    sld_is_load: bool
    """Whether an `sld` costs what an `ld` of its bytes does, or else a scalar instruction."""

    def product_elements(self, group: Group) -> tuple[Amount, Amount]:
        """Those that an `mvmul` pays to read, and to write."""
        ...

    def product_time(self, group: Group, bits: int) -> Amount:
        """In the crossbars and converters, for inputs of that width."""
        ...

    def product_interval(self, bits: int) -> float:
        """From one product to the next in a full crossbar, were it never to wait."""
        ...

    def product_energy(self, group: Group, bits: int) -> Energy: ...

    def vector_energy(self, length: Amount, element_bytes: int) -> Amount: ...

    def flit_interval(self, latency: Amount) -> Amount: ...

    def journey(self, flits: Amount, latency: Amount) -> Amount: ...

    def control_energy(self, scalars: Amount, others: Amount) -> Amount: ...

    def static_power(self, cores: int) -> float:
        """While a program for that many cores runs."""
        ...
