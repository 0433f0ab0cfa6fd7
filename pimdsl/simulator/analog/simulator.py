"""Running an integer program on analog crossbars."""

import warnings
from collections.abc import Mapping
from functools import partial
from itertools import cycle

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from pimdsl.errors import PimError, PimNote
from pimdsl.simulator.analog.arrays import Programmer
from pimdsl.simulator.analog.calibration import CurrentHistogram
from pimdsl.simulator.analog.chance import Purpose, stream
from pimdsl.simulator.analog.converters import Adc
from pimdsl.simulator.analog.groups import ProgrammedGroups
from pimdsl.simulator.analog.losses import Losses
from pimdsl.simulator.analog.machines import AnalogMachine, MeasuringMachine, Multiply
from pimdsl.simulator.analog.products import BySample, Converted, GroupProduct, Reading
from pimdsl.simulator.analog.settings import idle_settings, require_analog
from pimdsl.simulator.engines import Progress
from pimdsl.simulator.exact import ExactProduct
from pimdsl.simulator.integer import GroupUse
from pimdsl.simulator.machine import Array
from pimdsl.simulator.values import ValueSimulator
from pimdsl.target.chip import Chip
from pimdsl.target.image import ProgramImage


class AnalogSimulator:
    """One chip, with the errors that a seed gives it, loaded with a program.

    `chip` is the program's own, with any changes to the fields that the model reads. `calibration`
    is a stack of inputs for a calibrated ADC. While `measure` is set, every run adds to `losses`.
    """

    def __init__(
        self,
        image: ProgramImage,
        chip: Chip,
        seed: int = 0,
        calibration: Mapping[str, ArrayLike] | None = None,
        measure: bool = False,
    ) -> None:
        device = require_analog(image, chip)
        if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
            raise PimError(f"seed must be a whole number from 0 up, not {seed!r:.40}")
        for note in idle_settings(chip, image.chip, device):
            warnings.warn(note, PimNote, stacklevel=2)
        if chip.analog.adc_range != "calibrated":
            calibration = None
        elif calibration is None:
            raise PimError(
                "analog.adc_range=calibrated takes the ADCs' ranges from typical inputs; give some "
                "with --calibration"
            )
        self._image, self._chip, self._seed = image, chip, int(seed)
        self._groups = ProgrammedGroups(image, Programmer(chip, device, self._seed))
        self.losses = Losses()
        exact = ValueSimulator(image)
        if calibration is not None:
            self._calibrate(exact, calibration)
        streams = partial(self._streams, Purpose.READ_NOISE)
        parts = {"products": self._groups.product, "streams": streams}
        self._plain = exact.on(partial(AnalogMachine, **parts))
        self._measuring = exact.on(partial(MeasuringMachine, losses=self.losses, **parts))
        self.measure = measure

    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        progress: Progress | None = None,
        first_sample: int = 0,
    ) -> dict[str, Array]:
        """A sample's outputs follow from the seed and its number, counted from `first_sample`."""
        values = self._measuring if self.measure else self._plain
        return values.run(inputs, progress, first_sample)

    def _streams(self, purpose: Purpose, samples: range) -> list[Generator]:
        has_noise = self._chip.analog.read_noise > 0
        return [stream(self._seed, purpose, number) for number in samples] if has_noise else []

    def _calibrate(self, exact: ValueSimulator, samples: Mapping[str, ArrayLike]) -> None:
        """Each array gets its inputs in the exact run. Replicas pool what they see, as each may
        get only a few of a layer's inputs."""
        histograms: dict[tuple[GroupUse, int], CurrentHistogram] = {}
        fixed: dict[Converted, CurrentHistogram] = {}
        rewritten: dict[tuple[GroupUse, int], Adc] = {}

        def watching(use: GroupUse, product: GroupProduct, matrix: Array) -> Multiply:
            assert isinstance(product, Converted)
            if (key := (use.of_any_replica(), matrix.shape[1])) not in histograms:
                histograms[key] = CurrentHistogram(product.digits, matrix.shape[1], self._chip)
            histogram, exact_product = histograms[key], ExactProduct(matrix, use.input_bits)
            if use.matrix is None:
                rewritten[key] = product.adc
            else:
                fixed[product] = histogram

            def multiply(inputs: Array, reading: Reading) -> Array:
                for _, currents in product.currents(product.dac.unsigned(inputs), reading):
                    histogram.add(currents, product.dac.pass_values)
                return exact_product(inputs)

            return multiply

        def products(use: GroupUse, matrices: Array, numbers: range) -> Multiply:
            if use.matrix is not None:
                return watching(use, self._groups[use], matrices[0])
            each = self._groups.rewritten(use, matrices, numbers)
            return BySample(list(map(partial(watching, use), each, cycle(matrices))))

        streams = partial(self._streams, Purpose.CALIBRATION_NOISE)
        exact.on(partial(AnalogMachine, products=products, streams=streams)).run(samples)
        for product, histogram in fixed.items():
            product.adc = histogram.calibrated(product.adc)
        for key, adc in rewritten.items():
            self._groups.calibrated[key] = histograms[key].calibrated(adc)
