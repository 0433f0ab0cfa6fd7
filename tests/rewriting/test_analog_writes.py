"""Analog errors on groups that are written while the program runs."""

import numpy as np
import pytest

from pimdsl.simulator.analog import AnalogSimulator
from tests.assembler import integer_image
from tests.rewriting.test_instructions import START, rewriting

# x holds an 8x4 matrix and then a vector. The same matrix is written, and used, twice.
ONCE = "xdef 0 8 4; xwr r0 0 0 8; mvmul r6 r7 8 0 0; st r4 r6 1 {} 12"
TEXT = f"setbw 8 24; {START}; sldi r7 32; ld r0 r2 0 0 40; {ONCE.format(0)}; {ONCE.format(12)}"
IMAGE = rewriting(integer_image(TEXT, x=40, y=8, y_bits=24)).image
X = np.random.default_rng(0).integers(-128, 128, (6, 40))
EXACT = np.tile(np.einsum("sr,src->sc", X[:, 32:], X[:, :32].reshape(-1, 8, 4)), 2)


def simulator(seed=0, calibration=None, **fields):
    return AnalogSimulator(IMAGE, IMAGE.chip.with_fields(fields), seed, calibration, measure=True)


def relative_error(outputs):
    return np.linalg.norm(outputs["y"] - EXACT) / np.linalg.norm(EXACT)


def test_cells_without_errors_are_exact():
    assert np.array_equal(simulator().run({"x": X})["y"], EXACT)


def test_each_write_of_each_sample_has_errors_that_follow_from_the_seed():
    errors = {"analog.programming_error": 0.05, "analog.read_noise": 0.005}
    chip = simulator(**errors)
    y = chip.run({"x": X})["y"]
    assert 0 < relative_error({"y": y}) < 0.5
    assert 5 < chip.losses.by_layer()[-1].snr_db < 60
    assert np.array_equal(simulator(**errors).run({"x": X[4]}, first_sample=4)["y"], y[4])
    assert not np.array_equal(simulator(seed=1, **errors).run({"x": X})["y"], y)

    alike = simulator(**{"analog.programming_error": 0.1}).run({"x": X[[0, 0]]})["y"]
    assert len({tuple(write) for write in alike.reshape(4, 4)}) == 4


def test_stuck_cells_stay_stuck():
    y = simulator(**{"analog.stuck_on": 0.1}).run({"x": X[[0, 0]]})["y"]
    assert len({tuple(write) for write in y.reshape(4, 4)}) == 1
    assert not np.array_equal(y[0], EXACT[0])


@pytest.mark.filterwarnings("ignore::pimdsl.PimNote")
def test_calibration_narrows_the_adcs():
    full = simulator(adc_resolution=4, **{"analog.adc_range": "full"})
    calibrated = simulator(0, {"x": X}, adc_resolution=4, **{"analog.adc_range": "calibrated"})
    assert relative_error(calibrated.run({"x": X})) < relative_error(full.run({"x": X})) / 2
