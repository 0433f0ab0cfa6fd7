"""Picking rows of a table by indices that are known only at run time.

In the examples, `%i` and `%t` are values of the types shown.
"""

from xdsl.dialects import tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, result_def

from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.pim.embeddings import MOST_ROWS, require_index_elements
from pimdsl.dialects.spatial.compute_base import ComputeOp
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.ir.elements import (
    TENSOR,
    bits_per_element,
    element_of,
    is_integer,
    require_same_elements,
    require_same_kind,
    width_of,
)
from pimdsl.ir.executions import Frame
from pimdsl.ir.shapes import is_static, require, require_shape, shape_of, size_of, tensor_of
from pimdsl.target.costs import Amount, Costs
from pimdsl.target.isa import REGISTER_BITS

_VIEWS = (tensor.ExtractSliceOp, tensor.CollapseShapeOp, tensor.ExpandShapeOp)


def is_view_of_constant(value: SSAValue) -> bool:
    """Also through a weight of the compute around it."""
    while isinstance(value.owner, _VIEWS):
        value = value.owner.operands[0]
    compute = value.owner.parent_op() if isinstance(value.owner, Block) else None
    return is_constant(value) or (isinstance(compute, ComputeOp) and value in compute.weight_args)


def _require_table(table: SSAValue) -> None:
    require(len(shape_of(table)) == 2, "the table must be a matrix")
    require(shape_of(table)[0] <= MOST_ROWS, f"a table has at most {MOST_ROWS:,} rows")


def _rows_type(indices: SSAValue, table: SSAValue) -> TensorType:
    return tensor_of((size_of(indices), shape_of(table)[-1]), element_of(table))


@irdl_op_definition
class EmbeddingPlanOp(PlanOp):
    """A row of the table for each of a column of indices. Negative ones count from the end.

    An index outside the table is an error when the program runs. A constant table stays in global
    memory. With integers, the indices have a width of their own, of at most 32 bits.

    ```mlir
    %r = spat.embedding_plan %i, %t : (tensor<3x1xf32>, tensor<50x8xf32>) -> tensor<3x8xf32>
    ```
    """

    name = "spat.embedding_plan"

    indices = operand_def(TENSOR)
    table = operand_def(TENSOR)

    def __init__(self, indices: SSAValue, table: SSAValue):
        super().__init__(operands=[indices, table], result_types=[_rows_type(indices, table)])

    def verify_shapes(self) -> None:
        _require_table(self.table)
        require_shape("the column of indices", self.indices, (size_of(self.indices), 1))
        require_shape("the result", self.result, shape_of(_rows_type(self.indices, self.table)))

    def verify_elements(self) -> None:
        require_same_kind("its indices and its table", self.indices, self.table)
        require_same_elements("its table and its result", self.table, self.result)
        fits = not is_integer(self.indices) or width_of(self.indices) <= REGISTER_BITS
        require(fits, f"an index has at most {REGISTER_BITS} bits")


@irdl_op_definition
class LoadRowsOp(WorkOp):
    """Loads a row of the table from global memory for each index, which counts from 0.

    The indices are f32 or i32. A table that is no constant is first stored there.

    ```mlir
    %r = spat.load_rows %i, %t : (tensor<3xf32>, tensor<50x8xf32>) -> tensor<3x8xf32>
    ```
    """

    name = "spat.load_rows"

    indices = operand_def(TENSOR)
    table = operand_def(TENSOR)
    result = result_def(TENSOR)

    assembly_format = "operands attr-dict `:` functional-type(operands, results)"

    def __init__(self, indices: SSAValue, table: SSAValue):
        super().__init__(operands=[indices, table], result_types=[_rows_type(indices, table)])

    def verify_(self) -> None:
        for value in (*self.operands, self.result):
            require(is_static(value) and size_of(value), "needs static shapes that are not empty")
        _require_table(self.table)
        require_shape("the list of indices", self.indices, (size_of(self.indices),))
        require_shape("the result", self.result, shape_of(_rows_type(self.indices, self.table)))
        require_index_elements(self.indices, self.table, self.result)

    def time(self, frame: Frame, costs: Costs) -> Amount:
        count, length = shape_of(self.result)
        indices, rows = (costs.at(bits_per_element(each, costs.chip)) for each in self.operands)
        storing = 0 if is_view_of_constant(self.table) else rows.store(size_of(self.table))
        return indices.store(count) + storing + count * (rows.index_load() + rows.load(length))
