"""The chain of instructions that sets the latency.

It is traced backward from the last instruction to end. Where a core had to wait for its partner in
a transfer, the chain goes on at that partner.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.simulator.timing import Timing
from pimdsl.simulator.work import PS_PER_NS, Ints, Unit
from pimdsl.target.isa import Opcode


class CriticalPath(NamedTuple):
    legs: list[tuple[int, float, float]]
    """The core, start and end of each stretch, in ns. They lie end to end from 0 to the latency."""
    time_ns: NDArray[np.float64]
    """A row for no layer and then for each layer, and a column for each `Unit`."""


def critical_path(timing: Timing) -> CriticalPath:
    traces = timing.traces
    starts = [np.append(0, trace.ends) for trace in traces]
    late = _late_partners(timing, starts)
    durations = [np.zeros(len(trace.ends)) for trace in traces]
    legs: list[tuple[int, float, float]] = []
    core = max(range(len(traces)), key=lambda index: starts[index][-1])
    end = len(traces[core].ends)
    while end:
        rows, partners, partner_rows = late[core]
        at = int(np.searchsorted(rows, end)) - 1
        first, partner, row = (0, core, 0) if at < 0 else (rows[at], partners[at], partner_rows[at])
        times = np.append(starts[partner][row], starts[core][first + 1 : end + 1]) / PS_PER_NS
        durations[core][first:end] = np.diff(times)
        legs.append((int(core), float(times[0]), float(times[-1])))
        core, end = partner, row
    time_ns = np.zeros((1 + len(timing.listing.layer_names), len(Unit)))
    for trace, own in zip(traces, durations, strict=True):
        np.add.at(time_ns, (trace.work.layers + 1, trace.work.units), own)
    return CriticalPath(legs[::-1], time_ns)


def _late_partners(timing: Timing, starts: list[Ints]) -> list[Ints]:
    """For each core: the rows at which it waits for a later partner, that core, and its row."""
    sends, receives = _channels(timing, Opcode.SEND), _channels(timing, Opcode.RECV)
    found = [[np.zeros((3, 0), np.int64)] for _ in starts]
    for (sender, receiver), sent in sends.items():
        ends = (sender, sent), (receiver, receives[receiver, sender])
        for (core, rows), (partner, partner_rows) in (ends, ends[::-1]):
            is_late = starts[partner][partner_rows] > starts[core][rows]
            is_late &= timing.traces[core].waits[rows] > 0
            found[core].append(np.stack([rows, rows * 0 + partner, partner_rows])[:, is_late])
    tables = (np.concatenate(own, axis=1) for own in found)
    return [table[:, np.argsort(table[0])] for table in tables]


def _channels(timing: Timing, opcode: Opcode) -> dict[tuple[int, int], Ints]:
    """By core and peer, the rows of the work. The nth send meets the nth receive."""
    found = defaultdict[tuple[int, int], list[int]](list)
    for core, trace in enumerate(timing.traces):
        rows = np.flatnonzero(trace.work.opcodes == opcode)
        peers = timing.listing.cores[core].code["r2"][trace.work.positions[rows]]
        for row, peer in zip(rows.tolist(), peers.tolist(), strict=True):
            found[core, peer].append(row)
    return {channel: np.array(rows) for channel, rows in found.items()}
