"""Boxes of a tensor as runs: ranges of consecutive elements in its row-major order.

Runs make overlap and coverage a matter of sorting, however many boxes there are, and they do not
change when a tensor is reshaped.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from pimdsl.ir.limits import require_few_runs
from pimdsl.ir.shapes import dense_strides
from pimdsl.ir.syntax import Ints


class Runs(NamedTuple):
    box: Ints
    """The box that each run belongs to."""
    start: Ints
    """Its first element in the tensor."""
    within: Ints
    """Its first element in the box."""
    length: Ints


def ranks_within(counts: Ints) -> Ints:
    """0 to count - 1 for each count, end to end."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)


def equal_box_runs(
    shape: Sequence[int], offsets: Ints, sizes: Sequence[int], steps: Sequence[int] | None = None
) -> Runs:
    """The runs of boxes of one size, each at a row of `offsets`."""
    strides = dense_strides(shape)
    steps = steps or [1] * len(shape)
    length, outer = 1, len(shape)
    while outer and (sizes[outer - 1] == 1 or strides[outer - 1] * steps[outer - 1] == length):
        outer -= 1
        length *= sizes[outer]
    require_few_runs(max(len(offsets), 1) * prod(sizes[:outer]))
    relative = np.zeros(1, np.int64)
    for axis in range(outer):
        along = np.arange(sizes[axis]) * strides[axis] * steps[axis]
        relative = (relative[:, None] + along).ravel()
    if prod(sizes) == 0:
        relative = relative[:0]
    origins = offsets @ np.array(strides, np.int64)
    return Runs(
        box=np.repeat(np.arange(len(origins)), len(relative)),
        start=(origins[:, None] + relative).ravel(),
        within=np.tile(np.arange(len(relative)) * length, len(origins)),
        length=np.full(len(origins) * len(relative), length),
    )


def box_runs(shape: Sequence[int], offsets: Ints, sizes: Ints) -> Runs:
    """The runs of boxes with a row of `offsets` and a row of `sizes` each, in no fixed order."""
    if len(shape) == 1:
        return Runs(np.arange(len(sizes)), offsets[:, 0], np.zeros_like(sizes[:, 0]), sizes[:, 0])
    distinct, which = np.unique(sizes, axis=0, return_inverse=True)
    parts = [equal_box_runs(shape, offsets[:0], [1] * len(shape))]
    for index, size in enumerate(distinct.tolist()):
        members = np.flatnonzero(which.ravel() == index)
        runs = equal_box_runs(shape, offsets[members], size)
        parts.append(runs._replace(box=members[runs.box]))
    return Runs(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def first_overlap(runs: Runs) -> tuple[int, int] | None:
    """Two boxes that share an element, if there are any."""
    order = np.flatnonzero(runs.length)
    order = order[np.argsort(runs.start[order], kind="stable")]
    clashes = np.flatnonzero((runs.start + runs.length)[order[:-1]] > runs.start[order[1:]])
    if not len(clashes):
        return None
    first, second = sorted(runs.box[order[clashes[0] : clashes[0] + 2]].tolist())
    return first, second


def first_outside(shape: Sequence[int] | Ints, offsets: Ints, extents: Ints) -> int | None:
    """The first box that leaves the tensor, if there is one."""
    outside = (offsets < 0) | (extents < 0) | (offsets > np.array(shape, np.int64) - extents)
    found = np.flatnonzero(outside.any(axis=1))
    return int(found[0]) if len(found) else None
