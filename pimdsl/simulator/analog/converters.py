"""DACs, which apply an input a few bits at a time, and ADCs, which read the columns."""

from dataclasses import dataclass

import numpy as np

from pimdsl.simulator.analog.cells import greatest_digit
from pimdsl.simulator.machine import Array
from pimdsl.target.chip import Chip


class Dac:
    """For inputs of one width. They are applied unsigned, so the least one drives no current."""

    def __init__(self, chip: Chip, input_bits: int) -> None:
        bits = min(chip.matrix_config.dac_resolution, input_bits)
        self.greatest_input, self.greatest_digit = (1 << input_bits) - 1, (1 << bits) - 1
        self.offset = 1 << input_bits - 1
        self._type = np.min_scalar_type(self.greatest_input)
        self._shifts = np.arange(0, input_bits, bits, dtype=self._type)
        self.pass_values = 2.0 ** self._shifts.astype(np.float64)
        """What a digit of 1 is worth in each pass."""

    def unsigned(self, inputs: Array) -> Array:
        """From signed inputs by (row, sample), to unsigned ones by (sample, row)."""
        return inputs.T.astype(self._type, order="C") + self.offset  # both steps wrap around

    def digits(self, unsigned: Array) -> Array:
        """By (sample, pass, row)."""
        return unsigned[:, None] >> self._shifts[:, None] & self.greatest_digit


def rounds_of(rows: int, chip: Chip) -> list[slice]:
    """The rows that are driven at once. Each round has conversions of its own."""
    count = chip.matrix_config.dac_count
    return [slice(start, start + count) for start in range(0, rows, count)]


@dataclass(frozen=True, eq=False)
class Adc:
    least_code: float
    greatest_code: float
    range: float | Array
    """The current at the greatest code, in levels: one number, or one for each (digit, column)."""

    @staticmethod
    def of(chip: Chip, dac: Dac) -> "Adc":
        """A calibrated one has the full range until it is calibrated."""
        matrix, rule = chip.matrix_config, chip.analog.adc_range
        if chip.analog.encoding == "differential":  # as many codes below 0 as above
            greatest = 2.0 ** (matrix.adc_resolution - 1) - 1
            least = -greatest
        else:
            least, greatest = 0.0, 2.0**matrix.adc_resolution - 1
        if not isinstance(rule, str):
            return Adc(least, greatest, rule)
        full = float(greatest_digit(chip) * matrix.dac_count * dac.greatest_digit)
        return Adc(least, greatest, greatest if rule == "unit" else full)

    @property
    def step(self) -> float | Array:
        return self.range / self.greatest_code

    @property
    def counts_levels(self) -> bool:
        """Whether each step is one level."""
        return not isinstance(self.range, np.ndarray) and self.range == self.greatest_code

    def convert(self, currents: Array, count_clipped: bool) -> int:
        """Turns currents into codes in place, and gives how many were out of range if asked to."""
        if not self.counts_levels:
            # In two steps, so that a current that is half-way between two codes stays so.
            currents *= self.greatest_code
            currents /= np.asarray(self.range, currents.dtype)
        np.rint(currents, out=currents)
        clipped = 0
        if count_clipped:
            clipped += np.count_nonzero(currents > self.greatest_code)
            clipped += np.count_nonzero(currents < self.least_code)
        currents.clip(self.least_code, self.greatest_code, out=currents)
        return int(clipped)
