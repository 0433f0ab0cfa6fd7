"""All the array groups of a program, each with the quickest product that is right for it."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from pimdsl.simulator.analog.arrays import Arrays, Programmer
from pimdsl.simulator.analog.converters import Adc, Dac, rounds_of
from pimdsl.simulator.analog.devices import Generic
from pimdsl.simulator.analog.products import (
    BySample,
    Converted,
    GroupProduct,
    Lossless,
    Unconverted,
)
from pimdsl.simulator.integer import GroupUse
from pimdsl.simulator.machine import Array
from pimdsl.target.chip import Chip
from pimdsl.target.image import ProgramImage


class ProgrammedGroups:
    """A group is programmed when it is first asked for, and keeps its errors from then on.

    A rewritable one is programmed again after each write, for each sample.
    """

    def __init__(self, image: ProgramImage, programmer: Programmer) -> None:
        self._image, self._programmer = image, programmer
        analog = programmer.chip.analog
        self._replicas_differ = type(programmer.device) is not Generic or bool(
            analog.programming_error or analog.stuck_off or analog.stuck_on
        )
        self._is_flawless = not (
            self._replicas_differ or analog.read_noise or analog.wire_resistance
        )
        self._products: dict[GroupUse, GroupProduct] = {}
        # What was written during the run has had no time to drift.
        fresh = replace(programmer.chip, analog=replace(analog, age=0.0))
        self._rewriter = replace(programmer, chip=fresh)
        self.calibrated: dict[tuple[GroupUse, int], Adc] = {}
        """The ADCs for what each layer writes, by its number of columns."""

    def product(self, use: GroupUse, matrices: Array, samples: range) -> GroupProduct:
        if use.matrix is not None:
            return self[use]
        return BySample(self.rewritten(use, matrices, samples))

    def rewritten(self, use: GroupUse, matrices: Array, samples: range) -> list[GroupProduct]:
        """A product for each sample, or one for all if neither matrices nor errors differ."""
        if len(matrices) == 1 and not self._replicas_differ:
            samples = samples[:1]
        products = []
        for matrix, sample in zip(cycle(matrices), samples, strict=False):
            programmer = replace(self._rewriter, occasion=(sample, use.written_by))
            products.append(product := self._product(use, matrix, programmer))
            if isinstance(product, Converted):
                product.adc = self.calibrated.get(
                    (use.of_any_replica(), matrix.shape[1]), product.adc
                )
        return products

    def __getitem__(self, use: GroupUse) -> GroupProduct:
        key = replace(use, layer=0) if self._replicas_differ else use.of_any_replica()
        if key not in self._products:
            assert use.matrix is not None
            matrix = self._image.matrices[use.matrix]
            self._products[key] = self._product(use, matrix, self._programmer)
        return self._products[key]

    def _product(self, use: GroupUse, matrix: Array, programmer: Programmer) -> GroupProduct:
        chip = programmer.chip
        has_adc = chip.analog.adc_range != "ideal"
        if self._is_flawless and not has_adc:
            return Lossless(matrix, use.input_bits, conversions=0)
        arrays = programmer.program(matrix, use.weight_bits, use.core, use.group)
        dac = Dac(chip, use.input_bits)
        if not has_adc:
            return Unconverted(matrix, arrays, dac)
        adc = Adc.of(chip, dac)
        if self._is_flawless and _reads_every_level(arrays, dac, adc, chip):
            rounds = len(rounds_of(len(matrix), chip))
            conversions = rounds * len(dac.pass_values) * arrays.level_values.size
            return Lossless(matrix, use.input_bits, conversions)
        return Converted(matrix, arrays, dac, adc, chip)


def _reads_every_level(arrays: Arrays, dac: Dac, adc: Adc, chip: Chip) -> bool:
    """Whether, of cells without errors, every current that any input can give has its own code."""
    analog = chip.analog
    if analog.off_conductance or analog.adc_range == "calibrated" or not adc.counts_levels:
        return False
    levels = np.rint(arrays.levels)
    greatest = max(_greatest_sum(levels[:, rows]) for rows in rounds_of(levels.shape[1], chip))
    return greatest * dac.greatest_digit <= adc.greatest_code


def _greatest_sum(levels: Array) -> float:
    """The magnitude of a column's current when just the rows of one sign are driven."""
    return max((sign * levels).clip(min=0).sum(axis=1).max() for sign in (1, -1))
