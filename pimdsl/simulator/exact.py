"""Exact arithmetic on integers, in the quickest types that allow it."""

import numpy as np

from pimdsl.simulator.machine import Array
from pimdsl.target.integers import bits_for

# OpenBLAS shares a product of more multiplications than this among threads. They gain little on a
# crossbar's, and on a busy host their waiting for each other makes a run ten times slower.
_MOST_MULTIPLICATIONS = 2**18
_TILE_COLUMNS = 32


def exact_type_for(bits: int) -> type:
    """Past 64 bits, an array holds Python's own integers."""
    return np.int32 if bits <= 32 else np.int64 if bits <= 64 else object


class ExactProduct:
    """What an array group without errors gives for inputs of one width."""

    def __init__(self, matrix: Array, input_bits: int) -> None:
        rows, columns = matrix.shape
        weights = matrix.astype(exact_type_for(bits_for(matrix) + rows.bit_length()))
        largest_sum = int(np.abs(weights).sum(axis=0).max()) << input_bits - 1
        self.bits = largest_sum.bit_length() + 1
        """Enough for any result."""
        self._result_type = exact_type_for(self.bits)
        # Only floats have a fast product. It is exact while no partial sum outgrows the mantissa.
        floats = [t for t in (np.float32, np.float64) if largest_sum <= 2 << np.finfo(t).nmant]
        tiles = -(-columns // _TILE_COLUMNS)
        padded = np.zeros((tiles * _TILE_COLUMNS, rows), floats[0] if floats else self._result_type)
        padded[:columns] = matrix.T
        self._columns, self._tiles = padded[:columns], padded.reshape(tiles, _TILE_COLUMNS, rows)

    def __call__(self, inputs: Array) -> Array:
        """From a row for each row of the matrix, to a row for each of its columns."""
        inputs = inputs.astype(self._columns.dtype)
        sums = np.dot(self._columns, inputs) if inputs.ndim == 1 else self._by_tiles(inputs)
        return sums.astype(self._result_type)

    def _by_tiles(self, block: Array) -> Array:
        rows, samples = block.shape
        sums = np.empty((len(self._tiles), _TILE_COLUMNS, samples), block.dtype)
        step = max(1, _MOST_MULTIPLICATIONS // (_TILE_COLUMNS * rows))
        for start in range(0, samples, step):
            some = slice(start, start + step)
            np.matmul(self._tiles, block[:, some], out=sums[:, :, some])
        return sums.reshape(-1, samples)[: len(self._columns)]


class ExactProducts:
    """The same for a block in which each sample has a matrix of its own."""

    def __init__(self, matrices: Array, input_bits: int) -> None:
        self.bits = bits_for(matrices) + input_bits + matrices.shape[1].bit_length()
        self._result_type = exact_type_for(self.bits)
        is_exact_in_floats = self.bits <= np.finfo(np.float64).nmant
        self._matrices = matrices.astype(np.float64 if is_exact_in_floats else self._result_type)

    def __call__(self, inputs: Array) -> Array:
        vectors = inputs.T.astype(self._matrices.dtype)[:, None]
        return (vectors @ self._matrices)[:, 0].T.astype(self._result_type)


def exact_product(matrices: Array, input_bits: int) -> ExactProduct | ExactProducts:
    """For one matrix, or one for each sample."""
    if len(matrices) == 1:
        return ExactProduct(matrices[0], input_bits)
    return ExactProducts(matrices, input_bits)
