"""The pass from exchanges, which name each other, to transfers that name a core."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import OpResult
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.stage_guard import works_on
from pimdsl.analysis.transfers import End, Ends, Transfers
from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Linear
from pimdsl.building.phases import merge_phases
from pimdsl.building.rewriting import apply_patterns, erase_dead_ops, replace_keeping_origin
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
        by_op = transfers.partner[np.argsort(transfers.op, kind="stable")]
        ends = np.cumsum(np.bincount(transfers.op, minlength=len(transfers.ops)))
        self._ids_of = dict(zip(transfers.ops, np.split(by_op, ends), strict=False))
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

    def peer(self, op: DeferredSourceOp | DeferredCommunicationOp, emit: Emitter) -> Linear:
        """The core at the other end, in each execution of an op."""

        def peers(ids: Ints) -> Ints:
            """An id that names no exchange is never looked up, so any core will do for it."""
            found = np.minimum(np.searchsorted(self._ids, ids), len(self._ids) - 1)
            return self._cores[int(isinstance(op, DeferredCommunicationOp))][found]

        if (ids := self._ids_of.get(op)) is None or not len(ids):
            return Linear()
        if (cores := peers(ids)).min() == cores.max():
            return Linear.of(cores[0])
        if isinstance(op.exchange, OpResult) and isinstance(lookup := op.exchange.op, LookupOp):
            column = table_of(lookup.table)[:, op.exchange.index].astype(int)
            return emit.lookup(lookup.row, peers(column))[0]
        first, last = int(ids.min()), int(ids.max())
        if last - first > _SPARSEST_IDS:
            raise IRError(op, "its ids are too far apart; number the exchanges consecutively")
        return emit.lookup(Linear.of(op.exchange) - first, peers(np.arange(first, last + 1)))[0]


@dataclass
class RealizeExchange(RewritePattern):
    """Either end of an exchange becomes a transfer that names the core at the other end."""

    exchanges: Exchanges

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: DeferredSourceOp | DeferredCommunicationOp, rewriter: PatternRewriter
    ) -> None:
        emit = Emitter(InsertPoint.before(op), rewriter)
        peer = emit.index(self.exchanges.peer(op, emit))
        if isinstance(op, DeferredSourceOp):
            transfer = spatial.ChannelSendOp(op.data, peer)
        else:
            transfer = spatial.ChannelReceiveOp(peer, op.result.type, op.dynamic_sizes)
        replace_keeping_origin(op, transfer, rewriter)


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

    @works_on("scheduled")
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        computes = [each for each in function.body.ops if isinstance(each, ScheduledOp)]
        merge_phases(function)
        transfers = Transfers.of(((each.frame(), each.places or []) for each in computes), _ENDS)
        exchanges = Exchanges(transfers)
        for compute in computes:
            apply_patterns(compute, [RealizeExchange(exchanges)], repeat=False)
        erase_dead_ops(function)
