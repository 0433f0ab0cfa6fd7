"""What each instruction of a core costs when it does not have to wait."""

import warnings
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pimdsl.errors import PimError, PimNote
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount, Costs, Phases, Stages
from pimdsl.target.isa import INDEX_BYTES, VECTOR, Code, Opcode
from pimdsl.target.listing import CoreListing, Listing
from pimdsl.target.rules.protocol import Energy

Ints = NDArray[np.int64]

PS_PER_NS = 1000
"""Times are whole picoseconds, as in pimsim-nn, so that sums are exact."""

_MAX_PS = 2**56


class Unit(IntEnum):
    """What a core is busy with."""

    SCALAR = 0
    MATRIX = 1
    VECTOR = 2
    LOCAL_COPY = 3
    GLOBAL_MEMORY = 4
    NETWORK = 5


_UNIT_OF = np.full(256, Unit.SCALAR, np.intp)
_UNIT_OF[[Opcode.MVMUL, Opcode.XWR]] = Unit.MATRIX
_UNIT_OF[list(VECTOR)] = Unit.VECTOR
_UNIT_OF[[Opcode.LLDI, Opcode.LMV]] = Unit.LOCAL_COPY
_UNIT_OF[[Opcode.LD, Opcode.ST]] = Unit.GLOBAL_MEMORY
_UNIT_OF[[Opcode.SEND, Opcode.RECV, Opcode.SYNC, Opcode.WAIT]] = Unit.NETWORK

_TRANSFERS = (Opcode.LLDI, Opcode.LMV, Opcode.LD, Opcode.ST, Opcode.SEND, Opcode.RECV, Opcode.SYNC)


@dataclass(frozen=True, eq=False)
class Work:
    """A core's instructions other than scalar ones, with a row for each in every array.

    An `xdef` is timed as a scalar instruction, but has a row, since it must wait for its group.
    An instruction that involves another core or global memory has up to four `Phases`. The engine
    decides when each can start; a local instruction has only the first.
    """

    positions: Ints
    """Where each is in the core's code."""
    opcodes: NDArray[np.uint8]
    """Where the rules make an `sld` wait for global memory, it has a row as an `ld`."""
    units: Ints
    layers: Ints
    scalar_time: Ints
    """Of the scalar instructions just before."""
    before: Ints
    travel: Ints
    remote: Ints
    after: Ints
    read: Ints
    write: Ints
    """The parts of `before` in which an `mvmul` or a vector instruction uses local memory."""
    link_time: Ints
    """How long the data of a `send` holds each link of its route."""
    energy: NDArray[np.float64]
    """In pJ, without static power."""
    energy_by_part: NDArray[np.float64]
    """Of all the rows together, in the order of `Energy`."""
    control_energy: NDArray[np.float64]
    """Of fetching and decoding it, and of the scalar instructions just before."""


def picoseconds(ns: Amount) -> Ints:
    ps = np.rint(np.multiply(ns, PS_PER_NS))
    if ps.sum() > _MAX_PS:
        raise PimError("the program would run for more than 20 hours; check the chip's latencies")
    return ps.astype(np.int64)


def transfer_bytes(code: Code) -> Ints:
    return np.where(code["opcode"] == Opcode.SLD, INDEX_BYTES, code["g3"].astype(np.int64))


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


def _fill(table: NDArray[np.float64], rows: Amount, amounts: Phases | Stages | Energy) -> None:
    """The table has an array for each of the amounts."""
    for array, amount in zip(table, amounts, strict=True):
        array[rows] = amount


class _Meter:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.with_weights = cache(lambda bits: Costs(replace(chip, weight_bits=bits)))
        self.costs = Costs(chip)
        self.cores_without_widths: list[int] = []

    def measure(self, index: int, core: CoreListing) -> Work:
        opcodes = np.array(core.code["opcode"])
        if self.costs.sld_is_load:
            opcodes[opcodes == Opcode.SLD] = Opcode.LD
        kept = opcodes > Opcode.SETBW
        kept[-1:] = True  # so that scalar instructions at the very end are counted too
        positions = np.flatnonzero(kept)
        code, opcodes, count = core.code.take(positions), opcodes[positions], len(positions)
        units = _UNIT_OF[opcodes]
        phases, energy = np.zeros((4, count)), np.zeros((len(Energy._fields), count))
        stages = np.zeros((len(Stages._fields), count))
        computing = np.flatnonzero((units == Unit.MATRIX) | (units == Unit.VECTOR))
        for rows, bits, output_bits in self._by_widths(index, core.code, positions, computing):
            computed = self._compute(core, positions[rows], bits, output_bits)
            stages[:, rows], energy[:, rows] = computed
        phases[0] = stages.sum(axis=0)
        for opcode in _TRANSFERS:
            rows = np.flatnonzero(opcodes == opcode.value)  # numpy is slow with an enum
            if len(rows):
                times, spent = self._transfer(index, opcode, code.take(rows))
                _fill(phases, rows, times)
                _fill(energy, rows, spent)
        scalars = np.diff(positions, prepend=-1) - (units != Unit.SCALAR)
        scalar_time = scalars * picoseconds(self.costs.cycle)
        layers = np.full(count, -1) if core.layers is None else core.layers[positions]
        before, travel, remote, after = picoseconds(phases)
        read, _, write = picoseconds(stages)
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
            read=read,
            write=write,
            link_time=picoseconds(self._link_time(index, code)),
            energy=energy.sum(axis=0),
            energy_by_part=energy.sum(axis=1),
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
        self, core: CoreListing, positions: Ints, bits: int, output_bits: int
    ) -> tuple[Amount, Amount]:
        code = core.code.take(positions)
        stages, energy = (np.zeros((len(kind._fields), len(code))) for kind in (Stages, Energy))
        is_matrix = code["opcode"] == Opcode.MVMUL
        for weight_bits in np.flatnonzero(np.bincount(code["r2"][is_matrix])).tolist():
            rows = is_matrix & (code["r2"] == weight_bits)
            costs = self.with_weights(weight_bits).at(bits, output_bits)
            group = core.group_sizes(self.chip, positions[rows])
            _fill(stages, rows, costs.mvmul_stages(*group))
            _fill(energy, rows, costs.mvmul_energy(*group))
        costs = self.costs.at(bits, output_bits)
        for opcode in map(Opcode, np.flatnonzero(np.bincount(code["opcode"][~is_matrix]))):
            rows = code["opcode"] == opcode
            lengths = code["g3"][rows].astype(np.int64)
            if opcode == Opcode.XWR:
                *_, columns = core.group_sizes(self.chip, positions[rows])
                _fill(stages, rows, costs.write_stages(lengths, columns))
                _fill(energy, rows, costs.write_energy(lengths, columns))
            else:
                _fill(stages, rows, costs.vector_stages(opcode, lengths))
                _fill(energy, rows, costs.vector_instruction_energy(opcode, lengths))
        return stages, energy

    def _link_time(self, core: int, code: Code) -> Amount:
        sends, in_bytes = code["opcode"] == Opcode.SEND, self.costs.at(8)
        latency = self.chip.network.time_links.between(core, code["r2"][sends].astype(np.int64))
        flits, time = in_bytes.flits(code["g3"][sends].astype(np.int64)), np.zeros(len(code))
        time[sends] = flits * in_bytes.flit_interval(latency)
        return time

    def _transfer(self, core: int, opcode: Opcode, code: Code) -> tuple[Phases, Energy]:
        network, latency, flit = self.costs.network, 0, 0
        if opcode in (Opcode.LD, Opcode.ST):
            latency, flit = network.global_latencies[core], network.global_energies[core]
        elif _UNIT_OF[opcode] == Unit.NETWORK:
            peers = code["r2"].astype(np.int64)
            latency = network.time_links.between(core, peers)
            flit = network.energy_links.between(core, peers)
        in_bytes, size = self.costs.at(8), transfer_bytes(code)
        times = in_bytes.phases(opcode, size, latency, whole_ns=True)
        return times, in_bytes.transfer_energy(opcode, size, flit)
