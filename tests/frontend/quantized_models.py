"""Seeded single layers of each quantised kind, and networks that onnxruntime quantises."""

import logging
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization

from pimdsl.errors import PimNote
from pimdsl.reference.quantized import qonnx_ops
from tests.frontend.models import model_of, node, random_inputs

MICROSOFT, QONNX = "com.microsoft", "qonnx.custom_op.general"


def notes_of(action):
    with warnings.catch_warnings(record=True, action="always") as caught:
        action()
    return [str(each.message) for each in caught if each.category is PimNote]


def by_qonnx_reference(model, inputs):
    return {"y": ReferenceEvaluator(model, new_ops=qonnx_ops(model)).run(["y"], inputs)[0]}


def typed_model(nodes, inputs, constants=None, **options):
    """`inputs` are arrays, which give their shapes and types."""
    model = model_of(nodes, {name: x.shape for name, x in inputs.items()}, constants, **options)
    for info, x in zip(model.graph.input, inputs.values(), strict=True):
        info.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(x.dtype)
    for domain in sorted({each.domain for each in nodes} - {""}):
        model.opset_import.add(domain=domain, version=1)
    return model


@dataclass
class Input:
    """Marks an operand that is given at run time."""

    values: np.ndarray


def layer(op_type, *operands, domain="", **attributes):
    """A model of one node, and its inputs. None leaves an operand out."""
    named = {f"t{place}": each for place, each in enumerate(operands) if each is not None}
    inputs = {name: each.values for name, each in named.items() if isinstance(each, Input)}
    constants = {name: each for name, each in named.items() if name not in inputs}
    names = [f"t{place}" * (each is not None) for place, each in enumerate(operands)]
    only = node(op_type, names, ["y"], name="only", domain=domain, **attributes)
    return typed_model([only], inputs, constants), inputs


class Layers:
    """Each public method draws one layer, with activations of one type."""

    def __init__(self, seed, dtype, per_channel):
        self._rng, self._dtype, self._per_channel = np.random.default_rng(seed), dtype, per_channel

    def _integers(self, *shape):
        info = np.iinfo(self._dtype)
        return self._rng.integers(info.min, info.max, shape, self._dtype, endpoint=True)

    def _zero(self, *shape):
        middle = 128 * (self._dtype == np.uint8)
        return (middle + self._rng.integers(-40, 40, shape)).astype(self._dtype)

    def _scale(self, around, *shape):
        return np.asarray(around * self._rng.uniform(0.7, 1.4, shape), np.float32)

    def _given(self, *shape):
        return Input(self._integers(*shape)), self._scale(0.02), self._zero()

    def _weight(self, channels, *shape):
        """Of the activations' type: onnxruntime's uint8 x int8 saturates on some processors."""
        along = [channels] * self._per_channel
        return self._integers(*shape), self._scale(0.01, *along), self._zero(*along)

    def _result(self, around):
        return self._scale(around), self._zero()

    def _bias(self, size):
        return self._rng.integers(-9000, 9000, size, np.int32)

    def _own(self, op_type, *operands, **attributes):
        return layer(op_type, *operands, domain=MICROSOFT, **attributes)

    def _conv_operands(self, image, kernel):
        weight, scale, zero = self._weight(kernel[0], *kernel)
        same_zeros = np.full_like(zero, zero.flat[0])  # onnxruntime takes no others.
        given, result = self._given(*image), self._result(0.08)
        return *given, weight, scale, same_zeros, *result, self._bias(kernel[0])

    def conv(self):
        operands = self._conv_operands((1, 3, 6, 5), (4, 3, 3, 3))
        return layer("QLinearConv", *operands, pads=[1, 1, 1, 0], strides=[1, 2])

    def depthwise_conv(self):
        operands = self._conv_operands((1, 4, 7), (4, 1, 3))
        return layer("QLinearConv", *operands, group=4, auto_pad="SAME_UPPER")

    def channels_last_conv(self):
        operands = self._conv_operands((1, 5, 4, 3), (4, 3, 2, 2))
        return self._own("QLinearConv", *operands, channels_last=1)

    def conv_integer(self):
        x, _, zero, weight, _, zeros, *_ = self._conv_operands((1, 3, 5, 5), (4, 3, 3, 3))
        return layer("ConvInteger", x, weight, zero, zeros.flat[0], pads=[1, 1, 1, 1])

    def matmul(self):
        operands = *self._given(2, 3, 20), *self._weight(6, 20, 6), *self._result(0.08)
        return layer("QLinearMatMul", *operands)

    def run_time_matmul(self):
        return layer("QLinearMatMul", *self._given(3, 9), *self._given(9, 4), *self._result(0.1))

    def matmul_integer(self):
        (x, _, zero), (weight, _, zeros) = self._given(3, 40), self._weight(6, 40, 6)
        return layer("MatMulInteger", x, weight, zero, zeros)

    def plain_matmul_integer(self):
        return layer("MatMulInteger", self._given(2, 150)[0], self._integers(150, 6))

    def gemm(self):
        operands = *self._given(20, 3), *self._weight(6, 6, 20), self._bias(6), *self._result(0.05)
        return self._own("QGemm", *operands, transA=1, transB=1, alpha=0.5)

    def add(self):
        operands = *self._given(2, 4, 9), *self._given(4, 1), *self._result(0.03)
        return self._own("QLinearAdd", *operands)

    def add_constant(self):
        constant = self._integers(9), self._scale(0.01), self._zero()
        return self._own("QLinearAdd", *constant, *self._given(4, 9), *self._result(0.03))

    def mul(self):
        operands = *self._given(4, 9), *self._given(4, 9), *self._result(0.04)
        return self._own("QLinearMul", *operands)

    def sigmoid(self):
        return self._own("QLinearSigmoid", *self._given(4, 30), self._scale(0.006), None)

    def leaky_relu(self):
        return self._own("QLinearLeakyRelu", *self._given(4, 30), *self._result(0.02), alpha=0.2)

    def softmax(self):
        result = np.float32(1 / 256), self._dtype(np.iinfo(self._dtype).min)
        opset = 11 if self._per_channel else 13
        return self._own("QLinearSoftmax", *self._given(2, 4, 5), *result, axis=1, opset=opset)

    def average_pool(self):
        options = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "strides": [2, 2]}
        options |= dict.fromkeys(["channels_last", "count_include_pad"], int(self._per_channel))
        operands = *self._given(1, 5, 6, 7), *self._result(0.01)
        return self._own("QLinearAveragePool", *operands, **options)

    def global_average_pool(self):
        operands = *self._given(1, 5, 6, 7), *self._result(0.01)
        return self._own("QLinearGlobalAveragePool", *operands, channels_last=+self._per_channel)

    def concat(self):
        operands = *self._result(0.02), *self._given(2, 9), *self._given(2, 5)
        return self._own("QLinearConcat", *operands, axis=1)

    def channels_last_max_pool(self):
        x = self._given(1, 5, 6, 3)[0]
        return self._own("NhwcMaxPool", x, kernel_shape=[2, 2], pads=[1, 0, 1, 0])

    def _between_quantizers(self, op_type, given, *constants, **attributes):
        """In the QDQ form. Each constant is its integers, scale and zero point, or a plain one."""
        (x, *parameters), nodes, names = given, [], []
        arrays = dict(zip("abcd", (*parameters, *self._result(0.05)), strict=True))
        for place, each in enumerate(constants):
            names.append(f"k{place}" * (each is not None))
            if isinstance(each, tuple):
                parts = [f"k{place}.{part}" for part in range(3)]
                arrays |= dict(zip(parts, each, strict=True))
                nodes.append(node("DequantizeLinear", parts, names[-1:], axis=0))
            elif each is not None:
                arrays[names[-1]] = each
        nodes += [
            node("DequantizeLinear", ["x", "a", "b"], ["real"]),
            node(op_type, ["real", *names], ["result"], **attributes),
            node("QuantizeLinear", ["result", "c", "d"], ["y"]),
        ]
        return typed_model(nodes, {"x": x.values}, arrays), {"x": x.values}

    def qdq_conv(self):
        given, weight = self._given(1, 3, 5, 5), self._weight(4, 4, 3, 3, 3)
        return self._between_quantizers("Conv", given, weight, pads=[1, 1, 1, 1])

    def qdq_resize(self):
        given = self._given(6, 12)
        return self._between_quantizers("Resize", given, None, [1.0, 1.5], mode="linear")

    def quantize(self):
        x = Input(self._rng.standard_normal((2, 6, 5), np.float32))
        return self._own("QuantizeLinear", x, *self._weight(6)[1:], axis=1)


LAYER_KINDS = [name for name in vars(Layers) if not name.startswith("_")]


def float_network(seed=0):
    """With most of what onnxruntime's quantiser has an integer op for."""
    rng = np.random.default_rng(seed)
    shapes = {"w0": (6, 3, 3, 3), "b0": (6,), "w1": (6, 6, 1, 1), "w2": (12, 8), "w3": (5, 8)}
    constants = {name: rng.normal(0, 0.4, shape).astype("f4") for name, shape in shapes.items()}
    constants |= {"pads": [0, 0, 1, 0, 0, 0, 0, 1], "twice": [1.0, 1, 2, 2], "b3": [0.1] * 5}
    nodes = [
        node("Conv", ["x", "w0", "b0"], ["a"], pads=[1, 1, 1, 1]),
        node("Relu", ["a"], ["b"]),
        node("MaxPool", ["b"], ["c"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["c", "w1"], ["d"]),
        node("Sigmoid", ["d"], ["e"]),
        node("Mul", ["d", "e"], ["f"]),
        node("Add", ["f", "c"], ["g"]),
        node("LeakyRelu", ["d"], ["h"], alpha=0.1),
        node("Concat", ["g", "h"], ["i"], axis=1),
        node("Pad", ["i", "pads"], ["j"]),
        node("Resize", ["j", "", "twice"], ["k"]),
        node("AveragePool", ["k"], ["l"], kernel_shape=[3, 3], strides=[2, 2]),
        node("GlobalAveragePool", ["l"], ["m"]),
        node("Flatten", ["m"], ["n"]),
        node("MatMul", ["n", "w2"], ["o"]),
        node("Gemm", ["o", "w3", "b3"], ["y"], transB=1),
    ]
    model = model_of(nodes, {"x": [1, 3, 6, 6]}, constants, opset=17)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", 1, [1, 5]))
    return model


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, model):
        self._samples = (random_inputs(model, seed) for seed in range(8))

    def get_next(self):
        return next(self._samples, None)


def quantized_by_onnxruntime(folder, form, dtype="QUInt8", per_channel=False):
    """`form` is QOperator, QDQ or dynamic."""
    model, source, path = float_network(), folder / "float.onnx", folder / "quantized.onnx"
    onnx.save(model, source)
    options = {"weight_type": quantization.QuantType[dtype], "per_channel": per_channel}
    logging.disable(logging.WARNING)  # It advises other options.
    try:
        if form == "dynamic":
            quantization.quantize_dynamic(source, path, **options)
        else:
            options |= {"activation_type": options["weight_type"]}
            form = quantization.QuantFormat[form]
            quantization.quantize_static(source, path, _Samples(model), form, **options)
    finally:
        logging.disable(logging.NOTSET)
    return onnx.load(path)
