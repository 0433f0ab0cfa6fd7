"""Cutting a plan whose smallest lane would not fit a core into plans whose lanes do.

A lane must hold a whole vector of a softmax, a row of a product, a table or a window. Pointwise
plans and reductions take tiles of any size, so the pieces are joined by those.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import reduce
from itertools import product
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from pimdsl.analysis.product_sizes import product_sizes
from pimdsl.building.tiling import even_piece
from pimdsl.dialects import spatial
from pimdsl.dialects.pim.constants import ConstantOp, Values, constant_array, is_constant
from pimdsl.dialects.pim.layers import PRODUCTS, set_layers
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.dialects.spatial.layouts import CHANNELS_LAST, lies_as, order_of, with_order
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.elements import (
    bytes_per_element,
    element_of,
    integer,
    is_integer,
    range_of,
    width_of,
)
from pimdsl.ir.shapes import Shape, shape_of, tensor_of
from pimdsl.ir.windows import Window, dilated_span
from pimdsl.strategies import Context, Geometry
from pimdsl.strategies.partitions import fewest_inputs
from pimdsl.target.integers import MOST_BITS, bits_for, integer_range
from pimdsl.transforms.spatial_plan_resources.capacity import usable_bytes

_PIECES_IN_MEMORY = 3
"""A lane holds its piece, its result and what its followers need, each about as large."""


class _Writer:
    """Emits the plans that take the place of one. They keep its layer, and lie in one order."""

    def __init__(self, op: PlanOp, order: Shape, rewriter: PatternRewriter):
        self._op, self._order, self._rewriter = op, order, rewriter

    def __call__(self, plan: PlanOp, result_type: Attribute | None = None) -> SSAValue:
        made = type(plan).create(
            operands=plan.operands,
            result_types=[result_type or with_order(plan.result, self._order)],
            properties=plan.properties,
            attributes=dict(self._op.attributes),
        )
        plan.drop_all_references()
        made.location = self._op.location
        return self._rewriter.insert(made).result

    def constant(self, values: ArrayLike, element: Attribute) -> SSAValue:
        return self._rewriter.insert(
            ConstantOp(values, tensor_of(np.shape(values), element))
        ).result

    def in_order(self, value: SSAValue, order: Shape) -> SSAValue:
        if is_constant(value) or lies_as(value, order):
            return value
        wanted = with_order(value, order)
        copy = spatial.MaterializeLayoutOp.create(operands=[value], result_types=[wanted])
        return self(copy, wanted)

    def scalar(self, value: float, element: Attribute) -> SSAValue:
        return self.constant(np.full([1] * len(self._order), value), element)

    def apply(self, function: Function, *inputs: SSAValue, **element: Attribute) -> SSAValue:
        return self(spatial.ElementwisePlanOp(function, *inputs, **element))

    def combined(self, function: Function, parts: Iterable[SSAValue]) -> SSAValue:
        return reduce(lambda total, part: self.apply(function, total, part), parts)

    def finish(self, value: SSAValue) -> None:
        if value.type != self._op.result.type:
            shape = shape_of(self._op.result)
            value = self(spatial.ReshapePlanOp(value, shape), self._op.result.type)
        self._rewriter.replace(self._op, [], [value])


@dataclass
class _Cut(RewritePattern):
    PLAN: ClassVar[Any]

    context: Context

    def most_elements(self, value: SSAValue) -> int:
        """Of that type, in one piece."""
        chip = self.context.chip
        return max(usable_bytes(chip) // _PIECES_IN_MEMORY // bytes_per_element(value, chip), 2)

    @abstractmethod
    def cut(self, op: Any, rewriter: PatternRewriter) -> None: ...

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, PlanOp) and isinstance(op, self.PLAN) and op.mapping is None:
            self._record_whole_products(op, rewriter)
            self.cut(op, rewriter)

    def _record_whole_products(self, op: Operation, rewriter: PatternRewriter) -> None:
        """The lower bound is for any mapping, so it must not follow from one mapping's pieces."""
        function = op.parent_op()
        while not isinstance(function, FuncOp):
            assert function is not None
            function = function.parent_op()
        if PRODUCTS not in function.attributes:
            sizes = product_sizes(function.body.block, self.context.chip)
            set_layers(function, list(map(asdict, sizes)), PRODUCTS)
            rewriter.notify_op_modified(function)


class CutSoftmax(_Cut):
    """A long softmax becomes exp(x - max), times the reciprocal of its sum."""

    PLAN: ClassVar = spatial.SoftmaxPlanOp

    def cut(self, op: spatial.SoftmaxPlanOp, rewriter: PatternRewriter) -> None:
        axis, write = op.axis.value.data, _Writer(op, order_of(op.result), rewriter)
        if shape_of(op.input)[axis] <= self.most_elements(op.input):
            return
        peak = write(spatial.ReducePlanOp(Reduction.MAX, op.input, [axis]))
        powers = write.apply(Function.EXP, write.apply(Function.SUB, op.input, peak))
        total = write(spatial.ReducePlanOp(Reduction.SUM, powers, [axis]))
        write.finish(write.apply(Function.MUL, powers, write.apply(Function.RECIP, total)))


class CutProduct(_Cut):
    """A product of long rows becomes the sum over the last axis of [M, 1, K] x [1, N, K]."""

    PLAN: ClassVar = spatial.MatMulPlanOp

    def cut(self, op: spatial.MatMulPlanOp, rewriter: PatternRewriter) -> None:
        left, right = shape_of(op.lhs), shape_of(op.rhs)
        depth, axes = left[-1], tuple(range(len(left) + 1))
        if depth <= self.most_elements(op.lhs):
            return
        write = _Writer(op, axes, rewriter)
        # Where crossbars may be rewritten, a product takes other layouts and a narrower `rhs` too.
        lhs, rhs = (write.in_order(each, axes[:-1]) for each in op.operands)
        lhs = write(spatial.ReshapePlanOp(lhs, (*left[:-1], 1, depth)))
        rhs = write(spatial.ReshapePlanOp(rhs, (*right[:-2], 1, *right[-2:])))
        if element_of(rhs) != element_of(lhs):
            low, high = (int(end) for end in range_of(rhs))
            rhs = write(spatial.RequantizePlanOp([rhs], 0, low, high, element_of(lhs)))
        terms = sums = element_of(op.result)
        if is_integer(op.result):
            # The whole sum fits the result, but some of its terms together need not.
            terms = integer(min(2 * width_of(op.lhs), MOST_BITS))
            sums = integer(min(width_of(terms) + depth.bit_length(), MOST_BITS))
        products = write.apply(Function.MUL, lhs, rhs, element=terms)
        total = write(spatial.ReducePlanOp(Reduction.SUM, products, axes[-1:], sums))
        if sums != element_of(op.result):
            low, high = (int(end) for end in range_of(op.result))
            total = write(spatial.RequantizePlanOp([total], 0, low, high, element_of(op.result)))
        if not lies_as(op.result, axes[:-1]):
            dense = with_order(op.result, axes[:-1])
            total = write(spatial.ReshapePlanOp(total, shape_of(op.result)), dense)
            total = write.in_order(total, order_of(op.result))
        write.finish(total)


class CutTable(_Cut):
    """A long table becomes a sum of short ones, each of which has a 0 at both ends.

    With pieces of 4, the table [a b c d] is [0 a b 0] + [0 c d 0]. The index of each is moved and
    clamped, so it meets a 0 in all the pieces but one.
    """

    PLAN: ClassVar = spatial.TablePlanOp

    def cut(self, op: spatial.TablePlanOp, rewriter: PatternRewriter) -> None:
        bits = max(self.most_elements(op.result).bit_length() - 1, 2)
        (index,), write = op.inputs, _Writer(op, order_of(op.result), rewriter)
        if width_of(index) <= bits:
            return
        (low, high), least = integer_range(bits), integer_range(width_of(index))[0]
        one, inner = write.scalar(1, integer(2)), (1 << bits) - 2

        def piece(first: int) -> SSAValue:
            own = op.entries[first : first + inner]
            shift = low + 1 - (least + first)
            addend = write.scalar(shift, integer(max(bits_for(shift), 2)))
            moved = write(
                spatial.RequantizePlanOp([index, one, addend], 0, low, high, integer(bits))
            )
            entries = np.pad(own, (1, inner + 1 - len(own)))
            return write(spatial.TablePlanOp(moved, entries, element_of(op.result)))

        firsts = [
            at for at in range(0, len(op.entries), inner) if op.entries[at : at + inner].any()
        ]
        write.finish(write.combined(Function.ADD, map(piece, firsts or [0])))


class CutWindow(_Cut):
    """A large window becomes several, each with a box of the taps, on the pixels that those meet.

    A pool first takes the rows of its window and then one column, which makes fewer pieces.
    """

    PLAN: ClassVar = (spatial.Conv2DPlanOp, spatial.PoolPlanOp)

    def cut(self, op: spatial.Conv2DPlanOp | spatial.PoolPlanOp, rewriter: PatternRewriter) -> None:
        window, write = op.window, _Writer(op, CHANNELS_LAST, rewriter)
        channels = fewest_inputs(Geometry.of(op), self.context)
        widest = op.result if isinstance(op, spatial.PoolPlanOp) else op.input
        pixels = max(self.most_elements(widest) // channels, 2)
        if _piece_of(window, pixels) == window.kernel:
            return
        image, (top, left, bottom, right) = op.input, window.pads
        if any(window.pads):
            pads = (0, 0, top, left), (0, 0, bottom, right)
            image = write(spatial.PadPlanOp(image, *pads, op.padding))
        if isinstance(op, spatial.PoolPlanOp):
            write.finish(_pooled(op, write, image, pixels))
        elif (weight := constant_array(op.weight)) is not None:
            write.finish(_convolved(op, write, image, weight, pixels))


def _piece_of(window: Window, pixels: int) -> Shape:
    """The largest box of taps whose strips have no more pixels than that."""
    width = even_piece(window.kernel[1], (pixels - 1) // window.dilations[1] + 1)
    return even_piece(window.kernel[0], pixels // dilated_span(width, window.dilations[1])), width


def _pieces(
    write: _Writer, image: SSAValue, window: Window, pixels: int
) -> Iterator[tuple[tuple[slice, ...], Window, SSAValue]]:
    """For each box of taps: its ranges of the kernel, its window, and what that slides over."""
    sizes, positions = _piece_of(window, pixels), window.output(shape_of(image)[2:])
    ranges = [
        [slice(first, min(first + size, taps)) for first in range(0, taps, size)]
        for taps, size in zip(window.kernel, sizes, strict=True)
    ]
    for box in product(*ranges):
        kernel = tuple(taps.stop - taps.start for taps in box)
        own, part = Window(kernel, (0, 0, 0, 0), window.strides, window.dilations), image
        for axis, taps in enumerate(box):
            first = taps.start * window.dilations[axis]
            count = (positions[axis] - 1) * window.strides[axis] + own.span(axis)
            if count < shape_of(part)[2 + axis]:
                part = write(spatial.GatherPlanOp(part, 2 + axis, range(first, first + count)))
        yield box, own, part


def _convolved(
    op: spatial.Conv2DPlanOp, write: _Writer, image: SSAValue, weight: Values, pixels: int
) -> SSAValue:
    window = Window(op.window.kernel, (0, 0, 0, 0), op.window.strides, op.window.dilations)
    group, sums = op.group.value.data, element_of(op.result)

    def convolve(box: tuple[slice, ...], own: Window, part: SSAValue) -> SSAValue:
        taps = write.constant(weight[:, :, *box], element_of(op.weight))
        bias = None if box[0].start or box[1].start else op.bias
        return write(spatial.Conv2DPlanOp(part, taps, bias, own, group, sums))

    pieces = _pieces(write, image, window, pixels)
    return write.combined(Function.ADD, (convolve(*each) for each in pieces))


def _pooled(op: spatial.PoolPlanOp, write: _Writer, image: SSAValue, pixels: int) -> SSAValue:
    (height, width), (down, across) = op.window.kernel, op.window.strides
    is_max, element = op.kind.data == Reduction.MAX, element_of(op.result)
    kind, function = (Reduction.MAX, Function.MAX) if is_max else (Reduction.SUM, Function.ADD)
    for kernel, strides in (((1, width), (1, across)), ((height, 1), (down, 1))):
        if (kernel, strides) != ((1, 1), (1, 1)):
            window = Window(kernel, (0, 0, 0, 0), strides, op.window.dilations)
            pieces = _pieces(write, image, window, pixels)
            pools = (write(spatial.PoolPlanOp(kind, x, own, element)) for _, own, x in pieces)
            image = write.combined(function, pools)
    if op.kind.data == Reduction.MEAN:
        return write.apply(Function.MUL, image, write.scalar(1 / (height * width), element))
    return image


CUTS = (CutSoftmax, CutProduct, CutTable, CutWindow)
