import numpy as np
import pytest
from xdsl.dialects import func
from xdsl.dialects.builtin import IndexType, IntegerAttr, f32
from xdsl.interpreter import Interpreter
from xdsl.interpreters import register_implementations
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.interpreters.utils.ptr import TypedPtr

from pimdsl.analysis.verification import verify_module
from pimdsl.dialects.pim.module import entry_function
from pimdsl.interpreters import interpret
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.offloading import KernelFunctions
from pimdsl.transforms.pim_outline_kernels import PimOutlineKernelsPass

VECTOR = "tensor<4xf32>"


def mixed_function(seed):
    """Random ops, and how often a path through them goes to the chip at most."""
    rng, lines = np.random.default_rng(seed), []
    visits = {"%x": (0, False), "%w": (0, False)}
    for number in range(12):
        a, b = rng.choice(list(visits), 2)
        on_chip = bool(rng.integers(2)) and {a, b} != {"%w"}
        if on_chip:
            operands = f"ins({a}, {b} : {VECTOR}, {VECTOR}) outs(%e : {VECTOR})"
            lines.append(f"%v{number} = linalg.sub {operands} -> {VECTOR}")
        else:
            lines.append(f"%v{number} = arith.addf {a}, {b} : {VECTOR}")
        count = max(before + (on_chip and not there) for before, there in (visits[a], visits[b]))
        visits[f"%v{number}"] = count, on_chip
    types = ", ".join([VECTOR] * 4)
    module = parse_ir(f"""func.func @main(%x: {VECTOR}) -> ({types}) {{
        %e = tensor.empty() : {VECTOR}
        %w = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : {VECTOR}
        {" ".join(lines)}
        func.return {", ".join(list(visits)[-4:])} : {types}
    }}""")
    return module, max(count for count, _ in visits.values())


@pytest.mark.parametrize("seed", range(30))
def test_outlining_keeps_the_values_and_the_order_of_host_ops(seed):
    module, visits = mixed_function(seed)
    function, inputs = entry_function(module), {"input0": [0.5, -1, 2, 8]}
    expected = interpret(module, inputs)
    host_ops = [op for op in function.body.ops if op.name == "arith.addf"]
    PimOutlineKernelsPass().apply(new_context(), module)
    verify_module(module)
    np.testing.assert_equal(interpret(module, inputs), expected)
    assert [op for op in function.body.ops if op.name == "arith.addf"] == host_ops
    assert not any(op.name == "linalg.sub" for op in function.body.ops)
    assert sum(isinstance(op, func.CallOp) for op in function.body.ops) <= visits + 1


def test_a_host_loop_calls_one_compiled_kernel_on_xdsl_arrays():
    module = parse_ir("""func.func @main(%x: tensor<2x2xf32>, %n: index) -> tensor<2x2xf32> {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %w = arith.constant dense<[[1.0, 1.0], [1.0, 0.0]]> : tensor<2x2xf32>
        %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%v = %x) -> (tensor<2x2xf32>) {
          %next = linalg.matmul ins(%v, %w : tensor<2x2xf32>, tensor<2x2xf32>)
              outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
          scf.yield %next : tensor<2x2xf32>
        }
        func.return %r : tensor<2x2xf32>
    }""")
    context = new_context()
    PimOutlineKernelsPass().apply(context, module)
    interpreter, kernels = Interpreter(module), KernelFunctions()
    register_implementations(interpreter, context)
    interpreter.register_implementations(kernels, override=True)
    identity = ShapedArray(TypedPtr.new([1.0, 0.0, 0.0, 1.0], xtype=f32), [2, 2])
    (fibonacci,) = interpreter.call_op("main", (identity, IntegerAttr(10, IndexType())))
    assert (fibonacci.shape, fibonacci.data) == ([2, 2], [89, 55, 55, 34])
    assert list(kernels.programs) == ["main_kernel0"]
