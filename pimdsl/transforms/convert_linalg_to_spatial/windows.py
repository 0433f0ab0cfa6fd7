"""Convolutions and pools, found by their indexing: some axis has the index `s * o + d * k`.

There `o` is a loop over the output's positions, and `k` one over the kernel's taps. The roles of
the other loops follow from the operands that they index, so any order of axes is the same case.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr

from pimdsl.building.layers import convolve, pooled
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.spatial import Reduction
from pimdsl.ir.shapes import permuted, shape_of
from pimdsl.ir.syntax import ints_of
from pimdsl.ir.windows import Slide
from pimdsl.transforms.convert_linalg_to_spatial.loop_axes import LoopAxes, Looped
from pimdsl.transforms.convert_linalg_to_spatial.products import Factor


@dataclass(frozen=True)
class _Sliding:
    axis: int
    position: int
    tap: int
    stride: int
    dilation: int


class Image:
    """An operand with sliding axes. Each of its other axes runs along a loop of its own."""

    def __init__(
        self, axes: LoopAxes, operand: SSAValue, loops: list[int], sliding: list[_Sliding]
    ):
        self._axes, self._build, self._operand = axes, axes.build, operand
        self._loops, self._sliding = loops, sliding
        self._positions = [each.position for each in sliding]
        self._taps = [each.tap for each in sliding]
        self._plain = [loop for loop in loops if loop not in self._positions]

    @staticmethod
    def found(
        axes: LoopAxes, operand: SSAValue, indices: Sequence[AffineExpr], reduced: Collection[int]
    ) -> "Image | None":
        loops, sliding = list[int](), list[_Sliding]()
        for axis, index in enumerate(indices):
            if isinstance(index, AffineDimExpr):
                loops.append(index.position)
            elif slide := _sliding(axes, axis, index, reduced):
                loops.append(slide.position)
                sliding.append(slide)
            else:
                return None
        used = [*loops, *(each.tap for each in sliding)]
        is_regular = sliding and len(set(used)) == len(used)
        return Image(axes, operand, loops, sliding) if is_regular else None

    def pool(self, kind: Reduction, reduced: Collection[int], sign: int) -> Looped | None:
        """Of `sign` times the image, and then times `sign` again: -1 makes a maximum a minimum."""
        if set(reduced) != set(self._taps):
            return None
        batch = self._plain[:1] if len(self._plain) > 1 else []
        channels = self._plain[len(batch) :]
        image, slides = self._nchw(batch, channels, 0 if kind is Reduction.SUM else -sign * np.inf)
        result = pooled(self._build, kind, self._build.mul(image, sign), slides)
        return self._result(self._build.mul(result, sign), batch, channels, slides)

    def convolution(self, weight: Factor, reduced: Collection[int]) -> Looped | None:
        depth = [loop for loop in self._plain if loop in reduced]
        is_regular = set(reduced) == {*depth, *self._taps} and weight.loops.isdisjoint(
            self._positions
        )
        if not (is_regular and weight.tensor.is_constant):
            return None
        groups = [loop for loop in self._plain if loop in weight.loops and loop not in depth]
        batch = [loop for loop in self._plain if loop not in (*groups, *depth)]
        filters = sorted(weight.loops - {*self._loops, *self._taps})
        layout = [[*groups, *filters], depth, *([tap] for tap in self._taps)]
        kernels = self._build.value(self._axes.grouped(weight.tensor, layout, self._axes.loops))
        image, slides = self._nchw(batch, [*groups, *depth], 0)
        result = convolve(self._build, image, kernels, None, slides, self._size(groups))
        return self._result(result, batch, [*groups, *filters], slides)

    def _size(self, loops: Sequence[int]) -> int:
        return prod(permuted(self._axes.sizes, loops))

    def _nchw(
        self, batch: list[int], channels: list[int], fill: float
    ) -> tuple[SSAValue, list[Slide]]:
        """The image as plans take it. Padding with `fill` moves from it into the slides."""
        image, margins = self._unpadded(self._build.whole(self._operand), fill)
        slides = [
            Slide(shape_of(image)[s.axis], self._size([s.tap]), s.stride, s.dilation, *margin)
            for s, margin in zip(self._sliding, margins, strict=True)
        ]
        layout = [batch, channels, *([position] for position in self._positions)]
        return self._build.value(self._axes.grouped(Looped(image, self._loops), layout)), slides

    def _unpadded(self, image: SSAValue, fill: float) -> tuple[SSAValue, list[tuple[int, int]]]:
        """A reshape may stand in between, such as one that splits the channels into groups."""
        unchanged = image, [(0, 0)] * len(self._sliding)
        pad = (image.owner.input if isinstance(image.owner, spat.ReshapePlanOp) else image).owner
        if not isinstance(pad, spat.PadPlanOp) or pad.value.value.data != fill:
            return unchanged
        pairs = zip(ints_of(pad.low).tolist(), ints_of(pad.high).tolist(), strict=True)
        padded = dict(zip(_spans(shape_of(pad.result)), pairs, strict=True))
        shape, spans = list(shape_of(image)), _spans(shape_of(image))
        margins = [padded.pop(spans[each.axis], (0, 0)) for each in self._sliding]
        if any(map(any, padded.values())):
            return unchanged
        for each, margin in zip(self._sliding, margins, strict=True):
            shape[each.axis] -= sum(margin)
        return self._build.reshape(pad.input, shape), margins

    def _result(
        self, value: SSAValue, batch: list[int], channels: list[int], slides: list[Slide]
    ) -> Looped:
        """The loops may stop before the window reaches the end of the image."""
        positions = [slide.positions for slide in slides]
        value = self._build.reshape(value, [self._size(batch), self._size(channels), *positions])
        for axis, position in enumerate(self._positions, 2):
            value = self._build.gather(value, axis, np.arange(self._size([position])))
        return self._axes.split(value, [*batch, *channels, *self._positions])


def _spans(shape: Sequence[int]) -> list[tuple[int, int]]:
    """What a reshape keeps of an axis that it leaves alone: the count before it, and its size."""
    return [(prod(shape[:axis]), size) for axis, size in enumerate(shape)]


def _sliding(
    axes: LoopAxes, axis: int, index: AffineExpr, reduced: Collection[int]
) -> _Sliding | None:
    loops = sorted(index.used_dims(), key=lambda loop: loop in reduced)
    if [loop in reduced for loop in loops] != [False, True]:
        return None
    (position, tap), counters = loops, axes.counters()
    stride, dilation = (index.eval([int(n == loop) for n in axes.loops], []) for loop in loops)
    linear = stride * counters[position] + dilation * counters[tap]
    if min(stride, dilation) < 1 or (index.eval(counters, []) != linear).any():  # pyright: ignore
        return None
    return _Sliding(axis, position, tap, stride, dilation)
