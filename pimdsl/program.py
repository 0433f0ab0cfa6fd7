"""A compiled program."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, NDArray

from pimdsl.arguments import require_chip_fields, require_path, require_progress, require_type
from pimdsl.constants import Constants
from pimdsl.datasets import Samples, Source
from pimdsl.errors import PimError
from pimdsl.simulator.engines import Progress
from pimdsl.simulator.timing import Timing
from pimdsl.simulator.values import ValueSimulator
from pimdsl.target.chip import Chip
from pimdsl.target.fit import Footprint
from pimdsl.target.image import ProgramImage
from pimdsl.target.listing import Listing
from pimdsl.target.load import load_program
from pimdsl.target.resolve import resolve_target
from pimdsl.target.save import save_program

if TYPE_CHECKING:  # like the analog model, it is slow to import and seldom needed
    from pimdsl.evaluation import Evaluation


class Program:
    """A network compiled for one chip.

    Where a method takes `progress`, it calls `progress(done, total)` now and then.
    """

    def __init__(self, image: ProgramImage) -> None:
        self.image = image

    @staticmethod
    def load(directory: str | Path) -> "Program":
        require_path("directory", directory)
        return Program(load_program(directory))

    def save(self, directory: str | Path) -> None:
        """Write a directory that pimsim-nn can run. It may replace a program, but nothing else."""
        require_path("directory", directory)
        save_program(self.image, directory)

    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        analog: bool = False,
        seed: int | None = None,
        chip_fields: Mapping[str, object] | None = None,
        calibration: Source | None = None,
        progress: Progress | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Execute the instructions. Only the first exact run pays for preparing them.

        Inputs that are stacked on one more leading axis give outputs that are stacked likewise.

        With `analog`, the crossbars have the errors that `seed` (0) draws. `chip_fields` changes
        their settings, as in `{"analog.read_noise": 0.02}`, and `calibration` has typical samples
        for `analog.adc_range = "calibrated"`.
        """
        require_progress(progress)
        require_type("analog", analog, bool, "True or False; settings go in chip_fields")
        require_chip_fields(chip_fields)
        if analog:
            from pimdsl.simulator.analog import CALIBRATION_RUNS, AnalogSimulator, analog_chip

            chip = analog_chip(self.image.chip, chip_fields or {}, calibration is not None)
            if calibration is not None:
                calibration = Samples(calibration, self.image.inputs).read_some(CALIBRATION_RUNS)
            simulator = AnalogSimulator(self.image, chip, 0 if seed is None else seed, calibration)
            return simulator.run(inputs, progress)
        if seed is not None or chip_fields or calibration is not None:
            raise PimError("seed, chip_fields and calibration change only a run with analog=True")
        return self._simulator.run(inputs, progress)

    def time(
        self,
        target: str | Path | Chip | None = None,
        *,
        chip_fields: Mapping[str, object] | None = None,
        progress: Progress | None = None,
    ) -> Timing:
        """Latency, period and energy, on the program's own chip or on another that it fits.

        `chip_fields` changes that chip, as in `{"adc_count": 8}`.
        """
        require_progress(progress)
        chip = resolve_target(self.image.chip if target is None else target, fields=chip_fields)
        listing = Listing.from_image(self.image)
        Footprint.of_image(self.image).require_fit(listing, chip)
        return Timing(listing, chip, progress)

    def evaluate(
        self,
        data: Source,
        *,
        reference: str | Path | None = None,
        constants: Constants | None = None,
        scores: str | None = None,
        analog: bool = False,
        seed: int | None = None,
        seeds: int = 1,
        calibration: Source | None = None,
        chip_fields: Mapping[str, object] | None = None,
        jobs: int = 1,
        progress: Progress | None = None,
    ) -> "Evaluation":
        """Accuracy on a data set, with latency and energy.

        `reference` is an ONNX file to compare with, and `constants` has the values of its inputs
        that were fixed. `scores` is the output that scores the classes. An analog evaluation is
        repeated for `seeds` seeds, from `seed` (0) on.
        """
        from pimdsl.evaluation import Options, evaluate

        require_progress(progress)
        options = Options(reference, scores, analog, seed, seeds, calibration, jobs, constants)
        timing = self.time(chip_fields=chip_fields)
        options.require_effect(chip_fields or ())
        return evaluate(self.image, timing, data, options, progress)

    @cached_property
    def _simulator(self) -> ValueSimulator:
        return ValueSimulator(self.image)

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.image,)  # the simulator's views would not survive a copy

    def __repr__(self) -> str:
        image = self.image
        return (
            f"<Program for {image.chip.name!r}: {image.instruction_count} instructions "
            f"on {len(image.cores)} cores>"
        )
