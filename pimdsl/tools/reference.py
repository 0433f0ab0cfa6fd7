"""What a model should compute, and how far a result is from that."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.constants import Constants
from pimdsl.decibels import Powers
from pimdsl.reference import ReferenceRunner

Arrays = Mapping[str, NDArray[Any]]

TOLERANCE = 1e-4
FLOOR = 0.01
"""The least size that an error is relative to: a sum that cancels is mostly rounding."""
_LARGEST_EXACT = 1 << 24


def relative_error(actual: Arrays, expected: Arrays) -> float:
    """The largest difference in any output, relative to that output's largest value."""
    if actual.keys() != expected.keys():
        return math.inf
    return max((error_in(actual[name], expected[name], FLOOR) for name in expected), default=0.0)


def magnitude(values: NDArray[Any]) -> float:
    """The largest finite one, without its sign."""
    values = np.asarray(values, np.float64)
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def error_in(actual: NDArray[Any], expected: NDArray[Any], floor: float) -> float:
    is_count = np.asarray(expected).dtype.kind in "iu" and np.asarray(expected).itemsize >= 4
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    finite = np.isfinite(expected)
    if actual.shape != expected.shape or np.isnan(actual[finite]).any():
        return math.inf
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    difference = np.abs(actual[finite] - expected[finite]).max(initial=0)
    if is_count and magnitude(expected) <= _LARGEST_EXACT:
        return float(difference)  # An index that is off by one is wrong, however large it is.
    return float(difference / max(magnitude(expected), floor))


def decibels(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """How far the expected signal lies above the difference."""
    if np.shape(actual) != np.shape(expected):
        return -math.inf
    powers = Powers()
    powers.add(actual, expected)
    return powers.decibels


def reference_outputs(
    path: str | Path,
    samples: list[Arrays],
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    constants: Constants | None = None,
) -> tuple[str, list[Arrays]]:
    """The name of the best reference that can run an ONNX file, and its outputs for each sample."""
    shapes = {**(input_shapes or {}), **{name: a.shape for name, a in samples[0].items()}}
    runner = ReferenceRunner(Path(path), shapes, inputs or (), outputs or (), constants)
    results = runner.run(samples)
    return runner.source, results
