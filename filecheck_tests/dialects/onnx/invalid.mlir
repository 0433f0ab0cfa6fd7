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

// -----

// CHECK: onnx.Relu: takes at most 1 operands, not 2
func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>) {
  %r = onnx.Relu %x, %y : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: onnx.Add: the result has shape [20000, 20000]; the limit is 268,435,456 elements
func.func @main(%x: tensor<20000x1xf32>, %y: tensor<1x20000xf32>) {
  %r = onnx.Add %x, %y : (tensor<20000x1xf32>, tensor<1x20000xf32>) -> tensor<20000x1xf32>
  func.return
}

// -----

// CHECK: onnx.Relu: the result has 17 axes; the limit is 16
func.func @main(%x: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) {
  %r = onnx.Relu %x : (tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) -> tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>
  func.return
}

// -----

// CHECK: onnx.Gelu: approximate must be one of none, tanh
func.func @main(%x: tensor<2xf32>) {
  %r = onnx.Gelu %x {approximate = "sigmoid"} : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: onnx.QuantizeLinear: output_dtype must be one of
func.func @main(%x: tensor<2xf32>, %y: tensor<1xf32>, %z: tensor<1xf32>) {
  %r = onnx.QuantizeLinear %x, %y, %z {output_dtype = "float"} : (tensor<2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: onnx.Gemm: [2] and [2, 2] must be matrices
func.func @main(%x: tensor<2xf32>, %y: tensor<2x2xf32>) {
  %r = onnx.Gemm %x, %y : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: onnx.Gemm: cannot broadcast [2, 2] to [1, 2]
func.func @main(%x: tensor<1x2xf32>, %y: tensor<2x2xf32>, %z: tensor<2x2xf32>) {
  %r = onnx.Gemm %x, %y, %z : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  func.return
}

// -----

// CHECK: onnx.Softmax: a tensor of rank 1 has no axis 1
func.func @main(%x: tensor<2xf32>) {
  %r = onnx.Softmax %x {axis = 1} : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: onnx.LayerNormalization: cannot broadcast [3, 2] to [1, 2]
func.func @main(%x: tensor<1x2xf32>, %y: tensor<3x2xf32>) {
  %r = onnx.LayerNormalization %x, %y : (tensor<1x2xf32>, tensor<3x2xf32>) -> tensor<1x2xf32>
  func.return
}

// -----

// CHECK: onnx.InstanceNormalization: operand 1 has shape [3], not [2]
func.func @main(%x: tensor<1x2x4xf32>, %y: tensor<3xf32>, %z: tensor<2xf32>) {
  %r = onnx.InstanceNormalization %x, %y, %z : (tensor<1x2x4xf32>, tensor<3xf32>, tensor<2xf32>) -> tensor<1x2x4xf32>
  func.return
}

// -----

// CHECK: onnx.GlobalMaxPool: the input needs a batch and a channel axis
func.func @main(%x: tensor<2xf32>) {
  %r = onnx.GlobalMaxPool %x : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: onnx.LRN: size must be positive
func.func @main(%x: tensor<1x2x4xf32>) {
  %r = onnx.LRN %x {size = 0} : (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
  func.return
}

// -----

// CHECK: onnx.Resize: sizes must hold 2 numbers
func.func @main(%x: tensor<2x2xf32>) {
  %r = onnx.Resize %x {sizes = array<i64: 4>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  func.return
}

// -----

// CHECK: onnx.Resize: scales must hold 1 positive numbers
func.func @main(%x: tensor<2xf32>) {
  %r = onnx.Resize %x {sizes = array<i64: 4>, scales = array<f32: 0.0>} : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: onnx.Resize: roi must hold 2 finite numbers
func.func @main(%x: tensor<2xf32>) {
  %r = onnx.Resize %x {sizes = array<i64: 4>, coordinate_transformation_mode = "tf_crop_and_resize"} : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: onnx.Constant: holds only f32
func.func @main() {
  %r = onnx.Constant #pim.integers<[1]> : tensor<2xi8>
  func.return
}

// -----

// CHECK: onnx.IntQuant: low cannot be above high
func.func @main(%x: tensor<2xf32>) {
  %r = onnx.IntQuant %x, %x, %x {low = 1 : i64, high = 0 : i64} : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: onnx.ArgMax: select_last_index must be 0 or 1
func.func @main(%x: tensor<2xf32>) {
  %r = onnx.ArgMax %x {select_last_index = 2 : i64} : (tensor<2xf32>) -> tensor<1xf32>
  func.return
}

// -----

// CHECK: onnx.Where: takes at least 3 operands, not 2
func.func @main(%x: tensor<2xf32>) {
  %r = onnx.Where %x, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  func.return
}
