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
from pimdsl.simulator.exact import ExactProduct
from pimdsl.simulator.integer import GroupUse, IntegerMachine, Product
from pimdsl.simulator.machine import Array
from pimdsl.target.image import Port

Multiply = Callable[[Array, Reading], Array]
"""A group's product, from integers by (row, sample) to integers by (column, sample)."""

Products = Callable[[GroupUse], Multiply]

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
        super().__init__(calls, samples, self._bound, saturates=True)

    def begin(self, numbers: range) -> None:
        self._count, self._streams = len(numbers), self._streams_of(numbers)

    def _bound(self, use: GroupUse) -> Product:
        return _AnyProduct(partial(self._on_block, use, self._products(use)))

    def _on_block(self, use: GroupUse, product: Multiply, inputs: Array) -> Array:
        """The copies that fill up a short block draw no noise, and count for nothing."""
        real = inputs.reshape(len(inputs), -1)[:, : self._count]
        sums = self._read(use, product, real)
        if self._count < self.samples:
            sums = sums.take(range(self.samples), axis=1, mode="clip")
        return sums.reshape(len(sums), *self.sample_axis)

    def _read(self, use: GroupUse, product: Multiply, inputs: Array) -> Array:
        return product(inputs, Reading(self._streams))


class MeasuringMachine(AnalogMachine):
    """It runs an exact machine a little ahead of itself, to compare the results of each `mvmul`."""

    def __init__(
        self, calls: Calls, samples: int, products: Products, streams: Streams, losses: Losses
    ) -> None:
        self._losses = losses
        self._exact = cache(lambda matrix, bits: ExactProduct(calls.image.matrices[matrix], bits))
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

    def _remembering(self, use: GroupUse) -> Product:
        exact = self._exact(use.matrix, use.input_bits)

        def product(inputs: Array) -> Array:
            sums = exact(inputs)
            self._expected.append(sums.reshape(len(sums), -1)[:, : self._count].astype(np.float64))
            return sums

        return _AnyProduct(product, exact.bits)

    def _read(self, use: GroupUse, product: Multiply, inputs: Array) -> Array:
        reading = Reading(self._streams, counts_clipping=True)
        sums, own = product(inputs, reading), self._exact(use.matrix, use.input_bits)(inputs)
        name = self.image.layer_names[use.layer] if use.layer >= 0 else ""
        tally = Tally.of(sums, self._expected.popleft(), own, reading.conversions, reading.clipped)
        self._losses.add((name, use.matrix), tally)
        return sums
