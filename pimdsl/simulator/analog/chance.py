"""Where all chance comes from.

Each crossbar and each sample has a stream of its own, which follows from the seed and its number.
So nothing depends on which samples run together, or on the order in which arrays are programmed.
"""

from enum import IntEnum

import numpy as np
from numpy.random import SFC64, Generator, SeedSequence

from pimdsl.simulator.machine import Array


class Purpose(IntEnum):
    DEVICE = 0
    STUCK_CELLS = 1
    READ_NOISE = 2
    CALIBRATION_NOISE = 3


def stream(seed: int, purpose: Purpose, *numbers: int) -> Generator:
    # SFC64 is the quickest of numpy's generators.
    return Generator(SFC64(SeedSequence(seed, spawn_key=(purpose, *numbers))))


def normals(streams: list[Generator], shape: tuple[int, ...]) -> Array:
    """The next standard normal numbers of each stream, along a new first axis."""
    numbers = np.empty((len(streams), *shape), np.float32)
    for each, own in zip(streams, numbers, strict=True):
        each.standard_normal(None, np.float32, own)
    return numbers
