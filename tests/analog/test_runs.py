"""Whole programs: seeds and batches, saturation, calibration, losses, and the command."""

import math
import pickle
from dataclasses import replace

import numpy as np
import onnx
import pytest

import pimdsl
from pimdsl import PimError, PimNote
from pimdsl.simulator import values
from pimdsl.simulator.analog import AnalogSimulator, Losses
from tests.analog.programs import analog, integers, one_mvmul
from tests.assembler import image_of, integer_image

WEIGHTS, INPUTS = integers(0, 8, 64, 10), integers(1, 8, 40, 64)
PRODUCT = one_mvmul(WEIGHTS)
IMAGES = np.random.default_rng(0).standard_normal((7, 1, 2, 4, 4), "f4")


@pytest.fixture(scope="module")
def network():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        net (float[1,2,4,4] x) => (float[1,5] y) {
          [first] c = Conv<pads = [1, 1, 1, 1]>(x, w)
          r = Relu(c)
          f = Flatten(r)
          [second] s = MatMul(f, v)
          y = Softmax(s)
        }""")
    random = np.random.default_rng(1)
    arrays = [random.standard_normal(shape, "f4") / 4 for shape in [(3, 2, 3, 3), (48, 5)]]
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, arrays, "wv"))
    return pimdsl.compile(model, values="integer", calibration={"x": IMAGES}, cores=4)


def simulator(program, seed=0, calibration=None, measure=True, **fields):
    chip = program.image.chip.with_fields(fields)
    return AnalogSimulator(program.image, chip, seed, calibration, measure)


@pytest.mark.parametrize(
    "fields",
    [
        {"programming_error": 0.02, "stuck_on": 0.01, "adc_range": "ideal"},
        {"read_noise": 0.02, "adc_range": "ideal", "dac_resolution": 3},
        {"read_noise": 0.02, "programming_error": 0.02, "dac_count": 16, "adc_resolution": 4},
        {"read_noise": 0.02, "device": "pcm", "adc_range": "calibrated", "wire_resistance": 1},
    ],
    ids=str,
)
def test_results_follow_from_the_seed_and_the_samples_number(network, fields, monkeypatch):
    def run(seed, *batches, **options):
        each = simulator(network, seed, {"x": IMAGES}, **options, **fields)
        outputs = [each.run({"x": IMAGES[a:b]}, first_sample=a)["y"] for a, b in batches]
        return np.concatenate(outputs), each.losses

    whole, losses = run(1, (0, 7))
    (later, later_losses), (earlier, earlier_losses) = run(1, (3, 7)), run(1, (0, 1), (1, 3))
    assert (np.concatenate([earlier, later]) == whole).all()
    merged = Losses() + pickle.loads(pickle.dumps(later_losses)) + earlier_losses
    assert merged.by_layer() == losses.by_layer()
    assert (run(2, (0, 7), measure=False)[0] != whole).any()
    monkeypatch.setattr(values, "BLOCK_SAMPLES", 4)  # which leaves the second block short
    in_blocks, block_losses = run(1, (0, 7))
    assert (in_blocks == whole).all() and block_losses.by_layer() == losses.by_layer()


def test_replicas_have_errors_of_their_own_and_each_read_has_its_own_noise():
    text = """
        sldi r0 0; sldi r1 1024; sldi r2 0; sldi r3 512; sldi r4 0; sldi r5 2048; ld r2 r0 0 0 64
        setbw 8 32; mvmul r3 r2 8 0 0; st r4 r3 0 0 40; mvmul r3 r2 8 0 0; st r4 r3 1 40 40
        mvmul r3 r2 8 0 1; st r4 r3 1 80 40
    """
    image = integer_image(text, matrices=[WEIGHTS], x=64, y=30, y_bits=32)
    cores = (replace(image.cores[0], groups=(0, 0)),)
    program = pimdsl.Program(replace(image, cores=cores))
    first, again, replica = analog(program, INPUTS[0], programming_error=0.05).reshape(3, -1)
    assert (first == again).all() and (first != replica).all()
    first, again, _ = analog(program, INPUTS[0], read_noise=0.05).reshape(3, -1)
    assert (first != again).all()


def test_a_result_that_does_not_fit_saturates():
    exact = INPUTS @ WEIGHTS
    results = analog(one_mvmul(WEIGHTS, result_bits=17), INPUTS, adc_range="ideal")
    assert (results == exact.clip(-(2**16), 2**16 - 1)).all() and (results != exact).any()
    text = "sldi r0 0; sldi r1 1024; sldi r2 0; sldi r4 0; sldi r5 2048; ld r2 r0 0 0 3;"
    doubling = pimdsl.Program(
        integer_image(text + "vvadd r2 r2 r2 0 0 3; st r4 r2 0 0 3", x=3, y=3)
    )
    assert list(analog(doubling, [-100, 5, 100])) == [-128, 10, 127]
    with pytest.raises(PimError, match="overflows 8 bits"):
        doubling.run({"x": [-100, 5, 100]})


def test_a_network_is_exact_without_errors_and_runs_with_the_worst(network):
    assert (analog(network, IMAGES, adc_resolution=10) == network.run({"x": IMAGES})["y"]).all()
    shares = analog(network, IMAGES, programming_error=1, stuck_on=0.5, adc_range="ideal")
    assert shares.sum(axis=-1) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("encoding", ["differential", "offset"])
def test_calibration_is_about_as_good_as_the_best_single_range(encoding):
    weights = (np.random.default_rng(0).standard_normal((64, 30)) * 25).astype(int)
    program, typical = one_mvmul(weights), {"x": integers(2, 8, 32, 64)}

    def error(**fields):
        results = analog(program, INPUTS, encoding=encoding, adc_resolution=4, **fields)
        return np.sqrt(np.square(results - INPUTS @ weights).mean())

    best = min(error(adc_range=each) for each in np.geomspace(4, 200, 20))
    assert error(adc_range="calibrated", calibration=typical) < 1.1 * best


def test_a_calibrated_adc_with_a_code_for_each_level_is_exact():
    results = analog(PRODUCT, INPUTS, adc_range="calibrated", calibration={"x": INPUTS})
    assert (results == INPUTS @ WEIGHTS).all()


def test_the_losses_of_one_product_are_those_of_its_outputs():
    weights, inputs = np.array([[3, 1], [3, 0]]), np.array([[-2, -2], [-1, -2], [-1, -1], [1, 1]])
    each = simulator(one_mvmul(weights, 2, 4), adc_resolution=3)
    exact = inputs @ weights
    error = np.square(each.run({"x": inputs})["y"] - exact).sum()
    [loss] = each.losses.by_layer()
    decibels = 10 * math.log10(np.square(exact - exact.mean(axis=0)).sum() / error)
    assert loss.snr_db == loss.own_snr_db == pytest.approx(decibels, abs=0.001)
    # Of 4 samples, 2 passes, 2 digits and 2 columns, three sums of 3 + 3 pass the code 3.
    assert (loss.conversions, loss.clipped, each.losses.clipped) == (32, 3 / 32, 3 / 32)


def test_a_later_layer_inherits_the_errors_of_an_earlier_one(network):
    noisy, exact = simulator(network, programming_error=0.02), simulator(network, adc_resolution=10)
    for each in (noisy, exact):
        each.run({"x": IMAGES})
    first, second = noisy.losses.by_layer()
    assert (first.layer, second.layer) == ("first", "second")
    assert first.snr_db == first.own_snr_db and second.snr_db < second.own_snr_db
    assert [(x.snr_db, x.conversions) for x in exact.losses.by_layer()] == [
        (math.inf, x.conversions) for x in (first, second)
    ]


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        ({"age": 100}, "analog.age has no effect on analog.device=generic"),
        ({"device": "pcm", "programming_error": 0.1}, "programming_error has no effect on"),
        ({"device": "pcm", "on_off_ratio": 10}, "on_off_ratio has no effect on"),
        ({"device": "pcm", "drift_compensation": True}, "while analog.age is 0"),
        ({"error_model": "proportional"}, "without analog.programming_error"),
        ({"on_resistance": 5}, "while analog.wire_resistance is 0"),
        ({"adc_range": "ideal", "adc_resolution": 4}, "adc_resolution has no effect"),
        ({"calibration": {"x": INPUTS}}, "without analog.adc_range=calibrated"),
    ],
)
def test_a_setting_without_effect_gets_a_note(fields, note):
    with pytest.warns(PimNote, match=note) as notes:
        analog(PRODUCT, INPUTS[0], **fields)
    assert len(notes) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--seed 1", "add --analog"),
        ("--set analog.read_noise=0.1", "add --analog"),
        ("--analog --seed=-1", "from 0 up"),
        ("--analog --set adc_count=1", "adc_count does not change a run's values"),
        ("--analog --set adc_resolution=1", "has no code but 0"),
        ("--analog --set cell_precision=40", "at most 32"),
        ("--analog --set dac_count=200", "at most the crossbar's rows"),
        ("--analog --set analog.device=pmc", "did you mean 'pcm'"),
        ("--analog --set analog.adc_range=calibrated", "--calibration"),
    ],
)
def test_a_bad_command(flags, message, pimdsl_cli, tmp_path):
    PRODUCT.save(tmp_path / "net")
    np.save(tmp_path / "x.npy", INPUTS)
    files = tmp_path / "net", "--input", tmp_path / "x.npy", "-o", tmp_path / "y.npz"
    outcome = pimdsl_cli("run", *files, *flags.split())
    assert outcome.status and message in outcome.err and not (tmp_path / "y.npz").exists()


def test_the_command_takes_the_chips_own_settings_and_its_flags(pimdsl_cli, tmp_path):
    one_mvmul(WEIGHTS, read_noise=0.05, adc_range="calibrated").save(tmp_path / "net")
    np.save(x := tmp_path / "x.npy", INPUTS)
    flags = "--analog", "--seed", 7, "--set", "adc_resolution=5", "--calibration", x
    outcome = pimdsl_cli("run", tmp_path / "net", "--input", x, *flags, "-o", tmp_path / "y.npz")
    assert (outcome.status, outcome.err) == (0, "")
    fields = {"read_noise": 0.05, "adc_range": "calibrated", "adc_resolution": 5}
    expected = analog(PRODUCT, INPUTS, 7, {"x": INPUTS}, **fields)
    assert (np.load(tmp_path / "y.npz")["y"] == expected).all()


def test_bad_arguments():
    with pytest.raises(PimError, match="compile it with --values integer"):
        pimdsl.Program(image_of("")).run({}, analog=True)
    with pytest.raises(PimError, match="only a run with analog=True"):
        PRODUCT.run({"x": INPUTS}, seed=1)
    with pytest.raises(PimError, match="seed must be a whole number"):
        analog(PRODUCT, INPUTS, seed=1.5)
