"""The blocking transfers of all cores, in each core's order, and whether they pair up."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.program_order import program_order
from pimdsl.dialects.diagnostics import IRError, place_of
from pimdsl.dialects.executions import Frame
from pimdsl.dialects.syntax import Ints

Describe = Callable[[Operation], tuple[bool, SSAValue, SSAValue] | None]
"""For a transfer: whether it sends, its data, and the index that names its partner."""

_NEARBY = 2
_MOST_SHOWN = 6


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
    def of(programs: Iterable[tuple[Frame, Sequence[int]]], describe: Describe) -> "Transfers":
        ops, tables = list[Operation](), [np.zeros((5, 0), np.int64)]
        for root, cores in programs:
            lengths, placed = program_order(root, lambda op: describe(op) is not None)
            tables.append(np.zeros((5, lengths.sum()), np.int64))
            for op, frame, positions in placed:
                sends, data, partner = describe(op) or ()
                columns = (
                    len(ops),
                    np.array(cores)[frame.lanes],
                    sends,
                    frame.sizes(data),
                    frame(partner),
                )
                tables[-1][:, positions] = np.broadcast_arrays(*columns)
                ops.append(op)
        table = np.concatenate(tables, axis=1)
        return Transfers(ops, *table[:, np.argsort(table[1], kind="stable")])

    def error(self, row: int, cause: str) -> IRError:
        return IRError(self.ops[self.op[row]], cause)

    def channel_order(self, peer: Ints) -> tuple[Ints, Ints, Ints]:
        """The sends and the receives, each sorted by channel and then in order; each row's channel."""
        ends = np.where(self.sends, (self.core, peer), (peer, self.core))
        channel = ends[0] * (ends.max(initial=0) + 1) + ends[1]
        rows = np.argsort(channel, kind="stable")
        return rows[self.sends[rows] == 1], rows[self.sends[rows] == 0], channel


class Pairing:
    """Checks transfers whose `partner` is the peer core."""

    def __init__(self, transfers: Transfers):
        self._all = transfers
        self._match = np.full(len(transfers.core), -1)

    def check(self) -> None:
        transfers = self._all
        for row in np.flatnonzero(transfers.partner == transfers.core)[:1].tolist():
            raise transfers.error(
                row, f"core {transfers.core[row]} cannot exchange data with itself"
            )
        self._pair()
        self._play()

    def _text(self, row: int) -> str:
        transfers = self._all
        verb, to = ("send", "to") if transfers.sends[row] else ("receive", "from")
        return f"{verb} {transfers.size[row]} elements {to} core {transfers.partner[row]}"

    def _number(self, row: int) -> int:
        return row - int(np.searchsorted(self._all.core, self._all.core[row]))

    def _name(self, row: int) -> str:
        return f"transfer {self._number(row)} of core {self._all.core[row]} ({self._text(row)})"

    def _pair(self) -> None:
        """On a channel, the nth send meets the nth receive."""
        transfers = self._all
        sends, receives, channel = transfers.channel_order(transfers.partner)
        for own, other in ((sends, receives), (receives, sends)):
            turn = np.arange(len(own)) - np.searchsorted(channel[own], channel[own])
            found = np.searchsorted(channel[other], channel[own]) + turn
            lonely = own[found >= np.searchsorted(channel[other], channel[own], "right")]
            if len(lonely):
                row, more = int(lonely[0]), f", nor do {len(lonely) - 1} more" * (len(lonely) > 1)
                raise transfers.error(
                    row, f"unmatched transfer: {self._name(row)} has no partner{more}"
                )
            self._match[own] = other[found]
        for row in sends[transfers.size[sends] != transfers.size[receives]][:1].tolist():
            partner = self._name(int(self._match[row]))
            raise transfers.error(row, f"unequal transfers: {self._name(row)} meets {partner}")

    def _play(self) -> None:
        cores, firsts = np.unique(self._all.core, return_index=True)
        index = np.searchsorted(cores, self._all.partner).tolist()
        at, ends, match = firsts.tolist(), [*firsts[1:].tolist(), len(index)], self._match.tolist()
        moved = list(range(len(cores)))
        while moved:
            core = moved.pop()
            while (
                at[core] < ends[core]
                and at[peer := index[at[core]]] == match[at[core]] < ends[peer]
            ):
                at[core], at[peer] = at[core] + 1, at[peer] + 1
                moved.append(peer)
        stuck = [core for core in range(len(cores)) if at[core] < ends[core]]
        if stuck:
            path = stuck[:1]
            while (peer := index[at[path[-1]]]) not in path:
                path.append(peer)
            raise self._deadlock([at[core] for core in path[path.index(peer) :]])

    def _deadlock(self, cycle: list[int]) -> IRError:
        transfers = self._all
        names = [f"core {transfers.core[row]}" for row in cycle]
        lines = [
            f"deadlock: {' waits for '.join([*names[:_MOST_SHOWN], *['...'] * (len(cycle) > _MOST_SHOWN), names[0]])}"
        ]
        for row in cycle[:_MOST_SHOWN]:
            lines.append(f"  core {transfers.core[row]}:")
            for near in range(max(row - _NEARBY, 0), min(row + _NEARBY + 1, len(transfers.core))):
                if transfers.core[near] == transfers.core[row]:
                    mark = "->" if near == row else "  "
                    lines.append(f"    {mark} {self._number(near)}: {self._text(near)}")
            partner = int(self._match[row])
            where = place_of(transfers.ops[transfers.op[partner]])
            lines.append(f"    its partner is {self._name(partner)}, at {where}")
        return transfers.error(cycle[0], "\n".join(lines))
