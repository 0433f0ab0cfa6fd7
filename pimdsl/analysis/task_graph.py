"""The `graph` stage as tasks, and the data that passes between them.

Take a 3x3 convolution with a lane for each output row. Task 5 reads input rows 4, 5 and 6, each a
strip, and writes output row 5, a fragment. Tasks 4 and 6 read the strip of row 5 as well. One move
fills that strip from a fragment of the layer before, and another puts the padding at its ends.

So a task is one lane of one compute. It writes fragments and reads strips. A strip is a distinct
box of some tensor, however many tasks read it, and moves fill it from fragments or from outside.
Tasks, fragments and strips are numbers, and what is known about them is held in arrays.

A compute in a loop has a task for each lane in each step, one step after another. A tensor from
before the loop has the same strips in all steps, so those reach a core only once.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import tensor
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue

from pimdsl.analysis.loops import layer_ops, steps_of
from pimdsl.analysis.moves import Moves, Pieces, moves_of
from pimdsl.analysis.provenance import Provenance, Segments, Write
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.ir.boxes import equal_box_runs, ranks_within
from pimdsl.ir.diagnostics import IRError, layer_of
from pimdsl.ir.elements import bytes_per_element, element_of
from pimdsl.ir.executions import Frame, box_of, require_box_inside
from pimdsl.ir.limits import require_few_runs, require_few_tasks
from pimdsl.ir.shapes import Shape, dense_strides, is_static, shape_of, size_of
from pimdsl.ir.syntax import Ints


@dataclass
class Read:
    value: SSAValue
    """The value in the body that holds the strip: a slice, or a whole input."""
    stream: int
    strips: Ints
    """The strip of each task."""
    first: int
    """The row of its first task in `TaskGraph.reads`."""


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
    """With an execution for each task."""
    first_task: int
    groups: Ints
    writes: list[Write]
    write_streams: list[int] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)

    def lanes_of(self, tasks: Ints) -> Ints:
        return (tasks - self.first_task) % self.op.lane_count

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


class _Reader(NamedTuple):
    """The lanes of a compute, as they read boxes of one size from one input."""

    compute: Compute
    holder: SSAValue
    corners: Ints
    """Of each lane's box."""
    tensors: list[Segments]
    """The input in each step."""


class TaskGraph:
    def __init__(self, function: FuncOp):
        self.chip, self.provenance = chip_of(function), Provenance()
        self.lent_crossbars = 0
        """Those of each core that are set aside for `spat.matmul`, and that `chip` leaves out."""
        self.computes: list[Compute] = []
        self._numbers: dict[GraphOp, int] = {}
        self.streams: list[Stream] = []
        self.task_count = self.strip_count = self._read_count = 0
        self._boxes: dict[tuple[SSAValue, Shape, Shape], list[_Reader]] = {}
        ops = [op for op in layer_ops(function.body.block) if isinstance(op, GraphOp)]
        self._next_group = max((max(op.places or [-1]) for op in ops), default=-1) + 1
        self._add_computes(function.body.block)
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

    def _add_computes(self, block: Block) -> None:
        """Follows the function step by step, and notes what each input consists of in each."""
        added: dict[GraphOp, tuple[Compute, list[list[Segments]]]] = {}
        steps_done = Counter[GraphOp]()
        for op in self.provenance.running(block):
            tensors = list(map(self.provenance.of, op.inputs))
            if op not in added:
                inputs = [list[Segments]() for _ in tensors]
                added[op] = self._add(op, inputs), inputs
            compute, inputs = added[op]
            for in_each_step, segments in zip(inputs, tensors, strict=True):
                in_each_step.append(segments)
            steps = compute.frame.count // op.lane_count
            self.provenance.record_results(op, compute.writes, steps_done[op], steps)
            steps_done[op] += 1

    def _add(self, op: GraphOp, inputs: list[list[Segments]]) -> Compute:
        lanes, steps = op.lane_count, steps_of(op.parent)
        require_few_tasks(self.task_count + lanes * steps)
        tasks = np.arange(lanes * steps)
        frame = Frame(op.body.block, None, tasks, {op.lane: tasks % lanes} if op.lane else {})
        groups = np.tile(op.places or range(self._next_group, self._next_group + lanes), steps)
        self._next_group += 0 if op.places else lanes
        compute = Compute(op, frame, self.task_count, groups, self.provenance.add_writes(op, frame))
        for write in compute.writes:
            if not is_static(write.value):
                raise IRError(write.op, "the lanes of a graph compute must write boxes of one size")
            compute.write_streams.append(len(self.streams))
            size, element = size_of(write.value), element_of(write.value)
            self.streams.append(Stream(size, element, len(self.computes), is_output=True))
        positions = {inner: position for position, inner in enumerate(op.body.block.ops)}
        for value, argument, tensors in zip(op.inputs, op.input_args, inputs, strict=True):
            users = {use.operation for use in argument.uses}
            in_order = sorted(users, key=lambda user: positions.get(user, -1))
            self._add_reads(compute, value, argument, in_order, tensors)
        self._numbers[op] = len(self.computes)
        self.computes.append(compute)
        self.task_count += len(tasks)
        return compute

    def _add_reads(
        self,
        compute: Compute,
        value: SSAValue,
        argument: BlockArgument,
        users: list[Operation],
        tensors: list[Segments],
    ) -> None:
        """Notes the boxes that lanes read of an input: its slices, or else all of it."""
        frame, shape, lanes = compute.frame, shape_of(value), compute.op.lane_count
        if not all(_is_plain_slice(user, frame) for user in users):
            corners = np.zeros((lanes, len(shape)), np.int64)
            key = (value, shape, (1,) * len(shape))
            self._boxes.setdefault(key, []).append(_Reader(compute, argument, corners, tensors))
            return
        for op in users:
            if isinstance(op, tensor.ExtractSliceOp):
                require_box_inside(op, frame, argument)
                key = (value, op.static_sizes.get_values(), op.static_strides.get_values())
                corners = frame.stacked(box_of(op).offsets)[:lanes]
                reader = _Reader(compute, op.result, corners, tensors)
                self._boxes.setdefault(key, []).append(reader)

    def _add_strips(
        self, value: SSAValue, sizes: Shape, strides: Shape, readers: list[_Reader]
    ) -> Pieces:
        """Makes a stream of the distinct boxes that are read, and gives what they consist of."""
        corners = np.concatenate([reader.corners for reader in readers])
        flat = corners @ np.array(dense_strides(shape_of(value)), np.int64)
        _, firsts, boxes = np.unique(flat, return_index=True, return_inverse=True)
        # A value in a loop is another tensor in each step, and each tensor has its own strips.
        tensors = {id(each): each for reader in readers for each in reader.tensors}
        first_strip = {key: self.strip_count + n * len(firsts) for n, key in enumerate(tensors)}
        for compute, holder, own, in_each_step in readers:
            starts = [first_strip[id(each)] for each in in_each_step]
            numbers = np.add.outer(starts, boxes[: len(own)]).ravel()
            compute.reads.append(Read(holder, len(self.streams), numbers, self._read_count))
            self._read_count += len(numbers)
            boxes = boxes[len(own) :]
        owner = self._numbers[readers[0].compute.op]
        self.streams.append(Stream(int(np.prod(sizes)), element_of(value), owner, is_output=False))
        runs = equal_box_runs(shape_of(value), corners[firsts], sizes, strides)
        require_few_runs(len(runs.box) * len(tensors))
        pieces = [
            each.cut(runs._replace(box=runs.box + first_strip[key]))
            for key, each in tensors.items()
        ]
        self.strip_count += len(firsts) * len(tensors)
        return Pieces(*map(np.concatenate, zip(*pieces, strict=True)))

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
        """In a loop, the lanes of later steps are numbered on from those of the first."""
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
    """Whether it makes its results of constants alone, and so waits for no layer."""
    return bool(op.inputs) and all(is_constant(each) for each in op.inputs)


def _is_plain_slice(op: Operation, frame: Frame) -> bool:
    return (
        isinstance(op, tensor.ExtractSliceOp)
        and op.parent is frame.block
        and not op.sizes
        and not op.strides
        and size_of(op.result) > 0
    )
