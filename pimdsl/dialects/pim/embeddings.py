"""The one load whose address depends on the data."""

from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from pimdsl.dialects.pim.bufferizable import Usage
from pimdsl.dialects.pim.cores import Space, space_of
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.ir.elements import is_integer, require_same_elements, require_same_kind, width_of
from pimdsl.ir.shapes import is_static, require, size_of
from pimdsl.target.isa import REGISTER_BITS, Opcode

MOST_ROWS = (1 << 24) - 1
"""A float32 tells all indices of such a table apart, and the first past each end too."""

_ON_HOST = Usage(memory=Space.HOST, contiguous=True)
_ROW = Usage(reads=False, writes=True, alias=0, contiguous=True)


def require_index_elements(indices: SSAValue, table: SSAValue, rows: SSAValue) -> None:
    require_same_kind("its indices and its table", indices, table)
    require_same_elements("its table and its rows", table, rows)
    is_register = not is_integer(indices) or width_of(indices) == REGISTER_BITS
    require(is_register, f"its indices must be f32 or i{REGISTER_BITS}, as an sld reads them")


@irdl_op_definition
class LoadRowOp(DestinationOp):
    """Loads the row of a table whose number is element `[%i]` of its first input.

    Both inputs are in host memory, and the table's rows are as long as the destination. It becomes
    an `sld`, an `smuli` and an `ld`. None of those checks that the row is in the table.

    ```mlir
    pim.load_row %a, %b into %d [%i]
        : memref<3xf32, "host">, memref<50x8xf32, "host">, memref<8xf32, "local">
    ```
    """

    name = "pim.load_row"

    OPCODE: ClassVar = Opcode.LD
    INPUTS: ClassVar = 2
    INDICES: ClassVar = (1,)

    def usage(self, operand: int) -> Usage:
        return _ON_HOST if operand < len(self.inputs) else _ROW

    def verify_shapes(self) -> None:
        for value in self.inputs:
            require(space_of(value) != Space.LOCAL, "its inputs must be in host memory")
        require(space_of(self.dest) != Space.HOST, "its destination must be in local memory")
        table, row = self.inputs[1], self.dest
        require(is_static(table) and is_static(row), "its table and its row need static shapes")
        is_whole = size_of(row) and not size_of(table) % size_of(row)
        require(is_whole, f"a table of {size_of(table)} elements has no rows of {size_of(row)}")

    def verify_elements(self) -> None:
        require_index_elements(self.inputs[0], self.inputs[1], self.dest)
