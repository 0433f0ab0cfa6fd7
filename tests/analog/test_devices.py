import math

import numpy as np
import pytest

from pimdsl import PimError
from pimdsl.simulator.analog import Device, devices
from pimdsl.target.analog import AnalogConfig
from tests.analog.programs import analog, integers, one_mvmul

YEAR = 3e7


def pcm(target, age, cells=200_000):
    targets, random = np.full(cells, target), np.random.default_rng(0)
    return devices.device_named("pcm").conductances(targets, AnalogConfig(age=age), random)


@pytest.mark.parametrize("age", [0.0, 3600.0, YEAR])
@pytest.mark.parametrize("r", [0.15, 0.5, 1.0])
def test_pcm_has_the_mean_and_spread_of_its_formulas(r, age):
    t = age + 20
    sigma = (0.26348 + 1.9650 * r - 1.1731 * r**2) / 25
    mu = min(max(0.0244 - 0.0155 * math.log(r), 0.049), 0.1)
    s = min(max(-0.0059 - 0.0125 * math.log(r), 0.008), 0.045)
    read = 0.0088 / r**0.65 * math.sqrt(math.log((t + 250e-9) / 500e-9))
    # Drift is log-normal, and the three factors are nearly independent.
    drift_variance = (s * math.log(t / 20)) ** 2
    mean = r * (t / 20) ** -mu * math.exp(drift_variance / 2)
    spread = math.sqrt((1 + (sigma / r) ** 2) * math.exp(drift_variance) * (1 + read**2) - 1)
    cells = pcm(r, age)
    assert cells.mean() == pytest.approx(mean, rel=0.003)
    assert cells.std() == pytest.approx(mean * spread, rel=0.02)


def test_a_pcm_cell_keeps_its_programming_error_and_has_new_noise_at_each_age():
    programming, reading = (1.05538 / 25) ** 2, 0.0088**2 * math.log(20 / 500e-9)
    correlation = np.corrcoef(pcm(1.0, 0.0), pcm(1.0, 0.001))[0, 1]
    assert correlation == pytest.approx(programming / (programming + reading), abs=0.01)


def test_pcm_drifts_and_compensation_restores_the_scale():
    weights = np.tile([[100], [-100]], (4, 100))
    inputs = np.where(np.eye(8), 127, -128)

    def gain(**fields):
        results = analog(one_mvmul(weights), inputs, device="pcm", adc_range="ideal", **fields)
        return ((results + 128 * weights.sum(axis=0)) / (255 * weights)).mean()

    assert gain() == pytest.approx(1, abs=0.01)
    assert gain(age=YEAR) == pytest.approx((YEAR / 20) ** -0.049, abs=0.01)
    assert gain(age=YEAR, drift_compensation=True) == pytest.approx(gain(), abs=1e-4)


def run_on(monkeypatch, conductances, continuous=False, **fields):
    members = {"conductances": conductances, "continuous": continuous, "reads": ("age",)}
    monkeypatch.setitem(devices._BUILT_IN, "theirs", type("Theirs", (Device,), members)())
    weights, inputs = integers(0, 8, 6, 5), integers(1, 8, 3, 6)
    results = analog(one_mvmul(weights), inputs, device="theirs", adc_range="ideal", **fields)
    return np.abs(results - inputs @ weights).max()


@pytest.mark.parametrize("fields", [{}, {"continuous": True}, {"encoding": "offset"}], ids=str)
def test_compensation_undoes_a_drift_that_all_cells_share(fields, monkeypatch):
    def fading(_, targets, analog, __):
        return targets / (1 + analog.age)

    assert run_on(monkeypatch, fading, age=1, **fields) > 100
    assert run_on(monkeypatch, fading, age=1, drift_compensation=True, **fields) == 0


@pytest.mark.parametrize(
    ("conductances", "fields", "message"),
    [
        (lambda *_: 1 / 0, {}, "the device 'theirs' fails: division by zero"),
        (lambda *_: [1.0], {}, "one finite conductance for each target"),
        (lambda _, targets, *__: targets + np.nan, {}, "one finite conductance"),
        (lambda *_: 0, {"continuous": True, "encoding": "offset"}, "must be differential"),
    ],
)
def test_a_faulty_device_is_named(conductances, fields, message, monkeypatch):
    with pytest.raises(PimError, match=message):
        run_on(monkeypatch, conductances, **fields)


def test_a_device_that_extends_the_generic_one_has_its_own_errors(monkeypatch):
    class Halving(devices.Generic):
        def conductances(self, targets, analog, random):
            return super().conductances(targets, analog, random) / 2

    monkeypatch.setitem(devices._BUILT_IN, "halving", Halving())
    program = one_mvmul(np.array([[10]]))
    assert analog(program, [0], device="halving", adc_range="ideal") == 5 * 128 - 10 * 128
