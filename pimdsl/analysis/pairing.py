"""Whether the transfers of all cores pair up, and run to their end."""

import numpy as np

from pimdsl.analysis.transfers import Transfers
from pimdsl.ir.diagnostics import IRError, place_of

_NEARBY = 2
_MOST_SHOWN = 6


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
        """Lets any two cores that wait for each other go on, until none can."""
        cores, firsts = np.unique(self._all.core, return_index=True)
        index = np.searchsorted(cores, self._all.partner).tolist()
        at, ends, match = firsts.tolist(), [*firsts[1:].tolist(), len(index)], self._match.tolist()
        moved = list(range(len(cores)))
        while moved:
            core = moved.pop()
            while (row := at[core]) < ends[core] and at[peer := index[row]] == match[row]:
                at[core], at[peer] = row + 1, match[row] + 1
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
        shown = names if len(names) <= _MOST_SHOWN else [*names[:_MOST_SHOWN], "..."]
        lines = [f"deadlock: {' waits for '.join([*shown, names[0]])}"]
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
