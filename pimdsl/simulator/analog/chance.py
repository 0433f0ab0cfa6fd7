"""Where all chance comes from.

Each crossbar and each sample has a stream of its own, which follows from the seed and its number.
So nothing depends on which samples run together, or on the order in which arrays are programmed.
"""

import math
from enum import IntEnum
from functools import cache
from statistics import NormalDist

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
    """The next standard normal numbers of each stream, along a new first axis.

    Each is one of 65,536 equally likely quantiles, which reach to 4.3 deviations. Looking them up
    is several times as quick as numpy's own sampling, which would take half of a noisy run.
    """
    count = math.prod(shape)
    words = -(-count // 4)  # of 64 bits
    bits = np.concatenate([each.bit_generator.random_raw(words) for each in streams])
    indices = bits.astype("<u8", copy=False).view("<u2").reshape(len(streams), -1)[:, :count]
    return _quantiles().take(indices, mode="wrap").reshape(len(streams), *shape)


@cache
def _quantiles() -> Array:
    shares = (np.arange(2**16) + 0.5) / 2**16
    return np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), np.float32)
