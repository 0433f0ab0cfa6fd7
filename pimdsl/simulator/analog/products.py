"""What an array group gives for its inputs: the currents, their conversion and the digital sum."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from pimdsl.simulator.analog.arrays import Arrays
from pimdsl.simulator.analog.chance import normals
from pimdsl.simulator.analog.converters import Adc, Dac, rounds_of
from pimdsl.simulator.analog.sums import OrderFreeMatrix
from pimdsl.simulator.exact import ExactProduct
from pimdsl.simulator.machine import Array
from pimdsl.target.chip import Chip

_CURRENTS_AT_ONCE = 2**16  # so that they stay in the processor's cache from step to step
_GREATEST_RESULT = np.nextafter(2.0**63, 0)  # that an int64 holds

# How far a matrix may be rounded for speed: by the noise of float64 itself, in levels, or by a
# share of the random errors that its cells have anyway.
_FLOAT_NOISE = 1e-12
_NEGLIGIBLE_SHARE = 1e-3


@dataclass
class Reading:
    """One `mvmul` on a block of samples."""

    streams: list[Generator] = field(default_factory=list)
    """Each sample's source of read noise, if there is any."""
    counts_clipping: bool = False
    conversions: int = 0
    clipped: int = 0


class GroupProduct(ABC):
    @abstractmethod
    def __call__(self, inputs: Array, reading: Reading) -> Array:
        """From integers by (row, sample), to integers by (column, sample)."""


class BySample(GroupProduct):
    """A product of its own for each sample of a block, or one for all."""

    def __init__(self, products: Sequence[Callable[[Array, Reading], Array]]) -> None:
        self._products = products

    def __call__(self, inputs: Array, reading: Reading) -> Array:
        if len(self._products) == 1:
            return self._products[0](inputs, reading)
        sums = []
        for sample, product in enumerate(self._products):
            own = Reading(reading.streams[sample : sample + 1], reading.counts_clipping)
            sums.append(product(inputs[:, sample : sample + 1], own))
            reading.conversions += own.conversions
            reading.clipped += own.clipped
        return np.hstack(sums)


class Lossless(GroupProduct):
    """Cells without errors, whose ADCs can neither clip nor round."""

    def __init__(self, matrix: Array, input_bits: int, conversions: int) -> None:
        self._exact, self._conversions = ExactProduct(matrix, input_bits), conversions

    def __call__(self, inputs: Array, reading: Reading) -> Array:
        reading.conversions += self._conversions * inputs.shape[1]
        return self._exact(inputs)


class Unconverted(GroupProduct):
    """Without ADCs all steps are linear, so they fold into one matrix and one normal number."""

    def __init__(self, matrix: Array, arrays: Arrays, dac: Dac) -> None:
        self._dac, self._input_offsets = dac, _input_offsets(matrix, dac)
        values = arrays.level_values[:, None]
        weights = (arrays.levels * values).sum(axis=0) - arrays.offset
        self._weights = OrderFreeMatrix(weights, dac.greatest_input)
        self._variances = None
        if arrays.variances is not None:
            variances = (arrays.variances * values**2).sum(axis=0)
            self._variances = OrderFreeMatrix(variances, dac.greatest_input**2)

    def __call__(self, inputs: Array, reading: Reading) -> Array:
        unsigned = self._dac.unsigned(inputs)
        sums = self._weights(unsigned) - self._input_offsets
        if self._variances is not None:
            # Each pass has noise of its own, so it is the passes' squares that add up.
            squares = np.square(self._dac.digits(unsigned), dtype=np.float64)
            variances = self._variances(self._dac.pass_values**2 @ squares)
            sums += np.sqrt(variances) * normals(reading.streams, sums.shape[1:])
        return _as_integers(sums)


class Converted(GroupProduct):
    """The whole model: a conversion for each round, pass, digit and column."""

    def __init__(self, matrix: Array, arrays: Arrays, dac: Dac, adc: Adc, chip: Chip) -> None:
        self.dac, self.adc, self.digits = dac, adc, len(arrays.levels)
        self._level_values, self._weight_offset = arrays.level_values, arrays.offset
        self._input_offsets = _input_offsets(matrix, dac)
        self._rounds = [_Round(arrays, rows, dac) for rows in rounds_of(len(matrix), chip)]
        self._samples_at_once = max(
            1, _CURRENTS_AT_ONCE // (len(dac.pass_values) * arrays.level_values.size)
        )
        # Without random errors to hide it, dividing in float32 would show in a few roundings.
        self._needs_float64 = not (arrays.scatter or adc.counts_levels)
        fits_float32 = adc.greatest_code * dac.greatest_input < 2**24
        self._pass_values = dac.pass_values.astype(np.float32 if fits_float32 else np.float64)

    def __call__(self, inputs: Array, reading: Reading) -> Array:
        unsigned = self.dac.unsigned(inputs)
        totals = np.zeros((len(unsigned), self._level_values.size))
        for samples, currents in self.currents(unsigned, reading):
            if self._needs_float64:
                currents = currents.astype(np.float64, copy=False)
            reading.conversions += currents.size
            reading.clipped += self.adc.convert(currents, reading.counts_clipping)
            totals[samples] += self._pass_values @ currents.reshape(*currents.shape[:2], -1)
        by_digit = totals.reshape(-1, *self._level_values.shape)
        by_digit *= self.adc.step * self._level_values
        sums = by_digit.sum(axis=1) - self._input_offsets
        if self._weight_offset:
            sums -= self._weight_offset * unsigned.sum(axis=1, keepdims=True, dtype=np.float64)
        return _as_integers(sums)

    def currents(self, unsigned: Array, reading: Reading) -> Iterator[tuple[slice, Array]]:
        """For some samples and one round at a time, in levels by (sample, pass, digit, column)."""
        for start in range(0, len(unsigned), self._samples_at_once):
            samples = slice(start, start + self._samples_at_once)
            digits = self.dac.digits(unsigned[samples])
            for each in self._rounds:
                currents = each.currents(digits, reading.streams[samples])
                yield samples, currents.reshape(*digits.shape[:2], *self._level_values.shape)


class _Round:
    """The rows that are driven at once, with the arrays of all digits side by side."""

    def __init__(self, arrays: Arrays, rows: slice, dac: Dac) -> None:
        self._rows, self._is_binary = rows, dac.greatest_digit == 1
        tolerance = max(_FLOAT_NOISE, _NEGLIGIBLE_SHARE * arrays.scatter)
        levels = np.hstack(list(arrays.levels[:, rows]))
        self._levels = OrderFreeMatrix(levels, dac.greatest_digit, tolerance)
        self._variances = None
        if arrays.variances is not None:
            variances = np.hstack(list(arrays.variances[:, rows]))
            tolerance = _NEGLIGIBLE_SHARE * variances.mean()
            self._variances = OrderFreeMatrix(variances, dac.greatest_digit**2, tolerance)

    def currents(self, digits: Array, streams: list[Generator]) -> Array:
        digits = digits[..., self._rows]
        currents = self._levels(digits)
        if self._variances is not None:
            squares = digits if self._is_binary else np.square(digits, dtype=np.float64)
            noise = self._variances(squares)
            np.sqrt(noise, out=noise)
            noise *= normals(streams, noise.shape[1:])
            currents += noise
        return currents


def _input_offsets(matrix: Array, dac: Dac) -> Array:
    """What making the inputs unsigned adds to each column, were the cells without errors."""
    return dac.offset * matrix.sum(axis=0, dtype=np.float64)


def _as_integers(sums: Array) -> Array:
    np.rint(sums, out=sums).clip(-_GREATEST_RESULT, _GREATEST_RESULT, out=sums)
    return sums.T.astype(np.int64, order="C")
