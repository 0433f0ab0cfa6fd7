// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p convert-linalg-to-spatial | filecheck %s

func.func @main(%x0: tensor<4xf32>, %o: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.softmax dimension(1) ins(%x0 : tensor<4xf32>)
      outs(%o : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: its dimension must be one of the 1 axes

// -----

func.func @main(%x0: tensor<4xf32>, %x1: tensor<4xf32>, %o: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.softmax dimension(0) ins(%x0, %x1 : tensor<4xf32>, tensor<4xf32>)
      outs(%o : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: needs one input and one output
