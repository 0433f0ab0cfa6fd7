"""Machines whose `mvmul`s go through the analog model."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.random import Generator

from pimdsl.simulator.analog.losses import Losses, Tally
from pimdsl.simulator.analog.products import Reading
from pimdsl.simulator.calls import Calls
from pimdsl.simulator.exact import ExactProduct, exact_product
from pimdsl.simulator.integer import GroupUse, IntegerMachine, Product
from pimdsl.simulator.machine import Array
from pimdsl.target.image import Port

Multiply = Callable[[Array, Reading], Array]
"""A group's product, from integers by (row, sample) to integers by (column, sample)."""

Products = Callable[[GroupUse, Array, range], Multiply]
"""Takes a group's matrices, and the numbers of the samples for which they were written."""

Streams = Callable[[range], list[Generator]]
"""Gives the sources of read noise for the samples with these numbers."""

_CALLS_AHEAD = 64  # the exact results of so many instructions wait for the analog ones


@dataclass(frozen=True)
class _AnyProduct:
    """A function as a `Product`, with no bound on its results."""

    function: Callable[[Array], Array]
    bits: float = np.inf

    def __call__(self, inputs: Array) -> Array:
        return self.function(inputs)


class AnalogMachine(IntegerMachine):
    """Errors can take a value past the bounds that gave it its width, so results saturate."""

    def __init__(self, calls: Calls, samples: int, products: Products, streams: Streams) -> None:
        self._products, self._streams_of = products, streams
        self._numbers = range(0)
        super().__init__(calls, samples, self._bound, saturates=True)

    def begin(self, numbers: range) -> None:
        self._numbers = numbers
        self._count, self._streams = len(numbers), self._streams_of(numbers)

    def _bound(self, use: GroupUse, matrices: Array) -> Product:
        return _AnyProduct(partial(self._on_block, self._reader(use, matrices)))

    def _on_block(self, read: Callable[[Array], Array], inputs: Array) -> Array:
        """The copies that fill up a short block draw no noise, and count for nothing."""
        real = inputs.reshape(len(inputs), -1)[:, : self._count]
        sums = read(real)
        if self._count < self.samples:
            sums = sums.take(range(self.samples), axis=1, mode="clip")
        return sums.reshape(len(sums), *self.sample_axis)

    def _reader(self, use: GroupUse, matrices: Array) -> Callable[[Array], Array]:
        product = self._products(use, matrices, self._numbers)
        return lambda inputs: product(inputs, Reading(self._streams))


class MeasuringMachine(AnalogMachine):
    """It runs an exact machine a little ahead of itself, to compare the results of each `mvmul`."""

    def __init__(
        self, calls: Calls, samples: int, products: Products, streams: Streams, losses: Losses
    ) -> None:
        self._losses = losses
        self._exact_fixed = cache(
            lambda matrix, bits: ExactProduct(calls.image.matrices[matrix], bits)
        )
        self._expected: deque[Array] = deque()
        self._twin = IntegerMachine(calls, samples, self._remembering)
        super().__init__(calls, samples, products, streams)

    def reset(self) -> None:
        self._twin.reset()
        super().reset()

    def erase(self, port: Port) -> None:
        self._twin.erase(port)
        super().erase(port)

    def write(self, port: Port, stored: Array) -> None:
        self._twin.write(port, stored)
        super().write(port, stored)

    def execute(self, calls: slice) -> None:
        for start in range(calls.start, calls.stop, _CALLS_AHEAD):
            some = slice(start, min(start + _CALLS_AHEAD, calls.stop))
            self._expected.clear()
            self._twin.execute(some)
            super().execute(some)

    def _exact(self, use: GroupUse, matrices: Array) -> Product:
        if use.matrix is None:
            return exact_product(matrices, use.input_bits)
        return self._exact_fixed(use.matrix, use.input_bits)

    def _remembering(self, use: GroupUse, matrices: Array) -> Product:
        exact = self._exact(use, matrices)

        def product(inputs: Array) -> Array:
            sums = exact(inputs)
            self._expected.append(sums.reshape(len(sums), -1)[:, : self._count].astype(np.float64))
            return sums

        return _AnyProduct(product, exact.bits)

    def _reader(self, use: GroupUse, matrices: Array) -> Callable[[Array], Array]:
        product = self._products(use, matrices, self._numbers)
        exact = self._exact(use, matrices[: len(self._numbers) or 1])
        return partial(self._read, use, product, exact)

    def _read(self, use: GroupUse, product: Multiply, exact: Product, inputs: Array) -> Array:
        reading = Reading(self._streams, counts_clipping=True)
        sums, own = product(inputs, reading), exact(inputs)
        name = self.image.layer_names[use.layer] if use.layer >= 0 else ""
        tally = Tally.of(sums, self._expected.popleft(), own, reading.conversions, reading.clipped)
        self._losses.add((name, use.matrix, use.written_by), tally)
        return sums
