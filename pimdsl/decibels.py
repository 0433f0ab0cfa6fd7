"""How far a signal lies above an error."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.errors import PimNote

EXACT_DB = 150.0
"""Stands for no error, since JSON and means have no use for infinity. Float32 holds 144 dB."""


@dataclass
class Powers:
    """Sums of squares, to which batch after batch is added."""

    signal: float = 0
    noise: float = 0

    def add(self, actual: NDArray[Any], expected: NDArray[Any]) -> None:
        """No integer stands for an infinity or a NaN, so those that are expected are left out."""
        actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
        if not (finite := np.isfinite(expected)).all():
            actual, expected = actual[finite], expected[finite]
        self.signal += float(np.square(expected).ravel().sum())
        self.noise += float(np.square(actual - expected).ravel().sum())

    @property
    def decibels(self) -> float:
        if not self.noise:
            return math.inf
        ratio = self.signal / self.noise
        return 10 * math.log10(ratio) if ratio > 0 else -math.inf


def note_left_out(name: str, expected: NDArray[Any]) -> None:
    """For an output of a reference, if `Powers` will not count all of it."""
    if not np.isfinite(np.asarray(expected, np.float64)).all():
        note = f"the reference has NaN or infinity in {name!r}; the dB leave those elements out"
        warnings.warn(note, PimNote, stacklevel=1)


def bounded(decibels: float) -> float:
    return min(max(decibels, -EXACT_DB), EXACT_DB)
