"""The network of these tests. No two of its weights are equal, so a value tells which one it is."""

import csv

import numpy as np
import onnx

AWKWARD = "=1+1<script>alert(1)</script>"

_TEXT = """
<ir_version: 8, opset_import: ["": 17]>
small (float[1, 4, 6, 6] image) => (float[1, 20, 3, 3] mixed, float[1, 5] scores) {
    [first] features = Conv <pads = [1, 1, 1, 1]> (image, wide, bias)
    [relu] active = Relu (features)
    [second] mixed = Conv <group = 2, strides = [2, 2]> (active, grouped)
    [mean] means = ReduceMean <axes = [2, 3], keepdims = 0> (mixed)
    [dense] scores = MatMul (means, matrix)
}
"""
_SHAPES = {"wide": (8, 4, 3, 3), "grouped": (20, 4, 2, 2), "matrix": (20, 5), "bias": (8,)}
WEIGHTS = {
    name: (1000 * number + np.arange(np.prod(shape), dtype=np.float32).reshape(shape)) / 4096
    for number, (name, shape) in enumerate(_SHAPES.items(), 1)
}


def write_network(path):
    network = onnx.parser.parse_model(_TEXT)
    network.graph.node[0].name = AWKWARD
    network.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in WEIGHTS.items())
    onnx.save(network, path)
    return path


def rows_of(path):
    """The rows of a CSV file, with whole numbers as such."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [{key: int(x) if x.isdigit() else x for key, x in row.items()} for row in rows]
