// RUN: pimdsl-opt %s --verify-diagnostics -p convert-linalg-to-spatial | filecheck %s

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<4xf32>
  %r = linalg.add ins(%x, %w : tensor<4xf32>, tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: arith.constant: the resource '__elided__' is not in the file
