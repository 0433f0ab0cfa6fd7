"""Whole numbers, comparisons and masks with integer values."""

import numpy as np
import pytest

from pimdsl.compiler import lower
from pimdsl.errors import PimError, PimNote
from pimdsl.interpreters import interpret
from tests.frontend.models import as_plans, by_onnxruntime
from tests.frontend.test_logic import assert_equal, compiled, model_from, stack_of


def on_integers(model, inputs, calibrate=False):
    samples = stack_of(inputs) if calibrate else None
    return interpret(lower(model, "plans", values="integer", calibration=samples), inputs)


def assert_exact(body, inputs, constants="", calibrate=False):
    model = model_from(body, inputs, constants)
    assert_equal(on_integers(model, inputs, calibrate), by_onnxruntime(model, inputs))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64"])
def test_integer_arithmetic_is_exact_with_no_samples(dtype):
    a, b = np.random.default_rng(0).integers(0 if dtype[0] == "u" else -2000, 2000, (2, 200))
    body = " ".join(f"y{n} = {n} (a, b)" for n in ("Add", "Sub", "Mul", "Less", "Equal"))
    body += """ y1 = Div (a, k) y2 = Mod (yMul, k) y3 = Cast <to = 3> (a) y4 = ArgMax (yMul)
        y5 = Concat <axis = 0> (yMul, k, a) y6 = Cast <to = 9> (a)"""
    if dtype != "int64":  # onnxruntime has few ops for these types
        body = body.replace("y4 = ArgMax (yMul)", "")
    inputs = {"a": a.astype(dtype), "b": b.astype(dtype)}
    assert_exact(body, inputs, f"{dtype}[1] k = {{101}}")


def test_division_by_a_run_time_integer():
    random = np.random.default_rng(0)
    b = random.integers(1, 2 ** random.integers(1, 24, 300)) * random.choice([-1, 1], 300)
    assert_exact("y = Mod (a, b)", {"a": random.integers(-(2**23), 2**23, 300), "b": b})


def test_wide_integers_are_moved_and_chosen_exactly_or_refused():
    inputs = {"n": np.int64([[2**31 - 1, 2**31 - 2, -(2**31)]]), "c": np.bool_([1, 0, 1])}
    body = """t = Transpose (n) y1 = Concat <axis = 0> (t, t) y2 = ArgMin <axis = 0> (t)
        y3 = ReduceMax (n) d = Not (c) y4 = Xor (c, d) y5 = Where (d, n, k) y6 = Min (n, k)"""
    model = model_from(body, inputs, "int64[3] k = {7, 70001, -9}")
    program = compiled(model, values="integer")
    assert_equal(program.run(inputs), by_onnxruntime(model, inputs))
    with pytest.raises(PimError, match="which the 32 bits of its port cannot hold"):
        program.run(inputs | {"n": inputs["n"] + 1})


def test_a_wide_input_needs_samples_only_where_it_would_be_rounded():
    inputs, constants = {"n": np.int64([-4, 1, 9])}, "float k = {0.25}, int64 one = {1}"
    body = "c = Less (n, one) m = Where (c, one, n) f = Cast <to = 1> (m) y1 = Mul (f, k)"
    assert_exact(body, inputs, constants)
    with pytest.raises(PimError, match="the range of input 'n'"):
        assert_exact(f"{body} y2 = Mul (y1, y1)", inputs, constants)


def test_rounding_and_comparing_on_a_grid():
    body = "x = DequantizeLinear (q, step) "
    body += " ".join(f"y{n} = {n} (x)" for n in ("Floor", "Ceil", "Round", "Sign", "IsInf"))
    body += """ y1 = Cast <to = 6> (x) y2 = GreaterOrEqual (x, k) r = Relu (x) y3 = Equal (r, k)
        y4 = ThresholdedRelu (x) y5 = Less (r, x) y6 = Hardmax (r)"""
    inputs = {"q": np.arange(-128, 128).astype(np.int8)}
    assert_exact(body, inputs, "float step = {0.125}, float[3,1] k = {0, 0.3, -2.5}")


def test_the_greatest_sum_of_a_layer_is_found():
    random = np.random.default_rng(0)
    weights = random.integers(-127, 128, (4, 300)) * random.uniform(0.5, 1, 300)
    constants = f"float[4,300] w = {{{','.join(map(str, weights.ravel()))}}}"
    inputs = {"x": random.normal(size=(40, 4)).astype(np.float32)}
    model = model_from("y1 = MatMul (x, w) y2 = ArgMax <axis = 1> (y1)", inputs, constants)
    found = on_integers(model, inputs, calibrate=True)
    np.testing.assert_array_equal(found["y2"][:, 0], found["y1"].argmax(1))


_INVERTED = "f = Cast <to = 1> (m) i = Sub (one, f)"
MASKS = {
    "added": f"{_INVERTED} b = Mul (i, low) t = Add (s, b)",
    "chosen": "c = Cast <to = 9> (m) t = Where (c, s, low)",
    "chosen, then added": "c = Cast <to = 9> (m) b = Where (c, zero, low) t = Add (s, b)",
    "filled": f"{_INVERTED} c = Cast <to = 9> (i) b = Where (c, low, i) t = Add (s, b)",
    "constant": "t = Where (causal, s, low)",
    "constant, then added": f"""{_INVERTED} b = Mul (i, low) u = Where (causal, s, low)
        t = Add (u, b)""",
    "twice": """c = Cast <to = 9> (m) b = Where (causal, zero, low) u = Add (s, b)
        t = Where (c, u, low)""",
    "joined": """c = Cast <to = 9> (m) a = Where (causal, zero, low) b = Where (c, a, low)
        e = Equal (b, low) d = Where (e, low, b) u = Add (s, d) t = Max (u, low)""",
}


@pytest.mark.filterwarnings("ignore:the samples of 'm' hold only 0 and 1")
@pytest.mark.parametrize(
    ("name", "low"),
    [(name, "-3.4028235e38") for name in MASKS]
    + [("chosen", "-inf")]
    + [("constant, then added", "-1e9"), ("twice", "-1e4"), ("joined", "-inf")],
)
def test_a_mask_before_a_softmax_costs_no_precision(name, low):
    x = np.random.default_rng(0).integers(-127, 128, (2, 3, 4)).astype(np.int8)
    inputs = {"q": x, "m": np.int64([[[1, 1, 0]], [[1, 0, 1]]])}
    if "(m)" not in MASKS[name]:
        del inputs["m"]
    body = f"""x = DequantizeLinear (q, step) k = Transpose <perm = [0, 2, 1]> (x)
        s = MatMul (x, k) {MASKS[name]} y = Softmax (t)"""
    constants = f"""float step = {{0.01}}, float one = {{1}}, float zero = {{0}},
        float low = {{{low}}}, bool[3,3] causal = {{1, 0, 0, 1, 1, 0, 1, 1, 1}}"""
    model = model_from(body, inputs, constants)
    expected = by_onnxruntime(model, inputs)["y"]
    np.testing.assert_allclose(on_integers(model, inputs, calibrate=True)["y"], expected, atol=5e-3)


@pytest.mark.filterwarnings("ignore:IsNaN is false")
@pytest.mark.parametrize("low", ["-inf", "-3.4028235e38", "-1e4"])
def test_a_row_that_is_masked_whole(low):
    """It is 0, or uniform as the mask absorbs the scores, or as if there were no mask."""
    q = np.random.default_rng(0).integers(-127, 128, (3, 4)).astype(np.int8)
    inputs = {"q": q, "c": np.bool_([[0, 0, 0], [0, 1, 0], [0, 1, 1]])}
    body = """x = DequantizeLinear (q, step) k = Transpose (q) d = DequantizeLinear (k, step)
        s = MatMul (x, d) b = Where (c, zero, low) t = Add (s, b) p = Softmax (t)
        n = IsNaN (p) y = Where (n, zero, p)"""
    numbers = {"step": 0.01, "zero": 0, "low": low}
    model = model_from(body, inputs, ", ".join(f"float {n} = {{{x}}}" for n, x in numbers.items()))
    expected = by_onnxruntime(model, inputs)["y"]
    np.testing.assert_allclose(as_plans(model, inputs)["y"], expected, atol=1e-6)
    np.testing.assert_allclose(on_integers(model, inputs, calibrate=True)["y"], expected, atol=5e-3)


def test_rows_that_are_masked_whole_do_not_mislead_the_calibration():
    random = np.random.default_rng(0)
    inputs = {"x": random.normal(size=(8, 3)).astype(np.float32), "c": np.zeros((8, 3), bool)}
    inputs["x"][:, 0] += 3
    inputs["c"][0] = True
    weights = ",".join(map(str, random.normal(size=6)))
    body = "b = Where (c, zero, low) t = Add (x, b) p = Softmax (t) y = MatMul (p, w)"
    constants = f"float zero = {{0}}, float low = {{-1e30}}, float[3,2] w = {{{weights}}}"
    model = model_from(body, inputs, constants)
    samples = {name: np.stack([each] * 4) for name, each in inputs.items()}
    found = interpret(lower(model, "plans", values="integer", calibration=samples), inputs)
    np.testing.assert_allclose(found["y"], by_onnxruntime(model, inputs)["y"], atol=0.03)


@pytest.mark.parametrize("low", ["-inf", "-1e9"])
@pytest.mark.parametrize("size", [1, 1e4])
def test_a_mask_before_a_maximum(low, size):
    inputs = {"x": np.float32([[5, -3, -2], [1, 2, 9]]) * np.float32(size)}
    inputs["c"] = np.bool_([[0, 1, 1], [1, 1, 0]])
    body = "t = Where (c, x, low) y1 = ArgMax <axis = 1> (t) y2 = ReduceMax (t, last)"
    model = model_from(body, inputs, f"float low = {{{low}}}, int64[1] last = {{1}}")
    found = on_integers(model, inputs, calibrate=True)
    assert found["y1"].tolist() == [[2], [1]]
    np.testing.assert_allclose(found["y2"] / size, [[-2], [2]], atol=0.1)


def test_a_mask_that_would_swamp_an_output_is_refused():
    inputs = {"x": np.float32([5, -3]), "c": np.bool_([0, 1])}
    model = model_from("y = Where (c, x, low)", inputs, "float low = {-inf}")
    with pytest.raises(PimError, match="must end in a softmax"):
        on_integers(model, inputs, calibrate=True)


def _steep_model(body):
    """`x` holds small scores, `s` large ones, `c` a condition and `f` counts from 1 to 5."""
    random = np.random.default_rng(0)
    inputs = {
        "q": random.integers(-127, 0, (4, 6)).astype(np.int8),
        "c": random.random((4, 6)) < 0.6,
    }
    inputs["n"] = random.integers(1, 6, (4, 6)).astype(np.uint8)
    inputs["c"][:, 0] = True
    numbers = {"tiny": 0.02, "steep": -100, "deep": -1e4, "coarse": 900, "low": -1e9, "zero": 0}
    constants = ", ".join(f"float {name} = {{{number}}}" for name, number in numbers.items())
    start = "x = DequantizeLinear (q, tiny) s = DequantizeLinear (q, coarse)"
    start, unused = (start, "n") if "(c," in body else (f"{start} f = Cast <to = 1> (n)", "c")
    offsets = "float[6] offsets = {20000, 30000, 0, 0, 0, 0}"
    inputs = {name: each for name, each in inputs.items() if name != unused}
    return model_from(f"{start} {body}", inputs, f"{constants}, {offsets}"), inputs


LARGE_SCORES = "b = Where (c, zero, low) t = Add (s, b)"


@pytest.mark.filterwarnings("ignore:a mask is taken as")
@pytest.mark.parametrize(
    ("body", "calibrate"),
    [
        ("b = Mul (f, steep) t = Add (x, b)", False),
        ("b = Mul (f, steep) t = Add (x, b)", True),
        ("b = Mul (f, deep) t = Add (x, b)", True),
        ("u = Add (x, offsets) t = Where (c, u, low)", False),
        ("u = Where (c, x, low) a = Mul (u, tiny) b = Min (a, coarse) t = Mul (b, tiny)", False),
        ("t = Where (c, s, low)", True),
        (LARGE_SCORES, True),
    ],
)
def test_what_only_resembles_a_mask_or_needs_its_depth_keeps_its_values(body, calibrate):
    model, inputs = _steep_model(f"{body} y = Softmax (t)")
    expected = by_onnxruntime(model, inputs)["y"]
    np.testing.assert_allclose(on_integers(model, inputs, calibrate)["y"], expected, atol=5e-3)


def test_without_samples_a_mask_that_may_be_too_shallow_is_told():
    with pytest.warns(PimNote, match="hides only scores within ±8,192"):
        on_integers(*_steep_model(f"{LARGE_SCORES} y = Softmax (t)"))
    with pytest.raises(PimError, match="with --calibration in a maximum"):
        on_integers(*_steep_model("t = Where (c, x, low) y = ReduceMax (t)"))
