"""Random single layers and small chips."""

import numpy as np

import pimdsl
from pimdsl.compiler import lower
from pimdsl.dialects.pim.module import chip_of, entry_function, options_of
from pimdsl.dialects.spatial import MappingAttr
from pimdsl.interpreters import interpret
from pimdsl.strategies import Context, Geometry
from pimdsl.strategies.layer import WindowOp
from pimdsl.target.costs import Costs
from tests.frontend.models import assert_close, by_onnxruntime, one_op, random_inputs


def conv(channels, outputs, size, kernel=3, group=1, **attributes):
    rng = np.random.default_rng(0)
    weight = rng.standard_normal((outputs, channels // group, kernel, kernel), np.float32)
    attributes = {"pads": [kernel // 2] * 4, "group": group} | attributes
    bias = rng.standard_normal(outputs, np.float32)
    return one_op("Conv", [1, channels, size, size], weight, bias, **attributes)


def random_window(rng):
    """The sizes of an image, and the attributes of a window that fits it."""
    kernel, strides = rng.choice([1, 2, 3, 3, 5], 2), rng.choice([1, 1, 2, 3], 2)
    dilations = rng.choice([1, 1, 1, 2], 2)
    span = (kernel - 1) * dilations + 1
    pads = np.tile(span // 2, 2) if rng.random() < 0.5 else rng.integers(0, np.tile(kernel, 2))
    image = np.maximum(span - pads[:2] - pads[2:], 1) + rng.integers(0, [7, 14])
    lists = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}
    return image.tolist(), {name: values.tolist() for name, values in lists.items()}


def random_conv(rng, depthwise=False, thin=False):
    image, window = random_window(rng)
    group = int(rng.integers(1, 9) if depthwise else rng.choice([1, 1, 1, 2, 3]))
    inputs = 1 if depthwise else int(rng.integers(1, 3 if thin else 12))
    outputs = int(rng.choice([1, 1, 2]) if depthwise else rng.integers(1, 4 if thin else 20))
    weight = rng.standard_normal((group * outputs, inputs, *window["kernel_shape"]), np.float32)
    bias = rng.standard_normal(len(weight), np.float32) if rng.random() < 0.7 else None
    shape = [int(rng.choice([1, 1, 2])), group * inputs, *image]
    return one_op("Conv", shape, weight, *[bias] * (bias is not None), group=group, **window)


def random_pool(rng):
    image, window = random_window(rng)
    window["dilations"] = [1, 1]
    window["pads"] = np.minimum(window["pads"], np.tile(window["kernel_shape"], 2) - 1).tolist()
    shape = [int(rng.choice([1, 2])), int(rng.integers(1, 9)), image[0] + 4, image[1] + 4]
    if rng.random() < 0.5:
        return one_op("MaxPool", shape, **window)
    return one_op("AveragePool", shape, count_include_pad=int(rng.integers(2)), **window)


def random_product(rng):
    rows, depth, columns = (int(rng.integers(1, most)) for most in (12, 90, 70))
    weight = rng.standard_normal((depth, columns), np.float32)
    if rng.random() < 0.5:
        return one_op("MatMul", [int(rng.integers(1, 3)), rows, depth], weight)
    return one_op("Gemm", [rows, depth], weight, rng.standard_normal(columns, np.float32))


def random_chip(rng):
    return {
        "crossbar_size": tuple(rng.choice([4, 8, 16, 32, 64], 2).tolist()),
        "crossbar_count": int(rng.choice([1, 2, 5, 16])),
        "local_memory": int(rng.choice([4096, 16384, 1 << 20])),
        "objective": str(rng.choice(["latency", "throughput"])),
        "cores": "auto",
    }


def assert_right(model, program):
    """On two inputs in a row, since a program may not rely on fresh memory."""
    for seed in range(2):
        inputs = random_inputs(model, seed)
        assert_close(program.run(inputs), by_onnxruntime(model, inputs))
    return program


def compile_right(model, **options):
    return assert_right(model, pimdsl.compile(model, verify_each=True, **options))


def lopsided_samples(model):
    """Calibration data that is mostly positive, so that the input's zero point is far from 0."""
    samples = [random_inputs(model, seed) for seed in range(4)]
    return {name: np.stack([each[name] for each in samples]) + 2 for name in samples[0]}


def assert_same_bits(plans, program, model):
    """Also on inputs far beyond the calibrated range, which are stored as the extremes."""
    for seed, gain in enumerate([1, 100]):
        inputs = {name: gain * x + 2 for name, x in random_inputs(model, seed).items()}
        expected = interpret(plans, inputs)
        for name, actual in program.run(inputs).items():
            np.testing.assert_array_equal(actual, expected[name])


def with_random_mapping(model, strategy, rng, interleaved=False, **options):
    """The model's plans with any mapping that the strategy offers, or None if it offers none."""
    module = lower(model, "plans", cores=400, **options)
    chip = chip_of(module)
    context = Context(Costs(chip), options_of(module))
    layers = [op for op in entry_function(module).walk() if isinstance(op, WindowOp)]
    if not layers or strategy.refusal(Geometry.of(layers[0]), context):
        return None
    found = strategy.candidates(Geometry.of(layers[0]), context)
    found = found.where((found["crossbars"] <= chip.crossbars_per_core) & (found.groups <= 100))
    found = found.where((found["interleave"] > 1) == interleaved)
    if not len(found):
        return None
    layers[0].mapping = MappingAttr(found.mapping(rng.integers(len(found))))
    return module
