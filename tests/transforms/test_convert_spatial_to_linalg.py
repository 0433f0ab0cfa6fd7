import re

import numpy as np
import pytest

import pimdsl
from pimdsl import PimError
from pimdsl.interpreters import interpret
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.transforms.convert_spatial_to_linalg import ConvertSpatialToLinalgPass
from tests.transforms.linalg_programs import PROGRAMS, program, random_inputs
from tests.transforms.mlir_runner import needs_mlir, run_in_mlir

EVERY_OP = """
!v = tensor<6xf32>
!m = tensor<2x3xf32>
func.func @main(%x: !v, %y: !m, %z: tensor<1xf32>)
    -> (!v, !v, tensor<3xf32>, tensor<3x2xf32>, tensor<4x6xf32>, tensor<1xf32>) attributes {
    pim.inputs = [#pim.port<"x", [6]>, #pim.port<"y", [3, 1, 2], order [1, 2, 0]>,
                  #pim.port<"z", []>],
    pim.outputs = [#pim.port<"a", [6]>, #pim.port<"b", [2, 3]>, #pim.port<"c", [3]>,
                   #pim.port<"d", [2, 3], order [1, 0]>, #pim.port<"e", [4, 6]>, #pim.port<"f", []>]
} {
  %w = pim.constant #pim.values<[1.0, -2.0, 3.0, 0.5, -1.0, 0.25]> : !m
  %lowest = pim.constant #pim.values<"0x000080FF"> : !v
  %r:4 = spat.graph_compute [%k = %w : !m] (%a = %x : !v, %m = %y : !m, %s = %z : tensor<1xf32>)
      -> !v, !v, tensor<3xf32>, tensor<3x2xf32> {
    %0 = spat.exp %a : !v
    %1 = spat.sqrt %0 : !v
    %2 = spat.recip %1 : !v
    %3 = spat.vadd %2, %0 : !v
    %4 = spat.log %3 : !v
    %5 = spat.erf %4 : !v
    %6 = spat.round %a : !v
    %7 = spat.vsub %5, %6 : !v
    %8 = spat.sigmoid %7 : !v
    %9 = spat.tanh %a : !v
    %10 = spat.vmul %8, %9 : !v
    %11 = spat.at_most %a, 0 : !v
    %12 = spat.at_least %11, -1 : !v
    %13 = spat.broadcast %s : tensor<1xf32> to !v
    %14 = spat.vmax %12, %lowest : !v
    %15 = spat.vadd %14, %13 : !v
    %dot = spat.vvdmul %a, %9 : (!v, !v) -> tensor<1xf32>
    %mean = spat.vavg %m : (!m) -> tensor<1xf32>
    %two = spat.concat %dot, %mean axis 0 : (tensor<1xf32>, tensor<1xf32>) -> tensor<2xf32>
    %product = spat.vmm %two, %k relu : (tensor<2xf32>, !m) -> tensor<3xf32>
    %rows:2 = spat.extract_rows %m : !m -> tensor<1x3xf32> x 2
    %swapped = spat.concat %rows#1, %rows#0 axis 0 : (tensor<1x3xf32>, tensor<1x3xf32>) -> !m
    %soft = spat.softmax %swapped : !m
    %turned = spat.transpose %soft [1, 0] : !m to tensor<3x2xf32>
    spat.yield %10, %15, %product, %turned : !v, !v, tensor<3xf32>, tensor<3x2xf32>
  }
  %e = tensor.empty() : !m
  %lanes = spat.graph_compute_batch %lane = 0 to 2 (%a = %x : !v) shared_outs(%out = %e : !m) {
    %at = pim.lookup %lane in dense<[[3], [1]]> : tensor<2x1xi32>
    %part = tensor.extract_slice %a[%at] [3] [1] : !v to tensor<3xf32>
    %positive = spat.relu %part : tensor<3xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %positive into %out[%lane, 0] [1, 3] [1, 1] : tensor<3xf32> into !m
    }
  }
  %joined = spat.blueprint fragment_assembly %lanes, %y disjoint partial
      operand [0, 0, 0, 1] source [0, 4, 1, 1] offsets [0, 1, 3, 2] [0, 4, 2, 0]
      sizes [1, 1, 1, 2] [2, 2, 2, 2] : !m, !m -> tensor<4x6xf32>
  func.return %r#0, %r#1, %r#2, %r#3, %joined, %z
      : !v, !v, tensor<3xf32>, tensor<3x2xf32>, tensor<4x6xf32>, tensor<1xf32>
}
"""


def graph_stage(name):
    if name == "every op":
        return parse_ir(EVERY_OP)
    return pimdsl.lower(program(PROGRAMS[name]), "graph")


def converted(module):
    module = module.clone()
    ConvertSpatialToLinalgPass().apply(new_context(), module)
    module.verify()
    return module


def in_our_interpreter(module, inputs):
    return interpret(module, {f"input{n}": array for n, array in enumerate(inputs)}).values()


@pytest.mark.parametrize("run", [in_our_interpreter, pytest.param(run_in_mlir, marks=needs_mlir)])
@pytest.mark.parametrize(
    "name", ["every op", "conv nchw", "conv nhwc hwcf", "max pool", "matmul", "batched product"]
)
def test_only_upstream_ops_remain_and_they_give_the_same_values(name, run):
    before = graph_stage(name)
    after, inputs = converted(before), random_inputs(before)
    assert not re.search(r"spat\.|pim\.|layer", str(after))
    expected = interpret(before, inputs).values()
    for actual, wanted in zip(run(after, list(inputs.values())), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5, strict=True)


def test_another_stage_is_refused():
    module = parse_ir("""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
        %r = spat.relu_plan %x : (tensor<4xf32>) -> tensor<4xf32>
        func.return %r : tensor<4xf32>
    }""")
    with pytest.raises(PimError, match="spat.relu_plan: only the graph stage"):
        converted(module)
