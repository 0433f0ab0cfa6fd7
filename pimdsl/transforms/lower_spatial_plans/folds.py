"""Reducing a matrix that one lane holds.

Halving suits the rows of a matrix, but along a row its instructions soon get tiny. Integers have no
`vavg` for that, so they take the quickest of three ways:

    halve each row         a0 a1 a2 a3 -> a0+a2 a1+a3 -> a0+a2+a1+a3, and then the same for b
    transpose, and halve   a0 b0 a1 b1 a2 b2 a3 b3 -> a0+a2 b0+b2 a1+a3 b1+b3 -> both results
    a dot product          (a0 a1 a2 a3) . (1 1 1 1), for a sum
"""

from collections.abc import Callable

import numpy as np
from xdsl.ir import Attribute, Operation, SSAValue

from pimdsl.building.emitter import Emitter
from pimdsl.building.graph import Batch, GraphEmitter
from pimdsl.building.linear import Linear
from pimdsl.building.widths import converted
from pimdsl.dialects import spatial
from pimdsl.dialects.spatial import Reduction
from pimdsl.ir.elements import element_of, width_of
from pimdsl.ir.shapes import size_of
from pimdsl.target.costs import Costs


def fold(emit: Emitter, value: SSAValue, width: int, combine: Callable[..., Operation]) -> SSAValue:
    """Combines the rows of a matrix by halves, which takes few instructions on long vectors."""
    while (rows := size_of(value) // width) > 1:
        half = rows // 2 * width
        folded = emit(combine(emit.slice(value, 0, half), emit.slice(value, half, half)))
        if rows % 2:
            odd = combine(emit.slice(folded, 0, width), emit.slice(value, 2 * half, width))
            folded = emit.put(folded, 0, emit(odd))
        value = folded
    return value


def _fold_ns(costs: Costs, rows: int, width: int) -> float:
    heights = (rows >> level for level in range(rows.bit_length() - 1))
    return sum(costs.vector(h // 2 * width, 2) + h % 2 * costs.vector(width, 2) for h in heights)


def reduce_integer_rows(
    graph: GraphEmitter,
    lane: Batch,
    costs: Costs,
    matrix: SSAValue,
    length: int,
    kind: Reduction,
    element: Attribute,
) -> SSAValue:
    """The sum or the maximum of each row of `length` integers, as an `element`."""
    rows, bits, result_bits = size_of(matrix) // length, width_of(matrix), width_of(element)
    narrow, wide = costs.at(bits), costs.at(result_bits)
    widen_ns = (bits != result_bits) * costs.at(bits, result_bits).vector(rows * length, 1)
    by_row_ns = widen_ns + rows * _fold_ns(wide, length, 1)
    transposed_ns = widen_ns + length * narrow.vector(rows, 1) + _fold_ns(wide, length, rows)

    def row(emit: Emitter, source: SSAValue, index: Linear) -> SSAValue:
        return emit.slice(source, index * length, length)

    if kind == Reduction.SUM and rows * narrow.vector(length, 2) < min(by_row_ns, transposed_ns):
        ones = graph.constant(np.ones(length, np.int64), "ones", element_of(matrix))
        ones = lane.read(ones, [0], [length])
        return lane.assemble(
            rows, 1, lambda e, i: e(spatial.VVDMulOp(row(e, matrix, i), ones, element=element))
        )
    combine = spatial.VMaxOp if kind == Reduction.MAX else spatial.VAddOp
    if transposed_ns < by_row_ns:
        columns = lane(spatial.TransposeOp(lane.reshape(matrix, (rows, length)), [1, 0]))
        return fold(lane, converted(lane, lane.flatten(columns), element), rows, combine)
    widened = converted(lane, matrix, element)
    return lane.assemble(rows, 1, lambda e, i: fold(e, row(e, widened, i), 1, combine))
