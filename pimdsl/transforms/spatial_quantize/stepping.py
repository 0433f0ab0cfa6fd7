"""Running a rolled loop on all calibration samples at once, step by step."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import scf, tensor
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.loops import (
    block_of,
    captured_by,
    carried_by,
    collecting_op,
    loops_around,
    steps_of,
    yield_of,
)
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.elements import is_data, is_integer
from pimdsl.ir.executions import Frame, box_of
from pimdsl.ir.shapes import shape_of

Stack = NDArray[Any]
"""A tensor's value for each sample, along one more leading axis. In a loop, each sample has one
for every step, and those follow each other."""

_Values = dict[SSAValue, Stack]


def _boxes(op: Operation) -> list[tuple[slice, ...]]:
    """The box of a slice in each step, as an index into a stack of samples."""
    loops = loops_around(op.parent)
    outermost = (loops[0] if loops else op).parent
    assert outermost is not None
    frame = Frame.of_lanes(outermost, None, 1)
    for loop in loops:
        (frame,) = frame.children(loop)
    offsets, sizes, strides = map(frame.stacked, box_of(op))
    ranges = np.stack([offsets, offsets + sizes * strides, strides], axis=-1).tolist()
    return [(slice(None), *(slice(*each) for each in box)) for box in ranges]


def _joined(by_step: Sequence[Stack]) -> Stack:
    return np.stack(by_step, axis=1).reshape(-1, *by_step[0].shape[1:])


class Stepper:
    """Steps are numbered through all the loops around a block."""

    def __init__(
        self,
        count: int,
        stack_of: Callable[[SSAValue], Stack],
        run_plan: Callable[[Operation, list[Stack]], Stack],
    ):
        self._count, self._stack_of, self._run_plan = count, stack_of, run_plan
        self._boxes, self._steps_of = cache(_boxes), cache(steps_of)

    def _in_step(self, value: SSAValue, step: int, steps: int) -> Stack:
        """For one of the steps of a loop that sees it. It may be from a loop further out."""
        stack = self._stack_of(value)
        own_steps = len(stack) // self._count
        return stack[step * own_steps // steps :: own_steps]

    def parts(self, op: tensor.ExtractSliceOp) -> Stack:
        """What a slice takes in all steps."""
        steps = self._steps_of(op.parent)
        sources = (self._in_step(op.source, step, steps) for step in range(steps))
        return _joined([self._part(op, source, step) for step, source in enumerate(sources)])

    def _part(self, op: tensor.ExtractSliceOp, source: Stack, step: int) -> Stack:
        return source[self._boxes(op)[step]].reshape(self._count, *shape_of(op.result))

    def run(self, loop: scf.ForOp) -> _Values:
        """A loop's results, and its states as every step finds them."""
        steps = self._steps_of(block_of(loop.results[0]))
        seen = {each: list[Stack]() for each in carried_by(loop) if not collecting_op(each)}
        outer, ends = list(filter(is_data, captured_by(loop))), list[list[Stack]]()
        for step in range(steps):
            values = {value: self._in_step(value, step, steps) for value in outer}
            ends.append(self._run_loop(loop, values, step, seen))
        results = zip(loop.results, zip(*ends, strict=True), strict=True)
        return {value: _joined(by_step) for value, by_step in (*seen.items(), *results)}

    def _run_loop(
        self, loop: scf.ForOp, values: _Values, outer_step: int, seen: dict[Any, list[Stack]]
    ) -> list[Stack]:
        count = self._steps_of(loop.body.block) // self._steps_of(loop.parent)
        # Collectors change in place, and a constant's array may be narrower than its type.
        carried = [
            values[each].astype(np.int64 if is_integer(each) else np.float32)
            for each in loop.iter_args
        ]
        for step in range(outer_step * count, (outer_step + 1) * count):
            values.update(zip(carried_by(loop), carried, strict=True))
            for state, by_step in seen.items():
                by_step.append(values[state])
            for op in loop.body.block.ops:
                values.update(zip(op.results, self._run_op(op, values, step), strict=False))
            carried = [values[each] for each in yield_of(loop).operands]
        return carried

    def _run_op(self, op: Operation, values: _Values, step: int) -> list[Stack]:
        match op:
            case PlanOp():
                return [self._run_plan(op, [values[each] for each in op.operands])]
            case tensor.ExtractSliceOp():
                return [self._part(op, values[op.source], step)]
            case tensor.InsertSliceOp():
                box = values[op.dest][self._boxes(op)[step]]
                box[...] = values[op.source].reshape(box.shape)
                return [values[op.dest]]
            case scf.ForOp():
                return self._run_loop(op, values, step, {})
            case _:  # It works on indices, which the boxes have taken in.
                return []
