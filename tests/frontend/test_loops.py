"""Recurrent layers, Loop and Scan, as they are imported."""

import numpy as np
import pytest
from onnx import TensorProto
from xdsl.dialects import scf

from pimdsl.errors import PimError, PimNote
from pimdsl.frontend import import_onnx
from tests.frontend.loop_models import ROLLED, UNROLLED, body, loop, recurrent, weights
from tests.frontend.models import (
    as_imported,
    as_plans,
    by_onnxruntime,
    model_of,
    node,
    random_inputs,
)
from tests.frontend.test_logic import compiled, model_from


def assert_right(model, run=as_plans):
    inputs = random_inputs(model)
    actual = run(model, inputs)
    for name, wanted in by_onnxruntime(model, inputs).items():
        assert actual[name].shape == wanted.shape
        np.testing.assert_allclose(actual[name], wanted, rtol=1e-4, atol=1e-5, err_msg=name)


def loops_in(model):
    return [op for op in import_onnx(model).walk() if isinstance(op, scf.ForOp)]


@pytest.mark.parametrize("seed", range(12))
def test_random_recurrent_layers_match_onnxruntime(seed):
    rng, kind = np.random.default_rng(seed), ("RNN", "GRU", "LSTM")[seed % 3]
    steps, batch = rng.integers(1, [6, 4]).tolist()
    options = {
        "direction": str(rng.choice(["reverse", "bidirectional"])),
        "lengths": rng.integers(0, steps + 1, batch).tolist(),
        "clip": 0.6,
        **{"GRU": {"linear_before_reset": 1}, "LSTM": {"input_forget": 1}}.get(kind, {}),
    }
    chosen = {name: value for name, value in options.items() if rng.random() < 0.6}
    given = "".join(name for name in ("BhcP" if kind == "LSTM" else "Bh") if rng.random() < 0.7)
    assert_right(recurrent(kind, steps, batch, given=given, **chosen), as_imported)


@pytest.mark.parametrize(
    ("activations", "alphas", "betas"),
    [
        (["HardSigmoid", "Softsign", "ScaledTanh"], [0.3, 0.9], [0.4, 1.2]),
        (["Affine", "LeakyRelu", "ThresholdedRelu"], [0.3, 0.1, 0.05], [0.4]),
        (["Sigmoid", "Elu", "Softplus"], [0.7], [1.0]),
    ],
)
def test_activations_take_their_parameters_in_turn(activations, alphas, betas):
    settings = {"activations": activations, "activation_alpha": alphas, "activation_beta": betas}
    assert_right(recurrent("LSTM", **settings))


def test_the_batch_may_come_first():
    """onnxruntime has only the other layout."""
    settings = {"given": "BhcP", "direction": "bidirectional", "lengths": [4, 2, 3], "batch": 3}
    inputs = random_inputs(plain := recurrent("LSTM", **settings))
    turned = {name: each.swapaxes(0, 1) for name, each in inputs.items()}
    actual = as_plans(recurrent("LSTM", layout=1, **settings), turned)
    for name, wanted in by_onnxruntime(plain, inputs).items():
        np.testing.assert_allclose(actual[name], np.moveaxis(wanted, -2, 0), atol=1e-5)


@pytest.mark.parametrize("name", ROLLED)
def test_loops_stay_rolled(name):
    assert len(loops_in(ROLLED[name])) == 1 + (name == "nested")
    assert_right(ROLLED[name])


@pytest.mark.parametrize("reason", UNROLLED)
def test_steps_that_differ_are_unrolled(reason):
    with pytest.warns(PimNote, match=f"'loop' is unrolled, since .*{reason}"):
        assert_right(UNROLLED[reason])


@pytest.mark.parametrize("steps", [0, 1])
def test_the_shortest_loops_need_no_loop(steps):
    model = loop([node("Neg", ["h"], ["next"])], steps=steps)
    assert not loops_in(model)
    assert_right(model)


def _stopping_by_data():
    nodes = [
        node("Neg", ["h"], ["next"]),
        node("ReduceMax", ["next"], ["peak"], keepdims=0),
        node("Less", ["peak", "one"], ["go_on"]),
    ]
    only = node("Loop", ["", "", "x"], ["y"], body=body(nodes, "i go h", ["go_on", "next"]))
    return model_of([only], {"x": [2]}, {"one": 1.0})


def _with_input(model, name, dtype, shape):
    """A constant becomes an input."""
    (constant,) = (each for each in model.graph.initializer if each.name == name)
    model.graph.initializer.remove(constant)
    tensor = model.graph.input.add(name=name).type.tensor_type
    tensor.elem_type = dtype
    tensor.shape.SetInParent()
    for size in shape:
        tensor.shape.dim.add(dim_value=size)
    return model


NEGATING = [node("Neg", ["h"], ["next"])]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (_stopping_by_data(), "its condition depends on the inputs"),
        (
            _with_input(loop(NEGATING), "steps", TensorProto.INT64, []),
            "(?s)the input M must be constant.*--constant steps=VALUE",
        ),
        (
            _with_input(recurrent("GRU", lengths=[1, 2]), "L", TensorProto.INT32, [2]),
            "the input sequence_lens must be constant",
        ),
        (
            loop([node("Det", ["h"], ["next"])]),
            r"Det: this op is not supported \(node 'loop/Det_0'",
        ),
        (loop([node("Gather", ["xs", "i"], ["next"])], steps=10), "reads 'xs' past the 9"),
        (recurrent("RNN", lengths=[1, 5]), "sequence_lens must be from 0 to 4"),
        (recurrent("RNN", activations=["Cos"]), "the activation 'Cos' is not supported"),
        (recurrent("GRU", activations=["Relu"]), "needs 2 activations, not 1"),
        (
            model_of(
                [node("GRU", ["x", "w", "w"], ["y"])], {"x": [2, 1, 3]}, {"w": weights(1, 6, 2)}
            ),
            r"W must have the shape \[1, 6, 3\]",
        ),
    ],
)
def test_refusals(model, cause):
    with pytest.raises(PimError, match=cause):
        import_onnx(model)


def _three_steps(body_text, inputs, constants, counter="int64 i"):
    """The body makes `next` from the carried `h`, which starts as `x`, and gives `out`."""
    state = inputs["x"].dtype.name.replace("float32", "float")
    kind = "bool" if "Equal" in body_text else state
    graph = f"""b ({counter}, bool go, {state}[2] h) => (bool on, {state}[] next, {kind}[] out)
        {{ on = Identity (go) {body_text} }}"""
    loop_text = f"y1 , y2 = Loop (M, , x) <body = {graph}>"
    return model_from(loop_text, inputs, f"int64 M = {{3}}, {constants}")


def test_a_step_number_that_is_declared_as_a_vector_is_one():
    text, inputs = "next = Neg (h) r = Gather (w, i) out = Add (r, h)", {"x": np.float32([1, 2])}
    assert_right(_three_steps(text, inputs, "float[3,2] w = {1, 2, 3, 4, 5, 6}", "int64[1] i"))


def test_stepwise_integers_that_float32_would_round_are_not_rounded():
    text, inputs = "next = Neg (h) r = Add (k, i) out = Equal (r, h)", {"x": np.int64([2**24, 3])}
    model = _three_steps(text, inputs, "int64 k = {16777216}")
    with pytest.warns(PimNote, match="unrolled, since 'r' grows too large for float32"):
        program = compiled(model)
    with pytest.raises(PimError, match="16,?777,?215"):
        program.run(inputs)


@pytest.mark.filterwarnings("ignore:some inputs could give integer sums")
@pytest.mark.parametrize("output", ["y1", "y2"])
def test_a_carried_integer_that_outgrows_float32_is_refused(output):
    inputs = {"x": np.int64([7, 3])}
    model = _three_steps("next = Mul (h, k) out = Identity (next)", inputs, "int64 k = {201}")
    program = compiled(model, outputs=[output])
    assert program.run({"x": np.int64([1, 2])})[output].max() == 2 * 201**3
    with pytest.raises(PimError, match=f"output '{output}'"):
        program.run(inputs)
