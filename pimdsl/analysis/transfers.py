"""The blocking transfers of all cores, in each core's order."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.program_order import program_order
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame
from pimdsl.ir.syntax import Ints


class End(NamedTuple):
    """One side of a transfer."""

    sends: bool
    data: SSAValue
    partner: SSAValue
    """The index that names the other side: a core, or an exchange."""


Ends = Mapping[type[Operation], Callable[[Any], End]]


@dataclass
class Transfers:
    """A row for each transfer, core by core."""

    ops: list[Operation]
    op: Ints
    core: Ints
    sends: Ints
    size: Ints
    partner: Ints

    @staticmethod
    def of(programs: Iterable[tuple[Frame, Sequence[int]]], ends: Ends) -> "Transfers":
        ops, tables = list[Operation](), [np.zeros((5, 0), np.int64)]
        for root, cores in programs:
            lengths, placed = program_order(root, lambda op: type(op) in ends)
            tables.append(np.zeros((5, lengths.sum()), np.int64))
            for op, frame, positions in placed:
                sends, data, partner = ends[type(op)](op)
                core, size = np.take(cores, frame.lanes), frame.sizes(data)
                columns = frame(len(ops)), core, frame(int(sends)), size, frame(partner)
                tables[-1][:, positions] = columns
                ops.append(op)
        table = np.concatenate(tables, axis=1)
        return Transfers(ops, *table[:, np.argsort(table[1], kind="stable")])

    def error(self, row: int, cause: str) -> IRError:
        return IRError(self.ops[self.op[row]], cause)

    def channel_order(self, peer: Ints) -> tuple[Ints, Ints, Ints]:
        """The sends and the receives, each by channel and then in order; each row's channel."""
        ends = np.where(self.sends, (self.core, peer), (peer, self.core))
        channel = ends[0] * (ends.max(initial=0) + 1) + ends[1]
        rows = np.argsort(channel, kind="stable")
        return rows[self.sends[rows] == 1], rows[self.sends[rows] == 0], channel
