"""Moving data: within a core, to and from the host, and between cores.

In the examples, `%a`, `%b` and `%d` are values of the types shown, and `%i` is an index.
"""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType, IntegerAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def

from pimdsl.dialects.pim.bufferizable import VECTOR, Bufferizable, Usage
from pimdsl.dialects.pim.cores import Space, space_of
from pimdsl.dialects.pim.destination import DATA, DestinationOp
from pimdsl.dialects.vector_rules import require_broadcast, require_concat, require_transpose
from pimdsl.ir.elements import is_integer, require_fits, width_of
from pimdsl.ir.shapes import is_static, require, size_of
from pimdsl.ir.syntax import INT_LIST
from pimdsl.target.integers import to_bytes
from pimdsl.target.isa import Opcode


class CopyOp(DestinationOp):
    """Copies its whole input or, given `[source offset, destination offset, size]`, a range."""

    INDICES: ClassVar = (0, 3)
    INPUT: ClassVar = Usage(copied=True)
    FROM: ClassVar[Space]
    TO: ClassVar[Space]

    def verify_shapes(self) -> None:
        source, dest = self.inputs[0], self.dest
        for what, value, space in (("source", source, self.FROM), ("destination", dest, self.TO)):
            # A space that is none of ours is left to whoever chose it.
            is_elsewhere = space_of(value) in set(Space) - {space}
            require(not is_elsewhere, f"its {what} must be in {space} memory")
        if not self.indices and is_static(source) and is_static(dest):
            sizes = size_of(source), size_of(dest)
            require(sizes[0] == sizes[1], f"copies {sizes[0]} elements into {sizes[1]}")


@irdl_op_definition
class MemcpOp(CopyOp):
    """Copies within local memory; the ranges may not overlap.

    Without `[source offset, destination offset, size]`, it copies the whole input.

    ```mlir
    %r = pim.memcp %a into %d [%i, %i, %i] : tensor<8xf32>, tensor<16xf32>
    ```
    """

    name = "pim.memcp"

    OPCODE: ClassVar = Opcode.LMV
    FROM: ClassVar = Space.LOCAL
    TO: ClassVar = Space.LOCAL


@irdl_op_definition
class MemcpHostToCoreOp(CopyOp):
    """Copies from host memory to local memory, like `pim.memcp`.

    ```mlir
    pim.memcp_hd %a into %d : memref<8xf32, "host">, memref<8xf32, "local">
    ```
    """

    name = "pim.memcp_hd"

    OPCODE: ClassVar = Opcode.LD
    FROM: ClassVar = Space.HOST
    TO: ClassVar = Space.LOCAL


@irdl_op_definition
class MemcpCoreToHostOp(CopyOp):
    """Copies from local memory to host memory, like `pim.memcp`.

    ```mlir
    pim.memcp_dh %a into %d : memref<8xf32, "local">, memref<8xf32, "host">
    ```
    """

    name = "pim.memcp_dh"

    OPCODE: ClassVar = Opcode.ST
    FROM: ClassVar = Space.LOCAL
    TO: ClassVar = Space.HOST


@irdl_op_definition
class VMvOp(DestinationOp):
    """Gathers consecutive destination elements from every `stride`-th one of the input.

    Its indices are `[source offset, destination offset, size]`. A stride of 0 repeats one element.

    ```mlir
    %r = pim.vmv %a into %d [%i, %i, %i] {stride = 2 : i64} : tensor<16xf32>, tensor<8xf32>
    ```
    """

    name = "pim.vmv"

    OPCODE: ClassVar = Opcode.VMV
    INDICES: ClassVar = (3,)

    stride = prop_def(IntegerAttr.constr(i64))

    def verify_shapes(self) -> None:
        require(self.stride.value.data >= 0, "the stride cannot be negative")


@irdl_op_definition
class ZeroOp(DestinationOp):
    """Fills with zeros.

    ```mlir
    %r = pim.zero into %d : tensor<8xf32>
    ```
    """

    name = "pim.zero"

    OPCODE: ClassVar = Opcode.LLDI
    INPUTS: ClassVar = 0


@irdl_op_definition
class FillOp(DestinationOp):
    """Fills integers with a value whose bytes are all equal, as those of any `i8` are.

    ```mlir
    %r = pim.fill into %d {value = -128 : i64} : tensor<8xi8>
    ```
    """

    name = "pim.fill"

    OPCODE: ClassVar = Opcode.LLDI
    INPUTS: ClassVar = 0

    value = prop_def(IntegerAttr.constr(i64))

    @staticmethod
    def can_write(number: float, like: SSAValue | Attribute) -> bool:
        """Whether the number is one byte over and over, as an element of `like`."""
        return is_integer(like) and len(set(to_bytes(number, width_of(like)))) == 1

    @property
    def immediate(self) -> int:
        return self.value.value.data & 0xFF

    def verify_elements(self) -> None:
        number = self.value.value.data
        require(is_integer(self.dest), "fills only integers; use pim.zero or pim.broadcast")
        require_fits("its value", number, self.dest)
        require(
            self.can_write(number, self.dest), f"the bytes of {number} differ; use pim.broadcast"
        )


@irdl_op_definition
class BroadcastOp(DestinationOp):
    """Repeats the input along its axes of size 1. Bufferization turns it into copies.

    ```mlir
    %r = pim.broadcast %a into %d : tensor<2x1xf32>, tensor<2x8xf32>
    ```
    """

    name = "pim.broadcast"

    INPUT: ClassVar = Usage(memory=Space.LOCAL)

    def verify_shapes(self) -> None:
        require_broadcast(self.inputs[0], self.dest)


@irdl_op_definition
class TransposeOp(DestinationOp):
    """Permutes axes. Bufferization turns it into copies.

    ```mlir
    %r = pim.transpose %a into %d {permutation = array<i64: 1, 0>}
        : tensor<2x8xf32>, tensor<8x2xf32>
    ```
    """

    name = "pim.transpose"

    INPUT: ClassVar = Usage(memory=Space.LOCAL)

    permutation = prop_def(INT_LIST)

    def verify_shapes(self) -> None:
        require_transpose(self.inputs[0], self.permutation.get_values(), self.dest)


@irdl_op_definition
class ConcatOp(DestinationOp):
    """Joins its inputs along one axis. Bufferization turns it into copies.

    ```mlir
    %r = pim.concat %a, %b into %d {axis = 0 : i64} : tensor<2xf32>, tensor<6xf32>, tensor<8xf32>
    ```
    """

    name = "pim.concat"

    INPUTS: ClassVar = None
    INPUT: ClassVar = Usage()

    axis = prop_def(IntegerAttr.constr(i64))

    def verify_shapes(self) -> None:
        require_concat(self.inputs, self.axis.value.data, self.dest)


@irdl_op_definition
class SendOp(IRDLOperation, Bufferizable):
    """Sends to another core, and blocks until that core receives.

    ```mlir
    pim.send %a to %i : tensor<8xf32>
    ```
    """

    name = "pim.send"

    OPCODE: ClassVar = Opcode.SEND

    data = operand_def(DATA)
    peer = operand_def(IndexType)

    assembly_format = "$data `to` $peer attr-dict `:` type($data)"

    def __init__(self, data: SSAValue, peer: SSAValue):
        super().__init__(operands=[data, peer])

    def usage(self, operand: int) -> Usage:
        return VECTOR


@irdl_op_definition
class ReceiveOp(DestinationOp):
    """Receives from the core that its index names, and blocks until that core sends.

    ```mlir
    %r = pim.receive into %d [%i] : tensor<8xf32>
    ```
    """

    name = "pim.receive"

    OPCODE: ClassVar = Opcode.RECV
    INPUTS: ClassVar = 0
    INDICES: ClassVar = (1,)
    COMMUNICATES: ClassVar = True

    @property
    def peer(self) -> SSAValue:
        return self.indices[0]
