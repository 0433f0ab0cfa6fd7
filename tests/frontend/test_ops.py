"""The meaning of ops, against onnxruntime and ONNX's own tests."""

from collections import defaultdict
from functools import partial

import numpy as np
import pytest

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.onnx import ONNX
from pimdsl.errors import PimError
from tests.frontend.models import (
    EVERY_RUN,
    as_imported,
    as_instructions,
    as_plans,
    assert_matches,
    by_onnxruntime,
    model_of,
    node,
    one_op,
    plans_of,
)
from tests.frontend.node_cases import ON_NAN, node_cases
from tests.frontend.random_models import random_chip, random_model

INF = np.inf
EXTREMES = np.array([-INF, -1e4, -2, -0.5, 0, 0.5, 2, 1e4, INF], np.float32)


@pytest.fixture(scope="module")
def cases():
    """By op. benchmarks/onnx_coverage.py runs them all, as instructions."""
    by_op = defaultdict(list)
    for case in node_cases():
        op_type = case.model.graph.node[0].op_type
        if case.has_port_types and op_type not in ON_NAN:
            by_op[op_type].append(case)
    return by_op


@pytest.mark.parametrize(
    ("run", "start"), [pytest.param(as_imported, 0, marks=pytest.mark.slow), (as_plans, 1)]
)
def test_node_tests_pass_or_are_refused_by_name(cases, run, start):
    chosen = [case for each in cases.values() for case in each[start::3]]
    passed = [case for case in chosen if case.outcome(run, case.forms()[-1:]) is None]
    assert len(chosen) > 300 and len(passed) >= 0.9 * len(chosen)


def test_a_node_test_of_each_of_the_dialects_ops_passes_as_instructions(cases):
    for op_type in sorted(cases.keys() & {op.name.removeprefix("onnx.") for op in ONNX.operations}):
        outcomes = (case.outcome(as_instructions, case.forms()[:1]) for case in cases[op_type])
        assert None in outcomes, op_type


@pytest.mark.parametrize("seed", range(100))
def test_random_graphs(seed):
    assert_matches(random_model(seed))


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs_on_random_chips(seed):
    assert_matches(random_model(seed), runs=[partial(as_instructions, **random_chip(seed))])


@pytest.mark.parametrize(
    "model",
    [
        one_op("Clip", [9], None, 1.0),
        one_op("Clip", [9], -1.5),
        one_op("Clip", [9], -INF, INF),
        one_op("Clip", [9], 2.0, -1.0),
        one_op("Abs", [9]),
        one_op("Min", [9], [0.25] * 9),
        one_op("HardSigmoid", [9]),
        *(one_op("LeakyRelu", [9], alpha=alpha) for alpha in (0.1, -1.0, 3.0)),
        one_op("PRelu", [9], [0.5, 2.0, 0.0, -1.0, 1.0, 3.0, 0.0, 0.1, 0.0]),
        one_op("Pow", [9], [3.0, 0.0, -3.0, 2.0, 0.0, 0.3, -1.5, 0.5, 0.0]),
        one_op("Pow", [9], -2.0),
        one_op("Pow", [9], [2.0] + [1.5] * 8),
    ],
    ids=lambda model: model.graph.node[0].op_type,
)
def test_infinities_zeros_and_negative_bases(model):
    expected = by_onnxruntime(model, {"x": EXTREMES})["y"]
    for run in EVERY_RUN:
        np.testing.assert_allclose(run(model, {"x": EXTREMES})["y"], expected, rtol=1e-5)


def test_log_softmax_of_large_values():
    assert_matches(one_op("LogSoftmax", [7]), {"x": EXTREMES[1:-1]}, EVERY_RUN)


@pytest.mark.parametrize("scale", [0.1, 1 / 255, 0.0371, 3.0, 0.25])
@pytest.mark.parametrize("zero", [np.int8(-3), np.uint8(128), np.int16(7)])
def test_quantizing_rounds_halves_as_a_division_does(scale, zero):
    halves = ((np.arange(-140, 140) + 0.5) * np.float32(scale)).astype(np.float32)
    x = np.concatenate([halves, np.nextafter(halves, INF), np.nextafter(halves, -INF), [1e3, -1e3]])
    model = one_op("QuantizeLinear", x.shape, scale, zero)
    assert_matches(model, {"x": x.astype(np.float32)}, tolerance=0)


@pytest.mark.parametrize(
    "model",
    [
        one_op("Softmax", [2, 3, 4], opset=11),
        one_op("LogSoftmax", [2, 3, 4], opset=9, axis=0),
        one_op("Clip", [5], opset=9, max=0.1),
        one_op("Slice", [4, 5], opset=9, starts=[1], ends=[1000], axes=[1]),
        one_op("Slice", [4], [-100], [-200], [0], [-1]),
        one_op("Pad", [2, 2], opset=7, pads=[0, 1, 1, 0], value=2.0),
        one_op("Pad", [6], [-2, 2], mode="reflect"),
        one_op("Upsample", [1, 1, 2, 3], opset=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear"),
        one_op("Resize", [1, 1, 7, 9], [1.0, 1.0, 0.6, 0.4], opset=10),
        one_op("BatchNormalization", [1, 2, 3], *[[[1.0, 2, 3]] * 2] * 4, opset=7, spatial=0),
        one_op("LayerNormalization", [2, 3], [1.0, 2, 3], opset=13),
        one_op("ConvTranspose", [1, 1, 2], [[[1.0, 2]]], strides=[3], output_shape=[7]),
        one_op("ConvTranspose", [1, 1, 9], [[[1.0, 2]]], strides=[2], pads=[5, 6]),
    ],
    ids=lambda model: model.graph.node[0].op_type,
)
def test_old_opsets_and_corners(model):
    assert_matches(model)


@pytest.mark.parametrize(
    "model",
    [
        one_op("Div", [4], 3.0),
        one_op("Abs", [4]),
        one_op("Min", [4], 0.5),
        one_op("PRelu", [4], [2.0]),
        one_op("HardSwish", [4]),
        one_op("Pow", [4], 5.0),
        one_op("Gelu", [4], approximate="tanh"),
        one_op("BatchNormalization", [1, 2], *[[1.0, 2.0]] * 4),
        one_op("AveragePool", [1, 1, 4, 4], kernel_shape=[3, 3], pads=[1] * 4),
    ],
    ids=lambda model: model.graph.node[0].op_type,
)
def test_needs_no_extension_instruction(model):
    functions = {
        op.function for op in plans_of(model).walk() if isinstance(op, spat.ElementwisePlanOp)
    }
    assert functions and functions <= {"sub", "mul", "max", "min", "tanh"}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (model_of([node("Pow", ["x", "x"], ["y"])], {"x": [2]}), "constant exponent"),
        (one_op("Div", [2], 1e-42), "too small"),
        (one_op("QuantizeLinear", [2], 0.0), "not zero"),
        (one_op("Cast", [2], to=17), "casting float32 to float8"),
        (
            one_op("ConvTranspose", [1, 1, 2], [[[1.0]]], strides=[2], auto_pad="SAME_UPPER"),
            "reach",
        ),
        (one_op("MaxPool", [1, 1, 1], kernel_shape=[2], dilations=[2], pads=[1, 1]), "padding"),
    ],
)
def test_refuses_what_it_would_get_wrong(model, cause):
    with pytest.raises(PimError, match=cause):
        plans_of(model)


def test_a_pad_may_crop_all_of_an_axis_and_fill_it_anew():
    model = one_op("Pad", [1, 2], [2, 0, -1, 1], 1.5)
    for run in (as_imported, as_instructions):
        assert run(model, {"x": np.ones((1, 2))})["y"].tolist() == [[1.5] * 3] * 2
