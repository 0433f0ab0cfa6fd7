"""The simulator against the model in plain loops, and against what must hold of any such model."""

import numpy as np
import pytest

from tests.analog.plain_model import PlainModel
from tests.analog.programs import analog, integers, one_mvmul


@pytest.mark.parametrize("seed", range(60))
def test_without_chance_the_results_are_those_of_plain_loops(seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    weight_bits, input_bits, width = pick(2, 5, 8, 12), pick(2, 7, 8, 11), pick(3, 128)
    fields = {
        "cell_precision": pick(1, 2, 3, 8),
        "dac_resolution": pick(1, 2, 3, 8),
        "dac_count": pick(3, 4, 128),
        "encoding": pick("differential", "offset"),
        "adc_range": pick("unit", "full", "ideal", 6, 17.3),
        "on_off_ratio": pick(np.inf, 11.3713),
        "wire_resistance": pick(0, 0, 70),
    }
    if fields["adc_range"] != "ideal":
        fields["adc_resolution"] = pick(2, 3, 5, 9)
    weights = integers(seed, weight_bits, pick(1, 4, 9), pick(1, 7))
    inputs = integers(seed + 1, input_bits, 3, len(weights))
    program = one_mvmul(weights, input_bits, weight_bits, crossbar_size=(128, width))
    crossbars = np.split(weights, range(width, weights.shape[1], width), axis=1)
    model = PlainModel(**fields)
    expected = [
        np.hstack([model.product(each, weight_bits, x, input_bits) for each in crossbars])
        for x in inputs
    ]
    assert np.abs(analog(program, inputs, **fields) - expected).max() <= 0.501


@pytest.mark.parametrize(
    "fields",
    [
        {"read_noise": 0.1, "adc_range": "ideal", "dac_resolution": 2},
        {"read_noise": 0.1, "dac_resolution": 2, "dac_count": 4, "adc_resolution": 4},
        {"read_noise": 0.5, "error_model": "proportional", "encoding": "offset"},
        {"read_noise": 0.1, "adc_range": "ideal", "on_off_ratio": 3, "wire_resistance": 300},
    ],
    ids=str,
)
def test_read_noise_is_as_if_each_cell_drew_its_own(fields):
    weights, x, random = integers(0, 4, 6, 4), integers(1, 4, 6), np.random.default_rng(0)
    theirs = np.array([PlainModel(**fields).product(weights, 4, x, 4, random) for _ in range(300)])
    ours = analog(one_mvmul(weights, 4, 4), np.tile(x, (3000, 1)), **fields)
    assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 0.25 * theirs.std(axis=0)).all()
    assert ours.std(axis=0).mean() == pytest.approx(theirs.std(axis=0).mean(), rel=0.07)


@pytest.mark.parametrize("error_model", ["independent", "proportional"])
def test_programming_error_has_the_size_of_the_plain_one_and_is_drawn_once(error_model):
    fields = {"programming_error": 0.1, "error_model": error_model, "adc_range": "ideal"}
    weights, x = np.tile(integers(0, 8, 8, 1), 1000), integers(1, 8, 8)
    theirs = PlainModel(**fields).product(weights, 8, x, 8, np.random.default_rng(0))
    ours, again = analog(one_mvmul(weights), np.stack([x, x]), **fields)
    assert (ours == again).all()
    assert ours.std() == pytest.approx(theirs.std(), rel=0.1)
    assert abs(ours.mean() - theirs.mean()) < 0.15 * theirs.std()
    assert (ours[:128] != ours[128:256]).mean() > 0.9, "each crossbar has errors of its own"


@pytest.mark.parametrize("encoding", ["differential", "offset"])
@pytest.mark.parametrize(("bits", "result_bits"), [(8, 32), (16, 48), (28, 64)])
def test_an_adc_that_is_wide_enough_is_exact(encoding, bits, result_bits):
    weights, inputs = integers(0, bits, 128, 20), integers(1, bits, 5, 128)
    weights[:, :2] = [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1]
    inputs[:2] = weights[:, :2].T
    program, enough = one_mvmul(weights, bits, bits, result_bits), 9 + (encoding != "offset")
    assert (
        analog(program, inputs, encoding=encoding, adc_resolution=enough) == inputs @ weights
    ).all()
    narrower = analog(program, inputs, encoding=encoding, adc_resolution=enough - 1)
    assert (narrower != inputs @ weights).any()


def test_a_fine_adc_rounds_as_plain_loops_do():
    weights, x = integers(0, 8, 128, 100), integers(1, 8, 128)
    fields = {"adc_range": 9000.3, "adc_resolution": 18, "cell_precision": 7, "encoding": "offset"}
    expected = PlainModel(**fields).product(weights, 8, x, 8)
    assert np.abs(analog(one_mvmul(weights), x, **fields) - expected).max() <= 0.501


def test_an_adc_that_could_clip_is_exact_where_it_does_not():
    weights, inputs = integers(0, 8, 128, 20), integers(1, 8, 5, 128)
    weights[:, 0] = 127
    results = analog(one_mvmul(weights), inputs)
    assert ((results == inputs @ weights).all(axis=0) == (np.arange(20) > 0)).all()


def test_stuck_cells_are_at_the_ends_of_the_range():
    program = one_mvmul(np.full((1, 1000), -1), weight_bits=2, result_bits=16)
    fields = {"stuck_off": 0.1, "stuck_on": 0.3, "on_off_ratio": 5}
    results = analog(program, [-127], encoding="offset", adc_range="ideal", **fields)
    weights, counts = np.unique(results - 128, return_counts=True)
    assert list(weights) == [-2, -1, 1]
    assert counts / 1000 == pytest.approx([0.1, 0.6, 0.3], abs=0.04)


@pytest.mark.parametrize("input_bits", [8, 24, 32])
@pytest.mark.parametrize("adc_range", ["ideal", "full"])
def test_read_noise_keeps_its_size_for_wide_inputs(input_bits, adc_range):
    """All bits of all 64 inputs are set, so each pass reads two cells in each row."""
    program = one_mvmul(np.zeros((64, 4), int), input_bits, 2, 56, activation_bits=input_bits)
    fields = {"read_noise": 0.01, "on_off_ratio": 2, "adc_range": adc_range, "dac_resolution": 1}
    if adc_range == "full":
        fields |= {"adc_resolution": 32}
    results = analog(program, np.full((200, 64), 2 ** (input_bits - 1) - 1), **fields)
    weight_per_conductance, squares_of_passes = 3 / (1 - 1 / 2), (4**input_bits - 1) / 3
    expected = 0.01 * weight_per_conductance * np.sqrt(2 * 64 * squares_of_passes)
    assert results.std() == pytest.approx(expected, rel=0.1)
