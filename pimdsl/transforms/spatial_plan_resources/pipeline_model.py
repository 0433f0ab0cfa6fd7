"""The latency of a pipeline in which each row starts when its input rows exist."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pimdsl.transforms.spatial_plan_resources.network import Stage

Times = NDArray[np.float64]


class Run(NamedTuple):
    """For each stage: when it starts and ends, and its steps and intervals on the critical path."""

    starts: Times
    ends: Times
    steps: Times
    intervals: Times


class PipelineModel:
    """Each stage has a `step`, from a row's inputs to its end, and an `interval` between rows."""

    def __init__(self, stages: Sequence[Stage]):
        index = {stage: position for position, stage in enumerate(stages)}
        self._rows = [np.arange(len(stage.needs)) for stage in stages]
        self._feeds = [
            [
                (index[source], np.ceil(stage.needs * len(source.needs) - 1e-9).astype(int) - 1)
                for source in stage.sources
            ]
            for stage in stages
        ]

    def run(self, steps: Times, intervals: Times) -> Run:
        ends, slacks = [], []
        for feeds, rows, step, interval in zip(
            self._feeds, self._rows, steps.tolist(), intervals.tolist(), strict=True
        ):
            paced = rows * interval
            arrival = 0.0
            for source, needed in feeds:
                arrival = np.maximum(arrival, ends[source][needed])
            slacks.append(arrival - paced)
            ends.append(np.maximum.accumulate(slacks[-1]) + (paced + step))
        starts, lasts = np.array([(a[0], b[-1]) for a, b in zip(slacks, ends, strict=True)]).T
        run = Run(starts, lasts, np.zeros(len(ends)), np.zeros(len(ends)))
        stage = int(lasts.argmax())
        row = len(ends[stage]) - 1
        while True:
            first = int(slacks[stage][: row + 1].argmax())
            run.steps[stage], run.intervals[stage] = 1, row - first
            if not self._feeds[stage]:
                return run
            _, stage, row = max(
                (ends[source][needed[first]], source, int(needed[first]))
                for source, needed in self._feeds[stage]
            )
