"""The pass from exchanges, which name each other, to transfers that name a core."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.transfers import End, Ends, Transfers
from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Linear
from pimdsl.building.phases import merge_phases
from pimdsl.building.rewriting import erase_dead_ops, replace_keeping_origin
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import LookupOp, table_of
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial import DeferredCommunicationOp, DeferredSourceOp
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.syntax import Ints

_SPARSEST_IDS = 1 << 22
_ENDS: Ends = {
    DeferredSourceOp: lambda op: End(True, op.data, op.exchange),
    DeferredCommunicationOp: lambda op: End(False, op.result, op.exchange),
}


class Exchanges:
    """The core at each end of each exchange."""

    def __init__(self, transfers: Transfers):
        self.transfers = transfers
        self._numbers = {op: number for number, op in enumerate(transfers.ops)}
        self._ids, which = np.unique(transfers.partner, return_inverse=True)
        self._cores = np.full((2, len(self._ids)), -1)
        self._cores[transfers.sends, which] = transfers.core
        peer = self._cores[1 - transfers.sends, which]
        self._refuse(self._cores[transfers.sends, which] != transfers.core, "is on several cores")
        self._refuse(peer < 0, "has no other side")
        self._refuse(peer == transfers.core, "stays on one core; use the value itself")
        sends, receives, _ = transfers.channel_order(peer)
        balance = np.bincount(which, 2 * transfers.sends - 1)
        self._refuse(balance[which] != 0, "is not taken as often as it is handed over")
        crossed = np.zeros(len(peer), bool)
        crossed[receives] = which[sends] != which[receives]
        self._refuse(crossed, "is taken out of turn; both cores must keep the same order")

    def _refuse(self, rows: NDArray[np.bool_], cause: str) -> None:
        for row in np.flatnonzero(rows)[:1].tolist():
            raise self.transfers.error(row, f"exchange {self.transfers.partner[row]} {cause}")

    def ids_of(self, op: Operation) -> Ints:
        """The exchange in each execution of an op."""
        return self.transfers.partner[self.transfers.op == self._numbers.get(op, -1)]

    def peers(self, ids: Ints, *, of_sender: bool) -> Ints:
        """The other core of each exchange, and any core for an id that names none."""
        found = np.minimum(np.searchsorted(self._ids, ids), len(self._ids) - 1)
        return self._cores[int(not of_sender)][found]


def _realize(op: DeferredSourceOp | DeferredCommunicationOp, exchanges: Exchanges) -> None:
    """Replaces the id of an exchange by the core at its other end."""
    emit = Emitter(InsertPoint.before(op))
    peer = emit.index(_peer(emit, op, exchanges))
    if isinstance(op, DeferredSourceOp):
        replace_keeping_origin(op, spatial.ChannelSendOp(op.data, peer))
    else:
        new = spatial.ChannelReceiveOp(peer, op.result.type, op.dynamic_sizes)
        replace_keeping_origin(op, new)


def _peer(
    emit: Emitter, op: DeferredSourceOp | DeferredCommunicationOp, exchanges: Exchanges
) -> Linear:
    ids, exchange = exchanges.ids_of(op), op.exchange
    if not len(ids):
        return Linear()
    peers = partial(exchanges.peers, of_sender=isinstance(op, DeferredSourceOp))
    if len(cores := np.unique(peers(ids))) == 1:
        return Linear.of(cores[0])
    if isinstance(exchange, OpResult) and isinstance(lookup := exchange.op, LookupOp):
        return emit.lookup(
            lookup.row, peers(table_of(lookup.table)[:, exchange.index].astype(int))
        )[0]
    first, last = int(ids.min()), int(ids.max())
    if last - first > _SPARSEST_IDS:
        raise IRError(op, "its ids are too far apart; number the exchanges consecutively")
    return emit.lookup(Linear.of(exchange) - first, peers(np.arange(first, last + 1)))[0]


@dataclass(frozen=True)
class SpatialRealizeCommunicationPass(ModulePass):
    """Turns each exchange into a `channel_send` and a `channel_receive`.

    A channel delivers in order, so the two cores must take their exchanges in the same order.

    ```mlir
    func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
      spat.scheduled_compute cores [0] (%v = %x : tensor<8xf32>) {
        %id = arith.constant 7 : index
        spat.deferred_source %v as %id : tensor<8xf32>
        spat.yield
      }
      %y = spat.scheduled_compute cores [1] -> tensor<8xf32> {
        %id = arith.constant 7 : index
        %v = spat.deferred_communication %id : tensor<8xf32>
        spat.yield %v : tensor<8xf32>
      }
      func.return %y : tensor<8xf32>
    }
    ```
    """

    name = "spatial-realize-communication"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        computes = [each for each in function.body.ops if isinstance(each, ScheduledOp)]
        for compute in computes:
            merge_phases(compute)
        transfers = Transfers.of(((each.frame(), each.places or []) for each in computes), _ENDS)
        exchanges = Exchanges(transfers)
        for inner in [inner for compute in computes for inner in compute.walk()]:
            if isinstance(inner, DeferredSourceOp | DeferredCommunicationOp):
                _realize(inner, exchanges)
        erase_dead_ops(function)
