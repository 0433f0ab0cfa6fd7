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
    require_permutation,
    require_shape,
    shape_of,
    size_of,
)
from pimdsl.target.chip import Chip
from pimdsl.target.integers import bytes_for
from pimdsl.target.isa import IDEAL_ONLY, INTEGER_ONLY, MOST_TABLE_BITS, WRITES_OUTPUT_WIDTH, Opcode


def require_vector_times_matrix(
    chip: Chip, vector: SSAValue, matrix: SSAValue, result: SSAValue
) -> None:
    require(len(shape_of(matrix)) == 2, "the matrix must have two axes")
    rows, columns = shape_of(matrix)
    leading = (1,) * (len(shape_of(vector)) - 1)
    require_shape("the vector", vector, (*leading, rows))
    require_shape("the result", result, (*leading, columns))
    require_group_size(chip, rows, columns)
    require_weights_fit(chip, matrix)


def require_vector_times_group(chip: Chip, vector: SSAValue, result: SSAValue) -> None:
    """The matrix has a row for each element of the vector, and a column for each of the result."""
    leading = (1,) * (len(shape_of(vector)) - 1)
    require_shape("the vector", vector, (*leading, size_of(vector)))
    require_shape("the result", result, (*leading, size_of(result)))
    require_group_size(chip, size_of(vector), size_of(result))


def require_group_size(chip: Chip, rows: int, columns: int) -> None:
    widest = chip.crossbar_columns * chip.crossbars_per_core
    require(
        0 < rows <= chip.crossbar_rows and 0 < columns <= widest,
        f"a {rows}x{columns} matrix does not fit one array group "
        f"of at most {chip.crossbar_rows}x{widest}",
    )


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
    if opcode in INTEGER_ONLY:
        require(is_integer(inputs[0]), "takes only integers, not f32")
    require_agreement = (
        require_same_kind if opcode in WRITES_OUTPUT_WIDTH else require_same_elements
    )
    require_agreement("its inputs and its result", inputs[0], result)


def require_table_size(input: SSAValue, entries: int | None) -> None:
    """A table has an entry for every value that its input can have. None stands for any size."""
    require(is_integer(input), "takes and gives only integers")
    bits = width_of(input)
    require(bits <= MOST_TABLE_BITS, f"a table's input has at most {MOST_TABLE_BITS} bits")
    require(entries in (None, 1 << bits), f"its table needs {1 << bits} entries, not {entries}")


def require_table_elements(input: SSAValue, table: SSAValue, result: SSAValue) -> None:
    require_table_size(input, size_of(table))
    require(is_integer(result), "takes and gives only integers")
    require_same_elements("its table and its result", table, result)


def require_bytes_to_drop(input: SSAValue, count: int, result: SSAValue) -> None:
    require(is_integer(input) and is_integer(result), "takes and gives only integers")
    whole, kept = bytes_for(width_of(input)), bytes_for(width_of(result))
    require(0 <= count <= whole - kept, f"cannot drop {count} of {whole} bytes, and keep {kept}")
    require(
        whole % kept == 0, f"the input's {whole} bytes must be a multiple of the result's {kept}"
    )


def require_reduction(inputs: Sequence[SSAValue], result: SSAValue) -> None:
    require_shape("the second input", inputs[-1], shape_of(inputs[0]))
    require(size_of(result) == 1, "gives a single element")


def require_broadcast(source: SSAValue, result: SSAValue) -> None:
    narrow, wide = shape_of(source), shape_of(result)
    # Unlike numpy's rule, this one keeps the rank, and takes dynamic sizes.
    fits = len(narrow) == len(wide) and all(a in (1, b) for a, b in zip(narrow, wide, strict=True))
    require(fits, f"cannot broadcast {list(narrow)} to {list(wide)}")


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
