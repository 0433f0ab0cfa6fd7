"""Ops that work element by element."""

from typing import ClassVar

import numpy as np
from xdsl.irdl import irdl_op_definition

from pimdsl.dialects.onnx.base import OnnxOp, float_prop, require_choice, string_prop
from pimdsl.dialects.pim.constants import Floats
from pimdsl.ir.shapes import Shape, broadcast, require_broadcast_to
from pimdsl.target.functions import Function

INTEGER_RANGES = {
    f"{sign}int{bits}": (0, (1 << bits) - 1) if sign else (-(1 << bits - 1), (1 << bits - 1) - 1)
    for bits in (2, 4, 8, 16)
    for sign in ("", "u")
}
"""The least and the greatest value of each type that `onnx.QuantizeLinear` can produce."""

_LARGEST_EXPONENT = 1024

POW_RULE = f"needs a constant exponent within ±{_LARGEST_EXPONENT}, or a constant positive base"


def is_computable_power(base: Floats | None, exponent: Floats | None) -> bool:
    """Whether products, `exp` and `log` give the power. None is a value that is not constant."""
    if exponent is not None:
        return base is not None or bool((np.abs(exponent) <= _LARGEST_EXPONENT).all())
    return base is not None and bool(((base > 0) & np.isfinite(base)).all())


class BinaryOp(OnnxOp):
    """The operands broadcast against each other, as in numpy."""

    ARITY: ClassVar = (2, 2)

    def infer_shape(self) -> Shape:
        return broadcast(*self.shapes)


class ParametrizedOp(OnnxOp):
    """The other operands broadcast to the first."""

    ARITY: ClassVar = (3, 3)

    def infer_shape(self) -> Shape:
        require_broadcast_to(*self.shapes)
        return self.shapes[0]


@irdl_op_definition
class AddOp(BinaryOp):
    """`x + y`.

    ```mlir
    %r = onnx.Add %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Add"

    FUNCTION: ClassVar = Function.ADD


@irdl_op_definition
class SubOp(BinaryOp):
    """`x - y`.

    ```mlir
    %r = onnx.Sub %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Sub"

    FUNCTION: ClassVar = Function.SUB


@irdl_op_definition
class MulOp(BinaryOp):
    """`x * y`.

    ```mlir
    %r = onnx.Mul %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Mul"

    FUNCTION: ClassVar = Function.MUL


@irdl_op_definition
class DivOp(BinaryOp):
    """`x / y`.

    ```mlir
    %r = onnx.Div %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Div"


@irdl_op_definition
class PowOp(BinaryOp):
    """`x` to the power of `y`.

    ```mlir
    %r = onnx.Pow %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Pow"


@irdl_op_definition
class MaxOp(BinaryOp):
    """The greater of `x` and `y`.

    ```mlir
    %r = onnx.Max %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Max"

    FUNCTION: ClassVar = Function.MAX


@irdl_op_definition
class MinOp(BinaryOp):
    """The lesser of `x` and `y`.

    ```mlir
    %r = onnx.Min %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Min"

    FUNCTION: ClassVar = Function.MIN


@irdl_op_definition
class NegOp(OnnxOp):
    """`-x`.

    ```mlir
    %r = onnx.Neg %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Neg"


@irdl_op_definition
class AbsOp(OnnxOp):
    """The absolute value.

    ```mlir
    %r = onnx.Abs %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Abs"


@irdl_op_definition
class SqrtOp(OnnxOp):
    """The square root.

    ```mlir
    %r = onnx.Sqrt %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Sqrt"

    FUNCTION: ClassVar = Function.SQRT


@irdl_op_definition
class ExpOp(OnnxOp):
    """The exponential.

    ```mlir
    %r = onnx.Exp %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Exp"

    FUNCTION: ClassVar = Function.EXP


@irdl_op_definition
class LogOp(OnnxOp):
    """The natural logarithm.

    ```mlir
    %r = onnx.Log %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Log"

    FUNCTION: ClassVar = Function.LOG


@irdl_op_definition
class ErfOp(OnnxOp):
    """The error function.

    ```mlir
    %r = onnx.Erf %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Erf"

    FUNCTION: ClassVar = Function.ERF


@irdl_op_definition
class SinOp(OnnxOp):
    """The sine.

    ```mlir
    %r = onnx.Sin %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Sin"

    FUNCTION: ClassVar = Function.SIN


@irdl_op_definition
class ReciprocalOp(OnnxOp):
    """`1 / x`.

    ```mlir
    %r = onnx.Reciprocal %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Reciprocal"

    FUNCTION: ClassVar = Function.RECIP


@irdl_op_definition
class ReluOp(OnnxOp):
    """`max(x, 0)`.

    ```mlir
    %r = onnx.Relu %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Relu"

    FUNCTION: ClassVar = Function.RELU


@irdl_op_definition
class SigmoidOp(OnnxOp):
    """`1 / (1 + exp(-x))`.

    ```mlir
    %r = onnx.Sigmoid %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Sigmoid"

    FUNCTION: ClassVar = Function.SIGMOID


@irdl_op_definition
class TanhOp(OnnxOp):
    """The hyperbolic tangent.

    ```mlir
    %r = onnx.Tanh %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Tanh"

    FUNCTION: ClassVar = Function.TANH


@irdl_op_definition
class HardSwishOp(OnnxOp):
    """`x * clip(x / 6 + 0.5, 0, 1)`.

    ```mlir
    %r = onnx.HardSwish %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.HardSwish"


@irdl_op_definition
class LeakyReluOp(OnnxOp):
    """`x`, or `alpha * x` where `x` is negative.

    ```mlir
    %r = onnx.LeakyRelu %x {alpha = 0.1 : f32} : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.LeakyRelu"

    alpha = float_prop(0.01)


@irdl_op_definition
class HardSigmoidOp(OnnxOp):
    """`clip(alpha * x + beta, 0, 1)`.

    ```mlir
    %r = onnx.HardSigmoid %x {alpha = 0.25 : f32} : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.HardSigmoid"

    alpha = float_prop(0.2)
    beta = float_prop(0.5)


@irdl_op_definition
class GeluOp(OnnxOp):
    """`x` times the normal distribution function of `x`, exact or approximated by `tanh`.

    ```mlir
    %r = onnx.Gelu %x {approximate = "tanh"} : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Gelu"

    approximate = string_prop("none")

    def infer_shape(self) -> Shape:
        require_choice("approximate", self.approximate, ("none", "tanh"))
        return super().infer_shape()


@irdl_op_definition
class PReluOp(ParametrizedOp):
    """`x`, or `y * x` where `x` is negative.

    ```mlir
    %r = onnx.PRelu %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.PRelu"

    ARITY: ClassVar = (2, 2)


@irdl_op_definition
class ClipOp(ParametrizedOp):
    """`min(max(x, y), z)`. An infinite bound is no bound.

    ```mlir
    %r = onnx.Clip %x, %y, %z : (tensor<2x8xf32>, tensor<f32>, tensor<f32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Clip"


@irdl_op_definition
class QuantizeLinearOp(ParametrizedOp):
    """`round(x / y) + z`, with halves to even, clamped to the range of `output_dtype`.

    The integers are held as float32. The scale `y` and the zero point `z` broadcast to `x`.

    ```mlir
    %r = onnx.QuantizeLinear %x, %y, %z {output_dtype = "int8"}
        : (tensor<2x8xf32>, tensor<f32>, tensor<f32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.QuantizeLinear"

    output_dtype = string_prop("uint8")

    def infer_shape(self) -> Shape:
        require_choice("output_dtype", self.output_dtype, list(INTEGER_RANGES))
        return super().infer_shape()


@irdl_op_definition
class DequantizeLinearOp(ParametrizedOp):
    """`(x - z) * y`. The scale `y` and the zero point `z` broadcast to `x`.

    ```mlir
    %r = onnx.DequantizeLinear %x, %y, %z
        : (tensor<2x8xf32>, tensor<f32>, tensor<f32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.DequantizeLinear"
