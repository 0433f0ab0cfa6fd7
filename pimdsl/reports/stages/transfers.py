"""`transfers`: each exchange between two cores, with the layers and lanes behind it."""

from collections import Counter, defaultdict

import numpy as np
from xdsl.dialects.func import FuncOp

from pimdsl.dialects.pim.constants import table_of
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.spatial import DeferredCommunicationOp, DeferredSourceOp
from pimdsl.dialects.spatial.communication import EXCHANGE_COLUMNS
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.ir.diagnostics import layer_of
from pimdsl.ir.elements import bytes_per_element
from pimdsl.ir.executions import Frame
from pimdsl.reports.text import csv_text
from pimdsl.target.chip import Chip

_ENDS = [f"{end}_{what}" for end in ("producer", "consumer") for what in ("core", "layer", "lane")]
_COLUMNS = ("id", *_ENDS, "offset", "elements", "bytes", "messages")


class _Exchanges:
    """The ops give cores, layers and sizes. Only their tables, which are optional, give lanes."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self.rows = defaultdict[int, dict[str, object]](dict)
        self.elements, self.bytes, self.messages = Counter[int](), Counter[int](), Counter[int]()

    def add(
        self, op: DeferredSourceOp | DeferredCommunicationOp, frame: Frame, cores: list[int]
    ) -> None:
        ids, layer = frame(op.exchange).tolist(), layer_of(op)
        end = "producer" if isinstance(op, DeferredSourceOp) else "consumer"
        for number, core in zip(ids, np.take(cores, frame.lanes).tolist(), strict=True):
            self.rows[number] |= {f"{end}_core": core, f"{end}_layer": layer}
        if isinstance(op, DeferredSourceOp):
            return
        self.messages.update(ids)
        width = bytes_per_element(op.result, self._chip)
        for number, size in zip(ids, frame.sizes(op.result).tolist(), strict=True):
            self.elements[number] += size
            self.bytes[number] += size * width
        for row in [] if op.table is None else table_of(op.table).tolist():
            stated = dict(zip(EXCHANGE_COLUMNS, row, strict=True))
            self.rows[stated["id"]] = stated | self.rows[stated["id"]]


def transfer_table(function: FuncOp) -> dict[str, str]:
    exchanges = _Exchanges(chip_of(function))
    for compute in function.body.ops:
        if isinstance(compute, ScheduledOp):
            for op, frame in (each for phase in compute.frames() for each in phase.walk()):
                if isinstance(op, DeferredSourceOp | DeferredCommunicationOp):
                    exchanges.add(op, frame, compute.places or [])
    rows = (
        (
            *(number, *map(exchanges.rows[number].get, (*_ENDS, "offset"))),
            *(elements, exchanges.bytes[number], exchanges.messages[number]),
        )
        for number, elements in sorted(exchanges.elements.items())
    )
    return {"transfers.csv": csv_text(_COLUMNS, rows)}
