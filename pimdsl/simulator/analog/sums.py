"""Products of floats that are the same in whatever order they are added up.

BLAS picks that order by the shapes and by its threads, so a last bit, and with it a rounding in an
ADC, would depend on which samples run together. Here each column is first rounded to a grid on
which every partial sum is exact.
"""

import numpy as np

from pimdsl.simulator.machine import Array

_PART = 2.0**16
"""Greater inputs go in parts of this size. Taken whole, they would need so coarse a grid that it
would round small entries away."""


class OrderFreeMatrix:
    """For inputs that are whole numbers from 0 to `greatest_input`.

    It takes float32, which is twice as quick, if that moves no entry by more than `tolerance`.
    """

    def __init__(self, matrix: Array, greatest_input: float, tolerance: float = 0.0) -> None:
        self._greatest_input = greatest_input
        # With a margin, as the entries may be rounded up.
        greatest_sums = 1.01 * min(greatest_input, _PART) * np.abs(matrix).sum(axis=0)
        self._matrix = _on_grid(matrix, greatest_sums, np.float32)
        if np.abs(self._matrix - matrix).max() > tolerance:
            self._matrix = _on_grid(matrix, greatest_sums, np.float64)

    def __call__(self, inputs: Array) -> Array:
        """The last axis of `inputs` is the matrix's rows, and that of the result its columns."""
        return self._in_parts(inputs, self._greatest_input)

    def _in_parts(self, inputs: Array, greatest: float) -> Array:
        if greatest <= _PART:
            return self._product(inputs)
        inputs = inputs.astype(np.float64, copy=False)
        high = np.floor(inputs / _PART)
        of_high = self._in_parts(high, greatest / _PART).astype(np.float64, copy=False)
        return of_high * _PART + self._product(inputs - high * _PART)

    def _product(self, inputs: Array) -> Array:
        vectors = inputs.astype(self._matrix.dtype, copy=False).reshape(-1, inputs.shape[-1])
        return (vectors @ self._matrix).reshape(*inputs.shape[:-1], -1)


def _on_grid(matrix: Array, greatest_sums: Array, dtype: type[np.floating]) -> Array:
    _, exponents = np.frexp(greatest_sums)
    info = np.finfo(dtype)
    steps = np.ldexp(1.0, np.maximum(exponents - (info.nmant + 1), info.minexp))
    return np.ascontiguousarray(np.rint(matrix / steps) * steps, dtype)
