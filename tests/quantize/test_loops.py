"""Rolled loops on integers."""

import numpy as np
import pytest
from onnx import TensorProto
from xdsl.dialects import scf

import pimdsl
from pimdsl.interpreters import interpret
from pimdsl.ir.elements import width_of
from tests.frontend.loop_models import ROLLED, body, recurrent
from tests.frontend.models import by_onnxruntime, model_of, node
from tests.quantize.harness import decibels, extreme_samples, quantized, random_samples, stacked

MODELS = {
    "lstm": recurrent("LSTM", 6, given="BP"),
    "gru": recurrent("GRU", 5, lengths=[5, 2], direction="reverse"),
    "nested": ROLLED["nested"],
}


@pytest.mark.parametrize("name", MODELS)
def test_loops_are_accurate_and_never_overflow(name):
    model = MODELS[name]
    samples = random_samples(model, 8)
    module = quantized(model, samples)
    assert decibels(model, module, samples[:4]) > 24
    for inputs in extreme_samples(model, 3)[1:]:  # The interpreter refuses an overflow.
        assert all(np.isfinite(each).all() for each in interpret(module, inputs).values())


def test_only_a_state_that_feeds_nothing_but_crossbars_is_narrow():
    for name, widths in {"lstm": [8, 16, 16], "gru": [16, 16]}.items():
        module = quantized(MODELS[name], random_samples(MODELS[name], 2))
        (loop,) = (op for op in module.walk() if isinstance(op, scf.ForOp))
        assert list(map(width_of, loop.results)) == widths


def scanning(nodes, initial, outputs=("next",)):
    only = node("Scan", ["start", "x"], ["y"], body=body(nodes, "h a", outputs), num_scan_inputs=1)
    return model_of([only], {"x": [40, 3]}, {"start": np.full(3, initial, np.float32), "zero": 0.0})


def test_a_count_is_exact_beyond_its_samples():
    nodes = [
        node("Greater", ["a", "zero"], ["is_above"]),
        node("Cast", ["is_above"], ["one"], to=TensorProto.FLOAT),
        node("Add", ["h", "one"], ["next"]),
    ]
    model = scanning(nodes, 0)
    module = quantized(model, [{"x": np.eye(40, 3, dtype=np.float32) * 2 - 1}])
    np.testing.assert_array_equal(interpret(module, {"x": np.ones((40, 3))})["y"], [40] * 3)


def test_a_running_maximum_may_start_far_below():
    model = scanning([node("Max", ["h", "a"], ["next"])], -1e9)
    samples = random_samples(model)
    assert decibels(model, quantized(model, samples), samples[:4]) > 35


def test_any_other_state_keeps_a_large_start():
    nodes = [node("Add", ["h", "a"], ["sum"]), node("Mul", ["sum", "tenth"], ["next"])]
    step = body([*nodes, node("Identity", ["next"], ["part"])], "h a", ["next", "part"])
    scan = node("Scan", ["start", "x"], ["last", "y"], body=step, num_scan_inputs=1)
    model = model_of([scan], {"x": [40, 3]}, {"start": [2e4] * 3, "tenth": 0.1}, outputs=["y"])
    samples = random_samples(model, 4)
    assert decibels(model, quantized(model, samples), samples[:2]) > 35


def test_the_instructions_equal_the_plans():
    model = ROLLED["scan"]
    samples = random_samples(model)
    program = pimdsl.compile(model, values="integer", calibration=stacked(samples))
    planned = interpret(quantized(model, samples), samples[0])
    for name, values in program.run(samples[0]).items():
        np.testing.assert_array_equal(values, planned[name])
        np.testing.assert_allclose(values, by_onnxruntime(model, samples[0])[name], atol=0.1)


def test_a_bias_after_a_loop_is_corrected_by_what_the_loop_collects():
    nodes = [node("Add", ["h", "a"], ["sum"]), node("Sigmoid", ["sum"], ["next"])]
    step = body([*nodes, node("Identity", ["next"], ["part"])], "h a", ["next", "part"])
    scan = node("Scan", ["start", "x"], ["last", "all"], body=step, num_scan_inputs=1)
    layer = [node("Mul", ["all", "all"], ["squares"]), node("MatMul", ["squares", "w"], ["y"])]
    constants = {
        "start": np.zeros(3, np.float32),
        "w": np.random.default_rng(0).normal(size=(3, 4)).tolist(),
    }
    model = model_of([scan, *layer], {"x": [40, 3]}, constants)
    samples = random_samples(model, 8)
    assert decibels(model, quantized(model, samples), samples[:4]) > 35
