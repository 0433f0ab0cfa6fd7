"""Runs two layers on the simulated chip, and the sort between them in xDSL's interpreter."""

import numpy as np
from xdsl.dialects.builtin import TensorType
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, impl, register_impls
from xdsl.interpreters.func import FuncFunctions
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def
from xdsl.parser import Parser

from pimdsl.ir_files.reading import new_context
from pimdsl.offloading import KernelFunctions
from pimdsl.transforms.pim_outline_kernels import PimOutlineKernelsPass


@irdl_op_definition
class SortOp(IRDLOperation):
    name = "host.sort"

    input = operand_def(TensorType)
    result = result_def(TensorType)


@register_impls
class HostFunctions(InterpreterFunctions):
    @impl(SortOp)
    def run_sort(self, interpreter: Interpreter, op: SortOp, args: PythonValues) -> PythonValues:
        return (np.sort(args[0]),)


rng = np.random.default_rng(0)
x, weight = rng.normal(size=(1, 8)).astype(np.float32), rng.integers(-4, 5, size=(8, 8)) / 4

context = new_context()
context.load_dialect(Dialect("host", [SortOp]))
text = f"""
!row = tensor<1x8xf32>
!matrix = tensor<8x8xf32>
func.func @main(%x: !row) -> !row {{
  %w = arith.constant dense<{weight.tolist()}> : !matrix
  %zeros = arith.constant dense<0.0> : !row
  %first = linalg.matmul ins(%x, %w : !row, !matrix) outs(%zeros : !row) -> !row
  %relu = linalg.max ins(%first, %zeros : !row, !row) outs(%zeros : !row) -> !row
  %sorted = "host.sort"(%relu) : (!row) -> !row
  %second = linalg.matmul ins(%sorted, %w : !row, !matrix) outs(%first : !row) -> !row
  func.return %second : !row
}}
"""
module = Parser(context, text).parse_module()
PimOutlineKernelsPass().apply(context, module)

interpreter, kernels = Interpreter(module), KernelFunctions(target="rram144")
interpreter.register_implementations(FuncFunctions())
interpreter.register_implementations(HostFunctions())
interpreter.register_implementations(kernels, override=True)
(result,) = interpreter.call_op("main", (x,))

expected = np.sort(np.maximum(x @ weight, 0)) @ weight + x @ weight
np.testing.assert_allclose(result, expected, atol=1e-4)
for name, program in kernels.programs.items():
    print(f"{name} takes {program.time().latency_ns:.0f} ns on the chip")
