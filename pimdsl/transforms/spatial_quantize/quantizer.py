"""The integer form of each real tensor, and when and where it is rounded."""

from collections.abc import Iterable

import numpy as np
from xdsl.ir import Operation, SSAValue

from pimdsl.dialects.pim.constants import constant_array
from pimdsl.errors import PimError
from pimdsl.ir.elements import integer
from pimdsl.target.chip import Chip
from pimdsl.target.integers import integer_range
from pimdsl.target.isa import REGISTER_BITS
from pimdsl.transforms.spatial_quantize.arithmetic import MOST_TERM_BITS, Arithmetic, Tolerance
from pimdsl.transforms.spatial_quantize.bounds import Bounds
from pimdsl.transforms.spatial_quantize.dataflow import Dataflow
from pimdsl.transforms.spatial_quantize.forms import Grid, Quantized, is_whole
from pimdsl.transforms.spatial_quantize.outliers import Equalizer, equalizer_for
from pimdsl.transforms.spatial_quantize.ranges import extremes, least_error_range
from pimdsl.transforms.spatial_quantize.records import Records
from pimdsl.transforms.spatial_quantize.samples import Samples
from pimdsl.transforms.spatial_quantize.wholeness import MOST_WHOLE_BITS

STATED = Tolerance(steps=2.0**-12, ratio=2.0**-20)
"""For a model with scales of its own: about one value in 10,000 then rounds the other way."""

_CALIBRATED_STEPS = 1 / 16
"""Rounding itself is off by up to 1/2, so this adds under 1% to the noise."""

HEADROOM = 4
"""A wide grid has bits to spare, so it reaches this many times as far as the samples."""

_MOST_FACTOR_BITS = MOST_WHOLE_BITS // 2
"""Whole numbers stay exact on the vector unit up to this width, at which their products do."""

_LEAST_END_BITS = 6
"""A tensor keeps its grid under a clamp if that has the clamp's ends to so many bits."""


class NeedsSamplesError(PimError):
    """A tensor has to be rounded, and nothing tells its range."""


def _nearly_centred(grid: Grid) -> Grid:
    """With a zero point of 0 if it lies in the middle half, which makes steps up to half longer."""
    zero = abs(float(np.ravel(grid.zero)[0]))
    if not 0 < zero <= grid.high / 2:
        return grid
    return Grid(grid.scale * (1 + (zero + 1) / grid.high), 0, grid.low, grid.high)


class Quantizer:
    """Hands each rule its operands in the form that it needs, from the widest to the narrowest:

    - `form`: as its producer left it, with any scale, offset and clamp still to be applied
    - `unclamped`: the same, but fit for a sum
    - `exact`: for whole numbers, with a scale of 1 and no offset
    - `wide`: on a grid of about 16 bits, for the vector unit
    - `activation`: on a grid of the chip's width, for crossbars
    - `weights`: on a grid of the width of the chip's weights, to be written to crossbars
    - `by_channel`: the same, but with a scale for each channel where some dwarf the others
    """

    def __init__(
        self, chip: Chip, flow: Dataflow, samples: Samples | None, start: Operation, is_stated: bool
    ):
        self.chip, self.flow, self.samples, self.is_stated = chip, flow, samples, is_stated
        self.build, self.records = Arithmetic(start, Bounds()), Records()
        self.wide_bits = max(16, chip.activation_bits + 8)
        calibrated = Tolerance(_CALIBRATED_STEPS, 2.0 ** -max(chip.activation_bits, 8))
        self.tolerance = STATED if is_stated else calibrated
        self._forms: dict[SSAValue, Quantized] = {}
        self._changed: set[SSAValue] = set()
        """The tensors that have got a form of any kind since the last `keep_only`."""
        self.carried_grids: dict[tuple[SSAValue, int], Grid] = {}
        """By tensor and width: where a loop will put it, so that one rounding serves all users."""
        self.whole: set[SSAValue] = set()
        """The tensors of whole numbers. Only crossbars and very wide products round those."""
        self.masked: set[SSAValue] = set()
        """The tensors that hold a mask beside their values, and need the bits for both."""
        self._exact: dict[SSAValue, Quantized] = {}
        self._rounded: dict[SSAValue, dict[int, Quantized]] = {}
        self._equalizers: dict[SSAValue, Equalizer | None] = {}
        self._equalized: dict[SSAValue, Quantized] = {}

    def form(self, value: SSAValue) -> Quantized:
        if (constant := constant_array(value)) is not None:
            grid = Grid.covering(*extremes(constant), self.wide_bits)
            return Quantized.on(
                grid, self.build.constant(grid.nearest(constant), integer(grid.bits))
            )
        return self._forms[value]

    def set_form(self, value: SSAValue, form: Quantized) -> None:
        self._forms[value] = form
        self._changed.add(value)

    def unclamped(self, value: SSAValue) -> Quantized:
        form = self.form(value)
        is_too_wide = self.build.bounds(form.stored).bits > MOST_TERM_BITS
        if not form.is_clamped and not is_too_wide:
            return form
        return self.exact(value) if self._is_wide_and_whole(value) else self.wide(value)

    def whole_grid(self, value: SSAValue) -> Grid:
        """For a tensor of whole numbers: all that it can hold, and 0."""
        known = constant_array(value)
        low, high = self.build.real_range(self.form(value)) if known is None else extremes(known)
        return Grid(1.0, 0, min(round(low), 0), max(round(high), 0))

    def exact(self, value: SSAValue) -> Quantized:
        if (known := constant_array(value)) is not None:
            return Quantized.of(self.build.constant(known), 1)
        form = self.form(value)
        if value not in self._exact:
            self._changed.add(value)
            grid = self.whole_grid(value)
            needs_rounding = not (is_whole(form.scale) and value in self.whole)
            if needs_rounding or form.is_clamped and grid.bits <= REGISTER_BITS:
                stored = self.build.requantized(form, grid, STATED.steps).stored
            else:
                stored = self.build.multiplied_out(form, grid)
            self._exact[value] = Quantized.of(stored, 1, is_loose=form.is_unbounded)
        return self._exact[value]

    def _is_wide_and_whole(self, value: SSAValue) -> bool:
        return value in self.whole and self.whole_grid(value).bits > self.wide_bits

    def wide(self, value: SSAValue) -> Quantized:
        if value in self.masked:
            return self._within(value, REGISTER_BITS)
        # With no samples, only more bits can make up for bounds that are far too wide.
        is_blind = self.samples is None and self.form(value).is_loose
        return self._within(value, self.wide_bits + 8 * is_blind)

    def activation(self, value: SSAValue) -> Quantized:
        return self._within(value, self.chip.activation_bits)

    def by_channel(self, value: SSAValue) -> Quantized:
        bits, equalizer = self.chip.activation_bits, self.equalizer_of(value)
        if equalizer is None or self.own_grid(self.form(value), bits) is not None:
            return self.activation(value)
        if value not in self._equalized:
            self._changed.add(value)
            assert self.samples is not None
            grid = equalizer.grid(self.samples[value], bits)
            self._equalized[value] = self.rounded(value, self.unclamped(value), grid)
        return self._equalized[value]

    def equalizer_of(self, value: SSAValue) -> Equalizer | None:
        """A tensor that has one stays wide up to its products, and for all its other users."""
        if value not in self._equalizers:
            self._equalizers[value] = None
            matrices = self.flow.matrices_after(value)
            if matrices and self.samples is not None and not self.is_stated:
                self._equalizers[value] = equalizer_for(self.samples[value], matrices, self.chip)
        return self._equalizers[value]

    def weights(self, value: SSAValue) -> Quantized:
        return self._within(value, min(self.chip.weight_bits, self.wide_bits), centres=True)

    def bits_for_users(self, value: SSAValue) -> int:
        if value in self.masked:
            return REGISTER_BITS
        is_narrow = self.flow.feeds_crossbars(value) and self.equalizer_of(value) is None
        return self.chip.activation_bits if is_narrow else self.wide_bits

    def can_choose_grid(self, value: SSAValue) -> bool:
        """Whether samples, or the model itself, tell what range it takes."""
        return self.samples is not None or self.flow.stated_grid_of(value) is not None

    def for_users(self, result: SSAValue, value: SSAValue) -> Quantized:
        """`value`, as narrow as the users of `result` will need it."""
        if self.flow.is_written(result):
            return self.weights(value)
        is_narrow = self.bits_for_users(result) < self.wide_bits
        if value in self.whole and self._lossless_grid(value, self.bits_for_users(result)) is None:
            return self.exact(value)
        return (self.activation if is_narrow else self.wide)(value)

    def _within(self, value: SSAValue, bits: int, *, centres: bool = False) -> Quantized:
        """On one grid for all its elements, of at most that width and with zero on it.

        If it `centres`, a new grid does without a zero point where that loses little.
        """
        if bits not in (by_width := self._rounded.setdefault(value, {})):
            self._changed.add(value)
            form = self.form(value)
            if (grid := self._lossless_grid(value, bits)) is not None:
                by_width[bits] = self.build.requantized(form, grid, STATED.steps)
            else:
                grid = self.grid_for(value, bits, self.build.real_range(form), form.is_unbounded)
                if centres and grid is not self.flow.stated_grid_of(value):
                    grid = _nearly_centred(grid)
                by_width[bits] = self.rounded(value, form, grid)
        return by_width[bits]

    def _lossless_grid(self, value: SSAValue, bits: int) -> Grid | None:
        if (grid := self.own_grid(self.form(value), bits)) is not None or value not in self.whole:
            return grid
        grid = self.whole_grid(value)
        grid = Grid.signed(1.0, 0, grid.low, grid.high)
        most_bits = bits if bits < self.wide_bits else max(bits, _MOST_FACTOR_BITS)
        return Grid(1.0, grid.zero, *integer_range(grid.bits)) if grid.bits <= most_bits else None

    def own_grid(self, form: Quantized, bits: int) -> Grid | None:
        """A grid of that width on which the tensor lies already, so that nothing is lost."""
        if not form.is_uniform:
            return None
        (least, greatest), zero = self.build.bounds(form.stored).ends, form.zero.item()
        # Two levels, as of -1 and 1, have zero halfway between them.
        for parts in (1, 2):
            ends = [parts * end for end in (least, greatest, zero)]
            low, high = round(min(ends)), round(max(ends))
            if is_whole(parts * zero) and high - low < 1 << bits:
                grid = Grid.signed(form.scale.item() / parts, round(parts * zero), low, high)
                grid = Grid(grid.scale, grid.zero, *integer_range(grid.bits))
                return grid if self._has_ends(grid, form, bits) else None
        return None

    def _has_ends(self, grid: Grid, form: Quantized, bits: int) -> bool:
        """A clamp may end off the grid: min(x, 0.1) of a boolean is not 0 or 1."""
        ends = np.array(self.build.real_range(form))
        errors = grid.real(grid.nearest(ends)) - ends
        if form.scale.item().is_integer() and is_whole(form.offset):  # These stay exact.
            return is_whole(errors) and not np.rint(errors).any()
        return np.abs(errors).max() <= np.abs(ends).max() / 2 ** min(bits, _LEAST_END_BITS)

    def grid_for(
        self, value: SSAValue, bits: int, limits: tuple[float, float], is_loose: bool
    ) -> Grid:
        """The model's own grid for a tensor, else the best for its samples, else for its limits."""
        stated = self.flow.stated_grid_of(value)
        if stated is not None and stated.is_uniform and stated.bits <= bits:
            return stated
        if (value, bits) in self.carried_grids:
            return self.carried_grids[value, bits]
        if self.samples is None:
            if is_loose and bits < self.wide_bits:
                raise NeedsSamplesError
            return Grid.covering(*limits, bits)
        if bits < self.wide_bits:
            return Grid.covering(*least_error_range(self.samples[value], bits, limits), bits)
        low, high = np.clip(extremes(self.samples[value]), *limits)
        reach = HEADROOM * max(-low, high)
        least, greatest = np.clip([-reach, reach], *limits) if reach else limits
        return Grid.covering(least, greatest, bits)

    def rounded(self, value: SSAValue, form: Quantized, grid: Grid) -> Quantized:
        """Puts a tensor on a grid, and notes what that costs in accuracy."""
        result = self.rescaled(form, grid)
        self.records.add_rounding(value, grid, result, self.samples)
        return result

    def rescaled(self, form: Quantized, grid: Grid) -> Quantized:
        # A wide grid serves to add little to an activation's error, not to be exact itself.
        spare_bits = 0 if self.is_stated else max(grid.bits - max(self.chip.activation_bits, 8), 0)
        return self.build.requantized(form, grid, min(self.tolerance.steps * 2**spare_bits, 0.5))

    def keep_only(self, live: set[SSAValue], changed: Iterable[SSAValue]) -> None:
        """Forgets the real tensors that nothing will ask for again, and their samples.

        `changed` has those that have joined or left `live`, which may hold thousands of others.
        """
        needs: dict[SSAValue, list[SSAValue]] = {}
        for value in self._changed.union(changed):
            if value not in live:
                for forms in (self._forms, self._exact, self._rounded, self._equalized):
                    forms.pop(value, None)
            rounded = self._rounded.get(value, {}).values()
            own = filter(None, (self._forms.get(value), self._equalized.get(value), *rounded))
            needs[value] = [value, *(form.stored for form in own)] if value in live else []
        self._changed.clear()
        if self.samples is not None:
            self.samples.keep(needs)
