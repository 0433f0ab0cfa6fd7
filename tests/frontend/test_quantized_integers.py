"""With integer values, quantised models keep their own scales."""

import os

import numpy as np
import onnx
import pytest

from pimdsl.compiler import lower
from pimdsl.interpreters import interpret
from pimdsl.reference import RUNTIME
from pimdsl.tools.reference import reference_outputs
from tests.frontend.models import (
    as_imported,
    as_instructions,
    assert_close,
    by_onnxruntime,
    node,
    random_inputs,
)
from tests.frontend.quantized_models import (
    LAYER_KINDS,
    MICROSOFT,
    QONNX,
    Input,
    Layers,
    by_qonnx_reference,
    layer,
    notes_of,
    quantized_by_onnxruntime,
    typed_model,
)
from tests.quantize.harness import quantized

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")

SEEDS = range(int(os.environ.get("PIMDSL_SEEDS", "1")))
BYTES = np.random.default_rng(0).integers(0, 256, (12, 12), np.uint8)
REALS = np.random.default_rng(1).standard_normal((12, 12), np.float32)


def as_integers(model, inputs, **options):
    """The plans on integers, of which later passes keep every bit."""
    return interpret(lower(model, "plans", values="integer", **options), inputs)


@pytest.mark.parametrize("kind", LAYER_KINDS)
def test_a_layer_is_within_a_step_of_onnxruntime(kind):
    forms = [(np.uint8, True), (np.int8, False), (np.uint8, False), (np.int8, True)]
    shares_off = []
    for seed in SEEDS:
        for place, (dtype, per_channel) in enumerate(forms):
            model, inputs = getattr(Layers([seed, place], dtype, per_channel), kind)()
            expected = by_onnxruntime(model, inputs)["y"]
            is_exact = expected.dtype == np.int32
            errors = np.abs(interpret(quantized(model), inputs)["y"].astype(np.int64) - expected)
            assert errors.max() <= (0 if is_exact else 1), (seed, dtype, per_channel)
            shares_off.append(errors.mean())
    assert np.mean(shares_off) < 0.05  # Rounding down, say, would be within a step too.


def test_elements_of_very_different_scales_fit_one_requantization():
    """Interpolation copies some elements, and gives others the fine scale of a weighted sum."""
    model, inputs = layer("Resize", Input(BYTES), None, [1.0, 1.5], mode="linear")
    actual = as_instructions(model, inputs, values="integer")["y"]
    np.testing.assert_allclose(actual, as_imported(model, inputs)["y"], atol=1)


def test_sums_beyond_float32_stay_exact():
    x, weight = np.full((1, 601), 255, np.uint8), np.full((601, 1), 127, np.int8)
    model, inputs = layer("MatMulInteger", Input(x), weight)
    assert as_instructions(model, inputs, values="integer")["y"].item() == 601 * 255 * 127


def test_a_network_of_qlinear_ops_needs_no_samples(tmp_path):
    model = quantized_by_onnxruntime(tmp_path, "QOperator", "QInt8", per_channel=True)
    inputs = random_inputs(model)
    assert_close(as_integers(model, inputs), by_onnxruntime(model, inputs), tolerance=0.01)


def test_a_dynamically_quantized_network_is_calibrated(tmp_path):
    model = quantized_by_onnxruntime(tmp_path, "dynamic")
    np.savez(tmp_path / "samples.npz", x=[random_inputs(model, seed)["x"] for seed in range(16)])
    inputs = random_inputs(model, seed=99)
    actual = as_integers(model, inputs, calibration=tmp_path / "samples.npz")
    assert_close(actual, by_onnxruntime(model, inputs), tolerance=0.03)


def quant(x, y, **attributes):
    operands = [x, "scale", "zero", "bits"]
    return node("Quant", operands, [y], domain=QONNX, signed=1, narrow=0, **attributes)


def bipolar(x, y):
    return node("BipolarQuant", [x, "scale"], [y], domain=QONNX)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (quant, lambda x, y: quant(x, y, rounding_mode="FLOOR")),
        (quant, lambda x, y: quant(x, y, rounding_mode="CEIL")),
        (bipolar, bipolar),
    ],
    ids=["floor", "ceil", "bipolar"],
)
def test_qonnx_networks_are_exact_where_sums_are_whole_steps(first, second):
    nodes = [first("x", "a"), first("w", "v"), node("MatMul", ["a", "v"], ["sums"])]
    nodes += [second("sums", "b"), node("MatMul", ["b", "v"], ["y"])]
    inputs, constants = {"x": REALS}, {"w": REALS.T / 3, "scale": 0.25, "zero": 1.0, "bits": 5.0}
    model = typed_model(nodes, inputs, constants)
    assert_close(as_integers(model, inputs), by_qonnx_reference(model, inputs), tolerance=0)


def test_a_note_says_when_the_models_integers_are_too_wide_for_the_chip():
    model, inputs = layer("MatMulInteger", Input(BYTES), BYTES // 2, Input(BYTES[0, :1]))
    (note,) = notes_of(lambda: as_integers(model, inputs))
    assert "--activation-bits 9 keeps it exact" in note
    actual = as_integers(model, inputs, activation_bits=9)
    assert_close(actual, by_onnxruntime(model, inputs), tolerance=0)


@pytest.mark.parametrize("zero", [None, np.int8(-3)])
def test_the_reference_does_not_saturate_on_signed_weights(tmp_path, zero):
    x, weight = np.full((2, 32), 255, np.uint8), np.full((32, 16), 127, np.int8)
    for model, inputs in (
        layer("MatMulInteger", Input(x), weight, None, zero),
        layer("DynamicQuantizeMatMul", Input(x.astype("f4")), weight, 1.0, zero, domain=MICROSOFT),
    ):
        onnx.save(model, tmp_path / "model.onnx")
        source, (outputs,) = reference_outputs(tmp_path / "model.onnx", [inputs])
        assert source == RUNTIME
        assert (outputs["y"] == 32 * 255 * (127 - int(zero or 0))).all()


@pytest.mark.parametrize("quantizer", [quant, bipolar])
def test_an_input_that_is_scaled_before_its_quantizer_needs_no_samples(quantizer):
    nodes = [node("Mul", ["x", "gain"], ["a"]), node("Sub", ["mean", "a"], ["b"])]
    constants = {"gain": REALS[0], "mean": 0.3, "scale": 0.125, "zero": 1.0, "bits": 5.0}
    model = typed_model([*nodes, quantizer("b", "y")], inputs := {"x": REALS}, constants)
    assert_close(as_integers(model, inputs), by_qonnx_reference(model, inputs), tolerance=0)


def test_weights_with_a_zero_point_stay_exact_before_a_float_output():
    operands = Input(BYTES), 0.1, BYTES[0, 0], BYTES, 0.2, np.uint8(40)
    model, inputs = layer("QGemm", *operands, domain=MICROSOFT)
    assert_close(as_integers(model, inputs), as_imported(model, inputs), tolerance=1e-6)


def test_a_note_says_when_the_models_weights_are_too_wide_for_the_chip():
    model, inputs = layer("MatMulInteger", Input(BYTES), BYTES // 2)
    (note,) = notes_of(lambda: as_integers(model, inputs, weight_bits=4))
    assert "--weight-bits 7 keeps them exact" in note
