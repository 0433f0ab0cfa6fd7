"""Whole networks, judged by the independent referee, by labelled images and by the baselines."""

import runpy
from functools import cache

import numpy as np
import onnx
import pytest

import pimdsl
from benchmarks import networks
from benchmarks.baselines import RRAM144

TINY_CHIP = {"crossbar_size": "32x16", "crossbar_count": 8, "cores": "auto"}


@pytest.fixture(scope="module")
def model(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")

    @cache
    def path_of(name):
        if name not in networks.NETWORKS:
            return shared / "models" / f"{name}.onnx"
        networks.write(name, folder / f"{name}.onnx")
        return folder / f"{name}.onnx"

    return path_of


@pytest.fixture(scope="module")
def compiled(model):
    return cache(lambda name, **options: pimdsl.compile(model(name), **options))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("mnist_cntk", "resnet8_mlperf", "lenet", "resnet8")),
        *((name, TINY_CHIP) for name in ("mnist_cntk", "resnet8_mlperf")),
        *((name, {"objective": "throughput"}) for name in ("lenet", "resnet8")),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value) or "default",
)
def test_the_referee_passes(name, options, compiled, model, shared, tmp_path):
    compiled(name, **options).save(tmp_path)
    error, _ = runpy.run_path(str(shared / "tools" / "referee.py"))["check"](tmp_path, model(name))
    assert error <= 1e-4


def test_mnist_gets_as_many_digits_right_as_onnxruntime(compiled, shared):
    program, digits = compiled("mnist_cntk"), np.load(shared / "models" / "mnist_200.npz")
    [port], [scores] = program.image.inputs, program.image.outputs
    guesses = [
        program.run({port.name: image.reshape(port.shape) / 255})[scores.name].argmax()
        for image in digits["images"]
    ]
    assert (guesses == digits["labels"]).sum() == 198


@pytest.mark.parametrize("name", ["lenet", "resnet8"])
def test_three_times_as_fast_as_the_baseline_with_no_more_energy(name, compiled):
    baseline, timing = RRAM144[name], compiled(name).time()
    assert 3 * timing.latency_ns <= baseline.latency_ms * 1e6
    assert timing.energy_pj <= baseline.energy_mj * 1e9
    assert 3 * compiled(name, objective="throughput").time().period_ns <= baseline.period_ms * 1e6


def with_nhwc_between_layers(plain):
    """All feature maps are NHWC, the input too, and each window stands between transposes."""
    wrapped = onnx.ModelProto()
    wrapped.CopyFrom(plain)
    graph = wrapped.graph
    del graph.node[:]
    for node in plain.graph.node:
        if node.op_type not in ("Conv", "MaxPool", "GlobalAveragePool"):
            graph.node.append(node)
            continue
        source, result = node.input[0], node.output[0]
        before, after = f"{result}.input", f"{result}.nchw"
        graph.node.append(onnx.helper.make_node("Transpose", [source], [before], perm=[0, 3, 1, 2]))
        graph.node.append(node)
        graph.node[-1].input[0], graph.node[-1].output[0] = before, after
        graph.node.append(onnx.helper.make_node("Transpose", [after], [result], perm=[0, 2, 3, 1]))
    _, channels, _, width = graph.input[0].type.tensor_type.shape.dim
    channels.dim_value, width.dim_value = width.dim_value, channels.dim_value
    return wrapped


@pytest.mark.slow
def test_transposes_around_each_layer_cost_nothing(compiled, model):
    plain = compiled("resnet8")
    wrapped = pimdsl.compile(with_nhwc_between_layers(onnx.load(model("resnet8"))))
    assert wrapped.time().latency_ns == pytest.approx(plain.time().latency_ns, rel=0.02)
    image = np.random.default_rng(0).uniform(-1, 1, (1, 3, 32, 32))
    [expected] = plain.run({"image": image}).values()
    [actual] = wrapped.run({"image": image.transpose(0, 2, 3, 1)}).values()
    np.testing.assert_allclose(actual, expected, atol=1e-4)
