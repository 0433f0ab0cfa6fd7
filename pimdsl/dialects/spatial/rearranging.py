"""Plans that only rearrange elements.

In suitable layouts they cost nothing: whoever reads the result fetches each part from where it was
made. In the examples, `%x` and `%y` are values of the types shown.
"""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import FloatAttr, FunctionType, IntegerAttr, f32, i64
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from pimdsl.dialects.spatial.layouts import with_order
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.dialects.vector_rules import (
    concatenated_shape,
    require_axis,
    require_concat,
    require_transpose,
)
from pimdsl.ir.elements import TENSOR, element_of, require_fits
from pimdsl.ir.shapes import (
    Shape,
    permuted,
    require,
    require_shape,
    shape_of,
    size_of,
    tensor_of,
)
from pimdsl.ir.syntax import INT_LIST, int_list, ints_of


@irdl_op_definition
class MaterializeLayoutOp(PlanOp):
    """The same logical tensor in another physical layout.

    ```mlir
    %r = spat.materialize_layout %x
        : tensor<1x3x8x8xf32> to tensor<1x3x8x8xf32, #spat.layout<nhwc_row_strip>>
    ```
    """

    name = "spat.materialize_layout"

    input = operand_def(TENSOR)

    def __init__(self, input: SSAValue, order: Sequence[int]):
        super().__init__(operands=[input], result_types=[with_order(input, order)])

    def print_signature(self, printer: Printer) -> None:
        printer.print_list((self.input.type, self.result.type), printer.print_attribute, " to ")

    @classmethod
    def parse_signature(cls, parser: Parser) -> FunctionType:
        source = parser.parse_type()
        parser.parse_keyword("to")
        return FunctionType.from_lists([source], [parser.parse_type()])

    def verify_shapes(self) -> None:
        require_shape("the result", self.result, shape_of(self.input))


@irdl_op_definition
class TransposePlanOp(PlanOp):
    """Permutes the logical axes: axis i of the result is axis `permutation[i]` of the input.

    ```mlir
    %r = spat.transpose_plan %x permutation [1, 0]
        : (tensor<2x8xf32>) -> tensor<8x2xf32, #spat.layout<[1, 0]>>
    ```
    """

    name = "spat.transpose_plan"

    input = operand_def(TENSOR)
    permutation = prop_def(INT_LIST)

    CLAUSES: ClassVar = {"permutation": None}

    def __init__(self, input: SSAValue, permutation: Sequence[int]):
        super().__init__(
            operands=[input],
            properties={"permutation": int_list(permutation)},
            result_types=[tensor_of(permuted(shape_of(input), permutation), element_of(input))],
        )

    def verify_shapes(self) -> None:
        require_transpose(self.input, self.permutation.get_values(), self.result)


@irdl_op_definition
class ReshapePlanOp(PlanOp):
    """The same elements, in the same logical row-major order, with another shape.

    ```mlir
    %r = spat.reshape_plan %x : (tensor<1x3x2x2xf32>) -> tensor<1x12xf32>
    ```
    """

    name = "spat.reshape_plan"

    input = operand_def(TENSOR)

    def __init__(self, input: SSAValue, shape: Sequence[int]):
        super().__init__(operands=[input], result_types=[tensor_of(shape, element_of(input))])

    def verify_shapes(self) -> None:
        before, after = size_of(self.input), size_of(self.result)
        require(before == after, f"turns {before} elements into {after}")


@irdl_op_definition
class ConcatPlanOp(PlanOp):
    """Joins tensors along one axis.

    ```mlir
    %r = spat.concat_plan %x, %y axis 1 : (tensor<2x3xf32>, tensor<2x5xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "spat.concat_plan"

    inputs = var_operand_def(TENSOR)
    axis = prop_def(IntegerAttr.constr(i64))

    CLAUSES: ClassVar = {"axis": None}

    def __init__(self, inputs: Sequence[SSAValue], axis: int):
        super().__init__(
            operands=[inputs],
            properties={"axis": IntegerAttr(axis, i64)},
            result_types=[tensor_of(concatenated_shape(inputs, axis), element_of(inputs[0]))],
        )

    def verify_shapes(self) -> None:
        require_concat(self.inputs, self.axis.value.data, self.result)


@irdl_op_definition
class GatherPlanOp(PlanOp):
    """Picks constant positions along one axis. Slices, splits and repeats are all gathers.

    ```mlir
    %r = spat.gather_plan %x axis 0 indices [2, 0, 0] : (tensor<4x8xf32>) -> tensor<3x8xf32>
    ```
    """

    name = "spat.gather_plan"

    input = operand_def(TENSOR)
    axis = prop_def(IntegerAttr.constr(i64))
    indices = prop_def(INT_LIST)

    CLAUSES: ClassVar = {"axis": None, "indices": None}

    def __init__(self, input: SSAValue, axis: int, indices: Sequence[int]):
        super().__init__(
            operands=[input],
            properties={"axis": IntegerAttr(axis, i64), "indices": int_list(indices)},
            result_types=[tensor_of(self._shape(input, axis, len(indices)), element_of(input))],
        )

    @staticmethod
    def _shape(input: SSAValue, axis: int, count: int) -> Shape:
        shape = shape_of(input)
        return (*shape[:axis], count, *shape[axis + 1 :])

    def verify_shapes(self) -> None:
        axis, indices = self.axis.value.data, ints_of(self.indices)
        require_axis(axis, self.input)
        size = shape_of(self.input)[axis]
        require(((indices >= 0) & (indices < size)).all(), f"indices must be from 0 to {size - 1}")
        require_shape("the result", self.result, self._shape(self.input, axis, len(indices)))


@irdl_op_definition
class PadPlanOp(PlanOp):
    """Surrounds a tensor with a constant `value`, which defaults to 0.

    ```mlir
    %r = spat.pad_plan %x low [0, 1] high [0, 2] value 0.5 : (tensor<2x5xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "spat.pad_plan"

    input = operand_def(TENSOR)
    low = prop_def(INT_LIST)
    high = prop_def(INT_LIST)
    value = prop_def(FloatAttr.constr(f32))

    CLAUSES: ClassVar = {"low": None, "high": None, "value": FloatAttr(0.0, f32)}

    def __init__(self, input: SSAValue, low: Sequence[int], high: Sequence[int], value: float = 0):
        shape = map(sum, zip(low, shape_of(input), high, strict=True))
        fill = FloatAttr(float(value), f32)
        super().__init__(
            operands=[input],
            properties={"low": int_list(low), "high": int_list(high), "value": fill},
            result_types=[tensor_of(list(shape), element_of(input))],
        )

    def verify_shapes(self) -> None:
        low, shape, high = self.low.get_values(), shape_of(self.input), self.high.get_values()
        require(len(low) == len(high) == len(shape), "needs a low and a high pad for each axis")
        require(min(low + high, default=0) >= 0, "pads cannot be negative")
        require_shape("the result", self.result, list(map(sum, zip(low, shape, high, strict=True))))
        require_fits("its value", self.value.value.data, self.result)
