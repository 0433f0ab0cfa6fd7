"""The matrix unit and the vector unit.

In the examples, `%a`, `%b` and `%d` are values of the types shown.
"""

from typing import Any, ClassVar

from xdsl.dialects.builtin import IntegerAttr, UnitAttr, i32, i64
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def

from pimdsl.dialects.pim.bufferizable import Usage
from pimdsl.dialects.pim.cores import Space
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.vector_rules import (
    require_bytes_to_drop,
    require_reduction,
    require_table_elements,
    require_vector_elements,
    require_vector_times_matrix,
)
from pimdsl.ir.elements import require_same_kind
from pimdsl.ir.interfaces import HasKernel
from pimdsl.ir.shapes import require, require_shape, shape_of, size_of
from pimdsl.target.functions import VECTOR_KERNELS, shifted_right, vector_times_matrix
from pimdsl.target.isa import Opcode


@irdl_op_definition
class VmmOp(DestinationOp, HasKernel):
    """A vector times the constant matrix of one array group, with `relu` if it is set.

    ```mlir
    %r = pim.vmm %a, %b into %d : tensor<8xf32>, tensor<8x4xf32>, tensor<4xf32>
    ```
    """

    name = "pim.vmm"

    OPCODE: ClassVar = Opcode.MVMUL
    INPUTS: ClassVar = 2

    relu = opt_prop_def(UnitAttr)

    def usage(self, operand: int) -> Usage:
        return Usage(memory=Space.CROSSBAR) if operand == 1 else super().usage(operand)

    def verify_shapes(self) -> None:
        vector, matrix = self.inputs
        require_vector_times_matrix(chip_of(self), vector, matrix, self.dest)

    def verify_elements(self) -> None:
        require_same_kind("the vector, the matrix and the result", *self.inputs, self.dest)

    def kernel(self, *operands: Any) -> Any:
        return vector_times_matrix(*operands, with_relu=self.relu is not None)


class VectorOp(DestinationOp, HasKernel):
    """One instruction of the vector unit."""

    def verify_elements(self) -> None:
        assert self.OPCODE is not None
        require_vector_elements(self.OPCODE, self.inputs, self.dest)

    def kernel(self, *operands: Any) -> Any:
        assert self.OPCODE is not None
        return VECTOR_KERNELS[self.OPCODE](*operands)


class ElementwiseOp(VectorOp):
    ELEMENTWISE: ClassVar = True

    def verify_shapes(self) -> None:
        for value in self.inputs:
            require_shape("an input", value, shape_of(self.dest))


class ClampOp(ElementwiseOp):
    bound = prop_def(IntegerAttr.constr(i32))

    @property
    def immediate(self) -> int:
        return self.bound.value.data

    def kernel(self, *operands: Any) -> Any:
        return super().kernel(*operands, self.immediate)


class ReductionOp(VectorOp):
    def verify_shapes(self) -> None:
        require_reduction(self.inputs, self.dest)


@irdl_op_definition
class VSoftmaxOp(ElementwiseOp):
    """The softmax of one vector. An extension instruction.

    ```mlir
    %r = pim.vsoftmax %a into %d : tensor<8xf32>
    ```
    """

    name = "pim.vsoftmax"

    OPCODE: ClassVar = Opcode.VSOFTMAX

    def verify_shapes(self) -> None:
        super().verify_shapes()
        require(shape_of(self.dest)[-1:] == (size_of(self.dest),), "takes a single vector")


@irdl_op_definition
class VRsuOp(ClampOp):
    """Clamps each element from above, at an integer. The result may have another width.

    ```mlir
    %r = pim.vrsu %a into %d {bound = 6 : i32} : tensor<8xf32>
    ```
    """

    name = "pim.vrsu"

    OPCODE: ClassVar = Opcode.VRSU


@irdl_op_definition
class VRslOp(ClampOp):
    """Clamps each element from below, at an integer. The result may have another width.

    ```mlir
    %r = pim.vrsl %a into %d {bound = -1 : i32} : tensor<8xf32>
    ```
    """

    name = "pim.vrsl"

    OPCODE: ClassVar = Opcode.VRSL


@irdl_op_definition
class VVDMulOp(ReductionOp):
    """The dot product of two vectors.

    ```mlir
    %r = pim.vvdmul %a, %b into %d : tensor<8xf32>, tensor<8xf32>, tensor<1xf32>
    ```
    """

    name = "pim.vvdmul"

    OPCODE: ClassVar = Opcode.VVDMUL
    INPUTS: ClassVar = 2


@irdl_op_definition
class VAvgOp(ReductionOp):
    """The mean of a vector.

    ```mlir
    %r = pim.vavg %a into %d : tensor<8xf32>, tensor<1xf32>
    ```
    """

    name = "pim.vavg"

    OPCODE: ClassVar = Opcode.VAVG


@irdl_op_definition
class VLutOp(VectorOp):
    """Looks each element up in a table, which starts at the least input. An extension instruction.

    ```mlir
    %r = pim.vlut %a, %b into %d : tensor<8xi4>, tensor<16xi8>, tensor<8xi8>
    ```
    """

    name = "pim.vlut"

    OPCODE: ClassVar = Opcode.VLUT
    INPUTS: ClassVar = 2

    def verify_shapes(self) -> None:
        require_shape("the input", self.inputs[0], shape_of(self.dest))

    def verify_elements(self) -> None:
        require_table_elements(self.inputs[0], self.inputs[1], self.dest)


@irdl_op_definition
class VDropOp(VectorOp):
    """Shifts right by whole bytes, with a `vmv` that picks the others. The result must fit.

    ```mlir
    %r = pim.vdrop %a into %d {bytes = 2 : i64} : tensor<8xi32>, tensor<8xi16>
    ```
    """

    name = "pim.vdrop"

    OPCODE: ClassVar = Opcode.VMV

    bytes = prop_def(IntegerAttr.constr(i64))

    def verify_shapes(self) -> None:
        require_shape("the input", self.inputs[0], shape_of(self.dest))

    def verify_elements(self) -> None:
        require_bytes_to_drop(self.inputs[0], self.bytes.value.data, self.dest)

    def kernel(self, *operands: Any) -> Any:
        return shifted_right(operands[0], 8 * self.bytes.value.data)
