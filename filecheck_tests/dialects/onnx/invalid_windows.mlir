// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: onnx.AveragePool: the input needs a batch, a channel and an image axis
func.func @main(%x: tensor<1x4xf32>) {
  %r = onnx.AveragePool %x {kernel_shape = array<i64: 2>} : (tensor<1x4xf32>) -> tensor<1x4xf32>
  func.return
}

// -----

// CHECK: onnx.AveragePool: the kernel [2] does not suit 2 image axes
func.func @main(%x: tensor<1x1x4x4xf32>) {
  %r = onnx.AveragePool %x {kernel_shape = array<i64: 2>} : (tensor<1x1x4x4xf32>) -> tensor<1x1x4x4xf32>
  func.return
}

// -----

// CHECK: onnx.Conv: kernel, strides and dilations must be > 0
func.func @main(%x: tensor<1x1x4xf32>, %y: tensor<1x1x2xf32>) {
  %r = onnx.Conv %x, %y {strides = array<i64: 0>} : (tensor<1x1x4xf32>, tensor<1x1x2xf32>) -> tensor<1x1x4xf32>
  func.return
}

// -----

// CHECK: onnx.Conv: pads cannot be negative
func.func @main(%x: tensor<1x1x4xf32>, %y: tensor<1x1x2xf32>) {
  %r = onnx.Conv %x, %y {pads = array<i64: -1, 0>} : (tensor<1x1x4xf32>, tensor<1x1x2xf32>) -> tensor<1x1x4xf32>
  func.return
}

// -----

// CHECK: onnx.Conv: the padded image has shape [300000004]; the limit is
func.func @main(%x: tensor<1x1x4xf32>, %y: tensor<1x1x2xf32>) {
  %r = onnx.Conv %x, %y {pads = array<i64: 0, 300000000>} : (tensor<1x1x4xf32>, tensor<1x1x2xf32>) -> tensor<1x1x4xf32>
  func.return
}

// -----

// CHECK: onnx.Conv: kernel_shape is not the weight's [2]
func.func @main(%x: tensor<1x1x4xf32>, %y: tensor<1x1x2xf32>) {
  %r = onnx.Conv %x, %y {kernel_shape = array<i64: 3>} : (tensor<1x1x4xf32>, tensor<1x1x2xf32>) -> tensor<1x1x4xf32>
  func.return
}

// -----

// CHECK: onnx.Conv: the bias has shape [2], not [1]
func.func @main(%x: tensor<1x1x4xf32>, %y: tensor<1x1x2xf32>, %z: tensor<2xf32>) {
  %r = onnx.Conv %x, %y, %z : (tensor<1x1x4xf32>, tensor<1x1x2xf32>, tensor<2xf32>) -> tensor<1x1x4xf32>
  func.return
}

// -----

// CHECK: onnx.ConvTranspose: the kernel, spread by the strides, has shape [1, 1, 300000001]; the limit is
func.func @main(%x: tensor<1x1x1xf32>, %y: tensor<1x1x2xf32>) {
  %r = onnx.ConvTranspose %x, %y {strides = array<i64: 300000000>} : (tensor<1x1x1xf32>, tensor<1x1x2xf32>) -> tensor<1x1x1xf32>
  func.return
}

// -----

// CHECK: onnx.MaxPoolSingleOut: pads must be within the kernel
func.func @main(%x: tensor<1x1x4xf32>) {
  %r = onnx.MaxPoolSingleOut %x {kernel_shape = array<i64: 2>, pads = array<i64: 2, 0>} : (tensor<1x1x4xf32>) -> tensor<1x1x4xf32>
  func.return
}

// -----

// CHECK: onnx.MaxPoolSingleOut: a window holds only padding
func.func @main(%x: tensor<1x1x1xf32>) {
  %r = onnx.MaxPoolSingleOut %x {kernel_shape = array<i64: 2>, dilations = array<i64: 2>, pads = array<i64: 1, 1>} : (tensor<1x1x1xf32>) -> tensor<1x1x1xf32>
  func.return
}
