"""Noticing data that is prepared otherwise than the calibration samples were."""

import warnings
from collections.abc import Iterator

import numpy as np

from pimdsl.datasets import Samples
from pimdsl.errors import PimNote
from pimdsl.evaluation.scoring import Arrays
from pimdsl.target.image import ProgramImage

_RUNS_LOOKED_AT = 32

_MUCH_CLAMPED = 0.1
"""Calibration itself leaves a few per cent outside, at narrow widths."""
_LITTLE_RANGE = 1 / 16
"""Inputs that use less lose four bits."""

_ITS_RANGE = "the range that the program was compiled for"


def note_unusual_inputs(image: ProgramImage, samples: Samples) -> None:
    for name, clamped, used in _shares(image, samples.read_some(_RUNS_LOOKED_AT)):
        if clamped > _MUCH_CLAMPED:
            problem = f"has {clamped:.0%} of its values outside"
        elif used < _LITTLE_RANGE:
            problem = f"uses only {used:.1%} of"
        else:
            continue
        note = f"input {name!r} {problem} {_ITS_RANGE}"
        warnings.warn(f"{note}; are --scale, --mean and --std the same?", PimNote, stacklevel=1)


def note_clamped_inputs(image: ProgramImage, inputs: Arrays) -> None:
    """For inputs that may be a single sample, which need not use much of the range."""
    for name, clamped, _ in _shares(image, inputs):
        if clamped > _MUCH_CLAMPED:
            note = f"{clamped:.0%} of the values of {name!r} are clamped to {_ITS_RANGE}"
            warnings.warn(f"{note}; prepare them as its samples were", PimNote, stacklevel=1)


def _shares(image: ProgramImage, inputs: Arrays) -> Iterator[tuple[str, float, float]]:
    """Of each rounded input: its name, the share that is clamped, and that of its range in use."""
    for port in image.inputs:
        values = inputs[port.name]
        if (scaling := port.scaling) is None or np.dtype(port.dtype).kind != "f" or not values.size:
            continue
        bits = image.bits_of(port)
        stored = scaling.quantize(values, bits)
        clamped = np.mean(abs(scaling.dequantize(stored) - values) > np.abs(scaling.scale))
        yield port.name, float(clamped), (np.ptp(stored) + 1) / 2**bits
