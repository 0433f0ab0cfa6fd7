"""The plan ops of the `spat` dialect, on logical shapes. Layouts change no value."""

import numpy as np
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, impl, register_impls
from xdsl.ir import Operation

from pimdsl.dialects import spatial as spat
from pimdsl.dialects.spatial import Function
from pimdsl.dialects.spatial.plans import PointwisePlanOp
from pimdsl.interpreters.engine import impl_each
from pimdsl.interpreters.kernels import Kernel, erf, relu, sigmoid, softmax
from pimdsl.interpreters.windows import REDUCTIONS, convolve, pool
from pimdsl.ir.shapes import shape_of
from pimdsl.ir.syntax import ints_of

_FUNCTIONS: dict[Function, Kernel] = {
    Function.ADD: np.add,
    Function.SUB: np.subtract,
    Function.MUL: np.multiply,
    Function.MAX: np.maximum,
    Function.MIN: np.minimum,
    Function.RELU: relu,
    Function.SIGMOID: sigmoid,
    Function.TANH: np.tanh,
    Function.EXP: np.exp,
    Function.LOG: np.log,
    Function.RECIP: np.reciprocal,
    Function.SQRT: np.sqrt,
    Function.ERF: erf,
    Function.ROUND: np.rint,
}


@register_impls
class PlanFunctions(InterpreterFunctions):
    """Whole layers."""

    @impl(spat.Conv2DPlanOp)
    def run_conv(self, _: Interpreter, op: spat.Conv2DPlanOp, args: PythonValues) -> PythonValues:
        images, weight, bias = (*args, None)[:3]
        assert images is not None and weight is not None
        window, group = op.window, op.group.value.data
        geometry = window.pads, window.strides, window.dilations
        return (convolve(images, weight, bias, *geometry, group),)

    @impl(spat.PoolPlanOp)
    def run_pool(self, _: Interpreter, op: spat.PoolPlanOp, args: PythonValues) -> PythonValues:
        window = op.window
        geometry = window.kernel, window.pads, window.strides, window.dilations
        return (pool(op.kind.data, args[0], *geometry),)

    @impl(spat.GemmPlanOp)
    def run_gemm(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (sum(args[2:], args[0] @ args[1]),)

    @impl(spat.MatMulPlanOp)
    def run_matmul(self, _: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        return (args[0] @ args[1].swapaxes(-1, -2),)

    @impl_each(spat.ReluPlanOp, spat.AddPlanOp, spat.BiasAddPlanOp, spat.ElementwisePlanOp)
    def run_pointwise(
        self, _: Interpreter, op: PointwisePlanOp, args: PythonValues
    ) -> PythonValues:
        return (_FUNCTIONS[op.function](*map(np.reshape, args, op.input_shapes())),)

    @impl(spat.ReducePlanOp)
    def run_reduce(self, _: Interpreter, op: spat.ReducePlanOp, args: PythonValues) -> PythonValues:
        return (REDUCTIONS[op.kind.data](args[0], op.axes.get_values(), keepdims=True),)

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

    @impl(spat.PadPlanOp)
    def run_pad(self, _: Interpreter, op: spat.PadPlanOp, args: PythonValues) -> PythonValues:
        borders = np.transpose([ints_of(op.low), ints_of(op.high)])
        return (np.pad(args[0], borders, constant_values=op.value.value.data),)
