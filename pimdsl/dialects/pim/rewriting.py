"""Array groups that a core writes while it runs.

An index names such a group within its core. All three ops act on that core's crossbars, so they
keep their order.

In the examples, `%a` and `%d` are values of the types shown, and `%i` is an index.
"""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType, UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, opt_prop_def

from pimdsl.dialects.pim.bufferizable import VECTOR, Bufferizable, Usage
from pimdsl.dialects.pim.destination import DATA, DestinationOp
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.vector_rules import require_vector_times_group, require_weights_fit
from pimdsl.ir.elements import require_same_kind
from pimdsl.target.isa import Opcode

BORROWED_GROUP = -1
"""The group of each `spat.matmul`. Those that outlast an op count from 0."""

GROUP_LIMIT = 1 << 30


class DefinesGroup(IRDLOperation):
    group = operand_def(IndexType)
    rows = operand_def(IndexType)
    columns = operand_def(IndexType)

    assembly_format = "$group `,` $rows `,` $columns attr-dict"

    def __init__(self, group: SSAValue, rows: SSAValue, columns: SSAValue):
        super().__init__(operands=[group, rows, columns])


class WritesRows(IRDLOperation):
    data = operand_def(DATA)
    group = operand_def(IndexType)
    first = operand_def(IndexType)
    count = operand_def(IndexType)

    assembly_format = "$data `,` $group `,` $first `,` $count attr-dict `:` type($data)"

    def __init__(self, data: SSAValue, group: SSAValue, first: SSAValue, count: SSAValue):
        super().__init__(operands=[data, group, first, count])

    def verify_(self) -> None:
        require_weights_fit(chip_of(self), self.data)


@irdl_op_definition
class XDefOp(DefinesGroup):
    """Gives a rewritable group new, unwritten rows and columns. With 0 rows, it frees the group.

    Its operands are the group, the rows and the columns. An extension instruction.

    ```mlir
    pim.xdef %i, %i, %i
    ```
    """

    name = "pim.xdef"

    OPCODE: ClassVar = Opcode.XDEF


@irdl_op_definition
class XWrOp(WritesRows, Bufferizable):
    """Writes whole rows of a rewritable group, which lie end to end in its first operand.

    The others are the group, the first row and the number of rows. An extension instruction.

    ```mlir
    pim.xwr %a, %i, %i, %i : tensor<8xf32>
    ```
    """

    name = "pim.xwr"

    OPCODE: ClassVar = Opcode.XWR

    def usage(self, operand: int) -> Usage:
        return VECTOR


@irdl_op_definition
class XMulOp(DestinationOp):
    """A vector times what the rewritable group of its index holds, with `relu` if it is set.

    ```mlir
    %r = pim.xmul %a into %d [%i] : tensor<8xf32>, tensor<4xf32>
    ```
    """

    name = "pim.xmul"

    OPCODE: ClassVar = Opcode.MVMUL
    INDICES: ClassVar = (1,)
    COMMUNICATES: ClassVar = True

    relu = opt_prop_def(UnitAttr)

    @property
    def group(self) -> SSAValue:
        return self.indices[0]

    def verify_shapes(self) -> None:
        require_vector_times_group(chip_of(self), self.inputs[0], self.dest)

    def verify_elements(self) -> None:
        require_same_kind("the vector and the result", self.inputs[0], self.dest)


GroupOp = XDefOp | XWrOp | XMulOp
