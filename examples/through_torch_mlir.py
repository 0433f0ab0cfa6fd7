"""Lowers a small network to linalg with torch-mlir's passes, and compiles what they write.

It needs `iree-import-onnx` and `iree-opt`: pip install iree-base-compiler
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import pimdsl

TO_LINALG = (
    "--pass-pipeline=builtin.module(torch-onnx-to-torch-backend-pipeline,"
    "torch-backend-to-linalg-on-tensors-backend-pipeline)"
)

model = onnx.parser.parse_model("""
<ir_version: 8, opset_import: ["": 17]>
net (float[1, 3, 16, 16] image) => (float[1, 10] scores) {
    conv = Conv <pads = [1, 1, 1, 1]> (image, filters)
    norm = BatchNormalization (conv, scale, bias, mean, variance)
    relu = Relu (norm)
    pool = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (relu)
    flat = Flatten (pool)
    logits = MatMul (flat, weights)
    scores = Softmax (logits)
}""")
random = np.random.default_rng(0)
constants = {
    "filters": random.normal(0, 0.2, (8, 3, 3, 3)),
    "weights": random.normal(0, 0.1, (128, 10)),
    **{name: random.uniform(0.5, 1, 8) for name in ("scale", "bias", "mean", "variance")},
}
for name, values in constants.items():
    model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))

with tempfile.TemporaryDirectory() as folder:
    source, torch, linalg = (Path(folder, name) for name in ("net.onnx", "torch.mlir", "net.mlir"))
    onnx.save(model, source)
    subprocess.run(["iree-import-onnx", source, "-o", torch], check=True)
    subprocess.run(["iree-opt", torch, TO_LINALG, "-o", linalg], check=True)
    from_linalg, from_onnx = pimdsl.compile(linalg), pimdsl.compile(source)

image = random.normal(size=(1, 3, 16, 16)).astype(np.float32)
expected = np.concatenate(list(ReferenceEvaluator(model).run(None, {"image": image})))
np.testing.assert_allclose(from_linalg.run({"input0": image})["output0"], expected, atol=1e-5)
np.testing.assert_allclose(from_onnx.run({"image": image})["scores"], expected, atol=1e-5)
latencies = [f"{program.time().latency_ns:,.0f} ns" for program in (from_linalg, from_onnx)]
print(f"{latencies[0]} from linalg and {latencies[1]} from ONNX; both match ONNX's reference")
