"""Reductions, and the normalizations that are built on them."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition, prop_def

from pimdsl.dialects.onnx.base import OnnxOp, axes_in, axis_in, float_prop, int_prop
from pimdsl.ir.shapes import Shape, require, require_broadcast_to, require_shape
from pimdsl.ir.syntax import INT_LIST


def _require_channels(shape: Shape) -> None:
    require(len(shape) >= 2, "the input needs a batch and a channel axis")


class ReductionOp(OnnxOp):
    KIND: ClassVar[str]
    """`sum`, `mean` or `max`."""

    def reduced_axes(self) -> Shape:
        raise NotImplementedError

    def infer_shape(self) -> Shape:
        axes = self.reduced_axes()
        return tuple(1 if axis in axes else size for axis, size in enumerate(self.shapes[0]))


class GlobalPoolOp(ReductionOp):
    def reduced_axes(self) -> Shape:
        _require_channels(self.shapes[0])
        return tuple(range(2, len(self.shapes[0])))


@irdl_op_definition
class GlobalAveragePoolOp(GlobalPoolOp):
    """The mean of each channel's image.

    ```mlir
    %r = onnx.GlobalAveragePool %x : (tensor<1x3x8x8xf32>) -> tensor<1x3x1x1xf32>
    ```
    """

    name = "onnx.GlobalAveragePool"

    KIND: ClassVar = "mean"


@irdl_op_definition
class GlobalMaxPoolOp(GlobalPoolOp):
    """The maximum of each channel's image.

    ```mlir
    %r = onnx.GlobalMaxPool %x : (tensor<1x3x8x8xf32>) -> tensor<1x3x1x1xf32>
    ```
    """

    name = "onnx.GlobalMaxPool"

    KIND: ClassVar = "max"


class ReduceOp(ReductionOp):
    """Exactly the listed axes are reduced."""

    axes = prop_def(INT_LIST)
    keepdims = int_prop(1)

    def reduced_axes(self) -> Shape:
        return axes_in(self.axes.get_values(), len(self.shapes[0]))

    def infer_shape(self) -> Shape:
        dropped = () if self.keepdims.value.data else self.reduced_axes()
        return tuple(size for axis, size in enumerate(super().infer_shape()) if axis not in dropped)


@irdl_op_definition
class ReduceMeanOp(ReduceOp):
    """The mean over `axes`.

    ```mlir
    %r = onnx.ReduceMean %x {axes = array<i64: -1>} : (tensor<2x8xf32>) -> tensor<2x1xf32>
    ```
    """

    name = "onnx.ReduceMean"

    KIND: ClassVar = "mean"


@irdl_op_definition
class ReduceSumOp(ReduceOp):
    """The sum over `axes`.

    ```mlir
    %r = onnx.ReduceSum %x {axes = array<i64: 0>, keepdims = 0 : i64}
        : (tensor<2x8xf32>) -> tensor<8xf32>
    ```
    """

    name = "onnx.ReduceSum"

    KIND: ClassVar = "sum"


@irdl_op_definition
class ReduceMaxOp(ReduceOp):
    """The maximum over `axes`.

    ```mlir
    %r = onnx.ReduceMax %x {axes = array<i64: 0, 1>} : (tensor<2x8xf32>) -> tensor<1x1xf32>
    ```
    """

    name = "onnx.ReduceMax"

    KIND: ClassVar = "max"


class AlongAxisOp(OnnxOp):
    axis = int_prop(-1)

    def front_axis(self) -> int:
        return axis_in(self.axis, len(self.shapes[0]))

    def infer_shape(self) -> Shape:
        self.front_axis()
        require_broadcast_to(*self.shapes)
        return self.shapes[0]


@irdl_op_definition
class SoftmaxOp(AlongAxisOp):
    """The softmax along one axis.

    ```mlir
    %r = onnx.Softmax %x {axis = 0 : i64} : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.Softmax"


@irdl_op_definition
class LogSoftmaxOp(AlongAxisOp):
    """The logarithm of the softmax along one axis.

    ```mlir
    %r = onnx.LogSoftmax %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.LogSoftmax"


@irdl_op_definition
class LayerNormalizationOp(AlongAxisOp):
    """Standardizes over the axes from `axis` on, then scales and adds an optional bias.

    ```mlir
    %r = onnx.LayerNormalization %x, %scale, %bias
        : (tensor<2x8xf32>, tensor<8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
    ```
    """

    name = "onnx.LayerNormalization"

    ARITY: ClassVar = (2, 3)

    epsilon = float_prop(1e-5)


class PerChannelOp(OnnxOp):
    """The other operands hold a value for each channel."""

    epsilon = float_prop(1e-5)

    def infer_shape(self) -> Shape:
        shape = self.shapes[0]
        _require_channels(shape)
        for number, value in enumerate(self.inputs[1:], 1):
            require_shape(f"operand {number}", value, shape[1:2])
        return shape

    def channel_shape(self) -> Shape:
        """The shape in which a value for each channel broadcasts to the input."""
        _, channels, *image = self.shapes[0]
        return (channels, *[1] * len(image))


@irdl_op_definition
class InstanceNormalizationOp(PerChannelOp):
    """Standardizes each channel's image, then scales and adds a bias.

    ```mlir
    %r = onnx.InstanceNormalization %x, %scale, %bias
        : (tensor<1x3x8xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<1x3x8xf32>
    ```
    """

    name = "onnx.InstanceNormalization"

    ARITY: ClassVar = (3, 3)


@irdl_op_definition
class BatchNormalizationInferenceModeOp(PerChannelOp):
    """`(x - mean) / sqrt(variance + epsilon) * scale + bias`, channel by channel.

    ```mlir
    %r = onnx.BatchNormalizationInferenceMode %x, %scale, %bias, %mean, %variance
        : (tensor<1x3x8xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>)
        -> tensor<1x3x8xf32>
    ```
    """

    name = "onnx.BatchNormalizationInferenceMode"

    ARITY: ClassVar = (5, 5)


@irdl_op_definition
class LRNOp(OnnxOp):
    """`x / (bias + alpha * m) ** beta`, where `m` is the mean square of `size` channels around.

    ```mlir
    %r = onnx.LRN %x {size = 3 : i64} : (tensor<1x8x4x4xf32>) -> tensor<1x8x4x4xf32>
    ```
    """

    name = "onnx.LRN"

    size = int_prop()
    alpha = float_prop(1e-4)
    beta = float_prop(0.75)
    bias = float_prop(1.0)

    def reach(self) -> tuple[int, int]:
        """How many channels before and after its own an element can see."""
        size, others = self.size.value.data, self.shapes[0][1] - 1
        return min((size - 1) // 2, others), min(size // 2, others)

    def infer_shape(self) -> Shape:
        _require_channels(self.shapes[0])
        require(self.size.value.data > 0, "size must be positive")
        return self.shapes[0]
