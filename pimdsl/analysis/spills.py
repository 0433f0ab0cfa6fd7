"""What the cores of a bufferized function spill, layer by layer."""

from collections import defaultdict

import numpy as np
from xdsl.dialects.func import FuncOp

from pimdsl.analysis.accesses import accesses, cores_of, frame_of, is_copy
from pimdsl.analysis.liveness import users_of
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.pim.spilling import spill_areas
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.elements import bytes_of, bytes_per_element

SPILL_FIGURES = ("bytes", "stored_bytes", "loaded_bytes")
"""Of a layer's spill areas on all cores: their size, and their traffic for one sample."""


def spill_records(function: FuncOp) -> list[dict[str, int | str]]:
    """One for each layer that spills: its `name`, and the `SPILL_FIGURES`."""
    chip = chip_of(function)
    totals = defaultdict[str, np.ndarray](lambda: np.zeros(len(SPILL_FIGURES), np.int64))
    for core in cores_of(function):
        # An area that other instructions read is there for a look-up, and not for lack of room.
        areas = [area for area in spill_areas(core) if all(map(is_copy, users_of(area.result)))]
        frames = dict(frame_of(core).walk()) if areas else {}
        for area in areas:
            own, width = totals[layer_of(area) or ""], bytes_per_element(area.result, chip)
            own[0] += len(core.core_ids) * bytes_of(area.result, chip)
            for copy in users_of(area.result):
                written = accesses(copy, frames[copy]).written
                assert written is not None
                own[1 if written.buffer is area.result else 2] += written.length.sum() * width
    return [
        {"name": name, **dict(zip(SPILL_FIGURES, own.tolist(), strict=True))}
        for name, own in totals.items()
    ]
