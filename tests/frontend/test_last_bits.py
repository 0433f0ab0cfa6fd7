"""Quotients and constants whose last bit decides a result, against onnxruntime."""

import numpy as np
import pytest

from pimdsl.dialects import spatial as spat
from pimdsl.errors import PimError, PimNote
from pimdsl.frontend import import_onnx
from pimdsl.interpreters import interpret
from tests.frontend.models import as_plans, assert_matches, plans_of
from tests.frontend.test_logic import assert_exact, compiled, model_from
from tests.transforms.linalg_programs import generic, named, program
from tests.transforms.test_convert_linalg_to_spatial import converted

COUNTS = np.arange(-20, 21, dtype=np.float32)
DIVISORS = np.float32([3, 7, -7, 41, 47, 255, 12345])[:, None]
ROUNDINGS = "y1 = Floor (q) y2 = Ceil (q) y3 = Cast <to = 7> (q)"
FLOOR_OF_QUOTIENT = "%q = arith.divf %a, %b; %z = math.floor %q"


def as_instructions(model, inputs):
    return compiled(model).run(inputs)


def test_the_floor_of_a_whole_quotient():
    x = np.stack([COUNTS * DIVISORS + offset for offset in (-1, 0, 1)])
    constants = f"float[7,1] d = {{{', '.join(map(str, DIVISORS.ravel()))}}}"
    assert_exact(f"q = Div (x, d) {ROUNDINGS}", {"x": x}, constants, [as_plans])
    assert_exact(f"q = Div (x, d) {ROUNDINGS}", {"x": x, "d": DIVISORS}, runs=[as_plans])


def test_a_corrected_quotient_of_any_size():
    sizes = np.float32([0, 1e-20, 0.1, 41, 1e20, 1e36, np.inf])
    x, d = np.concatenate([sizes, -sizes])[:, None], sizes
    model = model_from("y1 = Div (x, d) y2 = Floor (y1)", {"x": x, "d": d})
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(as_plans(model, {"x": x, "d": d})["y1"], x / d, 2e-7, 1e-37)


@pytest.mark.parametrize(
    "mean",
    [
        "ReduceMean (x, last)",
        "GlobalAveragePool (x)",
        "AveragePool <kernel_shape = [7], pads = [1, 1]> (x)",
    ],
)
def test_the_floor_of_a_whole_mean(mean):
    x = np.tile(COUNTS[None, :, None], 7)
    assert_exact(f"q = {mean} y = Floor (q)", {"x": x}, "int64[1] last = {2}", [as_instructions])


def test_quotients_of_integers_on_a_half_or_a_threshold():
    body = """f = Cast <to = 1> (x) a = Div (f, d) y1 = Round (a)
        b = Div (f, d) y2 = Less (b, one) c = Div (f, d) y3 = Equal (c, one)"""
    x = np.arange(-12, 13, dtype=np.int16) * 41
    assert_exact(body, {"x": x}, "float d = {82}, float one = {1}", [as_plans])


def test_a_division_stays_out_of_whole_weights_before_a_floor():
    x = np.stack([COUNTS * 41, COUNTS * 82], 1)
    constants = "float[2,2] w = {1, 3, 5, -7}, float d = {41}"
    assert_exact(f"p = MatMul (x, w) q = Div (p, d) {ROUNDINGS}", {"x": x}, constants, [as_plans])


@pytest.mark.parametrize(("divisor", "after"), [(8, "Floor"), (7, "Round"), (7, "Relu")])
def test_other_divisions_stay_one_product(divisor, after):
    model = model_from(f"q = Div (x, d) y = {after} (q)", {"x": COUNTS}, f"float d = {{{divisor}}}")
    plans = [op for op in plans_of(model).walk() if isinstance(op, spat.ElementwisePlanOp)]
    assert [op.function for op in plans].count(spat.Function.MUL) == 1


@pytest.mark.parametrize(
    "body",
    [
        generic("ij,ij->ij", "%x7x41, %y7x41", "%e7x41", FLOOR_OF_QUOTIENT),
        named("div", "%x7x41, %y7x41", "%e7x41", "q") + named("ceil", "%q7x41", "%e7x41"),
    ],
)
def test_the_floor_of_a_whole_quotient_in_linalg(body):
    inputs = {"input0": COUNTS * DIVISORS, "input1": np.tile(DIVISORS, 41)}
    result = interpret(converted(program(body)), inputs)["output0"]
    np.testing.assert_array_equal(result, np.tile(COUNTS, (7, 1)))


def test_the_floor_of_a_power_gets_a_note():
    model = model_from("p = Pow (two, x) y = Cast <to = 7> (p)", {"x": COUNTS}, "float two = {2}")
    with pytest.warns(PimNote, match="onnx.Pow: a power by exp and log can just miss"):
        plans_of(model)
    body = "p = Pow (two, x) r = Round (p) y = Cast <to = 7> (r)"
    assert_exact(body, {"x": np.arange(17, dtype=np.float32)}, "float two = {2}")


@pytest.mark.parametrize("passing", ["CastLike (k, x)", "Where (yes, k, x)"])
def test_a_large_constant_beside_a_run_time_input_stays_exact(passing):
    constants = "int64 k = {9223372036854775807}, int64 j = {9223372036854775806}, bool yes = {1}"
    assert_exact(f"c = {passing} d = Sub (c, j) y = Add (x, d)", {"x": np.int64([1, 2])}, constants)


@pytest.mark.parametrize("op", ["LessOrEqual", "GreaterOrEqual"])
def test_a_constant_nan_compares_as_false(op):
    body = f"c = {op} (k, k) y = Where (c, x, zero)"
    assert_exact(body, {"x": np.float32([1, 2])}, "float[2] k = {nan, 1}, float zero = {0}")


def test_the_remainder_of_constant_floats():
    body, constants = "c = Mod <fmod = 1> (k, j) y = Add (x, c)", "float k = {-5.5}, float j = {2}"
    assert_exact(body, {"x": COUNTS}, constants)


def test_a_bias_that_does_not_count_stays_out_of_a_folded_gemm():
    constants = "float[2,1] w = {1, 2}, float[1] b = {inf}, float s = {2}"
    body = "g = Gemm <beta = 0.0> (x, w, b) y = Mul (g, s)"
    assert_exact(body, {"x": np.float32([[1, 2]])}, constants, [as_plans])


@pytest.mark.parametrize("op", ["LeakyRelu", "HardSigmoid", "HardSwish", "Gelu"])
def test_no_nan_comes_through_an_activation_that_is_not_chosen(op):
    body = f"c = Greater (x, zero) l = Log (x) a = {op} (l) y = Where (c, a, zero)"
    assert_matches(model_from(body, {"x": COUNTS}, "float zero = {0}"), {"x": COUNTS}, [as_plans])


def test_an_element_that_only_a_loop_reads_is_not_held_to_a_table():
    body = """a = Gather (x, first) b = Gather (x, second) y1 = Gather (table, a)
        y2 = Loop (n, , a) <body = step (int64 i, bool c, int64[1] s) => (bool d, int64[1] t)
            {d = Identity (c) t = Max (s, b)}>"""
    constants = (
        "int64[1] first = {0}, int64[1] second = {1}, float[2] table = {1, 2}, int64 n = {3}"
    )
    assert_exact(body, {"x": np.int64([1, 50])}, constants, [as_instructions])


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("y = Add (x, half)", "Add: cannot mix int8 and float32"),
        ("y = Concat <axis = 0> (x, x, half)", "Concat: cannot mix int8 and float32"),
        ("y , y2 = Split <num_outputs = 4> (x)", "num_outputs is 4, but it has 2 outputs"),
    ],
)
def test_an_invalid_node_is_refused(body, fault):
    with pytest.raises(PimError, match=fault):
        import_onnx(model_from(body, {"x": np.zeros(4, np.int8)}, "float[1] half = {0.5}"))


@pytest.mark.parametrize("call", ["Pow (x, text)", "Pad (x, pads, text)", "Resize (x, , text)"])
def test_text_among_numbers_is_refused(call):
    constants = 'string[1] text = {"a"}, int64[2] pads = {1, 1}'
    with pytest.raises(PimError, match="takes only real numbers"):
        import_onnx(model_from(f"y = {call}", {"x": COUNTS}, constants))
