"""The ops of the `pim` dialect: where each finds its operands, and where it writes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.ir import SSAValue

from pimdsl.analysis.accesses import require_ranges_inside, stride_of
from pimdsl.dialects import pim
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.cores import Space
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.shapes import permuted, shape_of
from pimdsl.transforms.bufferize_pim.conflicts import is_undefined, overwrites_destination
from pimdsl.transforms.bufferize_pim.indices import Indices
from pimdsl.transforms.bufferize_pim.memory import Memory
from pimdsl.transforms.bufferize_pim.memrefs import as_memref, as_vector
from pimdsl.transforms.bufferize_pim.views import View


def _others(op: DestinationOp, inputs: Sequence[View], dest: View) -> list[View]:
    """The inputs that must lie apart from `dest`. An elementwise op can work in place."""
    return [each for each in inputs if not (op.ELEMENTWISE and each.is_same(dest))]


@dataclass
class Instructions:
    memory: Memory
    indices: Indices

    def _destination(self, op: DestinationOp, inputs: Sequence[View]) -> View:
        """Where the op writes: its destination if it may, and else a dead input or a new buffer."""
        memory, dest = self.memory, op.dest
        given = memory.view(dest, op)
        if not op.results:
            if not given.is_contiguous or any(map(given.may_overlap, _others(op, inputs, given))):
                raise IRError(op, "its destination must be contiguous, and apart from its inputs")
            return given
        choices = [given]
        if op.ELEMENTWISE:
            choices = [*inputs, given] if is_undefined(dest) else [given, *inputs]
        for view in choices:
            if view.is_contiguous and memory.may_write(op, view, _others(op, inputs, view)):
                break
        else:
            is_whole = overwrites_destination(op)
            view = memory.fresh(dest, op, given.sizes) if is_whole else memory.duplicate(dest, op)
        memory.bind(op.results[0], view)
        return view

    def send(self, op: pim.SendOp) -> None:
        emit = self.memory.emit
        data = as_vector(emit, self.memory.vector(op.data, op))
        emit.insert(pim.SendOp(data, self.indices.value(op.peer, emit)))

    def compute(self, op: DestinationOp) -> None:
        """An op that stays one instruction."""
        memory, emit, values = self.memory, self.memory.emit, list(op.inputs)
        matrix = [self._matrix(op, values.pop())] if isinstance(op, pim.VmmOp) else []
        views = {value: memory.vector(value, op) for value in dict.fromkeys(values)}
        for value in views if op.ELEMENTWISE else ():
            memory.require_length(op, value, op.dest)
        dest = self._destination(op, list(views.values()))
        target = as_vector(emit, dest)
        vectors = {
            value: target if view.is_same(dest) else as_vector(emit, view)
            for value, view in views.items()
        }
        indices = [self.indices.value(index, emit) for index in op.indices]
        emit.insert(
            type(op)([*map(vectors.__getitem__, values), *matrix], target, indices, op.settings)
        )

    def _matrix(self, op: DestinationOp, value: SSAValue) -> SSAValue:
        view = self.memory.view(value, op)
        if not is_constant(view.buffer):
            raise IRError(op, "its matrix must be a constant, or a slice of one")
        weights = self.memory.constants.buffer(view.buffer, Space.CROSSBAR)
        return as_memref(self.memory.emit, replace(view, buffer=weights))

    def _source(self, op: DestinationOp, value: SSAValue) -> View:
        """A copy can read from the host, unless it also writes there."""
        to_host = not op.results and self.memory.view(op.dest, op).on_host
        return (self.memory.local if to_host else self.memory.view)(value, op)

    def copy(self, op: DestinationOp) -> None:
        memory, value = self.memory, op.operands[0]
        source = self._source(op, value)
        if op.indices:
            self._copy_range(op, source)
            return
        memory.require_length(op, value, op.dest)
        sizes = memory.view(op.dest, op).sizes
        if source.sizes != sizes:
            source = source.reshaped(sizes) or memory.duplicate(value, op).reshaped(sizes)
        assert source is not None
        memory.copy(source, self._destination(op, [source]))

    def _copy_range(self, op: DestinationOp, source: View) -> None:
        memory, value, stride = self.memory, op.operands[0], stride_of(op)
        # Only the bounds of whole buffers will be left for `pim-verify` to check.
        frame = memory.frame(op)
        require_ranges_inside(op, frame, frame.sizes(value), frame.sizes(op.dest))
        if not source.is_contiguous or (source.on_host and stride != 1):
            source = memory.duplicate(value, op)
        origin, to, length = map(self.indices.linear, op.indices)
        read = source.range(origin, length, stride)
        memory.copy(read, self._destination(op, [read]).range(to, length))

    def transpose(self, op: pim.TransposeOp) -> None:
        source = self.memory.local(op.operands[0], op)
        self._gather(op, source, permuted(source.strides, op.permutation.get_values()))

    def broadcast(self, op: pim.BroadcastOp) -> None:
        source = self.memory.local(op.operands[0], op)
        axes = zip(shape_of(op.operands[0]), source.strides, strict=True)
        self._gather(op, source, tuple(0 if size == 1 else step for size, step in axes))

    def _gather(self, op: DestinationOp, source: View, strides: tuple[int, ...]) -> None:
        dest = self._destination(op, [source])
        axes = zip(dest.sizes, strides, strict=True)
        if any(step and size not in source.sizes for size, step in axes):
            raise IRError(op, "a dynamic axis must have the same size operand on both sides")
        self.memory.copy(replace(source, sizes=dest.sizes, strides=strides), dest)

    def concat(self, op: pim.ConcatOp) -> None:
        parts, axis = [self._source(op, value) for value in op.inputs], op.axis.value.data
        dest = self._destination(op, parts)
        if any(size.terms for view in (*parts, dest) for size in view.sizes):
            raise IRError(op, "needs static shapes")
        for part in parts:
            self.memory.copy(part, replace(dest, sizes=part.sizes))
            dest = replace(dest, offset=dest.offset + part.sizes[axis] * dest.strides[axis])
