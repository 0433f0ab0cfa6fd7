"""Which later instruction each one holds up, where a core may overlap them.

Instructions issue in order. So once the first that must wait for an instruction has issued, that
one is over for all that follow too, and it is enough to know that first one.
"""

import warnings
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.errors import PimError, PimNote
from pimdsl.simulator.accesses import local_ranges
from pimdsl.simulator.work import Ints, Unit, Work
from pimdsl.target.chip import Chip
from pimdsl.target.isa import Opcode
from pimdsl.target.listing import CoreListing

SCALAR_UNIT, VECTOR_UNIT, TRANSFER_UNIT, FIRST_GROUP = range(4)
"""What runs one instruction at a time. Each array group does, too. Copies count as transfers."""

_PAIRS_AT_ONCE = 1 << 16


class Reason(IntEnum):
    BUSY_UNIT = 0
    SHARED_ADDRESS = 1
    FULL_BUFFER = 2


class Holdups(NamedTuple):
    """For each row of a core's work. After the last row, a looping core starts again."""

    distances: Ints
    """How many rows later the first instruction comes that must wait for its end."""
    reasons: Ints


def execution_units(core: CoreListing, work: Work) -> Ints:
    """An `xdef` waits for its group too, so no crossbar is freed while it works."""
    groups = core.code["g2"][work.positions].astype(np.int64)
    uses_group = (work.units == Unit.MATRIX) | (work.opcodes == Opcode.XDEF)
    return np.select(
        [uses_group, work.units == Unit.SCALAR, work.units == Unit.VECTOR],
        [FIRST_GROUP + groups, SCALAR_UNIT, VECTOR_UNIT],
        TRANSFER_UNIT,
    )


def clash(ranges: tuple[Ints, Ints], some: Ints, others: Ints) -> NDArray[np.bool_]:
    """For rows broadcast against each other: whether one writes a byte that the other uses."""
    (starts, ends), found = ranges, np.zeros(np.broadcast(some, others).shape, bool)
    for a, b in ((0, 0), (0, 1), (0, 2), (1, 0), (2, 0)):  # operand 0 is the result
        found |= (starts[a][some] < ends[b][others]) & (starts[b][others] < ends[a][some])
    return found


def find_holdups(index: int, core: CoreListing, work: Work, chip: Chip) -> Holdups:
    count, entries = len(work.positions), chip.core_config.rob_size
    ranges = _known_ranges(index, core, work, chip) if entries > 1 and count else None
    if ranges is None:
        return Holdups(np.ones(count, np.int64), np.full(count, Reason.FULL_BUFFER))
    units, is_scalar = execution_units(core, work), work.units == Unit.SCALAR
    # The search ends within a round, since each instruction needs its own unit in the next.
    limit = min(entries, count + 1)
    distances, reasons = np.full(count, limit), np.full(count, Reason.FULL_BUFFER)
    rows, nearest = np.arange(count), 1
    while len(rows) and nearest < limit:
        tried = np.arange(nearest, min(limit, nearest + max(1, _PAIRS_AT_ONCE // len(rows))))
        own, later = rows[:, None], (rows[:, None] + tried) % count
        clashes = clash(ranges, own, later)
        # An `xdef` waits for its group, but runs on the scalar unit, and so waits for that too.
        waits = clashes | (units[own] == units[later]) | (is_scalar[own] & is_scalar[later])
        first, found = waits.argmax(axis=1), waits.any(axis=1)
        distances[rows[found]] = tried[first[found]]
        is_clash = clashes[found, first[found]]
        reasons[rows[found]] = np.where(is_clash, Reason.SHARED_ADDRESS, Reason.BUSY_UNIT)
        rows, nearest = rows[~found], int(tried[-1]) + 1
    # The scalar instructions after an `sld` need its value, and all else issues behind them.
    is_index = core.code["opcode"][work.positions] == Opcode.SLD
    distances[is_index], reasons[is_index] = 1, Reason.FULL_BUFFER
    return Holdups(distances, reasons)


def _known_ranges(
    index: int, core: CoreListing, work: Work, chip: Chip
) -> tuple[Ints, Ints] | None:
    try:
        return local_ranges(index, core, work.positions, chip)
    except PimError as error:
        note = f"core {index} is timed without overlap, since its addresses are not known: {error}"
        warnings.warn(note, PimNote, stacklevel=2)
        return None
