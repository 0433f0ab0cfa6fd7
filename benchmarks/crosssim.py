"""Times CrossSim on one product, in an interpreter that has it: crosssim.py IN.npz SETTINGS OUT.npz

The product is set up as our default chip has it: 8-bit weights in pairs of 2-bit cells, 8-bit
inputs a bit at a time, and a conversion for each digit and pass over the ADC's full range.
"""

import json
import sys
import time
from typing import Any

import numpy as np
from simulator import AnalogCore, CrossSimParameters
from simulator.parameters.core_parameters import BitSlicedCoreStyle, CoreStyle
from simulator.parameters.xbar_parameters import ADCRangeLimits, ParasiticParameters

_DIGITS = 4
_ON_RESISTANCE = 10_000


def _parameters(settings: dict[str, Any]) -> CrossSimParameters:
    parameters = CrossSimParameters()
    core, crossbar = parameters.core, parameters.xbar
    core.style, core.weight_bits = CoreStyle.BITSLICED, 8
    core.bit_sliced.style, core.bit_sliced.num_slices = BitSlicedCoreStyle.BALANCED, _DIGITS
    for mapping, limits in (
        (core.mapping.weights, (-127, 127)),
        (core.mapping.inputs.mvm, (0, 255)),
    ):
        mapping.clipping, mapping.percentile, (mapping.min, mapping.max) = True, None, limits

    dac = crossbar.dac.mvm
    dac.model, dac.bits, dac.signed, dac.input_bitslicing = "QuantizerDAC", 8, False, True
    crossbar.adc.mvm.model = "SignMagnitudeADC"  # which replaces the section
    adc = crossbar.adc.mvm
    adc.bits, adc.signed, adc.adc_per_ibit = 8, True, True
    adc.adc_range_option = ADCRangeLimits.MAX

    device = crossbar.device
    device.cell_bits = 2
    device.Rmin, device.Rmax = _ON_RESISTANCE, _ON_RESISTANCE * settings["on_off_ratio"]
    if sigma := settings.get("read_noise"):
        noise = device.read_noise
        noise.enable, noise.model, noise.magnitude = True, "NormalIndependentDevice", sigma
    if ohms := settings.get("wire_resistance"):
        ParasiticParameters.disable_slices = [False] * _DIGITS  # 3.2.0 reads it, but has none
        wires = crossbar.array.parasitics
        wires.enable, wires.Rp_row, wires.Rp_col = True, ohms, ohms
    return parameters


def main(given: str, settings: str, results: str) -> None:
    arrays = np.load(given)
    weights, inputs = (arrays[name].astype(np.float64) for name in ("weights", "inputs"))
    parameters, seconds = _parameters(json.loads(settings)), []
    for _ in range(arrays["repeats"]):
        start = time.process_time()
        sums = AnalogCore(weights.T, parameters) @ (inputs.T + 128)
        seconds.append(time.process_time() - start)
    np.savez(results, outputs=sums.T - 128 * weights.sum(axis=0), seconds=min(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
