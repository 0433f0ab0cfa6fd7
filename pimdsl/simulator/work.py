"""What each instruction of a core costs when it does not have to wait."""

import warnings
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pimdsl.errors import PimError, PimNote
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount, Costs
from pimdsl.target.isa import BINARY_VECTOR, VECTOR, Code, Opcode, opcode_mask
from pimdsl.target.listing import CoreListing, Listing

Ints = NDArray[np.int64]

PS_PER_NS = 1000
"""Times are whole picoseconds, as in pimsim-nn, so that sums are exact."""

_MAX_PS = 2**56
_SOFTMAX_PASSES = 4


class Unit(IntEnum):
    """What a core is busy with."""

    SCALAR = 0
    MATRIX = 1
    VECTOR = 2
    LOCAL_COPY = 3
    GLOBAL_MEMORY = 4
    NETWORK = 5


_UNIT_OF = np.full(256, Unit.SCALAR, np.intp)
_UNIT_OF[Opcode.MVMUL] = Unit.MATRIX
_UNIT_OF[list(VECTOR)] = Unit.VECTOR
_UNIT_OF[[Opcode.LLDI, Opcode.LMV]] = Unit.LOCAL_COPY
_UNIT_OF[[Opcode.LD, Opcode.ST]] = Unit.GLOBAL_MEMORY
_UNIT_OF[[Opcode.SEND, Opcode.RECV, Opcode.SYNC, Opcode.WAIT]] = Unit.NETWORK

_READS_TWO = opcode_mask(BINARY_VECTOR)
_WRITES_OUTPUT_WIDTH = opcode_mask(
    Opcode[name] for name in ("VVMUL", "VVSLL", "VVSRA", "VTANH", "VSIGM", "VRSU", "VRSL")
)


@dataclass(frozen=True, eq=False)
class Work:
    """A core's instructions other than scalar ones, with a row for each in every array.

    An instruction that involves another core or global memory has up to four phases. The engine
    decides when each can start; a local instruction has only the first.
    """

    positions: Ints
    """Where each is in the core's code."""
    opcodes: NDArray[np.uint8]
    units: Ints
    layers: Ints
    scalar_time: Ints
    """Of the scalar instructions just before."""
    before: Ints
    """Local work, such as reading the data to send."""
    travel: Ints
    """On the network: the first flit, or all the data of a store."""
    remote: Ints
    """In global memory, or on the network for the data of a send."""
    after: Ints
    """Local work, such as writing the data that arrived."""
    energy: NDArray[np.float64]
    """In pJ, without static power."""
    control_energy: NDArray[np.float64]
    """Of fetching and decoding it, and of the scalar instructions just before."""


def picoseconds(ns: Amount) -> Ints:
    ps = np.rint(np.multiply(ns, PS_PER_NS))
    if ps.sum() > _MAX_PS:
        raise PimError("the program would run for more than 20 hours; check the chip's latencies")
    return ps.astype(np.int64)


def measure(listing: Listing, chip: Chip) -> list[Work]:
    meter = _Meter(chip)
    work = [meter.measure(index, core) for index, core in enumerate(listing.cores)]
    if meter.cores_without_widths:
        warnings.warn(
            f"core {meter.cores_without_widths[0]} computes before any setbw, so it is timed at "
            f"the chip's {chip.activation_bits} bits; pimsim-nn assumes 0 bits, and is too fast",
            PimNote,
            stacklevel=2,
        )
    return work


class _Meter:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.costs_at = cache(
            lambda bits, weight_bits: Costs(
                replace(chip, activation_bits=bits, weight_bits=weight_bits)
            )
        )
        self.costs = Costs(chip)
        self.cores_without_widths: list[int] = []

    def measure(self, index: int, core: CoreListing) -> Work:
        opcodes = np.ascontiguousarray(core.code["opcode"])
        kept = opcodes > Opcode.SETBW
        kept[-1:] = True  # so that scalar instructions at the very end are counted too
        positions = np.flatnonzero(kept)
        code, opcodes, count = core.code.take(positions), opcodes[positions], len(positions)
        units = _UNIT_OF[opcodes]
        phases, energy = np.zeros((4, count)), np.zeros(count)
        computing = np.flatnonzero((units == Unit.MATRIX) | (units == Unit.VECTOR))
        for rows, bits, output_bits in self._by_widths(index, core.code, positions, computing):
            phases[0, rows], energy[rows] = self._compute(core, code.take(rows), bits, output_bits)
        for opcode in (*_TRANSFERS, Opcode.SYNC):
            rows = np.flatnonzero(opcodes == opcode)
            if len(rows):
                *times, energy[rows] = self._transfer(index, opcode, code.take(rows))
                for phase, time in zip(phases, times, strict=True):
                    phase[rows] = time
        scalars = np.diff(positions, prepend=-1) - (units != Unit.SCALAR)
        scalar_time = scalars * picoseconds(self.costs.cycle)
        layers = np.full(count, -1) if core.layers is None else core.layers[positions]
        before, travel, remote, after = picoseconds(phases)
        return Work(
            positions=positions,
            opcodes=opcodes,
            units=units,
            layers=layers.astype(np.int64),
            scalar_time=scalar_time,
            before=before,
            travel=travel,
            remote=remote,
            after=after,
            energy=energy,
            control_energy=self.costs.control_energy(scalars, units != Unit.SCALAR),
        )

    def _by_widths(
        self, index: int, code: Code, positions: Ints, rows: Ints
    ) -> list[tuple[Ints, int, int]]:
        """Split rows by the input and output widths that `setbw` has put in force."""
        setters = np.flatnonzero(code["opcode"] == Opcode.SETBW)
        in_force = np.searchsorted(setters, positions[rows])
        if len(rows) and in_force[0] == 0:
            self.cores_without_widths.append(index)
        stated = code.take(setters)[["g1", "g2"]].tolist()
        widths = [(self.chip.activation_bits,) * 2, *stated]
        ids = {pair: number for number, pair in enumerate(dict.fromkeys(widths))}
        row_ids = np.array([ids[pair] for pair in widths])[in_force]
        return [(rows[row_ids == number], *pair) for pair, number in ids.items()]

    def _compute(
        self, core: CoreListing, code: Code, bits: int, output_bits: int
    ) -> tuple[Amount, Amount]:
        time, energy = np.zeros(len(code)), np.zeros(len(code))
        output_bytes = -(-output_bits // 8)
        is_matrix = code["opcode"] == Opcode.MVMUL
        for weight_bits in np.flatnonzero(np.bincount(code["r2"][is_matrix])).tolist():
            rows = is_matrix & (code["r2"] == weight_bits)
            costs, crossbars = self.costs_at(bits, weight_bits), np.array(core.crossbars)
            per_group = _mvmul(costs, crossbars, output_bytes)
            time[rows], energy[rows] = np.take(per_group, code["g2"][rows], axis=1)
        if not is_matrix.all():
            costs = self.costs_at(bits, self.chip.weight_bits)
            rows = ~is_matrix
            lengths = code["g3"][rows].astype(np.int64)
            time[rows], energy[rows] = _vector(costs, code["opcode"][rows], lengths, output_bytes)
        return time, energy

    def _transfer(self, core: int, opcode: Opcode, code: Code) -> tuple[Amount, ...]:
        """The four phases, and the energy. Sizes are in bytes here."""
        local, far = self.costs.local_memory, self.costs.global_memory
        size = code["g3"].astype(np.int64)
        if opcode == Opcode.LLDI:
            return local.write(size), 0, 0, 0, local.write_energy(size)
        if opcode == Opcode.LMV:
            energy = local.read_energy(size) + local.write_energy(size)
            return local.read(size) + local.write(size), 0, 0, 0, energy
        network = self.chip.network
        if opcode in (Opcode.LD, Opcode.ST):
            latency, flit = network.global_latencies[core], network.global_energies[core]
        else:
            peers = code["r2"].astype(np.int64)
            latency = network.time_links.between(core, peers)
            flit = network.energy_links.between(core, peers)
        # pimsim-nn rounds each message's time on the network down to whole ns.
        flits = -(-size // self.chip.network_config.bus_width)
        one_flit, all_flits = np.floor(latency), np.floor(flits * latency)
        match opcode:
            case Opcode.LD:
                energy = flit + far.read_energy(size) + local.write_energy(size)
                return 0, one_flit, far.read(size), local.write(size), energy
            case Opcode.ST:
                energy = local.read_energy(size) + flits * flit + far.write_energy(size)
                return local.read(size), all_flits, far.write(size), 0, energy
            case Opcode.SEND:
                energy = local.read_energy(size) + (1 + flits) * flit
                return 0, one_flit, all_flits, local.read(size), energy
            case Opcode.RECV:
                return 0, one_flit, 0, local.write(size), flit + local.write_energy(size)
            case _:
                return 0, one_flit, 0, self.costs.cycle, flit


_TRANSFERS = (Opcode.LLDI, Opcode.LMV, Opcode.LD, Opcode.ST, Opcode.SEND, Opcode.RECV)


def _mvmul(costs: Costs, crossbars: Ints, output_bytes: int) -> tuple[Amount, Amount]:
    memory, written = costs.local_memory, crossbars * costs.mvmul_writes
    time = costs.mvmul(crossbars) - costs.issue
    time += memory.write(written * output_bytes) - costs.local_write(written)
    energy = crossbars * costs.crossbar_energy + memory.write_energy(written * output_bytes)
    return time, energy + memory.read_energy(costs.mvmul_reads * costs.chip.element_bytes)


def _vector(
    costs: Costs, opcodes: NDArray[np.uint8], lengths: Ints, output_bytes: int
) -> tuple[Amount, Amount]:
    memory, input_bytes = costs.local_memory, costs.chip.element_bytes
    operands = 1 + _READS_TWO[opcodes]
    written = lengths * np.where(_WRITES_OUTPUT_WIDTH[opcodes], output_bytes, input_bytes)
    time = costs.vector(lengths, operands) - costs.issue
    time += memory.write(written) - costs.local_write(lengths)
    energy = costs.vector_unit_energy(lengths) + memory.write_energy(written)
    energy += operands * memory.read_energy(lengths * input_bytes)
    passes = np.where(opcodes == Opcode.VSOFTMAX, _SOFTMAX_PASSES, 1)
    return passes * time, passes * energy
