"""Device models: what conductances cells have, once they are programmed and have aged.

Another package adds one with an entry point in the group `pimdsl.devices`, which names a `Device`.
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from pimdsl.errors import PimError
from pimdsl.plugins import load_plugin, plugin_names
from pimdsl.simulator.analog.errors import deviations
from pimdsl.simulator.machine import Array
from pimdsl.target.analog import AnalogConfig
from pimdsl.target.fields import suggestion

ENTRY_POINT_GROUP = "pimdsl.devices"


class Device(ABC):
    """A kind of cell. Stuck cells, read noise, wires and converters come on top of any kind."""

    continuous: ClassVar[bool] = False
    """Whether a pair of cells holds a whole weight, rather than each cell a digit."""

    reads: ClassVar[tuple[str, ...]] = ()
    """Which of `programming_error`, `error_model` and `age` it heeds. The others get a note."""

    @abstractmethod
    def conductances(self, targets: Array, analog: AnalogConfig, random: Generator) -> Array:
        """What the cells that were programmed to `targets` have at `analog.age`.

        Both are in units of the greatest conductance, and a result below 0 counts as 0. All chance
        must come from `random`, which starts the same for the same cells at any age.
        """


class Generic(Device):
    """Cells that miss their targets by a normal error, and then keep their conductances."""

    reads = ("programming_error", "error_model")

    def conductances(self, targets: Array, analog: AnalogConfig, random: Generator) -> Array:
        if not analog.programming_error:
            return targets
        sigma = deviations(targets, analog.programming_error, analog)
        return targets + sigma * random.standard_normal(targets.shape)


class PhaseChange(Device):
    """Phase-change memory, as Nandakumar et al. (ICECS 2019) fitted it to measurements."""

    continuous = True
    reads = ("age",)

    _GREATEST_MICROSIEMENS = 25.0
    _FIRST_READ_SECONDS = 20.0  # after the programming pulse; this is the age 0
    _READ_SECONDS = 250e-9

    def conductances(self, targets: Array, analog: AnalogConfig, random: Generator) -> Array:
        seconds = analog.age + self._FIRST_READ_SECONDS
        programmed = self._programmed(targets, random)
        exponents = self._drift_exponents(targets, random)
        drifted = programmed * (seconds / self._FIRST_READ_SECONDS) ** -exponents
        # A cell keeps its error and its exponent for life, but each age has noise of its own.
        at_age = np.random.default_rng([int(random.integers(2**63)), *seconds.as_integer_ratio()])
        sigma = self._flicker(programmed, seconds)
        return drifted * (1 + sigma * at_age.standard_normal(targets.shape))

    def _programmed(self, targets: Array, random: Generator) -> Array:
        sigma = (0.26348 + 1.9650 * targets - 1.1731 * targets**2) / self._GREATEST_MICROSIEMENS
        return np.maximum(targets + sigma * random.standard_normal(targets.shape), 0)

    @staticmethod
    def _drift_exponents(targets: Array, random: Generator) -> Array:
        logarithms = np.log(np.maximum(targets, 1e-7))  # far below where both fits are clipped
        mean = np.clip(0.0244 - 0.0155 * logarithms, 0.049, 0.1)
        sigma = np.clip(-0.0059 - 0.0125 * logarithms, 0.008, 0.045)
        return np.abs(mean + sigma * random.standard_normal(targets.shape))

    def _flicker(self, programmed: Array, seconds: float) -> Array:
        """The relative deviation of 1/f noise, over all frequencies from the age to one read."""
        strength = np.minimum(0.0088 / np.maximum(programmed**0.65, 0.001), 0.2)
        return strength * math.sqrt(
            math.log((seconds + self._READ_SECONDS) / (2 * self._READ_SECONDS))
        )


_BUILT_IN: dict[str, Device] = {"generic": Generic(), "pcm": PhaseChange()}


def device_named(name: str) -> Device:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if name in (others := plugin_names(ENTRY_POINT_GROUP)):
        return load_plugin(ENTRY_POINT_GROUP, name, Device)
    names = [*_BUILT_IN, *others]
    hint = suggestion(name, names) or f"; the devices are {', '.join(names)}"
    raise PimError(f"analog.device: there is no device model {name!r}{hint}")
