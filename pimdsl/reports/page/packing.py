"""The timeline in few bytes. Spans are exact where they fit, and else short neighbours merge."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.simulator.timeline import Activity

MOST_BYTES = 2_400_000
MOST_SEGMENTS = 1_200_000
"""Unpacked, they must also leave the browser quick."""

_WHOLE = 255
_SEGMENT = np.dtype([("ns", "<f4"), ("layer", "<i4"), ("computing", "u1"), ("transferring", "u1")])


def packed_timeline(spans: Sequence[NDArray[np.void]]) -> dict[str, Any]:
    """`data` holds each column of `_SEGMENT` in turn, for all cores, deflated. See `lanes.js`."""
    grain, total = 0.0, sum(float(own["end_ns"][-1:].sum()) for own in spans)
    while True:
        segments = [_segments(own, grain) for own in spans]
        if sum(map(len, segments)) <= MOST_SEGMENTS:
            joined = np.concatenate(segments)
            data = zlib.compress(b"".join(joined[name].tobytes() for name in _SEGMENT.names or ()))
            if len(data) <= MOST_BYTES:
                text = base64.b64encode(data).decode()
                return {"counts": list(map(len, segments)), "grain_ns": grain, "data": text}
        grain = grain * 1.5 or total / MOST_SEGMENTS


def _segments(spans: NDArray[np.void], grain: float) -> NDArray[np.void]:
    """Spans that lie within one multiple of `grain` and the next become one segment."""
    if not len(spans):
        return np.zeros(0, _SEGMENT)
    lengths, firsts = spans["end_ns"] - spans["start_ns"], np.arange(len(spans))
    if grain:
        crosses = spans["start_ns"] // grain != spans["end_ns"] // grain
        firsts = np.flatnonzero(crosses | np.append(True, crosses[:-1]))
    segments = np.zeros(len(firsts), _SEGMENT)
    segments["ns"] = totals = np.add.reduceat(lengths, firsts)
    for activity in (Activity.COMPUTING, Activity.TRANSFERRING):
        own = np.add.reduceat(lengths * (spans["activity"] == activity), firsts)
        segments[activity.name.lower()] = np.rint(own / totals * _WHOLE)
    # A segment takes the layer of its longest span of work.
    member = np.searchsorted(firsts, np.arange(len(spans)), "right")
    ranked = np.lexsort((lengths * (spans["activity"] != Activity.WAITING), member))
    segments["layer"] = spans["layer"][ranked[np.append(firsts[1:], len(spans)) - 1]]
    return segments
