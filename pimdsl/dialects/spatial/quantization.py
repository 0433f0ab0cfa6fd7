"""The plans that lead from real numbers to integers, and from wide integers to narrow ones.

In the examples, `%x`, `%m`, `%b`, `%s` and `%z` are values of the types shown.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, prop_def

from pimdsl.dialects.pim.constants import IntegersAttr, Values, is_constant
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.dialects.vector_rules import require_table_size
from pimdsl.ir.elements import is_integer, require_fits, width_of
from pimdsl.ir.shapes import require, shape_of, tensor_of
from pimdsl.target.functions import look_up, shifted_right


def _numbers(**numbers: int) -> dict[str, Attribute]:
    return {name: IntegerAttr(int(number), i64) for name, number in numbers.items()}


class ClampedPlanOp(PointwisePlanOp):
    """Works on its first input, with constants that broadcast to it, and ends in a clamp."""

    CLAUSES: ClassVar = {"low": None, "high": None}

    low = prop_def(IntegerAttr.constr(i64))
    high = prop_def(IntegerAttr.constr(i64))

    @property
    def limits(self) -> tuple[int, int]:
        return self.low.value.data, self.high.value.data

    def verify_shapes(self) -> None:
        super().verify_shapes()
        require(
            shape_of(self.inputs[0]) == shape_of(self.result), "cannot broadcast its first input"
        )
        require(all(map(is_constant, self.inputs[1:])), "all but its first input must be constants")
        require(self.limits[0] <= self.limits[1], "low cannot be above high")


@irdl_op_definition
class QuantizePlanOp(ClampedPlanOp):
    """A model's own quantiser: `round(x / scale) + zero_point`, clamped, still as f32.

    `spatial-quantize` stores its result as those very integers. It is made only for integer values.

    ```mlir
    %s = pim.constant #pim.values<[0.05]> : tensor<1xf32>
    %z = pim.constant #pim.values<[3.0]> : tensor<1xf32>
    %r = spat.quantize_plan %x, %s, %z low 0 high 255
        : (tensor<8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<8xf32>
    ```
    """

    name = "spat.quantize_plan"

    def __init__(self, input: SSAValue, scale: SSAValue, zero: SSAValue, low: int, high: int):
        super().__init__(
            operands=[[input, scale, zero]],
            properties=_numbers(low=low, high=high),
            result_types=[input.type],
        )

    def input_counts(self) -> Sequence[int]:
        return [3]

    def verify_elements(self) -> None:
        require(not any(map(is_integer, (*self.inputs, self.result))), "takes and gives only f32")

    def kernel(self, *operands: Any) -> Any:
        real, scale, zero_point = operands
        return np.clip(np.rint(real / scale) + zero_point, *self.limits)


@irdl_op_definition
class RequantizePlanOp(ClampedPlanOp):
    """`(x * multiplier + addend) >> shift`, clamped: integers of another scale or width.

    The arithmetic is exact, and the shift rounds down, so half of `1 << shift` in the addend makes
    it round to the nearest. The addend may be left out, and then the multiplier too. Each operand
    and the result has a width of its own; the lowering finds those in between.

    ```mlir
    %m = pim.constant #pim.integers<[87, 102]> : tensor<1x2xi8>
    %r = spat.requantize_plan %x, %m shift 16 low -128 high 127
        : (tensor<4x2xi22>, tensor<1x2xi8>) -> tensor<4x2xi8>
    ```
    """

    name = "spat.requantize_plan"

    CLAUSES: ClassVar = {"shift": IntegerAttr(0, i64), **ClampedPlanOp.CLAUSES}

    shift = prop_def(IntegerAttr.constr(i64))

    def __init__(
        self, inputs: Sequence[SSAValue], shift: int, low: int, high: int, element: Attribute
    ):
        super().__init__(
            operands=[inputs],
            properties=_numbers(shift=shift, low=low, high=high),
            result_types=[tensor_of(shape_of(inputs[0]), element)],
        )

    def input_counts(self) -> Sequence[int]:
        return [1, 2, 3]

    def verify_elements(self) -> None:
        require(all(map(is_integer, (*self.inputs, self.result))), "takes and gives only integers")
        require(0 <= self.shift.value.data < 64, "its shift must be from 0 to 63")
        for name, limit in zip(("low", "high"), self.limits, strict=True):
            require_fits(name, limit, self.result)

    def kernel(self, *operands: Any) -> Any:
        values, multiplier, addend = (*operands, *(1, 0)[len(operands) - 1 :])
        shifted = shifted_right(values * multiplier + addend, self.shift.value.data)
        return np.clip(shifted, *self.limits)


@irdl_op_definition
class TablePlanOp(PointwisePlanOp):
    """Any function of an integer: the table has its value for each input, from the least one up.

    It needs an extension instruction.

    ```mlir
    %r = spat.table_plan %x {table = #pim.integers<[4, 1, 0, 1]>} : (tensor<8xi2>) -> tensor<8xi4>
    ```
    """

    name = "spat.table_plan"

    table = prop_def(IntegersAttr)

    def __init__(self, input: SSAValue, table: ArrayLike, element: Attribute):
        super().__init__(
            operands=[[input]],
            properties={"table": IntegersAttr.from_array(table)},
            result_types=[tensor_of(shape_of(input), element)],
        )

    @property
    def entries(self) -> Values:
        return self.table.shaped([1 << width_of(self.inputs[0])])

    def input_counts(self) -> Sequence[int]:
        return [1]

    def verify_elements(self) -> None:
        flat = self.table.flat
        require(is_integer(self.result), "takes and gives only integers")
        require_table_size(self.inputs[0], None if flat.size == 1 else flat.size)
        for extreme in (flat.min(), flat.max()):
            require_fits("an entry of its table", int(extreme), self.result)

    def kernel(self, *operands: Any) -> Any:
        return look_up(operands[0], self.entries)
