"""Networks that hold much at once, at any size."""

import numpy as np

from tests.frontend.models import model_of, node, one_op


def _weight(*shape):
    values = np.random.default_rng(shape).standard_normal(shape, np.float32)
    return values / np.float32(np.sqrt(np.prod(shape[1:])))


def _conv(name, source, constants, inputs, outputs, kernel=3):
    constants[f"{name}.w"] = _weight(outputs, inputs, kernel, kernel)
    constants[f"{name}.b"] = _weight(outputs)
    operands, pads = [source, f"{name}.w", f"{name}.b"], [kernel // 2] * 4
    return [
        node("Conv", operands, [f"{name}.sums"], name=name, pads=pads),
        node("Relu", [f"{name}.sums"], [name]),
    ]


def u_net(size, channels, levels):
    """Each level's features wait for all the levels below it."""
    constants, nodes = {"twice": np.array([1, 1, 2, 2], np.float32)}, []
    x, inputs = "x", 3
    for level in range(levels):
        nodes += _conv(f"down{level}", x, constants, inputs, channels << level)
        x, inputs = f"pool{level}", channels << level
        nodes.append(node("MaxPool", [f"down{level}"], [x], kernel_shape=[2, 2], strides=[2, 2]))
    nodes += _conv(f"up{levels}", x, constants, inputs, inputs)
    for level in reversed(range(levels)):
        nodes.append(node("Resize", [f"up{level + 1}", "", "twice"], [f"wide{level}"]))
        nodes.append(node("Concat", [f"wide{level}", f"down{level}"], [f"both{level}"], axis=1))
        outputs = channels << level
        nodes += _conv(f"up{level}", f"both{level}", constants, inputs + outputs, outputs)
        inputs = outputs
    return model_of(nodes, {"x": [1, 3, size, size]}, constants)


def squeeze_and_excite(size, channels):
    """A whole feature map waits for its own mean."""
    constants = {}
    nodes = _conv("features", "x", constants, channels, channels, kernel=1)
    nodes.append(node("GlobalAveragePool", ["features"], ["mean"]))
    nodes += _conv("gate", "mean", constants, channels, channels, kernel=1)
    nodes.append(node("Mul", ["features", "gate"], ["y"]))
    return model_of(nodes, {"x": [1, channels, size, size]}, constants)


def softmax(*shape, axis=-1):
    return one_op("Softmax", list(shape), axis=axis)


def product(rows, depth, columns):
    only = node("MatMul", ["a", "b"], ["y"], name="only")
    return model_of([only], {"a": [rows, depth], "b": [depth, columns]})


def pool(kind, channels, image, kernel, **attributes):
    return one_op(kind, [1, channels, *image], kernel_shape=kernel, **attributes)


def wide_conv(channels, outputs, image, kernel, group=1, **attributes):
    weight, bias = _weight(outputs, channels // group, *kernel), _weight(outputs)
    return one_op("Conv", [1, channels, *image], weight, bias, group=group, **attributes)


def on_each_element(kind, *shape):
    return one_op(kind, list(shape))
