// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p 'onnx-to-pim{to=plans}' | filecheck %s

func.func @main(%x: tensor<1x?xf32>) -> tensor<1x?xf32> {
  %r = linalg.add ins(%x, %x : tensor<1x?xf32>, tensor<1x?xf32>) outs(%x : tensor<1x?xf32>) -> tensor<1x?xf32>
  func.return %r : tensor<1x?xf32>
}
// CHECK: input 'input0' has unknown sizes; give them with --input-shape input0=1xSIZE

// -----

func.func @main(%x: tensor<?xf32>) -> tensor<4xf32> {
  %y = tensor.cast %x : tensor<?xf32> to tensor<4xf32>
  %r = linalg.add ins(%y, %y : tensor<4xf32>, tensor<4xf32>) outs(%y : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: tensor.cast: its result would be [1]; check the shapes of the inputs

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c = arith.constant 1 : index
  %n = tensor.dim %x, %c : tensor<4xf32>
  %r = linalg.add ins(%x, %x : tensor<4xf32>, tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: tensor.dim: its tensor has no axis 1

// -----

func.func @main(%x: tensor<?xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.add ins(%x, %y : tensor<?xf32>, tensor<4xf32>) outs(%y : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: linalg.add: operand #1 has an axis of size 4, where 1 is needed
