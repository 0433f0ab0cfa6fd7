"""What a user is told when a model cannot be quantised as it is."""

import numpy as np
import pytest

import pimdsl
from tests.frontend.models import model_of, node, one_op

LAYER = one_op("MatMul", [1, 3], np.float32([[0.3], [-0.7], [1.1]]))
TWO_INPUTS = model_of([node("Add", ["left", "right"], ["y"])], {"left": [2], "right": [2]})
SAMPLES = np.random.default_rng(0).standard_normal((8, 3))


def compiled(model=LAYER, calibration=None, **options):
    return pimdsl.compile(model, values="integer", calibration=calibration, **options)


def test_without_samples_the_error_says_what_to_give():
    with pytest.raises(pimdsl.PimError, match=r"--calibration FILE\.npz.* of 'x' as Nx1x3"):
        compiled()


def test_samples_may_have_the_batch_axis_or_not(tmp_path):
    np.savez(tmp_path / "samples.npz", images=SAMPLES[:, None], labels=np.arange(8))
    programs = compiled(LAYER, {"x": SAMPLES}), compiled(LAYER, tmp_path / "samples.npz")
    first, second = (program.run({"x": SAMPLES[:1]})["y"] for program in programs)
    assert first == second == pytest.approx(SAMPLES[0] @ [0.3, -0.7, 1.1], abs=0.05)


@pytest.mark.parametrize(
    ("model", "samples", "message"),
    [
        (LAYER, {"x": SAMPLES.T}, "input 'x' needs N samples as Nx1x3 or Nx3, not 3x8"),
        (LAYER, {"x": SAMPLES[:0]}, "input 'x' has no samples"),
        (LAYER, {"x": [[0, 0, 0], [1, np.nan, 1]]}, "sample 1 of 'x' holds NaN"),
        (LAYER, {"x": [["a", "b", "c"]]}, "must be real numbers"),
        (LAYER, "missing.npz", "missing.npz"),
        (TWO_INPUTS, {"left": [[0, 1]], "rigth": [[0, 1]]}, "input 'right'.*'rigth'"),
        (TWO_INPUTS, {"left": [[0, 1]], "right": [[0, 1]] * 2}, "equally many samples"),
    ],
)
def test_bad_samples(model, samples, message):
    with pytest.raises(pimdsl.PimError, match=message):
        compiled(model, samples)


@pytest.mark.filterwarnings("ignore::pimdsl.PimNote")
@pytest.mark.parametrize("option", ["activation_bits", "weight_bits"])
@pytest.mark.parametrize("bits", [1, 17])
def test_a_width_out_of_range(option, bits):
    with pytest.raises(pimdsl.PimError, match=f"--{option.replace('_', '-')} from 2 to 16"):
        compiled(LAYER, {"x": SAMPLES}, **{option: bits})


def test_an_infinite_weight_is_placed():
    with pytest.raises(pimdsl.PimError, match=r"(?s)only.*weight holds NaN or infinity"):
        compiled(one_op("MatMul", [1, 3], [[np.inf], [0], [1]]), {"x": SAMPLES})


def test_samples_without_integer_values_are_a_mistake():
    with pytest.raises(pimdsl.PimError, match="--values integer"):
        pimdsl.compile(LAYER, calibration={"x": SAMPLES})


def test_an_input_that_is_always_zero_still_compiles():
    with pytest.warns(pimdsl.PimNote, match="the samples of 'x' are all 0"):
        assert compiled(LAYER, {"x": np.zeros((4, 3))}).run({"x": [[0, 0, 0]]})["y"] == 0
