"""From weights to the conductances that their cells are meant to have.

An array of cells here has axes for (side, digit, row, column). `differential` has two sides, of
which the second one's current is subtracted, and `offset` has one.
"""

from dataclasses import dataclass

import numpy as np

from pimdsl.simulator.machine import Array
from pimdsl.target.chip import Chip


@dataclass(frozen=True, eq=False)
class Cells:
    """Conductances, and how to get the weights back from their currents."""

    targets: Array
    off: float
    """The conductance of a digit of 0."""
    level_values: Array
    """For each digit, the weight that one level of current stands for."""
    offset: float = 0.0
    """The weight that the cells of a weight of 0 seem to hold."""


def greatest_digit(chip: Chip) -> int:
    """Also the levels of current in a cell of the greatest conductance, for an input of 1."""
    return (1 << chip.matrix_config.cell_precision) - 1


def digit_cells(weights: Array, weight_bits: int, chip: Chip) -> Cells:
    """In 2-bit digits from the lowest, -27 is 0 0 0 0 less 3 2 1 0, or with an offset 1 1 2 1."""
    greatest, off = greatest_digit(chip), chip.analog.off_conductance
    shifts = np.arange(0, weight_bits, chip.matrix_config.cell_precision, dtype=np.uint64)
    level_values = 2.0**shifts / (1 - off)
    unsigned = weights.astype(np.uint64)  # which wraps, so even the least int64 has a magnitude
    if chip.analog.encoding == "differential":
        sides, offset = np.stack([unsigned * (weights > 0), -unsigned * (weights < 0)]), 0.0
    else:
        middle = 1 << weight_bits - 1
        sides, offset = unsigned[None] + middle, middle + off * greatest * level_values.sum()
    digits = sides[:, None] >> shifts[:, None, None] & greatest
    return Cells(off + (1 - off) * digits / greatest, off, level_values, offset)


def continuous_cells(weights: Array, chip: Chip) -> Cells:
    """A pair of cells for each weight. The largest weight takes the greatest conductance."""
    weights = weights.astype(np.float64)
    largest = np.abs(weights).max()
    sides = np.maximum(np.stack([weights, -weights]), 0) / (largest or 1)
    return Cells(sides[:, None], 0.0, np.array([largest / greatest_digit(chip)]))
