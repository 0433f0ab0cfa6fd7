"""The activation functions that a recurrent layer names in its attributes."""

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers import arithmetic, curves, logic
from pimdsl.ir.shapes import require

Activation = Callable[[Node, SSAValue], SSAValue]

_DEFAULTS: dict[str, dict[str, float]] = {
    "Relu": {},
    "Tanh": {},
    "Sigmoid": {},
    "Softsign": {},
    "Softplus": {},
    "LeakyRelu": {"alpha": 0.01},
    "ThresholdedRelu": {"alpha": 1.0},
    "Elu": {"alpha": 1.0},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "Affine": {"alpha": 1.0, "beta": 0.0},
    "ScaledTanh": {"alpha": 1.0, "beta": 1.0},
}
"""The parameters that each function takes."""


def _affine(node: Node) -> SSAValue:
    scaled = node.emit(onnx.MulOp, node.value(0), node.attributes["alpha"])
    return node.emit(onnx.AddOp, scaled, node.attributes["beta"])


def _scaled_tanh(node: Node) -> SSAValue:
    scaled = node.emit(onnx.MulOp, node.value(0), node.attributes["beta"])
    return node.emit(onnx.MulOp, node.emit(onnx.TanhOp, scaled), node.attributes["alpha"])


def _softsign(node: Node) -> SSAValue:
    x = node.value(0)
    return node.emit(onnx.DivOp, x, node.emit(onnx.AddOp, node.emit(onnx.AbsOp, x), 1))


_READERS = (arithmetic.READERS | curves.READERS | logic.READERS) | {
    "Affine": Reader(_affine),
    "ScaledTanh": Reader(_scaled_tanh),
    "Softsign": Reader(_softsign),
}


def _apply(name: str, parameters: dict[str, float], node: Node, x: SSAValue) -> SSAValue:
    inner = node.on_floats(x)
    inner.attributes = parameters
    result = _READERS[name].read(inner)
    assert isinstance(result, SSAValue)
    return result


def activations_of(node: Node, defaults: Sequence[str], directions: int) -> list[list[Activation]]:
    """For each direction. Each function that takes an alpha or a beta takes the next one listed."""
    listed = [each.decode(errors="replace") for each in node.attributes.get("activations", [])]
    count, spellings = len(defaults), {name.lower(): name for name in _DEFAULTS}
    given = listed or [*defaults] * directions
    # The default in ONNX's schema of RNN has two, even for one direction.
    fits = len(given) == count * directions or (count, len(given)) == (1, 2)
    require(fits, f"needs {count * directions} activations, not {len(given)}")
    unused = {key: iter(node.attributes.get(f"activation_{key}", ())) for key in ("alpha", "beta")}
    found: list[Activation] = []
    for written in given:
        require(written.lower() in spellings, f"the activation {written!r} is not supported")
        name = spellings[written.lower()]
        parameters = {key: next(unused[key], default) for key, default in _DEFAULTS[name].items()}
        found.append(partial(_apply, name, parameters))
    return [found[count * each :][:count] for each in range(directions)]
