// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p convert-linalg-to-spatial | filecheck %s

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.map ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) (%a: f32, %b: f32, %c: f32) {
    linalg.yield %a : f32
  }
  func.return %r : tensor<4xf32>
}
// CHECK: its body needs an argument for each operand and a value for each output

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<2xf32> {
  %r = linalg.tanh ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<2xf32>
  func.return %r : tensor<2xf32>
}
// CHECK: its results must have the types of its outputs
