// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: onnx.Reshape: cannot reshape [2, 3] to [5]
func.func @main(%x: tensor<2x3xf32>) {
  %r = onnx.Reshape %x {shape = array<i64: 5>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return
}

// -----

// CHECK: onnx.Flatten: a tensor of rank 2 has no axis 3
func.func @main(%x: tensor<2x3xf32>) {
  %r = onnx.Flatten %x {axis = 3} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return
}

// -----

// CHECK: onnx.Transpose: [0, 0] is no permutation of 2 axes
func.func @main(%x: tensor<2x3xf32>) {
  %r = onnx.Transpose %x {perm = array<i64: 0, 0>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return
}

// -----

// CHECK: onnx.Concat: cannot join [2, 3] and [3, 3] along axis 1
func.func @main(%x: tensor<2x3xf32>, %y: tensor<3x3xf32>) {
  %r = onnx.Concat %x, %y {axis = 1} : (tensor<2x3xf32>, tensor<3x3xf32>) -> tensor<2x3xf32>
  func.return
}

// -----

// CHECK: onnx.Slice: a step cannot be 0
func.func @main(%x: tensor<4xf32>) {
  %r = onnx.Slice %x {starts = array<i64: 0>, ends = array<i64: 4>, steps = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: onnx.Slice: range(0, 5) leaves an axis of 4
func.func @main(%x: tensor<4xf32>) {
  %r = onnx.Slice %x {starts = array<i64: 0>, ends = array<i64: 5>, steps = array<i64: 1>} : (tensor<4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: onnx.Tile: repeats must hold 2 numbers, not 1
func.func @main(%x: tensor<2x3xf32>) {
  %r = onnx.Tile %x {repeats = array<i64: 2>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return
}

// -----

// CHECK: onnx.Pad: mode must be one of constant
func.func @main(%x: tensor<4xf32>) {
  %r = onnx.Pad %x {pads = array<i64: 1, 1>, mode = "mirror"} : (tensor<4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: onnx.Pad: the pads crop an axis of 4 away
func.func @main(%x: tensor<4xf32>) {
  %r = onnx.Pad %x {pads = array<i64: -3, -2>} : (tensor<4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: onnx.DepthToSpace: mode must be one of
func.func @main(%x: tensor<1x4x2x2xf32>) {
  %r = onnx.DepthToSpace %x {blocksize = 2, mode = "RDC"} : (tensor<1x4x2x2xf32>) -> tensor<1x4x2x2xf32>
  func.return
}

// -----

// CHECK: onnx.DepthToSpace: the input must have rank 4
func.func @main(%x: tensor<4x2x2xf32>) {
  %r = onnx.DepthToSpace %x {blocksize = 2} : (tensor<4x2x2xf32>) -> tensor<4x2x2xf32>
  func.return
}

// -----

// CHECK: onnx.DepthToSpace: blocksize must be positive
func.func @main(%x: tensor<1x4x2x2xf32>) {
  %r = onnx.DepthToSpace %x {blocksize = 0} : (tensor<1x4x2x2xf32>) -> tensor<1x4x2x2xf32>
  func.return
}

// -----

// CHECK: onnx.DepthToSpace: 6 channels do not fill blocks of 2
func.func @main(%x: tensor<1x6x2x2xf32>) {
  %r = onnx.DepthToSpace %x {blocksize = 2} : (tensor<1x6x2x2xf32>) -> tensor<1x6x2x2xf32>
  func.return
}

// -----

// CHECK: onnx.SpaceToDepth: the image is not made of blocks of 2
func.func @main(%x: tensor<1x1x3x2xf32>) {
  %r = onnx.SpaceToDepth %x {blocksize = 2} : (tensor<1x1x3x2xf32>) -> tensor<1x1x3x2xf32>
  func.return
}
