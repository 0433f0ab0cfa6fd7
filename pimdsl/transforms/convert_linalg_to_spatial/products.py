"""Sums of products over some loops, as matrix products."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from pimdsl.building.layers import matrix_product
from pimdsl.dialects import spatial as spat
from pimdsl.transforms.convert_linalg_to_spatial.loop_axes import LoopAxes, Looped


@dataclass(frozen=True)
class Factor:
    tensor: Looped
    loops: set[int]
    """The loops that index it. A weight keeps its size along them, even if it repeats."""


def contraction(axes: LoopAxes, first: Factor, second: Factor, depth: Sequence[int]) -> Looped:
    """Adds up the products along the loops of `depth`.

    Each other loop is a row if only the left factor has it, a column if only the right one has it,
    and else part of the batch. A constant goes on the right, where it is a weight.
    """
    left, right = (second, first) if first.tensor.is_constant else (first, second)
    kept = [loop for loop in axes.loops if loop not in depth]
    batch = [loop for loop in kept if loop in left.loops and loop in right.tensor.varying]
    rows = [loop for loop in kept if loop in left.loops and loop not in batch]
    columns = [loop for loop in kept if loop in right.loops and loop not in left.loops]

    def matrices(factor: Factor, *groups: Sequence[int]) -> SSAValue:
        full = [loop for group in groups for loop in group]
        return axes.build.value(axes.grouped(factor.tensor, groups, full))

    leading = [[loop] for loop in batch]
    if right.tensor.is_constant:
        # Rows keep their own axes where they can, so that no reshape stands between two layers.
        row_axes = [rows] if batch or not rows else [[loop] for loop in rows]
        x, weight = (
            matrices(left, *leading, *row_axes, depth),
            matrices(right, *leading, depth, columns),
        )
        product = matrix_product(axes.build, x, weight)
    else:
        x, y = matrices(left, *leading, rows, depth), matrices(right, *leading, columns, depth)
        product = axes.build.plan(spat.MatMulPlanOp(x, y))
    return axes.split(product, [*batch, *rows, *columns])
