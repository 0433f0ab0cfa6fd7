"""When each buffer of a core is in use."""

from typing import NamedTuple

from xdsl.dialects import memref, scf
from xdsl.dialects.builtin import IntegerAttr, MemRefType
from xdsl.ir import Operation

from pimdsl.analysis.accesses import VIEWS, buffer_of
from pimdsl.dialects.diagnostics import IRError
from pimdsl.dialects.pim.cores import ADDRESS, CoreBase
from pimdsl.dialects.shapes import size_of


class Lifetime(NamedTuple):
    """Positions count the core's ops as they are written; both ends are included."""

    buffer: memref.AllocOp
    first: int
    last: int

    @property
    def size(self) -> int:
        return size_of(self.buffer.memref)

    @property
    def address(self) -> int:
        return address_of(self.buffer)

    def overlaps(self, other: "Lifetime") -> bool:
        return self.first <= other.last and other.first <= self.last


def address_of(buffer: Operation) -> int:
    """Where a buffer lies in local memory, in elements."""
    address = buffer.attributes.get(ADDRESS)
    if not isinstance(address, IntegerAttr) or address.value.data < 0:
        raise IRError(buffer, "has no address; run pim-coalesce-memory first")
    return address.value.data


def lifetimes(core: CoreBase) -> list[Lifetime]:
    """A buffer lives from its first use to its last, and throughout any loop that it outlives."""
    position = {op: index for index, op in enumerate(core.walk())}
    end = dict(position)
    for op in reversed(position):
        if (parent := op.parent_op()) in end:
            end[parent] = max(end[parent], end[op])
    spans: dict[memref.AllocOp, list[int]] = {}
    for op, at in position.items():
        if isinstance(op, memref.AllocOp):
            spans[op] = []
        for operand in () if isinstance(op, VIEWS) else op.operands:
            buffer = buffer_of(operand).owner if isinstance(operand.type, MemRefType) else None
            if not isinstance(buffer, memref.AllocOp):
                continue
            if buffer not in spans:
                raise IRError(buffer, "a buffer must be allocated inside the core that uses it")
            first, last, inner = at, at, op
            while inner.parent is not buffer.parent and (inner := inner.parent_op()) is not None:
                if isinstance(inner, scf.ForOp):
                    first, last = position[inner], end[inner]
            spans[buffer] += first, last
    return [Lifetime(op, min(uses, default=0), max(uses, default=-1)) for op, uses in spans.items()]


def peak_elements(core: CoreBase) -> int:
    buffers = [op for op in core.walk() if isinstance(op, memref.AllocOp)]
    return max((address_of(op) + size_of(op.memref) for op in buffers), default=0)
