// RUN: pimdsl-opt %s -p convert-linalg-to-spatial 2>&1 >/dev/null | filecheck %s

func.func @main(%x: tensor<4xf32>, %s: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce { arith.mulf } ins(%x : tensor<4xf32>) outs(%s : tensor<f32>) dimensions = [0]
  func.return %r : tensor<f32>
}
// CHECK: is not converted: its reduction is no sum, maximum or minimum
