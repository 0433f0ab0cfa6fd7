"""Where each element of a tensor comes from, looking through all views between computes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.dialects import tensor
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from pimdsl.analysis.moves import Pieces
from pimdsl.dialects.pim.constants import constant_array, splat_value
from pimdsl.dialects.spatial import BlueprintOp, ParallelInsertSliceOp, YieldOp
from pimdsl.dialects.spatial.computes import ComputeOp
from pimdsl.ir.boxes import Runs, box_runs, equal_box_runs, ranks_within
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import element_of, is_data
from pimdsl.ir.executions import Frame, box_of
from pimdsl.ir.limits import require_few_runs
from pimdsl.ir.shapes import is_static, shape_of, size_of
from pimdsl.ir.syntax import Ints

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


def _all_of(shape: tuple[int, ...], offsets: list[int], sizes: tuple[int, ...]) -> Runs:
    return equal_box_runs(shape, np.array([offsets], np.int64), sizes)


class Provenance:
    """Traces the tensors of a function, given its computes in program order."""

    def __init__(self) -> None:
        self.outside: list[SSAValue | float] = []
        """The sources that no lane makes: tensors in host memory, and values to fill with."""
        self.writes: list[Write] = []
        self.fragment_count = 0
        self._sources: dict[SSAValue | str, int] = {}
        self._known: dict[SSAValue, Segments] = {}

    @property
    def fill_sources(self) -> list[int]:
        return [~i for i, source in enumerate(self.outside) if not isinstance(source, SSAValue)]

    def _outside(self, size: int, source: SSAValue | float) -> Segments:
        key = source if isinstance(source, SSAValue) else repr(source)
        if key not in self._sources:
            self._sources[key] = len(self.outside)
            self.outside.append(source)
        return Segments.whole(size, ~self._sources[key])

    def add_compute(self, compute: ComputeOp, frame: Frame) -> list[Write]:
        """Numbers the fragments that a compute writes, and records its results as made of them."""
        known = len(self.writes)
        for op, inner in frame.walk():
            if isinstance(op, ParallelInsertSliceOp):
                self._add_write(
                    op, op.source, compute.outputs[compute.shared_args.index(op.dest)], inner
                )
            elif isinstance(op, YieldOp):
                for value, result in zip(op.values, compute.outputs, strict=True):
                    self._add_write(op, value, result, inner)
        for result in compute.outputs:
            segments = (
                self.of(compute.shared_outs[result.index])
                if compute.BATCH
                else self._outside(size_of(result), 0.0)
            )
            for write in (each for each in self.writes[known:] if each.result is result):
                box, start, within, length = write.runs
                segments = segments.overlaid(Pieces(box, start, write.first + box, within, length))
            self._known[result] = segments
        return self.writes[known:]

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
        frame = Frame.of_lanes(op.parent, None, 1)
        match op:
            case tensor.EmptyOp():
                return self._outside(size, 0.0)
            case tensor.SplatOp():
                return self._outside(size, scalar_of(op, op.input))
            case tensor.CollapseShapeOp() | tensor.ExpandShapeOp() | tensor.CastOp():
                return self.of(op.operands[0])
            case tensor.ExtractSliceOp():
                pieces = self.of(op.source).cut(runs_of(op, frame, shape_of(op.source)))
                return Segments.whole(size, 0).overlaid(pieces)
            case tensor.InsertSliceOp():
                return self.of(op.dest).overlaid(
                    self.of(op.source).placed(runs_of(op, frame, shape))
                )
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

    def _concatenated(self, op: tensor.ConcatOp) -> Segments:
        shape = shape_of(op.result)
        segments, corner = Segments.whole(size_of(op.result), 0), [0] * len(shape)
        for part in op.inputs:
            segments = segments.overlaid(
                self.of(part).placed(_all_of(shape, corner, shape_of(part)))
            )
            corner[op.dim.value.data] += shape_of(part)[op.dim.value.data]
        return segments

    def _assembled(self, op: BlueprintOp) -> Segments:
        chunks, parts = blueprint_pieces(op), []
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
