"""The buffers of one core while it is being bufferized, and which tensor lies in which."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from pimdsl.analysis.accesses import frame_of
from pimdsl.building.emitter import Emitter
from pimdsl.building.linear import Linear
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.cores import CoreBase, Space
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame
from pimdsl.ir.shapes import is_static
from pimdsl.transforms.bufferize_pim.conflicts import Conflicts, is_undefined
from pimdsl.transforms.bufferize_pim.constants import Constants
from pimdsl.transforms.bufferize_pim.copies import emit_copy
from pimdsl.transforms.bufferize_pim.memrefs import allocation
from pimdsl.transforms.bufferize_pim.views import View


class Memory:
    def __init__(
        self, core: CoreBase, emit: Emitter, space: Attribute, memcpy_op: str, constants: Constants
    ):
        self.emit, self.constants = emit, constants
        self.views: dict[SSAValue, View] = {}
        self._space, self._memcpy_op = space, memcpy_op
        self._conflicts, self._root = Conflicts(core), frame_of(core)
        self._scopes: list[dict[SSAValue, list[SSAValue]]] = [{}]
        """For each block that has been entered: its tensors that may be live, by buffer."""
        self._allocated: set[SSAValue] = set()

    def frame(self, op: Operation) -> Frame:
        """The executions of an op of the tensor IR."""
        if op.parent is self._root.block:
            return self._root
        parent = op.parent_op()
        assert parent is not None
        return next(own for own in self.frame(parent).children(parent) if own.block is op.parent)

    def view(self, value: SSAValue, user: Operation) -> View:
        if (view := self.views.get(value)) is not None:
            return view
        is_argument = isinstance(value.owner, Block) and isinstance(value.type, MemRefType)
        if not (is_constant(value) or (is_argument and is_static(value))):
            raise IRError(user, "takes a buffer that is no static view of one in its core's reach")
        is_buffer = isinstance(value.type, MemRefType)
        view = View.whole(value if is_buffer else self.constants.buffer(value, Space.HOST))
        return self.views.setdefault(value, view)

    def bind(self, value: SSAValue, view: View) -> None:
        self.views[value] = view
        earlier = self._scopes[-1].get(view.buffer, [])
        if isinstance(op := value.owner, Operation):
            earlier = [x for x in earlier if self._conflicts.outlives(x, op)]
        self._scopes[-1][view.buffer] = [*earlier, value]

    def _residents(self, buffer: SSAValue) -> Iterator[SSAValue]:
        return (value for scope in reversed(self._scopes) for value in scope.get(buffer, ()))

    def is_in_scope(self, view: View) -> bool:
        return any(self.views[value] == view for value in self._residents(view.buffer))

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        """Emits into a nested block. The values that are bound there end with it."""
        outer, self.emit = self.emit, self.emit.inside(block)
        self._scopes.append({})
        yield
        self._scopes.pop()
        self.emit = outer

    def allocate(self, elements: int, name: str | None = None) -> SSAValue:
        buffer = self.emit(allocation(elements, self._space), name or "buffer")
        self._allocated.add(buffer)
        return buffer

    def fresh(self, value: SSAValue, user: Operation, sizes: Sequence[Linear]) -> View:
        """A new buffer that can hold `value`, which has these sizes, in each execution."""
        if any(size.terms for size in sizes[1:]):
            raise IRError(user, "only the first axis of a tensor may have a dynamic size")
        elements = View.whole(value, sizes).length.static
        if elements is None or min((size.constant for size in sizes), default=0) < 0:
            lengths = self.frame(user).sizes(value)
            if (lengths < 0).any():
                raise IRError(user, "a size cannot be negative")
            elements = int(lengths.max(initial=0))
        return View.whole(self.allocate(elements, value.name_hint), sizes)

    def copy(self, source: View, dest: View) -> None:
        if not source.is_same(dest) and dest.length.static != 0:
            emit_copy(self.emit, source, dest, self._memcpy_op)

    def duplicate(self, value: SSAValue, user: Operation) -> View:
        source = self.view(value, user)
        view = self.fresh(value, user, source.sizes)
        if not is_undefined(value):
            self.copy(source, view)
        return view

    def local(self, value: SSAValue, user: Operation) -> View:
        """The value in local memory: where it lies, or else in a copy."""
        view = self.view(value, user)
        return self.duplicate(value, user) if view.on_host else view

    def vector(self, value: SSAValue, user: Operation) -> View:
        """The value as an instruction can take it: local and contiguous."""
        view = self.local(value, user)
        return view if view.is_contiguous else self.duplicate(value, user)

    def may_write(self, op: Operation, view: View, reading: Sequence[View] = ()) -> bool:
        """Whether `op` may write there while it reads `reading`, and harm no later read."""
        return (
            view.buffer in self._allocated
            and not any(view.may_overlap(other) for other in reading)
            and not any(
                self._conflicts.is_needed(value, self.views[value], op, view)
                for value in self._residents(view.buffer)
            )
        )

    def require_length(self, op: Operation, value: SSAValue, model: SSAValue) -> None:
        """Dynamic sizes must agree in each execution. No later pass could tell."""
        if self.view(value, op).length != self.view(model, op).length:
            given, expected = map(self.frame(op).sizes, (value, model))
            for bad in (given != expected).nonzero()[0][:1]:
                raise IRError(op, f"puts {given[bad]} elements in the place of {expected[bad]}")
