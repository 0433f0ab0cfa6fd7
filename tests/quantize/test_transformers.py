"""What transformers ask of the quantiser: outlier channels, and masks known only at run time."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from pimdsl.transforms.spatial_quantize import quantizer
from tests.frontend.models import model_of, node
from tests.quantize.harness import decibels, quantized, random_samples


def test_outlier_channels_cost_the_others_and_the_residual_little(monkeypatch):
    rng = np.random.default_rng(0)
    gains = np.where(np.arange(16) == 3, 60, 1).astype(np.float32)
    weights = (rng.standard_normal((16, 16)) / gains[:, None] ** 0.5).astype(np.float32)
    nodes = [
        node("LayerNormalization", ["x", "gains"], ["h"]),
        node("Reshape", ["h", "flat"], ["rows"]),
        node("MatMul", ["rows", "w"], ["product"]),
        node("Add", ["product", "h"], ["y"]),
    ]
    constants = {"gains": gains, "flat": [32, 16], "w": weights}
    model = model_of(nodes, {"x": (1, 32, 16)}, constants, outputs=["product", "y"])
    samples = random_samples(model, 20)
    apart = decibels(model, quantized(model, samples[:16]), samples[16:])
    monkeypatch.setattr(quantizer, "equalizer_for", lambda *_: None)
    assert apart > decibels(model, quantized(model, samples[:16]), samples[16:]) + 6


@pytest.mark.filterwarnings("ignore:the samples of .mask. hold only")
@pytest.mark.parametrize("fill", [-1e4, float(np.finfo(np.float32).min)])
@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_a_run_time_mask_leaves_the_scores_their_bits(dtype, fill):
    nodes = [
        node("Cast", ["mask"], ["kept"], to=TensorProto.FLOAT),
        node("Sub", ["one", "kept"], ["dropped"]),
        node("Mul", ["dropped", "fill"], ["bias"]),
        node("Add", ["x", "bias"], ["scores"]),
        node("Softmax", ["scores"], ["y"]),
    ]
    model = model_of(nodes, {"x": (4, 8)}, {"one": 1.0, "fill": fill})
    samples = [
        each | {"mask": (np.arange(8) <= number % 8).astype(dtype)[None]}
        for number, each in enumerate(random_samples(model))
    ]
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    model.graph.input.append(helper.make_tensor_value_info("mask", element, (1, 8)))
    assert decibels(model, quantized(model, samples), samples) > 35
