"""Rules that an op has in the same way in more than one dialect."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from pimdsl.ir.elements import (
    element_of,
    is_integer,
    require_same_elements,
    require_same_kind,
    width_of,
)
from pimdsl.ir.shapes import (
    Shape,
    permuted,
    require,
    require_broadcast_to,
    require_permutation,
    require_shape,
    shape_of,
    size_of,
)
from pimdsl.target.chip import Chip
from pimdsl.target.isa import IDEAL_ONLY, WRITES_OUTPUT_WIDTH, Opcode


def require_vector_times_matrix(
    chip: Chip, vector: SSAValue, matrix: SSAValue, result: SSAValue
) -> None:
    require(len(shape_of(matrix)) == 2, "the matrix must have two axes")
    rows, columns = shape_of(matrix)
    leading = (1,) * (len(shape_of(vector)) - 1)
    require_shape("the vector", vector, (*leading, rows))
    require_shape("the result", result, (*leading, columns))
    widest = chip.crossbar_columns * chip.crossbars_per_core
    require(
        0 < rows <= chip.crossbar_rows and 0 < columns <= widest,
        f"a {rows}x{columns} matrix does not fit one array group "
        f"of at most {chip.crossbar_rows}x{widest}",
    )
    require_weights_fit(chip, matrix)


def require_weights_fit(chip: Chip, weights: SSAValue) -> None:
    if is_integer(weights):
        require(
            width_of(weights) <= chip.weight_bits,
            f"its weights are {element_of(weights)}, and the chip's have {chip.weight_bits} bits",
        )


def require_vector_elements(
    opcode: Opcode | None, inputs: Sequence[SSAValue], result: SSAValue
) -> None:
    """The element types that an instruction of the vector unit can take and give."""
    require_same_elements("its inputs", *inputs)
    if opcode in IDEAL_ONLY:
        require(not is_integer(inputs[0]), f"takes only f32, not {element_of(inputs[0])}")
    require_agreement = (
        require_same_kind if opcode in WRITES_OUTPUT_WIDTH else require_same_elements
    )
    require_agreement("its inputs and its result", inputs[0], result)


def require_reduction(inputs: Sequence[SSAValue], result: SSAValue) -> None:
    require_shape("the second input", inputs[-1], shape_of(inputs[0]))
    require(size_of(result) == 1, "gives a single element")


def require_broadcast(source: SSAValue, result: SSAValue) -> None:
    narrow, wide = shape_of(source), shape_of(result)
    require(len(narrow) == len(wide), f"cannot broadcast {list(narrow)} to {list(wide)}")
    if narrow != wide:  # equal shapes may be dynamic
        require_broadcast_to(wide, narrow)


def require_transpose(source: SSAValue, permutation: Sequence[int], result: SSAValue) -> None:
    require_permutation(permutation, len(shape_of(source)))
    require_shape("the result", result, permuted(shape_of(source), permutation))


def require_axis(axis: int, value: SSAValue) -> None:
    rank = len(shape_of(value))
    require(0 <= axis < rank, f"there is no axis {axis} in a tensor of rank {rank}")


def concatenated_shape(inputs: Sequence[SSAValue], axis: int) -> Shape:
    first = shape_of(inputs[0])
    return (*first[:axis], sum(shape_of(each)[axis] for each in inputs), *first[axis + 1 :])


def require_concat(inputs: Sequence[SSAValue], axis: int, result: SSAValue) -> None:
    require(inputs, "needs at least one input")
    whole = shape_of(result)
    for each in inputs:
        require_axis(axis, each)
        require_shape("an input", each, (*whole[:axis], shape_of(each)[axis], *whole[axis + 1 :]))
    require_shape("the result", result, concatenated_shape(inputs, axis))
