"""The matrix unit and the vector unit.

In the examples, `%a`, `%b` and `%d` are values of the types shown.
"""

from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, UnitAttr, i32
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def

from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.vector_rules import require_reduction, require_vector_times_matrix
from pimdsl.ir.shapes import require, require_shape, shape_of, size_of
from pimdsl.target.isa import Opcode


@irdl_op_definition
class VmmOp(DestinationOp):
    """A vector times the constant matrix of one array group, with `relu` if it is set.

    ```mlir
    %r = pim.vmm %a, %b into %d : tensor<8xf32>, tensor<8x4xf32>, tensor<4xf32>
    ```
    """

    name = "pim.vmm"

    INPUTS: ClassVar = 2

    relu = opt_prop_def(UnitAttr)

    def verify_shapes(self) -> None:
        vector, matrix = self.inputs
        require_vector_times_matrix(chip_of(self), vector, matrix, self.dest)


class VectorOp(DestinationOp):
    """One instruction of the vector unit."""

    OPCODE: ClassVar[Opcode]


class ElementwiseOp(VectorOp):
    ELEMENTWISE: ClassVar = True

    def verify_shapes(self) -> None:
        for value in self.inputs:
            require_shape("an input", value, shape_of(self.dest))


class BinaryOp(ElementwiseOp):
    INPUTS: ClassVar = 2


class ClampOp(ElementwiseOp):
    bound = prop_def(IntegerAttr.constr(i32))


class ReductionOp(VectorOp):
    def verify_shapes(self) -> None:
        require_reduction(self.inputs, self.dest)


@irdl_op_definition
class VVAddOp(BinaryOp):
    """The sum of two vectors, element by element.

    ```mlir
    %r = pim.vvadd %a, %b into %d : tensor<8xf32>
    ```
    """

    name = "pim.vvadd"

    OPCODE: ClassVar = Opcode.VVADD


@irdl_op_definition
class VVSubOp(BinaryOp):
    """The difference of two vectors, element by element.

    ```mlir
    %r = pim.vvsub %a, %b into %d : tensor<8xf32>
    ```
    """

    name = "pim.vvsub"

    OPCODE: ClassVar = Opcode.VVSUB


@irdl_op_definition
class VVMulOp(BinaryOp):
    """The product of two vectors, element by element.

    ```mlir
    %r = pim.vvmul %a, %b into %d : tensor<8xf32>
    ```
    """

    name = "pim.vvmul"

    OPCODE: ClassVar = Opcode.VVMUL


@irdl_op_definition
class VVMaxOp(BinaryOp):
    """The maximum of two vectors, element by element.

    ```mlir
    %r = pim.vvmax %a, %b into %d : tensor<8xf32>
    ```
    """

    name = "pim.vvmax"

    OPCODE: ClassVar = Opcode.VVMAX


@irdl_op_definition
class VReluOp(ElementwiseOp):
    """Each element, or zero if it is negative.

    ```mlir
    %r = pim.vrelu %a into %d : tensor<8xf32>
    ```
    """

    name = "pim.vrelu"

    OPCODE: ClassVar = Opcode.VRELU


@irdl_op_definition
class VTanhOp(ElementwiseOp):
    """The hyperbolic tangent of each element.

    ```mlir
    %r = pim.vtanh %a into %d : tensor<8xf32>
    ```
    """

    name = "pim.vtanh"

    OPCODE: ClassVar = Opcode.VTANH


@irdl_op_definition
class VSigmOp(ElementwiseOp):
    """The logistic function of each element.

    ```mlir
    %r = pim.vsigm %a into %d : tensor<8xf32>
    ```
    """

    name = "pim.vsigm"

    OPCODE: ClassVar = Opcode.VSIGM


@irdl_op_definition
class VExpOp(ElementwiseOp):
    """The exponential of each element. An extension instruction.

    ```mlir
    %r = pim.vexp %a into %d : tensor<8xf32>
    ```
    """

    name = "pim.vexp"

    OPCODE: ClassVar = Opcode.VEXP


@irdl_op_definition
class VLogOp(ElementwiseOp):
    """The natural logarithm of each element. An extension instruction.

    ```mlir
    %r = pim.vlog %a into %d : tensor<8xf32>
    ```
    """

    name = "pim.vlog"

    OPCODE: ClassVar = Opcode.VLOG


@irdl_op_definition
class VRecipOp(ElementwiseOp):
    """The reciprocal of each element. An extension instruction.

    ```mlir
    %r = pim.vrecip %a into %d : tensor<8xf32>
    ```
    """

    name = "pim.vrecip"

    OPCODE: ClassVar = Opcode.VRECIP


@irdl_op_definition
class VSqrtOp(ElementwiseOp):
    """The square root of each element. An extension instruction.

    ```mlir
    %r = pim.vsqrt %a into %d : tensor<8xf32>
    ```
    """

    name = "pim.vsqrt"

    OPCODE: ClassVar = Opcode.VSQRT


@irdl_op_definition
class VErfOp(ElementwiseOp):
    """The error function of each element. An extension instruction.

    ```mlir
    %r = pim.verf %a into %d : tensor<8xf32>
    ```
    """

    name = "pim.verf"

    OPCODE: ClassVar = Opcode.VERF


@irdl_op_definition
class VRoundOp(ElementwiseOp):
    """Each element rounded to an integer, halves to even. An extension instruction.

    ```mlir
    %r = pim.vround %a into %d : tensor<8xf32>
    ```
    """

    name = "pim.vround"

    OPCODE: ClassVar = Opcode.VROUND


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
    """Clamps each element from above, at an integer.

    ```mlir
    %r = pim.vrsu %a into %d {bound = 6 : i32} : tensor<8xf32>
    ```
    """

    name = "pim.vrsu"

    OPCODE: ClassVar = Opcode.VRSU


@irdl_op_definition
class VRslOp(ClampOp):
    """Clamps each element from below, at an integer.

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
