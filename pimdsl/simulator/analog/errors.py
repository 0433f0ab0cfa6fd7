"""The errors that any device may have: stuck cells, and noise in each read."""

import math

import numpy as np
from numpy.random import Generator

from pimdsl.simulator.machine import Array
from pimdsl.target.analog import AnalogConfig

_FAR_FROM_FLOOR = 6  # deviations: one read in a billion would reach the floor

_erfc = np.vectorize(math.erfc, otypes=[float])


def deviations(conductances: Array, sigma: float, analog: AnalogConfig) -> Array:
    """Each cell's standard deviation, by the error model."""
    is_proportional = analog.error_model == "proportional"
    return sigma * (conductances if is_proportional else np.ones_like(conductances))


def with_stuck_cells(
    conductances: Array, off: float, analog: AnalogConfig, random: Generator
) -> Array:
    if not (analog.stuck_off or analog.stuck_on):
        return conductances
    luck = random.random(conductances.shape)
    return np.select([luck < analog.stuck_off, luck >= 1 - analog.stuck_on], [off, 1], conductances)


def read_moments(conductances: Array, analog: AnalogConfig) -> tuple[Array, Array]:
    """The mean and the variance of what each cell conducts in a read, which is never below 0.

    A column adds up many cells, so its noise is as good as normal, and these two describe it.
    """
    sigma = deviations(conductances, analog.read_noise, analog)
    mean, variance = conductances.copy(), sigma**2
    near = conductances < _FAR_FROM_FLOOR * sigma
    # The moments of max(height + z, 0), where the height above the floor is in deviations.
    height = conductances[near] / sigma[near]
    above = _erfc(-height / math.sqrt(2)) / 2
    density = np.exp(-(height**2) / 2) / math.sqrt(2 * math.pi)
    first = height * above + density
    second = (height**2 + 1) * above + height * density
    mean[near] = sigma[near] * first
    variance[near] *= second - first**2
    return mean, variance
