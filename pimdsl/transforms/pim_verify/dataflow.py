"""That what the cores use has been written, and that they write each result once."""

from collections import defaultdict

import numpy as np
from xdsl.dialects import memref
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.accesses import Accesses, Range, is_copy
from pimdsl.dialects.pim.module import ports_of
from pimdsl.dialects.pim.spilling import SpillAreaOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import size_of


def _is_private(buffer: SSAValue) -> bool:
    """Whether only one core can reach it, so that program order settles what it holds."""
    return isinstance(buffer.owner, memref.AllocOp | SpillAreaOp)


class Dataflow:
    def __init__(self, function: FuncOp):
        inputs, outputs = ports_of(function)
        self._function = function
        self._results = dict(zip(function.body.block.args[len(inputs) :], outputs, strict=True))
        self._stores: defaultdict[SSAValue, list[Range]] = defaultdict(list)
        self._written: set[SSAValue] = set()
        self._copied_to: defaultdict[SSAValue, set[SSAValue]] = defaultdict(set)
        self._reads: list[tuple[Operation, Range]] = []

    def add(self, op: Operation, accesses: Accesses) -> None:
        reads, written = accesses
        if any(each.buffer in self._results for each in reads):
            raise IRError(op, "reads a result, which nothing orders after the core that writes it")
        if written and not _is_private(written.buffer):
            if written.buffer not in self._results:
                raise IRError(op, "writes to an input or a constant")
            self._stores[written.buffer].append(written)
        elif written and is_copy(op) and _is_private(reads[0].buffer):
            # Moving undefined values about does no harm yet.
            self._copied_to[reads[0].buffer].add(written.buffer)
            return
        elif written:
            self._written.add(written.buffer)
        self._reads += [(op, each) for each in reads]

    def check(self) -> None:
        self._check_reads()
        for result, port in self._results.items():
            if (fault := self._first_fault(result)) is not None:
                raise IRError(
                    self._function, f"element {fault[0]} of result {port.name!r} {fault[1]}"
                )

    def _check_reads(self) -> None:
        pending = list(self._written)
        while pending:
            reached = self._copied_to[pending.pop()] - self._written
            self._written |= reached
            pending += reached
        for op, (buffer, _, length) in self._reads:
            is_blank = buffer not in self._written and _is_private(buffer)
            if is_blank and length.any():
                raise IRError(op, "reads a buffer that nothing writes")

    def _first_fault(self, result: SSAValue) -> tuple[int, str] | None:
        """The first element that is not written exactly once, and what happens to it instead."""
        stores = [np.stack([start, start + length]) for _, start, length in self._stores[result]]
        starts, ends = np.concatenate([np.zeros((2, 0), np.int64), *stores], axis=1)
        order = np.flatnonzero(starts < ends)[np.argsort(starts[starts < ends])]
        starts, covered = np.append(starts[order], size_of(result)), np.append(0, ends[order])
        for bad in np.flatnonzero(starts != covered)[:1]:
            if starts[bad] > covered[bad]:
                return int(covered[bad]), "is never written"
            return int(starts[bad]), "is written more than once"
        return None
