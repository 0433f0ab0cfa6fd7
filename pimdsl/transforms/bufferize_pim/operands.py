"""The one place that decides whether an op works in place, from what it does with its operands."""

from xdsl.dialects.builtin import MemRefType, TensorType
from xdsl.ir import Operation

from pimdsl.dialects.pim.bufferizable import Bufferizable
from pimdsl.dialects.pim.cores import Space
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of
from pimdsl.ir.executions import sizes_of
from pimdsl.transforms.bufferize_pim.assignment import BufferAssignment
from pimdsl.transforms.bufferize_pim.conflicts import is_undefined
from pimdsl.transforms.bufferize_pim.models import Model
from pimdsl.transforms.bufferize_pim.views import View


class OperandPlacer:
    """Finds a place for each operand of one op: first for what it reads, then for what it writes.

    An operand stays where it lies unless that is wrong for the op, or the op would overwrite
    something that is still needed. Then it gets a new buffer and, if its contents matter, a copy.
    """

    def __init__(self, op: Operation, model: Model, notes: BufferAssignment):
        self._op, self._model, self._notes = op, model, notes
        self._usages = {
            index: model.usage(op, index)
            for index, value in enumerate(op.operands)
            if type(value.type) in (TensorType, MemRefType)
        }
        self._parts = notes.decisions[op].operands

    def place(self) -> list[View]:
        """Gives the place of each result."""
        op, notes, aliases = self._op, self._notes, dict[int | None, View]()
        written = [index for index, usage in self._usages.items() if usage.writes]
        buffers = [index for index in written if isinstance(op.operands[index].type, MemRefType)]
        updated = {self._usages[index].alias for index in written}
        if isinstance(op, Bufferizable) and not updated.issuperset(range(len(op.results))):
            raise IRError(op, "each of its results must be the alias of an operand that it writes")
        # No copy leads from the host to the host.
        to_host = any(notes.view(op.operands[index], op).on_host for index in buffers)
        for index, usage in self._usages.items():
            if not usage.writes:
                aliases[usage.alias] = self._parts[index] = self._read(index, local=to_host)
                for dest in written if usage.elementwise else ():
                    notes.require_length(op, op.operands[index], op.operands[dest])
        for index in written:
            usage = self._usages[index]
            write = self._fixed if index in buffers else self._update if usage.reads else self._fill
            aliases[usage.alias], self._parts[index] = write(index)
        return [
            aliases.get(result.index)
            or notes.fresh(result, op, list(map(notes.linear, sizes_of(result))))
            for result in op.results
        ]

    def _part(self, index: int, view: View) -> View | None:
        """None if the op cannot take the operand like that."""
        if self._usages[index].contiguous and not view.is_contiguous:
            return None
        return self._model.part(self._op, index, view, self._notes)

    def _in_copy(self, index: int) -> tuple[View, View]:
        """A copy of an operand, and the part of it that the op touches."""
        view = self._notes.duplicate(self._op.operands[index], self._op)
        part = self._part(index, view)
        assert part is not None
        return view, part

    def _read(self, index: int, *, local: bool) -> View:
        op, usage, value = self._op, self._usages[index], self._op.operands[index]
        if usage.memory is Space.CROSSBAR:
            return self._notes.in_crossbars(value, op)
        for earlier, part in self._parts.items():  # one copy serves both sides of x * x
            if op.operands[earlier] is value and self._usages[earlier] == usage:
                return part
        view = self._notes.view(value, op)
        is_out_of_reach = (local or usage.memory is Space.LOCAL) and view.on_host
        return (None if is_out_of_reach else self._part(index, view)) or self._in_copy(index)[1]

    def _clashes(self, target: View) -> list[int]:
        """The operands placed so far that a write to `target` would harm."""
        return [
            index
            for index, part in self._parts.items()
            if part.buffer is target.buffer  # quick, as a loop can carry thousands of tensors
            and part.may_overlap(target)
            and not (self._usages[index].elementwise and part.is_same(target))
        ]

    def _fixed(self, index: int) -> tuple[View, View]:
        """A memref leaves no choice."""
        view = self._notes.view(self._op.operands[index], self._op)
        target = self._part(index, view)
        if target is None or self._clashes(target):
            raise IRError(self._op, "its destination must be contiguous, and apart from its inputs")
        return view, target

    def _update(self, index: int) -> tuple[View, View]:
        """For a tensor whose other elements stay. It may be large, so an input gives way first."""
        view = self._notes.view(self._op.operands[index], self._op)
        if (target := self._part(index, view)) is None:
            return self._in_copy(index)
        for other in self._clashes(target):
            if self._usages[other].writes:
                return self._in_copy(index)
            if self._usages[other].copied and self._parts[other].is_same(target):
                return view, target
            self._parts[other] = self._in_copy(other)[1]
        return (view, target) if self._notes.may_write(self._op, target) else self._in_copy(index)

    def _fill(self, index: int) -> tuple[View, View]:
        """For a tensor that is overwritten: itself, an input that dies here, or a new buffer."""
        op, dest = self._op, self._op.operands[index]
        given = self._notes.view(dest, op)
        inputs = [
            part
            for other, part in self._parts.items()
            if self._usages[other].elementwise and element_of(part.buffer) == element_of(dest)
        ]
        # An empty tensor would be one more buffer, so it comes last.
        for view in [*inputs, given] if is_undefined(dest) else [given, *inputs]:
            if view.is_contiguous and not self._clashes(view) and self._notes.may_write(op, view):
                return view, view
        view = self._notes.fresh(dest, op, given.sizes)
        return view, view
