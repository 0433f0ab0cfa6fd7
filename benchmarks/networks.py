"""The benchmark networks, with seeded weights.

Their layers are those on which the baselines were measured: batch normalisation is folded into
the convolutions, and there is no Softmax or LRN, for which PIMCOMP-NN emits nothing.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from examples.resnet18 import Graph, Weights, seeded_weights, write_samples


class Tensor(NamedTuple):
    """A square feature map, or with a side of 1 also a vector."""

    name: str
    channels: int
    side: int


class Layers(Graph):
    """A graph that numbers its nodes and keeps track of their shapes."""

    def apply(self, kind: str, x: Tensor, *more: str, **attributes: object) -> Tensor:
        name = f"{kind.lower()}{len(self.nodes)}"
        return x._replace(name=self.node(kind, name, x.name, *more, **attributes))

    def linear(
        self,
        x: Tensor,
        channels: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        padded: bool = True,
        groups: int = 1,
    ) -> Tensor:
        """A convolution with no activation."""
        pad = kernel // 2 if padded else 0
        parameters = self._weight_and_bias(channels, x.channels // groups, kernel, kernel)
        y = self.apply("Conv", x, *parameters, group=groups, **_window(kernel, stride, pad))
        return Tensor(y.name, channels, (x.side + 2 * pad - kernel) // stride + 1)

    def rectified(
        self, x: Tensor, channels: int, kernel: int = 1, stride: int = 1, *, padded: bool = True
    ) -> Tensor:
        return self.apply("Relu", self.linear(x, channels, kernel, stride, padded=padded))

    def relu6(self, x: Tensor) -> Tensor:
        names = [f"{x.name}.low", f"{x.name}.high"]
        for name, bound in zip(names, (0, 6), strict=True):
            self.initializers.append(numpy_helper.from_array(np.array(bound, np.float32), name))
        return self.apply("Clip", x, *names)

    def max_pool(
        self, x: Tensor, kernel: int = 2, stride: int = 2, pad: int = 0, *, ceil: bool = False
    ) -> Tensor:
        y = self.apply("MaxPool", x, ceil_mode=int(ceil), **_window(kernel, stride, pad))
        steps = (x.side + 2 * pad - kernel) / stride
        return y._replace(side=1 + (math.ceil(steps) if ceil else math.floor(steps)))

    def joined(self, *parts: Tensor) -> Tensor:
        y = self.apply("Concat", parts[0], *(part.name for part in parts[1:]), axis=1)
        return y._replace(channels=sum(part.channels for part in parts))

    def averaged(self, x: Tensor) -> Tensor:
        return self.flat(self.apply("GlobalAveragePool", x)._replace(side=1))

    def flat(self, x: Tensor) -> Tensor:
        return Tensor(self.apply("Flatten", x).name, x.channels * x.side**2, 1)

    def classifier(self, x: Tensor, *widths: int) -> Tensor:
        """Fully connected layers, with ReLU between them."""
        for number, width in enumerate(widths):
            x = self.apply("Relu", x) if number else x
            parameters = self._weight_and_bias(width, x.channels)
            x = self.apply("Gemm", x, *parameters, transB=1)._replace(channels=width)
        return x

    def _weight_and_bias(self, *shape: int) -> tuple[str, str]:
        prefix = f"layer{len(self.nodes)}"
        weight = self.parameter(f"{prefix}.weight", *shape)
        return weight, self.parameter(f"{prefix}.bias", shape[0])


def _window(kernel: int, stride: int, pad: int) -> dict[str, list[int]]:
    return {"kernel_shape": [kernel, kernel], "strides": [stride, stride], "pads": 4 * [pad]}


def _lenet(net: Layers, x: Tensor) -> Tensor:
    x = net.max_pool(net.rectified(x, 6, 5))
    x = net.max_pool(net.rectified(x, 16, 5, padded=False))
    return net.classifier(net.flat(x), 120, 84, 10)


def _vgg(net: Layers, x: Tensor, stages: Sequence[Sequence[int]], head: Sequence[int]) -> Tensor:
    for widths in stages:
        for width in widths:
            x = net.rectified(x, width, 3)
        x = net.max_pool(x)
    return net.classifier(net.flat(x), *head)


def _basic(net: Layers, x: Tensor, width: int, stride: int) -> Tensor:
    return net.linear(net.rectified(x, width, 3, stride), width, 3)


def _bottleneck(net: Layers, x: Tensor, width: int, stride: int) -> Tensor:
    return net.linear(net.rectified(net.rectified(x, width), width, 3, stride), 4 * width)


Branch = Callable[[Layers, Tensor, int, int], Tensor]


def _residual(net: Layers, x: Tensor, depths: Sequence[int], branch: Branch) -> Tensor:
    """Each stage after the first halves the side and doubles the width."""
    width = x.channels
    for stage, depth in enumerate(depths):
        for stride in [2 if stage else 1] + [1] * (depth - 1):
            y = branch(net, x, width * 2**stage, stride)
            shortcut = x if x.channels == y.channels else net.linear(x, y.channels, 1, stride)
            x = net.apply("Relu", net.apply("Add", y, shortcut.name))
    return net.averaged(x)


def _resnet8(net: Layers, x: Tensor) -> Tensor:
    return net.classifier(_residual(net, net.rectified(x, 16, 3), (1, 1, 1), _basic), 10)


def _resnet(net: Layers, x: Tensor, depths: Sequence[int], branch: Branch = _basic) -> Tensor:
    x = net.max_pool(net.rectified(x, 64, 7, 2), 3, pad=1)
    return net.classifier(_residual(net, x, depths, branch), 1000)


def _squeezenet(net: Layers, x: Tensor) -> Tensor:
    x = net.rectified(x, 64, 3, 2, padded=False)
    for fire, width in enumerate((16, 16, 32, 32, 48, 48, 64, 64)):
        squeezed = net.rectified(net.max_pool(x, 3) if fire in (0, 2, 4) else x, width)
        x = net.joined(*(net.rectified(squeezed, 4 * width, kernel) for kernel in (1, 3)))
    return net.averaged(net.rectified(x, 1000))


# The channels of each module's branches: 1x1; reduction and 3x3; reduction and 5x5; pooling.
_INCEPTIONS = {
    "3a": (64, (96, 128), (16, 32), 32),
    "3b": (128, (128, 192), (32, 96), 64),
    "4a": (192, (96, 208), (16, 48), 64),
    "4b": (160, (112, 224), (24, 64), 64),
    "4c": (128, (128, 256), (24, 64), 64),
    "4d": (112, (144, 288), (32, 64), 64),
    "4e": (256, (160, 320), (32, 128), 128),
    "5a": (256, (160, 320), (32, 128), 128),
    "5b": (384, (192, 384), (48, 128), 128),
}


def _googlenet(net: Layers, x: Tensor) -> Tensor:
    def reduced(x: Tensor, widths: tuple[int, int], kernel: int) -> Tensor:
        return net.rectified(net.rectified(x, widths[0]), widths[1], kernel)

    x = reduced(net.max_pool(net.rectified(x, 64, 7, 2), 3, ceil=True), (64, 192), 3)
    for name, (point, small, large, pooled) in _INCEPTIONS.items():
        x = net.max_pool(x, 3, ceil=True) if name.endswith("a") else x
        branches = net.rectified(x, point), reduced(x, small, 3), reduced(x, large, 5)
        x = net.joined(*branches, net.rectified(net.max_pool(x, 3, 1, 1), pooled))
    return net.classifier(net.averaged(x), 1000)


def _mobilenetv2(net: Layers, x: Tensor) -> Tensor:
    def separable(x: Tensor, channels: int, stride: int) -> Tensor:
        depthwise = net.linear(x, x.channels, 3, stride, groups=x.channels)
        return net.linear(net.relu6(depthwise), channels)

    def inverted(x: Tensor, channels: int, stride: int) -> Tensor:
        return separable(net.relu6(net.linear(x, 6 * x.channels)), channels, stride)

    x = separable(net.relu6(net.linear(x, 32, 3, 2)), 16, 1)
    stages = (24, 2, 1), (32, 2, 2), (64, 2, 3), (96, 1, 2), (160, 2, 2), (320, 1, 0)
    for channels, stride, residuals in stages:
        x = inverted(x, channels, stride)
        for _ in range(residuals):
            x = net.apply("Add", x, inverted(x, channels, 1).name)
    return net.classifier(net.averaged(net.relu6(net.linear(x, 1280))), 1000)


class Network(NamedTuple):
    layers: Callable[[Layers, Tensor], Tensor]
    side: int = 224
    channels: int = 3


_VGG8 = [128] * 2, [256] * 2, [512] * 2
_VGG16 = [64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3

NETWORKS = {
    "lenet": Network(_lenet, side=28, channels=1),
    "resnet8": Network(_resnet8, side=32),
    "vgg8": Network(partial(_vgg, stages=_VGG8, head=(1024, 10)), side=32),
    "squeezenet": Network(_squeezenet),
    "resnet18": Network(partial(_resnet, depths=(2, 2, 2, 2))),
    "resnet34": Network(partial(_resnet, depths=(3, 4, 6, 3))),
    "googlenet": Network(_googlenet),
    "mobilenetv2": Network(_mobilenetv2),
    "resnet50": Network(partial(_resnet, depths=(3, 4, 6, 3), branch=_bottleneck)),
    "vgg16": Network(partial(_vgg, stages=_VGG16, head=(4096, 4096, 1000))),
}

_CALIBRATION_IMAGES = 16


def _rectifier_weights() -> Weights:
    """Twice the variance makes up for each ReLU, so that a fault in the first layer still shows."""
    draw = seeded_weights()
    return lambda name, shape: math.sqrt(2) * draw(name, shape)


def build(name: str, side: int | None = None, weights: Weights | None = None) -> onnx.ModelProto:
    network, net = NETWORKS[name], Layers(weights or _rectifier_weights())
    image = Tensor("image", network.channels, side or network.side)
    classes = network.layers(net, image).channels
    return net.model(name, [1, image.channels, image.side, image.side], classes)


def write(name: str, path: Path, side: int | None = None, batch: int = 1) -> None:
    model = build(name, side)
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_value = batch
    onnx.save(model, path)


def write_calibration(name: str, path: Path) -> None:
    network = NETWORKS[name]
    write_samples(path, (network.channels, network.side, network.side), _CALIBRATION_IMAGES)


def multiply_accumulates(model: onnx.ModelProto) -> int:
    """In all Conv and Gemm nodes. Products with padding count, as is usual."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    sizes = {
        value.name: math.prod(axis.dim_value for axis in value.type.tensor_type.shape.dim)
        for value in (*graph.value_info, *graph.output)
    }
    terms = {weight.name: math.prod(weight.dims[1:]) for weight in graph.initializer}
    products = (node for node in graph.node if node.op_type in ("Conv", "Gemm"))
    return sum(sizes[node.output[0]] * terms[node.input[1]] for node in products)
