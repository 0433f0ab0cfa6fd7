"""Clamps, epsilons, gaps and ranges that lie far from a tensor's own grid."""

import numpy as np
import pytest
from onnx import numpy_helper

from pimdsl.errors import PimError, PimNote
from tests.frontend.models import as_array
from tests.frontend.test_logic import model_from
from tests.quantize.harness import decibels, quantized

RANDOM = np.random.default_rng(0)
W, V = RANDOM.normal(size=(2, 16, 8)).astype(np.float32)
UNIT = RANDOM.uniform(-1, 1, (8, 1, 16)).astype(np.float32)
COUNTS = RANDOM.integers(0, 4, UNIT.shape).astype(np.uint8)

FLOAT = "f = Cast <to = 1> (x)"
REQUANTIZED = "q = QuantizeLinear (t, s) y = DequantizeLinear (q, s)"


def precision(body, stack, calibrate=True, bits=8, **constants):
    """In dB, against onnxruntime."""
    samples = [{"x": each} for each in stack]
    model = model_from(body, samples[0])
    arrays = (numpy_helper.from_array(as_array(each), name) for name, each in constants.items())
    model.graph.initializer.extend(arrays)
    plans = quantized(model, samples if calibrate else None, activation_bits=bits, weight_bits=bits)
    return decibels(model, plans, samples[:3])


@pytest.mark.parametrize("curve", ["a = Tanh (x) t = Sub (c, a)", "a = Sin (x) t = Relu (a)"])
def test_the_quantiser_after_a_curve_says_nothing_of_its_input(curve):
    assert precision(f"{curve} {REQUANTIZED}", 4 * UNIT, c=1.0, s=1 / 128) > 30


def test_a_clamp_may_end_off_its_inputs_grid():
    assert precision(f"{FLOAT} y = Min (f, a)", COUNTS > 1, calibrate=False, a=0.1) > 80
    assert precision("y = Max (x, a)", UNIT, a=5.0) > 80
    assert precision("c = Clip (x, a, b) y = MatMul (c, w)", 100 * UNIT, a=-0.1, b=0.1, w=W) > 30


@pytest.mark.parametrize(("op", "factor", "constant"), [("Min", 100, 251), ("Add", 20_000, 1)])
def test_whole_numbers_stay_exact_between_the_steps_of_their_grid(op, factor, constant):
    body = f"n = Cast <to = 6> (x) a = Mul (n, k) b = {op} (a, c) y = Concat <axis = 0> (b, b)"
    assert precision(body, COUNTS, False, k=np.int32(factor), c=np.int32(constant)) == np.inf


def test_a_logarithm_keeps_its_epsilon():
    for calibrate in (False, True):
        assert precision(f"{FLOAT} a = Add (f, e) y = Log (a)", COUNTS, calibrate, e=1e-6) > 60
    assert precision("g = MatMul (x, w) a = Max (g, e) y = Log (a)", UNIT, e=1e-10, w=W) > 30


def test_entries_that_no_input_selects_take_no_bits_of_a_table():
    assert precision(f"{FLOAT} a = Mul (f, c) y = Exp (a)", COUNTS > 1, False, c=-10.0) > 60


def test_a_curve_is_not_flat_where_its_samples_are_small():
    body = "a = Gemm (x, w, b) y = Reciprocal (a)"
    assert precision(body, UNIT, w=30 * W, b=[-400.0] * 8) > 40


@pytest.mark.parametrize(("op", "sign"), [("Max", 1), ("Min", -1)])
def test_the_sides_of_an_extreme_may_lie_far_apart(op, sign):
    body = f"a = MatMul (x, w) b = MatMul (x, v) y = {op} (a, b)"
    assert precision(body, UNIT + 1, bits=16, w=W, v=V) > 80
    body = f"a = Add (x, c) b = Neg (x) y = {op} (a, b)"
    assert precision(body, UNIT, c=[0, sign * -1e9] * 8) > 40
    assert precision(f"y = {op} (x, c)", UNIT / 1e4, c=[sign * 1e4, sign * 2e4] * 8) > 80


def test_a_small_part_of_a_tensor_is_rounded_by_itself():
    body = "a = MatMul (x, w) large, small = Split <axis = 1, num_outputs = 2> (a)"
    body += " y1 = MatMul (large, v) y2 = MatMul (small, v)"
    assert precision(body, UNIT, w=W * np.float32([100] * 4 + [1] * 4), v=V[:4]) > 30


def test_a_guess_about_an_input_is_told():
    with pytest.warns(PimNote, match="'x' leads to an index, so it is rounded to whole numbers"):
        precision("i = Cast <to = 7> (x) y = Gather (w, i)", abs(UNIT), False, w=W)
    with pytest.warns(PimNote, match="'x' is rounded as if it took all that int16 holds"):
        precision(f"{FLOAT} y = MatMul (f, w)", COUNTS.astype(np.int16), False, w=W)


def test_an_output_that_rounding_ruins_is_told():
    with pytest.warns(PimNote, match="output 'y' is only .* dB above its error"):
        precision("a = Sub (x, c) y = MatMul (a, w)", UNIT + 1000, c=1000.0, w=W)


def test_nan_is_not_joined_as_zero():
    with pytest.raises(PimError, match="its constant holds NaN"):
        precision("y = Concat <axis = 1> (x, c)", UNIT, c=[[np.nan, 1]])
