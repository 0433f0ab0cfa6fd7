"""Integer programs on analog crossbars. docs/analog.md has the model.

| Step | Module |
|---|---|
| a weight becomes conductances | `cells` |
| the cells miss them, drift, stick and fluctuate | `devices`, `errors` |
| the wires lose some of the current | `wires` |
| all of that, for an array group | `arrays` |
| DACs drive the rows, and ADCs read the columns | `converters`, `calibration` |
| the readings are added up | `products` |
"""

from pimdsl.simulator.analog.calibration import CALIBRATION_RUNS
from pimdsl.simulator.analog.devices import Device
from pimdsl.simulator.analog.losses import LayerLoss, Losses
from pimdsl.simulator.analog.settings import analog_chip, changes_values, require_analog
from pimdsl.simulator.analog.simulator import AnalogSimulator

__all__ = [
    "CALIBRATION_RUNS",
    "AnalogSimulator",
    "Device",
    "LayerLoss",
    "Losses",
    "analog_chip",
    "changes_values",
    "require_analog",
]
