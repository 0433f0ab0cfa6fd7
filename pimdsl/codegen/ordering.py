"""Reordering each core's instructions, for a chip that overlaps them.

A core issues in order, so an instruction that has to wait holds up all behind it. Here each call
waits for the one before, on the same array group, and each addition and transfer likewise:

    as emitted    call call  add add  recv recv     one unit works at a time
    reordered     call add recv  add recv  call     all three work at once

This is list scheduling in simulated time, on all cores together. A core takes the oldest of its
next few instructions that could start at once, and a transfer can start when both its ends can.
A call of an array group passes nothing. It is slow, so it would keep the reorder buffer from
emptying, and hold up what it had passed.

Instructions that share an address keep their order, and so do a core's transfers. So no value
changes, and the transfers still follow one global order, which cannot deadlock.
"""

from bisect import insort
from dataclasses import replace
from heapq import heappop, heappush
from itertools import pairwise

import numpy as np

from pimdsl.simulator.accesses import local_ranges
from pimdsl.simulator.engines.hazards import FIRST_GROUP, clash, execution_units
from pimdsl.simulator.work import Ints, Unit, Work, measure, picoseconds
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Costs
from pimdsl.target.isa import Opcode
from pimdsl.target.listing import CoreListing, Listing

_WINDOW = 32
"""An instruction passes fewer than this many. More gained nothing on the benchmark networks."""
_NOBODY, _NEVER = -1, 1 << 62


def overlapping_order(listing: Listing, chip: Chip) -> list[list[int]]:
    """For each core, the numbers of its instructions other than scalar ones, in their new order."""
    listing = replace(listing, cores=tuple(map(_without_slds, listing.cores)))
    works = measure(listing, chip)
    cores = [_Core(index, core, works[index], chip) for index, core in enumerate(listing.cores)]
    agenda = [(0, core.index) for core in cores]

    def look_again(core: _Core, time: int) -> None:
        core.next_look = time
        if time < _NEVER:
            heappush(agenda, (time, core.index))

    while agenda:
        now, index = heappop(agenda)
        core = cores[index]
        if now != core.next_look:
            continue
        row, soonest = core.choose(now, cores)
        if row == _NOBODY:
            look_again(core, soonest)  # or else a partner issues its transfer for it
        elif core.peers[row] == _NOBODY:
            look_again(core, core.issue(row, now, core.times[row]))
        else:
            peer = cores[core.peers[row]]
            ends = (core, row), (peer, peer.next_transfer())
            (sender, send), (receiver, receive) = ends if core.sends[row] else ends[::-1]
            arrival = sender.times[send] + sender.journeys[send] + receiver.times[receive]
            look_again(sender, sender.issue(send, now, sender.times[send]))
            look_again(receiver, receiver.issue(receive, now, arrival))
    assert all(len(core.order) == len(core.times) for core in cores), "pim-verify found no deadlock"
    return [core.order for core in cores]


def _without_slds(core: CoreListing) -> CoreListing:
    """An `sld` moves with its `ld`, so it counts as a scalar instruction under any rules."""
    if not (is_sld := core.code["opcode"] == Opcode.SLD).any():
        return core
    code = core.code.copy()
    code["opcode"][is_sld] = Opcode.SLDI
    return replace(core, code=code)


class _Core:
    """Times are in ps, and leave out the queues of memories and links."""

    def __init__(self, index: int, core: CoreListing, work: Work, chip: Chip) -> None:
        self.index, self.next_look = index, 0
        self.order: list[int] = []
        costs, self._entries = Costs(chip), chip.core_config.rob_size
        self._cycle, issue = picoseconds([costs.cycle, costs.issue]).tolist()
        is_send, is_receive = work.opcodes == Opcode.SEND, work.opcodes == Opcode.RECV
        peers = np.where(is_send | is_receive, core.code["r2"][work.positions], _NOBODY)
        # A send goes on after a flit each way and its read, and a receive adds only its write.
        network = np.select([is_send, is_receive], [2 * work.travel, 0], work.travel + work.remote)
        self.times: list[int] = (issue + work.before + network + work.after).tolist()
        self.journeys: list[int] = work.remote.tolist()
        self.peers: list[int] = peers.tolist()
        self.sends: list[bool] = is_send.tolist()
        units = execution_units(core, work)
        self._units: list[int] = units.tolist()
        self._unit_free = [0] * (FIRST_GROUP + len(core.crossbars))

        # Copies run on the transfer unit, but in a chain of their own, so they may pass transfers.
        chains = np.where(work.units == Unit.LOCAL_COPY, len(self._unit_free), units)
        earlier, later = _dependencies(chains, local_ranges(index, core, work.positions, chip))
        bounds, flat = np.searchsorted(earlier, np.arange(len(units) + 1)).tolist(), later.tolist()
        self._successors = [flat[start:end] for start, end in pairwise(bounds)]
        self._missing: list[int] = np.bincount(later, minlength=len(units)).tolist()
        self._ready = [row for row, missing in enumerate(self._missing) if not missing]
        """The rows whose predecessors have all been issued, oldest first."""
        self._inputs_at = [0] * len(units)
        self._retired: list[int] = []
        self._can_issue = 0

    def next_transfer(self) -> int:
        for row in self._ready:
            if self.peers[row] != _NOBODY:
                return row
        return _NOBODY

    def choose(self, now: int, cores: "list[_Core]") -> tuple[int, int]:
        """The row to issue now, if any, and else when one might be ready."""
        soonest = _NEVER
        for row in self._ready:
            start = self._start(row)
            if start > now:
                soonest = min(soonest, start)
            elif self.peers[row] == _NOBODY or cores[self.peers[row]]._meets(self.index, now):
                return row, now
        return _NOBODY, soonest

    def _start(self, row: int) -> int:
        unit = self._units[row]
        if row - self._ready[0] >= (_WINDOW if unit < FIRST_GROUP else 1):
            return _NEVER
        return max(self._inputs_at[row], self._unit_free[unit], self._can_issue)

    def _meets(self, partner: int, now: int) -> bool:
        row = self.next_transfer()
        return row != _NOBODY and self.peers[row] == partner and self._start(row) <= now

    def issue(self, row: int, now: int, duration: int) -> int:
        """Gives when the core can issue again."""
        end, retired = now + duration, self._retired
        self.order.append(row)
        self._ready.remove(row)
        self._unit_free[self._units[row]] = end
        for later in self._successors[row]:
            self._inputs_at[later] = max(self._inputs_at[later], end)
            self._missing[later] -= 1
            if not self._missing[later]:
                insort(self._ready, later)
        retired.append(max(end, retired[-1]) if retired else end)
        entry_free = retired[-self._entries] if len(retired) >= self._entries else 0
        self._can_issue = max(now + self._cycle, entry_free)
        return self._can_issue


def _dependencies(chains: Ints, ranges: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    """Pairs of rows that must keep their order, sorted by the earlier one.

    The rows of a chain keep theirs, so a row needs only its nearest clash in each other chain. One
    beyond the window needs no pair, since it is issued before the row is looked at.
    """
    rows = np.arange(len(chains))[:, None]
    window = np.maximum(rows - np.arange(1, _WINDOW), 0)
    later, column = np.nonzero(clash(ranges, window, rows) & (chains[window] != chains[rows]))
    earlier = window[later, column]
    nearest = np.unique(later * (chains.max(initial=0) + 1) + chains[earlier], return_index=True)[1]
    by_chain = np.argsort(chains, kind="stable")
    is_linked = np.diff(chains[by_chain]) == 0
    earlier = np.append(by_chain[:-1][is_linked], earlier[nearest])
    later = np.append(by_chain[1:][is_linked], later[nearest])
    order = np.argsort(earlier, kind="stable")
    return earlier[order], later[order]
