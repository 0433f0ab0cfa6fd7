"""The benchmark networks and baselines are those on which PIMCOMP-NN was measured."""

import json
import runpy

import numpy as np
import onnx
import pytest

from benchmarks import baselines
from benchmarks.networks import NETWORKS, build, multiply_accumulates


def zeros(shape):
    return np.broadcast_to(np.float32(0), shape)


@pytest.fixture
def shapes_only(monkeypatch):
    """VGG-16's weights would take half a gigabyte."""

    def hollow(array, name):
        return onnx.TensorProto(name=name, dims=array.shape, data_type=onnx.TensorProto.FLOAT)

    monkeypatch.setattr(onnx.numpy_helper, "from_array", hollow)
    return lambda name: build(name, weights=lambda _, shape: zeros(shape))


def layers(model):
    """Each node's kind, attributes, shape, and inputs: the index of a node, or else a shape."""
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    shapes = {weight.name: list(weight.dims) for weight in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        shapes[value.name] = [axis.dim_value for axis in value.type.tensor_type.shape.dim]
    sources = shapes | {node.output[0]: index for index, node in enumerate(graph.node)}
    return [
        (
            node.op_type,
            {a.name: v for a in node.attribute if (v := onnx.helper.get_attribute_value(a))},
            shapes[node.output[0]],
            [sources[name] for name in node.input],
        )
        for node in graph.node
    ]


@pytest.mark.parametrize("name", NETWORKS)
def test_layers_are_those_of_the_baselines(name, shared, shapes_only):
    theirs = runpy.run_path(str(shared / "tools" / "networks.py"))
    theirs["Net"].parameters = lambda net, shape: [
        net.constant(zeros(shape)),
        net.constant(zeros(shape[:1])),
    ]
    assert layers(shapes_only(name)) == layers(theirs["NETWORKS"][name]())


@pytest.mark.parametrize(
    ("chip", "ours"), [("pimcomp", baselines.RRAM144), ("pimsim-example", baselines.PIMSIM_EXAMPLE)]
)
def test_baselines_are_the_recorded_ones(chip, ours, shared):
    recorded = json.loads((shared / "baselines.json").read_text())[f"chips/{chip}.json"]
    assert ours == {
        name: tuple(map(entry.get, baselines.Baseline._fields)) for name, entry in recorded.items()
    }


def test_multiply_accumulates(shapes_only):
    lenet = 28 * 28 * 6 * 25 + 10 * 10 * 16 * 150 + 400 * 120 + 120 * 84 + 84 * 10
    assert multiply_accumulates(shapes_only("lenet")) == lenet
    assert multiply_accumulates(shapes_only("mobilenetv2")) == pytest.approx(300e6, rel=0.01)
