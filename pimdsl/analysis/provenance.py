"""Where each element of a tensor comes from, looking through all views between computes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from xdsl.dialects import scf, tensor
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from pimdsl.analysis.loops import can_stay_rolled, carried_by, iterations_of, steps_of, yield_of
from pimdsl.analysis.moves import Pieces
from pimdsl.dialects.pim.constants import constant_array, splat_value
from pimdsl.dialects.spatial import BlueprintOp, ParallelInsertSliceOp, YieldOp
from pimdsl.dialects.spatial.computes import ComputeOp, GraphOp
from pimdsl.ir.boxes import Runs, box_runs, equal_box_runs, ranks_within
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of, is_data
from pimdsl.ir.executions import Frame, Index, box_of
from pimdsl.ir.limits import require_few_runs
from pimdsl.ir.shapes import Shape, is_static, shape_of, size_of
from pimdsl.ir.syntax import Ints
from pimdsl.ir.walking import ops_inside

_VIEWS = (
    tensor.CollapseShapeOp,
    tensor.ExpandShapeOp,
    tensor.CastOp,
    tensor.ExtractSliceOp,
    tensor.InsertSliceOp,
    tensor.PadOp,
    tensor.ConcatOp,
    BlueprintOp,
)


class Segments(NamedTuple):
    """A tensor as consecutive ranges. Each lasts until the next starts, or until `size`."""

    size: int
    start: Ints
    source: Ints
    """A fragment that some lane wrote or, if negative, `~index` of an outside source."""
    origin: Ints

    @staticmethod
    def whole(size: int, source: int) -> "Segments":
        return Segments(size, *np.array([[0], [source], [0]]))

    def cut(self, runs: Runs) -> Pieces:
        """The pieces that make up each box of `runs`."""
        runs = Runs(*(column[runs.length > 0] for column in runs))
        first = np.searchsorted(self.start, runs.start, "right") - 1
        counts = np.searchsorted(self.start, runs.start + runs.length) - first
        require_few_runs(int(counts.sum()))
        run = np.repeat(np.arange(len(first)), counts)
        segment = first[run] + ranks_within(counts)
        begin = np.maximum(self.start[segment], runs.start[run])
        end = np.minimum(
            np.append(self.start[1:], self.size)[segment], (runs.start + runs.length)[run]
        )
        return Pieces(
            target=runs.box[run],
            to=runs.within[run] + begin - runs.start[run],
            source=self.source[segment],
            origin=self.origin[segment] + begin - self.start[segment],
            length=end - begin,
        )

    def pieces(self) -> Pieces:
        lengths = np.diff(self.start, append=self.size)
        return Pieces(self.start * 0, self.start, self.source, self.origin, lengths)

    def overlaid(self, pieces: Pieces) -> "Segments":
        """These segments, but for the disjoint ranges at `pieces.to`."""
        pieces = pieces.where(pieces.length > 0)
        if not len(pieces.to):
            return self
        order = np.argsort(pieces.to, kind="stable")
        gap_starts = np.append(0, (pieces.to + pieces.length)[order])
        gap_lengths = np.append(pieces.to[order], self.size) - gap_starts
        rest = self.cut(Runs(gap_starts * 0, gap_starts, gap_starts, gap_lengths))
        joined = Pieces(*map(np.concatenate, zip(pieces, rest, strict=True)))
        joined = joined.where(np.argsort(joined.to, kind="stable"))
        continues = (np.diff(joined.source) == 0) & (np.diff(joined.origin - joined.to) == 0)
        starts = np.flatnonzero(np.append(True, ~continues))
        return Segments(self.size, joined.to[starts], joined.source[starts], joined.origin[starts])

    def patched(self, pieces: Pieces) -> "Segments":
        """As `overlaid`, but quick for a small part, such as a step's among those of a loop."""
        if not len(pieces.to):
            return self
        # One more segment on each side, which the pieces may continue.
        first = max(int(np.searchsorted(self.start, pieces.to.min(), "right")) - 2, 0)
        end = int(np.searchsorted(self.start, (pieces.to + pieces.length).max())) + 1
        base, limit = self.start[first], self.start[end] if end < len(self.start) else self.size
        start, source, origin = (column[first:end] for column in self[1:])
        near = Segments(limit - base, start - base, source, origin)
        near = near.overlaid(pieces._replace(to=pieces.to - base))
        columns = zip(self[1:], (near.start + base, near.source, near.origin), strict=True)
        return Segments(self.size, *(np.r_[old[:first], new, old[end:]] for old, new in columns))

    def placed(self, runs: Runs) -> Pieces:
        """The pieces with which these segments, as the one box of `runs`, land in a tensor."""
        return self.cut(Runs(runs.box, runs.within, runs.start, runs.length))


@dataclass(frozen=True)
class Write:
    """Where a compute hands over a value. Each execution of that is a fragment."""

    op: Operation
    value: SSAValue
    result: OpResult
    frame: Frame
    first: int
    """The number of its first fragment."""

    @property
    def runs(self) -> Runs:
        shape = shape_of(self.result)
        if isinstance(self.op, YieldOp):
            return equal_box_runs(shape, np.zeros((1, len(shape)), np.int64), shape)
        return runs_of(self.op, self.frame, shape)

    @cached_property
    def runs_of_a_step(self) -> Runs:
        """For a compute in a loop, whose steps all write the same boxes."""
        runs, count = self.runs, self.frame.count // steps_of(self.result.op.parent)
        return Runs(*(column[runs.box < count] for column in runs))


def runs_of(op: Operation, frame: Frame, shape: tuple[int, ...]) -> Runs:
    """The runs of an op's box in each execution."""
    offsets, sizes, strides = map(frame.stacked, box_of(op))
    if not shape:
        return equal_box_runs(shape, offsets, ())
    if (strides == 1).all():
        return box_runs(shape, offsets, sizes)
    if (sizes != sizes[0]).any() or (strides != strides[0]).any():
        raise IRError(op, "a box with strides must have the same sizes and strides in every lane")
    return equal_box_runs(shape, offsets, sizes[0].tolist(), strides[0].tolist())


def _fixed_runs(op: Operation, shape: Shape) -> Runs:
    assert op.parent is not None
    return runs_of(op, Frame.of_lanes(op.parent, None, 1), shape)


def _all_of(shape: tuple[int, ...], offsets: list[int], sizes: tuple[int, ...]) -> Runs:
    return equal_box_runs(shape, np.array([offsets], np.int64), sizes)


class Provenance:
    """Traces the tensors of a function, given its computes in program order.

    Inside a loop, it knows the values of one step at a time.
    """

    def __init__(self) -> None:
        self.outside: list[SSAValue | float] = []
        """The sources that no lane makes: tensors in host memory, and values to fill with."""
        self.writes: list[Write] = []
        self.fragment_count = 0
        self._sources: dict[SSAValue | str, int] = {}
        self._known: dict[SSAValue, Segments] = {}
        self._counters: dict[Index, Ints] = {}
        """Of the loops around the step that is being traced."""
        # These are the same in every step of a loop.
        self._fixed_runs, self._blueprint_pieces = cache(_fixed_runs), cache(blueprint_pieces)
        self._can_stay_rolled = cache(can_stay_rolled)

    @property
    def fill_sources(self) -> list[int]:
        return [~i for i, source in enumerate(self.outside) if not isinstance(source, SSAValue)]

    def _outside(self, size: int, source: SSAValue | float) -> Segments:
        key = source if isinstance(source, SSAValue) else repr(source)
        if key not in self._sources:
            self._sources[key] = len(self.outside)
            self.outside.append(source)
        return Segments.whole(size, ~self._sources[key])

    def running(self, block: Block) -> Iterator[GraphOp]:
        """The computes as they run: one in a loop comes once for each step.

        The caller records each one's results before it asks for the next.
        """
        for op in block.ops:
            if isinstance(op, GraphOp):
                yield op
            elif isinstance(op, scf.ForOp) and self._can_stay_rolled(op):
                yield from self._running_steps(op)

    def _running_steps(self, loop: scf.ForOp) -> Iterator[GraphOp]:
        body, carried = loop.body.block, list(map(self.of, loop.iter_args))
        results = [result for op in body.ops for result in op.results]
        for counter in iterations_of(loop) or ():
            for result in results:
                self._known.pop(result, None)
            self._counters[body.args[0]] = np.array([counter])
            self._known.update(zip(carried_by(loop), carried, strict=True))
            yield from self.running(body)
            carried = list(map(self.of, yield_of(loop).operands))
        self._known.update(zip(loop.results, carried, strict=True))

    def add_compute(self, compute: ComputeOp, frame: Frame) -> None:
        """For one that runs once."""
        self.record_results(compute, self.add_writes(compute, frame))

    def add_writes(self, compute: ComputeOp, frame: Frame) -> list[Write]:
        """Numbers the fragments that a compute writes, in all its steps."""
        known = len(self.writes)
        results = dict[SSAValue, OpResult](zip(compute.shared_args, compute.outputs, strict=False))
        for op in ops_inside(compute):
            if type(op) is ParallelInsertSliceOp:
                self._add_write(op, op.source, results[op.dest], frame.around(op))
            elif type(op) is YieldOp:
                for value, result in zip(op.values, compute.outputs, strict=True):
                    self._add_write(op, value, result, frame.around(op))
        return self.writes[known:]

    def record_results(
        self, compute: ComputeOp, writes: list[Write], step: int = 0, steps: int = 1
    ) -> None:
        """Notes that a compute's results are made of the fragments of one of its steps."""
        starts, writes_to = compute.shared_outs, defaultdict[OpResult, list[Write]](list)
        for write in writes:
            writes_to[write.result].append(write)
        for result in compute.outputs:
            segments = (
                self.of(starts[result.index])
                if compute.BATCH
                else self._outside(size_of(result), 0.0)
            )
            for write in writes_to[result]:
                box, start, within, length = write.runs if steps == 1 else write.runs_of_a_step
                fragment = write.first + step * (write.frame.count // steps) + box
                segments = segments.overlaid(Pieces(box, start, fragment, within, length))
            self._known[result] = segments

    def _add_write(self, op: Operation, value: SSAValue, result: OpResult, frame: Frame) -> None:
        self.writes.append(Write(op, value, result, frame, self.fragment_count))
        self.fragment_count += frame.count

    def of(self, value: SSAValue) -> Segments:
        pending = [value]  # a chain of views can be longer than Python's stack is deep
        while pending:
            op = pending[-1].owner
            operands = op.operands if isinstance(op, _VIEWS) else ()
            if pending[-1] in self._known:
                pending.pop()
            elif missing := [
                each for each in operands if is_data(each) and each not in self._known
            ]:
                pending += reversed(missing)
            else:
                self._known[pending[-1]] = self._trace(pending[-1])
        return self._known[value]

    def _trace(self, value: SSAValue) -> Segments:
        op, size, shape = value.owner, size_of(value), shape_of(value)
        if isinstance(value, BlockArgument):
            return self._outside(size, value)
        assert isinstance(op, Operation) and op.parent is not None
        if not is_static(value):
            raise IRError(op, "a tensor between computes needs a static shape")
        if not is_data(value):
            raise IRError(op, "a tensor between computes must hold f32 or integers")
        if constant_array(value) is not None:
            return self._outside(size, value if (fill := splat_value(value)) is None else fill)
        match op:
            case tensor.EmptyOp():
                return self._outside(size, 0.0)
            case tensor.SplatOp():
                return self._outside(size, scalar_of(op, op.input))
            case tensor.CollapseShapeOp() | tensor.ExpandShapeOp() | tensor.CastOp():
                return self.of(op.operands[0])
            case tensor.ExtractSliceOp():
                pieces = self.of(op.source).cut(self._runs(op, shape_of(op.source)))
                return Segments.whole(size, 0).overlaid(pieces)
            case tensor.InsertSliceOp():
                return self.of(op.dest).patched(self.of(op.source).placed(self._runs(op, shape)))
            case tensor.PadOp():
                box = _all_of(shape, list(op.static_low.get_values()), shape_of(op.source))
                return self._outside(size, pad_value(op)).overlaid(self.of(op.source).placed(box))
            case tensor.ConcatOp():
                return self._concatenated(op)
            case BlueprintOp():
                return self._assembled(op)
            case _:
                raise IRError(
                    op, "is no view, so it must be in a compute; run spatial-fuse-computes"
                )

    def _runs(self, op: tensor.ExtractSliceOp | tensor.InsertSliceOp, shape: Shape) -> Runs:
        if not (op.offsets or op.sizes or op.strides):
            return self._fixed_runs(op, shape)
        assert op.parent is not None
        return runs_of(op, Frame(op.parent, None, np.arange(1), dict(self._counters)), shape)

    def _concatenated(self, op: tensor.ConcatOp) -> Segments:
        shape = shape_of(op.result)
        corner, parts = [0] * len(shape), list[Pieces]()
        for part in op.inputs:
            parts.append(self.of(part).placed(_all_of(shape, corner, shape_of(part))))
            corner[op.dim.value.data] += shape_of(part)[op.dim.value.data]
        pieces = Pieces(*map(np.concatenate, zip(*parts, strict=True)))
        return Segments.whole(size_of(op.result), 0).overlaid(pieces)

    def _assembled(self, op: BlueprintOp) -> Segments:
        chunks, parts = self._blueprint_pieces(op), []
        for index, operand in enumerate(op.inputs):
            own = chunks.where(chunks.source == index)
            parts.append(self.of(operand).cut(Runs(own.target, own.origin, own.to, own.length)))
        pieces = Pieces(*map(np.concatenate, zip(*parts, strict=True)))
        return self._outside(size_of(op.result), 0.0).overlaid(pieces)


def blueprint_pieces(op: BlueprintOp) -> Pieces:
    """What goes where, in elements; the source is the operand's number."""
    fragments, corners, parts = op.fragments, op.source_offsets(), []
    shapes = [shape_of(operand) for operand in op.inputs]
    for shape in dict.fromkeys(shapes):
        own = np.flatnonzero(np.array([each == shape for each in shapes])[fragments.operand])
        sizes = fragments.sizes[own]
        # The fragments lie end to end in between, so that both sides can be cut to match.
        bases = np.cumsum(sizes.prod(axis=1)) - sizes.prod(axis=1)
        taken = box_runs(shape, corners[own], sizes)
        packed = Segments.whole(int(sizes.prod(axis=1).sum()), 0).overlaid(
            Pieces(
                taken.box,
                bases[taken.box] + taken.within,
                fragments.operand[own][taken.box],
                taken.start,
                taken.length,
            )
        )
        put = box_runs(shape_of(op.result), fragments.offsets[own], sizes)
        parts.append(
            packed.cut(Runs(put.box * 0, bases[put.box] + put.within, put.start, put.length))
        )
    return Pieces(*map(np.concatenate, zip(*parts, strict=True)))


def scalar_of(user: Operation, value: SSAValue) -> float:
    if (constant := constant_array(value)) is None:
        raise IRError(user, "can only fill with a constant")
    return constant.item()


def is_zero(value: float) -> bool:
    """Whether it is the zero that a core can fill with, which -0.0 is not."""
    return value == 0 and not np.signbit(value)


def pad_value(op: tensor.PadOp) -> float:
    last = op.region.block.last_op
    if op.low or op.high or last is None or not (is_static(op.source) and is_static(op.result)):
        raise IRError(op, "needs static shapes and pads")
    lows, sizes, highs = (
        op.static_low.get_values(),
        shape_of(op.source),
        op.static_high.get_values(),
    )
    padded = tuple(map(sum, zip(lows, sizes, highs, strict=False)))
    if not len(lows) == len(sizes) == len(highs) or shape_of(op.result) != padded:
        raise IRError(op, "its result must have the shape of its source with its pads")
    if last.operands[0].type != element_of(op.source):
        raise IRError(op, f"must pad with its own element type, not {last.operands[0].type}")
    return scalar_of(op, last.operands[0])
