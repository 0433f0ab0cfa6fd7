"""When each buffer of a core is in use."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects import memref, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.accesses import VIEWS
from pimdsl.dialects.pim.cores import ADDRESS, CoreBase
from pimdsl.dialects.pim.module import chip_of
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import words_of
from pimdsl.ir.shapes import is_static
from pimdsl.ir.walking import ops_inside
from pimdsl.target.chip import Chip


class Positions:
    """Numbers ops as they are written. An op spans from its own number to the last one inside."""

    def __init__(self, root: Operation):
        ops = [root, *ops_inside(root)]
        self.first = dict(zip(ops, range(len(ops)), strict=True))
        self.last = dict(self.first)
        for op in reversed(ops):
            for block in (region.last_block for region in op.regions) if op.regions else ():
                if block is not None and block.last_op is not None:
                    self.last[op] = self.last[block.last_op]


class Lifetime(NamedTuple):
    """From one position to another, both included."""

    buffer: memref.AllocOp
    first: int
    last: int
    size: int
    """In words, as addresses are."""

    @property
    def address(self) -> int:
        return address_of(self.buffer)

    def overlaps(self, other: "Lifetime") -> bool:
        return self.first <= other.last and other.first <= self.last


def address_of(buffer: Operation) -> int:
    """Where a buffer lies in local memory, in words: units of the size of an activation."""
    address = buffer.attributes.get(ADDRESS)
    if not isinstance(address, IntegerAttr) or address.value.data < 0:
        raise IRError(buffer, "has no address; run pim-coalesce-memory first")
    return address.value.data


def lifetimes(core: CoreBase) -> list[Lifetime]:
    """A buffer lives from its first use to its last, and throughout any loop that it outlives."""
    positions, chip = Positions(core), chip_of(core)
    return [_lifetime(op, positions, chip) for op in positions.first if type(op) is memref.AllocOp]


def users_of(buffer: SSAValue) -> Iterator[Operation]:
    """The ops that work on a buffer or on a view of it."""
    for use in buffer.uses:
        op = use.operation
        yield from users_of(op.results[0]) if type(op) in VIEWS else (op,)


def _lifetime(buffer: memref.AllocOp, positions: Positions, chip: Chip) -> Lifetime:
    if not is_static(buffer.memref):
        raise IRError(buffer, "a buffer needs a static size")
    spans = [_outermost_loop(user, buffer) for user in users_of(buffer.memref)]
    first = min((positions.first[op] for op in spans), default=0)
    last = max((positions.last[op] for op in spans), default=-1)
    return Lifetime(buffer, first, last, words_of(buffer.memref, chip))


def _outermost_loop(user: Operation, buffer: Operation) -> Operation:
    """The outermost loop that repeats the user but not the allocation, or else the user."""
    found, op = user, user
    while op is not None and op.parent is not buffer.parent:
        op = op.parent_op()
        found = op if type(op) is scf.ForOp else found
    return found


def peak_words(core: CoreBase) -> int:
    chip = chip_of(core)
    buffers = [op for op in ops_inside(core) if type(op) is memref.AllocOp]
    return max((address_of(op) + words_of(op.memref, chip) for op in buffers), default=0)
