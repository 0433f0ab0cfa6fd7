"""A made-up resistive cell, with log-normal errors, that loses conductance as it ages."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pimdsl.simulator.analog import Device
from pimdsl.target.analog import AnalogConfig

LOSS_PER_DECADE = 0.02


class Rram(Device):
    reads = ("programming_error", "age")

    def conductances(self, targets: NDArray, analog: AnalogConfig, random: Generator) -> NDArray:
        programmed = targets * random.lognormal(0, analog.programming_error, targets.shape)
        return programmed * (1 - LOSS_PER_DECADE * np.log10(1 + analog.age))


RRAM = Rram()
