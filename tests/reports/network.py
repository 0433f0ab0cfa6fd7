"""The networks of these tests. No two weights are equal, so a value tells which one it is."""

import csv
import json
import re

import numpy as np
import onnx

from pimdsl.tools import cli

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


# The last product is of two activations, whose layouts the compiler has to change first.
_ATTENDING = """
<ir_version: 8, opset_import: ["": 17]>
attending (float[1, 4, 6, 6] image) => (float[1, 1, 72] attended) {
    [first] features = Conv <pads = [1, 1, 1, 1]> (image, wide, bias)
    [relu] active = Relu (features)
    [second] mixed = Conv <group = 2, strides = [2, 2]> (active, grouped)
    [pool] pooled = MaxPool <kernel_shape = [2, 2]> (mixed)
    row = Constant <value_ints = [1, 20, 4]> ()
    [flat] flat = Reshape (pooled, row)
    [mean] means = ReduceMean <axes = [1]> (flat)
    table = Constant <value_ints = [1, 4, 72]> ()
    [table] values = Reshape (active, table)
    [product] attended = MatMul (means, values)
}
"""


def long_name(word):
    """As TensorFlow names fused nodes: 200 characters, which differ only far from either end."""
    return (
        f"{'model/batch_normalization/FusedBatchNormV3;' * 2}model/{word};{'a/BiasAdd;' * 10}Conv2D"
    )


def write_attending_network(path):
    network = onnx.parser.parse_model(_ATTENDING)
    for node in network.graph.node:
        node.name = long_name(node.name or node.output[0])
    used = ("wide", "bias", "grouped")
    network.graph.initializer.extend(onnx.numpy_helper.from_array(WEIGHTS[k], k) for k in used)
    onnx.save(network, path)
    return path


def write_page(program, path, *flags):
    assert cli.main(["report", str(program), "-o", str(path), *flags]) == 0
    return path


def data_of(page):
    return json.loads(re.search('type="application/json">(.*?)</script>', page.read_text())[1])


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
