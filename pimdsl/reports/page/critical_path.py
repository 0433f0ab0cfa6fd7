"""The chain of instructions that sets the latency.

It is traced backward from the last instruction to end, each time to the one that held it up. Where
a core had to wait for its partner in a transfer, the chain goes on at that partner.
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
    traces, late = timing.traces, _late_partners(timing)
    durations = [np.zeros(len(trace.ends)) for trace in traces]
    legs: list[tuple[int, float, float]] = []
    core = max(range(len(traces)), key=lambda index: traces[index].end)
    time = leg_end = traces[core].end
    row = int(traces[core].ends.argmax()) if time else -1
    while row >= 0:
        partner, partner_row = late[core][:, row].tolist()
        if traces[partner].starts[partner_row] >= time:
            partner, partner_row = core, row  # the chain needs only its issue, not its end
        start = int(traces[partner].starts[partner_row])
        durations[core][row] += (time - start) / PS_PER_NS
        time, row = start, int(traces[partner].causes[partner_row])
        if partner != core or row < 0:
            legs.append((core, time / PS_PER_NS, leg_end / PS_PER_NS))
            core, leg_end = partner, time
    time_ns = np.zeros((1 + len(timing.listing.layer_names), len(Unit)))
    for trace, own in zip(traces, durations, strict=True):
        np.add.at(time_ns, (trace.work.layers + 1, trace.work.units), own)
    return CriticalPath(legs[::-1], time_ns)


def _late_partners(timing: Timing) -> list[Ints]:
    """For each core and row: the core and row of a later partner that it waits for, or its own."""
    traces = timing.traces
    sends, receives = _channels(timing, Opcode.SEND), _channels(timing, Opcode.RECV)
    found = [
        np.stack([np.full(len(trace.ends), core), np.arange(len(trace.ends))])
        for core, trace in enumerate(traces)
    ]
    for (sender, receiver), sent in sends.items():
        ends = (sender, sent), (receiver, receives[receiver, sender])
        for (core, rows), (partner, partner_rows) in (ends, ends[::-1]):
            is_late = traces[partner].starts[partner_rows] > traces[core].starts[rows]
            is_late &= traces[core].waits[rows] > 0
            found[core][0, rows[is_late]] = partner
            found[core][1, rows[is_late]] = partner_rows[is_late]
    return found


def _channels(timing: Timing, opcode: Opcode) -> dict[tuple[int, int], Ints]:
    """By core and peer, the rows of the work. The nth send meets the nth receive."""
    found = defaultdict[tuple[int, int], list[int]](list)
    for core, trace in enumerate(timing.traces):
        rows = np.flatnonzero(trace.work.opcodes == opcode)
        peers = timing.listing.cores[core].code["r2"][trace.work.positions[rows]]
        for row, peer in zip(rows.tolist(), peers.tolist(), strict=True):
            found[core, peer].append(row)
    return {channel: np.array(rows) for channel, rows in found.items()}
