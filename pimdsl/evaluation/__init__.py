"""A program's accuracy on a data set, measured on the instructions that are timed."""

import math
import warnings
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from pimdsl.datasets import Samples, Source
from pimdsl.datasets.inputs import AnyPort
from pimdsl.datasets.stacks import Rows
from pimdsl.decibels import bounded
from pimdsl.errors import PimError, PimNote
from pimdsl.evaluation.input_ranges import note_unusual_inputs
from pimdsl.evaluation.options import Options
from pimdsl.evaluation.reference import Reference
from pimdsl.evaluation.result import Evaluation, LayerFigures
from pimdsl.evaluation.runs import Batch, Result, Runner, in_processes
from pimdsl.evaluation.scoring import Arrays, Scoring, Tally
from pimdsl.simulator.analog import (
    CALIBRATION_RUNS,
    LayerLoss,
    Losses,
    changes_values,
    require_analog,
)
from pimdsl.simulator.calls import Calls
from pimdsl.simulator.engines import Progress
from pimdsl.simulator.timing import Timing
from pimdsl.target.chip import Chip, short_key
from pimdsl.target.fields import flatten
from pimdsl.target.image import ProgramImage

_BATCH_RUNS = 256
"""The simulator is quickest on blocks of 128 to 256."""
_BATCH_VALUES = 1 << 23
"""In a batch's inputs and outputs: 55 ImageNet images, and 64 MB as float64."""

_MEASURING_EVERY = 4
"""Measuring a batch's layers takes an exact run as well, and their figures settle soon."""


def evaluate(
    image: ProgramImage,
    timing: Timing,
    data: Source,
    options: Options,
    progress: Progress | None = None,
) -> Evaluation:
    """The chip is that of `timing`."""
    chip = timing.chip
    if options.analog:
        require_analog(image, chip)
    samples = Samples(data, image.inputs)
    scoring = Scoring(samples, image.outputs, options.scores)
    reference = None
    if options.reference is not None:
        reference = Reference(
            Path(options.reference), image.inputs, image.outputs, options.constants
        )
    require_something_to_measure(samples, scoring, options)
    for runs in batches_of(samples, image.inputs + image.outputs):  # A bad one shows at once.
        samples.read(runs)
        scoring.right_classes(samples.rows_of(runs))
    note_unusual_inputs(image, samples)

    tallies = {seed: Tally(scoring) for seed in options.each_seed}
    references_tally, losses = Tally(scoring), Losses()
    with closing(_results(image, chip, samples, options, progress)) as results:
        for batch, outputs, lost, _ in results:
            rows, expected = samples.rows_of(batch.runs), None
            right = scoring.right_classes(rows)
            if reference:
                expected = scoring.by_sample(reference.run(batch.inputs), len(rows))
                references_tally.add(expected, right)
            tallies[batch.seed].add(scoring.by_sample(outputs, len(rows)), right, expected)
            losses += lost
    layers = (
        LayerFigures(each.layer, bounded(each.snr_db), bounded(each.own_snr_db), each.clipped)
        for each in _in_networks_order(losses.by_layer(), image)
    )
    return Evaluation(
        samples=samples.count,
        scores=scoring.name,
        timing=timing,
        by_seed={seed: tally.figures() for seed, tally in tallies.items()},
        reference=references_tally.figures() if reference else None,
        layers=tuple(layers),
        clipped=losses.clipped if options.analog else None,
        settings=_analog_settings(chip) if options.analog else None,
    )


def require_something_to_measure(samples: Samples, scoring: Scoring, options: Options) -> None:
    if not (scoring.labels or options.reference or options.analog):
        raise PimError(
            f"{samples.place} comes without labels; give them as an array 'labels', as class "
            "folders or with --labels, or compare with --reference MODEL.onnx"
        )


def batches_of(samples: Samples, ports: Sequence[AnyPort]) -> list[Rows]:
    """They never depend on the number of processes, so that sums round alike."""
    values = sum(math.prod(port.shape) for port in ports)
    most = min(max(_BATCH_VALUES // max(values, 1), 1), _BATCH_RUNS)
    return np.array_split(np.arange(samples.runs), -(-samples.runs // most))


def _results(
    image: ProgramImage, chip: Chip, samples: Samples, options: Options, progress: Progress | None
) -> Generator[Result, None, None]:
    runner = Runner(image, chip, _adc_calibration(image, chip, samples, options))
    parts, seeds = batches_of(samples, image.inputs + image.outputs), options.each_seed
    # A program that keeps state needs all batches on one machine, in their order.
    keeps_state = len(parts) * len(seeds) > 1 and Calls(image).keeps_state
    every = 1 if keeps_state else _MEASURING_EVERY
    batches = (
        Batch(seed, runs, samples.read(runs), seed == seeds[0] and number % every == 0)
        for seed in seeds
        for number, runs in enumerate(parts)
    )
    done, total = 0, samples.runs * len(seeds)

    def run_here(batch: Batch) -> Result:
        def report(calls: int, of: int) -> None:
            if progress:
                progress(done + len(batch.runs) * calls // of, total)

        return runner.run(batch, report)

    jobs = min(options.jobs, len(parts) * len(seeds))
    in_turn = jobs == 1 or keeps_state
    results = (run_here(x) for x in batches) if in_turn else in_processes(runner, batches, jobs)
    with closing(results):
        for result in results:
            for note in result.notes:
                warnings.warn(note, PimNote, stacklevel=1)
            done += len(result.batch.runs)
            if progress:
                progress(done, total)
            yield result


def _adc_calibration(
    image: ProgramImage, chip: Chip, samples: Samples, options: Options
) -> Arrays | None:
    if not options.analog or chip.analog.adc_range != "calibrated":
        if options.calibration is not None:
            note = "--calibration has no effect here, as analog.adc_range is not calibrated"
            warnings.warn(note, PimNote, stacklevel=1)
        return None
    if options.calibration is not None:
        return Samples(options.calibration, image.inputs).read_some(CALIBRATION_RUNS)
    note = "the ADCs are calibrated on samples that are also judged; --calibration gives others"
    warnings.warn(note, PimNote, stacklevel=1)
    return samples.read_some(CALIBRATION_RUNS)


def _in_networks_order(layers: list[LayerLoss], image: ProgramImage) -> list[LayerLoss]:
    """A manifest's metadata is free-form, so it may lack that."""
    records = image.metadata.get("layers")
    records = records if isinstance(records, list) else []
    names = [record.get("name") for record in records if isinstance(record, dict)]
    return sorted(layers, key=lambda x: names.index(x.layer) if x.layer in names else len(names))


def _analog_settings(chip: Chip) -> dict[str, Any]:
    return {short_key(key): value for key, value in flatten(chip).items() if changes_values(key)}
