"""Which tensor lies in which buffer, and what has to happen before each op for that to hold."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue

from pimdsl.analysis.accesses import frame_of
from pimdsl.building.linear import Linear
from pimdsl.dialects import pim
from pimdsl.dialects.pim.constants import Elements, constant_array, elements_attr, is_constant
from pimdsl.dialects.pim.cores import CoreBase, Space
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of
from pimdsl.ir.executions import Frame, Index
from pimdsl.ir.shapes import is_static, shape_of, size_of
from pimdsl.transforms.bufferize_pim.conflicts import Conflicts, is_undefined
from pimdsl.transforms.bufferize_pim.memrefs import allocation
from pimdsl.transforms.bufferize_pim.views import View


class Copy(NamedTuple):
    source: View
    dest: View


@dataclass(slots=True)
class Decision:
    """What the analysis has found for one op, and a pattern will carry out."""

    before: list[Operation | Copy] = field(default_factory=list)
    """New buffers, whose ops are in no block yet, and the copies that make up for conflicts."""
    operands: dict[int, View] = field(default_factory=dict)
    """The part of each tensor or memref operand that the op touches."""
    results: list[View] = field(default_factory=list)


@dataclass
class FunctionBuffers:
    """What all cores of a function share."""

    space: Attribute
    """The memory space of new buffers."""
    arguments: dict[SSAValue, View]
    constants: dict[tuple[Attribute, Attribute], SSAValue] = field(default_factory=dict)
    """The buffer for each pair of values and type."""


class BufferAssignment:
    """The analysis's notes on one core. It takes them in program order."""

    def __init__(self, core: CoreBase, function: FunctionBuffers):
        self.views = dict(function.arguments)
        self.linears: dict[SSAValue, Linear] = {}
        """The indices that are linear in others, and so cost no op until they are needed."""
        self.decisions: defaultdict[Operation, Decision] = defaultdict(Decision)
        self.kept: set[Operation] = set()
        """The ops that have no tensors, and so need no decision."""
        self.replaced: list[Operation] = []
        """All others, but for terminators."""
        self.carried: list[BlockArgument] = []
        self._function, self._conflicts, self._root = function, Conflicts(core), frame_of(core)
        self._scopes: list[dict[SSAValue, list[SSAValue]]] = [{}]
        """For each block that has been entered: its tensors that may be live, by buffer."""
        self._allocated: set[SSAValue] = set()

    def linear(self, index: Index) -> Linear:
        if isinstance(index, int):
            return Linear(index)
        if (known := self.linears.get(index)) is None:
            known = self.linears[index] = Linear.of(index)
        return known

    def frame(self, op: Operation) -> Frame:
        """The executions of an op."""
        return self._root.around(op)

    def view(self, value: SSAValue, user: Operation) -> View:
        if (view := self.views.get(value)) is not None:
            return view
        is_buffer = isinstance(value.type, MemRefType)
        is_argument = isinstance(value.owner, Block) and is_buffer
        if not (is_constant(value) or (is_argument and is_static(value))):
            raise IRError(user, "takes a buffer that is no static view of one in its core's reach")
        view = View.whole(value if is_buffer else self._constant(value, Space.HOST, user))
        return self.views.setdefault(value, view)

    def in_crossbars(self, value: SSAValue, user: Operation) -> View:
        view = self.view(value, user)
        if not is_constant(view.buffer):
            raise IRError(user, "its matrix must be a constant, or a slice of one")
        return replace(view, buffer=self._constant(view.buffer, Space.CROSSBAR, user))

    def _constant(self, value: SSAValue, space: Space, user: Operation) -> SSAValue:
        values = value.owner.value if isinstance(value.owner, pim.ConstantOp) else None
        if not isinstance(values, Elements):
            array = constant_array(value)
            assert array is not None
            values = elements_attr(array, element_of(value))
        known, key = (
            self._function.constants,
            (values, space.memref(shape_of(value), element_of(value))),
        )
        if key not in known:
            self.decisions[user].before.append(op := pim.ConstantOp(*key))
            op.result.name_hint = "weights" if space == Space.CROSSBAR else "constant"
            known[key] = op.result
        return known[key]

    def bind(self, value: SSAValue, view: View) -> None:
        self.views[value] = view
        earlier = self._scopes[-1].get(view.buffer, [])
        if earlier and isinstance(op := value.owner, Operation):
            earlier = [x for x in earlier if self._conflicts.outlives(x, op)]
        self._scopes[-1][view.buffer] = [*earlier, value]

    def _residents(self, buffer: SSAValue) -> Iterator[SSAValue]:
        return (value for scope in reversed(self._scopes) for value in scope.get(buffer, ()))

    def is_in_scope(self, view: View) -> bool:
        return any(self.views[value] == view for value in self._residents(view.buffer))

    @contextmanager
    def nested_block(self) -> Iterator[None]:
        """The values that are bound meanwhile end with the block."""
        self._scopes.append({})
        yield
        self._scopes.pop()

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
        op = allocation(elements, element_of(value), self._function.space)
        self.decisions[user].before.append(op)
        (buffer,) = op.results
        buffer.name_hint = value.name_hint or "buffer"
        self._allocated.add(buffer)
        return View.whole(buffer, sizes)

    def duplicate(self, value: SSAValue, user: Operation) -> View:
        """A copy of `value`, which is local and contiguous, and which nothing else reads."""
        source = self.view(value, user)
        view = self.fresh(value, user, source.sizes)
        if not is_undefined(value):
            self.decisions[user].before.append(Copy(source, view))
        return view

    def may_write(self, op: Operation, view: View) -> bool:
        """Whether `op` may write there, and harm no later read."""
        return view.buffer in self._allocated and not any(
            self._conflicts.is_needed(value, self.views[value], op, view)
            for value in self._residents(view.buffer)
        )

    def require_length(self, op: Operation, value: SSAValue, model: SSAValue) -> None:
        """Dynamic sizes must agree in each execution. No later pass could tell."""
        expected = Linear(size_of(model)) if is_static(model) else self.view(model, op).length
        if self.view(value, op).length != expected:
            given, wanted = map(self.frame(op).sizes, (value, model))
            for bad in (given != wanted).nonzero()[0][:1]:
                raise IRError(op, f"puts {given[bad]} elements in the place of {wanted[bad]}")
