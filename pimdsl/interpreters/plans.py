"""The plan ops of the `spat` dialect, on logical shapes. Layouts change no value."""

from functools import partial

import numpy as np
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, impl, register_impls
from xdsl.ir import Operation

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.interpreters.embeddings import picked_rows
from pimdsl.interpreters.engine import impl_each
from pimdsl.interpreters.integers import computed, narrowed, without_wrapping
from pimdsl.interpreters.windows import REDUCTIONS, Array, convolve, pool
from pimdsl.ir.elements import is_integer
from pimdsl.ir.shapes import shape_of
from pimdsl.ir.syntax import ints_of
from pimdsl.target.functions import Kernel, softmax


def _result(op: Operation, kernel: Kernel, args: PythonValues) -> PythonValues:
    return (computed(kernel, args, op.results[0].type),)


@register_impls
class PlanFunctions(InterpreterFunctions):
    """Whole layers."""

    @impl(spat.Conv2DPlanOp)
    def run_conv(self, _: Interpreter, op: spat.Conv2DPlanOp, args: PythonValues) -> PythonValues:
        window, group = op.window, op.group.value.data

        def kernel(images: Array, weight: Array, bias: Array | None = None) -> Array:
            geometry = window.pads, window.strides, window.dilations
            if is_integer(op.result):
                images, weight = narrowed(images, weight, op.padding)
            return convolve(images, weight, bias, *geometry, group, op.padding)

        return _result(op, kernel, args)

    @impl(spat.PoolPlanOp)
    def run_pool(self, _: Interpreter, op: spat.PoolPlanOp, args: PythonValues) -> PythonValues:
        window, fill = op.window, op.padding
        geometry = window.kernel, window.pads, window.strides, window.dilations
        return _result(op, lambda images: pool(op.kind.data, images, *geometry, fill), args)

    @impl(spat.GemmPlanOp)
    def run_gemm(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return _result(op, lambda vectors, matrix, *bias: sum(bias, vectors @ matrix), args)

    @impl(spat.MatMulPlanOp)
    def run_matmul(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return _result(op, lambda lhs, rhs: lhs @ rhs.swapaxes(-1, -2), args)

    @impl_each(*(op for op in spat.Spatial.operations if issubclass(op, PointwisePlanOp)))
    def run_pointwise(
        self, _: Interpreter, op: PointwisePlanOp, args: PythonValues
    ) -> PythonValues:
        kernel = op.kernel
        if isinstance(op, spat.RequantizePlanOp):
            kernel = partial(without_wrapping, kernel)
        return _result(op, kernel, tuple(map(np.reshape, args, op.input_shapes())))

    @impl(spat.ReducePlanOp)
    def run_reduce(self, _: Interpreter, op: spat.ReducePlanOp, args: PythonValues) -> PythonValues:
        kernel = partial(REDUCTIONS[op.kind.data], axis=op.axes.get_values(), keepdims=True)
        return _result(op, kernel, args)

    @impl(spat.SoftmaxPlanOp)
    def run_softmax(
        self, _: Interpreter, op: spat.SoftmaxPlanOp, args: PythonValues
    ) -> PythonValues:
        return (softmax(args[0], op.axis.value.data),)

    @impl_each(spat.MaterializeLayoutOp, spat.ReshapePlanOp)
    def run_reshape(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (args[0].reshape(shape_of(op.results[0])),)

    @impl(spat.TransposePlanOp)
    def run_transpose(
        self, _: Interpreter, op: spat.TransposePlanOp, args: PythonValues
    ) -> PythonValues:
        return (args[0].transpose(op.permutation.get_values()),)

    @impl(spat.ConcatPlanOp)
    def run_concat(self, _: Interpreter, op: spat.ConcatPlanOp, args: PythonValues) -> PythonValues:
        return (np.concatenate(args, op.axis.value.data),)

    @impl(spat.GatherPlanOp)
    def run_gather(self, _: Interpreter, op: spat.GatherPlanOp, args: PythonValues) -> PythonValues:
        return (args[0].take(ints_of(op.indices), op.axis.value.data),)

    @impl(spat.EmbeddingPlanOp)
    def run_embedding(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (picked_rows(op, args[1], args[0].ravel(), least=-len(args[1])),)

    @impl(spat.PadPlanOp)
    def run_pad(self, _: Interpreter, op: spat.PadPlanOp, args: PythonValues) -> PythonValues:
        borders = np.transpose([ints_of(op.low), ints_of(op.high)])
        return (np.pad(args[0], borders, constant_values=op.value.value.data),)
