"""Comparisons, choices and rounding. A boolean is 0 or 1, and an integer a whole float32."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from pimdsl.dialects.onnx.base import OnnxOp, axis_in, int_prop
from pimdsl.dialects.onnx.elementwise import BinaryOp
from pimdsl.ir.shapes import Shape, broadcast, require
from pimdsl.target.functions import Function


@irdl_op_definition
class SignOp(OnnxOp):
    """-1, 0 or 1.

    ```mlir
    %r = onnx.Sign %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Sign"

    FUNCTION: ClassVar = Function.SIGN


@irdl_op_definition
class RoundOp(OnnxOp):
    """The nearest whole number, with halves to even.

    ```mlir
    %r = onnx.Round %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Round"

    FUNCTION: ClassVar = Function.ROUND


@irdl_op_definition
class FloorOp(OnnxOp):
    """The greatest whole number that is at most `x`.

    ```mlir
    %r = onnx.Floor %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Floor"


@irdl_op_definition
class FloorDivOp(BinaryOp):
    """`floor(x / y)`, for whole numbers of at most 2^23. ONNX's `Div` of integers is made of it.

    ```mlir
    %r = onnx.FloorDiv %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.FloorDiv"


@irdl_op_definition
class ModOp(BinaryOp):
    """`x - y * floor(x / y)`, for whole numbers of at most 2^23.

    ```mlir
    %r = onnx.Mod %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Mod"


@irdl_op_definition
class EqualOp(BinaryOp):
    """1 where `x` equals `y`, and else 0.

    ```mlir
    %r = onnx.Equal %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Equal"


@irdl_op_definition
class LessOp(BinaryOp):
    """1 where `x` is less than `y`, and else 0.

    ```mlir
    %r = onnx.Less %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Less"


@irdl_op_definition
class WhereOp(OnnxOp):
    """`y` where `x` is 1, and `z` where it is 0. All three broadcast against each other.

    ```mlir
    %r = onnx.Where %x, %y, %z : (tensor<8xf32>, tensor<2x8xf32>, tensor<f32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Where"

    ARITY: ClassVar = (3, 3)

    def infer_shape(self) -> Shape:
        return broadcast(*self.shapes)


@irdl_op_definition
class ArgMaxOp(OnnxOp):
    """The position of the greatest element along an axis, which stays with a size of 1.

    Of equal elements the first wins, or with `select_last_index` the last.

    ```mlir
    %r = onnx.ArgMax %x {axis = 1 : i64} : (tensor<2x8xf32>) -> tensor<2x1xf32>
    ```
    """

    name = "onnx.ArgMax"

    axis = int_prop(0)
    select_last_index = int_prop(0)

    def front_axis(self) -> int:
        return axis_in(self.axis, len(self.shapes[0]))

    def infer_shape(self) -> Shape:
        require(self.select_last_index.value.data in (0, 1), "select_last_index must be 0 or 1")
        shape, axis = self.shapes[0], self.front_axis()
        return (*shape[:axis], 1, *shape[axis + 1 :])
