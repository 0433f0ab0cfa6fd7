"""Convolutions and pools, over any number of image axes that follow a batch and a channel axis."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def

from pimdsl.dialects.onnx.base import OnnxOp, int_prop
from pimdsl.ir.limits import require_within_limits
from pimdsl.ir.shapes import Shape, require, require_shape
from pimdsl.ir.syntax import INT_LIST, IntList
from pimdsl.ir.windows import Slide, Window


def geometry(slides: list[Slide]) -> tuple[Shape, Shape, Shape]:
    """The pads, the strides and the dilations."""
    window = Window.of(slides)
    return window.pads, window.strides, window.dilations


def _listed(name: str, given: IntList | None, count: int, default: int) -> Shape:
    values = (default,) * count if given is None else given.get_values()
    require(len(values) == count, f"{name} must hold {count} numbers, not {len(values)}")
    return values


class WindowOp(OnnxOp):
    """`pads` lists the start of every image axis, then the ends."""

    pads = opt_prop_def(INT_LIST)
    strides = opt_prop_def(INT_LIST)
    dilations = opt_prop_def(INT_LIST)

    def kernel(self) -> Shape:
        raise NotImplementedError

    def slides(self) -> list[Slide]:
        image, kernel = self.shapes[0][2:], self.kernel()
        rank = len(image)
        require(rank > 0, "the input needs a batch, a channel and an image axis")
        require(len(kernel) == rank, f"the kernel {list(kernel)} does not suit {rank} image axes")
        strides = _listed("strides", self.strides, rank, 1)
        dilations = _listed("dilations", self.dilations, rank, 1)
        pads = _listed("pads", self.pads, 2 * rank, 0)
        require(min(kernel + strides + dilations) > 0, "kernel, strides and dilations must be > 0")
        return Window(kernel, pads, strides, dilations).slides(image)


def _output_image(slides: list[Slide]) -> Shape:
    for slide in slides:
        require(min(slide.low, slide.high) >= 0, "pads cannot be negative")
        require(slide.slack >= 0, f"a window of {slide.span} does not fit an axis of {slide.size}")
    require_within_limits("the padded image", [slide.slack + slide.span for slide in slides])
    return tuple(slide.positions for slide in slides)


class ConvolutionOp(WindowOp):
    """The operands are the input, the weight and an optional bias."""

    ARITY: ClassVar = (2, 3)

    kernel_shape = opt_prop_def(INT_LIST)
    group = int_prop(1)

    def kernel(self) -> Shape:
        kernel = self.shapes[1][2:]
        stated = kernel if self.kernel_shape is None else self.kernel_shape.get_values()
        require(stated == kernel, f"kernel_shape is not the weight's {list(kernel)}")
        return kernel

    def _shape(self, inputs: int, outputs: int, image: Shape) -> Shape:
        (batch, channels, *_), weight, group = *self.shapes[:2], self.group.value.data
        require(
            group > 0 and channels == inputs and weight[0] % group == 0,
            f"{channels} input channels do not suit a weight of {list(weight)} with group {group}",
        )
        for bias in self.inputs[2:]:
            require_shape("the bias", bias, (outputs,))
        return (batch, outputs, *image)


@irdl_op_definition
class ConvOp(ConvolutionOp):
    """A convolution. The weight is output channels x input channels per group x kernel.

    ```mlir
    %r = onnx.Conv %x, %w, %b {pads = array<i64: 1, 1, 1, 1>, strides = array<i64: 2, 2>}
        : (tensor<1x3x8x8xf32>, tensor<4x3x3x3xf32>, tensor<4xf32>) -> tensor<1x4x4x4xf32>
    ```
    """

    name = "onnx.Conv"

    def infer_shape(self) -> Shape:
        image, weight = _output_image(self.slides()), self.shapes[1]
        return self._shape(weight[1] * self.group.value.data, weight[0], image)


@irdl_op_definition
class ConvTransposeOp(ConvolutionOp):
    """A transposed convolution. The weight is input channels x output channels per group x kernel.

    `pads` crop the result, or extend it if negative; they include ONNX's `output_padding`.

    ```mlir
    %r = onnx.ConvTranspose %x, %w {strides = array<i64: 2, 2>}
        : (tensor<1x3x4x4xf32>, tensor<3x5x2x2xf32>) -> tensor<1x5x8x8xf32>
    ```
    """

    name = "onnx.ConvTranspose"

    def infer_shape(self) -> Shape:
        slides, weight = self.slides(), self.shapes[1]
        spread = [slide.span + slide.stride - 1 for slide in slides]
        require_within_limits("the kernel, spread by the strides,", (*weight[:2], *spread))
        image = tuple(slide.transposed_size for slide in slides)
        return self._shape(weight[0], weight[1] * self.group.value.data, image)


class PoolOp(WindowOp):
    kernel_shape = prop_def(INT_LIST)
    ceil_mode = int_prop(0)

    def kernel(self) -> Shape:
        return self.kernel_shape.get_values()

    def padded_slides(self) -> list[Slide]:
        """The slides, with `ceil_mode` turned into padding."""
        slides = self.slides()
        return [slide.rounded_up() for slide in slides] if self.ceil_mode.value.data else slides

    def infer_shape(self) -> Shape:
        for slide in self.slides():
            require(0 <= slide.low < slide.span > slide.high >= 0, "pads must be within the kernel")
        image = _output_image(self.padded_slides())
        for slide in self.padded_slides():
            if slide.dilation > slide.size:
                require(slide.taps_within(0, slide.size).all(), "a window holds only padding")
        return (*self.shapes[0][:2], *image)


@irdl_op_definition
class MaxPoolSingleOutOp(PoolOp):
    """The maximum of each window.

    ```mlir
    %r = onnx.MaxPoolSingleOut %x {kernel_shape = array<i64: 2, 2>, strides = array<i64: 2, 2>}
        : (tensor<1x3x8x8xf32>) -> tensor<1x3x4x4xf32>
    ```
    """

    name = "onnx.MaxPoolSingleOut"


@irdl_op_definition
class AveragePoolOp(PoolOp):
    """The mean of each window. Padding counts only with `count_include_pad`.

    ```mlir
    %r = onnx.AveragePool %x {kernel_shape = array<i64: 3>, pads = array<i64: 1, 1>}
        : (tensor<1x3x8xf32>) -> tensor<1x3x8xf32>
    ```
    """

    name = "onnx.AveragePool"

    count_include_pad = int_prop(0)

    def divisors(self) -> NDArray[np.int64]:
        """For each position of the output image, the number of elements that count."""
        counts = np.ones((), np.int64)
        for stated, padded in zip(self.slides(), self.padded_slides(), strict=True):
            low, high = (stated.low, stated.high) if self.count_include_pad.value.data else (0, 0)
            counts = np.multiply.outer(counts, padded.taps_within(-low, stated.size + high))
        return counts
