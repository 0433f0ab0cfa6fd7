// RUN: pimdsl-opt %s --split-input-file --parsing-diagnostics -p convert-linalg-to-spatial | filecheck %s

func.func @main(%x0: tensor<4xf32>, %x1: tensor<4xf32>, %o: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.tanh ins(%x0, %x1 : tensor<4xf32>, tensor<4xf32>)
      outs(%o : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: needs 1 inputs, not 2

// -----

func.func @main(%x0: tensor<4xf32>, %o: tensor<f32>) -> tensor<f32> {
  %r = linalg.dot ins(%x0 : tensor<4xf32>)
      outs(%o : tensor<f32>) -> tensor<f32>
  func.return %r : tensor<f32>
}
// CHECK: needs 2 inputs, not 1

// -----

func.func @main(%x0: tensor<4xf32>, %o: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.elementwise ins(%x0 : tensor<4xf32>)
      outs(%o : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: needs a kind, such as #linalg.elementwise_kind<add>

// -----

func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %r = linalg.tanh ins(%x : tensor<4xi32>) outs(%x : tensor<4xi32>) -> tensor<4xi32>
  func.return %r : tensor<4xi32>
}
// CHECK: there is no tanh of i32

// -----

func.func @main(%x: tensor<4xf32>, %i: index) -> tensor<4xf32> {
  %r = linalg.fill ins(%i : index) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: cannot cast index to f32

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.tanh ins(%x : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: expected outs(...)
