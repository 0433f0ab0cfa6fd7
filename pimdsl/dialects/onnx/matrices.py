"""Matrix products."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from pimdsl.dialects.onnx.base import OnnxOp, float_prop, int_prop
from pimdsl.ir.shapes import Shape, broadcast, require, require_broadcast_to


def _product_shape(left: Shape, right: Shape) -> Shape:
    fits = left and right and left[-1] == right[-min(len(right), 2)]
    require(fits, f"cannot multiply {list(left)} by {list(right)}")
    columns = right[-1:] if len(right) > 1 else ()
    return (*broadcast(left[:-2], right[:-2]), *left[-2:-1], *columns)


@irdl_op_definition
class MatMulOp(OnnxOp):
    """numpy's `matmul`: either side may be a vector, and leading axes broadcast.

    ```mlir
    %r = onnx.MatMul %x, %y : (tensor<5x2x8xf32>, tensor<8x4xf32>) -> tensor<5x2x4xf32>
    ```
    """

    name = "onnx.MatMul"

    ARITY: ClassVar = (2, 2)

    def infer_shape(self) -> Shape:
        return _product_shape(*self.shapes)


@irdl_op_definition
class GemmOp(OnnxOp):
    """`alpha * x @ w + beta * b`. Either matrix may be transposed first; `b` is optional.

    ```mlir
    %r = onnx.Gemm %x, %w, %b {transB = 1 : i64}
        : (tensor<2x8xf32>, tensor<4x8xf32>, tensor<4xf32>) -> tensor<2x4xf32>
    ```
    """

    name = "onnx.Gemm"

    ARITY: ClassVar = (2, 3)

    alpha = float_prop(1.0)
    beta = float_prop(1.0)
    transA = int_prop(0)
    transB = int_prop(0)

    def infer_shape(self) -> Shape:
        left, right, *bias = self.shapes
        require(len(left) == len(right) == 2, f"{list(left)} and {list(right)} must be matrices")
        shape = _product_shape(
            left[::-1] if self.transA.value.data else left,
            right[::-1] if self.transB.value.data else right,
        )
        require_broadcast_to(shape, *bias)
        return shape
