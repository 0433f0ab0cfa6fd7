"""The work ops that only integers have.

In the examples, `%a` and `%b` are values of the types shown.
"""

from typing import Any, ClassVar

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def

from pimdsl.dialects import pim
from pimdsl.dialects.spatial.work import VectorOp
from pimdsl.dialects.vector_rules import require_bytes_to_drop, require_table_elements
from pimdsl.ir.elements import TENSOR, element_of, width_of
from pimdsl.ir.executions import Frame
from pimdsl.ir.shapes import require_shape, shape_of, tensor_of
from pimdsl.target.costs import Amount, Costs
from pimdsl.target.functions import shifted_right


@irdl_op_definition
class TableOp(VectorOp):
    """Looks each element up in a table, which starts at the least input. It needs an extension.

    ```mlir
    %r = spat.table %a, %b : (tensor<8xi4>, tensor<16xi8>) -> tensor<8xi8>
    ```
    """

    name = "spat.table"

    INSTRUCTION: ClassVar = pim.VLutOp

    input = operand_def(TENSOR)
    table = operand_def(TENSOR)
    result = result_def(TENSOR)

    assembly_format = "operands attr-dict `:` functional-type(operands, results)"

    def __init__(self, input: SSAValue, table: SSAValue):
        result_type = tensor_of(shape_of(input), element_of(table))
        super().__init__(operands=[input, table], result_types=[result_type])

    def verify_(self) -> None:
        require_shape("the result", self.result, shape_of(self.input))
        require_shape("the table", self.table, shape_of(self.table)[:1])
        require_table_elements(self.input, self.table, self.result)


@irdl_op_definition
class DropBytesOp(VectorOp):
    """Shifts right by whole bytes, reading only those that it keeps. The result must fit its type.

    An element of the input must take a multiple of the bytes of one of the result.

    ```mlir
    %r = spat.drop_bytes %a, 3 : tensor<8xi48> to tensor<8xi16>
    ```
    """

    name = "spat.drop_bytes"

    INSTRUCTION: ClassVar = pim.VDropOp

    input = operand_def(TENSOR)
    bytes = prop_def(IntegerAttr.constr(i64))
    result = result_def(TENSOR)

    assembly_format = "$input `,` $bytes attr-dict `:` type($input) `to` type($result)"

    def __init__(self, input: SSAValue, count: int, element: Attribute):
        super().__init__(
            operands=[input],
            properties={"bytes": IntegerAttr(count, i64)},
            result_types=[tensor_of(shape_of(input), element)],
        )

    def verify_(self) -> None:
        require_shape("the result", self.result, shape_of(self.input))
        require_bytes_to_drop(self.input, self.bytes.value.data, self.result)

    def time(self, frame: Frame, costs: Costs) -> Amount:
        kept = costs.at(width_of(self.result))
        return kept.vector_instruction(self.opcode, frame.sizes(self.input))

    def kernel(self, *operands: Any) -> Any:
        return shifted_right(operands[0], 8 * self.bytes.value.data)
