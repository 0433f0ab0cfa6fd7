"""The last resort of a core whose buffers do not fit: one of them moves to a spill area.

The scheduler spills whole pools, but it can only estimate scratch space. What it has missed shows
here. Each instruction on an evicted buffer works on a short-lived copy of the range that it needs:

    vrelu %a[8:16] into %b      memcp_hd %area[8:16] into %staged
                                vrelu %staged into %b
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import MemRefType, StringAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.accesses import VIEWS, buffer_of, frame_of, stride_of
from pimdsl.analysis.liveness import Lifetime, Positions, users_of
from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Linear
from pimdsl.building.rewriting import with_origin
from pimdsl.dialects import pim
from pimdsl.dialects.pim.cores import CoreBase, Space, space_of
from pimdsl.dialects.pim.movement import CopyOp
from pimdsl.ir.diagnostics import LAYER, layer_of
from pimdsl.ir.elements import bytes_per_element, element_of
from pimdsl.ir.executions import Frame, sizes_of
from pimdsl.ir.syntax import Ints
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Costs
from pimdsl.transforms.bufferize_pim.memrefs import allocation, as_memref
from pimdsl.transforms.bufferize_pim.views import View


class Evictor:
    def __init__(self, core: CoreBase, chip: Chip):
        self._core, self._chip, self._costs = core, chip, Costs(chip).at(bits=8)
        self._staged: set[SSAValue] = set()
        self._frames: dict[Operation, Frame] = {}

    def make_room(self, misfit: Lifetime, buffers: Sequence[Lifetime], excess_bytes: int) -> bool:
        """Evicts a buffer that is live beside `misfit`, unless that cannot help."""
        self._frames, positions = dict(frame_of(self._core).walk()), Positions(self._core)
        if any(map(self._is_too_large, users_of(misfit.buffer.memref))):
            return False

        def price_per_byte(own: Lifetime) -> float:
            time_ns, still_needed = 0.0, 0
            for op in users_of(own.buffer.memref):
                size = self._bytes(op, own.buffer.memref)
                time_ns += float(np.sum(self._costs.load(size)))
                if misfit.first <= positions.first[op] <= misfit.last:
                    still_needed = max(still_needed, int(size.max(initial=0)))
            freed = own.size * self._chip.element_bytes - still_needed
            # One that frees nothing for certain may still leave a gap between its uses.
            return time_ns / min(freed, excess_bytes) if freed > 0 else np.inf

        rivals = [
            own for own in buffers if own.overlaps(misfit) and self._can_go(own.buffer.memref)
        ]
        if rivals:
            self._evict(min(rivals, key=price_per_byte).buffer.memref)
        return bool(rivals)

    def _can_go(self, buffer: SSAValue) -> bool:
        is_understood = all(isinstance(op, pim.Bufferizable) for op in users_of(buffer))
        return is_understood and buffer not in self._staged and space_of(buffer) == Space.LOCAL

    def _is_too_large(self, op: Operation) -> bool:
        """Whether the operands of this one instruction exceed local memory."""
        buffers = {buffer_of(each) for each in op.operands if space_of(each) == Space.LOCAL}
        sizes = [self._bytes(op, buffer).max(initial=0) for buffer in buffers]
        # A copy to or from an evicted buffer needs only its other end.
        needed = max(sizes) if isinstance(op, CopyOp) else sum(sizes)
        return bool(needed > self._chip.local_memory_bytes)

    def _bytes(self, op: Operation, buffer: SSAValue) -> Ints:
        """What each execution of `op` touches of a buffer."""
        own = {each: i for i, each in enumerate(op.operands) if buffer_of(each) is buffer}
        elements = np.sum([self._lengths(op, index) for index in own.values()], axis=0)
        return elements * bytes_per_element(buffer, self._chip)

    def _lengths(self, op: Operation, operand: int) -> Ints:
        frame = self._frames[op]
        if not _takes_ranges(op):
            return frame.sizes(op.operands[operand])
        length = frame(op.operands[-1])
        return np.maximum((length - 1) * stride_of(op) + 1, 0) if operand == 0 else length

    def _evict(self, buffer: SSAValue) -> None:
        assert isinstance(buffer.type, MemRefType) and isinstance(buffer.owner, Operation)
        users = list(dict.fromkeys(users_of(buffer)))
        area = pim.SpillAreaOp(buffer.type.get_shape(), element_of(buffer))
        area.result.name_hint = "spilled"
        if layer := min(filter(None, map(layer_of, users)), default=None):
            area.attributes[LAYER] = StringAttr(layer)
        Rewriter.insert_op(area, InsertPoint.at_start(self._core.body.block))
        most = {
            op: {
                index: int(self._lengths(op, index).max(initial=0))
                for index, each in enumerate(op.operands)
                if buffer_of(each) is buffer
            }
            for op in users
        }
        Rewriter.replace_op(buffer.owner, [], [area.result])
        _move_views_to_host(area.result)
        for op, operands in most.items():
            if isinstance(op, pim.MemcpOp) and len(operands) == 1:
                kind = pim.MemcpHostToCoreOp if 0 in operands else pim.MemcpCoreToHostOp
                Rewriter.replace_op(op, with_origin(op, kind(op.inputs, op.dest, op.indices)))
            elif isinstance(op, pim.MemcpOp):
                self._stage_ranges(op, {0: operands[0]})
                store = pim.MemcpCoreToHostOp(op.inputs, op.dest, op.indices)
                Rewriter.replace_op(op, with_origin(op, store))
            else:
                self._stage_ranges(op, operands)

    def _stage_ranges(self, op: Operation, operands: dict[int, int]) -> None:
        """Gives `op` local copies of these operands, which have at most so many elements."""
        assert isinstance(op, pim.Bufferizable)
        emit, copies = Emitter(InsertPoint.before(op)), dict[SSAValue, SSAValue]()
        for index, most in operands.items():
            on_host, usage, ranged = op.operands[index], op.usage(index), _takes_ranges(op)
            start, length = _range(emit, op, index)
            zero, at, size = map(emit.index, (0, start, length))
            # Operands in one place must stay one value, for the op to be seen to work in place.
            if ranged or on_host not in copies:
                staged = emit(
                    allocation(most, element_of(on_host), StringAttr(Space.LOCAL)), "staged"
                )
                self._staged.add(staged)
                sizes = list(map(Linear.of, sizes_of(on_host)))
                copies[on_host] = staged if ranged else as_memref(emit, View.whole(staged, sizes))
                if usage.reads and not (ranged and usage.writes):
                    emit.insert(
                        with_origin(
                            op, pim.MemcpHostToCoreOp([on_host], copies[on_host], [at, zero, size])
                        )
                    )
            if usage.writes:
                store = pim.MemcpCoreToHostOp([copies[on_host]], on_host, [zero, at, size])
                Rewriter.insert_op(with_origin(op, store), InsertPoint.after(op))
            op.operands[index] = copies[on_host]
            if ranged:
                op.operands[2 + index] = zero


def _takes_ranges(op: Operation) -> bool:
    """Whether its indices are a source offset, a destination offset and a size."""
    return isinstance(op, CopyOp | pim.VMvOp) and bool(op.indices)


def _range(emit: Emitter, op: Operation, operand: int) -> tuple[Linear, Linear]:
    """The start and the length of what an instruction touches of an operand."""
    if not _takes_ranges(op):
        return Linear(), reduce(emit.product, sizes_of(op.operands[operand]), Linear(1))
    start, length = Linear.of(op.operands[2 + operand]), Linear.of(op.operands[-1])
    if operand == 0 and stride_of(op) != 1:
        span = emit.index((length - 1) * stride_of(op) + 1)
        length = Linear.of(emit(arith.MaxSIOp(span, emit.index(0))))
    return start, length


def _move_views_to_host(value: SSAValue) -> None:
    for view in [use.operation for use in value.uses if type(use.operation) in VIEWS]:
        old = view.results[0].type
        assert isinstance(old, MemRefType)
        new = MemRefType(old.element_type, old.get_shape(), old.layout, StringAttr(Space.HOST))
        _move_views_to_host(Rewriter.replace_value_with_new_type(view.results[0], new))
