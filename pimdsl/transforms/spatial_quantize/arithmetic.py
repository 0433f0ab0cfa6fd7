"""Emitting integer plans, and the fixed-point arithmetic that changes a tensor's scale.

Results are i64 for the time being. `widths.py` narrows each to its bounds afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects import scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from pimdsl.analysis.loops import block_of, yield_of
from pimdsl.dialects import pim
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.spatial import Function
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import LAYER
from pimdsl.ir.elements import element_of, integer
from pimdsl.ir.shapes import shape_of, tensor_of
from pimdsl.target.integers import MOST_BITS, bits_for, integer_range
from pimdsl.transforms.spatial_quantize.bounds import Bounds
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized, Reals, compressed

_ROOM = 2.0 ** (MOST_BITS - 3)
"""Of a product: a bit each is left for the sign, for an addend, and for the rounding of bounds."""

MOST_TERM_BITS, _SUM_BITS = 36, 52
"""Of a term of a sum, and of the sum. So only a term under 2^-16 of another can be lost in it."""


class Tolerance(NamedTuple):
    """The errors that fixed-point constants may add."""

    steps: float
    """Of a requantised value, in steps of its grid."""
    ratio: float
    """Of a term of a sum, as a share of that term."""


class _FixedPoint(NamedTuple):
    multiplier: Reals
    addend: Reals
    shift: int
    error: float
    """The most by which a result is off before it is rounded, in steps."""


@dataclass
class Arithmetic:
    """Inserts plans before `origin`, as part of its layer, or else into the loops being built."""

    origin: Operation
    bounds: Bounds
    loops: list[scf.ForOp] = field(default_factory=list[scf.ForOp])
    """From the outermost in."""

    def insert(self, op: Operation) -> None:
        """An op goes into no more loops than its operands need."""
        blocks = set(map(block_of, op.operands))
        depths = (depth for depth, loop in enumerate(self.loops, 1) if loop.body.block in blocks)
        self._insert_at(op, max(depths, default=0))

    def _insert_at(self, op: Operation, depth: int) -> None:
        ends = [*self.loops, yield_of(self.loops[-1]) if self.loops else self.origin]
        Rewriter.insert_op(op, InsertPoint.before(ends[depth]))

    def _inherit(self, op: Operation) -> None:
        if LAYER in self.origin.attributes:
            op.attributes[LAYER] = self.origin.attributes[LAYER]
        op.location = self.origin.location

    def open_loop(self, loop: scf.ForOp) -> None:
        self._inherit(loop)
        self._insert_at(loop, len(self.loops))
        self.loops.append(loop)

    def close_loop(self, handed_on: Sequence[SSAValue]) -> None:
        yield_of(self.loops.pop()).operands = handed_on

    def plan(self, op: Operation) -> SSAValue:
        self._inherit(op)
        self.insert(op)
        return op.results[0]

    def constant(self, values: ArrayLike, element: Attribute | None = None) -> SSAValue:
        """By default it has the least width that holds it."""
        array = np.asarray(values)
        if array.dtype.kind == "f":
            if not (np.abs(array) < 2.0 ** (MOST_BITS - 1)).all():
                raise PimError(f"it needs a constant of more than {MOST_BITS} bits")
            array = array.astype(np.int64)
        op = pim.ConstantOp(array, tensor_of(array.shape, element or integer(bits_for(array))))
        self.insert(op)
        return op.result

    def binary(self, function: Function, x: SSAValue, y: SSAValue | ArrayLike) -> SSAValue:
        if not isinstance(y, SSAValue):
            neutral = {Function.ADD: 0, Function.MUL: 1}.get(function, np.nan)
            if np.all(np.equal(y, neutral)):
                return x
            y = self.constant(compressed(y, len(shape_of(x))))
        return self.plan(spat.ElementwisePlanOp(function, x, y, element=i64))

    def real_range(self, form: Quantized) -> tuple[float, float]:
        """What no input can exceed."""
        ends = [form.real(end.astype(np.float64)) for end in self.bounds(form.stored)]
        return min(end.min() for end in ends), max(end.max() for end in ends)

    def requantized(self, form: Quantized, grid: Grid, tolerance: float) -> Quantized:
        """The tensor on a grid: the nearest point of it, with halves rounded up."""
        if form.is_clamped and not grid.is_uniform:
            raise PimError("a clamp before a scale for each channel needs a rounding of its own")
        ends = (
            grid.nearest([form.floor, form.ceiling]) if form.is_clamped else (grid.low, grid.high)
        )
        low, high = int(np.min(ends)), int(np.max(ends))
        while (fixed := self._fixed_point(form, grid, tolerance)) is None:
            form = self._without_low_byte(form)
        # The product's width follows from the widest element and the largest multiplier.
        bits = self.bounds(form.stored).bits + bits_for(fixed.multiplier.astype(np.int64))
        if bits > MOST_BITS and (levelled := self._levelled(form)).stored is not form.stored:
            return self.requantized(levelled, grid, tolerance)
        stored = self._rescaled(form.stored, fixed, low, high, grid.bits, tolerance)
        return Quantized.on(grid, stored)

    def _fixed_point(self, form: Quantized, grid: Grid, tolerance: float) -> _FixedPoint | None:
        """The way to a grid in integers, with the least shift that is precise enough.

        Shifts are whole bytes, which the chip can do by a gather. None if 64 bits do not suffice,
        and the input's lowest byte is worth less than a better multiplier.
        """
        gain = form.scale / grid.scale
        # With half a step added, rounding down is rounding to the nearest.
        level = form.offset / grid.scale + grid.zero + 0.5
        low, high = (end.astype(np.float64) for end in self.bounds(form.stored))
        span = 2.0**grid.bits
        with np.errstate(divide="ignore", invalid="ignore"):
            # Only inputs whose results lie on the grid matter. The error is 0 at their middle.
            pivot = np.rint(np.clip(np.nan_to_num(-level / gain), low, high))
            reach = np.minimum(high - low, span / np.abs(gain))
        # Far off the grid, as under a mask, every result is clamped whatever the exact level.
        at_pivot = np.clip(pivot * gain + level, -span, span)
        best = None
        for shift in range(0, MOST_BITS, 8):
            multiplier = np.rint(gain * 2.0**shift)
            largest = (np.maximum(-low, high) * np.abs(multiplier)).max()
            if max(largest, span * 2.0**shift) >= _ROOM:
                break
            error = (np.abs(multiplier / 2.0**shift - gain) * reach).max() + (
                shift > 0
            ) / 2.0**shift
            addend = np.floor(at_pivot * 2.0**shift) - pivot * multiplier
            best = _FixedPoint(multiplier, addend, shift, error)
            if error <= tolerance:
                return best
        if best is None:
            raise PimError(f"its scales are too far apart for integers of {MOST_BITS} bits")
        return None if 256 * np.abs(gain).max() < best.error and (high - low).max() > 256 else best

    def _levelled(self, form: Quantized) -> Quantized:
        """With each element doubled until it fills the tensor's width, so that none is coarse."""
        low, high = self.bounds(form.stored)
        sizes = np.maximum(-low, high).astype(np.float64)
        factors = 2 ** np.floor(np.log2(sizes.max() / np.where(sizes > 0, sizes, sizes.max())))
        stored = self.binary(Function.MUL, form.stored, factors)
        return replace(form, stored=stored, scale=form.scale / factors)

    def _without_low_byte(self, form: Quantized) -> Quantized:
        shift = spat.RequantizePlanOp([form.stored], 8, *integer_range(MOST_BITS), i64)
        # What is dropped is 127.5 on average.
        offset = form.offset + 127.5 * form.scale
        return replace(form, stored=self.plan(shift), scale=256 * form.scale, offset=offset)

    def _rescaled(
        self, stored: SSAValue, fixed: _FixedPoint, low: int, high: int, bits: int, tolerance: float
    ) -> SSAValue:
        multiplier, addend, shift, _ = fixed
        # Before the product the addend is narrower, and it often joins a layer's bias for nothing.
        early = np.rint(addend / np.where(multiplier, multiplier, np.inf))
        early_error = np.abs(early * multiplier - addend).max() / 2.0**shift
        if early_error <= (tolerance if shift else 0):
            stored, addend = self.binary(Function.ADD, stored, early), np.zeros(1)
        operands = [multiplier, addend][: 2 if addend.any() else int((multiplier != 1).any())]
        least, greatest = self.bounds(stored).ends
        is_idle = not operands and not shift and low <= least and greatest <= high
        if is_idle and element_of(stored) == integer(bits):
            return stored
        constants = [self.constant(compressed(each, len(shape_of(stored)))) for each in operands]
        return self.plan(
            spat.RequantizePlanOp([stored, *constants], shift, low, high, integer(bits))
        )

    def on_one_scale(self, forms: Sequence[Quantized], tolerance: float) -> list[Quantized]:
        """Each tensor times an integer, such that all have the same positive scale.

        A sum of products is far finer than an activation, so there only the activation is
        multiplied. Scales that are close to each other need a finer one in common.
        """
        scales = np.array(np.broadcast_arrays(*(form.scale for form in forms)))
        sizes = np.abs(scales)
        extents = [2.0 ** self.bounds(form.stored).bits * np.abs(form.scale) for form in forms]
        finest = reduce(np.maximum, extents) / 2.0**_SUM_BITS
        smallest = np.where(sizes > 0, sizes, np.inf).min(axis=0)
        common = np.maximum(np.where(np.isfinite(smallest), smallest, 1), finest)
        while True:
            errors = np.abs(np.rint(scales / common) * common - scales)
            is_coarse = (errors > tolerance * sizes).any(axis=0) & (common >= 2 * finest)
            if not is_coarse.any():
                return [self._multiplied(form, common) for form in forms]
            common = np.where(is_coarse, common / 2, common)

    def _multiplied(self, form: Quantized, scale: Reals) -> Quantized:
        # A finer scale that varies where the tensor is broadcast makes it as large as the other.
        factors = compressed(np.rint(form.scale / scale), scale.ndim)
        stored = self.binary(Function.MUL, form.stored, factors)
        # Real zero stays where it was, so the error of the factor is a share of the value.
        stretch = np.divide(
            factors * scale, form.scale, np.ones(scale.shape), where=form.scale != 0
        )
        middle = np.clip(np.nan_to_num(form.zero), *self.bounds(form.stored).ends)
        offset = form.offset + (1 - stretch) * form.scale * middle
        return Quantized.of(stored, scale, offset, is_loose=form.is_loose)

    def refined(self, form: Quantized, bits: int) -> Quantized:
        """With at least so many bits, for a constant to be rounded to its steps."""
        factor = 1 << max(bits - self.bounds(form.stored).bits, 0)
        stored = self.binary(Function.MUL, form.stored, factor)
        return Quantized.of(stored, form.scale / factor, form.offset, is_loose=form.is_loose)

    def broadcast(self, form: Quantized, like: SSAValue) -> Quantized:
        """Repeated along its axes of size 1, to the shape of another tensor."""
        stored = form.stored
        for axis, size in enumerate(shape_of(like)):
            if shape_of(stored)[axis] != size:
                stored = self.plan(spat.GatherPlanOp(stored, axis, [0] * size))
        return form.with_stored(stored)

    def centred(self, form: Quantized) -> Quantized:
        """Without a zero point, as the factors of a product must be. That must be an integer."""
        stored = self.binary(Function.ADD, form.stored, -np.rint(form.zero))
        return Quantized.of(stored, form.scale, is_loose=form.is_loose)

    def multiplied_out(self, form: Quantized, grid: Grid) -> SSAValue:
        """The whole numbers that a form stands for, at any width. `grid` holds them all."""
        stored = self.binary(Function.MUL, form.stored, np.rint(form.scale))
        stored = self.binary(Function.ADD, stored, np.rint(form.offset))
        least, greatest = self.bounds(stored).ends
        if least < form.floor:
            stored = self.binary(Function.MAX, stored, np.clip(form.floor, grid.low, grid.high))
        if greatest > form.ceiling:
            stored = self.binary(Function.MIN, stored, np.clip(form.ceiling, grid.low, grid.high))
        return stored

    def table(self, index: SSAValue, entries: ArrayLike, bits: int | None = None) -> SSAValue:
        return self.plan(spat.TablePlanOp(index, entries, integer(bits or bits_for(entries))))
