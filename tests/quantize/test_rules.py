"""The integer form of each kind of plan, against onnxruntime on the float model."""

import numpy as np
import pytest

from pimdsl.dialects import spatial as spat
from pimdsl.interpreters import interpret
from tests.frontend.models import model_of, node, one_op
from tests.inspecting import ops_of
from tests.quantize.harness import decibels, extreme_samples, quantized, random_samples

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")

IMAGE, ROWS = [1, 4, 6, 6], [5, 24]
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def chain(shape, *steps):
    """Each step is (op, *other operands, attributes), and takes the result before it first."""
    nodes, constants, last = [], {}, "x"
    for index, (op, *others) in enumerate(steps):
        attributes = others.pop() if others and isinstance(others[-1], dict) else {}
        names = [x if isinstance(x, str) else f"c{index}_{i}" for i, x in enumerate(others)]
        constants |= {n: x for n, x in zip(names, others, strict=True) if not isinstance(x, str)}
        nodes.append(node(op, [last, *names], [last := f"t{index}"], **attributes))
    return model_of(nodes, {"x": shape}, constants)


CONV = ("Conv", normal(4, 4, 3, 3), normal(4), {"pads": [1] * 4})
BATCH_NORM = ("BatchNormalization", normal(4), normal(4), normal(4), normal(4) ** 2 + 0.5)
LOPSIDED = ("Add", 2.0), ("Relu",)
"""Makes the zero point far from 0."""
POSITIVE = ("Mul", "x"), ("Add", 0.05)
GAINS = np.float32([1, 9, 90, 0.9]).reshape(4, 1, 1)
CAUSAL_MASK = np.triu(np.full([6, 6], -np.inf, np.float32), 1)

# Rounding a normal variable to 8 bits gives 40 dB. Each further rounding adds as much noise again.
CASES = {
    "conv": (chain(IMAGE, CONV), 37),
    "padding with the zero point": (chain(IMAGE, *LOPSIDED, CONV), 37),
    "channels of unlike size": (
        chain(IMAGE, ("Conv", normal(4, 4, 1, 1) * GAINS[:, None]), ("Div", GAINS)), 36
    ),
    "depthwise": (chain(IMAGE, ("Conv", normal(4, 1, 3, 3), {"group": 4})), 37),
    "two layers": (chain(IMAGE, CONV, BATCH_NORM, ("Relu",), CONV), 34),
    "gemm": (chain(ROWS, ("Gemm", normal(24, 7), normal(7))), 37),
    "sum of unlike scales": (chain(IMAGE, CONV, ("Mul", 0.1), ("Add", "x"), ("Relu",), CONV), 34),
    "difference": (chain(IMAGE, CONV, ("Sub", "x")), 37),
    "greater of two": (chain(IMAGE, CONV, ("Max", "x")), 37),
    "product of two": (chain(IMAGE, CONV, ("Mul", "x")), 34),
    "concat of unlike scales": (chain(IMAGE, ("Mul", 0.3), ("Concat", "x", {"axis": 1})), 37),
    "pad": (chain(IMAGE, *LOPSIDED, ("Pad", np.array([0, 0, 1, 2] * 2), 1.5)), 40),
    "max pool": (chain(IMAGE, ("MaxPool", {"kernel_shape": [3, 3], "pads": [1] * 4})), 39),
    "average pool": (
        chain(IMAGE, *LOPSIDED, ("AveragePool", {"kernel_shape": [3, 3], "pads": [1] * 4})), 40
    ),
    "global pool": (chain(IMAGE, CONV, ("Relu",), ("GlobalAveragePool",)), 40),
    "clip": (chain(IMAGE, CONV, ("Clip", 0.0, 6.0)), 33),
    "negative scale under a clamp": (chain(IMAGE, ("Relu",), ("Mul", -2.0), ("Add", 1.0)), 37),
    "prelu": (chain(IMAGE, ("PRelu", normal(4, 1, 1))), 36),
    "sigmoid": (chain(IMAGE, CONV, ("Sigmoid",)), 35),
    "gelu": (chain(ROWS, ("Gelu",)), 36),
    "hard swish": (chain(ROWS, ("HardSwish",)), 36),
    # These two are steep, so the input's rounding alone leaves 30 and 35 dB.
    "reciprocal": (chain(ROWS, *POSITIVE, ("Reciprocal",)), 28),
    "logarithm": (chain(ROWS, *POSITIVE, ("Log",)), 33),
    "root": (chain(ROWS, *POSITIVE, ("Sqrt",)), 37),
    "softmax": (chain(ROWS, ("Softmax",)), 33),
    "softmax under a mask": (chain(IMAGE, ("Add", CAUSAL_MASK), ("Softmax",)), 35),
    "layer norm": (chain(ROWS, ("LayerNormalization", normal(24), normal(24))), 36),
    "run-time product": (chain(IMAGE, ("MatMul", "x")), 36),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_rule_is_as_precise_as_its_roundings_allow(name):
    model, least_decibels = CASES[name]
    samples = random_samples(model)
    module = quantized(model, samples)
    assert decibels(model, module, samples) >= least_decibels
    for sample in extreme_samples(model, count=3):
        interpret(module, sample)  # raises on an overflow


@pytest.mark.parametrize("bits", [2, 4, 12, 16])
def test_each_bit_gives_six_decibels(bits):
    model = CASES["two layers"][0]
    samples = random_samples(model)
    module = quantized(model, samples, activation_bits=bits, weight_bits=bits)
    assert decibels(model, module, samples) == pytest.approx(36 + 6 * (bits - 8), abs=6)


def test_a_bias_a_batch_norm_and_a_relu_are_one_requantisation():
    model = CASES["two layers"][0]
    module = quantized(model, random_samples(model))
    names = [op.name for op in ops_of(module, spat.plans.PlanOp)]
    assert names == ["spat.conv2d_plan", "spat.requantize_plan", "spat.conv2d_plan"]


def test_a_curve_of_several_ops_is_one_table():
    model = CASES["gelu"][0]
    module = quantized(model, random_samples(model))
    assert [op.name for op in ops_of(module, spat.plans.PlanOp)] == ["spat.table_plan"]


def test_a_sum_has_the_least_width_that_its_weights_allow():
    """From 3 * -128 - 2 * 127 = -638 to 637, which takes 11 bits."""
    model = one_op("MatMul", [1, 2], [[3.0], [-2.0]])
    (product,) = ops_of(quantized(model, random_samples(model)), spat.GemmPlanOp)
    assert str(product.result.type) == "tensor<1x1xi11>"


def test_the_bias_makes_up_for_rounded_weights():
    """Beside a weight of 1, 3 bits round the others down by 0.1 each, on inputs that average 5."""
    model = one_op("MatMul", [1, 9], [[1.0], *[[0.1]] * 8])
    samples = [{"x": each["x"] + 5} for each in random_samples(model, 64)]
    module = quantized(model, samples, weight_bits=3)
    errors = [interpret(module, x)["y"] - x["x"] @ [1, *[0.1] * 8] for x in samples]
    assert abs(np.mean(errors)) < 0.05


def test_a_chain_may_be_longer_than_pythons_stack():
    model = chain([4], *[("Relu",), ("Add", 0.01)] * 300, *[("Relu",)] * 500)
    samples = random_samples(model, 2)
    assert decibels(model, quantized(model, samples), samples) > 40
