// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the result has shape [3], not [2]
func.func @main(%x: tensor<2xf32>) {
  %r = onnx.Relu %x : (tensor<2xf32>) -> tensor<3xf32>
  func.return
}

// -----

// CHECK: needs static shapes
func.func @main(%x: tensor<?xf32>) {
  %r = onnx.Relu %x : (tensor<?xf32>) -> tensor<?xf32>
  func.return
}

// -----

// CHECK: takes at least 2 operands, not 1
func.func @main(%x: tensor<2xf32>) {
  %r = onnx.Add %x : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: cannot broadcast [2] and [3]
func.func @main(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  %r = onnx.Add %x, %y : (tensor<2xf32>, tensor<3xf32>) -> tensor<3xf32>
  func.return
}

// -----

// CHECK: cannot broadcast [3, 2] to [2]
func.func @main(%x: tensor<2xf32>, %y: tensor<3x2xf32>) {
  %r = onnx.PRelu %x, %y : (tensor<2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  func.return
}

// -----

// CHECK: cannot multiply [2, 3] by [4, 5]
func.func @main(%x: tensor<2x3xf32>, %y: tensor<4x5xf32>) {
  %r = onnx.MatMul %x, %y : (tensor<2x3xf32>, tensor<4x5xf32>) -> tensor<2x5xf32>
  func.return
}

// -----

// CHECK: 3 input channels do not suit a weight of [2, 1, 1] with group 2
func.func @main(%x: tensor<1x3x4xf32>, %y: tensor<2x1x1xf32>) {
  %r = onnx.Conv %x, %y {group = 2 : i64} : (tensor<1x3x4xf32>, tensor<2x1x1xf32>) -> tensor<1x2x4xf32>
  func.return
}

// -----

// CHECK: pads must hold 2 numbers, not 1
func.func @main(%x: tensor<1x1x4xf32>, %y: tensor<1x1x1xf32>) {
  %r = onnx.Conv %x, %y {pads = array<i64: 1>} : (tensor<1x1x4xf32>, tensor<1x1x1xf32>) -> tensor<1x1x4xf32>
  func.return
}

// -----

// CHECK: a window of 5 does not fit an axis of 4
func.func @main(%x: tensor<1x1x4xf32>) {
  %r = onnx.AveragePool %x {kernel_shape = array<i64: 5>} : (tensor<1x1x4xf32>) -> tensor<1x1x1xf32>
  func.return
}

// -----

// CHECK: the axes [0, -1] name one axis twice
func.func @main(%x: tensor<4xf32>) {
  %r = onnx.ReduceSum %x {axes = array<i64: 0, -1>} : (tensor<4xf32>) -> tensor<1xf32>
  func.return
}

// -----

// CHECK: an index leaves an axis of 4
func.func @main(%x: tensor<4xf32>) {
  %r = onnx.Gather %x {indices = array<i64: 4>} : (tensor<4xf32>) -> tensor<1xf32>
  func.return
}

// -----

// CHECK: mode must be one of nearest, linear, cubic
func.func @main(%x: tensor<4xf32>) {
  %r = onnx.Resize %x {sizes = array<i64: 8>, mode = "area"} : (tensor<4xf32>) -> tensor<8xf32>
  func.return
}
