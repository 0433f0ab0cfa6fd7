"""Graphs of any length on tiny tensors, whose compile time shows how it grows with the nodes."""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper

from benchmarks.networks import Layers, Tensor
from examples.resnet18 import seeded_weights

_CHANNELS, _SIDE = 8, 4
_SAMPLES = 4


class _Builder(Layers):
    def __init__(self) -> None:
        super().__init__(seeded_weights())
        self.inputs: list[Tensor] = []

    def input(self, side: int = 1) -> Tensor:
        self.inputs.append(Tensor(f"x{len(self.inputs)}", _CHANNELS, side))
        return self.inputs[-1]

    def gemm(self, x: Tensor) -> Tensor:
        return self.classifier(x, _CHANNELS)


def _chain(x: Tensor, nodes: int, net: _Builder, link: Callable[[Tensor], Tensor]) -> list[Tensor]:
    while len(net.nodes) < nodes:
        x = link(x)
    return [x]


def _elementwise(net: _Builder, nodes: int) -> list[Tensor]:
    """With two inputs, since on integers any function of one becomes a single table."""
    x, term = net.input(), net.input().name
    return _chain(x, nodes, net, lambda y: net.apply("Tanh", net.apply("Add", y, term)))


def _gemms(net: _Builder, nodes: int) -> list[Tensor]:
    return _chain(net.input(), nodes, net, lambda x: net.apply("Relu", net.gemm(x)))


def _convolutions(net: _Builder, nodes: int) -> list[Tensor]:
    return _chain(net.input(_SIDE), nodes, net, lambda x: net.rectified(x, _CHANNELS, 3))


def _residual(net: _Builder, nodes: int) -> list[Tensor]:
    def block(x: Tensor) -> Tensor:
        y = net.linear(net.rectified(x, _CHANNELS, 3), _CHANNELS, 3)
        return net.apply("Relu", net.apply("Add", y, x.name))

    return _chain(net.input(_SIDE), nodes, net, block)


def _fan(net: _Builder, nodes: int) -> list[Tensor]:
    """Branches of two Gemms from one tensor, and their sum."""
    x = net.apply("Relu", net.input())
    first, *others = (net.gemm(net.gemm(x)) for _ in range(nodes // 2))
    return [net.apply("Sum", first, *(each.name for each in others))]


def _ports(net: _Builder, nodes: int) -> list[Tensor]:
    """A chain that takes an input and gives an output at each link."""
    links = [net.input()]
    for _ in range(nodes // 2):
        links.append(net.apply("Relu", net.apply("Add", links[-1], net.input().name)))
    return links[1:]


GRAPHS = {
    "elementwise": _elementwise,
    "gemms": _gemms,
    "convolutions": _convolutions,
    "residual": _residual,
    "fan": _fan,
    "ports": _ports,
}


def _shape(tensor: Tensor) -> list[int]:
    return [1, tensor.channels, *[tensor.side] * (2 if tensor.side > 1 else 0)]


def build(name: str, nodes: int) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
    """A graph of about that many nodes, and samples to calibrate it."""
    net, random = _Builder(), np.random.default_rng(0)
    outputs = GRAPHS[name](net, nodes)
    ports = (
        [helper.make_tensor_value_info(x.name, onnx.TensorProto.FLOAT, _shape(x)) for x in side]
        for side in (net.inputs, outputs)
    )
    model = helper.make_model_gen_version(
        helper.make_graph(net.nodes, name, next(ports), next(ports), net.initializers),
        opset_imports=[helper.make_opsetid("", 17)],
    )
    samples = {x.name: random.uniform(-1, 1, (_SAMPLES, *_shape(x)[1:])) for x in net.inputs}
    return model, samples
