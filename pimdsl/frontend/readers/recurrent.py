"""LSTM, GRU and RNN. Each direction is a loop, whose body is the cell.

The cell multiplies its input too. A crossbar takes one vector at a time anyway, and that product
waits for no earlier step, so it runs ahead on its own cores.

Directions, layouts and sequence lengths only decide which row of X a step reads, and where its
result goes. They are gathers around the loop, and cost no arithmetic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.gate_functions import Activation, activations_of
from pimdsl.frontend.rolling import RolledLoop, picked, reshaped
from pimdsl.frontend.source import Array
from pimdsl.ir.limits import MOST_STEPS
from pimdsl.ir.shapes import Shape, require, shape_of
from pimdsl.ir.syntax import Ints

_X, _W, _R, _B, _LENGTHS, _INITIAL_H, _INITIAL_C, _PEEPHOLES = range(8)
"""The positions of the inputs."""

_WIDEST_JOINED_GATE = 128
"""Narrow gates share a matrix, which saves crossbars and calls. A wider one has its own, so that
its activation runs on all the cores that hold its columns. Tuned."""

_IS_REVERSED = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


@dataclass(frozen=True)
class _Cell:
    """The parameters of one direction, each with a first axis for the gates."""

    node: Node
    input_weights: Array
    input_biases: Array
    state_weights: Array
    state_biases: Array
    peepholes: Array
    activations: Sequence[Activation]

    def _product(self, vectors: SSAValue, weights: Array, biases: Array) -> SSAValue:
        """For these gates, side by side."""
        matrix, bias = np.concatenate(weights).T, [biases.ravel()] * bool(biases.any())
        return self.node.emit(onnx.GemmOp, vectors, matrix, *bias)

    def of_input(self, x: SSAValue, gates: slice) -> SSAValue:
        return self._product(x, self.input_weights[gates], self.input_biases[gates])

    def of_state(self, h: SSAValue, gates: slice) -> SSAValue:
        return self._product(h, self.state_weights[gates], self.state_biases[gates])

    def sums(self, x: SSAValue, h: SSAValue, gates: slice) -> list[SSAValue]:
        """Both products added up, for each of these gates."""
        count, size, _ = self.state_weights.shape
        if size > _WIDEST_JOINED_GATE:
            return [self._sum(x, h, slice(gate, gate + 1)) for gate in range(count)[gates]]
        total = self._sum(x, h, gates)
        starts = range(0, shape_of(total)[1], size)
        return [picked(self.node, total, 1, range(start, start + size)) for start in starts]

    def _sum(self, x: SSAValue, h: SSAValue, gates: slice) -> SSAValue:
        biases = (self.input_biases + self.state_biases)[gates]
        from_input = self._product(x, self.input_weights[gates], biases)
        return self.add(self._product(h, self.state_weights[gates], 0 * biases), from_input)

    def add(self, x: SSAValue, y: SSAValue) -> SSAValue:
        return self.node.emit(onnx.AddOp, x, y)

    def mul(self, x: SSAValue, y: SSAValue | Array) -> SSAValue:
        return self.node.emit(onnx.MulOp, x, y)

    def gate(self, activation: int, total: SSAValue) -> SSAValue:
        if (limit := self.node.attributes.get("clip")) is not None:
            total = self.node.emit(onnx.ClipOp, total, -limit, limit)
        return self.activations[activation](self.node, total)


def _rnn_step(cell: _Cell, x: SSAValue, h: SSAValue) -> list[SSAValue]:
    return [cell.gate(0, *cell.sums(x, h, slice(None)))]


def _gru_step(cell: _Cell, x: SSAValue, h: SSAValue) -> list[SSAValue]:
    update, reset = (cell.gate(0, total) for total in cell.sums(x, h, slice(2)))
    last = slice(2, 3)
    if cell.node.attributes.get("linear_before_reset"):
        total = cell.add(cell.mul(reset, cell.of_state(h, last)), cell.of_input(x, last))
    else:
        (total,) = cell.sums(x, cell.mul(reset, h), last)
    candidate = cell.gate(1, total)
    # (1 - update) * candidate + update * h, with one product less
    kept = cell.mul(cell.node.emit(onnx.SubOp, h, candidate), update)
    return [cell.add(kept, candidate)]


def _lstm_step(cell: _Cell, x: SSAValue, h: SSAValue, c: SSAValue) -> list[SSAValue]:
    def gate(total: SSAValue, peephole: Array, seen: SSAValue) -> SSAValue:
        return cell.gate(0, cell.add(total, cell.mul(seen, peephole)) if peephole.any() else total)

    input_sum, output_sum, forget_sum, candidate_sum = cell.sums(x, h, slice(None))
    input_peephole, output_peephole, forget_peephole = cell.peepholes
    input_gate = gate(input_sum, input_peephole, c)
    if cell.node.attributes.get("input_forget"):
        forget_gate = cell.node.emit(onnx.SubOp, 1, input_gate)
    else:
        forget_gate = gate(forget_sum, forget_peephole, c)
    c = cell.add(cell.mul(forget_gate, c), cell.mul(input_gate, cell.gate(1, candidate_sum)))
    # As in onnxruntime, `clip` leaves the cell state alone.
    squashed = cell.activations[2](cell.node, c)
    return [cell.mul(squashed, gate(output_sum, output_peephole, c)), c]


class _Kind(NamedTuple):
    step: Callable[..., list[SSAValue]]
    """From the cell, the input and the states to the next states."""
    gates: int
    states: int
    default_activations: tuple[str, ...]


class _Layer:
    """A node whose inputs have been checked. Sequences are matrices, with a row for each vector."""

    def __init__(self, kind: _Kind, node: Node):
        self._kind, self._node = kind, node
        self._is_reversed = _IS_REVERSED[node.attributes.get("direction", "forward")]
        self._batch_first = bool(node.attributes.get("layout"))
        require(len(node.shape(_X)) == len(node.shape(_R)) == 3, "X and R must have 3 axes")
        require(all(node.shape(_X)), "empty tensors are not supported")
        self._length, self._batch = self._in_layout(*node.shape(_X)[:2])
        self._size = node.attributes.get("hidden_size", node.shape(_R)[2])
        require(self._size > 0, "hidden_size must be positive")
        require(node.attributes.get("clip", 1) > 0, "clip must be positive")
        self._require_shapes()
        self._lengths = self._sequence_lengths()
        self._steps = max(int(self._lengths.max()), 1)
        require(self._steps <= MOST_STEPS, f"it has more than {MOST_STEPS:,} steps, the limit")
        self._activations = activations_of(node, kind.default_activations, len(self._is_reversed))

    def _in_layout(self, other: int, batch: int) -> Shape:
        """Two axes in the node's order. It is its own inverse."""
        return (batch, other) if self._batch_first else (other, batch)

    def _row_numbers(self, count: int) -> Ints:
        """Of a tensor with so many steps or directions, by that and then by the sample."""
        numbers = np.arange(count * self._batch).reshape(self._in_layout(count, self._batch))
        return numbers.T if self._batch_first else numbers

    def _require_shapes(self) -> None:
        node, directions, size = self._node, len(self._is_reversed), self._size
        width, state = self._kind.gates * size, (*self._in_layout(directions, self._batch), size)
        for position, name, shape in (
            (_W, "W", (directions, width, node.shape(_X)[2])),
            (_R, "R", (directions, width, size)),
            (_B, "B", (directions, 2 * width)),
            (_LENGTHS, "sequence_lens", (self._batch,)),
            (_INITIAL_H, "initial_h", state),
            (_INITIAL_C, "initial_c", state),
            (_PEEPHOLES, "P", (directions, 3 * size)),
        ):
            given = node.shape(position) if node.has(position) else shape
            require(given == shape, f"{name} must have the shape {[*shape]}, not {[*given]}")

    def _sequence_lengths(self) -> Ints:
        lengths = np.array(self._node.ints("sequence_lens", _LENGTHS) or [self._length])
        fit = (lengths >= 0) & (lengths <= self._length)
        require(fit.all(), f"sequence_lens must be from 0 to {self._length}")
        return np.broadcast_to(lengths, self._batch)

    def _cell(self, node: Node, direction: int) -> _Cell:
        def parameter(position: int, *shape: int) -> Array:
            if not node.has(position):
                return np.zeros(shape, np.float32)
            return node.constant(position)[direction].astype(np.float32).reshape(shape)

        gates, size = self._kind.gates, self._size
        input_biases, state_biases = parameter(_B, 2, gates, size)
        return _Cell(
            node,
            input_weights=parameter(_W, gates, size, -1),
            input_biases=input_biases,
            state_weights=parameter(_R, gates, size, size),
            state_biases=state_biases,
            peepholes=parameter(_PEEPHOLES, 3, size),
            activations=self._activations[direction],
        )

    def _rows(self, value: SSAValue, numbers: Ints) -> SSAValue:
        """These vectors of a tensor, in the shape of their numbers."""
        *_, width = shape = shape_of(value)
        matrix = reshaped(self._node, value, (int(np.prod(shape[:-1])), width))
        rows = picked(self._node, matrix, 0, numbers.ravel().tolist())
        return reshaped(self._node, rows, (*numbers.shape, width))

    def _initial_state(self, position: int, direction: int) -> SSAValue:
        if not self._node.has(position):
            return self._node.as_value(np.zeros((self._batch, self._size), np.float32))
        numbers = self._row_numbers(len(self._is_reversed))[direction]
        return self._rows(self._node.value(position), numbers)

    def _turned(self, direction: int, count: int) -> Ints:
        """For so many steps of each sample, the time that each is for; or the other way round.

        A sample whose sequence has ended repeats its end, and those results are left out.
        """
        counts = np.arange(count)[:, None]
        turned = self._lengths - 1 - counts if self._is_reversed[direction] else counts
        return np.clip(turned, 0, np.maximum(self._lengths - 1, 0))

    def _run(self, direction: int, kept: int) -> tuple[list[SSAValue], list[SSAValue]]:
        """The states after the last step, and the first `kept` of them after every step."""
        node, times = self._node, self._turned(direction, self._steps)
        numbers = np.take_along_axis(self._row_numbers(self._length), times, axis=0)
        positions = (_INITIAL_H, _INITIAL_C)[: self._kind.states]
        initial = [self._initial_state(position, direction) for position in positions]
        if self._steps == 1:
            x = self._rows(node.value(_X), numbers[0])
            states = self._kind.step(self._cell(node, direction), x, *initial)
            return states, states[:kept]
        inputs, loop = self._rows(node.value(_X), numbers), RolledLoop(node, self._steps, initial)
        cell = self._cell(loop.inside, direction)
        states = self._kind.step(cell, loop.part_of(inputs), *loop.states)
        return loop.finish(states, states[:kept])

    def _output(self, parts: Sequence[SSAValue], steps: Ints, is_valid: Array) -> SSAValue:
        """From each direction's states, of which `steps` picks by time, direction and sample."""
        node, rows = self._node, int(np.prod(shape_of(parts[0])[:-1]))
        matrices = [reshaped(node, part, (rows, self._size)) for part in parts]
        numbers = np.arange(len(parts))[:, None] * rows + steps * self._batch
        numbers = np.where(is_valid, numbers + np.arange(self._batch), len(parts) * rows)
        if not is_valid.all():
            matrices.append(node.as_value(np.zeros((1, self._size), np.float32)))
        joined = node.emit(onnx.ConcatOp, *matrices, axis=0) if matrices[1:] else matrices[0]
        return self._rows(joined, np.moveaxis(numbers, -1, 0) if self._batch_first else numbers)

    def results(self) -> list[SSAValue]:
        """Y, and each state after a sample's last step. Past a sequence's end they are 0."""
        directions, is_ragged = range(len(self._is_reversed)), (self._lengths < self._steps).any()
        runs = [self._run(each, self._kind.states if is_ragged else 1) for each in directions]
        steps = np.stack([self._turned(each, self._length) for each in directions], axis=1)
        is_valid = np.arange(self._length)[:, None, None] < self._lengths
        results = [self._output([every[0] for _, every in runs], steps, is_valid)]
        ends = self._lengths - 1 if is_ragged else 0 * self._lengths
        for state in range(self._kind.states):
            parts = [(every if is_ragged else last)[state] for last, every in runs]
            results.append(self._output(parts, ends, self._lengths > 0))
        return results


def _read(kind: _Kind, node: Node) -> list[SSAValue]:
    return _Layer(kind, node).results()


def _reader(kind: _Kind) -> Reader:
    return Reader(
        partial(_read, kind),
        constants=[_W, _R, _B, _LENGTHS, _PEEPHOLES][: 3 + kind.states],
        choices={"direction": list(_IS_REVERSED), "layout": [0, 1]},
        outputs=None,
    )


READERS = {
    "RNN": _reader(_Kind(_rnn_step, 1, 1, ("Tanh",))),
    "GRU": _reader(_Kind(_gru_step, 3, 1, ("Sigmoid", "Tanh"))),
    "LSTM": _reader(_Kind(_lstm_step, 4, 2, ("Sigmoid", "Tanh", "Tanh"))),
}
