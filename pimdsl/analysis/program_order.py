"""Where each execution of an op falls in the unrolled program of its core."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from pimdsl.errors import PimError
from pimdsl.ir.executions import Frame
from pimdsl.ir.limits import MOST_INSTRUCTIONS, excess
from pimdsl.ir.syntax import Ints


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
    lengths: dict[Frame, Ints] = {}
    nested: dict[Operation, list[tuple[Frame, Ints]]] = {}

    def ops_of(frame: Frame) -> Sequence[Operation]:
        return only if frame is root and only is not None else list(frame.block.ops)

    def measure(frame: Frame) -> Ints:
        ops = ops_of(frame)
        total = np.full(frame.count, sum(map(counts, ops)), np.int64)
        for op in ops:
            for child in frame.children(op):
                own = np.bincount(child.parent_rows, measure(child), frame.count).astype(np.int64)
                if own.any():
                    nested.setdefault(op, []).append((child, own))
                    total += own
        lengths[frame] = total
        return total

    placed: list[Placed] = []

    def place(frame: Frame, position: Ints) -> None:
        for op in ops_of(frame):
            if counts(op):
                placed.append(Placed(op, frame, position))
                position = position + 1
            for child, own in nested.get(op, ()):
                before_parent = (np.cumsum(own) - own - position)[child.parent_rows]
                place(child, np.cumsum(lengths[child]) - lengths[child] - before_parent)
                position = position + own

    per_lane = measure(root)
    if (count := int(per_lane.sum())) > MOST_INSTRUCTIONS:
        raise PimError(f"the program {excess(count, 'instructions', MOST_INSTRUCTIONS)}")
    place(root, np.cumsum(per_lane) - per_lane)
    return per_lane, placed
