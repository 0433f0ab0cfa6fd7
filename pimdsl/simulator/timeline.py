"""What each core does when, and who sends what to whom."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.files import atomic_file
from pimdsl.simulator.trace import Trace
from pimdsl.simulator.work import PS_PER_NS, Ints, Unit, transfer_bytes
from pimdsl.target.isa import Opcode
from pimdsl.target.listing import Listing

GLOBAL_MEMORY = -1
"""Global memory, as a source or destination of traffic."""

SPAN = np.dtype([("start_ns", "f8"), ("end_ns", "f8"), ("activity", "u1"), ("layer", "i4")])
TRAFFIC = np.dtype([("source", "i4"), ("destination", "i4"), ("messages", "i8"), ("bytes", "i8")])


class Activity(IntEnum):
    COMPUTING = 0
    TRANSFERRING = 1
    WAITING = 2


@dataclass(frozen=True, eq=False)
class Timeline:
    spans: tuple[NDArray[np.void], ...]
    """For each core, `SPAN` records from 0 to its end, without gaps. A layer of -1 is none."""
    traffic: NDArray[np.void]
    """A `TRAFFIC` record for each pair of nodes that exchange data."""
    layer_names: tuple[str, ...]


def build_timeline(listing: Listing, traces: Sequence[Trace]) -> Timeline:
    traffic = [row for core, trace in enumerate(traces) for row in _traffic(listing, core, trace)]
    return Timeline(tuple(map(_spans, traces)), np.array(traffic, TRAFFIC), listing.layer_names)


def write_chrome_trace(timeline: Timeline, path: str | Path) -> None:
    """A file for Perfetto or `chrome://tracing`, with a row for each busy core."""
    with atomic_file(path) as stream:
        stream.write(b'{"displayTimeUnit": "ns", "traceEvents": [')
        separator = "\n"
        for core, spans in enumerate(timeline.spans):
            if len(spans):
                events = _trace_events(core, spans, timeline.layer_names)
                stream.write((separator + json.dumps(list(events))[1:-1]).encode())
                separator = ",\n"
        stream.write(b"\n]}\n")


def _trace_events(core: int, spans: NDArray[np.void], names: Sequence[str]) -> Iterator[Any]:
    row = {"pid": 0, "tid": core}
    yield row | {"ph": "M", "name": "thread_name", "args": {"name": f"core {core}"}}
    for start, end, activity, layer in spans.tolist():
        category = Activity(activity).name.lower()
        name = category if layer < 0 else f"{names[layer]} ({category})"
        microseconds = {"ts": round(start / 1000, 6), "dur": round((end - start) / 1000, 6)}
        yield row | {"ph": "X", "name": name, "cat": category} | microseconds


def _spans(trace: Trace) -> NDArray[np.void]:
    """Neighbouring stretches of one kind and layer are joined."""
    ends, rows, is_waiting = trace.stretches
    is_transfer = trace.work.units[rows] >= Unit.GLOBAL_MEMORY
    busy = np.where(is_transfer, Activity.TRANSFERRING, Activity.COMPUTING)
    activities = np.where(is_waiting, Activity.WAITING, busy)
    lasting = np.diff(ends, prepend=0) > 0
    ends, activities, layers = ends[lasting], activities[lasting], trace.work.layers[rows[lasting]]
    last = (np.diff(activities, append=-1) != 0) | (np.diff(layers, append=-2) != 0)
    spans = np.zeros(np.count_nonzero(last), SPAN)
    spans["end_ns"] = ends[last] / PS_PER_NS
    spans["start_ns"][1:] = spans["end_ns"][:-1]
    spans["activity"], spans["layer"] = activities[last], layers[last]
    return spans


def _traffic(listing: Listing, core: int, trace: Trace) -> Iterator[tuple[int, int, int, int]]:
    def rows(opcode: Opcode) -> tuple[Ints, Ints]:
        code = listing.cores[core].code.take(trace.work.positions[trace.work.opcodes == opcode])
        return code["r2"], transfer_bytes(code)

    peers, sizes = rows(Opcode.SEND)
    messages, volumes = np.bincount(peers), np.bincount(peers, sizes)
    for peer in np.flatnonzero(messages).tolist():
        yield core, peer, messages[peer], int(volumes[peer])
    for opcode, ends in ((Opcode.LD, (GLOBAL_MEMORY, core)), (Opcode.ST, (core, GLOBAL_MEMORY))):
        _, sizes = rows(opcode)
        if len(sizes):
            yield *ends, len(sizes), int(sizes.sum())
