"""The model of docs/analog.md in plain loops, with no shortcut and none of the simulator's code."""

import itertools
from dataclasses import dataclass

import numpy as np


@dataclass
class PlainModel:
    cell_precision: int = 2
    dac_resolution: int = 1
    dac_count: int = 128
    adc_resolution: int = 8
    encoding: str = "differential"
    adc_range: object = "unit"
    on_off_ratio: float = np.inf
    programming_error: float = 0
    read_noise: float = 0
    error_model: str = "independent"
    wire_resistance: float = 0
    on_resistance: float = 10_000

    def product(self, weights, weight_bits, inputs, input_bits, random=None):
        """Of one vector, on newly programmed cells, before the last rounding."""
        rows, columns = weights.shape
        top, off, sums = 2**self.cell_precision - 1, 1 / self.on_off_ratio, np.zeros(columns)
        if self.encoding == "offset":
            sides = {1: weights + 2 ** (weight_bits - 1)}
        else:
            sides = {1: np.maximum(weights, 0), -1: np.maximum(-weights, 0)}
        unsigned = inputs + 2 ** (input_bits - 1)
        top_input = 2 ** min(self.dac_resolution, input_bits) - 1
        for shift in range(0, weight_bits, self.cell_precision):
            arrays = {
                sign: self.disturbed(
                    off + (1 - off) * (side // 2**shift % (top + 1)) / top,
                    self.programming_error,
                    random,
                )
                for sign, side in sides.items()
            }
            for input_shift, first_row in itertools.product(
                range(0, input_bits, self.dac_resolution), range(0, rows, self.dac_count)
            ):
                volts = np.zeros(rows)
                for row in range(first_row, min(first_row + self.dac_count, rows)):
                    volts[row] = unsigned[row] // 2**input_shift % (top_input + 1)
                currents = sum(
                    sign * self.currents(self.disturbed(cells, self.read_noise, random), volts)
                    for sign, cells in arrays.items()
                )
                for column in range(columns):
                    levels = self.converted(currents[column] * top, top * top_input)
                    if self.encoding == "offset":
                        levels -= off * top * volts.sum()
                    sums[column] += levels / (1 - off) * 2 ** (shift + input_shift)
        if self.encoding == "offset":
            sums -= 2 ** (weight_bits - 1) * unsigned.sum()
        return sums - 2 ** (input_bits - 1) * weights.sum(axis=0)

    def disturbed(self, cells, sigma, random):
        if not sigma:
            return cells
        error = sigma * random.standard_normal(cells.shape)
        return np.maximum(cells + error * (cells if self.error_model == "proportional" else 1), 0)

    def converted(self, levels, most_per_row):
        if self.adc_range == "ideal":
            return levels
        codes = 2**self.adc_resolution - 1
        above_0 = codes if self.encoding == "offset" else codes // 2
        named = {"unit": above_0, "full": most_per_row * self.dac_count}
        limit = named.get(self.adc_range, self.adc_range)
        levels = min(max(levels, 0 if self.encoding == "offset" else -limit), limit)
        # The inner rounding keeps a float's error from deciding a tie.
        return round(round(levels * above_0 / limit, 9)) * limit / above_0

    def currents(self, cells, volts):
        """By Kirchhoff's law at both ends of every cell."""
        if not self.wire_resistance:
            return volts @ cells
        (rows, columns), wire = cells.shape, self.on_resistance / self.wire_resistance
        on_row, on_column = np.arange(2 * cells.size).reshape(2, rows, columns)
        network, driven = np.zeros((2 * cells.size,) * 2), np.zeros(2 * cells.size)

        def join(a, b, conductance):
            network[a, a] += conductance
            network[b, b] += conductance
            network[a, b] = network[b, a] = -conductance

        for i, j in np.ndindex(rows, columns):
            join(on_row[i, j], on_column[i, j], cells[i, j])
            if j:
                join(on_row[i, j - 1], on_row[i, j], wire)
            if i:
                join(on_column[i - 1, j], on_column[i, j], wire)
        for ends in (on_row[:, 0], on_column[-1]):
            network[ends, ends] += wire
        driven[on_row[:, 0]] = wire * volts
        return wire * np.linalg.solve(network, driven)[on_column[-1]]
