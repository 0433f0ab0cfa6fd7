"""The pass from exchanges, which name each other, to transfers that name a core."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.transfers import Transfers
from pimdsl.dialects import spatial
from pimdsl.dialects.diagnostics import IRError
from pimdsl.dialects.pim.constants import LookupOp, table_of
from pimdsl.dialects.pim.module import entry_function
from pimdsl.dialects.spatial import DeferredCommunicationOp, DeferredSourceOp
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.dialects.syntax import Ints
from pimdsl.transforms.building.emitter import Emitter
from pimdsl.transforms.building.linear import Linear
from pimdsl.transforms.phases import merge_phases
from pimdsl.transforms.rewriting import apply_patterns, erase_dead_ops

_SPARSEST_IDS = 1 << 22


def _describe(op: Operation) -> tuple[bool, SSAValue, SSAValue] | None:
    if isinstance(op, DeferredSourceOp):
        return True, op.data, op.exchange
    return (False, op.result, op.exchange) if isinstance(op, DeferredCommunicationOp) else None


class Exchanges:
    """The core at each end of each exchange."""

    def __init__(self, transfers: Transfers):
        self.transfers = transfers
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

    def _refuse(self, rows: Ints, cause: str) -> None:
        for row in np.flatnonzero(rows)[:1].tolist():
            raise self.transfers.error(row, f"exchange {self.transfers.partner[row]} {cause}")

    def peers(self, ids: Ints, *, of_sender: bool) -> Ints:
        found = np.minimum(np.searchsorted(self._ids, ids), len(self._ids) - 1)
        return self._cores[int(not of_sender)][found] if len(self._ids) else ids * 0


@dataclass
class RealizeExchange(RewritePattern):
    """Replaces the id of an exchange by the core at its other end."""

    exchanges: Exchanges

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: DeferredSourceOp | DeferredCommunicationOp, rewriter: PatternRewriter
    ) -> None:
        peer = self._peer(op)
        if isinstance(op, DeferredSourceOp):
            new = spatial.ChannelSendOp(op.data, peer)
        else:
            new = spatial.ChannelReceiveOp(peer, op.result.type, op.dynamic_sizes)
        new.location, new.attributes = op.location, dict(op.attributes)
        rewriter.replace(op, new)

    def _peer(self, op: DeferredSourceOp | DeferredCommunicationOp) -> SSAValue:
        emit, of_sender = Emitter(InsertPoint.before(op)), isinstance(op, DeferredSourceOp)
        if isinstance(op.exchange, OpResult) and isinstance(lookup := op.exchange.op, LookupOp):
            ids = table_of(lookup.table)[:, op.exchange.index].astype(np.int64)
            return emit.index(
                emit.lookup(lookup.row, self.exchanges.peers(ids, of_sender=of_sender))[0]
            )
        transfers = self.exchanges.transfers
        ids = (
            transfers.partner[transfers.op == transfers.ops.index(op)]
            if op in transfers.ops
            else []
        )
        peers = self.exchanges.peers(np.array(ids, np.int64), of_sender=of_sender)
        if len(set(peers.tolist())) <= 1:
            return emit.index(peers.max(initial=0))
        first, last = int(min(ids)), int(max(ids))
        if last - first > _SPARSEST_IDS:
            raise IRError(op, "its ids are too far apart; number the exchanges consecutively")
        table = self.exchanges.peers(np.arange(first, last + 1), of_sender=of_sender)
        return emit.index(emit.lookup(Linear.of(op.exchange) - first, table)[0])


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
        transfers = Transfers.of(
            ((each.frame(), each.places or []) for each in computes), _describe
        )
        apply_patterns(function, [RealizeExchange(Exchanges(transfers))], repeat=False)
        erase_dead_ops(function)
