"""ResNet-18 as an ONNX model, from any weights. As a script, it writes one with seeded weights.

python examples/resnet18.py resnet18.onnx [--samples calibration.npz]
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

Weights = Callable[[str, tuple[int, ...]], np.ndarray]
"""Gives a parameter by its name in torchvision and timm, and its shape."""


def seeded_weights(seed: int = 0) -> Weights:
    """Random parameters that keep the activations near 1 through all layers."""
    random = np.random.default_rng(seed)

    def draw(name: str, shape: tuple[int, ...]) -> np.ndarray:
        if len(shape) > 1:
            return random.normal(0, np.sqrt(1 / np.prod(shape[1:])), shape)
        is_scale = name.endswith((".weight", ".running_var"))
        return random.uniform(0.8, 1.2, shape) if is_scale else random.normal(0, 0.1, shape)

    return draw


class Graph:
    """Collects nodes. Each has one output, which takes the node's name."""

    def __init__(self, weights: Weights):
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []

    def node(self, kind: str, name: str, *inputs: str, **attributes: object) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def parameter(self, name: str, *shape: int) -> str:
        values = np.asarray(self.weights(name, shape), np.float32)
        self.initializers.append(numpy_helper.from_array(values, name))
        return name

    def conv(self, name: str, x: str, inputs: int, outputs: int, kernel: int, stride: int) -> str:
        weight = self.parameter(f"{name}.weight", outputs, inputs, kernel, kernel)
        return self.node("Conv", name, x, weight, strides=[stride] * 2, pads=[kernel // 2] * 4)

    def norm(self, name: str, x: str, channels: int) -> str:
        parts = ("weight", "bias", "running_mean", "running_var")
        parameters = [self.parameter(f"{name}.{part}", channels) for part in parts]
        return self.node("BatchNormalization", name, x, *parameters)

    def block(self, name: str, x: str, inputs: int, outputs: int) -> str:
        stride = outputs // inputs
        y = self.conv(f"{name}.conv1", x, inputs, outputs, 3, stride)
        y = self.node("Relu", f"{name}.act1", self.norm(f"{name}.bn1", y, outputs))
        y = self.norm(f"{name}.bn2", self.conv(f"{name}.conv2", y, outputs, outputs, 3, 1), outputs)
        if stride > 1:
            x = self.conv(f"{name}.downsample.0", x, inputs, outputs, 1, stride)
            x = self.norm(f"{name}.downsample.1", x, outputs)
        return self.node("Relu", f"{name}.act2", self.node("Add", f"{name}.add", y, x))

    def model(self, name: str, image: list[int], classes: int) -> onnx.ModelProto:
        """From the tensor `image`, of that shape, to the last node's output."""
        source = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, image)
        last = self.nodes[-1].name
        result = helper.make_tensor_value_info(last, onnx.TensorProto.FLOAT, [1, classes])
        return helper.make_model_gen_version(
            helper.make_graph(self.nodes, name, [source], [result], self.initializers),
            opset_imports=[helper.make_opsetid("", 17)],
        )


def resnet18(weights: Weights, side: int = 224) -> onnx.ModelProto:
    """The network from `image` (1 x 3 x side x side) to `logits` (1 x 1000)."""
    graph = Graph(weights)
    x = graph.norm("bn1", graph.conv("conv1", "image", 3, 64, 7, 2), 64)
    x = graph.node("Relu", "act1", x)
    x = graph.node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for number, width in enumerate((64, 128, 256, 512), 1):
        x = graph.block(f"layer{number}.0", x, channels, width)
        x = graph.block(f"layer{number}.1", x, width, width)
        channels = width
    x = graph.node("Flatten", "flatten", graph.node("GlobalAveragePool", "global_pool", x))
    weight, bias = graph.parameter("fc.weight", 1000, 512), graph.parameter("fc.bias", 1000)
    graph.node("Gemm", "logits", x, weight, bias, transB=1)
    return graph.model("resnet18", [1, 3, side, side], 1000)


def write_samples(path: Path, shape: tuple[int, ...], count: int) -> None:
    """Seeded images for `--calibration`. A trained network needs real ones."""
    images = np.random.default_rng(0).uniform(-1, 1, (count, *shape))
    with path.open("wb") as file:
        np.savez(file, image=images.astype(np.float32))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write ResNet-18 with seeded weights.")
    parser.add_argument("path", type=Path)
    parser.add_argument("--samples", type=Path, metavar="FILE.npz", help="also write four images")
    args = parser.parse_args()
    args.path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(resnet18(seeded_weights()), args.path)
    if args.samples:
        write_samples(args.samples, (3, 224, 224), count=4)
