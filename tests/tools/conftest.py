"""A small network, and its program, for the tests of the commands."""

import numpy as np
import onnx
import pytest

import pimdsl

NETWORK = """
<ir_version: 8, opset_import: ["": 17]>
small (float[N, 3, 6, 6] image) => (float[N, 5] scores) {
    [conv] features = Conv <pads = [1, 1, 1, 1]> (image, kernel)
    [relu] active = Relu (features)
    [pool] pooled = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (active)
    [flatten] flat = Flatten (pooled)
    [dense] logits = MatMul (flat, matrix)
    [softmax] scores = Softmax (logits)
}
"""


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    network, random = onnx.parser.parse_model(NETWORK), np.random.default_rng(0)
    for name, shape in (("kernel", (12, 3, 3, 3)), ("matrix", (108, 5))):
        values = random.normal(0, 0.2, shape).astype(np.float32)
        network.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    path = tmp_path_factory.mktemp("model") / "small.onnx"
    onnx.save(network, path)
    return path


@pytest.fixture(scope="session")
def program(model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("program")
    with pytest.warns(pimdsl.PimNote):
        pimdsl.compile(model, cores=4).save(directory)
    return directory


@pytest.fixture(scope="session")
def contents():
    """Gives the bytes of each file in a folder."""
    return lambda folder: {path.name: path.read_bytes() for path in folder.iterdir()}
