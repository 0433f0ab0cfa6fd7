"""The work inside a compute, on tensors.

In the examples, `%a` and `%b` are values of the types shown.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, ClassVar, Self

import numpy as np
from xdsl.dialects.builtin import IntegerAttr, UnitAttr, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue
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

from pimdsl.dialects import pim
from pimdsl.dialects.pim.destination import DestinationOp
from pimdsl.dialects.pim.module import chip_of
from pimdsl.dialects.vector_rules import (
    concatenated_shape,
    require_broadcast,
    require_concat,
    require_reduction,
    require_transpose,
    require_vector_elements,
    require_vector_times_matrix,
)
from pimdsl.ir.elements import (
    TENSOR,
    bits_per_element,
    element_of,
    require_same_elements,
    require_same_kind,
)
from pimdsl.ir.executions import Frame
from pimdsl.ir.interfaces import HasCost, HasKernel
from pimdsl.ir.shapes import ceil_div, permuted, require, require_shape, shape_of, tensor_of
from pimdsl.ir.syntax import INT_LIST, int_list, parse_types, print_types
from pimdsl.target.costs import Amount, Costs, Stages
from pimdsl.target.functions import VECTOR_KERNELS, vector_times_matrix
from pimdsl.target.isa import Opcode


class WorkOp(HasCost, HasKernel, IRDLOperation):
    """An op that a core carries out. It says what it costs, computes and becomes."""

    INSTRUCTION: ClassVar[type[DestinationOp] | None] = None
    """The `pim` op that does the same, with the same operands and properties. Without one, a
    pattern has to lower it."""

    traits = traits_def(Pure())

    def at_own_widths(self, costs: Costs) -> Costs:
        """The costs for elements like those of its first operand, and of its result."""
        ends = self.operands[0], self.results[0]
        return costs.at(*(bits_per_element(each, costs.chip) for each in ends))


@irdl_op_definition
class VmmOp(WorkOp):
    """A vector times a constant matrix that fits one array group, with `relu` if it is set.

    ```mlir
    %r = spat.vmm %a, %b : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
    ```

    With integers, each of the three has a width of its own.

    ```mlir
    %r = spat.vmm %a, %b : (tensor<8xi8>, tensor<8x4xi4>) -> tensor<4xi15>
    ```
    """

    name = "spat.vmm"

    INSTRUCTION: ClassVar = pim.VmmOp

    vector = operand_def(TENSOR)
    matrix = operand_def(TENSOR)
    relu = opt_prop_def(UnitAttr)
    result = result_def(TENSOR)

    assembly_format = "operands (`relu` $relu^)? attr-dict `:` functional-type(operands, results)"

    def __init__(self, vector: SSAValue, matrix: SSAValue, element: Attribute | None = None):
        shape = (*shape_of(vector)[:-1], shape_of(matrix)[-1])
        result_type = tensor_of(shape, element or element_of(vector))
        super().__init__(operands=[vector, matrix], result_types=[result_type])

    def verify_(self) -> None:
        require_vector_times_matrix(chip_of(self), self.vector, self.matrix, self.result)
        require_same_kind("the vector, the matrix and the result", *self.operands, self.result)

    def time(self, frame: Frame, costs: Costs) -> Amount:
        return sum(self.stages(costs), costs.issue)

    def stages(self, costs: Costs) -> Stages:
        rows, columns = shape_of(self.matrix)
        crossbars = ceil_div(columns, costs.chip.crossbar_columns)
        return self.at_own_widths(costs).mvmul_stages(crossbars, rows, columns)

    def kernel(self, *operands: Any) -> Any:
        return vector_times_matrix(*operands, with_relu=self.relu is not None)


class VectorOp(WorkOp):
    """One instruction of the vector unit, from whose opcode all else follows."""

    @property
    def opcode(self) -> Opcode:
        assert self.INSTRUCTION is not None and self.INSTRUCTION.OPCODE is not None
        return self.INSTRUCTION.OPCODE

    def time(self, frame: Frame, costs: Costs) -> Amount:
        length = frame.sizes(self.operands[0])
        return self.at_own_widths(costs).vector_instruction(self.opcode, length)

    def kernel(self, *operands: Any) -> Any:
        return VECTOR_KERNELS[self.opcode](*operands)


class SameShapeOp(VectorOp):
    """Its operands have one type, and its result their shape.

    The syntax is `operands {attributes} : type`, and then `to type` if the result's differs.
    """

    T: ClassVar = VarConstraint("T", TENSOR)

    result = result_def(TENSOR)

    def __init__(
        self,
        operands: Sequence[SSAValue],
        element: Attribute | None = None,
        **properties: Attribute,
    ):
        result_type = operands[0].type
        if element is not None:
            result_type = tensor_of(shape_of(result_type), element)
        Operation.__init__(
            self, operands=operands, result_types=[result_type], properties=properties
        )

    def verify_(self) -> None:
        require_shape("the result", self.result, shape_of(self.operands[0]))
        require_vector_elements(self.opcode, self.operands, self.result)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        if isinstance(self, ClampOp):
            printer.print_string(f", {self.bound.value.data}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        types = dict.fromkeys([self.operands[0].type, self.result.type])
        printer.print_list(types, printer.print_attribute, " to ")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names, properties = [parser.parse_unresolved_operand()], {}
        for _ in cls.get_irdl_definition().operands[1:]:
            parser.parse_punctuation(",")
            names.append(parser.parse_unresolved_operand())
        if issubclass(cls, ClampOp):
            parser.parse_punctuation(",")
            properties["bound"] = _parse_bound(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        taken = parser.parse_type()
        return cls.create(
            operands=[parser.resolve_operand(name, taken) for name in names],
            result_types=[parser.parse_type() if parser.parse_optional_keyword("to") else taken],
            properties=properties,
            attributes=attributes,
        )


def _parse_bound(parser: Parser) -> IntegerAttr:
    bound = parser.parse_integer(allow_boolean=False)
    if not -(1 << 31) <= bound < 1 << 31:
        parser.raise_error(f"a bound must fit a register of 32 bits, and {bound} does not")
    return IntegerAttr(bound, i32)


class ClampOp(SameShapeOp):
    input = operand_def(SameShapeOp.T)
    bound = prop_def(IntegerAttr.constr(i32))

    def __init__(self, input: SSAValue, bound: int, element: Attribute | None = None):
        super().__init__([input], element, bound=IntegerAttr(bound, i32))

    def kernel(self, *operands: Any) -> Any:
        return super().kernel(*operands, self.bound.value.data)


class ReductionOp(VectorOp):
    INPUTS: ClassVar[int]

    inputs = var_operand_def(TENSOR)
    result = result_def(TENSOR)

    assembly_format = "$inputs attr-dict `:` functional-type(operands, results)"

    def __init__(self, *inputs: SSAValue, element: Attribute | None = None):
        result_type = tensor_of([1], element or element_of(inputs[0]))
        super().__init__(operands=[inputs], result_types=[result_type])

    def verify_(self) -> None:
        require(len(self.inputs) == self.INPUTS, f"takes {self.INPUTS} inputs")
        require_reduction(self.inputs, self.result)
        require_vector_elements(self.opcode, self.inputs, self.result)


class RearrangingOp(WorkOp):
    """Only moves elements, so all its operands and results have one element type."""

    def verify_shapes(self) -> None:
        raise NotImplementedError

    def verify_(self) -> None:
        self.verify_shapes()
        require_same_elements("its operands and results", *self.operands, *self.results)

    def _strided_copy_time(self, frame: Frame, costs: Costs, stays: Sequence[bool]) -> Amount:
        """`stays` says of each axis whether it is the same in the operand and in the result."""
        costs, shape = self.at_own_widths(costs), shape_of(self.results[0])
        size = frame.sizes(self.results[0])
        moved = [axis for axis, is_same in enumerate(stays) if not is_same]
        if (run := prod(shape[max(moved, default=-1) + 1 :])) > 1:
            return size // run * costs.copy(run)
        # Nothing is contiguous on both sides, so a gather makes each row of the result.
        row = next((length for length in reversed(shape) if length > 1), 1)
        return size // row * costs.vector_instruction(Opcode.VMV, row)


@irdl_op_definition
class SoftmaxOp(SameShapeOp):
    """The softmax along the last axis. It needs an extension instruction.

    ```mlir
    %r = spat.softmax %a : tensor<2x8xf32>
    ```
    """

    name = "spat.softmax"

    INSTRUCTION: ClassVar = pim.VSoftmaxOp

    input = operand_def(SameShapeOp.T)

    def __init__(self, input: SSAValue):
        super().__init__([input])

    def verify_(self) -> None:
        super().verify_()
        require(shape_of(self.input), "needs at least one axis")


@irdl_op_definition
class AtMostOp(ClampOp):
    """Clamps each element from above, at an integer. The result may have another width.

    ```mlir
    %r = spat.at_most %a, 6 : tensor<8xf32>
    ```
    """

    name = "spat.at_most"

    INSTRUCTION: ClassVar = pim.VRsuOp


@irdl_op_definition
class AtLeastOp(ClampOp):
    """Clamps each element from below, at an integer. The result may have another width.

    ```mlir
    %r = spat.at_least %a, -1 : tensor<8xf32>
    ```

    ```mlir
    %r = spat.at_least %a, -128 : tensor<8xi16> to tensor<8xi8>
    ```
    """

    name = "spat.at_least"

    INSTRUCTION: ClassVar = pim.VRslOp


@irdl_op_definition
class VVDMulOp(ReductionOp):
    """The dot product of two vectors.

    ```mlir
    %r = spat.vvdmul %a, %b : (tensor<8xf32>, tensor<8xf32>) -> tensor<1xf32>
    ```
    """

    name = "spat.vvdmul"

    INSTRUCTION: ClassVar = pim.VVDMulOp
    INPUTS: ClassVar = 2


@irdl_op_definition
class VAvgOp(ReductionOp):
    """The mean of all elements.

    ```mlir
    %r = spat.vavg %a : (tensor<8xf32>) -> tensor<1xf32>
    ```
    """

    name = "spat.vavg"

    INSTRUCTION: ClassVar = pim.VAvgOp
    INPUTS: ClassVar = 1


@irdl_op_definition
class BroadcastOp(RearrangingOp):
    """Repeats a tensor along its axes of size 1.

    ```mlir
    %r = spat.broadcast %a : tensor<2x1xf32> to tensor<2x8xf32>
    ```
    """

    name = "spat.broadcast"

    INSTRUCTION: ClassVar = pim.BroadcastOp

    input = operand_def(TENSOR)
    result = result_def(TENSOR)

    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"

    def __init__(self, input: SSAValue, shape: Sequence[int]):
        super().__init__(operands=[input], result_types=[tensor_of(shape, element_of(input))])

    def verify_shapes(self) -> None:
        require_broadcast(self.input, self.result)

    def time(self, frame: Frame, costs: Costs) -> Amount:
        sizes = zip(shape_of(self.input), shape_of(self.result), strict=True)
        return self._strided_copy_time(frame, costs, [before == after for before, after in sizes])

    def kernel(self, *operands: Any) -> Any:
        return np.broadcast_to(operands[0], shape_of(self.result))


@irdl_op_definition
class TransposeOp(RearrangingOp):
    """Permutes axes: axis i of the result is axis `permutation[i]` of the input.

    ```mlir
    %r = spat.transpose %a [1, 0] : tensor<2x8xf32> to tensor<8x2xf32>
    ```
    """

    name = "spat.transpose"

    INSTRUCTION: ClassVar = pim.TransposeOp

    input = operand_def(TENSOR)
    permutation = prop_def(INT_LIST)
    result = result_def(TENSOR)

    assembly_format = "$input $permutation attr-dict `:` type($input) `to` type($result)"

    def __init__(self, input: SSAValue, permutation: Sequence[int]):
        super().__init__(
            operands=[input],
            properties={"permutation": int_list(permutation)},
            result_types=[tensor_of(permuted(shape_of(input), permutation), element_of(input))],
        )

    def verify_shapes(self) -> None:
        require_transpose(self.input, self.permutation.get_values(), self.result)

    def time(self, frame: Frame, costs: Costs) -> Amount:
        places = enumerate(self.permutation.get_values())
        return self._strided_copy_time(frame, costs, [axis == place for place, axis in places])

    def kernel(self, *operands: Any) -> Any:
        return operands[0].transpose(self.permutation.get_values())


@irdl_op_definition
class ConcatOp(RearrangingOp):
    """Joins tensors along one axis.

    ```mlir
    %r = spat.concat %a, %b axis 0 : (tensor<2xf32>, tensor<6xf32>) -> tensor<8xf32>
    ```
    """

    name = "spat.concat"

    INSTRUCTION: ClassVar = pim.ConcatOp

    inputs = var_operand_def(TENSOR)
    axis = prop_def(IntegerAttr.constr(i64))
    result = result_def(TENSOR)

    assembly_format = "$inputs `axis` $axis attr-dict `:` functional-type(operands, results)"

    def __init__(self, inputs: Sequence[SSAValue], axis: int):
        super().__init__(
            operands=[inputs],
            properties={"axis": IntegerAttr(axis, i64)},
            result_types=[tensor_of(concatenated_shape(inputs, axis), element_of(inputs[0]))],
        )

    def verify_shapes(self) -> None:
        require_concat(self.inputs, self.axis.value.data, self.result)

    def time(self, frame: Frame, costs: Costs) -> Amount:
        return self.at_own_widths(costs).copy(frame.sizes(self.result))

    def kernel(self, *operands: Any) -> Any:
        return np.concatenate(operands, self.axis.value.data)


@irdl_op_definition
class ExtractRowsOp(RearrangingOp):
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
        row = tensor_of([1, width], element_of(input))
        super().__init__(operands=[input], result_types=[[row] * count])

    def time(self, frame: Frame, costs: Costs) -> Amount:
        return 0  # the rows are views

    def verify_shapes(self) -> None:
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
