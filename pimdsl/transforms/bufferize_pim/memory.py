"""The buffers of one core while it is being bufferized, and which tensor lies in which."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import MemRefType, f32
from xdsl.ir import Attribute, Block, Operation, SSAValue

from pimdsl.dialects.diagnostics import IRError
from pimdsl.dialects.executions import Frame, sizes_of
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.transforms.bufferize_pim.conflicts import Conflicts
from pimdsl.transforms.bufferize_pim.copies import emit_copy
from pimdsl.transforms.bufferize_pim.views import View
from pimdsl.transforms.building.emitter import Emitter
from pimdsl.transforms.building.linear import Linear


class Memory:
    def __init__(self, core: CoreBase, emit: Emitter, space: Attribute, memcpy_op: str):
        self.emit, self._space, self._memcpy_op = emit, space, memcpy_op
        self._conflicts = Conflicts(core)
        root = Frame.of_lanes(core.body.block, core.lane, len(core.core_ids))
        self._frames = {frame.block: frame for _, frame in root.walk()}
        self.views: dict[SSAValue, View] = {}
        self._residents: defaultdict[SSAValue, list[SSAValue]] = defaultdict(list)
        self._scope: list[SSAValue] = []
        self._allocated: set[SSAValue] = set()

    def bind(self, value: SSAValue, view: View) -> None:
        self.views[value] = view
        self._residents[view.buffer].append(value)
        self._scope.append(view.buffer)

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        """Emits into a nested block. The values that are bound there end with it."""
        outer = self.emit, self._scope
        self.emit, self._scope = self.emit.inside(block), []
        yield
        for buffer in self._scope:
            self._residents[buffer].pop()
        self.emit, self._scope = outer

    def most_elements(self, value: SSAValue, user: Operation) -> int:
        sizes = sizes_of(value)
        if all(isinstance(size, int) for size in sizes):
            return prod(sizes)  # pyright: ignore
        if not all(isinstance(size, int) for size in sizes[1:]):
            raise IRError(user, "only the first axis of a tensor may have a dynamic size")
        assert user.parent is not None
        return int(self._frames[user.parent].sizes(value).max(initial=0))

    def allocate(self, elements: int, sizes: Sequence[Linear], name: str | None = None) -> View:
        buffer_type = MemRefType(f32, [elements], memory_space=self._space)
        buffer = self.emit(memref.AllocOp([], [], buffer_type), name or "buffer")
        self._allocated.add(buffer)
        return View.whole(buffer, sizes)

    def fresh(self, value: SSAValue, user: Operation) -> View:
        """A new buffer that could hold `value`."""
        return self.allocate(
            self.most_elements(value, user), self.views[value].sizes, value.name_hint
        )

    def copy(self, source: View, dest: View) -> None:
        if not source.is_same(dest):
            emit_copy(self.emit, source, dest, self._memcpy_op)

    def duplicate(self, value: SSAValue, user: Operation) -> View:
        view = self.fresh(value, user)
        if not isinstance(value.owner, tensor.EmptyOp):
            self.copy(self.views[value], view)
        return view

    def local(self, value: SSAValue, user: Operation, *, contiguous: bool = True) -> View:
        """The value in local memory: where it lies, or else in a copy."""
        view = self.views[value]
        return (
            self.duplicate(value, user)
            if view.on_host or (contiguous and not view.is_contiguous)
            else view
        )

    def may_write(self, op: Operation, view: View, reading: Sequence[View] = ()) -> bool:
        """Whether `op` may write there while it reads `reading`, and harm no later read."""
        return (
            view.buffer in self._allocated
            and not any(view.may_overlap(other) for other in reading)
            and not any(
                self._conflicts.is_needed(value, self.views[value], op, view)
                for value in self._residents[view.buffer]
            )
        )
