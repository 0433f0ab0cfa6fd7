"""Runs the kernels of `pim-outline-kernels` on the simulator, from within xDSL's interpreter."""

from typing import Any, Unpack

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, impl, register_impls
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.interpreters.utils.ptr import RawPtr, TypedPtr
from xdsl.ir import Operation

from pimdsl.compiler import CompileOptions, compile
from pimdsl.dialects.pim.module import KERNEL, OPTIONS, TARGET, ports_of
from pimdsl.program import Program


@register_impls
class KernelFunctions(InterpreterFunctions):
    """`func.call`, which compiles a kernel on its first call and runs it on the simulator.

    Register it last, with `override=True`. Tensors are xDSL's `ShapedArray`s or numpy arrays, and
    results are of the same kind as the arguments. The options are those of `pimdsl.compile`.
    """

    def __init__(self, **options: Unpack[CompileOptions]) -> None:
        self._options = options
        self.programs: dict[str, Program] = {}
        """The kernels that have run, by name."""

    @impl(func.CallOp)
    def run_call(
        self, interpreter: Interpreter, op: func.CallOp, args: PythonValues
    ) -> PythonValues:
        callee = interpreter.get_op_for_symbol(op.callee)
        if not isinstance(callee, func.FuncOp) or KERNEL not in callee.attributes:
            return interpreter.call_op(callee, args)
        name = callee.sym_name.data
        if name not in self.programs:
            self.programs[name] = compile(_alone(callee), **self._options)
        inputs, outputs = ports_of(callee)
        arrays = {port.name: _to_numpy(value) for port, value in zip(inputs, args, strict=True)}
        computed = self.programs[name].run(arrays)
        results = tuple(computed[port.name] for port in outputs)
        on_numpy = any(isinstance(value, np.ndarray) for value in args)
        return results if on_numpy else tuple(map(_from_numpy, results))


def _alone(kernel: Operation) -> ModuleOp:
    """A module of one kernel, for the chip and with the options of the module around it."""
    around = kernel.parent_op()
    assert around is not None
    kept = {name: value for name, value in around.attributes.items() if name in (TARGET, OPTIONS)}
    return ModuleOp([kernel.clone()], kept)


def _to_numpy(value: Any) -> Any:
    return np.reshape(value.data, value.shape) if isinstance(value, ShapedArray) else value


def _from_numpy(array: Any) -> ShapedArray[float]:
    memory = RawPtr(bytearray(array.astype("<f4").tobytes()))
    return ShapedArray(TypedPtr(memory, xtype=f32), list(array.shape))
