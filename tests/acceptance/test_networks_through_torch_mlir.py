"""Networks as torch-mlir lowers them to linalg, against onnxruntime and our own ONNX import."""

import runpy
import shutil
import subprocess

import numpy as np
import onnxruntime
import pytest

import pimdsl

pytestmark = [
    pytest.mark.skipif(
        not (shutil.which("iree-import-onnx") and shutil.which("iree-opt")),
        reason="needs iree-import-onnx and iree-opt, from iree-base-compiler",
    ),
    pytest.mark.filterwarnings("ignore:.*no fixed batch size"),
]

PIPELINE = (
    "torch-onnx-to-torch-backend-pipeline,torch-backend-to-linalg-on-tensors-backend-pipeline"
)
CONVOLUTIONAL = ["mnist_cntk", "resnet8_mlperf", "kws_dscnn", "mobilenetv2_128"]


@pytest.mark.parametrize("name", [*CONVOLUTIONAL, "cct_transformer"])
def test_a_network_compiles_unedited(name, shared, tmp_path):
    model, torch, linalg = shared / f"models/{name}.onnx", tmp_path / "t.mlir", tmp_path / "l.mlir"
    subprocess.run(["iree-import-onnx", model, "--opset-version", "17", "-o", torch], check=True)
    lowering = f"--pass-pipeline=builtin.module({PIPELINE})"
    subprocess.run(["iree-opt", torch, "-o", linalg, lowering], check=True)
    program = pimdsl.compile(linalg)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    (port,) = session.get_inputs()
    shape = [size if isinstance(size, int) else 1 for size in port.shape]
    sample = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    (expected,) = session.run(None, {port.name: sample})
    actual = program.run({"input0": sample})["output0"]
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-5 * abs(expected).max())
    if name in CONVOLUTIONAL:
        assert program.time().latency_ns <= 1.1 * pimdsl.compile(model).time().latency_ns


def test_the_example(pytestconfig, capsys):
    runpy.run_path(str(pytestconfig.rootpath / "examples/through_torch_mlir.py"))
    assert "both match" in capsys.readouterr().out
