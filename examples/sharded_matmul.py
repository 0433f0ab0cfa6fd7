"""A 4x96 by 96x16 product on three cores. Each takes a third of the sum, and an all-reduce adds."""

import numpy as np

import pimdsl
from pimdsl.ir_files.reading import parse_ir

rng = np.random.default_rng(0)
x, weights = rng.normal(size=(4, 96)), rng.normal(size=(96, 16)).round(3)

SOURCE = f"""
shard.grid @grid(shape = 3)

func.func @main(%x: tensor<4x32xf32>) -> tensor<4x16xf32> {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %weights = arith.constant dense<{weights.tolist()}> : tensor<96x16xf32>
  %first, %count = spat.share 96 on @grid grid_axes = [0]
  %w = tensor.extract_slice %weights[%first, 0] [32, 16] [1, 1]
      : tensor<96x16xf32> to tensor<32x16xf32>
  %empty = tensor.empty() : tensor<4x16xf32>
  %partial = scf.for %i = %c0 to %c4 step %c1 iter_args(%rows = %empty) -> (tensor<4x16xf32>) {{
    %row = tensor.extract_slice %x[%i, 0] [1, 32] [1, 1] : tensor<4x32xf32> to tensor<32xf32>
    %y = spat.vmm %row, %w : (tensor<32xf32>, tensor<32x16xf32>) -> tensor<16xf32>
    %more = tensor.insert_slice %y into %rows[%i, 0] [1, 16] [1, 1]
        : tensor<16xf32> into tensor<4x16xf32>
    scf.yield %more : tensor<4x16xf32>
  }}
  %sum = shard.all_reduce %partial on @grid grid_axes = [0] : tensor<4x16xf32> -> tensor<4x16xf32>
  func.return %sum : tensor<4x16xf32>
}}
"""

program = pimdsl.compile(parse_ir(SOURCE))
products = program.run({"input0": np.stack(np.split(x, 3, axis=1))})["output0"]
for product in products:
    np.testing.assert_allclose(product, x @ weights, atol=1e-4)
print(f"{program} matches numpy, and takes {program.time().latency_ns:.0f} ns")
