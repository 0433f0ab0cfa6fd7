"""Loop and Scan, with a number of steps that is known at compile time.

A tensor of the body is of one of three kinds. Say that step i computes `h + x[2 * i] * scale`:

- `scale` is a constant, as anywhere else.
- `2 * i` is stepwise: a constant in each step, but not the same in all. The condition must be one
  of these two kinds. All steps' values are worked out here, and a step picks its own from a table.
- `h` and `x[2 * i]` are run-time values, and their nodes make up the body of one `scf.for`.

Steps that differ in their shapes or their weights cannot share a body, so they are unrolled.
"""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.base import axis_in
from pimdsl.errors import PimNote
from pimdsl.frontend.node import Node, Reader, Scope, Tensor, rounded_by_float32
from pimdsl.frontend.ordering import SHAPE_OPS, reads
from pimdsl.frontend.readers.rearranging import slice_ranges
from pimdsl.frontend.rolling import RolledLoop, picked, reshaped
from pimdsl.frontend.source import Array
from pimdsl.ir.limits import MOST_STEPS
from pimdsl.ir.shapes import require, shape_of

MOST_UNROLLED_NODES = 10_000

_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
"""Ops whose second input goes on crossbars if it is constant."""


class _State(NamedTuple):
    before: str
    after: str
    """Its names in the body, when a step begins and when it ends."""
    initial: Tensor


class _Sequence(NamedTuple):
    """A tensor of the body that is one element, along `axis`, of an input or a result."""

    name: str
    axis: int = 0
    is_reversed: bool = False

    def order(self, steps: int) -> range:
        return range(steps)[:: -1 if self.is_reversed else 1]


@dataclass
class _Recurrence:
    """What Loop and Scan have in common."""

    body: GraphProto
    most_steps: int | None
    states: list[_State]
    outputs: list[_Sequence]
    inputs: dict[_Sequence, Tensor] = field(default_factory=dict[_Sequence, Tensor])
    counter: str = ""
    condition: str = ""
    """The state that must be true for a step to begin."""

    def number_of(self, step: int) -> Tensor:
        """A scalar, unless the body declares a vector of one element, as onnxruntime allows."""
        rank = len(self.body.input[0].type.tensor_type.shape.dim) if self.counter else 0
        return Tensor.constant(np.full([1] * rank, step, np.int64))


class _StepsDifferError(Exception):
    """The loop cannot stay rolled. Its message, if it has one, is the reason for the user."""


def _loop(node: Node) -> list[Tensor]:
    body: GraphProto = node.attributes["body"]
    before, after = [each.name for each in body.input], [each.name for each in body.output]
    carried = max(node.input_count - 2, 0)
    _require_body(body, inputs=2 + carried, outputs=1 + max(node.output_count, carried))
    for position, name in enumerate(("M", "cond")):
        is_one = not node.has(position) or node.constant(position).size == 1
        require(is_one, f"{name} must have one element")
    initial = [node.tensor(1) if node.has(1) else Tensor.constant(True)]
    initial += [node.tensor(2 + place) for place in range(carried)]
    recurrence = _Recurrence(
        body,
        most_steps=max(int(node.constant(0).item()), 0) if node.has(0) else None,
        states=list(map(_State, before[1:], after, initial)),
        outputs=list(map(_Sequence, after[1 + carried :])),
        counter=before[0],
        condition=before[1],
    )
    return _LoopImporter(node, recurrence).results()[1:]


def _scan(node: Node) -> list[Tensor]:
    return _plain_scan(node) if node.opset >= 9 else _batched_scan(node)


def _batched_scan(node: Node) -> list[Tensor]:
    """In opset 8 the first input has the sequences' lengths, and all others a batch axis."""
    tensors = [node.tensor(place) for place in range(1, node.input_count)]
    is_plain = not node.has(0) and all(each.shape[:1] == (1,) for each in tensors)
    require(is_plain, "in opset 8 it needs a batch of 1 and no sequence_lens; use a later opset")

    def in_shape(tensor: Tensor, shape: Sequence[int]) -> Tensor:
        if isinstance(tensor.held, SSAValue):
            return Tensor(reshaped(node, tensor.held, shape), tensor.dtype)
        return Tensor.constant(tensor.held.reshape(shape))

    inner = node.with_inputs([in_shape(each, each.shape[1:]) for each in tensors])
    if "directions" in node.attributes:
        inner.attributes = node.attributes | {
            "scan_input_directions": node.attributes["directions"]
        }
    return [in_shape(each, (1, *each.shape)) for each in _plain_scan(inner)]


def _plain_scan(node: Node) -> list[Tensor]:
    body: GraphProto = node.attributes["body"]
    before, after = [each.name for each in body.input], [each.name for each in body.output]
    carried = node.input_count - node.attributes["num_scan_inputs"]
    require(0 <= carried < node.input_count, f"num_scan_inputs must be 1 to {node.input_count}")
    _require_body(body, inputs=node.input_count, outputs=max(node.output_count, carried))

    def sequences(side: str, names: list[str]) -> list[_Sequence]:
        lists = (f"scan_{side}_axes", f"scan_{side}_directions")
        axes, directions = (node.attributes.get(each, [0] * len(names)) for each in lists)
        fits = len(axes) == len(directions) == len(names)
        require(fits, f"{' and '.join(lists)} must have {len(names)} elements")
        return list(map(_Sequence, names, axes, map(bool, directions)))

    inputs = {
        each._replace(axis=axis_in(each.axis, len(node.shape(place)))): node.tensor(place)
        for place, each in enumerate(sequences("input", before[carried:]), carried)
    }
    lengths = {tensor.shape[each.axis] for each, tensor in inputs.items()}
    require(len(lengths) == 1, f"its scanned inputs differ in length: {sorted(lengths)}")
    states = list(map(_State, before, after, map(node.tensor, range(carried))))
    outputs = sequences("output", after[carried:])
    recurrence = _Recurrence(body, lengths.pop(), states, outputs, inputs)
    return _LoopImporter(node, recurrence).results()


def _require_body(body: GraphProto, inputs: int, outputs: int) -> None:
    require(len(body.input) == inputs, f"its body has {len(body.input)} inputs, not {inputs}")
    require(len(body.output) == outputs, f"its body has {len(body.output)} outputs, not {outputs}")


def _is_run_time(tensor: Tensor) -> bool:
    return isinstance(tensor.held, SSAValue)


def _are_equal(first: Tensor, second: Tensor) -> bool:
    """Of constants, bit for bit: 0 and -0 differ, and NaN equals itself."""
    a, b = np.asarray(first.held), np.asarray(second.held)
    return a is b or (a.shape == b.shape and a.tobytes() == b.tobytes())


def _would_be_rounded(tensor: Tensor) -> bool:
    """Whether it is a constant with integers that would change as run-time values."""
    return not _is_run_time(tensor) and bool(rounded_by_float32(np.asarray(tensor.held)))


def _discard(ops: Iterable[Operation]) -> None:
    """They must not count as users of other values."""
    for op in ops:
        op.drop_all_references()


class _LoopImporter:
    def __init__(self, node: Node, recurrence: _Recurrence):
        assert node.scope is not None
        self._node, self._loop, self._scope = node, recurrence, node.scope.inner()
        self._nodes = self._scope.nodes_of(node.layer, recurrence.body)
        self._run_time = self._run_time_names()
        require(
            recurrence.condition not in self._run_time,
            "its condition depends on the inputs, and a core cannot branch; export it with a fixed "
            "number of steps, or compile the body alone and run the loop on the host",
        )

    def _run_time_names(self) -> set[str]:
        """A state is one if it starts as one, or becomes one in any step."""
        names, known = set(self._scope.run_time), -1
        names.update(each.before for each in self._loop.states if _is_run_time(each.initial))
        names.update(each.name for each, whole in self._loop.inputs.items() if _is_run_time(whole))
        while known < (known := len(names)):
            for proto in self._nodes.values():
                if proto.op_type not in SHAPE_OPS and names.intersection(reads(proto)):
                    names.update(proto.output)
            names.update(each.before for each in self._loop.states if each.after in names)
        return names - {""}

    def results(self) -> list[Tensor]:
        """The states after the last step, and then the outputs of all steps."""
        try:
            return self._rolled()
        except _StepsDifferError as reason:
            results = self._unrolled()
            if str(reason):
                note = f"node {self._node.layer!r} is unrolled, since {reason}"
                warnings.warn(note, PimNote, stacklevel=1)
            return results

    def _goes_on(self, step: int, states: Mapping[str, Tensor]) -> bool:
        if step == self._loop.most_steps:
            return False
        if self._loop.condition:
            condition = np.asarray(states[self._loop.condition].held)
            require(condition.size == 1, "its condition must have one element")
            if not condition.item():
                return False
        require(
            step < MOST_STEPS, f"it runs for more than {MOST_STEPS:,} steps, which is the limit"
        )
        return True

    def _initial_states(self) -> dict[str, Tensor]:
        return {each.before: each.initial for each in self._loop.states}

    def _element(self, node: Node, sequence: _Sequence, step: int) -> Tensor:
        whole, axis = self._loop.inputs[sequence], sequence.axis
        index = sequence.order(whole.shape[axis])[step]
        if not isinstance(whole.held, SSAValue):
            return Tensor.constant(whole.held.take(index, axis))
        shape = whole.shape[:axis] + whole.shape[axis + 1 :]
        return Tensor(reshaped(node, picked(node, whole.held, axis, [index]), shape), whole.dtype)

    def _run_step(self, node: Node, step: int, states: Mapping[str, Tensor]) -> Scope:
        """Imports the whole body for one step, with its ops in `node`."""
        scope = self._scope.inner()
        elements = {each.name: self._element(node, each, step) for each in self._loop.inputs}
        scope.give({self._loop.counter: self._loop.number_of(step), **states, **elements})
        succeeded = [scope.import_into(node, *each) for each in self._nodes.items()]
        require(all(succeeded), "its body cannot be imported")
        return scope

    def _unrolled(self) -> list[Tensor]:
        states, scopes = self._initial_states(), list[Scope]()
        while self._goes_on(len(scopes), states):
            too_many = f"its steps differ, and unroll to more than {MOST_UNROLLED_NODES:,} nodes"
            require(len(scopes) * len(self._nodes) < MOST_UNROLLED_NODES, too_many)
            scopes.append(self._run_step(self._node, len(scopes), states))
            states = {each.before: scopes[-1].tensor(each.after) for each in self._loop.states}
        outputs = [
            self._in_place(each, self._stacked([scope.tensor(each.name) for scope in scopes]))
            for each in self._loop.outputs
        ]
        return [*states.values(), *outputs]

    def _stacked(self, parts: Sequence[Tensor]) -> Tensor:
        """Along a new first axis."""
        require(parts, "it has no steps, so the shapes of its outputs are not known")
        shape, node = parts[0].shape, self._node
        require(all(each.shape == shape for each in parts), "an output's shape differs by step")
        if not any(map(_is_run_time, parts)):
            return Tensor.constant(np.stack([np.asarray(each.held) for each in parts]))
        is_exact = not any(map(_would_be_rounded, parts))
        require(is_exact, "an output holds integers that are too large for float32")
        rows = [reshaped(node, node.as_value(each.held), (1, *shape)) for each in parts]
        return Tensor(node.emit(onnx.ConcatOp, *rows, axis=0), parts[0].dtype)

    def _in_place(self, output: _Sequence, stack: Tensor) -> Tensor:
        """With the steps, which are its first axis, where and in which order the node has them."""
        axes, order = list(range(1, len(stack.shape))), output.order(stack.shape[0])
        axes.insert(axis_in(output.axis, len(stack.shape)), 0)
        if not isinstance(stack.held, SSAValue):
            return Tensor.constant(stack.held[list(order)].transpose(axes))
        ordered = picked(self._node, stack.held, 0, order)
        return Tensor(self._node.emit(onnx.TransposeOp, ordered, perm=axes), stack.dtype)

    def _constants_by_step(self) -> list[dict[str, Tensor]]:
        """Of the body. The first step is imported in full, to learn the shapes that they read."""
        states, loop, scratch = self._initial_states(), self._loop, self._node.with_own_ops()
        if not self._goes_on(0, states):
            raise _StepsDifferError
        first = self._run_step(scratch, 0, states)
        _discard(scratch.ops)
        for each in loop.states:
            if (
                each.before in self._run_time
                and first.tensor(each.after).shape != each.initial.shape
            ):
                raise _StepsDifferError(f"the shape of {each.before!r} changes from step to step")
        names = {name for proto in self._nodes.values() for name in (*reads(proto), *proto.output)}
        names.update(each.name for each in (*loop.body.input, *loop.body.output))
        found = [{name: first.tensor(name) for name in names - self._run_time if name}]
        if any(map(_is_run_time, found[0].values())):  # as a recurrent layer on constants gives
            raise _StepsDifferError("its body has a loop on constants")
        for step in count(1):
            known = [each for each in loop.states if each.before not in self._run_time]
            given = {each.before: found[-1][each.after] for each in known}
            if not self._goes_on(step, given):
                break
            given[loop.counter] = loop.number_of(step)
            for each, whole in loop.inputs.items():
                if not _is_run_time(whole):
                    given[each.name] = self._element(scratch, each, step)
            found.append(self._next_constants(found[-1], given))
        return found

    def _next_constants(
        self, last: dict[str, Tensor], given: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        """Evaluates again the nodes that read something which has changed."""
        changed = {name: x for name, x in given.items() if name and not _are_equal(x, last[name])}
        for layer, proto in self._nodes.items():
            operands = reads(proto)
            if changed.keys() & operands and not self._run_time.intersection(operands):
                scope, scratch = self._scope.inner(), self._node.with_own_ops()
                scope.give({name: changed.get(name, last[name]) for name in operands})
                require(scope.import_into(scratch, layer, proto), "its body cannot be imported")
                changed |= {name: scope.tensor(name) for name in proto.output if name}
        return last | changed

    def _rolled(self) -> list[Tensor]:
        constants, loop = self._constants_by_step(), self._loop
        states = [each for each in loop.states if each.before in self._run_time]
        outputs = [each for each in loop.outputs if each.name in self._run_time]
        if len(constants) == 1 or any(0 in each.initial.shape for each in states):
            raise _StepsDifferError
        for each in states:
            if _would_be_rounded(each.initial):
                raise _StepsDifferError(f"{each.before!r} starts too large for float32")
        # Even with no such result, only this shows that the shapes are the same in all steps.
        results = self._run_time_results(constants, states, outputs)
        finals = [results.get(each.before) or constants[-1][each.after] for each in loop.states]
        stacks = [
            results.get(each) or self._stacked([step[each.name] for step in constants])
            for each in loop.outputs
        ]
        return [*finals, *map(self._in_place, loop.outputs, stacks)]

    def _run_time_results(
        self, constants: list[dict[str, Tensor]], states: list[_State], outputs: list[_Sequence]
    ) -> dict[object, Tensor]:
        """Builds the `scf.for`. It gives each state by its name, and each output by itself."""
        node = self._node
        loop = RolledLoop(node, len(constants), [node.as_value(x.initial.held) for x in states])
        body = _RolledBody(loop, self._scope.inner(is_trial=True), constants)
        for state, value in zip(states, loop.states, strict=True):
            body.scope.give({state.before: Tensor(value, state.initial.dtype)})
        for each, whole in self._loop.inputs.items():
            if isinstance(whole.held, SSAValue):
                ordered = picked(node, whole.held, each.axis, each.order(len(constants)))
                body.scope.give({each.name: Tensor(loop.part_of(ordered, each.axis), whole.dtype)})
        try:
            for layer, proto in self._nodes.items():
                if self._run_time.intersection(proto.output):
                    body.add(layer, proto)
            left = [
                body.tensor(x) for x in (*(s.after for s in states), *(o.name for o in outputs))
            ]
            if any(0 in each.shape for each in left):
                raise _StepsDifferError
        except _StepsDifferError:
            loop.abandon()
            raise
        values = [loop.inside.as_value(each.held) for each in left]
        finals, stacks = loop.finish(values[: len(states)], values[len(states) :])
        keys = [*(each.before for each in states), *outputs]
        found = zip(keys, (*finals, *stacks), left, strict=True)
        return {key: Tensor(value, like.dtype) for key, value, like in found}


class _RolledBody:
    """Imports the run-time nodes once for all steps."""

    def __init__(self, loop: RolledLoop, scope: Scope, constants: list[dict[str, Tensor]]):
        self._loop, self.scope, self._constants = loop, scope, constants
        first = constants[0]
        self._stepwise = {
            name for name in first if not all(_are_equal(x[name], first[name]) for x in constants)
        }
        self._looked_up: set[str] = set()
        scope.give({name: each for name, each in first.items() if name not in self._stepwise})

    def _table(self, name: str) -> Array:
        """A stepwise tensor in all steps."""
        arrays = [np.asarray(step[name].held) for step in self._constants]
        if len({array.shape for array in arrays}) > 1:
            raise _StepsDifferError(f"the shape of {name!r} changes from step to step")
        if rounded_by_float32(table := np.stack(arrays)):
            raise _StepsDifferError(f"{name!r} grows too large for float32")
        return table

    def tensor(self, name: str) -> Tensor:
        if name in self._stepwise - self._looked_up:
            self._looked_up.add(name)
            table = self._table(name)
            part = self._loop.part_of(self._loop.inside.as_value(table))
            self.scope.give({name: Tensor(part, table.dtype.name)})
        return self.scope.tensor(name)

    def add(self, layer: str, proto: NodeProto) -> None:
        stepwise = self._stepwise.intersection(reads(proto))
        if proto.op_type in _WEIGHTED and proto.input[1] in stepwise:
            raise _StepsDifferError(f"each step gives {layer!r} other weights")
        if stepwise and proto.op_type in ("Gather", "Slice") and self._picks_by_step(proto):
            return
        for name in sorted(stepwise):
            self.tensor(name)
        if not self.scope.import_into(self._loop.inside, layer, proto):
            raise _StepsDifferError(f"{layer!r} needs a constant that changes from step to step")

    def _picks_by_step(self, proto: NodeProto) -> bool:
        """Imports the likes of `x[i]`: all that the steps pick is one sequence, as for a Scan."""
        if not all(name in self._constants[0] for name in proto.input[1:] if name):
            return False
        source, inside = self.tensor(proto.input[0]), self._loop.inside
        nodes = (
            Node(proto, inside.opset, [source, *map(step.get, proto.input[1:])])
            for step in self._constants
        )
        picks = [_picks_of(proto, each) for each in nodes]
        shapes = {tuple(indices.shape for indices in each) for each in picks}
        varying = [
            axis
            for axis, first in enumerate(picks[0])
            if any(not np.array_equal(each[axis], first) for each in picks)
        ]
        if len(shapes) > 1 or len(varying) > 1 or not all(each.size for each in picks[0]):
            raise _StepsDifferError(f"the steps pick unlike parts of {proto.input[0]!r}")
        value = inside.as_value(source.held)
        for axis, indices in enumerate(picks[0]):
            if axis not in varying:
                value = picked(inside, value, axis, indices.ravel().tolist())
        for axis in varying:
            shape, table = shape_of(value), np.array([each[axis].ravel() for each in picks])
            value = picked(inside, value, axis, table.ravel().tolist())
            by_step = reshaped(inside, value, (*shape[:axis], *table.shape, *shape[axis + 1 :]))
            value = self._loop.part_of(by_step, axis)
        result = reshaped(inside, value, [size for each in picks[0] for size in each.shape])
        self.scope.give({proto.output[0]: Tensor(result, source.dtype)})
        return True


def _picks_of(proto: NodeProto, node: Node) -> list[Array]:
    """The positions that a Gather or a Slice takes along each axis."""
    shape = node.shape(0)
    picks = [np.arange(size) for size in shape]
    if proto.op_type == "Slice":
        for axis, taken in slice_ranges(node).items():
            picks[axis] = np.array(taken)
        return picks
    axis, indices = axis_in(node.attributes.get("axis", 0), len(shape)), node.constant(1)
    is_inside = (indices >= -shape[axis]) & (indices < shape[axis])
    require(is_inside.all(), f"a step reads {proto.input[0]!r} past the {shape[axis]} of its axis")
    picks[axis] = np.asarray(indices % shape[axis])
    return picks


READERS = {
    "Loop": Reader(
        _loop, constants=[0, 1], outputs=None, integers=True, note="with a fixed number of steps"
    ),
    "Scan": Reader(_scan, outputs=None, integers=True, note="in opset 8, with a batch of 1"),
}
