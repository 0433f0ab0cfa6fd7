"""Noticing data that is prepared otherwise than the calibration samples were."""

import warnings

import numpy as np

from pimdsl.datasets import Samples
from pimdsl.errors import PimNote
from pimdsl.target.image import ProgramImage

_RUNS_LOOKED_AT = 32

_MUCH_CLAMPED = 0.1
"""Calibration itself leaves a few per cent outside, at narrow widths."""
_LITTLE_RANGE = 1 / 16
"""Inputs that use less lose four bits."""


def note_unusual_inputs(image: ProgramImage, samples: Samples) -> None:
    stacks = samples.read_some(_RUNS_LOOKED_AT)
    for port in image.inputs:
        if (scaling := port.scaling) is None or np.dtype(port.dtype).kind != "f":
            continue
        values, bits = stacks[port.name], image.bits_of(port)
        stored = scaling.quantize(values, bits)
        clamped = np.mean(abs(scaling.dequantize(stored) - values) > np.abs(scaling.scale))
        used = (np.ptp(stored) + 1) / 2**bits
        if clamped > _MUCH_CLAMPED:
            problem = f"has {clamped:.0%} of its values outside"
        elif used < _LITTLE_RANGE:
            problem = f"uses only {used:.1%} of"
        else:
            continue
        note = f"input {port.name!r} {problem} the range that the program was compiled for"
        warnings.warn(f"{note}; are --scale, --mean and --std the same?", PimNote, stacklevel=1)
