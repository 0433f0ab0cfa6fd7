"""The `onnx` dialect on numpy arrays. Constant folding uses the same definitions."""

from collections.abc import Sequence
from functools import singledispatch
from math import pi, sqrt

import numpy as np
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, register_impls
from xdsl.ir import Operation

from pimdsl.dialects import onnx
from pimdsl.dialects.onnx.elementwise import INTEGER_RANGES
from pimdsl.dialects.onnx.quantization import UINT8_STEPS
from pimdsl.dialects.onnx.rearranging import BlockOp
from pimdsl.dialects.onnx.reductions import ReductionOp
from pimdsl.dialects.onnx.windows import geometry
from pimdsl.interpreters.embeddings import picked_rows
from pimdsl.interpreters.engine import impl_each
from pimdsl.interpreters.windows import REDUCTIONS, Array, convolve, pool
from pimdsl.ir.shapes import Shape, shape_of
from pimdsl.ir.syntax import ints_of
from pimdsl.target.functions import Function, Kernel, softmax

_WITHOUT_ATTRIBUTES: dict[type[Operation], Kernel] = {
    **{op: function.kernel for op, function in onnx.FUNCTION_OPS.items()},
    onnx.DivOp: np.divide,
    onnx.PowOp: np.power,
    onnx.NegOp: np.negative,
    onnx.AbsOp: np.abs,
    onnx.FloorOp: np.floor,
    onnx.FloorDivOp: np.floor_divide,
    onnx.ModOp: np.mod,
    onnx.EqualOp: np.equal,
    onnx.LessOp: np.less,
    onnx.WhereOp: np.where,
    onnx.MatMulOp: np.matmul,
    onnx.ClipOp: np.clip,
    onnx.HardSwishOp: lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    onnx.PReluOp: lambda x, slope: np.where(x < 0, slope * x, x),
    onnx.DequantizeLinearOp: lambda x, scale, zero: (x - zero) * scale,
    onnx.DynamicScaleOp: lambda width: np.where(width > 0, width / UINT8_STEPS, 1),
}

_ROUNDINGS: dict[str, Kernel] = {
    "ROUND": np.rint,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "DOWN": np.trunc,
    "UP": lambda x: np.copysign(np.ceil(abs(x)), x),
    "HALF_DOWN": lambda x: np.copysign(np.ceil(abs(x) - 0.5), x),
    "HALF_UP": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
}


def evaluate(op: Operation, operands: Sequence[Array]) -> Array:
    """The result of an op of this dialect, given the values of its operands."""
    with np.errstate(all="ignore"):
        return np.asarray(_run(op, *operands), np.float32).reshape(shape_of(op.results[0]))


@register_impls
class OnnxFunctions(InterpreterFunctions):
    """Tensors are float32 numpy arrays."""

    @impl_each(*onnx.ONNX.operations)
    def run(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (evaluate(op, args),)


@singledispatch
def _run(op: Operation, *operands: Array) -> Array:
    """The result's elements, in any shape."""
    return _WITHOUT_ATTRIBUTES[type(op)](*operands)


@_run.register
def _constant(op: onnx.ConstantOp) -> Array:
    return op.array


@_run.register
def _leaky_relu(op: onnx.LeakyReluOp, x: Array) -> Array:
    return np.where(x < 0, op.alpha.value.data * x, x)


@_run.register
def _hard_sigmoid(op: onnx.HardSigmoidOp, x: Array) -> Array:
    return np.clip(op.alpha.value.data * x + op.beta.value.data, 0, 1)


@_run.register
def _gelu(op: onnx.GeluOp, x: Array) -> Array:
    if op.approximate.data == "tanh":
        return x / 2 * (1 + np.tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + Function.ERF.kernel(x / sqrt(2)))


@_run.register
def _quantize(op: onnx.QuantizeLinearOp, x: Array, scale: Array, zero: Array) -> Array:
    return np.clip(np.rint(x / scale) + zero, *INTEGER_RANGES[op.output_dtype.data])


@_run.register
def _int_quant(op: onnx.IntQuantOp, x: Array, scale: Array, zero: Array) -> Array:
    return _ROUNDINGS[op.rounding_mode.data](np.clip(x / scale + zero, *op.limits))


@_run.register
def _gemm(op: onnx.GemmOp, x: Array, weight: Array, bias: Array | float = 0) -> Array:
    product = (x.T if op.transA.value.data else x) @ (weight.T if op.transB.value.data else weight)
    return op.alpha.value.data * product + op.beta.value.data * bias


@_run.register
def _conv(op: onnx.ConvOp, x: Array, weight: Array, bias: Array | None = None) -> Array:
    return convolve(x, weight, bias, *geometry(op.slides()), op.group.value.data)


@_run.register
def _conv_transpose(
    op: onnx.ConvTransposeOp, x: Array, weight: Array, bias: Array | float = 0
) -> Array:
    """Each tap of the kernel scatters the whole input into the result."""
    slides, group, shape = op.slides(), op.group.value.data, shape_of(op.result)
    result = np.zeros(shape, np.float32) + np.reshape(bias, (-1, *[1] * len(slides)))
    grouped = x.reshape(len(x), group, x.shape[1] // group, -1)
    for tap in np.ndindex(weight.shape[2:]):
        matrices = weight[:, :, *tap].reshape(group, -1, weight.shape[1]).swapaxes(1, 2)
        products = (matrices @ grouped).reshape(*shape[:2], *x.shape[2:])
        places = [
            np.arange(slide.size) * slide.stride + offset * slide.dilation - slide.low
            for slide, offset in zip(slides, tap, strict=True)
        ]
        kept = [(at >= 0) & (at < size) for at, size in zip(places, shape[2:], strict=True)]
        result[:, :, *np.ix_(*map(np.compress, kept, places))] += products[:, :, *np.ix_(*kept)]
    return result


@_run.register
def _max_pool(op: onnx.MaxPoolSingleOutOp, x: Array) -> Array:
    return pool("max", x, op.kernel(), *geometry(op.padded_slides()))


@_run.register
def _average_pool(op: onnx.AveragePoolOp, x: Array) -> Array:
    return pool("sum", x, op.kernel(), *geometry(op.padded_slides())) / op.divisors()


@_run.register
def _reduce(op: ReductionOp, x: Array) -> Array:
    return REDUCTIONS[op.KIND](x, op.reduced_axes())


@_run.register
def _argmax(op: onnx.ArgMaxOp, x: Array) -> Array:
    axis = op.front_axis()
    if op.select_last_index.value.data:
        return x.shape[axis] - 1 - np.flip(x, axis).argmax(axis)
    return x.argmax(axis)


@_run.register
def _softmax(op: onnx.SoftmaxOp, x: Array) -> Array:
    return softmax(x, op.front_axis())


@_run.register
def _log_softmax(op: onnx.LogSoftmaxOp, x: Array) -> Array:
    lowered = x - x.max(op.front_axis(), keepdims=True)
    return lowered - np.log(np.exp(lowered).sum(op.front_axis(), keepdims=True))


def _standardized(x: Array, first_axis: int, epsilon: float) -> Array:
    axes: Shape = tuple(range(first_axis, x.ndim))
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@_run.register
def _layer_norm(
    op: onnx.LayerNormalizationOp, x: Array, scale: Array, bias: Array | float = 0
) -> Array:
    return _standardized(x, op.front_axis(), op.epsilon.value.data) * scale + bias


@_run.register
def _instance_norm(op: onnx.InstanceNormalizationOp, x: Array, *parameters: Array) -> Array:
    scale, bias = (each.reshape(op.channel_shape()) for each in parameters)
    return _standardized(x, 2, op.epsilon.value.data) * scale + bias


@_run.register
def _batch_norm(op: onnx.BatchNormalizationInferenceModeOp, x: Array, *parameters: Array) -> Array:
    scale, bias, mean, variance = (each.reshape(op.channel_shape()) for each in parameters)
    return (x - mean) / np.sqrt(variance + op.epsilon.value.data) * scale + bias


@_run.register
def _lrn(op: onnx.LRNOp, x: Array) -> Array:
    before, after = op.reach()
    squares = np.square(x).reshape(len(x), 1, x.shape[1], -1)
    sums = pool("sum", squares, (before + 1 + after, 1), (before, 0, after, 0), (1, 1), (1, 1))
    means = sums.reshape(x.shape) / op.size.value.data
    return x / (op.bias.value.data + op.alpha.value.data * means) ** op.beta.value.data


@_run.register
def _reshape(op: onnx.ReshapeOp | onnx.FlattenOp, x: Array) -> Array:
    return x


@_run.register
def _transpose(op: onnx.TransposeOp, x: Array) -> Array:
    return x.transpose(op.perm.get_values())


@_run.register
def _concat(op: onnx.ConcatOp, *parts: Array) -> Array:
    return np.concatenate(parts, op.axis.value.data)


@_run.register
def _slice(op: onnx.SliceOp, x: Array) -> Array:
    return x[np.ix_(*op.ranges())]


@_run.register
def _gather(op: onnx.GatherOp, x: Array) -> Array:
    return x.take(ints_of(op.indices), op.axis.value.data)


@_run.register
def _embedding(op: onnx.EmbeddingOp, table: Array, indices: Array) -> Array:
    axis = op.front_axis()
    rows = picked_rows(op, np.moveaxis(table, axis, 0), indices.ravel(), least=-op.rows)
    return np.moveaxis(rows, 0, axis)


@_run.register
def _pad(op: onnx.PadOp, x: Array) -> Array:
    margins = op.margins()
    kept = x[*(slice(max(-low, 0), high if high < 0 else None) for low, high in margins)]
    fill = {"constant_values": op.constant_value.value.data} if op.mode.data == "constant" else {}
    pad: Kernel = np.pad
    return pad(kept, np.maximum(margins, 0), op.mode.data, **fill) if margins else x


@_run.register
def _tile(op: onnx.TileOp, x: Array) -> Array:
    return np.tile(x, op.repeats.get_values())


@_run.register
def _expand(op: onnx.ExpandOp, x: Array) -> Array:
    return np.broadcast_to(x, shape_of(op.result))


@_run.register
def _blocks(op: BlockOp, x: Array) -> Array:
    shape, order = op.shuffle()
    return x.reshape(shape).transpose(order)


@_run.register
def _resize(op: onnx.ResizeOp, x: Array) -> Array:
    for taps in op.taps():
        terms = zip(taps.indices, taps.weights, strict=True)
        x = np.asarray(sum(x.take(indices, taps.axis) * weights for indices, weights in terms))
    return np.where(op.inside(), x, op.extrapolation_value.value.data)
