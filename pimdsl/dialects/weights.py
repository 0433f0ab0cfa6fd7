"""Which tile of which constant a `vmm` uses, and how many crossbars those tiles take."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.dialects import memref, tensor
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from pimdsl.dialects.pim.constants import is_constant
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame, box_of
from pimdsl.ir.shapes import Shape, ceil_div, dense_strides, is_static, shape_of
from pimdsl.ir.syntax import Ints

_SLICES = (tensor.ExtractSliceOp, memref.SubviewOp)
_RESHAPES = (
    tensor.CollapseShapeOp,
    tensor.ExpandShapeOp,
    memref.CollapseShapeOp,
    memref.ExpandShapeOp,
)

LARGEST_FOLDED_FACTOR = 1e12
"""A larger one, such as in an attention mask, could make a weight overflow."""


class Tiles(NamedTuple):
    """For each execution, a strided view of a constant's elements in row-major order."""

    constant: SSAValue
    shape: Shape
    offsets: Ints
    strides: Ints
    """A row for each execution, and a column for each axis; 0 for an axis of size 1."""


def weight_tiles(frame: Frame, matrix: SSAValue) -> Tiles:
    """The tile that `matrix` is in each execution of `frame`."""
    views: list[Operation] = []
    while not is_constant(matrix):
        owner = matrix.owner
        if isinstance(matrix, BlockArgument):
            matrix = _bound_to(matrix)
        elif isinstance(owner, (*_SLICES, *_RESHAPES, memref.ReinterpretCastOp)):
            if owner in views or not all(map(is_static, (matrix, owner.operands[0]))):
                raise IRError(owner, "a view of a weight needs static shapes")
            views.append(owner)
            matrix = owner.operands[0]
        else:
            raise _not_constant(owner)
    shape = shape_of(matrix)
    tiles = Tiles(matrix, shape, frame(0), frame.stacked(dense_strides(shape)))
    for view in reversed(views):
        tiles = _through(view, frame, tiles)
    return tiles._replace(strides=tiles.strides * (np.array(tiles.shape) != 1))


def _not_constant(owner: Operation | Block) -> IRError:
    op = owner if isinstance(owner, Operation) else owner.parent_op()
    assert op is not None
    return IRError(op, "gives a matrix to a vmm, which takes only a constant or a slice of one")


def _bound_to(argument: BlockArgument) -> SSAValue:
    """The operand of a compute, or the value from the phase before, behind a block argument."""
    block = argument.block
    op = block.parent_op()
    if op is None or op.dialect_name() != "spat":
        raise _not_constant(block)
    giver = op if block.prev_block is None else block.prev_block.last_op
    assert giver is not None
    return giver.operands[argument.index - len(block.args)]


def _through(view: Operation, frame: Frame, tiles: Tiles) -> Tiles:
    shape = shape_of(view.results[0])
    if isinstance(view, _RESHAPES):
        return _reshaped(view, tiles, shape)
    offsets, sizes, strides = map(frame.stacked, box_of(view))
    if isinstance(view, memref.ReinterpretCastOp):
        return Tiles(tiles.constant, shape, offsets[:, 0], strides)
    # Taking the first execution's sizes is enough, since the result's shape is static.
    box = tuple(sizes[0].tolist()) if frame.count else shape
    starts = tiles.offsets + (offsets * tiles.strides).sum(axis=1)
    return _reshaped(view, Tiles(tiles.constant, box, starts, tiles.strides * strides), shape)


def _reshaped(view: Operation, tiles: Tiles, shape: Shape) -> Tiles:
    """The same elements in another shape. Axes that it joins must lie end to end."""
    axes = [(size, tiles.strides[:, axis]) for axis, size in enumerate(tiles.shape) if size != 1]
    strides = np.zeros((len(tiles.offsets), len(shape)), np.int64)
    left, stride = 1, np.zeros_like(tiles.offsets)
    for axis, size in reversed(list(enumerate(shape))):
        while size and left % size and axes:
            outer, outer_stride = axes.pop()
            if left == 1:
                stride = outer_stride
            elif (outer_stride != stride * left).any():
                break
            left *= outer
        if not size or left % size:
            raise IRError(view, "a weight's rows and columns must each have a single stride")
        strides[:, axis] = stride
        left, stride = left // size, stride * size
    return tiles._replace(shape=shape, strides=strides)


def crossbars_used(
    uses: Iterable[tuple[Frame, SSAValue]], lanes: int, crossbar_columns: int
) -> Sequence[int]:
    """The crossbars that each lane needs for these matrices."""
    owned = ((frame, matrix, frame.lanes) for frame, matrix in uses)
    return crossbars_by_owner(owned, lanes, crossbar_columns)


def crossbars_by_owner(
    uses: Iterable[tuple[Frame, SSAValue, Ints]], owners: int, crossbar_columns: int
) -> Sequence[int]:
    """The same, where each use gives the owner of each execution: a lane, a group or a core.

    A tile of 300 columns takes three crossbars of 128, however often its owner uses it.
    """
    found: defaultdict[tuple[SSAValue, Shape], set[tuple[int, ...]]] = defaultdict(set)
    for frame, matrix, owner in uses:
        tiles = weight_tiles(frame, matrix)
        keys = np.column_stack([owner, tiles.offsets, tiles.strides])
        found[tiles.constant, tiles.shape].update(map(tuple, _distinct_rows(keys).tolist()))
    used = [0] * owners
    for (_, shape), keys in found.items():
        for owner, *_ in keys:
            used[owner] += ceil_div(shape[-1], crossbar_columns)
    return used


def _distinct_rows(rows: Ints) -> Ints:
    """Many times quicker than `np.unique` along an axis."""
    rows = rows[np.lexsort(rows.T)]
    return rows[np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)][: len(rows)]]
