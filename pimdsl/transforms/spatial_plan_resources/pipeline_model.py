"""The latency of a pipeline in which each row starts when its input rows exist.

An actor's `step` is the time from a row's start to its end, and its `interval` the least time from
one row's start to the next. Say that its input rows arrive at 0, 1 and 9, and both are 3:

    row 0 runs from 0 to 3, row 1 from 3 to 6 (it waits for row 0), and row 2 from 9 to 12

That is, start[r] = max(arrival[r], start[r - 1] + interval). With r x interval taken from both
sides, this is a running maximum, which numpy computes for all rows at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.transforms.spatial_plan_resources.network import Actor

Times = NDArray[np.float64]


class Run(NamedTuple):
    """For each actor: when it starts and ends, in ns, and each row's end and delay."""

    starts: Times
    ends: Times
    row_ends: list[Times]
    delays: list[Times]


class PipelineModel:
    def __init__(self, actors: Sequence[Actor]):
        index = {actor: position for position, actor in enumerate(actors)}
        self._rows = [np.arange(actor.rows) for actor in actors]
        self._feeds = [
            [
                (index[source], np.ceil(actor.needs * source.rows - 1e-9).astype(int) - 1)
                for source in actor.sources
                if source in index  # An earlier phase has made all its rows.
            ]
            for actor in actors
        ]
        """For each actor: its sources, each with its last row that each of the actor's needs."""

    def run(self, steps_ns: Times, intervals_ns: Times) -> Run:
        row_ends, delays = [], []
        for feeds, rows, step, interval in zip(
            self._feeds, self._rows, steps_ns.tolist(), intervals_ns.tolist(), strict=True
        ):
            # A row's delay is how much later its inputs arrive than it would start at full pace.
            full_pace, arrival = rows * interval, 0.0
            for source, needed in feeds:
                arrival = np.maximum(arrival, row_ends[source][needed])
            delays.append(arrival - full_pace)
            row_ends.append(np.maximum.accumulate(delays[-1]) + (full_pace + step))
        starts, ends = np.array([each[0] for each in delays]), np.array([e[-1] for e in row_ends])
        return Run(starts, ends, row_ends, delays)

    def critical_path(self, run: Run) -> Times:
        """Each actor's steps, and its intervals, on the way back from the last row of all."""
        actor, row_ends, delays = int(run.ends.argmax()), run.row_ends, run.delays
        counts, row = np.zeros((2, len(delays))), len(delays[actor]) - 1
        while True:
            # Rows have followed each other at full pace since the one with the greatest delay.
            waited = int(delays[actor][: row + 1].argmax())
            counts[:, actor] = 1, row - waited
            if not self._feeds[actor]:
                return counts
            _, actor, row = max(
                (row_ends[source][needed[waited]], source, int(needed[waited]))
                for source, needed in self._feeds[actor]
            )
