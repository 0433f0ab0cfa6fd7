"""Integer arithmetic, in frames and in the interpreters."""

import ctypes
import math
from itertools import product

import numpy as np
import pytest
from xdsl.dialects import arith, test
from xdsl.dialects.builtin import i64

import pimdsl
from pimdsl.interpreters import interpret
from pimdsl.ir.integers import integer_result
from pimdsl.ir_files.reading import parse_ir

A, B = test.TestOp(result_types=[i64, i64]).results


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (arith.DivSIOp(A, B), lambda a, b: math.trunc(a / b)),
        (arith.FloorDivSIOp(A, B), lambda a, b: math.floor(a / b)),
        (arith.CeilDivSIOp(A, B), lambda a, b: math.ceil(a / b)),
        (arith.RemSIOp(A, B), math.fmod),
        (arith.MinSIOp(A, B), min),
        (arith.CmpiOp(A, B, "sle"), lambda a, b: a <= b),
        (
            arith.CmpiOp(A, B, "ult"),
            lambda a, b: ctypes.c_uint64(a).value < ctypes.c_uint64(b).value,
        ),
        (
            arith.CmpiOp(A, B, "uge"),
            lambda a, b: ctypes.c_uint64(a).value >= ctypes.c_uint64(b).value,
        ),
    ],
)
def test_numbers_and_arrays_get_the_meaning_of_mlir(op, expected):
    pairs = list(product(range(-7, 8), (-3, -1, 1, 2, 7)))
    right = [expected(*pair) for pair in pairs]
    assert [integer_result(op, pair) for pair in pairs] == right
    assert integer_result(op, list(np.array(pairs).T)).tolist() == right


STEPS = (
    "arith.addi {}, %zero : index",
    "affine.apply affine_map<(d0) -> (d0 mod 2)> ({})",
    "arith.select %true, {}, %zero : index",
)


def test_a_chain_of_index_ops_may_be_longer_than_the_stack_is_deep():
    length = 1_200
    chain = "\n".join(f"%i{n + 1} = {STEPS[n % 3].format(f'%i{n}')}" for n in range(length))
    module = parse_ir(f"""func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {{
      %e = tensor.empty() : tensor<2xf32>
      %r = spat.graph_compute_batch %i0 = 0 to 2 (%x = %a : tensor<2xf32>)
          shared_outs(%out = %e : tensor<2xf32>) {{
        %zero = arith.constant 0 : index
        %true = arith.constant true
        {chain}
        %v = tensor.extract_slice %x[%i0] [1] [1] : tensor<2xf32> to tensor<1xf32>
        %t = tensor.empty() : tensor<2xf32>
        %u = tensor.insert_slice %v into %t[%i{length}] [1] [1] : tensor<1xf32> into tensor<2xf32>
        %w = tensor.extract_slice %u[%i0] [1] [1] : tensor<2xf32> to tensor<1xf32>
        %y = spat.relu %w : tensor<1xf32>
        spat.in_parallel {{
          spat.parallel_insert_slice %y into %out[%i{length}] [1] [1]
              : tensor<1xf32> into tensor<2xf32>
        }}
      }}
      func.return %r : tensor<2xf32>
    }}""")
    sample = {"input0": [-1, 2]}

    def observe(name, module):
        assert interpret(module, sample)["output0"].tolist() == [0, 2], name

    assert pimdsl.compile(module, observers=[observe]).run(sample)["output0"].tolist() == [0, 2]
