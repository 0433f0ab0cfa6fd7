"""The work inside a compute, on tensors.

In the examples, `%a` and `%b` are values of the types shown.
"""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IntegerAttr, TensorType, UnitAttr, f32, i32, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.vector_rules import (
    concatenated_shape,
    require_broadcast,
    require_concat,
    require_reduction,
    require_transpose,
    require_vector_times_matrix,
)
from pimdsl.ir.shapes import permuted, require, require_shape, shape_of, tensor_of
from pimdsl.ir.syntax import INT_LIST, int_list, parse_types, print_types

TENSOR = TensorType.constr(f32)


class WorkOp(IRDLOperation):
    """An op that a core carries out."""

    traits = traits_def(Pure())


@irdl_op_definition
class VmmOp(WorkOp):
    """A vector times a constant matrix that fits one array group, with `relu` if it is set.

    ```mlir
    %r = spat.vmm %a, %b : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
    ```
    """

    name = "spat.vmm"

    vector = operand_def(TENSOR)
    matrix = operand_def(TENSOR)
    relu = opt_prop_def(UnitAttr)
    result = result_def(TENSOR)

    assembly_format = "operands (`relu` $relu^)? attr-dict `:` functional-type(operands, results)"

    def __init__(self, vector: SSAValue, matrix: SSAValue):
        shape = (*shape_of(vector)[:-1], shape_of(matrix)[-1])
        super().__init__(operands=[vector, matrix], result_types=[tensor_of(shape)])

    def verify_(self) -> None:
        require_vector_times_matrix(chip_of(self), self.vector, self.matrix, self.result)


class BinaryOp(WorkOp):
    T: ClassVar = VarConstraint("T", TENSOR)

    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(T)

    assembly_format = "$lhs `,` $rhs attr-dict `:` type($result)"

    def __init__(self, lhs: SSAValue, rhs: SSAValue):
        super().__init__(operands=[lhs, rhs], result_types=[lhs.type])


class UnaryOp(WorkOp):
    T: ClassVar = VarConstraint("T", TENSOR)

    input = operand_def(T)
    result = result_def(T)

    assembly_format = "$input attr-dict `:` type($result)"

    def __init__(self, input: SSAValue):
        super().__init__(operands=[input], result_types=[input.type])


class ClampOp(WorkOp):
    T: ClassVar = VarConstraint("T", TENSOR)

    input = operand_def(T)
    bound = prop_def(IntegerAttr.constr(i32))
    result = result_def(T)

    assembly_format = "$input `,` $bound attr-dict `:` type($result)"

    def __init__(self, input: SSAValue, bound: int):
        super().__init__(
            operands=[input],
            properties={"bound": IntegerAttr(bound, i32)},
            result_types=[input.type],
        )


class ReductionOp(WorkOp):
    inputs = var_operand_def(TENSOR)
    result = result_def(TENSOR)

    INPUTS: ClassVar[int]

    assembly_format = "$inputs attr-dict `:` functional-type(operands, results)"

    def __init__(self, *inputs: SSAValue):
        super().__init__(operands=[inputs], result_types=[tensor_of([1])])

    def verify_(self) -> None:
        require(len(self.inputs) == self.INPUTS, f"takes {self.INPUTS} inputs")
        require_reduction(self.inputs, self.result)


@irdl_op_definition
class VAddOp(BinaryOp):
    """The sum of two tensors, element by element.

    ```mlir
    %r = spat.vadd %a, %b : tensor<8xf32>
    ```
    """

    name = "spat.vadd"


@irdl_op_definition
class VSubOp(BinaryOp):
    """The difference of two tensors, element by element.

    ```mlir
    %r = spat.vsub %a, %b : tensor<8xf32>
    ```
    """

    name = "spat.vsub"


@irdl_op_definition
class VMulOp(BinaryOp):
    """The product of two tensors, element by element.

    ```mlir
    %r = spat.vmul %a, %b : tensor<8xf32>
    ```
    """

    name = "spat.vmul"


@irdl_op_definition
class VMaxOp(BinaryOp):
    """The maximum of two tensors, element by element.

    ```mlir
    %r = spat.vmax %a, %b : tensor<8xf32>
    ```
    """

    name = "spat.vmax"


@irdl_op_definition
class ReluOp(UnaryOp):
    """Each element, or zero if it is negative.

    ```mlir
    %r = spat.relu %a : tensor<8xf32>
    ```
    """

    name = "spat.relu"


@irdl_op_definition
class TanhOp(UnaryOp):
    """The hyperbolic tangent of each element.

    ```mlir
    %r = spat.tanh %a : tensor<8xf32>
    ```
    """

    name = "spat.tanh"


@irdl_op_definition
class SigmoidOp(UnaryOp):
    """The logistic function of each element.

    ```mlir
    %r = spat.sigmoid %a : tensor<8xf32>
    ```
    """

    name = "spat.sigmoid"


@irdl_op_definition
class ExpOp(UnaryOp):
    """The exponential of each element. It needs an extension instruction.

    ```mlir
    %r = spat.exp %a : tensor<8xf32>
    ```
    """

    name = "spat.exp"


@irdl_op_definition
class LogOp(UnaryOp):
    """The natural logarithm of each element. It needs an extension instruction.

    ```mlir
    %r = spat.log %a : tensor<8xf32>
    ```
    """

    name = "spat.log"


@irdl_op_definition
class RecipOp(UnaryOp):
    """The reciprocal of each element. It needs an extension instruction.

    ```mlir
    %r = spat.recip %a : tensor<8xf32>
    ```
    """

    name = "spat.recip"


@irdl_op_definition
class SqrtOp(UnaryOp):
    """The square root of each element. It needs an extension instruction.

    ```mlir
    %r = spat.sqrt %a : tensor<8xf32>
    ```
    """

    name = "spat.sqrt"


@irdl_op_definition
class ErfOp(UnaryOp):
    """The error function of each element. It needs an extension instruction.

    ```mlir
    %r = spat.erf %a : tensor<8xf32>
    ```
    """

    name = "spat.erf"


@irdl_op_definition
class RoundOp(UnaryOp):
    """Each element rounded to an integer, halves to even. It needs an extension instruction.

    ```mlir
    %r = spat.round %a : tensor<8xf32>
    ```
    """

    name = "spat.round"


@irdl_op_definition
class SoftmaxOp(UnaryOp):
    """The softmax along the last axis. It needs an extension instruction.

    ```mlir
    %r = spat.softmax %a : tensor<2x8xf32>
    ```
    """

    name = "spat.softmax"

    def verify_(self) -> None:
        require(shape_of(self.input), "needs at least one axis")


@irdl_op_definition
class AtMostOp(ClampOp):
    """Clamps each element from above, at an integer.

    ```mlir
    %r = spat.at_most %a, 6 : tensor<8xf32>
    ```
    """

    name = "spat.at_most"


@irdl_op_definition
class AtLeastOp(ClampOp):
    """Clamps each element from below, at an integer.

    ```mlir
    %r = spat.at_least %a, -1 : tensor<8xf32>
    ```
    """

    name = "spat.at_least"


@irdl_op_definition
class VVDMulOp(ReductionOp):
    """The dot product of two vectors.

    ```mlir
    %r = spat.vvdmul %a, %b : (tensor<8xf32>, tensor<8xf32>) -> tensor<1xf32>
    ```
    """

    name = "spat.vvdmul"

    INPUTS: ClassVar = 2


@irdl_op_definition
class VAvgOp(ReductionOp):
    """The mean of all elements.

    ```mlir
    %r = spat.vavg %a : (tensor<8xf32>) -> tensor<1xf32>
    ```
    """

    name = "spat.vavg"

    INPUTS: ClassVar = 1


@irdl_op_definition
class BroadcastOp(WorkOp):
    """Repeats a tensor along its axes of size 1.

    ```mlir
    %r = spat.broadcast %a : tensor<2x1xf32> to tensor<2x8xf32>
    ```
    """

    name = "spat.broadcast"

    input = operand_def(TENSOR)
    result = result_def(TENSOR)

    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"

    def __init__(self, input: SSAValue, shape: Sequence[int]):
        super().__init__(operands=[input], result_types=[tensor_of(shape)])

    def verify_(self) -> None:
        require_broadcast(self.input, self.result)


@irdl_op_definition
class TransposeOp(WorkOp):
    """Permutes axes: axis i of the result is axis `permutation[i]` of the input.

    ```mlir
    %r = spat.transpose %a [1, 0] : tensor<2x8xf32> to tensor<8x2xf32>
    ```
    """

    name = "spat.transpose"

    input = operand_def(TENSOR)
    permutation = prop_def(INT_LIST)
    result = result_def(TENSOR)

    assembly_format = "$input $permutation attr-dict `:` type($input) `to` type($result)"

    def __init__(self, input: SSAValue, permutation: Sequence[int]):
        super().__init__(
            operands=[input],
            properties={"permutation": int_list(permutation)},
            result_types=[tensor_of(permuted(shape_of(input), permutation))],
        )

    def verify_(self) -> None:
        require_transpose(self.input, self.permutation.get_values(), self.result)


@irdl_op_definition
class ConcatOp(WorkOp):
    """Joins tensors along one axis.

    ```mlir
    %r = spat.concat %a, %b axis 0 : (tensor<2xf32>, tensor<6xf32>) -> tensor<8xf32>
    ```
    """

    name = "spat.concat"

    inputs = var_operand_def(TENSOR)
    axis = prop_def(IntegerAttr.constr(i64))
    result = result_def(TENSOR)

    assembly_format = "$inputs `axis` $axis attr-dict `:` functional-type(operands, results)"

    def __init__(self, inputs: Sequence[SSAValue], axis: int):
        super().__init__(
            operands=[inputs],
            properties={"axis": IntegerAttr(axis, i64)},
            result_types=[tensor_of(concatenated_shape(inputs, axis))],
        )

    def verify_(self) -> None:
        require_concat(self.inputs, self.axis.value.data, self.result)


@irdl_op_definition
class ExtractRowsOp(WorkOp):
    """Splits a matrix into its rows.

    ```mlir
    %r:3 = spat.extract_rows %a : tensor<3x8xf32> -> tensor<1x8xf32> x 3
    ```
    """

    name = "spat.extract_rows"

    input = operand_def(TENSOR)
    rows = var_result_def(TENSOR)

    def __init__(self, input: SSAValue):
        count, width = shape_of(input)
        super().__init__(operands=[input], result_types=[[tensor_of([1, width])] * count])

    def verify_(self) -> None:
        shape = shape_of(self.input)
        require(len(shape) == 2, "takes a matrix")
        require(len(self.rows) == shape[0], f"gives {len(self.rows)} results for {shape[0]} rows")
        for row in self.rows:
            require_shape("a row", row, (1, shape[1]))

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.input)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.input.type)
        printer.print_string(" -> ")
        print_types(printer, self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_unresolved_operand()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        matrix = parser.resolve_operand(name, parser.parse_type())
        parser.parse_punctuation("->")
        rows = parse_types(parser)
        return cls.build(operands=[matrix], result_types=[rows], attributes=attributes)
