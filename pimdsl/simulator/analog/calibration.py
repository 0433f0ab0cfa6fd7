"""Choosing the ranges of ADCs from the currents that typical inputs give.

A wide range has coarse steps, and a narrow one clips. The range that is chosen has the least
squared error of both together, where a pass counts by the square of what its digit is worth.
"""

import numpy as np

from pimdsl.simulator.analog.arrays import crossbars_of
from pimdsl.simulator.analog.converters import Adc
from pimdsl.simulator.machine import Array
from pimdsl.target.chip import Chip

CALIBRATION_RUNS = 32
"""So many of a data set are enough, as each gives a current for every pass and column."""

# Bins that grow by 9% each cover any current, with no need to know the largest beforehand.
_BINS_PER_OCTAVE = 8
_LEAST_OCTAVE, _GREATEST_OCTAVE = -8, 72
_BINS = (_GREATEST_OCTAVE - _LEAST_OCTAVE) * _BINS_PER_OCTAVE + 1
_TOPS = 2.0 ** (_LEAST_OCTAVE + np.arange(_BINS) / _BINS_PER_OCTAVE)
"""The greatest magnitude in each bin, in levels. The first bin stands for no current."""


class CurrentHistogram:
    """Of the magnitudes of an array group's currents, for each digit and crossbar."""

    def __init__(self, digits: int, columns: int, chip: Chip) -> None:
        crossbars = crossbars_of(columns, chip)
        self._widths = [each.stop - each.start for each in crossbars]
        arrays = np.arange(digits * len(crossbars)).reshape(digits, -1)
        self._first_bins = _BINS * np.repeat(arrays, self._widths, axis=1)
        self._weights = np.zeros((*arrays.shape, _BINS))
        self._all_whole = True

    def add(self, currents: Array, pass_values: Array) -> None:
        """`currents` is by (sample, pass, digit, column)."""
        self._all_whole = self._all_whole and bool((currents == np.rint(currents)).all())
        octaves = np.log2(np.abs(currents).clip(_TOPS[0], _TOPS[-1]), dtype=np.float32)
        bins = np.ceil((octaves - _LEAST_OCTAVE) * _BINS_PER_OCTAVE).astype(np.intp)
        bins += self._first_bins
        for index, value in enumerate(pass_values):
            counts = np.bincount(bins[:, index].ravel(), minlength=self._weights.size)
            self._weights += value**2 * counts.reshape(self._weights.shape)

    def calibrated(self, adc: Adc) -> Adc:
        ranges = [[self._best_range(each, adc) for each in digit] for digit in self._weights]
        return Adc(adc.least_code, adc.greatest_code, np.repeat(ranges, self._widths, axis=1))

    def _best_range(self, weights: Array, adc: Adc) -> float:
        seen = np.flatnonzero(weights[1:]) + 1
        unit = adc.greatest_code
        if not len(seen):
            return unit
        magnitudes, weights = _TOPS[seen], weights[seen]
        ranges = np.append(_TOPS[seen[0] : seen[-1] + 1], unit)
        rounding = (ranges / adc.greatest_code) ** 2 / 12  # of an error that is even over a step
        if self._all_whole:
            rounding[-1] = 0  # steps of one level read whole levels exactly
        excess = magnitudes - ranges[:, None]
        errors = (np.where(excess > 0, excess**2, rounding[:, None]) * weights).sum(axis=1)
        return float(ranges[errors.argmin()])
