"""The arithmetic of a kernel that slides over an image, for convolutions and pools of any stage.

Three taps with a dilation of 2 span 5 pixels. With a stride of 2, they have 3 positions on an axis
of 7 pixels that is padded by one on each side:

    pixel       _ 0 1 2 3 4 5 6 _
    position 0  x . x . x
    position 1      x . x . x
    position 2          x . x . x
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from xdsl.ir import Attribute

from pimdsl.ir.shapes import Shape, ceil_div
from pimdsl.ir.syntax import Ints, int_list


def dilated_span(taps: int, dilation: int) -> int:
    """The pixels from the first tap to the last, both included."""
    return (taps - 1) * dilation + 1


@dataclass(frozen=True)
class Slide:
    """How a kernel moves along one image axis, which is padded by `low` and `high`."""

    size: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    low: int = 0
    high: int = 0

    @property
    def span(self) -> int:
        return dilated_span(self.kernel, self.dilation)

    @property
    def slack(self) -> int:
        """How far the kernel can move."""
        return self.low + self.size + self.high - self.span

    @property
    def positions(self) -> int:
        return self.slack // self.stride + 1

    @property
    def transposed_size(self) -> int:
        return (self.size - 1) * self.stride + self.span - self.low - self.high

    def rounded_up(self) -> "Slide":
        """With more padding for a last, partial window, unless that would start past the image."""
        last = ceil_div(self.slack, self.stride) * self.stride
        if last >= self.low + self.size:
            last -= self.stride
        return replace(self, high=max(last + self.span - self.low - self.size, 0))

    def taps_within(self, start: int, stop: int) -> Ints:
        """For each position, how many taps fall in this range of the unpadded axis."""
        first = np.arange(self.positions) * self.stride - self.low
        skipped = np.clip(-((first - start) // self.dilation), 0, self.kernel)
        return np.clip(-((first - stop) // self.dilation), 0, self.kernel) - skipped


@dataclass(frozen=True)
class Window:
    """A kernel sliding over the image axes. Pads are the starts, then the ends: for two axes, top,
    left, bottom, right. On an image of a given size, it is a `Slide` for each axis."""

    kernel: Shape
    pads: Shape = (0, 0, 0, 0)
    strides: Shape = (1, 1)
    dilations: Shape = (1, 1)

    @staticmethod
    def of(slides: Sequence[Slide]) -> "Window":
        axes = ((s.kernel, s.low, s.high, s.stride, s.dilation) for s in slides)
        kernel, lows, highs, strides, dilations = zip(*axes, strict=True)
        return Window(kernel, lows + highs, strides, dilations)

    def slides(self, image: Sequence[int]) -> list[Slide]:
        lows, highs = self.pads[: len(image)], self.pads[len(image) :]
        return list(map(Slide, image, self.kernel, self.strides, self.dilations, lows, highs))

    def span(self, axis: int) -> int:
        return dilated_span(self.kernel[axis], self.dilations[axis])

    def output(self, image: Sequence[int]) -> Shape:
        return tuple(slide.positions for slide in self.slides(image))

    def properties(self) -> dict[str, Attribute]:
        return {name: int_list(getattr(self, name)) for name in ("pads", "strides", "dilations")}
