"""The `graph` stage as tasks, and the data that passes between them.

Take a 3x3 convolution with a lane for each output row. Task 5 reads input rows 4, 5 and 6, each a
strip, and writes output row 5, a fragment. Tasks 4 and 6 read the strip of row 5 as well. One move
fills that strip from a fragment of the layer before, and another puts the padding at its ends.

So a task is one lane of one compute. It writes fragments and reads strips. A strip is a distinct
box of some tensor, however many tasks read it, and moves fill it from fragments or from outside.
Tasks, fragments and strips are numbers, and what is known about them is held in arrays.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import tensor
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from pimdsl.analysis.moves import Moves, Pieces, moves_of
from pimdsl.analysis.provenance import Provenance, Write
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.ir.boxes import equal_box_runs, ranks_within
from pimdsl.ir.diagnostics import IRError, layer_of
from pimdsl.ir.elements import bytes_per_element, element_of, is_integer
from pimdsl.ir.executions import Frame, box_of, require_box_inside
from pimdsl.ir.shapes import Shape, dense_strides, is_static, shape_of, size_of
from pimdsl.ir.syntax import Ints


@dataclass
class Read:
    value: SSAValue
    """The value in the body that holds the strip: a slice, or a whole input."""
    stream: int
    strips: Ints
    """The strip of each lane."""
    first: int
    """The row of its first lane in `TaskGraph.reads`."""


class Reads(NamedTuple):
    task: Ints
    strip: Ints
    stream: Ints

    def where(self, rows: NDArray[Any]) -> "Reads":
        return Reads(*(column[rows] for column in self))


@dataclass
class Compute:
    op: GraphOp
    frame: Frame
    first_task: int
    groups: Ints
    writes: list[Write]
    write_streams: list[int] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)

    @property
    def layer(self) -> str:
        return layer_of(self.op) or ""


@dataclass(frozen=True)
class Stream:
    """Fragments or strips of one size and type, which share a pool of slots on each core."""

    size: int
    """In elements, as are all offsets and lengths of moves."""
    element: Attribute
    compute: int
    """The compute that writes them, or the first that reads them."""
    is_output: bool
    """Whether they are fragments."""


class TaskGraph:
    def __init__(self, function: FuncOp):
        self.chip, self.provenance = chip_of(function), Provenance()
        self.computes: list[Compute] = []
        self.streams: list[Stream] = []
        self.task_count = self.strip_count = self._read_count = 0
        self._boxes: dict[tuple[SSAValue, Shape, Shape], list[tuple[Compute, SSAValue, Ints]]] = {}
        ops = [op for op in function.body.block.ops if isinstance(op, GraphOp)]
        self._next_group = max((max(op.places or [-1]) for op in ops), default=-1) + 1
        for op in ops:
            self._add(op)
        pieces = [self._add_strips(*key, readers) for key, readers in self._boxes.items()]
        self.strip_moves = self._moves(pieces)
        """What fills each strip, sorted by strip."""
        last = function.body.block.last_op
        assert last is not None
        self.returned = list(last.operands)
        results = [self.provenance.of(value).pieces() for value in last.operands if size_of(value)]
        numbers = [index for index, value in enumerate(last.operands) if size_of(value)]
        self.result_moves = self._moves(
            [own._replace(target=own.target + n) for n, own in zip(numbers, results, strict=True)]
        )
        """What fills each result of the function."""

    def _moves(self, parts: list[Pieces]) -> Moves:
        nothing = Pieces(*np.zeros((len(Pieces._fields), 0), np.int64))
        pieces = Pieces(*map(np.concatenate, zip(nothing, *parts, strict=True)))
        # Any part of a fill is as good as another, so its pieces join wherever they touch.
        is_fill = np.isin(pieces.source, self.provenance.fill_sources)
        origin = np.where(is_fill, pieces.to, pieces.origin)
        return moves_of(pieces._replace(origin=origin))

    def _add(self, op: GraphOp) -> None:
        frame, lanes = op.frame(), op.lane_count
        groups = np.array(op.places or range(self._next_group, self._next_group + lanes))
        self._next_group += 0 if op.places else lanes
        for value in op.inputs:
            self.provenance.of(value)
        compute = Compute(
            op, frame, self.task_count, groups, self.provenance.add_compute(op, frame)
        )
        for write in compute.writes:
            if not is_static(write.value):
                raise IRError(write.op, "the lanes of a graph compute must write boxes of one size")
            compute.write_streams.append(len(self.streams))
            size, element = size_of(write.value), element_of(write.value)
            self.streams.append(Stream(size, element, len(self.computes), is_output=True))
        for value, argument in zip(op.inputs, op.input_args, strict=True):
            self._add_reads(compute, value, argument)
        self.computes.append(compute)
        self.task_count += lanes

    def _add_reads(self, compute: Compute, value: SSAValue, argument: BlockArgument) -> None:
        """Notes the boxes that lanes read of an input: its slices, or else all of it."""
        frame, shape = compute.frame, shape_of(value)
        users = dict.fromkeys(use.operation for use in argument.uses)
        if not all(_is_plain_slice(user, frame) for user in users):
            corners = np.zeros((frame.count, len(shape)), np.int64)
            key = (value, shape, (1,) * len(shape))
            self._boxes.setdefault(key, []).append((compute, argument, corners))
            return
        for op in frame.block.ops:
            if op in users and isinstance(op, tensor.ExtractSliceOp):
                require_box_inside(op, frame, argument)
                key = (value, op.static_sizes.get_values(), op.static_strides.get_values())
                corners = frame.stacked(box_of(op).offsets)
                self._boxes.setdefault(key, []).append((compute, op.result, corners))

    def _add_strips(
        self,
        value: SSAValue,
        sizes: Shape,
        steps: Shape,
        readers: list[tuple[Compute, SSAValue, Ints]],
    ) -> Pieces:
        """Makes a stream of the distinct boxes that are read, and gives what they consist of."""
        corners = np.concatenate([reader[2] for reader in readers])
        flat = corners @ np.array(dense_strides(shape_of(value)), np.int64)
        _, firsts, strips = np.unique(flat, return_index=True, return_inverse=True)
        for compute, holder, own in readers:
            numbers = strips[: len(own)] + self.strip_count
            compute.reads.append(Read(holder, len(self.streams), numbers, self._read_count))
            self._read_count += len(own)
            strips = strips[len(own) :]
        owner = next(i for i, compute in enumerate(self.computes) if compute is readers[0][0])
        self.streams.append(Stream(int(np.prod(sizes)), element_of(value), owner, is_output=False))
        runs = equal_box_runs(shape_of(value), corners[firsts], sizes, steps)
        pieces = self.provenance.of(value).cut(runs._replace(box=runs.box + self.strip_count))
        self.strip_count += len(firsts)
        return pieces

    def moves_into(self, strips: Ints) -> tuple[Ints, Ints]:
        """For each move into one of these strips: which of them, and its row of `strip_moves`."""
        first, end = (np.searchsorted(self.strip_moves.target, strips + i) for i in (0, 1))
        which = np.repeat(np.arange(len(strips)), end - first)
        return which, first[which] + ranks_within(end - first)

    @cached_property
    def reads(self) -> Reads:
        """A row for each read of each task."""
        columns = np.zeros((len(Reads._fields), self._read_count), np.int64)
        for compute in self.computes:
            tasks = compute.first_task + compute.frame.lanes
            for read in compute.reads:
                rows = slice(read.first, read.first + len(tasks))
                columns[:, rows] = np.broadcast_arrays(tasks, read.strips, read.stream)
        return Reads(*columns)

    @cached_property
    def element_bytes(self) -> Ints:
        """Of each stream."""
        return np.array([bytes_per_element(each.element, self.chip) for each in self.streams], int)

    def pool_bytes(self, streams: Ints, elements: Ints) -> Ints:
        """The local memory that so many elements of each stream take: a whole number of words."""
        word = self.chip.element_bytes
        return -(-self.element_bytes[streams] * elements // word) * word

    def per_task(self, values: list[Ints]) -> Ints:
        return np.concatenate([np.zeros(0, np.int64), *values])

    @cached_property
    def task_compute(self) -> Ints:
        counts = [compute.frame.count for compute in self.computes]
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def task_lane(self) -> Ints:
        return self.per_task([compute.frame.lanes for compute in self.computes])

    @cached_property
    def task_group(self) -> Ints:
        """Groups, numbered from 0 without gaps."""
        groups = self.per_task([compute.groups for compute in self.computes])
        return np.unique(groups, return_inverse=True)[1]

    @cached_property
    def fragment_task(self) -> Ints:
        return self.per_task(
            [c.first_task + w.frame.lanes for c in self.computes for w in c.writes]
        )

    @cached_property
    def fragment_stream(self) -> Ints:
        return self.per_task(
            [np.full(c.frame.count, stream) for c in self.computes for stream in c.write_streams]
        )


def is_relay(op: GraphOp) -> bool:
    """Whether it makes its results of integer constants alone, and so waits for no layer."""
    return bool(op.inputs) and all(is_constant(each) and is_integer(each) for each in op.inputs)


def _is_plain_slice(op: Operation, frame: Frame) -> bool:
    return (
        isinstance(op, tensor.ExtractSliceOp)
        and op.parent is frame.block
        and not op.sizes
        and not op.strides
        and size_of(op.result) > 0
    )
