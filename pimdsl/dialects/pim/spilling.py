"""Where a core keeps what its local memory cannot hold."""

from collections.abc import Sequence

from xdsl.dialects.builtin import NoneAttr
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation, irdl_op_definition, result_def

from pimdsl.dialects.pim.cores import CoreBase, Space, space_of
from pimdsl.ir.elements import MEMREF
from pimdsl.ir.shapes import is_static, require, require_addressable


@irdl_op_definition
class SpillAreaOp(IRDLOperation):
    """A buffer in host memory that belongs to one core. In a batch, each lane has its own.

    Only that core can store to it and load from it, and it does so in program order. So there is no
    race, however many samples the other cores are ahead or behind. It stands at the top level of a
    core or a scheduled compute, and holds nothing known when a sample begins.

    ```mlir
    pim.core 0 {
      %area = pim.spill_area : memref<8xf32, "host">
      %e = tensor.empty() : tensor<8xf32>
      %zeros = pim.zero into %e : tensor<8xf32>
      pim.memcp_dh %zeros into %area : tensor<8xf32>, memref<8xf32, "host">
      %back = pim.memcp_hd %area into %e : memref<8xf32, "host">, tensor<8xf32>
      pim.halt
    }
    ```
    """

    name = "pim.spill_area"

    result = result_def(MEMREF)

    assembly_format = "attr-dict `:` type($result)"

    def __init__(self, shape: Sequence[int], element: Attribute):
        super().__init__(result_types=[Space.HOST.memref(shape, element)])

    def verify_(self) -> None:
        require(space_of(self.result) == Space.HOST, "must be in host memory")
        is_plain = is_static(self.result) and isinstance(self.result.type.layout, NoneAttr)
        require(is_plain, "needs a static shape, and no layout")
        require_addressable(self.result)
        parent = self.parent_op()
        require(
            isinstance(parent, CoreBase) or getattr(parent, "SCHEDULED", False),
            "must stand at the top level of a core or a scheduled compute",
        )


def spill_areas(core: Operation) -> list[SpillAreaOp]:
    return [op for block in core.regions[0].blocks for op in block.ops if type(op) is SpillAreaOp]
