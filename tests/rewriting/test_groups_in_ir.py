"""Hand-written IR that writes crossbars, through every later pass."""

import numpy as np
import pytest

import pimdsl
from tests.backend.harness import (
    UPSTREAM,
    assert_outputs,
    check,
    compiled_with,
    named,
    parsed,
    sample,
)

WEIGHTS = sample((2, 4, 3), seed=1)

# Two groups take their weights from a constant, two rows at a time. Later steps use them.
TWO_GROUPS = f"""
func.func @main(%x: tensor<4xf32>) -> tensor<6xf32> {{
  %m = pim.constant #pim.values<{WEIGHTS.ravel().tolist()}> : tensor<24xf32>
  %y = spat.scheduled_compute cores [2]
      (%v = %x : tensor<4xf32>, %w = %m : tensor<24xf32>) -> tensor<6xf32> {{
    {"".join(f"%c{n} = arith.constant {n} : index " for n in range(5))}
    scf.for %g = %c0 to %c2 step %c1 {{
      spat.define_group %g, %c4, %c3
      scf.for %row = %c0 to %c4 step %c2 {{
        %at = affine.apply affine_map<(g, r) -> (g * 12 + r * 3)> (%g, %row)
        %rows = tensor.extract_slice %w[%at] [6] [1] : tensor<24xf32> to tensor<6xf32>
        spat.write_rows %rows, %g, %row, %c2 : tensor<6xf32>
      }}
    }}
    %a = spat.group_vmm %v, %c0 : tensor<4xf32> to tensor<3xf32>
    %second = tensor.extract_slice %w[12] [12] [1] : tensor<24xf32> to tensor<12xf32>
    spat.write_rows %second, %c0, %c0, %c4 : tensor<12xf32>
    %b = spat.group_vmm %v, %c0 : tensor<4xf32> to tensor<3xf32>
    %c = spat.group_vmm %v, %c1 relu : tensor<4xf32> to tensor<3xf32>
    %d = spat.vadd %b, %c : tensor<3xf32>
    %r = spat.concat %a, %d axis 0 : (tensor<3xf32>, tensor<3xf32>) -> tensor<6xf32>
    spat.yield %r : tensor<6xf32>
  }}
  func.return %y : tensor<6xf32>
}}"""


def test_groups_outlast_the_ops_that_write_them():
    x = sample(4)
    first, second = x @ WEIGHTS
    expected = [np.concatenate([first, second + second.clip(min=0)])]
    program = check(TWO_GROUPS, [x], expected)
    assert program.image.cores[2].groups == (None, None)
    assert_outputs(compiled_with(parsed(TWO_GROUPS), UPSTREAM).run(named([x])), expected)
    assert_outputs(pimdsl.compile(parsed(TWO_GROUPS), target="isaac").run(named([x])), expected)


def test_groups_must_fit_together():
    with pytest.raises(pimdsl.PimError, match="on core 2, the groups then take 2 crossbars"):
        pimdsl.compile(parsed(TWO_GROUPS), crossbar_count=1)


def test_a_product_borrows_crossbars_beside_constant_ones():
    text = """
    func.func @main(%x: tensor<2x4xf32>, %z: tensor<4x200xf32>) -> tensor<1x3xf32> {
      %m = pim.constant #pim.values<[0.5]> : tensor<100x3xf32>
      %y = spat.graph_compute [%w = %m : tensor<100x3xf32>]
          (%a = %x : tensor<2x4xf32>, %b = %z : tensor<4x200xf32>) -> tensor<1x3xf32> {
        %p = spat.matmul %a, %b : (tensor<2x4xf32>, tensor<4x200xf32>) -> tensor<2x200xf32>
        %s = tensor.extract_slice %p[1, 90] [1, 100] [1, 1] : tensor<2x200xf32> to tensor<1x100xf32>
        %r = spat.vmm %s, %w : (tensor<1x100xf32>, tensor<100x3xf32>) -> tensor<1x3xf32>
        spat.yield %r : tensor<1x3xf32>
      }
      func.return %y : tensor<1x3xf32>
    }"""
    x, z = sample((2, 4)), sample((4, 200))
    program = check(text, [x, z], [np.full(3, (x @ z)[1, 90:190].sum() / 2)])
    assert sum(program.time().crossbars) == 3
