"""The two steps of quantised models that ONNX's other ops cannot express."""

from xdsl.irdl import irdl_op_definition

from pimdsl.dialects.onnx.base import OnnxOp, int_prop, require_choice, string_prop
from pimdsl.dialects.onnx.elementwise import ParametrizedOp
from pimdsl.ir.shapes import Shape, require

ROUNDING_MODES = ("ROUND", "FLOOR", "CEIL", "DOWN", "UP", "HALF_DOWN", "HALF_UP")

UINT8_STEPS = 255


@irdl_op_definition
class IntQuantOp(ParametrizedOp):
    """The integers of QONNX's quantiser: `x / y + z`, clamped from `low` to `high`, then rounded.

    `ROUND` takes halves to even. `DOWN` and `UP` go towards zero and away from it, and so do
    `HALF_DOWN` and `HALF_UP` for halves. The other modes are `FLOOR` and `CEIL`.

    ```mlir
    %r = onnx.IntQuant %x, %y, %z {low = -7 : i64, high = 7 : i64, rounding_mode = "FLOOR"}
        : (tensor<2x8xf32>, tensor<f32>, tensor<f32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.IntQuant"

    low = int_prop()
    high = int_prop()
    rounding_mode = string_prop("ROUND")

    @property
    def limits(self) -> tuple[int, int]:
        return self.low.value.data, self.high.value.data

    def infer_shape(self) -> Shape:
        require_choice("rounding_mode", self.rounding_mode, ROUNDING_MODES)
        require(self.limits[0] <= self.limits[1], "low cannot be above high")
        return super().infer_shape()


@irdl_op_definition
class DynamicScaleOp(OnnxOp):
    """The scale that DynamicQuantizeLinear gives a range of width `x`: `x / 255`, or 1 for none.

    ```mlir
    %r = onnx.DynamicScale %x : (tensor<f32>) -> tensor<f32>
    ```
    """

    name = "onnx.DynamicScale"
