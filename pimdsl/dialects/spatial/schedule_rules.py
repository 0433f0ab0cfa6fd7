"""The rules for scheduled computes: for each of them, and for all those of a function together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from xdsl.dialects import tensor
from xdsl.ir import Operation

from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.cores import peers_ending_with, require_cores, require_distinct_cores
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.spatial.blueprint import BlueprintOp
from pimdsl.dialects.spatial.communication import (
    ChannelReceiveOp,
    ChannelSendOp,
    DeferredCommunicationOp,
    DeferredSourceOp,
)
from pimdsl.dialects.spatial.compute_base import ComputeOp
from pimdsl.dialects.spatial.compute_rules import Executions, executions_of
from pimdsl.dialects.spatial.rewriting import GroupOp, MatmulOp
from pimdsl.dialects.spatial.work import VmmOp
from pimdsl.dialects.weights import crossbars_used
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame
from pimdsl.ir.shapes import require
from pimdsl.ir.syntax import Ints

_VIEWS = (
    tensor.ExtractSliceOp,
    tensor.PadOp,
    tensor.CollapseShapeOp,
    tensor.ExpandShapeOp,
    tensor.EmptyOp,
    tensor.SplatOp,
    BlueprintOp,
)
_DEFERRED = (DeferredSourceOp, DeferredCommunicationOp)
_CHANNELS = (ChannelSendOp, ChannelReceiveOp)


def verify_scheduled(op: ComputeOp, executions: Executions) -> None:
    cores = op.places or []
    require_cores(op, cores)
    _verify_operands(op)
    _verify_crossbars(op, cores, executions)
    for inner, frame in executions:
        if isinstance(inner, _CHANNELS):
            _verify_peers(inner, frame(inner.peer), np.take(cores, frame.lanes))
    peers = peers_ending_with(op, lambda each: isinstance(each, ComputeOp) and each.SCHEDULED)
    require_distinct_cores((peer, peer.places or []) for peer in peers)
    _verify_exchanges(peers)


def _verify_operands(op: ComputeOp) -> None:
    pending, seen = list(op.operands), set(op.operands)
    while pending:
        value = pending.pop()
        if isinstance(owner := value.owner, Operation) and not is_constant(value):
            require(
                isinstance(owner, _VIEWS),
                f"takes only arguments, constants and views of them, not a result of {owner.name}",
            )
            pending += [each for each in owner.operands if each not in seen]
            seen.update(owner.operands)


def _verify_crossbars(op: ComputeOp, cores: Sequence[int], executions: Executions) -> None:
    chip = chip_of(op)
    uses = [(frame, inner.matrix) for inner, frame in executions if isinstance(inner, VmmOp)]
    needs = crossbars_used(uses, len(cores), chip.crossbar_columns)
    borrowed = np.zeros(len(cores), np.int64)
    for inner, frame in executions:
        if isinstance(inner, MatmulOp):
            np.maximum.at(borrowed, frame.lanes, inner.crossbars(chip))
        elif isinstance(inner, GroupOp) and (frame(inner.group) < 0).any():
            raise IRError(inner, "a group's number cannot be negative")
    # What `spat.define_group` takes depends on the order, which `pim-verify` plays through.
    needs = (needs + borrowed).tolist()
    most, available = max(needs), chip.crossbars_per_core
    core = cores[needs.index(most)]
    require(most <= available, f"core {core} needs {most} crossbars, but has {available}")


def _verify_peers(op: Operation, peers: Ints, own: Ints) -> None:
    count = chip_of(op).cores
    for bad in peers[(peers < 0) | (peers >= count)][:1]:
        raise IRError(op, f"core {bad} is not on the chip, which has {count}")
    for bad in peers[peers == own][:1]:
        raise IRError(op, f"core {bad} names itself as its peer")


class _Ends(NamedTuple):
    """Each execution of one side of the exchanges, sorted by id and then by size."""

    ops: list[Operation]
    op: Ints
    exchange: Ints
    size: Ints
    core: Ints

    def error(self, row: int, cause: str) -> IRError:
        return IRError(self.ops[self.op[row]], f"exchange {self.exchange[row]} {cause}")


def _verify_exchanges(computes: Sequence[ComputeOp]) -> None:
    inside = [op for compute in computes for op in compute.walk()]
    deferred = [op for op in inside if isinstance(op, _DEFERRED)]
    if not deferred:
        return
    if any(isinstance(op, _CHANNELS) for op in inside):
        raise IRError(deferred[0], "belongs to the scheduled stage, which has no channels yet")
    executions = [
        (op, frame, np.take(compute.places or [], frame.lanes))
        for compute in computes
        for op, frame in executions_of(compute)
        if isinstance(op, _DEFERRED)
    ]
    sources, arrivals = (_ends(executions, kind) for kind in _DEFERRED)
    _require_one_each(arrivals, sources, "producer")
    _require_one_each(sources, arrivals, "consumer")
    _require_same_sizes(sources, arrivals)


def _ends(executions: Sequence[tuple[Operation, Frame, Ints]], kind: type[Operation]) -> _Ends:
    ops: list[Operation] = []
    columns = [np.zeros((4, 0), np.int64)]
    for op, frame, cores in executions:
        if isinstance(op, kind) and isinstance(op, _DEFERRED):
            data = op.data if isinstance(op, DeferredSourceOp) else op.result
            columns.append(
                np.stack([frame(len(ops)), frame(op.exchange), frame.sizes(data), cores])
            )
            ops.append(op)
    table = np.concatenate(columns, axis=1)
    return _Ends(ops, *table[:, np.lexsort((table[2], table[1]))])


def _require_one_each(ends: _Ends, others: _Ends, role: str) -> None:
    """Each exchange of `ends` has its other end on exactly one core."""
    for row in np.flatnonzero(~np.isin(ends.exchange, others.exchange))[:1]:
        raise ends.error(row, f"has no {role}")
    for row in np.flatnonzero((np.diff(others.exchange) == 0) & (np.diff(others.core) != 0))[:1]:
        first, second = sorted(others.core[row : row + 2])
        raise others.error(row + 1, f"has a {role} on core {first} and one on core {second}")


def _require_same_sizes(sources: _Ends, arrivals: _Ends) -> None:
    _, given = np.unique(sources.exchange, return_counts=True)
    _, first_rows, taken = np.unique(arrivals.exchange, return_index=True, return_counts=True)
    for bad in np.flatnonzero(given != taken)[:1]:
        counts = f"is handed over {given[bad]} times, but taken {taken[bad]} times"
        raise arrivals.error(int(first_rows[bad]), counts)
    for row in np.flatnonzero(sources.size != arrivals.size)[:1]:
        sizes = f"has {sources.size[row]} elements, but {arrivals.size[row]} are expected"
        raise arrivals.error(row, sizes)
