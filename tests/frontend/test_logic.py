"""Integers and booleans, comparisons and choices, against onnxruntime and with no tolerance."""

import os

import numpy as np
import onnx
import pytest
from onnx.parser import parse_model

import pimdsl
from pimdsl.errors import PimError, PimNote
from pimdsl.frontend import import_onnx
from pimdsl.program import Program
from pimdsl.tools.reference import error_in
from tests.frontend.models import as_imported, as_plans, assert_close, by_onnxruntime
from tests.frontend.random_logic import random_logic

LARGEST, TINY = np.finfo(np.float32).max, 1e-45
AWKWARD = np.float32(
    [-np.inf, -LARGEST, -2**23 + 0.5, -2.5, -1, -0.5, -TINY, -0.0, 0, TINY, 0.49999997, 1.5, 3e9]
    + [LARGEST, np.inf]
)  # fmt: skip
_TYPES = {"float32": "float"}


def model_from(body, inputs, constants=""):
    """Each name that starts with y is an output."""
    ports = [f"{_TYPES.get(a.dtype.name, a.dtype)}{list(a.shape)} {n}" for n, a in inputs.items()]
    outputs = [word for word in dict.fromkeys(body.split()) if word[0] == "y" and word.isalnum()]
    known = f"<{constants}>" if constants else ""
    header = '<ir_version: 10, opset_import: ["": 21]>'
    return parse_model(
        f"{header} g ({','.join(ports)}) => ({','.join(outputs)}) {known} {{{body}}}"
    )


def compiled(model, **options):
    return pimdsl.compile(model, cores=2, **options)


def stack_of(inputs):
    return {name: each[None] for name, each in inputs.items()}


def assert_equal(actual, expected):
    for name, wanted in expected.items():
        np.testing.assert_array_equal(actual[name], wanted, name, strict=True)


def assert_exact(body, inputs, constants="", runs=(as_imported, as_plans)):
    model = model_from(body, inputs, constants)
    for run in runs:
        assert_equal(run(model, inputs), by_onnxruntime(model, inputs))


def test_comparisons_of_infinities_zeros_and_neighbours():
    names = "Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"
    body = " ".join(f"y{name} = {name} (a, b) y{name}2 = {name} (a, k)" for name in names)
    inputs = {"a": AWKWARD[:, None], "b": AWKWARD}
    assert_exact(body, inputs, "float[4] k = {-inf, 0, 3.4028235e38, inf}")


def test_rounding_and_tests_of_one_number():
    body = " ".join(f"y{n} = {n} (x)" for n in ("Floor", "Ceil", "Round", "Sign", "IsInf"))
    body += """ y1 = IsInf <detect_positive = 0> (x) y2 = Cast <to = 9> (x)
        y3 = ThresholdedRelu <alpha = 1.5> (x) y4 = Shrink <lambd = 1.0, bias = 0.25> (x)"""
    assert_exact(body, {"x": AWKWARD})


@pytest.mark.parametrize("condition", ["c", "mask"])
def test_a_choice_is_exact_whatever_the_other_branch_holds(condition):
    pairs = "a, b", "a, k", "k, a", "k, zero", "zero, k", "t, k", "t, a", "zero, zero"
    body = " ".join(f"y{n} = Where ({condition}, {pair})" for n, pair in enumerate(pairs))
    inputs = {"c": np.bool_([[[0]], [[1]]]), "a": AWKWARD[:, None], "b": AWKWARD[[0, 1, 4, -1]]}
    if condition == "mask":
        del inputs["c"]
    constants = "bool[2,1,1] mask = {0, 1}, float[4] k = {-inf, -3.4028235e38, 0.1, inf}"
    assert_exact(f"t = Sign (a) {body}", inputs, f"{constants}, float zero = {{0}}")


@pytest.mark.parametrize(
    "branch",
    [
        "b = Log (x)",
        "r = Sqrt (x) b = Neg (r)",
        "b = Div (x, x)",
        "l = Log (x) b = Mul (x, l)",
        "b = Pow (x, half)",
        "n = Neg (x) e = Exp (n) s = Add (e, half) b = Div (e, s)",
    ],
)
def test_a_branch_that_is_not_chosen_may_be_nan(branch):
    body = f"""{branch} c = Greater (x, zero) y1 = Where (c, b, x)
        d = Not (c) y2 = Where (d, zero, b)"""
    inputs = {"x": np.float32([-200, -1, 0, 0.25, 4])}
    model = model_from(body, inputs, "float zero = {0}, float half = {0.5}")
    assert_close(as_plans(model, inputs), by_onnxruntime(model, inputs))


def test_ties_and_infinities_in_the_position_of_an_extreme():
    rows = np.random.default_rng(0).choice(AWKWARD[[0, 0, 1, 7, 8, -2, -1]], (3, 8, 3))
    body = """y1 = ArgMax <axis = 1> (x) y2 = ArgMax <axis = -1, select_last_index = 1> (x)
        y3 = ArgMin <keepdims = 0> (x) y4 = ArgMin <axis = 2, select_last_index = 1> (x)
        y5 = Hardmax <axis = 1> (x)"""
    assert_exact(body, {"x": rows})


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64"])
def test_integer_arithmetic_wraps_and_divides_as_its_type_does(dtype):
    random = np.random.default_rng(0)
    a, b = random.integers(-2000, 2000, (2, 200)).astype(dtype)
    body = " ".join(f"y{n} = {n} (a, b)" for n in ("Add", "Sub", "Mul", "Div", "Mod"))
    body += """ y1 = Mod <fmod = 1> (a, b) y2 = Abs (a) y3 = Cast <to = 3> (a)
        y4 = Cast <to = 4> (a) y5 = Div (a, k) y6 = Mod (a, k)"""
    assert_exact(body, {"a": a, "b": np.where(b, b, 1)}, f"{dtype} k = {{7}}")


def test_division_is_exact_up_to_its_limit():
    random = np.random.default_rng(0)
    b = random.integers(1, 2 ** random.integers(1, 24, 2000)) * random.choice([-1, 1], 2000)
    multiples = random.integers(-(2**23) + 1, 2**23, 2000) // np.abs(b) * np.abs(b)
    a = np.clip(multiples + random.integers(-1, 2, 2000), -(2**23), 2**23)
    assert_exact("y1 = Div (a, b) y2 = Mod (a, b)", {"a": a, "b": b})


def test_ports_keep_their_types_and_limits_in_the_files(tmp_path):
    inputs = {"n": np.int64([-5592405, 0, 5592405]), "b": np.bool_([1, 0, 1])}
    body = "t = Mul (n, three) u = Cast <to = 7> (b) y1 = Add (t, u) y2 = Not (b)"
    model = model_from(body, inputs, "int64 three = {3}")
    compiled(model).save(tmp_path / "program")
    program = Program.load(tmp_path / "program")
    assert_equal(program.run(inputs), by_onnxruntime(model, inputs))
    with pytest.raises(PimError, match=r"'n' has -5592406 at \[0\].* exact only up to ±5592405"):
        program.run(inputs | {"n": inputs["n"] - 1})
    with pytest.raises(PimError, match=r"'b' has 2 .* bool, cannot hold"):
        program.run(inputs | {"b": np.int64([2, 0, 0])})


def test_integers_that_nothing_bounds_get_a_note_and_are_refused_when_large():
    inputs = {"x": np.float32([-2.7, 1e3])}
    model = model_from("n = Cast <to = 7> (x) y = Mul (n, n)", inputs)
    with pytest.warns(PimNote, match=r"beyond 2\^24"):
        program = compiled(model)
    assert program.run(inputs)["y"].tolist() == [4, 10**6]
    with pytest.raises(PimError, match="float32 may have rounded"):
        program.run({"x": np.float32([0, 4097])})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = Add (n, odd)", "constant 16777217 is beyond"),
        ("y = Max (n, odd)", "constant 16777217 is beyond"),
        ("c = Less (n, zero) y = Where (c, odd, n)", "constant 16777217 is beyond"),
        ("y = Div (n, zero)", "by 0"),
        ("u = Cast <to = 13> (n) y = Cast <to = 1> (u)", "wrap around below 0"),
    ],
)
def test_what_would_be_rounded_is_refused(body, cause):
    model = model_from(body, {"n": np.int64([1])}, "int64 odd = {16777217}, int64 zero = {0}")
    with pytest.raises(PimError, match=cause):
        import_onnx(model)


def test_large_constants_that_do_no_harm():
    body = "y1 = Clip (n, zero, most) y2 = Less (n, odd) y3 = Min (n, odd)"
    constants = f"int64 odd = {{16777217}}, int64 zero = {{0}}, int64 most = {{{2**63 - 1}}}"
    assert_exact(body, {"n": np.int64([-3, 2**24 - 1])}, constants)


def test_is_nan_is_false_with_a_note():
    inputs = {"x": np.float32([-1, 2])}
    model = model_from("t = Tanh (x) c = IsNaN (t) y = Where (c, x, t)", inputs)
    with pytest.warns(PimNote, match="IsNaN is false"):
        assert [op.name for op in import_onnx(model).walk() if "onnx" in op.name].count(
            "onnx.Where"
        ) == 0


@pytest.mark.parametrize("flags", [[], ["--values", "integer"]], ids=["ideal", "integer"])
def test_check_draws_masks_and_divisors(pimdsl_cli, tmp_path, flags):
    inputs = {"n": np.zeros(300, np.int8), "mask": np.zeros(2, np.int64)}
    body = "y1 = Cast <to = 9> (mask) y2 = ArgMax (n)" + " y3 = Mod (n, n)" * (not flags)
    onnx.save(model_from(body, inputs), tmp_path / "net.onnx")
    outcome = pimdsl_cli("check", tmp_path / "net.onnx", "--cores", "2", "--each-pass", *flags)
    assert outcome.status == 0 and "\nok: " in outcome.out, outcome.err


def test_a_large_index_that_is_off_by_one_is_an_error():
    assert error_in(np.int64([50001]), np.int64([50000]), floor=0.01) == 1


@pytest.mark.filterwarnings("ignore::pimdsl.PimNote")
@pytest.mark.parametrize("seed", range(int(os.environ.get("PIMDSL_SEEDS", 6))))
def test_random_graphs_are_exact_as_instructions(seed):
    model, inputs = random_logic(seed, steps=4)
    expected = by_onnxruntime(model, inputs)
    assert_equal(compiled(model).run(inputs), expected)
    actual = compiled(model, values="integer", calibration=stack_of(inputs)).run(inputs)
    assert_equal(actual, {name: each for name, each in expected.items() if each.dtype.kind != "f"})
