"""All the cores' instructions as one list, in the order in which the chip would finish them.

The order never depends on the data, and nor do addresses but those of `look_ups.py`, so this is
worked out once for a program.
All memories lie end to end in one row of cells: global memory, and then each core's.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.errors import PimError
from pimdsl.simulator.accesses import Accesses, Ranges, find_accesses
from pimdsl.simulator.engines import InOrderEngine
from pimdsl.simulator.registers import Registers
from pimdsl.simulator.work import Ints
from pimdsl.target.image import ProgramImage
from pimdsl.target.isa import EVENTS, INDEX_BYTES, Code, Opcode, opcode_mask, opcodes
from pimdsl.target.listing import Listing, instruction_error

MAX_CELLS = 2**30
"""In all the memory that a program touches."""

Objects = NDArray[np.object_]

# A send writes straight into the receiver's memory, which leaves nothing for a recv to do.
_CHANGES_MEMORY = opcode_mask(op for op in Opcode if op > Opcode.SETBW) & ~opcode_mask(
    opcodes("recv wait sync")
)


class Calls:
    """Each array has an entry for each instruction that changes memory or follows from `sld`."""

    def __init__(self, image: ProgramImage) -> None:
        self.image = image
        # Overlap keeps every order between instructions that matters to a value.
        traces = InOrderEngine(Listing.from_image(image), image.chip).run_once()
        positions, ends, accesses, run_time = [], [], [], []
        for core, trace in enumerate(traces):
            registers = Registers(core, image.cores[core].code)
            run_time.append(registers.run_time_instructions())
            rows, times = _with_scalars(trace.work.positions, trace.ends, list(run_time[core]))
            positions.append(rows)
            ends.append(times)
            accesses.append(find_accesses(image, core, rows, registers))
        *bases, end = _lay_out(image, accesses, looks_up=any(run_time))
        self.cells = end + (INDEX_BYTES if image.values == "integer" else 1) * any(run_time)
        self.index_cells = slice(end, self.cells)
        """Past all memories: where an `sld` puts what it reads."""
        self.cores = np.repeat(np.arange(len(positions)), [len(rows) for rows in positions])
        self.positions = np.concatenate(positions)
        self.code = np.concatenate(
            [core.code.take(rows) for core, rows in zip(image.cores, positions, strict=True)]
        )
        first, second, result = (
            np.concatenate(
                [_keys(getattr(a, name), base) for a, base in zip(accesses, bases, strict=True)]
            )
            for name in ("first", "second", "result")
        )
        sends, receives = self._paired_transfers()
        result[sends] = result[receives]
        _check_events(self.code, self.cores, len(image.cores))

        order = np.argsort(np.concatenate(ends), kind="stable")
        is_run_time = np.concatenate(
            [np.isin(rows, list(own)) for rows, own in zip(positions, run_time, strict=True)]
        )
        order = order[(_CHANGES_MEMORY[self.code["opcode"]] | is_run_time)[order]]
        self.cores, self.positions = self.cores[order], self.positions[order]
        self.code = self.code.take(order)
        self.known_operands: dict[int, tuple[int, int]] = {
            call: run_time[self.cores[call]][self.positions[call]]
            for call in np.flatnonzero(is_run_time[order]).tolist()
        }
        """For each call that depends on an `sld`: two values, either of which may be `RUN_TIME`."""
        self.numbers, self.input_bits, self.result_bits = (
            np.concatenate([getattr(found, name) for found in accesses])[order]
            for name in ("numbers", "input_bits", "result_bits")
        )
        keys = np.concatenate([first[order], second[order], result[order]])
        distinct, which = np.unique(keys, return_inverse=True)
        starts, counts = np.divmod(distinct, 2 * MAX_CELLS)
        self.ranges = list(map(slice, starts.tolist(), (starts + counts).tolist()))
        """The distinct ranges of cells. That of an operand that is absent is empty."""
        self.operands = which.reshape(3, -1)
        """The index in `ranges` of the first operands, of the second, and of the results."""
        stores = starts[self.operands[2, self.code["opcode"] == Opcode.ST]]
        self.keeps_state = bool((stores < image.constants.size).any())
        """Whether one sample can change the next one's outputs.

        Only the constants hold anything before the first sample. So in a program that leaves them
        alone, an output that is defined for the first sample depends on no earlier one.
        """

    def __len__(self) -> int:
        return len(self.code)

    @cached_property
    def layers(self) -> NDArray[np.int32]:
        """Indices in the image's `layer_names`, or -1."""
        by_core = [core.layers for core in self.image.cores]
        starts = np.cumsum([0, *map(len, by_core)])
        return np.concatenate(by_core)[starts[self.cores] + self.positions]

    def error(self, call: int, problem: str) -> PimError:
        """Names the instruction, and its layer."""
        core, position = int(self.cores[call]), int(self.positions[call])
        program, layer = self.image.cores[core], self.layers[call]
        name = self.image.layer_names[layer] if layer >= 0 else None
        return instruction_error(core, program.code, position, problem, name)

    def _paired_transfers(self) -> tuple[Ints, Ints]:
        """The sends, and the recv that each meets. On a channel, they pair up in program order."""
        peers, count = self.code["r2"].astype(np.int64), len(self.image.cores)
        sends = np.flatnonzero(self.code["opcode"] == Opcode.SEND)
        receives = np.flatnonzero(self.code["opcode"] == Opcode.RECV)
        sends = sends[np.argsort((self.cores * count + peers)[sends], kind="stable")]
        receives = receives[np.argsort((peers * count + self.cores)[receives], kind="stable")]
        unequal = np.flatnonzero(self.code["g3"][sends] != self.code["g3"][receives])
        if len(unequal):
            send, receive = sends[unequal[0]], receives[unequal[0]]
            core = int(self.cores[send])
            raise instruction_error(
                core,
                self.image.cores[core].code,
                int(self.positions[send]),
                f"it meets a recv of {self.code['g3'][receive]} bytes, at instruction "
                f"{self.positions[receive]} of core {self.cores[receive]}",
            )
        return sends, receives


def objects(items: Iterable[Any]) -> Objects:
    return np.fromiter(items, object)


def for_each_row(make: Callable[..., Any], *columns: NDArray[Any]) -> Objects:
    """`make(*row)` for each row of these columns of integers. Equal rows share one call."""
    order = np.lexsort(columns)
    rows = np.stack([column[order] for column in columns])
    is_new = np.ones(len(order), bool)
    is_new[1:] = (rows[:, 1:] != rows[:, :-1]).any(axis=0)
    made = np.empty(len(order), object)
    made[order] = objects(map(make, *rows[:, is_new].tolist()))[np.cumsum(is_new) - 1]
    return made


def _with_scalars(positions: Ints, ends: Ints, scalars: list[int]) -> tuple[Ints, Ints]:
    """Some more instructions, each of which ends together with the one before it."""
    if not scalars:
        return positions, ends
    merged = np.union1d(positions, scalars)
    return merged, np.append(0, ends)[np.searchsorted(positions, merged, side="right")]


def _keys(ranges: Ranges, local_base: int) -> Ints:
    """Each range's start in the row of cells and its count, as one number."""
    return (ranges.starts + local_base * ~ranges.is_global) * (2 * MAX_CELLS) + ranges.counts


def _lay_out(image: ProgramImage, accesses: list[Accesses], looks_up: bool) -> list[int]:
    """Where each core's memory starts, and the total.

    Each memory is only as large as the part that the program uses. A look-up may use any.
    """
    operands = [(found.result, found.first, found.second) for found in accesses]
    global_size = max(
        image.constants.size,
        image.global_memory_bytes // image.cell_bytes * looks_up,
        *(image.cells_of(port).stop for port in image.inputs + image.outputs),
        *(ranges.end(is_global=True) for core in operands for ranges in core),
    )
    local_sizes = [max(ranges.end(is_global=False) for ranges in core) for core in operands]
    if (total := global_size + sum(local_sizes)) > MAX_CELLS:
        raise PimError(
            f"the program uses {total} {image.cell_name} of memory, past the simulator's limit of "
            f"{MAX_CELLS}; it can still be timed"
        )
    return np.cumsum([global_size, *local_sizes]).tolist()


def _check_events(code: Code, cores: Ints, core_count: int) -> None:
    """A sync that is left over would release a wait too early in the next sample."""
    left = np.zeros((core_count, EVENTS), np.int64)
    syncs, waits = code["opcode"] == Opcode.SYNC, code["opcode"] == Opcode.WAIT
    np.add.at(left, (code["r2"][syncs], code["g1"][syncs]), 1)
    np.subtract.at(left, (cores[waits], code["g1"][waits]), code["g2"][waits])
    if left.any():
        core, event = np.argwhere(left)[0]
        raise PimError(f"core {core} never waits for a sync on its event {event}")
