"""The rules for a slice in a compute, which hold in every lane and iteration."""

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, SSAValue

from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Box, Frame, box_of, require_box_inside, sizes_of
from pimdsl.ir.shapes import shape_of


def require_box_lists(op: Operation, rank: int) -> None:
    """What `box_of` takes for granted."""
    for name in Box._fields:
        static = getattr(op, f"static_{name}").get_values()
        if len(static) != rank:
            raise IRError(op, f"needs {rank} {name}")
        if static.count(DYNAMIC_INDEX) != len(getattr(op, name)):
            raise IRError(op, f"needs an operand for each of its dynamic {name}")


def require_slice(op: Operation, frame: Frame, part: SSAValue, whole: SSAValue) -> None:
    """The box lies in `whole` and has the shape of `part`, which may leave out axes of size 1."""
    require_box_lists(op, len(shape_of(whole)))
    require_box_inside(op, frame, whole)
    sizes = box_of(op).sizes
    dynamic = sum(not isinstance(size, int) for size in sizes)
    if part.owner is op and shape_of(part).count(DYNAMIC_INDEX) != dynamic:
        raise IRError(op, f"its result needs {dynamic} dynamic axes, as its box has")
    box, actual = frame.stacked(sizes), frame.stacked(sizes_of(part))
    unmatched, fits = list(actual.T), True
    for column in box.T:
        if unmatched and np.array_equal(column, unmatched[0]):
            unmatched.pop(0)
        else:
            fits &= (column == 1).all()
    if frame.count and (unmatched or not fits):
        bad = np.argmax(box.prod(axis=1) != actual.prod(axis=1))
        raise IRError(op, f"a tensor of {actual[bad].tolist()} is no box of {box[bad].tolist()}")
