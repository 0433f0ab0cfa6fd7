"""Programming an array group: from its matrix to the currents that its columns will give."""

from dataclasses import dataclass, replace

import numpy as np

from pimdsl.errors import PimError, first_line
from pimdsl.simulator.analog import wires
from pimdsl.simulator.analog.cells import Cells, continuous_cells, digit_cells, greatest_digit
from pimdsl.simulator.analog.chance import Purpose, stream
from pimdsl.simulator.analog.devices import Device
from pimdsl.simulator.analog.errors import read_moments, with_stuck_cells
from pimdsl.simulator.machine import Array
from pimdsl.target.analog import AnalogConfig
from pimdsl.target.chip import Chip


@dataclass(frozen=True, eq=False)
class Arrays:
    """The programmed cells of a matrix, as its converters see them."""

    levels: Array
    """By (digit, row, column): the mean current for an input of 1."""
    variances: Array | None
    """Those of the same currents, if there is read noise."""
    level_values: Array
    """By (digit, column): the weight that one level stands for."""
    offset: float
    """The weight that the cells of a weight of 0 seem to hold."""
    scatter: float
    """The size of a cell's random errors, in levels."""


def crossbars_of(columns: int, chip: Chip) -> list[slice]:
    """The columns of each crossbar in an array group."""
    width = chip.crossbar_columns
    return [slice(start, min(start + width, columns)) for start in range(0, columns, width)]


@dataclass(frozen=True)
class Programmer:
    chip: Chip
    device: Device
    seed: int
    occasion: tuple[int, ...] = ()
    """For a rewritable group: the sample and the write. Each has its own programming errors."""

    def program(self, matrix: Array, weight_bits: int, core: int, group: int) -> Arrays:
        parts = [
            self._crossbar(matrix[:, columns], weight_bits, (core, group, index))
            for index, columns in enumerate(crossbars_of(matrix.shape[1], self.chip))
        ]
        variances = [part.variances for part in parts if part.variances is not None]
        return Arrays(
            np.concatenate([part.levels for part in parts], axis=-1),
            np.concatenate(variances, axis=-1) if variances else None,
            np.concatenate([part.level_values for part in parts], axis=-1),
            parts[0].offset,
            min(part.scatter for part in parts),
        )

    def _crossbar(self, weights: Array, weight_bits: int, place: tuple[int, ...]) -> Arrays:
        chip, analog = self.chip, self.chip.analog
        if self.device.continuous:
            cells = continuous_cells(weights, chip)
        else:
            cells = digit_cells(weights, weight_bits, chip)
        now = self._at_age(cells, analog, place)
        if not (analog.drift_compensation and analog.age):
            return now
        fresh = self._at_age(cells, replace(analog, age=0.0), place)
        # The outputs for an input of 1 on each row in turn are the levels themselves.
        before, after = (np.abs(each.levels).mean(axis=(1, 2)) for each in (fresh, now))
        gains = np.divide(before, after, out=np.ones_like(after), where=after > 0)
        return replace(now, level_values=now.level_values * gains[:, None])

    def _at_age(self, cells: Cells, analog: AnalogConfig, place: tuple[int, ...]) -> Arrays:
        means, variances = self._conductances(cells, analog, place), None
        scatter = np.std(means - cells.targets)
        if analog.read_noise:
            means, variances = read_moments(means, analog)
            scatter = max(scatter, np.sqrt(variances.mean()))
        if resistance := analog.wire_resistance / analog.on_resistance:
            if variances is not None:
                variances *= wires.attenuations(means, resistance) ** 2
            means = wires.effective_conductances(means, resistance)
        greatest = float(greatest_digit(self.chip))
        return Arrays(
            greatest * (means[0] - means[1] if len(means) == 2 else means[0]),
            None if variances is None else greatest**2 * variances.sum(axis=0),
            np.repeat(cells.level_values[:, None], means.shape[-1], axis=1),
            cells.offset,
            greatest * float(scatter),
        )

    def _conductances(self, cells: Cells, analog: AnalogConfig, place: tuple[int, ...]) -> Array:
        random, what = (
            stream(self.seed, Purpose.DEVICE, *place, *self.occasion),
            f"the device {analog.device!r}",
        )
        try:
            actual = np.asarray(
                self.device.conductances(cells.targets.copy(), analog, random), np.float64
            )
        except PimError:
            raise
        except Exception as error:
            raise PimError(f"{what} fails: {first_line(error)}; repair its package") from error
        if actual.shape != cells.targets.shape or not np.isfinite(actual).all():
            raise PimError(f"{what} must give one finite conductance for each target")
        random = stream(self.seed, Purpose.STUCK_CELLS, *place)
        return with_stuck_cells(np.maximum(actual, 0), cells.off, analog, random)
