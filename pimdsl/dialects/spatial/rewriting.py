"""Work on crossbars that are written while the program runs.

`spat.matmul` borrows crossbars for its own duration, so it is pure. The other ops keep a matrix in
a group of their core from one task to the next, so only a scheduled compute can hold them.

In the examples, `%a` and `%b` are values of the types shown, and `%i` is an index.
"""

from typing import Any

from xdsl.dialects.builtin import IndexType, TensorType, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, opt_prop_def, result_def

from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.pim.rewriting import DefinesGroup, WritesRows
from pimdsl.dialects.spatial.compute_base import compute_around
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.dialects.vector_rules import (
    require_group_size,
    require_vector_times_group,
    require_weights_fit,
)
from pimdsl.ir.elements import TENSOR, bits_per_element, element_of, require_same_kind
from pimdsl.ir.executions import Frame
from pimdsl.ir.shapes import ceil_div, is_static, require, require_shape, shape_of, tensor_of
from pimdsl.target.chip import Chip
from pimdsl.target.costs import Amount, Costs


def matmul_time(
    costs: Costs, matrix_bits: int, vectors: Amount, rows: Amount, columns: Amount
) -> Amount:
    """Of a `spat.matmul`. `costs` are at the widths of its vectors and its result."""
    crossbars = ceil_div(columns, costs.chip.crossbar_columns)
    writing = 2 * costs.define_group() + costs.at(matrix_bits).write_rows(rows, columns)
    addressing = 2 * costs.cycle  # an `sldi` for each vector, and one for its result
    return writing + vectors * (addressing + costs.mvmul(crossbars, rows, columns))


@irdl_op_definition
class MatmulOp(WorkOp):
    """Writes its second operand into an array group, multiplies each row of the first by that, and
    frees the group.

    ```mlir
    %r = spat.matmul %a, %b : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
    ```

    With integers, each of the three has a width of its own, and the second fits the chip's weights.
    """

    name = "spat.matmul"

    vectors = operand_def(TENSOR)
    matrix = operand_def(TENSOR)
    result = result_def(TENSOR)

    assembly_format = "operands attr-dict `:` functional-type(operands, results)"

    def __init__(self, vectors: SSAValue, matrix: SSAValue, element: Attribute | None = None):
        shape = shape_of(vectors)[0], shape_of(matrix)[1]
        result_type = tensor_of(shape, element or element_of(vectors))
        super().__init__(operands=[vectors, matrix], result_types=[result_type])

    def verify_(self) -> None:
        for operand in self.operands:
            require(len(shape_of(operand)) == 2 and is_static(operand), "takes two static matrices")
        (count, _), (rows, columns) = map(shape_of, self.operands)
        require_shape("the first operand", self.vectors, (count, rows))
        require_shape("the result", self.result, (count, columns))
        require_same_kind("its operands and its result", *self.operands, self.result)
        require_group_size(chip_of(self), rows, columns)
        require_weights_fit(chip_of(self), self.matrix)

    def crossbars(self, chip: Chip) -> int:
        """Those that it borrows."""
        return ceil_div(shape_of(self.matrix)[1], chip.crossbar_columns)

    def time(self, frame: Frame, costs: Costs) -> Amount:
        bits, count = bits_per_element(self.matrix, costs.chip), shape_of(self.vectors)[0]
        return matmul_time(self.at_own_widths(costs), bits, count, *shape_of(self.matrix))

    def kernel(self, *operands: Any) -> Any:
        return operands[0] @ operands[1]


def _require_core(op: Operation) -> None:
    compute = compute_around(op)
    require(
        compute is None or compute.SCHEDULED,
        "needs a core, so it cannot be in a graph compute; use spat.matmul there",
    )


@irdl_op_definition
class DefineGroupOp(DefinesGroup):
    """Gives a rewritable group of its core new, unwritten rows and columns. 0 rows free it.

    Its operands are the group, the rows and the columns.

    ```mlir
    spat.define_group %i, %i, %i
    ```
    """

    name = "spat.define_group"

    def verify_(self) -> None:
        _require_core(self)


@irdl_op_definition
class WriteRowsOp(WritesRows):
    """Writes whole rows of a rewritable group, which lie end to end in its first operand.

    The others are the group, the first row and the number of rows.

    ```mlir
    spat.write_rows %a, %i, %i, %i : tensor<8xf32>
    ```
    """

    name = "spat.write_rows"

    def verify_(self) -> None:
        require(isinstance(self.data.type, TensorType), "takes a tensor")
        super().verify_()
        _require_core(self)


@irdl_op_definition
class GroupVmmOp(IRDLOperation):
    """A vector times what a rewritable group of its core holds, with `relu` if it is set.

    ```mlir
    %r = spat.group_vmm %a, %i : tensor<8xf32> to tensor<4xf32>
    ```
    """

    name = "spat.group_vmm"

    vector = operand_def(TENSOR)
    group = operand_def(IndexType)
    relu = opt_prop_def(UnitAttr)
    result = result_def(TENSOR)

    assembly_format = (
        "$vector `,` $group (`relu` $relu^)? attr-dict `:` type($vector) `to` type($result)"
    )

    def __init__(self, vector: SSAValue, group: SSAValue, result: Attribute, relu: bool = False):
        super().__init__(
            operands=[vector, group],
            result_types=[result],
            properties={"relu": UnitAttr() if relu else None},
        )

    def verify_(self) -> None:
        require_vector_times_group(chip_of(self), self.vector, self.result)
        require_same_kind("the vector and the result", self.vector, self.result)
        _require_core(self)


GroupOp = DefineGroupOp | WriteRowsOp | GroupVmmOp
