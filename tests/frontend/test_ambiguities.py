"""Where runtimes disagree, or a table is too coarse, there is an error or a note."""

import warnings

import numpy as np
import pytest

import pimdsl
from pimdsl.errors import PimError, PimNote
from pimdsl.frontend import import_onnx
from tests.frontend.models import as_instructions, assert_matches, model_of, node, one_op
from tests.frontend.test_logic import model_from

NO_AXES = np.array([], np.int64)


@pytest.mark.parametrize("dtype", [None, np.float32, np.int32])
@pytest.mark.parametrize(
    ("only", "message"),
    [
        (node("ReduceSum", ["x"], ["y"], keepdims=2), "keepdims must be 0 or 1, not 2"),
        (node("ArgMax", ["x"], ["y"], keepdims=-1), "keepdims must be 0 or 1, not -1"),
        (node("ReduceMax", ["x"], ["y"], noop_with_empty_axes=2), "must be 0 or 1"),
    ],
)
def test_constants_and_run_time_tensors_are_refused_alike(only, message, dtype):
    inputs, known = ({}, {"x": np.ones((2, 1), dtype)}) if dtype else ({"x": [2, 1]}, {})
    with pytest.raises(PimError, match=message):
        import_onnx(model_of([only], inputs, known))


@pytest.mark.parametrize("dtype", [None, np.float32, np.int32])
def test_empty_axes_squeeze_as_in_onnxruntime(dtype):
    x = np.arange(2, dtype=dtype or np.float32).reshape(1, 2, 1)
    inputs, known = ({}, {"x": x}) if dtype else ({"x": x.shape}, {})
    model = model_of([node("Squeeze", ["x", "axes"], ["y"])], inputs, known | {"axes": NO_AXES})
    with pytest.warns(PimNote, match="drops every axis of 1"):
        y = as_instructions(model, {} if dtype else {"x": x})["y"]
    assert y.tolist() == [0, 1]


def test_empty_axes_are_clear_where_nothing_can_be_squeezed():
    assert_matches(one_op("Squeeze", [2, 3], NO_AXES))


@pytest.mark.parametrize("op_type", ["ArgMax", "ArgMin", "Hardmax"])
def test_a_constant_nan_has_no_rank(op_type):
    with pytest.raises(PimError, match="holds NaN"):
        import_onnx(model_of([node(op_type, ["x"], ["y"])], {}, {"x": [1.0, np.nan, 3.0]}))


def test_interpolating_integers_has_a_note():
    body = 'y = Resize <mode = "linear"> (x, , scales)'
    model = model_from(body, {"x": np.zeros((1, 4), np.uint8)}, "float[2] scales = {1, 2}")
    with pytest.warns(PimNote, match="interpolated integers are rounded"):
        import_onnx(model)


def test_the_reciprocal_of_a_magnitude_is_positive():
    inputs = {"x": np.array([0.0, -0.0, -2.0], np.float32)}
    model = model_from("a = Abs (x) y = Reciprocal (a)", inputs)
    assert as_instructions(model, inputs)["y"].tolist() == [np.inf, np.inf, 0.5]


@pytest.mark.parametrize(
    ("body", "dtype", "function", "message"),
    [
        ("y = Exp (f)", np.uint8, np.exp, "too coarse for small values"),
        ("y = Sin (f)", np.int16, np.sin, "too coarse for small values"),
        (
            "s = Softmax (f) y = Log (s)",
            np.int8,
            lambda x: x - np.log(np.exp(x).sum()),
            "use LogSoftmax",
        ),
    ],
)
def test_a_table_that_loses_small_values_has_a_note(body, dtype, function, message):
    x = np.arange(5, dtype=dtype)
    model = model_from(f"f = Cast <to = 1> (x) {body}", {"x": x})
    with pytest.warns(PimNote, match=message):
        pimdsl.lower(model, "plans", values="integer")
    with warnings.catch_warnings(action="error"):
        y = as_instructions(model, {"x": x}, values="integer", calibration={"x": x[None]})["y"]
    np.testing.assert_allclose(y, function(x.astype(float)), atol=0.05)
