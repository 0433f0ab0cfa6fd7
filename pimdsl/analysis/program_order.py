"""Where each execution of an op falls in the unrolled program of its core."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import Operation

from pimdsl.errors import PimError
from pimdsl.ir.executions import Frame
from pimdsl.ir.limits import MOST_INSTRUCTIONS, excess
from pimdsl.ir.syntax import Ints
from pimdsl.ir.walking import ops_inside, ops_of


class Placed(NamedTuple):
    op: Operation
    frame: Frame
    positions: Ints
    """For each execution; the lanes' programs lie end to end."""


def program_order(
    root: Frame, counts: Callable[[Operation], bool], only: Sequence[Operation] | None = None
) -> tuple[Ints, list[Placed]]:
    """How many executions of the ops that count each lane has, and where those are.

    With `only`, in the order of the root's block, the other ops of that block are left out.
    """
    outer = ops_of(root.block) if only is None else only
    counted = {op for each in outer for op in (each, *ops_inside(each)) if counts(op)}
    body = _measured(root, outer, _Wanted(counted, _around(counted)))
    per_lane, placed = body.length, list[Placed]()
    if (count := int(per_lane.sum())) > MOST_INSTRUCTIONS:
        raise PimError(f"the program {excess(count, 'instructions', MOST_INSTRUCTIONS)}")
    _place(body, per_lane.cumsum() - per_lane, placed)
    return per_lane, placed


class _Wanted(NamedTuple):
    counted: set[Operation]
    around: set[Operation]
    """The ops that have one of those inside. No other needs to be entered."""


def _around(ops: set[Operation]) -> set[Operation]:
    found: set[Operation] = set()
    while ops := {parent for op in ops if (parent := op.parent_op())} - found:
        found |= ops
    return found


class _Body(NamedTuple):
    """A block with something in it that counts."""

    frame: Frame
    steps: "list[Operation | _Nest]"
    length: Ints
    """How much counts in each execution."""


class _Nest(NamedTuple):
    """A loop's body, or branches of which at most one runs."""

    bodies: list[_Body]
    repeats: bool
    length: Ints
    """How much counts in each execution of the op around them."""


def _measured(frame: Frame, ops: Sequence[Operation], wanted: _Wanted) -> _Body:
    steps, length = list[Operation | _Nest](), 0
    for op in ops:
        if op in wanted.counted:
            steps.append(op)
            length = length + 1
        if op.regions and op in wanted.around:
            for nest in _nests(op, frame, wanted):
                steps.append(nest)
                length = length + nest.length
    return _Body(frame, steps, frame(length) if isinstance(length, int) else length)


def _nests(op: Operation, frame: Frame, wanted: _Wanted) -> Iterator[_Nest]:
    children = (child for child in frame.children(op) if child.count)
    bodies = [_measured(child, ops_of(child.block), wanted) for child in children]
    bodies = [body for body in bodies if body.steps]
    if type(op) in (scf.IfOp, scf.IndexSwitchOp):
        length = np.zeros(frame.count, np.int64)
        for body in bodies:
            length[body.frame.parent_rows] = body.length
        yield from [_Nest(bodies, False, length)] if bodies else ()
        return
    for body in bodies:
        length = np.bincount(body.frame.parent_rows, body.length, frame.count)
        yield _Nest([body], True, length.astype(np.int64))


def _place(body: _Body, position: Ints, placed: list[Placed]) -> None:
    """`position` is where each execution of the block starts."""
    for step in body.steps:
        if not isinstance(step, _Nest):
            placed.append(Placed(step, body.frame, position))
            position = position + 1
            continue
        for inner in step.bodies:
            rows = inner.frame.parent_rows
            if step.repeats:
                before_parent = (step.length.cumsum() - step.length - position)[rows]
                _place(inner, inner.length.cumsum() - inner.length - before_parent, placed)
            else:
                _place(inner, position[rows], placed)
        position = position + step.length
